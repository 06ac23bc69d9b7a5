"""Choosing rows by their costs: a column for each objective, lower being better."""

import numpy as np

from wavecast.traces.table.trace import Array


def lowest(costs: Array, count: int) -> Array:
    """Return the *count* best rows, comparing column by column. Ties go to the earlier row."""
    rows = np.arange(len(costs))
    if len(costs) > count > 0:
        rows = np.flatnonzero(costs[:, 0] <= np.partition(costs[:, 0], count - 1)[count - 1])
    return rows[np.lexsort(costs[rows].T[::-1])][: max(count, 0)]


def undominated(costs: Array) -> Array:
    """Return the Pareto front. Of rows that are equal in every column, only the first is kept."""
    rows = np.lexsort(costs.T[::-1])
    if costs.shape[1] <= 2:
        last = costs[rows, -1]
        best_before = np.minimum.accumulate(np.concatenate([[np.inf], last[:-1]]))
        return np.asarray(rows[last < best_before])
    front, rest = [], costs[rows, 1:]
    while len(rows):
        front.append(rows[0])
        escapes = (rest < rest[0]).any(axis=1)
        rows, rest = rows[escapes], rest[escapes]
    return np.array(front, np.int64)
