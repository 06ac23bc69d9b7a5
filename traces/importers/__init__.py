"""Profiler output as traces."""
