"""Describing kernels from their source."""
