"""The report of `sweep`."""
