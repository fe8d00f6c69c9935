"""The report of `workflow`."""
