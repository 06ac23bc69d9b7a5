"""The uncertainty that run-to-run noise gives a difference of medians."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from wavecast.traces.table.trace import Array

# For normal noise, a median's standard error is this * standard deviation / sqrt(runs).
MEDIAN_ERROR_PER_SIGMA = 1.2533
RUNS_PER_WILD_RUN = 10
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
    """Return the standard error of the median, from the farthest run that is not excused as wild.

    The median absolute deviation would excuse too many: it is 0 if three runs of five agree.
    """
    runs = len(samples)
    kept = max(runs - max(runs // RUNS_PER_WILD_RUN, 1), 1)
    deviation_ns = np.sort(np.abs(samples - np.median(samples)))[kept - 1]
    # Under normal noise, this share of runs is expected to lie within that deviation.
    share = max(kept / (runs + 1), 0.5)
    sigma_ns = deviation_ns / NormalDist().inv_cdf((1 + share) / 2)
    return float(MEDIAN_ERROR_PER_SIGMA * sigma_ns / np.sqrt(runs))
