"""Random programs of everyday kernels, and experiments on how kernels share a GPU."""
