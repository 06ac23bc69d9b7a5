"""From Parquet, CSV and DataFrames to a checked trace. `reading.py` chooses the reader."""
