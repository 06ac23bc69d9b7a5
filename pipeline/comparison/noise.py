"""The uncertainty that run-to-run noise gives a difference of medians."""

from typing import NamedTuple

import numpy as np

from wavecast.traces.table.trace import Array

# For normal noise, a median's standard error is this * median absolute deviation / sqrt(runs).
MEDIAN_ERROR_PER_MAD = 1.4826 * 1.2533
STANDARD_ERRORS = 2


class Difference(NamedTuple):
    """How much longer some runs take than the reference runs, as shares of the reference."""

    median: float
    noise: float
    least: float
    most: float
    """Median minus and plus noise, clipped to the differences between runs of equal rank."""


def difference(runs_ns: Array, reference_ns: Array) -> Difference:
    base_ns = max(float(np.median(reference_ns)), 1)
    median = float(np.median(runs_ns) - np.median(reference_ns)) / base_ns
    noise = STANDARD_ERRORS * float(np.hypot(_error_ns(runs_ns), _error_ns(reference_ns))) / base_ns
    # Compare fastest with fastest, and so on. If all ranks agree, the spread does not matter.
    ranks = np.linspace(0, 1, max(len(runs_ns), len(reference_ns)))
    ours, theirs = np.quantile(runs_ns, ranks), np.quantile(reference_ns, ranks)
    by_rank = np.append((ours - theirs) / np.maximum(theirs, 1), median)
    least, most = np.clip([median - noise, median + noise], by_rank.min(), by_rank.max())
    return Difference(median, noise, float(least), float(most))


def _error_ns(samples: Array) -> float:
    """Return the standard error of the median, in a form that is robust to outliers."""
    deviation_ns = np.median(np.abs(samples - np.median(samples)))
    return float(MEDIAN_ERROR_PER_MAD * deviation_ns / np.sqrt(len(samples)))
