"""From Arrow columns to Parquet, CSV and DataFrames. `Trace.save` and `to_pandas` call these."""
