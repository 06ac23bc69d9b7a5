"""Data only: devices, runtimes and examples."""
