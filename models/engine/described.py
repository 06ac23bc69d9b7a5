"""The time alone of a kernel that has a profile: from its source, or from a profiler's counters.

A wave runs a chain of instructions and waits. Other waves fill its waits, until one of the
resources that they share is full. So a work-group's time is its chain, lengthened by the queue at
each resource: first behind its own waves, then behind the other resident work-groups.
"""

import math
from typing import NamedTuple

from wavecast.models.compiled.compiler import ceil, compiled
from wavecast.models.compiled.curves import SMALLEST_L1_BYTES, SMALLEST_L2_BYTES, on_curve
from wavecast.models.compiled.records import CURVE_POINTS, Numbers
from wavecast.models.engine.roofline import (
    dram_gb_s,
    fitting_share,
    ghz,
    kept_share,
    rounds,
    set_demands,
    side_ns,
    widening,
    with_waiting_ns,
)
from wavecast.models.engine.state import Cost
from wavecast.models.lowering.program import Kind

# How far each amount may be off, as a share. They give the ends of a kernel's range, and were
# chosen together so that it holds 80 to 95% of measured kernels: see docs/accuracy.md.
INSTRUCTION_SPREAD = 0.45
LATENCY_SPREAD = 0.5
CACHE_SPREAD = 0.5
STREAMING_SPREAD = 0.15
SCATTERED_SPREAD = 0.5
SLOW_SCATTERED_SPREAD = 1.3
"""Scattered lines take twice as long on some boards as on others with the same chip."""
L3_KEPT_SHARE = 0.75
"""Data up to this share of a last-level cache stay there. An RX 6900 XT keeps that much."""


class Demands(NamedTuple):
    """For how long one work-group needs each resource, in nanoseconds."""

    issue_ns: float
    """Its longest wave's instructions, and its waits for local memory and barriers."""
    waiting_ns: float
    """That wave's waits for global memory, when nothing else uses it."""
    alu_ns: float
    """A vector unit, for one of its waves."""
    local_ns: float
    l1_ns: float
    l2_ns: float
    dram_ns: float
    side_ns: float
    """Atomics, the global data share or the bus to the host."""


@compiled
def described_ns(cost: Cost, kind: Kind, hw: Numbers) -> float:
    """Fill in the kernel's demands and return its time alone, without the fixed overhead."""
    group = set_described_demands(cost, kind, hw)
    resident, full = _resident(cost, hw), rounds(cost, hw) - 1
    working_ns = _round_ns(group, cost, kind, cost.groups - full * resident, hw)
    if full > 0:
        working_ns += full * _round_ns(group, cost, kind, resident, hw)
    longest_ns = kind.longest_group * _round_ns(group, cost, kind, 1.0, hw)
    working_ns = max(working_ns, longest_ns)
    return with_waiting_ns(working_ns, cost, kind, hw) + cold_code_ns(kind, hw)


@compiled
def cold_code_ns(kind: Kind, hw: Numbers) -> float:
    """A launch's first waves wait for each line of code to come from DRAM."""
    cycles = kind.run_code_bytes / hw.code_bytes_per_cycle
    return cycles / ghz(hw) * _unsure(LATENCY_SPREAD, kind, hw)


