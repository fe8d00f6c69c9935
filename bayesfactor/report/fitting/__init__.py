"""Reports of `fit` and `compare`."""
