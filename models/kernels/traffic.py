"""From the addresses that sampled work-groups ask for to a launch's traffic.

Coalescing: a wave's request costs the first-level cache one line for each line that it touches.
Caching: a work-group fetches each line once, unless the lines in use by all resident work-groups
overflow L2. It need not fetch what it shares with the work-group before it along a dimension, if
that one runs at the same time or what came in between fits L2.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavecast.models.hardware.machine import Machine
from wavecast.traces.base.documents import read_yaml
from wavecast.traces.base.files import CONFIGS

Array = NDArray[Any]

WORD_BYTES = 4
BANKS = 32
"""Local memory serves this many work-items, and as many words, in a cycle."""


@dataclass(frozen=True)
class Caches:
    l2_bytes: int
    line_bytes: int = 64
    """What L2 fetches from DRAM."""
    request_bytes: int = 64
    """The line of the first-level cache, which serves one a cycle."""
    wave_size: int = 64
    scalar_loads: bool = True
    """A wave's load from one address that is never written bypasses that cache."""


def caches_of(machine: Machine) -> Caches:
    """Return the caches of the nearest preset that *machine* extends, else those of GCN."""
    known = read_yaml(CONFIGS / "caches.yaml")[0]
    nearest = next((name for name in reversed(machine.presets) if name in known), "_gcn")
    return Caches(**known[nearest])


class Accesses(NamedTuple):
    """One work-group's loads or stores of one buffer."""

    offsets: Array
    sizes: Array
    items: Array
    """The work-item's number in its work-group."""
    instructions: Array
    steps: Array
    """How often that work-item had run that instruction before."""

    def take(self, chosen: Array) -> "Accesses":
        return Accesses(*(column[chosen] for column in self))

    def requests(self, lanes: int) -> Array:
        """Return each access's request: what *lanes* neighbouring work-items issue together."""
        key = (self.instructions << 40) + (self.steps << 16) + self.items // lanes
        return np.asarray(np.unique(key, return_inverse=True)[1])

    def lines(self, line_bytes: int) -> tuple[Array, Array]:
        """Return each line touched by each access, and the index of that access."""
        first = self.offsets // line_bytes
        counts = (self.offsets + self.sizes - 1) // line_bytes - first + 1
        owners = np.repeat(np.arange(len(first)), counts)
        return first[owners] + np.arange(len(owners)) - (counts.cumsum() - counts)[owners], owners


class AccessPattern(NamedTuple):
    """How the average work-group reads one buffer, or writes it. Sizes are in whole lines."""

    group_bytes: float
    step_bytes: float
    """What is in use at one time: in one pass of a loop."""
    revisit_bytes: float
    """What a later pass touches again."""
    shared: Sequence[float]
    """For each dimension, the share that the next work-group also touches."""
    buffer_bytes: float


class Traffic(NamedTuple):
    low_bytes: float
    dram_bytes: float
    high_bytes: float


def _distinct(owners: Array, values: Array) -> tuple[Array, Array]:
    """Return the different pairs, as their two columns."""
    width = int(values.max()) + 1
    pairs = np.unique(owners * width + values)
    return pairs // width, pairs % width


def cache_bytes(accesses: Accesses, caches: Caches, broadcasts_are_free: bool = False) -> float:
    """Return the first-level cache's load: whole lines, and at least a word a work-item."""
    requests = accesses.requests(caches.wave_size)
    lines, owners = accesses.lines(caches.request_bytes)
    touched = np.bincount(_distinct(requests[owners], lines)[0])
    costs = np.maximum(touched * caches.request_bytes, np.bincount(requests) * WORD_BYTES)
    if broadcasts_are_free:
        costs = costs[np.bincount(_distinct(requests, accesses.offsets)[0]) > 1]
    return float(costs.sum())


def local_bytes(accesses: Accesses, atomic: bool = False) -> float:
    """Return local memory's load: a request takes a cycle for each word in its busiest bank."""
    words, owners = accesses.lines(WORD_BYTES)
    requests = accesses.requests(BANKS)[owners]
    if not atomic:  # One word is broadcast to all who read it.
        requests, words = _distinct(requests, words)
    depths = np.bincount(requests * BANKS + words % BANKS, minlength=(requests.max() + 1) * BANKS)
    return float(depths.reshape(-1, BANKS).max(axis=1).sum() * BANKS * WORD_BYTES)


def footprint(accesses: Accesses, line_bytes: int) -> Array:
    return np.unique(accesses.lines(line_bytes)[0])


def working_set(accesses: Accesses, line_bytes: int) -> tuple[float, float, float]:
    """Return one work-group's `group_bytes`, `step_bytes` and `revisit_bytes`."""
    lines, owners = accesses.lines(line_bytes)
    by_step = np.bincount(_distinct(accesses.steps[owners], lines)[0]) * line_bytes
    whole = len(np.unique(lines)) * line_bytes
    return whole, float(by_step.mean()), float(by_step.sum() - whole)


def launch_bytes(
    stream: AccessPattern, grid: Sequence[int], hits: Sequence[float] = (1, 1, 1)
) -> float:
    """Return what a *grid* of work-groups fetches if shared lines hit as often as *hits* says."""
    fresh = (1 + (n - 1) * (1 - s * h) for n, s, h in zip(grid, stream.shared, hits, strict=False))
    return stream.group_bytes * prod(fresh)


def dram_traffic(
    streams: Sequence[AccessPattern], grid: Sequence[int], resident: float, l2_bytes: float
) -> Traffic:
    """Return the traffic of a *grid* of work-groups, of which *resident* run at once.

    The low end has a perfect cache, which may still hold a small launch's data from before. The
    high end has half the cache, and work-groups that drift too far apart to share lines.
    """
    least = _least_bytes(streams, grid)
    resident = min(resident, prod(grid))
    return Traffic(
        least if least > l2_bytes else 0.0,
        _fetched_bytes(streams, grid, resident, l2_bytes, in_step=True),
        _fetched_bytes(streams, grid, resident, l2_bytes / 2, in_step=False),
    )


def _least_bytes(streams: Sequence[AccessPattern], grid: Sequence[int]) -> float:
    return sum(min(launch_bytes(each, grid), each.buffer_bytes) for each in streams)


def _fetched_bytes(
    streams: Sequence[AccessPattern],
    grid: Sequence[int],
    resident: float,
    l2_bytes: float,
    in_step: bool,
) -> float:
    def kept(between_bytes: float) -> float:
        """Return the chance that a line is still there, were lines replaced at random."""
        return min(1.0, l2_bytes / max(between_bytes, 1.0))

    hits = []
    for dimension in range(len(grid)):
        before = grid[:dimension]
        together = 1 - prod(before) / resident if in_step else 0.0
        hits.append(max(together, kept(_least_bytes(streams, before))))
    least = _least_bytes(streams, grid)
    live = min(resident * sum(each.step_bytes for each in streams), least)
    total = 0.0
    for each in streams:
        refetched = each._replace(
            group_bytes=each.group_bytes + each.revisit_bytes * (1 - kept(live))
        )
        fetched = launch_bytes(refetched, grid, hits)
        # Traffic beyond the buffer's size is reuse between distant work-groups, which may hit too.
        surplus = max(launch_bytes(each, grid) - each.buffer_bytes, 0.0)
        total += fetched - surplus * kept(each.buffer_bytes)
    return total
