"""What limits a launch that runs alone: for how long it needs each part of the chip."""

from wavecast.models.compiled.compiler import ceil, compiled
from wavecast.models.compiled.records import Numbers, Record, Table
from wavecast.models.engine.costs import modelled_ns, set_cost
from wavecast.models.engine.described import cold_code_ns, dram_multiple_of, set_described_demands
from wavecast.models.engine.roofline import (
    dispatch_ns,
    dram_gb_s,
    dram_traffic,
    ghz,
    lane_cycles,
    rounds,
    with_waiting_ns,
)
from wavecast.models.engine.state import Cost
from wavecast.models.lowering.program import Kind


class Limits(Record):
    """One launch. Resources work side by side, so their times do not add up."""

    low_ns: float
    high_ns: float
    model_ns: float
    """What its work explains, with the fixed overhead, even if it has a measured duration."""
    occupancy: float
    """The share of the chip's wave slots that it fills."""
    dram_bytes: float
    """Its traffic with this device's cache."""
    streaming_ns: float
    """The time of that traffic at DRAM's full rate."""
    arithmetic_ns: float
    dram_ns: float
    l2_ns: float
    l1_ns: float
    local_ns: float
    atomics_ns: float
    bus_ns: float
    latency_ns: float
    """Its waves' instructions and waits, one after another, if no resource were ever busy."""
    dispatch_ns: float
    overhead_ns: float


@compiled
def note_limits(
    kinds: Table[Kind], limits: Table[Limits], scratch: Table[Cost], numbers: Table[Numbers]
) -> None:
    """Fill in the limits of each of *kinds*, which is overwritten, as are the *numbers*."""
    cost, hw = scratch[0], numbers[0]
    for index in range(len(kinds)):
        kind, found = kinds[index], limits[index]
        hw.bias = -1.0
        set_cost(cost, kind, hw)
        found.low_ns, hw.bias = cost.solo_ns, 1.0
        set_cost(cost, kind, hw)
        found.high_ns, hw.bias = cost.solo_ns, 0.0
        _set_limits(found, cost, kind, hw)


@compiled
def _set_limits(found: Limits, cost: Cost, kind: Kind, hw: Numbers) -> None:
    found.model_ns = hw.kernel_overhead_ns + modelled_ns(cost, kind, hw)
    resident = min(cost.groups, cost.groups_per_cu * hw.compute_units)
    found.occupancy = resident * cost.waves / (hw.waves_per_cu * hw.compute_units)
    if kind.has_profile:
        _set_described_limits(found, cost, kind, hw)
    else:
        _set_roofline_limits(found, cost, kind, hw)
    found.latency_ns = with_waiting_ns(found.latency_ns, cost, kind, hw)
    found.streaming_ns = found.dram_bytes / dram_gb_s(hw)
    found.atomics_ns = cost.groups * max(cost.atomic_ns, cost.gds_ns)
    found.bus_ns = cost.groups * cost.bus_ns
    found.dispatch_ns = dispatch_ns(cost, kind, hw)
    found.overhead_ns = hw.kernel_overhead_ns + cold_code_ns(kind, hw)


@compiled
def _set_described_limits(found: Limits, cost: Cost, kind: Kind, hw: Numbers) -> None:
    group = set_described_demands(cost, kind, hw)
    on_cu = ceil(cost.groups / hw.compute_units)
    found.dram_bytes = kind.dram_bytes * dram_multiple_of(cost, kind, hw.l2_bytes, hw)
    waves_on_simd = cost.groups * cost.waves / (hw.compute_units * hw.simds_per_cu)
    found.arithmetic_ns = waves_on_simd * group.alu_ns
    found.dram_ns, found.l2_ns = cost.groups * group.dram_ns, cost.groups * group.l2_ns
    found.l1_ns, found.local_ns = on_cu * group.l1_ns, on_cu * group.local_ns
    chain_ns = max(group.issue_ns, group.alu_ns) + group.waiting_ns
    found.latency_ns = max(rounds(cost, hw), kind.longest_group) * chain_ns


@compiled
def _set_roofline_limits(found: Limits, cost: Cost, kind: Kind, hw: Numbers) -> None:
    on_cu = ceil(cost.groups / hw.compute_units)
    found.dram_bytes = dram_traffic(kind, hw)
    found.dram_ns, found.l1_ns = cost.groups * cost.dram_ns, on_cu * cost.cache_ns
    group_bytes = max(kind.local_bytes, 0.0) / cost.groups
    found.local_ns = on_cu * group_bytes / (hw.local_bytes_per_cycle * ghz(hw))
    found.latency_ns = rounds(cost, hw) * max(cost.issue_ns, cost.stall_ns)
    # The roofline counts local memory as arithmetic, so take its share out again.
    with_local, kind.local_bytes = lane_cycles(kind, hw), 0.0
    share = lane_cycles(kind, hw) / max(with_local, 1e-12)
    found.arithmetic_ns = share * cost.groups * cost.alu_ns / hw.compute_units
