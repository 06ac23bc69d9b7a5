"""Putting similar points side by side, since points that run together must branch alike."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from wavecast.traces.table.trace import Array

CUS_KEY = "device.compute_units"
MOST_SORTED_KEYS = 16


def varied_keys(points: Mapping[str, Any]) -> tuple[str, ...]:
    """Return the keys to sort by, after the CU count."""
    keys = [key for key, each in points.items() if np.min(each) < np.max(each)]
    return tuple(key for key in keys if key != CUS_KEY)[:MOST_SORTED_KEYS]


def alike_together(
    points: Mapping[str, Any], count: int, keys: tuple[str, ...], group: int
) -> Array:
    """Return an order of the points in which each *group* of so many is alike in these *keys*."""
    # The CU count changes the control flow most, so points are grouped by its exact value first.
    cells = np.zeros(count, np.int64) + np.int64(points.get(CUS_KEY, 0))
    levels = int((count / group / (np.ptp(cells) + 1)) ** (1 / max(len(keys), 1))) + 1
    for key in keys:
        values = np.asarray(points[key], np.float64)
        share = (values - np.min(values)) / np.ptp(values)
        level = np.minimum((share * levels).astype(np.int64), levels - 1)
        # Every other row of cells runs backwards, so that each cell touches the next.
        cells = cells * levels + np.where(cells & 1, levels - 1 - level, level)
    return np.argsort(cells)
