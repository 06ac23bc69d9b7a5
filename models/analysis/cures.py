"""The flaws that slow a kernel, each with the change to a launch that takes it away.

A cure removes its flaw whole and costs nothing, so what it saves is the most that can be had.
Numbers that a launch does not give are negative. One that is not described has a blank profile.
"""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, cast

from wavecast.models.compiled.records import Numbers
from wavecast.models.engine.residency import Occupancy, occupancy_of
from wavecast.models.engine.roofline import group_size
from wavecast.models.hardware.settings import Device
from wavecast.models.kernels.profiles import Profile
from wavecast.models.lowering.program import Kind

Flaw = Literal[
    "channel_conflicts", "uncoalesced", "cache_misses", "bank_conflicts", "small_groups",
    "divergence", "few_items", "registers", "local_memory", "serial_loads", "scratch",
    "contended_atomics", "double_precision", "uneven_groups", "local_atomics", "long_code",
]  # fmt: skip

WORD_BYTES = 4
UNROLLING = 4
LEAST_ITEM_INSTRUCTIONS = 32
LEAST_ITEM_BYTES = 16
"""Work is not spread so thinly that a work-item has less than both of these."""
LEAST_PITCH_BYTES = 512
"""Addresses that are closer than this are not rows that padding could move apart."""
UNCOALESCED_CYCLES = 1.5
"""Accesses count as uncoalesced from this many times the cache cycles of neighbouring ones."""
SHORT_CODE_BYTES = 8192
GLOBAL_WAITS = ("load_waits", "l2_waits", "dram_waits")


class Counts(Kind):
    """A launch's kind, and one column on which its time does not depend."""

    global_bytes: float


class Cure(NamedTuple):
    title: str
    words: str
    """The flaw, and what to change."""
    assumes: str
    changes: dict[str, Any]
    """New values of the launch's columns, and of its profile's fields."""


def _channel_conflicts(kind: Counts, profile: Profile, device: Device) -> Cure | None:
    if not (profile.l2_hot_share or profile.dram_hot_share):
        return None
    words = "much of its traffic falls on one channel; spread out what waves use at the same time"
    if profile.stride_bytes >= LEAST_PITCH_BYTES:
        words = f"addresses {size(profile.stride_bytes)} apart fall on one channel; pad the rows"
    changes = {"l2_hot_share": 0, "dram_hot_share": 0, "stride_bytes": 0}
    assumes = "the traffic then spreads evenly over the channels"
    return Cure("avoid channel conflicts", words, assumes, changes)


def _uncoalesced(kind: Counts, profile: Profile, device: Device) -> Cure | None:
    if _is_mostly_scratch(profile):
        return None
    if profile.lines_per_request >= UNCOALESCED_CYCLES:
        words = (
            f"accesses are poorly coalesced, and take {profile.lines_per_request:.3g} times the "
            "cache cycles; give neighbouring work-items neighbouring addresses"
        )
    elif profile.scattered_share >= 0.25:
        words = (
            f"{profile.scattered_share:.0%} of its DRAM traffic is scattered lines; let each wave "
            "cover one long run of addresses, for example with wider work-groups"
        )
    else:
        return None
    changes = _times(kind, 1 / max(profile.lines_per_request, 1), "cache_bytes")
    changes |= _no_more_than_asked(kind) if not profile.scratch_bytes else {}
    return Cure(
        "coalesce accesses",
        words,
        "the data can be laid out so that a wave uses all of each line that it touches",
        changes | {"lines_per_request": 1, "scattered_share": 0},
    )


def _cache_misses(kind: Counts, profile: Profile, device: Device) -> Cure | None:
    least = min(profile.dram_by_l2)
    if least == max(profile.dram_by_l2) or _is_mostly_scratch(profile):
        return None
    return Cure(
        "work in tiles that fit the cache",
        f"data are fetched again because they do not stay in {size(device.l2_bytes)} of L2; "
        "work on them in tiles that fit",
        "each byte then comes from DRAM only once",
        {"dram_by_l2": (least,) * len(profile.dram_by_l2)},
    )


