"""A launch's traffic, from the first steps of its resident waves and a few whole work-groups.

The start of many neighbouring work-groups shows what they share, and how they crowd the caches and
channels. The whole work-groups show how the rest of a work-group's life differs from its start.
"""

from typing import Any, NamedTuple

import numpy as np

from wavecast.describing.sampling import Sample
from wavecast.describing.units import WIDEST_ACCESS_BYTES, WORD_BYTES
from wavecast.describing.windows import (
    WINDOW_INSTRUCTIONS,
    chip_for,
    choose_window,
    logged_share,
    part_of,
)
from wavecast.interpreter import (
    FIRST_BUFFER_REGION,
    PRIVATE_REGION,
    REGION_BITS,
    Access,
    Run,
    Space,
)
from wavecast.models.compiled.curves import SMALLEST_L1_BYTES, SMALLEST_L2_BYTES, on_curve
from wavecast.models.compiled.records import CURVE_POINTS
from wavecast.models.hardware.machine import Machine
from wavecast.models.kernels.caches import READS, WRITES
from wavecast.models.kernels.traffic import Chip, Requests, Traffic, traffic_of
from wavecast.traces.table.trace import Array

WHOLE_LINES = 150_000
"""The most lines of the whole work-groups that are followed through the caches."""

_USES = {Access.LOAD: READS, Access.STORE: WRITES, Access.ATOMIC: READS | WRITES}
_AMOUNTS = ("l2_bytes", "dram_bytes", "l2_waits", "dram_waits")


class Locality(NamedTuple):
    facts: dict[str, Any]
    """Columns, and fields of the profile."""
    l2_chances: Array
    dram_chances: Array
    """Each site's chance of waiting for L2, and for DRAM."""


def locality(sample: Sample, machine: Machine) -> Locality:
    if not len(sample.whole.requests):
        chances = np.zeros(len(sample.sites))
        return Locality({"l2_traffic_bytes": 0.0, "dram_bytes": 0.0}, chances, chances)
    chip = chip_for(sample, machine)
    follower = _Follower(sample, chip)
    found = follower.traffic(follower.window.chip)
    l2_bytes, nearby_bytes = (each * sample.total_site_runs for each in found[:2])
    dram_bytes = follower.without_distant_reuse(nearby_bytes)
    l1_size, l2_size = chip.l1_bytes / SMALLEST_L1_BYTES, chip.l2_bytes / SMALLEST_L2_BYTES
    point = _nearest_point(l2_size)
    to_l2, to_dram = l2_bytes[_nearest_point(l1_size)], dram_bytes[point]
    # Spilled registers are written through to L2, and mostly read back from L1.
    spilled_bytes = (
        sample.total("spilled_words") / 2 * sample.prepared.family.wave_size * WORD_BYTES
    )
    facts = {
        **_curve("l2_traffic_bytes", "l2_by_l1", l2_bytes.sum(axis=1) + spilled_bytes, l1_size),
        **_curve("dram_bytes", "dram_by_l2", dram_bytes.sum(axis=1), l2_size),
        "resident_groups": chip.resident_groups,
        "crowded_share": follower.crowded_share(nearby_bytes.sum(axis=1), point),
        "scattered_share": _mean(found.scattered_share, to_dram),
        "l2_hot_share": _mean(found.l2_hot_share, to_l2),
        "dram_hot_share": _mean(found.dram_hot_share, to_dram),
        "stride_bytes": found.stride_bytes[np.argmax(found.l2_hot_share * to_l2)],
    }
    missing_share = to_dram / np.maximum(nearby_bytes[point], 1)
    return Locality(facts, found.l2_waits, found.dram_waits * missing_share)


def _nearest_point(size: float) -> int:
    return int(np.clip(np.rint(np.log2(size)), 0, CURVE_POINTS - 1))


def _curve(column: str, field: str, curve: Any, size: float) -> dict[str, Any]:
    """Return a curve as its value for this size of cache, and as multiples of that."""
    here = on_curve(curve, size)
    return {column: here, field: curve / here if here else np.ones(CURVE_POINTS)}


def _mean(shares: Array, weights: Array) -> float:
    return min(float(shares @ weights / max(weights.sum(), 1)), 1)