@compiled
def set_described_demands(cost: Cost, kind: Kind, hw: Numbers) -> Demands:
    """Fill in what a work-group takes from other kernels, and return all that it needs."""
    capacity = 1 / _unsure(CACHE_SPREAD, kind, hw)
    l2_multiple = on_curve(kind.l2_by_l1, capacity * hw.l1_bytes / SMALLEST_L1_BYTES)
    dram_multiple = dram_multiple_of(cost, kind, capacity * hw.l2_bytes, hw)
    scatter = 1 + kind.scattered_share * (1 / hw.scattered_efficiency - 1)
    instructions = _vector_instructions(kind, hw)
    set_demands(cost, kind, instructions, _dram_bytes(kind, dram_multiple * scatter, hw), hw)

    on_cu_ns = _unsure(INSTRUCTION_SPREAD, kind, hw) / ghz(hw)
    waiting_ns = _waiting_ns(kind, l2_multiple, dram_multiple, hw)
    cost.stall_ns, cost.atomic_ns = waiting_ns, _atomic_cycles(kind, hw) / (cost.groups * ghz(hw))
    cost.least_ns = max(side_ns(cost), cost.cache_ns)
    hot_bytes = kind.dram_bytes * dram_multiple * kind.dram_hot_share / cost.groups
    dram_ns = max(cost.dram_ns, hot_bytes / (hw.conflict_bytes_per_cycle * ghz(hw)))
    l2_cycles = kind.l2_traffic_bytes / (hw.memory_channels * hw.channel_bytes_per_cycle)
    l2_cycles *= l2_multiple * _crowding(kind.l2_hot_share, hw)
    irregular = max(kind.scattered_share, kind.dram_hot_share)
    widest = SLOW_SCATTERED_SPREAD if hw.bias > 0 else SCATTERED_SPREAD
    dram_spread = STREAMING_SPREAD + irregular * (widest - STREAMING_SPREAD)
    return Demands(
        _issue_cycles(cost, kind, instructions, hw) * on_cu_ns,
        waiting_ns * _unsure(LATENCY_SPREAD, kind, hw),
        cost.issue_ns * hw.wave_issue_share * _unsure(INSTRUCTION_SPREAD, kind, hw),
        kind.local_bytes / (cost.groups * hw.local_bytes_per_cycle) * on_cu_ns,
        kind.cache_bytes / (cost.groups * hw.cache_bytes_per_cycle) * on_cu_ns,
        l2_cycles / (cost.groups * ghz(hw)) * _unsure(CACHE_SPREAD, kind, hw),
        dram_ns * _unsure(dram_spread, kind, hw),
        side_ns(cost) * _unsure(CACHE_SPREAD, kind, hw),
    )


@compiled
def _unsure(spread: float, kind: Kind, hw: Numbers) -> float:
    """A measured duration is rescaled by the estimates, and gets a range of its own."""
    return widening(spread * hw.description_spread, hw) if kind.solo_ns < 0 else 1.0


@compiled
def _resident(cost: Cost, hw: Numbers) -> float:
    return max(cost.groups_per_cu, 1.0) * hw.compute_units


@compiled
def dram_multiple_of(cost: Cost, kind: Kind, l2_bytes: float, hw: Numbers) -> float:
    """Return DRAM's traffic with this second-level cache, as a multiple of `dram_bytes`.

    What a last-level cache serves counts as the traffic that would take DRAM as long.
    """
    if kind.dram_low_share == 1 and kind.dram_high_share == 1:
        return 1.0  # The traffic was stated, and holds with any cache.
    more_groups = min(cost.groups, _resident(cost, hw)) / kind.resident_groups
    in_use = 1 + kind.crowded_share * (more_groups - 1)
    multiple = on_curve(kind.dram_by_l2, l2_bytes / in_use / SMALLEST_L2_BYTES)
    footprint_bytes = kind.dram_bytes * kind.dram_by_l2[CURVE_POINTS - 1]
    multiple *= 1 - kept_share(footprint_bytes, l2_bytes, hw)
    if hw.l3_bytes == 0:
        return multiple
    l3_bytes = hw.l3_bytes * l2_bytes / hw.l2_bytes  # Both capacities are as unsure.
    missed = on_curve(kind.dram_by_l2, (l2_bytes + l3_bytes) / in_use / SMALLEST_L2_BYTES)
    missed = min(missed * (1 - fitting_share(footprint_bytes, L3_KEPT_SHARE * l3_bytes)), multiple)
    return missed + (multiple - missed) * min(dram_gb_s(hw) / hw.l3_gb_s, 1.0)


@compiled
def _dram_bytes(kind: Kind, multiple: float, hw: Numbers) -> float:
    on_host = kind.host_read_bytes + kind.host_write_bytes
    return max(kind.dram_bytes * multiple, on_host if hw.shares_host_memory else 0.0)


@compiled
def _crowding(hot_share: float, hw: Numbers) -> float:
    """Return the busiest channel's load over the mean."""
    return 1 + hot_share * (hw.memory_channels - 1)


