"""How often a launch's global atomics collide."""

import numpy as np

from wavecast.describing.families import Family
from wavecast.describing.sampling import Sample
from wavecast.describing.units import WORD_BYTES
from wavecast.interpreter import Access, Space
from wavecast.traces.table.trace import Array


def atomics(sample: Sample) -> dict[str, float]:
    run, family = sample.whole, sample.prepared.family
    is_atomic = (sample.sites["access"] == Access.ATOMIC) & (sample.sites["space"] != Space.LOCAL)
    total = sample.total_site_items[is_atomic].sum()
    made = run.requests
    requests = np.repeat(np.arange(len(made)), made["lines"])
    chosen = is_atomic[made["site"]][requests]
    if not chosen.any():
        return {"atomics": total}
    addresses, requests = run.lines[chosen], requests[chosen]
    groups = made["group"][requests].astype(np.int64)
    words, channels = (
        _spread(addresses // size, groups, total)
        for size in (WORD_BYTES, family.geometry.interleave_bytes)
    )
    return {
        "atomics": total,
        "atomic_addresses": max(round(words), 1),
        "addresses_per_channel": max(words / channels, 1),
        "atomic_turns": _turns(addresses, requests, family) / len(addresses),
    }


def _turns(addresses: Array, requests: Array, family: Family) -> float:
    """A request takes a turn at each of its lines for every update of the line's busiest word."""
    distinct, numbers = np.unique(addresses, return_inverse=True)
    pairs, updates = np.unique(requests << 32 | numbers, return_counts=True)
    owners, lines = pairs >> 32, distinct[pairs & 0xFFFFFFFF] // family.geometry.sector_bytes
    if family.merges_atomics:
        updates = np.where(np.bincount(owners)[owners] == 1, 1, updates)
    starts = np.flatnonzero((np.diff(owners, prepend=-1) != 0) | (np.diff(lines, prepend=-1) != 0))
    return float(np.maximum.reduceat(updates, starts).sum())


def _spread(places: Array, groups: Array, total: float) -> float:
    """Return over how many places evenly spread atomics would collide as often as these do."""

    def pairs(values: Array) -> float:
        return float((np.unique(values, return_counts=True)[1].astype(float) ** 2).sum())

    numbers = np.unique(places, return_inverse=True)[1]
    within, all_pairs = pairs(numbers << 32 | groups), float(len(places)) ** 2
    # Two atomics are of one work-group by a chance that falls as the launch grows.
    own_chance = within / len(places) / max(total, len(places))
    return 1 / (own_chance + (pairs(places) - within) / max(all_pairs - pairs(groups), 1))