def _bank_conflicts(kind: Counts, profile: Profile, device: Device) -> Cure | None:
    if profile.bank_conflicts <= 1:
        return None
    return Cure(
        "avoid bank conflicts",
        f"bank conflicts make local memory {profile.bank_conflicts:.3g} times slower; "
        "pad its rows by a word, or give neighbouring work-items neighbouring words",
        "no conflicts are left, and the padding costs no occupancy",
        _times(kind, 1 / profile.bank_conflicts, "local_bytes") | {"bank_conflicts": 1},
    )


def _local_atomics(kind: Counts, profile: Profile, device: Device) -> Cure | None:
    if (slowdown := profile.local_atomic_conflicts) <= 1:
        return None
    return Cure(
        "spread out local atomics",
        f"local atomics on one word or bank take turns, which makes local memory {slowdown:.3g} "
        "times slower; add up in a private variable first, or keep several copies of each counter",
        "no two atomics of a wave then collide, and combining the copies costs nothing",
        _times(kind, 1 / slowdown, "local_bytes") | {"local_atomic_conflicts": 1},
    )


def _small_groups(kind: Counts, profile: Profile, device: Device) -> Cure | None:
    if not 0 < kind.group_size < device.wave_size <= kind.work_items or _spins(kind):
        return None
    changes = _whole_waves(kind, profile, device)
    changes |= _times(kind, device.wave_size / kind.group_size, "lds_bytes")
    if changes.get("lds_bytes", 0) > device.max_lds_bytes:
        return None
    return Cure(
        "use larger work-groups",
        f"work-groups of {kind.group_size:.0f} fill {_wave_fill(kind, device):.0%} of a wave; "
        f"use {device.wave_size}, or a multiple",
        "several work-groups can be joined into one",
        changes,
    )


def _divergence(kind: Counts, profile: Profile, device: Device) -> Cure | None:
    fill = _wave_fill(kind, device)
    if (active := profile.active_share / fill) > 0.8:
        return None
    others = max((kind.flops / 2 + kind.alu_ops) * active - kind.flops / 2, 0)
    return Cure(
        "avoid divergence",
        f"branches diverge, so that only {active:.0%} of a wave's work-items are active; "
        "give those of one wave the same path and the same loop counts",
        "the work can be sorted so that every lane is busy",
        _times(kind, active, "chain_ops")
        | {"alu_ops": others, "active_share": fill, "f64_cost": max(profile.f64_cost * active, 1)},
    )


