"""From the addresses that resident waves ask for to their traffic through L1, L2 and DRAM.

The waves advance in lock step: in each tick, every one makes the requests that it can have in
flight together. When a round of work-groups has ended, the next takes its place.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wavecast.models.compiled.curves import SMALLEST_L1_BYTES, SMALLEST_L2_BYTES
from wavecast.models.compiled.records import CURVE_POINTS
from wavecast.models.kernels.caches import (
    FETCHED,
    IN_FLIGHT,
    READS,
    WRITES,
    WRITTEN_BACK,
    Accesses,
    outcomes,
)
from wavecast.traces.table.trace import Array

DRIFT_TICKS = 8
"""Real waves drift about this far apart, so only a conflict that lasts as long holds them up."""
FLAT_CURVE = 0.03
"""Cache sizes are not simulated between two whose traffic differs by less than this share."""


class Geometry(NamedTuple):
    """How a family of chips lays addresses over its caches."""

    request_bytes: int
    """What L1 serves in a cycle, from one aligned block."""
    sector_bytes: int
    """What L1 fetches from L2."""
    line_bytes: int
    """What L2 fetches from DRAM."""
    l1_ways: int
    l2_ways: int
    burst_lines: float
    """A shorter run of lines takes DRAM as long as one of this length."""
    interleave_bytes: int
    """How much goes to one channel before another has its turn."""
    is_hashed: bool
    """A hash of the address chooses sets and channels, so that no stride conflicts."""
    l2_costs: tuple[float, float, float, float] = (1, 1, 1, 1)
    """L2's time to read a sector, and the first of a block; then to write each of those."""


class Chip(NamedTuple):
    """A chip, or a part of one that has its share of each cache."""

    geometry: Geometry
    cus: int
    resident_groups: int
    channels: int
    l1_bytes: float
    l2_bytes: float
    l1_share: float = 1.0
    l2_share: float = 1.0


class Requests(NamedTuple):
    """Waves' requests to global memory, with an entry for each sector. A request's are adjacent."""

    addresses: Array
    uses: Array
    requests: Array
    """The number of the request."""
    sites: Array
    """The instruction that made it."""
    groups: Array
    steps: Array
    turns: Array
    """Within a tick, every wave's requests of one turn come before any of the next."""

    def take(self, chosen: Array | slice) -> "Requests":
        return Requests(*(column[chosen] for column in self))


class Traffic(NamedTuple):
    """What the average request of each site causes. The last axis is the site."""

    l2_bytes: Array
    """For each size of L1 on a profile's curve."""
    dram_bytes: Array
    """For each size of L2."""
    l2_waits: Array
    """The chance that it takes as long as an access to L2, or longer."""
    dram_waits: Array
    scattered_share: Array
    l2_hot_share: Array
    dram_hot_share: Array
    stride_bytes: Array
    """The power of two by which its addresses on the busiest channel differ."""


def traffic_of(given: Requests, sites: int, chip: Chip) -> Traffic:
    flow = _Flow(given, sites, chip)
    made = flow.requests_with(np.ones(len(flow.given.sites), bool))
    l2_waits = _share(flow.requests_with(flow.in_l1 != 0), made)
    # A request that finds its line in flight waits as long as the one that fetches it.
    waiting = flow.requests_with(flow.in_l2 & (FETCHED | IN_FLIGHT))
    dram_share = _share(waiting, flow.requests_with(flow.in_l1 == FETCHED))
    onward, moved = flow.onward, np.flatnonzero(_lines_moved(flow.in_l2))
    l2_hot, dram_hot = (_on_hot_channel(flow.lines.take(each), chip) for each in (onward, moved))
    return Traffic(
        _share(_curve(flow.l2_bytes, SMALLEST_L1_BYTES), made),
        _share(_curve(flow.dram_bytes, SMALLEST_L2_BYTES), made),
        l2_waits,
        l2_waits * dram_share,
        flow.mean(_isolation(flow.given.take(moved), chip.geometry), moved),
        flow.mean(l2_hot, onward),
        flow.mean(dram_hot, moved),
        _strides(flow.given.take(onward[l2_hot > 1 / 2]), sites),
    )


class _Flow:
    """Requests in the order of their arrival, and what comes of each in the chip's own caches."""

    def __init__(self, given: Requests, sites: int, chip: Chip) -> None:
        rounds = given.groups // chip.resident_groups
        ticks = rounds * (given.steps.max(initial=0) + 1) + given.steps
        order = np.argsort(ticks * (given.turns.max(initial=0) + 1) + given.turns, kind="stable")
        self.given, self.ticks, self.sites, self.chip = given.take(order), ticks[order], sites, chip
        self.sectors = self._accesses(chip.geometry.sector_bytes, self.given.groups % chip.cus)
        self.lines = self._accesses(chip.geometry.line_bytes, np.zeros_like(ticks))
        self.in_l1 = _through_l1(self.sectors, chip, chip.l1_bytes)
        self.onward = np.flatnonzero(self.in_l1 == FETCHED)
        self.to_l2, self.in_l2 = self.lines.take(self.onward), np.zeros(len(ticks), np.int8)
        self.in_l2[self.onward] = _through_l2(self.to_l2, chip, chip.l2_bytes)

    def _accesses(self, size: int, owners: Array) -> Accesses:
        lines = self.given.addresses // size
        keys = _hashed(lines) if self.chip.geometry.is_hashed else lines
        return Accesses(lines, keys, owners, self.given.uses, self.ticks)

    @cached_property
    def _l2_costs(self) -> Array:
        given, geometry = self.given, self.chip.geometry
        blocks = given.addresses // geometry.request_bytes + (given.requests << 44)
        kinds = (given.uses & WRITES) + (np.diff(blocks, prepend=-1) != 0)
        return np.asarray(geometry.sector_bytes * np.array(geometry.l2_costs)[kinds])

    # These return a number for each site:

    def l2_bytes(self, l1_bytes: float) -> Array:
        goes_on = _through_l1(self.sectors, self.chip, l1_bytes) == FETCHED
        return self._sum(self._l2_costs * goes_on, slice(None))

    def dram_bytes(self, l2_bytes: float) -> Array:
        moved = _lines_moved(_through_l2(self.to_l2, self.chip, l2_bytes))
        return self._sum(moved, self.onward) * self.chip.geometry.line_bytes

    def requests_with(self, marks: Array) -> Array:
        marked = np.flatnonzero(marks)
        return self._sum(np.diff(self.given.requests[marked], prepend=-1) != 0, marked)

    def mean(self, values: Array, chosen: Array) -> Array:
        return _share(self._sum(values, chosen), self._sum(None, chosen))

    def _sum(self, values: Array | None, chosen: Array | slice) -> Array:
        return np.bincount(self.given.sites[chosen], values, self.sites)


