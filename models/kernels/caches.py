"""A set-associative cache that replaces its least recently used line."""

from typing import NamedTuple

import numpy as np

from wavecast.models.compiled.compiler import EntryPoint, compiled
from wavecast.models.compiled.records import Record, Table, Vector
from wavecast.traces.table.trace import Array

READS, WRITES = 1, 2
"""What an access does. An atomic does both."""
FETCHED, WRITTEN_BACK, IN_FLIGHT = 1, 2, 4
"""What comes of it. A line is in flight until the tick in which it was fetched has passed."""


class Accesses(NamedTuple):
    """Accesses to lines, in the order in which they arrive."""

    lines: Array
    keys: Array
    """The line's number, or a hash of it, which chooses the set."""
    owners: Array
    """Which of several caches it goes to."""
    uses: Array
    ticks: Array

    def take(self, chosen: Array) -> "Accesses":
        return Accesses(*(column[chosen] for column in self))


class _Way(Record):
    used: int
    """One more than the index of its latest access, or 0 while it is empty."""
    fetched_tick: int
    is_dirty: bool


def outcomes(accesses: Accesses, lines: float, ways: int) -> Array:
    """Return what comes of each access in caches that hold so many *lines* each, empty at first."""
    sets = max(round(lines / ways), 1)
    size = (int(accesses.owners.max(initial=0)) + 1) * sets * ways
    found = np.zeros(len(accesses.lines), np.int8)
    _replay(accesses, np.zeros(size, np.int64), _Way.table(size), sets, ways, found)
    return found


@compiled
def replay(
    accesses: Accesses, tags: Vector[int], cache: Table[_Way], sets: int, ways: int, found: Array
) -> None:
    for index in range(len(found)):
        first = (accesses.owners[index] * sets + accesses.keys[index] % sets) * ways
        tag, use, tick = accesses.lines[index] + 1, accesses.uses[index], accesses.ticks[index]
        place = _place_for(tag, tags, cache, first, ways)
        way = cache[place]
        if tags[place] != tag:
            tags[place], way.is_dirty, way.fetched_tick = tag, False, -1
            if use & READS:
                found[index], way.fetched_tick = FETCHED, tick
        elif use & READS and way.fetched_tick == tick:
            found[index] = IN_FLIGHT
        # A line goes back once, however often it is written while it is there.
        if use & WRITES and not way.is_dirty:
            found[index] |= WRITTEN_BACK
            way.is_dirty = True
        way.used = index + 1


@compiled
def _place_for(tag: int, tags: Vector[int], cache: Table[_Way], first: int, ways: int) -> int:
    """Return the way of a set that holds *tag*, or else the one to replace."""
    for place in range(first, first + ways):
        if tags[place] == tag or tags[place] == 0:
            return place
    oldest = first
    for place in range(first + 1, first + ways):
        if cache[place].used < cache[oldest].used:
            oldest = place
    return oldest


_replay = EntryPoint(replay)