def _few_items(kind: Counts, profile: Profile, device: Device) -> Cure | None:
    if kind.work_items <= 0 or _spins(kind):
        return None
    per_group = max(_group_size(kind, device), device.wave_size)
    fit = occupancy_of(device, per_group, kind.vgprs, kind.sgprs, kind.lds_bytes)
    instructions = (max(kind.flops, 0) + max(kind.flops_f64, 0)) / 2 + max(kind.alu_ops, 0)
    worthwhile = max(instructions / LEAST_ITEM_INSTRUCTIONS, kind.dram_bytes / LEAST_ITEM_BYTES)
    groups = min(fit.groups_per_cu * device.compute_units, worthwhile // per_group)
    if (items := groups * per_group) < 2 * kind.work_items:
        return None
    changes = _whole_waves(kind, profile, device) if 0 < kind.group_size < per_group else {}
    few = (
        f"{kind.work_items:,.0f} work-items leave"
        if kind.work_items > 1
        else "one work-item leaves"
    )
    rounded = float(f"{items:.2g}")
    return Cure(
        "launch more work-items",
        f"{few} much of the chip idle; spread the same work over about {rounded:,.0f}",
        "the work can be divided so finely, with nothing added to combine the parts",
        changes | {"work_items": items},
    )


def _registers(kind: Counts, profile: Profile, device: Device) -> Cure | None:
    fit = _fit(kind, device)
    if fit.limit not in ("VGPRs", "SGPRs") or _spins(kind):
        return None
    column, in_all, granule = {
        "VGPRs": ("vgprs", device.vgprs_per_simd, device.vgpr_granule),
        "SGPRs": ("sgprs", device.sgprs_per_simd, device.sgpr_granule),
    }[fit.limit]
    waves = min(2 * fit.waves_per_cu, device.waves_per_cu) / device.simds_per_cu
    wanted = in_all // max(math.ceil(waves), 1) // granule * granule - 2 * (column == "sgprs")
    if wanted <= 0:
        return None
    return Cure(
        "use fewer registers",
        f"{getattr(kind, column):.0f} {fit.limit} {_leave_room(fit, device)}; keep fewer values "
        f"alive, or unroll less, to get down to {wanted}",
        "nothing is spilled or worked out twice",
        {column: wanted, "chips": {}},
    )


def _local_memory(kind: Counts, profile: Profile, device: Device) -> Cure | None:
    fit = _fit(kind, device)
    if fit.limit != "local memory" or _spins(kind):
        return None
    granules = device.lds_per_cu_bytes // device.lds_granule_bytes
    wanted = granules // max(2 * fit.groups_per_cu, 1) * device.lds_granule_bytes
    return Cure(
        "use less local memory",
        f"{size(kind.lds_bytes)} of local memory {_leave_room(fit, device)}; "
        f"get down to {size(wanted)} for a work-group",
        "the traffic to global memory does not grow",
        {"lds_bytes": wanted},
    )


def _serial_loads(kind: Counts, profile: Profile, device: Device) -> Cure | None:
    if not kind.is_described or (waits := kind.load_waits / kind.work_items) < UNROLLING:
        return None
    if kind.global_bytes >= 2 * UNROLLING * WORD_BYTES * kind.load_waits:
        return None  # It has many words in flight already.
    return Cure(
        "keep more loads in flight",
        f"a wave waits for global memory {waits:,.0f} times, one after another; "
        f"if the addresses allow, unroll, and load for {UNROLLING} steps before using the first",
        "the addresses do not depend on earlier loads, and no more registers are needed",
        _times(kind, 1 / UNROLLING, *GLOBAL_WAITS),
    )


def _scratch(kind: Counts, profile: Profile, device: Device) -> Cure | None:
    if not profile.scratch_share:
        return None
    return Cure(
        "keep private data in registers",
        f"{size(profile.scratch_bytes)} of each work-item's private data are in scratch memory; "
        "index private arrays with constants, or move them to local memory",
        "those data then cost no time and no occupancy",
        _times(kind, 1 - profile.scratch_share, "cache_bytes", *GLOBAL_WAITS)
        | _no_more_than_asked(kind)
        | {"scratch_bytes": 0, "scratch_share": 0},
    )


def _contended_atomics(kind: Counts, profile: Profile, device: Device) -> Cure | None:
    if kind.atomic_addresses <= 0:
        return None
    if (combined := min(kind.atomics / kind.atomic_addresses, _group_size(kind, device))) < 2:
        return None
    places = (
        f"{kind.atomic_addresses:,.0f} addresses" if kind.atomic_addresses > 1 else "one address"
    )
    return Cure(
        "combine atomics in local memory",
        f"{kind.atomics:,.0f} global atomics contend for {places}; combine them in local memory, "
        "and let each work-group update an address once",
        f"one global atomic then stands for {combined:.0f}, and the local ones cost nothing",
        _times(kind, 1 / combined, "atomics") | {"l2_hot_share": 0},
    )


def _double_precision(kind: Counts, profile: Profile, device: Device) -> Cure | None:
    if kind.flops_f64 <= 0 or not 0 < device.f64_rate < 1:
        return None
    return Cure(
        "use single precision",
        f"double precision runs at 1/{1 / device.f64_rate:.3g} of the rate of single; "
        "use float, and constants such as 0.5f, where that is accurate enough",
        "all arithmetic can be done in single precision, with the same traffic",
        {"flops": max(kind.flops, 0) + kind.flops_f64, "flops_f64": 0},
    )


def _uneven_groups(kind: Counts, profile: Profile, device: Device) -> Cure | None:
    if profile.longest_group < 1.5:
        return None
    return Cure(
        "balance the work-groups",
        f"the longest work-group takes {profile.longest_group:.3g} times the mean; "
        "deal the work out more evenly",
        "all work-groups then take equally long",
        {"longest_group": 1},
    )


def _long_code(kind: Counts, profile: Profile, device: Device) -> Cure | None:
    if profile.run_code_bytes < 2 * SHORT_CODE_BYTES:
        return None
    return Cure(
        "shorten the code",
        f"each launch must fetch {size(profile.run_code_bytes)} of code; unroll less, call long "
        "functions such as sin from fewer places, or do more in each launch",
        f"the same instructions can run as loops in {size(SHORT_CODE_BYTES)} of code",
        {"run_code_bytes": SHORT_CODE_BYTES},
    )


# Where several save about as much, the report names the earliest, which is the easiest to make.
CURES: dict[Flaw, Callable[[Counts, Profile, Device], Cure | None]] = {
    "channel_conflicts": _channel_conflicts,
    "bank_conflicts": _bank_conflicts,
    "local_atomics": _local_atomics,
    "small_groups": _small_groups,
    "uncoalesced": _uncoalesced,
    "cache_misses": _cache_misses,
    "divergence": _divergence,
    "few_items": _few_items,
    "registers": _registers,
    "local_memory": _local_memory,
    "serial_loads": _serial_loads,
    "scratch": _scratch,
    "contended_atomics": _contended_atomics,
    "double_precision": _double_precision,
    "uneven_groups": _uneven_groups,
    "long_code": _long_code,
}


def size(count_bytes: float) -> str:
    for unit, unit_bytes in (("MiB", 2**20), ("KiB", 2**10)):
        if count_bytes >= unit_bytes:
            return f"{count_bytes / unit_bytes:.4g} {unit}"
    return f"{count_bytes:.0f} bytes"


def _times(kind: Counts, factor: float, *columns: str) -> dict[str, Any]:
    return {name: value * factor for name in columns if (value := getattr(kind, name)) > 0}


def _no_more_than_asked(kind: Counts) -> dict[str, Any]:
    """Return the traffic behind the first-level cache, if it moves only what work-items ask for."""
    columns = ("l2_traffic_bytes", "dram_bytes")
    return {
        name: kind.global_bytes for name in columns if 0 < kind.global_bytes < getattr(kind, name)
    }


def _whole_waves(kind: Counts, profile: Profile, device: Device) -> dict[str, Any]:
    """Join small work-groups into waves. What takes a fixed time for each wave shrinks."""
    fill = _wave_fill(kind, device)
    changes = {
        "group_size": device.wave_size,
        "active_share": min(profile.active_share / fill, 1),
        "resident_groups": max(profile.resident_groups * fill, 1),
    }
    if kind.is_described:
        changes |= _times(kind, fill, "local_bytes")
        changes |= _times(kind, 1 - (1 - fill) / max(profile.lines_per_request, 1), "cache_bytes")
        if profile.lines_per_request < UNCOALESCED_CYCLES:
            changes["scattered_share"] = 0  # A whole wave's addresses make a longer run.
    return changes


def _group_size(kind: Counts, device: Device) -> float:
    return group_size(kind, cast(Numbers, device))


def _wave_fill(kind: Counts, device: Device) -> float:
    items = _group_size(kind, device)
    return items / (math.ceil(items / device.wave_size) * device.wave_size)


def _fit(kind: Counts, device: Device) -> Occupancy:
    return occupancy_of(device, _group_size(kind, device), kind.vgprs, kind.sgprs, kind.lds_bytes)


def _leave_room(fit: Occupancy, device: Device) -> str:
    return f"leave room for only {fit.waves_per_cu} of a CU's {device.waves_per_cu} waves"


def _is_mostly_scratch(profile: Profile) -> bool:
    """The layout of scratch memory is the compiler's, so only keeping out of it helps."""
    return profile.scratch_share > 0.5


def _spins(kind: Counts) -> bool:
    """Work-groups that wait for each other may deadlock in another shape."""
    return kind.waits_for_all or kind.wait_stride > 0
