"""Which of a sweep's best points the model cannot tell from the very best."""

from collections.abc import Callable, Sequence

import numpy as np

from wavecast.models.analysis.samples import interval
from wavecast.prediction import Prediction

LEAST_LEAD = 0.01
"""The best point must be ahead by this share of its time, even at the low end of its lead."""


def tied_with_first(points: Sequence[int], predict: Callable[[int], Prediction]) -> list[int]:
    """Return those of the other *points* that may be as fast as the first.

    Points share most of their errors, so they are compared sample by sample. Two whose ranges
    overlap can often still be told apart.
    """
    best, tied = predict(points[0]), []
    best_ns = best.makespan_ns or 0
    for point in points[1:]:
        other = predict(point)
        lead_ns = np.array((other.makespan_ns or 0) - best_ns)
        if interval(-best.savings_ns(other), lead_ns)[0] < LEAST_LEAD * best_ns:
            tied.append(point)
    return tied
