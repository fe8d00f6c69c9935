"""Parallel execution on local processes or a Dask cluster."""
