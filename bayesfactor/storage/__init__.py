"""Files that the package writes: chains, checkpoints and the output directory."""
