"""How many work-groups are resident, what limits that, and what it means for those that spin."""

from bisect import bisect_left
from typing import NamedTuple, cast

from wavecast.models.compiled.compiler import ceil
from wavecast.models.compiled.records import Numbers, Table
from wavecast.models.engine import occupancy, roofline
from wavecast.models.engine.costs import modelled_ns
from wavecast.models.engine.state import Cost
from wavecast.models.hardware.settings import Device
from wavecast.models.lowering.program import Kind

MOST_REGISTERS = 256
"""No instruction set here has more, so a higher limit does not constrain a kernel."""
RESOURCES = ("vgprs", "sgprs", "lds_bytes")


class Occupancy(NamedTuple):
    groups_per_cu: int
    waves_per_cu: int
    limit: str
    """`wave slots`, `work-group slots`, `VGPRs`, `SGPRs` or `local memory`."""


def occupancy_of(
    device: Device,
    group_size: float,
    vgprs: float = -1,
    sgprs: float = -1,
    lds_bytes: float = 0,
) -> Occupancy:
    """Return what fits on one CU. Negative register counts mean unknown."""
    hw = cast(Numbers, device)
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
    device: Device, groups_per_cu: int, group_size: float, *resources: float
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
        for name, amount, ceiling in zip(RESOURCES, resources, ceilings, strict=True)
        if amount < 0 and (limit := most(name, ceiling)) < ceiling
    }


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


def spinner(kinds: Table[Kind], costs: Table[Cost], hw: Numbers, cus: int) -> Spinner:
    """Describe the kernel of the one-row tables *kinds* and *costs*, which are overwritten."""
    kind, cost = kinds[0], costs[0]
    size = roofline.group_size(kind, hw)
    fit = occupancy_of(hw, size, kind.vgprs, kind.sgprs, kind.lds_bytes)
    resident = fit.groups_per_cu * cus
    safe = resident + int(cost.spin_slack) - 1 if cost.spin_slack > 0 else None
    with_ns = modelled_ns(cost, kind, hw)
    kind.waits_for_all, kind.wait_stride = False, 0
    waiting_ns = with_ns - modelled_ns(cost, kind, hw)
    needed = ceil((cost.groups - cost.spin_slack + 1) / max(cus, 1))
    for_safe, for_launch = (
        unknown_limits(hw, count, size, kind.vgprs, kind.sgprs, kind.lds_bytes) if safe else {}
        for count in (fit.groups_per_cu, int(min(needed, fit.groups_per_cu)))
    )
    return Spinner(
        int(cost.groups),
        int(size),
        resident,
        fit.limit,
        safe,
        float(waiting_ns),
        for_safe,
        for_launch,
    )
