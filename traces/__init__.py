"""The trace table and the ways to get one. Importing this package imports nothing heavy."""