class _Follower:
    """Runs the window, and follows its addresses and the whole work-groups' through the caches."""

    def __init__(self, sample: Sample, chip: Chip) -> None:
        self.sample, self.chip, self.window = sample, chip, choose_window(sample, chip)
        self.near = sample.run(self.window.groups, self.window.steps, True, 3 * WINDOW_INSTRUCTIONS)
        family, scratch_bytes = sample.prepared.family, sample.prepared.resources.scratch_bytes
        self.wave_scratch_bytes = scratch_bytes * family.wave_size
        self.pieces = _pieces(sample)
        self.whole = self._requests(sample.whole, chip)

    def _requests(self, run: Run, chip: Chip) -> Requests:
        made, size = run.requests, chip.geometry.sector_bytes
        numbers = np.repeat(np.arange(len(made)), made["lines"])
        sites, groups, steps = (
            made[name].astype(np.int64)[numbers] for name in ("site", "group", "step")
        )
        addresses = run.lines & -size
        if (is_private := addresses >> REGION_BITS == PRIVATE_REGION).any():
            # Scratch memory belongs to a wave's slot, which a later wave takes over.
            slots = groups % chip.resident_groups * self.sample.waves + made["wave"][numbers]
            addresses = addresses + is_private * slots * self.wave_scratch_bytes
        uses = np.array([_USES[each] for each in self.sample.sites["access"]], np.int8)[sites]
        # An atomic is logged for each lane.
        is_new = (np.diff(addresses, prepend=-1) != 0) | (np.diff(numbers, prepend=-1) != 0)
        found = Requests(addresses, uses, numbers, sites, groups, steps, 0 * sites).take(is_new)
        return _in_pieces(found, self.pieces)

    def traffic(self, chip: Chip) -> Traffic:
        """Return the window's traffic on *chip*, corrected for what comes after its end."""
        near, whole = self._requests(self.near, chip), self.whole.take(slice(WHOLE_LINES))
        count = len(self.sample.sites)
        in_window, in_whole = (np.bincount(each.sites, None, count) > 0 for each in (near, whole))
        found = traffic_of(near, count, chip)
        if self.near.stopped or (in_whole & ~in_window).any():
            apart = _shared_out(chip, int(whole.groups.max()) + 1)
            start = whole.take(whole.steps <= self.window.steps)
            life, early = (traffic_of(each, count, apart) for each in (whole, start))
            found = _corrected(found, life, early, in_window)
        found = found._replace(
            l2_bytes=found.l2_bytes * self.pieces, dram_bytes=found.dram_bytes * self.pieces
        )
        return self._with_late_sites(found, ~in_window & ~in_whole)

    def _with_late_sites(self, found: Traffic, is_unseen: Array) -> Traffic:
        """Sites that come too late to be followed are taken to miss every cache."""
        sample = self.sample
        is_late = is_unseen & (sample.sites["space"] != Space.LOCAL)
        blocks = sample.whole.site_cycles / np.maximum(sample.site_runs, 1)
        late_bytes = is_late * blocks * self.chip.geometry.request_bytes
        amounts = zip(_AMOUNTS, (late_bytes, late_bytes, is_late, is_late), strict=True)
        return found._replace(**{name: getattr(found, name) + more for name, more in amounts})

    def without_distant_reuse(self, dram_bytes: Array) -> Array:
        """Take from the traffic, by size of L2 and by site, the hits that lie beyond the window.

        What is fetched from a buffer beyond its extent is fetched again, and may still be in L2.
        """
        sizes = SMALLEST_L2_BYTES * 2.0 ** np.arange(CURVE_POINTS)
        keys, dram_bytes = np.full(len(self.sample.sites), -1), dram_bytes.copy()
        keys[self.whole.sites] = (self.whole.addresses >> REGION_BITS) * 4 + self.whole.uses
        for key in np.unique(keys[keys >= 0]).tolist():
            region, use = divmod(key, 4)
            curves, extent_bytes = dram_bytes[:, keys == key], self._extent_bytes(region)
            once_bytes = extent_bytes * use.bit_count()
            again_share = max(1 - once_bytes / max(curves[-1].sum(), 1), 0)
            saved = np.outer(np.minimum(sizes / extent_bytes, 1), curves[-1] * again_share)
            dram_bytes[:, keys == key] = np.maximum(curves - saved, 0)
        return dram_bytes

    def _extent_bytes(self, region: int) -> float:
        """Return how much of a buffer the launch can touch."""
        sample, argument = self.sample, region - FIRST_BUFFER_REGION
        if region == PRIVATE_REGION:
            return max(self.wave_scratch_bytes * sample.waves * self.chip.resident_groups, 1)
        arguments = sample.launch.arguments
        size = (0 <= argument < len(arguments) and arguments[argument].size) or np.inf
        has_both_ends = sample.whole.groups >= min(3, sample.groups)
        if logged_share(sample) < 1 or not has_both_ends:
            return size
        inside = self.whole.addresses[self.whole.addresses >> REGION_BITS == region]
        return float(min(np.ptp(inside) + self.chip.geometry.line_bytes, size))

    def crowded_share(self, curve: Array, point: int) -> float:
        """Return the share of the data in use that shrinks with the resident work-groups.

        *curve* is DRAM's traffic by size of L2. It is compared with that of a quarter as many.
        """
        chip, points, shares = self.window.chip, np.arange(CURVE_POINTS), np.linspace(0, 1, 5)
        if curve[max(point - 3, 0)] < 1.1 * curve[-1] or chip.resident_groups < 4:
            return 0.0
        fewer = self.traffic(part_of(chip, 4)._replace(l2_share=chip.l2_share))
        other = fewer.dram_bytes @ self.sample.total_site_runs
        # Fewer work-groups also share less, which shows at the largest size and is no crowding.
        other += curve[-1] - other[-1]
        expected = [np.interp(points - np.log2(1 - 3 / 4 * each), points, curve) for each in shares]
        return float(shares[np.abs(np.array(expected) - other).sum(axis=1).argmin()])


