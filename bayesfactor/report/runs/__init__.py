"""Reports of a single run."""