@compiled
def _atomic_cycles(kind: Kind, hw: Numbers) -> float:
    """Each channel does its atomics one turn after another."""
    channels = float(hw.memory_channels)
    if kind.atomic_addresses > 0:
        channels = min(channels, max(kind.atomic_addresses / kind.addresses_per_channel, 1.0))
    return kind.atomics * kind.atomic_turns * hw.atomic_cycles / channels


@compiled
def _vector_instructions(kind: Kind, hw: Numbers) -> float:
    """Return the launch's arithmetic, as full-rate instructions of one work-item."""
    singles = kind.flops / 2 + kind.alu_ops * kind.alu_cost
    singles *= 1 + kind.fma_share * (1 / hw.fma_rate - 1)
    singles *= 1 + kind.paired_share * (1 / hw.f32_packing - 1)
    doubles = kind.flops_f64 / 2 * kind.f64_cost / hw.f64_rate if kind.flops_f64 > 0 else 0.0
    return singles + doubles


@compiled
def _issue_cycles(cost: Cost, kind: Kind, instructions: float, hw: Numbers) -> float:
    cycles = (instructions + kind.chain_ops) * hw.instruction_cycles
    cycles += kind.local_waits * hw.local_latency_cycles
    cycles += kind.barriers * cost.waves * hw.barrier_cycles
    return cycles / kind.work_items


@compiled
def _waiting_ns(kind: Kind, l2_multiple: float, dram_multiple: float, hw: Numbers) -> float:
    """A wait lasts as long as its slowest load. More misses make more of the waits long ones."""
    l2_waits = min(kind.l2_waits * l2_multiple, max(kind.load_waits, kind.l2_waits))
    dram_waits = min(kind.dram_waits * dram_multiple, l2_waits)
    cycles = max(kind.load_waits - l2_waits, 0.0) * hw.l1_latency_cycles
    cycles += l2_waits * hw.l2_latency_cycles
    return (cycles / ghz(hw) + dram_waits * hw.dram_latency_ns) / kind.work_items


@compiled
def _round_ns(group: Demands, cost: Cost, kind: Kind, groups: float, hw: Numbers) -> float:
    """Return the time of *groups* that run together."""
    waves, on_cu = cost.waves, ceil(groups / hw.compute_units)
    own_alu_ns = ceil(waves / hw.simds_per_cu) * group.alu_ns
    memory_ns = group.l1_ns + group.l2_ns + group.dram_ns + group.side_ns
    # Barriers keep a work-group's waves in step, so they cannot fill each other's waits.
    exposed_ns = group.waiting_ns if kind.barriers > 0 else 0.0
    time_ns = hw.group_dispatch_ns + max(group.issue_ns, group.alu_ns)
    time_ns += (group.local_ns + memory_ns) / waves
    time_ns = _queued_ns(time_ns + group.waiting_ns - exposed_ns, group.alu_ns, own_alu_ns)
    for need_ns in (group.local_ns, memory_ns):
        time_ns = _queued_ns(time_ns, need_ns / waves, need_ns)
    all_alu_ns = ceil(on_cu * waves / hw.simds_per_cu) * group.alu_ns
    time_ns = _queued_ns(time_ns + exposed_ns, own_alu_ns, all_alu_ns)
    for need_ns in (group.local_ns, group.l1_ns):
        time_ns = _queued_ns(time_ns, need_ns, on_cu * need_ns)
    for need_ns in (group.l2_ns, group.dram_ns, group.side_ns, hw.group_dispatch_ns):
        time_ns = _queued_ns(time_ns, need_ns, groups * need_ns)
    return time_ns


@compiled
def _queued_ns(time_ns: float, own_ns: float, all_ns: float) -> float:
    """Lengthen a time, of which *own_ns* is spent on a resource that is busy for *all_ns*.

    The others' turns hide in the rest of the time. Where the two are about equal they hide only
    in part, as turns come unevenly; the 4-norm rounds that corner as measured kernels do.
    """
    return own_ns + math.sqrt(math.sqrt(_to_fourth(time_ns - own_ns) + _to_fourth(all_ns - own_ns)))


@compiled
def _to_fourth(value: float) -> float:
    return (value * value) * (value * value)