def _share(part: Array, whole: Array) -> Array:
    return np.asarray(part / np.maximum(whole, 1))


def _hashed(lines: Array) -> Array:
    """Spread any stride over the sets, and keep neighbouring lines in different ones."""
    return np.asarray(lines + ((lines >> 6) * 0x9E3779B1 >> 13 & 0xFFFFFF))


def _through_l1(accesses: Accesses, chip: Chip, l1_bytes: float) -> Array:
    """L1 writes through, so every store and atomic goes on, as a miss does."""
    found, loads = np.full(len(accesses.lines), FETCHED, np.int8), accesses.uses == READS
    lines = l1_bytes * chip.l1_share / chip.geometry.sector_bytes
    found[loads] = outcomes(accesses.take(loads), lines, chip.geometry.l1_ways)
    return found


def _through_l2(accesses: Accesses, chip: Chip, l2_bytes: float) -> Array:
    lines = l2_bytes * chip.l2_share / chip.geometry.line_bytes
    return outcomes(accesses, lines, chip.geometry.l2_ways)


def _lines_moved(found: Array) -> Array:
    return np.asarray((found & FETCHED) + (found & WRITTEN_BACK) // WRITTEN_BACK)


def _curve(traffic_at: Callable[[float], Array], smallest_bytes: float) -> Array:
    """Return the traffic at each of a curve's sizes, halving the range while its ends differ."""
    known = {point: traffic_at(smallest_bytes * 2**point) for point in (0, CURVE_POINTS - 1)}
    ranges = [(0, CURVE_POINTS - 1)]
    while ranges:
        low, high = ranges.pop()
        if known[low].sum() <= (1 + FLAT_CURVE) * known[high].sum():
            known |= dict.fromkeys(range(low + 1, high), known[high])
        elif high > low + 1:
            middle = (low + high) // 2
            known[middle] = traffic_at(smallest_bytes * 2**middle)
            ranges += [(low, middle), (middle, high)]
    return np.array([known[point] for point in range(CURVE_POINTS)])


def _isolation(moved: Requests, geometry: Geometry) -> Array:
    """Return 1 for a line that its work-group moves alone, and 0 for one in a full burst."""
    moment = moved.groups * (moved.steps.max(initial=0) + 1) + moved.steps
    # Two unrelated lines that come to be adjacent in this hash are too rare to matter.
    places = moved.addresses // geometry.line_bytes + moment * 0x9E3779B97F
    order = np.argsort(places)
    runs = np.cumsum(np.diff(places[order], prepend=-2) > 1)
    lengths = np.empty(len(places))
    lengths[order] = np.bincount(runs)[runs]
    return np.asarray(
        np.maximum(geometry.burst_lines / lengths - 1, 0) / (geometry.burst_lines - 1)
    )


def _on_hot_channel(accesses: Accesses, chip: Chip) -> Array:
    """Return, for each access, the share of it by which its channel is the busiest of its time."""
    interleave, line_bytes = chip.geometry.interleave_bytes, chip.geometry.line_bytes
    if chip.geometry.is_hashed or not len(accesses.lines):
        return np.zeros(len(accesses.lines))
    # Channels whose number is no power of two conflict at the same strides, as measured on Tahiti.
    count = max(1 << (chip.channels - 1).bit_length(), 2)
    places = (
        accesses.ticks // DRIFT_TICKS * count + accesses.lines * line_bytes // interleave % count
    )
    loads = np.bincount(places, minlength=(places.max() // count + 1) * count).reshape(-1, count)
    excess = (loads.max(axis=1) - loads.mean(axis=1)) * count / (count - 1)
    shares = np.zeros(loads.shape)
    shares[np.arange(len(loads)), loads.argmax(axis=1)] = _share(excess, loads.max(axis=1))
    return np.asarray(shares.reshape(-1)[places])


def _strides(hot: Requests, sites: int) -> Array:
    """Return, for each site, the largest power of two that divides most steps between its lines."""
    strides = np.zeros(sites)
    for site in np.unique(hot.sites).tolist():
        steps = np.abs(np.diff(hot.addresses[hot.sites == site][:4096]))
        if (steps := steps[steps > 0]).size:
            strides[site] = np.quantile(steps & -steps, 0.5, method="lower")
    return strides
