"""The trace table as Parquet, as CSV and as a DataFrame."""