def _pieces(sample: Sample) -> Array:
    """Return how often each site asks for its lines, with other waves' requests in between.

    A wide access is several instructions. They follow each other closely, unless each touches more
    lines than a coalesced one can. This is what halves the rate of clpeak's float8 streams.
    """
    family = sample.prepared.family
    coalesced = family.wave_size * WIDEST_ACCESS_BYTES / family.geometry.request_bytes
    counts = np.clip(sample.sites["bytes"] // WIDEST_ACCESS_BYTES, 1, family.most_pieces)
    return np.where(sample.whole.site_cycles > coalesced * sample.site_runs, counts, 1)


def _in_pieces(whole: Requests, pieces: Array) -> Requests:
    """Repeat the requests of each site for each of its instructions, in turns of their own."""
    counts = pieces[whole.sites]
    if (most := int(counts.max(initial=1))) == 1:
        return whole
    parts = [
        whole._replace(requests=whole.requests * most + turn, turns=whole.turns + turn).take(
            counts > turn
        )
        for turn in range(most)
    ]
    joined = Requests(*map(np.concatenate, zip(*parts, strict=True)))
    return joined.take(np.argsort(joined.requests, kind="stable"))


def _shared_out(chip: Chip, groups: int) -> Chip:
    """Return a chip on which each of so many work-groups has its usual share of both caches."""
    return chip._replace(
        geometry=chip.geometry._replace(is_hashed=True),
        cus=groups,
        resident_groups=groups,
        l1_share=1 / -(-chip.resident_groups // chip.cus),
        l2_share=chip.l2_share * groups / chip.resident_groups,
    )


def _corrected(window: Traffic, life: Traffic, start: Traffic, in_window: Array) -> Traffic:
    """Scale the window's amounts as those of whole work-groups' *life* differ from their start."""
    fields = {}
    for name, seen, whole, early in zip(Traffic._fields, window, life, start, strict=True):
        if name in _AMOUNTS:
            scaled = seen * whole / np.maximum(early, 1e-9)
            seen = np.where(early > 0, scaled, np.maximum(seen, whole))
        fields[name] = np.where(in_window, seen, whole)
    return Traffic(**fields)
