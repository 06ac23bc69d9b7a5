"""Devices and runtimes: their settings, the files that hold them, and where each number is from."""
