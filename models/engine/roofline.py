"""A kernel's time alone, from its shape and its work."""

from wavecast.models.engine.compiler import ceil, compiled, floor
from wavecast.models.engine.occupancy import (
    groups_by_lds,
    groups_by_sgprs,
    groups_by_slots,
    groups_by_vgprs,
)
from wavecast.models.engine.program import Kind
from wavecast.models.engine.records import Numbers
from wavecast.models.engine.state import Cost

UNKNOWN_GROUP_SIZE = 256.0
UNKNOWN_ROUNDS = 256.0
"""A launch of unknown size fills the GPU this many times, so its last round hardly counts."""
WAVE_BYTES_PER_CYCLE = 1.2
"""What a wave of unknown make-up draws from idle memory: measured on the H100, assumed on GCN."""
SHARE_STEPS = 2.0**20
"""Shares of a CU are multiples of one over this, so that adding them up is exact."""


@compiled
def group_size(kind: Kind, hw: Numbers) -> float:
    if kind.group_size > 0:
        return kind.group_size
    size = min(UNKNOWN_GROUP_SIZE, hw.max_group_size)
    return min(size, kind.work_items) if kind.work_items > 0 else size


@compiled
def set_shape(cost: Cost, kind: Kind, hw: Numbers) -> None:
    """Fill in how many work-groups there are and what each holds."""
    size = group_size(kind, hw)
    waves = ceil(size / hw.wave_size)
    by_registers = min(
        groups_by_vgprs(waves, kind.vgprs, hw), groups_by_sgprs(waves, kind.sgprs, hw)
    )
    by_slots = min(groups_by_slots(waves, hw), by_registers)
    by_lds = groups_by_lds(kind.lds_bytes, hw)
    cost.waves = waves
    cost.groups_per_cu = min(by_slots, by_lds)
    cost.slot_share = floor(SHARE_STEPS / max(by_slots, 1.0)) / SHARE_STEPS
    cost.lds_share = floor(SHARE_STEPS / max(by_lds, 1.0)) / SHARE_STEPS
    if kind.work_items > 0:
        cost.groups = ceil(kind.work_items / size)
    else:
        cost.groups = UNKNOWN_ROUNDS * max(cost.groups_per_cu, 1.0) * hw.compute_units


@compiled
def lane_cycles(kind: Kind, hw: Numbers) -> float:
    """Return the launch's arithmetic in full-rate instructions, one work-item at a time."""
    doubles = kind.flops_f64 / hw.f64_rate if kind.flops_f64 > 0 else 0.0
    return (max(kind.flops, 0.0) + doubles) / 2 + max(kind.alu_ops, 0.0)


@compiled
def dram_gb_s(hw: Numbers) -> float:
    return hw.memory_gb_s * hw.memory_efficiency


@compiled
def set_work(cost: Cost, size: float, cycles: float, dram_bytes: float, hw: Numbers) -> None:
    """Fill in a work-group's demands. A wave that is partly empty takes as long as a full one."""
    lanes_per_ns = hw.simd_lanes * hw.clock_mhz * 1e-3 * hw.alu_efficiency
    wave_ns = cycles / (cost.groups * size) * hw.wave_size / lanes_per_ns
    cost.issue_ns = wave_ns / hw.wave_issue_share
    cost.alu_ns = wave_ns * cost.waves / hw.simds_per_cu
    cost.stall_ns = dram_bytes / (cost.groups * cost.waves * hw.wave_memory_gb_s)
    cost.dram_ns = dram_bytes / (cost.groups * dram_gb_s(hw))
    cost.least_ns = 0.0


@compiled
def group_ns(cost: Cost, latency: float, hw: Numbers) -> float:
    """Return a work-group's time if ALUs are free and DRAM takes *latency* times its idle time."""
    stall_ns = cost.stall_ns * latency
    both_ns = max(cost.issue_ns, stall_ns) + hw.stall_exposure * min(cost.issue_ns, stall_ns)
    return max(both_ns, cost.least_ns)


@compiled
def dram_latency(load: float, hw: Numbers) -> float:
    """Return DRAM's latency over its idle latency, when waves ask for *load* times its rate.

    With requests spread at random over the banks, a share 1 - exp(-load) of them is busy. The
    series stands in for the exponential, which is slow and differs between CPUs and GPUs.
    """
    random = load + 1 / (1 + load * (1 / 2 + load * (1 / 6 + load * (1 / 24))))
    ideal = max(1.0, load)
    return ideal + hw.memory_knee * (random - ideal)


@compiled
def round_ns(cost: Cost, groups: float, hw: Numbers) -> float:
    """Return the time of *groups* that start together: that of the slowest resource."""
    dram_ns = groups * cost.dram_ns
    latency = dram_latency(dram_ns / max(group_ns(cost, 1.0, hw), 1e-12), hw)
    busiest_simd_waves = ceil(ceil(groups / hw.compute_units) * cost.waves / hw.simds_per_cu)
    alu_ns = busiest_simd_waves * cost.issue_ns * hw.wave_issue_share
    return max(group_ns(cost, latency, hw), alu_ns, dram_ns)


@compiled
def rounds(cost: Cost, hw: Numbers) -> float:
    return ceil(cost.groups / (max(cost.groups_per_cu, 1.0) * hw.compute_units))


@compiled
def rounds_ns(cost: Cost, hw: Numbers) -> float:
    """Return the time of the full rounds of work-groups and of the last, partial one."""
    resident, full = max(cost.groups_per_cu, 1.0) * hw.compute_units, rounds(cost, hw) - 1
    last_ns = round_ns(cost, cost.groups - full * resident, hw)
    return last_ns + full * round_ns(cost, resident, hw) if full > 0 else last_ns


@compiled
def roofline_ns(cost: Cost, kind: Kind, hw: Numbers) -> float:
    """Fill in the kernel's demands and return its time alone, without the fixed overhead."""
    set_work(cost, group_size(kind, hw), lane_cycles(kind, hw), max(kind.dram_bytes, 0.0), hw)
    cache_cycles = max(kind.cache_bytes, kind.dram_bytes, 0.0) / hw.cache_bytes_per_cycle
    cycles = max(cache_cycles, kind.local_bytes / hw.local_bytes_per_cycle)
    busiest_cu_share = ceil(cost.groups / hw.compute_units) / cost.groups
    memory_units_ns = cycles * busiest_cu_share / (hw.clock_mhz * 1e-3)
    dispatch_ns = cost.groups * hw.group_dispatch_ns if kind.work_items > 0 else 0.0
    return max(rounds_ns(cost, hw), memory_units_ns, dispatch_ns)


@compiled
def bounds_ns(cost: Cost, kind: Kind, hw: Numbers) -> tuple[float, float]:
    """Return the time of a unit of pure arithmetic, and of pure traffic, in the kernel's shape."""
    set_work(cost, group_size(kind, hw), 1e9, 0.0, hw)
    alu_bound_ns = rounds_ns(cost, hw)
    set_work(cost, group_size(kind, hw), 0.0, 1e9, hw)
    # Such a wave waits on caches as well as DRAM, so its latency is counted in cycles.
    cost.stall_ns *= hw.wave_memory_gb_s / (WAVE_BYTES_PER_CYCLE * hw.clock_mhz * 1e-3)
    return alu_bound_ns, rounds_ns(cost, hw)
