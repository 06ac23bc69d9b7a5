"""Predict how an OpenCL program runs on AMD's GCN GPUs, without the GPU."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi load on first use, so the command line starts without NumPy or Dask.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
