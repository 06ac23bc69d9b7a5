"""Predictions against measured runs, and new runs against old ones."""

from wavecast.comparison.accuracy import Comparison, compare
from wavecast.comparison.regression import Gate, gate

__all__ = ["Comparison", "Gate", "compare", "gate"]
