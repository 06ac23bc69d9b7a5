"""Which sampled launches can stand for which others."""

import filecmp
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from wavecast.traces.capture.launches import Launch
from wavecast.traces.table.trace import Array


def without_contents(launch: Launch) -> Launch:
    """Return what a launch has in common with its repeats."""
    values = (
        replace(each, data="", address=0, is_guessed=False) if each.is_memory else each
        for each in launch.arguments
    )
    return replace(launch, arguments=tuple(values))


def has_other_contents(repeat: Launch, first: Launch, arguments: Iterable[int]) -> bool:
    """Return whether any of these *arguments* is known to hold something else in the repeat."""
    pairs = ((repeat.arguments[at].data, first.arguments[at].data) for at in arguments)
    return any(new and not (old and filecmp.cmp(new, old, shallow=False)) for new, old in pairs)


def nearest_samples(launches: Mapping[int, Launch], numbers: Array, similar: Array) -> Array:
    """Let each *similar* row take the nearest sample of that shape, be it earlier or later.

    The recorder names the latest one, which would be wrong the same way each time if work grows.
    """
    first_rows = dict(zip(*np.unique(numbers, return_index=True), strict=True))
    by_shape = defaultdict(list)
    for number in sorted(launches, key=first_rows.__getitem__):
        by_shape[replace(launches[number], arguments=(), offset=())].append(number)
    nearest, unsampled = numbers.copy(), np.flatnonzero(similar)
    for samples in by_shape.values():
        places = np.array([first_rows[number] for number in samples])
        rows = unsampled[np.isin(numbers[unsampled], samples)]
        nearest[rows] = np.array(samples)[np.searchsorted((places[1:] + places[:-1]) / 2, rows)]
    return nearest
