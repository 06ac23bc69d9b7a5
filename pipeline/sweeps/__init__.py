"""Sweeps: from a study to a Parquet dataset, through Dask."""
