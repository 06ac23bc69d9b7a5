"""How many work-groups are resident, what limits that, and what it means for those that spin."""

from types import SimpleNamespace
from typing import Any, NamedTuple

from wavecast.models.engine import occupancy, roofline
from wavecast.models.engine.compiler import ceil
from wavecast.models.engine.records import NUMBER_NAMES
from wavecast.models.hardware import Device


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


def spinner(program: Any, state: Any, row: int) -> Spinner:
    index = program.rows[row]["kind"]
    kind, cost = (
        _attributes(table[index], table.dtype.names) for table in (program.kinds, state.costs)
    )
    hw = _attributes(state.numbers[0], NUMBER_NAMES)
    size = roofline.group_size(kind, hw)
    fit = occupancy_of(hw, size, kind.vgprs, kind.sgprs, kind.lds_bytes)
    zones = state.zones[: state.chip[0]["zones"]]
    resident = fit.groups_per_cu * int(zones["cus"][zones["partition"] == kind.partition].sum())
    safe = resident + int(cost.spin_slack) - 1 if cost.spin_slack > 0 else None
    with_ns = roofline.roofline_ns(cost, kind, hw)
    kind.waits_for_all, kind.wait_stride = False, 0
    waiting_ns = with_ns - roofline.roofline_ns(cost, kind, hw)
    return Spinner(int(cost.groups), int(size), resident, fit.limit, safe, waiting_ns)


def spinning(program: Any, state: Any, row: int) -> str:
    """Return why a kernel never ends."""
    facts = spinner(program, state, row)
    if facts.safe_groups is None:
        return "never ends"
    return (
        f"never ends: {facts.resident} of its {facts.groups} work-groups are resident (limited "
        f"by {facts.limit}) and spin on ones that never get a slot; the largest safe launch is "
        f"{facts.safe_groups} work-groups, or {facts.safe_groups * facts.group_size} work-items"
    )


def _attributes(record: Any, names: tuple[str, ...]) -> Any:
    """Return a copy of a record that the engine's functions can take as plain Python."""
    return SimpleNamespace(**{name: record[name].item() for name in names})
