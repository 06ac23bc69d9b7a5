"""How many work-groups are resident, what limits that, and what it means for those that spin."""

from bisect import bisect_left
from types import SimpleNamespace
from typing import Any, NamedTuple

from wavecast.models.compiled.compiler import ceil
from wavecast.models.compiled.records import NUMBER_NAMES
from wavecast.models.engine import occupancy, roofline
from wavecast.models.hardware.settings import Device

MOST_REGISTERS = 256
"""No instruction set here can name more, so a higher limit is none."""
RESOURCE_NAMES = {"vgprs": "VGPRs", "sgprs": "SGPRs", "lds_bytes": "bytes of local memory"}


class Occupancy(NamedTuple):
    groups_per_cu: int
    waves_per_cu: int
    limit: str
    """`wave slots`, `work-group slots`, `VGPRs`, `SGPRs` or `local memory`."""


def occupancy_of(
    device: Device | Any,
    group_size: float,
    vgprs: float = -1,
    sgprs: float = -1,
    lds_bytes: float = 0,
) -> Occupancy:
    """Return what fits on one CU. Negative register counts mean unknown."""
    hw: Any = device
    waves = ceil(group_size / hw.wave_size)
    by_slots = occupancy.groups_by_slots(waves, hw)
    limits = {
        "wave slots" if by_slots == hw.waves_per_cu // waves else "work-group slots": by_slots,
        "VGPRs": occupancy.groups_by_vgprs(waves, vgprs, hw),
        "SGPRs": occupancy.groups_by_sgprs(waves, sgprs, hw),
        "local memory": occupancy.groups_by_lds(lds_bytes, hw),
    }
    limit = min(limits, key=limits.__getitem__)
    return Occupancy(int(limits[limit]), int(limits[limit] * waves), limit)


def unknown_limits(
    device: Device | Any, groups_per_cu: int, group_size: float, *resources: float
) -> dict[str, int]:
    """Return the most of each unknown resource with which *groups_per_cu* still fit on a CU.

    *resources* are the kernel's `vgprs`, `sgprs` and `lds_bytes`, negative where unknown.
    """

    def most(name: str, ceiling: int) -> int:
        def is_too_much(amount: int) -> bool:
            return occupancy_of(device, group_size, **{name: amount}).groups_per_cu < groups_per_cu

        return bisect_left(range(ceiling + 1), True, key=is_too_much) - 1

    ceilings = (MOST_REGISTERS, MOST_REGISTERS, int(device.max_lds_bytes))
    return {
        name: limit
        for name, amount, ceiling in zip(RESOURCE_NAMES, resources, ceilings, strict=True)
        if amount < 0 and (limit := most(name, ceiling)) < ceiling
    }


def limits_in_words(limits: dict[str, int]) -> str:
    """Return `up to 32 VGPRs and 46 SGPRs`."""
    amounts = [f"{limit:,} {RESOURCE_NAMES[name]}" for name, limit in limits.items()]
    listed = " and ".join(filter(None, [", ".join(amounts[:-1]), *amounts[-1:]]))
    return f"up to {listed}" if limits else "with any"


def unknown_in_words(limits: dict[str, int]) -> str:
    """Return `registers`, `local memory` or both."""
    names = ("local memory" if name == "lds_bytes" else "registers" for name in limits)
    return " and ".join(dict.fromkeys(names))


def condition(limits: dict[str, int]) -> str:
    """Return the clause that must follow a count of resident work-groups, if one must."""
    if not limits:
        return ""
    return (
        f"; the kernel's use of {unknown_in_words(limits)} is unknown, and that figure holds "
        f"only {limits_in_words(limits)}"
    )


class Spinner(NamedTuple):
    """A kernel whose work-groups wait for each other."""

    groups: int
    group_size: int
    resident: int
    limit: str
    safe_groups: int | None
    """The largest launch that ends, or None if any does."""
    waiting_ns: float
    """What the waiting adds to its time alone, by the model."""
    holds_up_to: dict[str, int]
    """The most of each unknown resource with which `safe_groups` holds."""
    launch_holds_up_to: dict[str, int]
    """The same for a launch of `groups`, if that is smaller."""


def spinner(program: Any, state: Any, row: int) -> Spinner:
    index = program.rows[row]["kind"]
    kind, cost = (
        _attributes(table[index], table.dtype.names) for table in (program.kinds, state.costs)
    )
    hw = _attributes(state.numbers[0], NUMBER_NAMES)
    size = roofline.group_size(kind, hw)
    fit = occupancy_of(hw, size, kind.vgprs, kind.sgprs, kind.lds_bytes)
    zones = state.zones[: state.chip[0]["zones"]]
    cus = int(zones["cus"][zones["partition"] == kind.partition].sum())
    resident = fit.groups_per_cu * cus
    safe = resident + int(cost.spin_slack) - 1 if cost.spin_slack > 0 else None
    with_ns = roofline.roofline_ns(cost, kind, hw)
    kind.waits_for_all, kind.wait_stride = False, 0
    waiting_ns = with_ns - roofline.roofline_ns(cost, kind, hw)
    needed = ceil((cost.groups - cost.spin_slack + 1) / max(cus, 1))
    for_safe, for_launch = (
        unknown_limits(hw, count, size, kind.vgprs, kind.sgprs, kind.lds_bytes) if safe else {}
        for count in (fit.groups_per_cu, int(min(needed, fit.groups_per_cu)))
    )
    return Spinner(
        int(cost.groups), int(size), resident, fit.limit, safe, waiting_ns, for_safe, for_launch
    )


def spinning(program: Any, state: Any, row: int) -> str:
    """Return why a kernel never ends."""
    facts = spinner(program, state, row)
    if facts.safe_groups is None:
        return "never ends"
    return (
        f"never ends: {facts.resident} of its {facts.groups} work-groups are resident (limited "
        f"by {facts.limit}) and spin on ones that never get a slot; the largest safe launch is "
        f"{facts.safe_groups} work-groups, or {facts.safe_groups * facts.group_size} work-items"
        f"{condition(facts.holds_up_to)}"
    )


def _attributes(record: Any, names: tuple[str, ...]) -> Any:
    """Return a copy of a record that the engine's functions can take as plain Python."""
    return SimpleNamespace(**{name: record[name].item() for name in names})
