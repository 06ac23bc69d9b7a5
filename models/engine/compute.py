"""Resident work-groups: how far they have come, and when they end."""

from wavecast.models.compiled.compiler import ceil, compiled
from wavecast.models.compiled.records import NONE
from wavecast.models.engine.sharing import is_being_placed, set_rates
from wavecast.models.engine.slots import merge_zones, set_groups
from wavecast.models.engine.state import INFINITY, Chip, Cohort, Cost, Kernel, State, Zone

DONE = 1e-7
"""A cohort with less than this share of its work left has ended. This absorbs rounding errors."""


@compiled
def share_compute(state: State) -> None:
    """Set every cohort's rate, and when the next one ends."""
    chip = state.chip[0]
    if chip.first_waiting != NONE:
        # Left apart, the first of these zones to end would get all of a kernel's last round.
        _merge_zones(state)
    set_rates(state)
    chip.alu_due_ns = chip.dram_due_ns = INFINITY
    chip.changed = False
    dram_load = slots_held = 0.0
    for index in range(chip.cohorts):
        cohort = state.cohorts[index]
        cost, zone = state.costs[cohort.kind], state.zones[cohort.zone]
        dram_load += zone.cus * cohort.running * cohort.rate * cost.dram_ns
        slots_held += zone.cus * cohort.groups * cost.slot_share
        if cohort.rate > 0 and not is_being_placed(state, cohort):
            _set_due(chip, cost, cohort.left / cohort.rate)
    chip.dram_load, chip.slots_held = dram_load, slots_held
    waiting = chip.first_waiting
    while waiting != NONE:
        _skip_rounds(state, waiting)
        waiting = state.kernels[waiting].next if chip.partitions > 1 else NONE


@compiled
def _set_due(chip: Chip, cost: Cost, after_ns: float) -> None:
    if cost.dram_ns > 0:
        chip.dram_due_ns = min(chip.dram_due_ns, after_ns)
    else:
        chip.alu_due_ns = min(chip.alu_due_ns, after_ns)


@compiled
def _skip_rounds(state: State, number: int) -> None:
    """Set the earliest time at which a kernel could dispatch its last work-group.

    Until then it refills its own slots and nothing changes, so its rounds need no events.
    """
    chip = state.chip[0]
    kernel = state.kernels[number]
    surely_waiting, groups_per_ns = kernel.pending, 0.0
    for index in range(chip.cohorts):
        cohort = state.cohorts[index]
        if cohort.kernel == number and cohort.rate > 0:
            groups = state.zones[cohort.zone].cus * cohort.running
            surely_waiting -= groups * (1 - cohort.left)
            groups_per_ns += groups * cohort.rate
    quiet_ns = surely_waiting / groups_per_ns if surely_waiting > 0 < groups_per_ns else 0.0
    for index in range(chip.cohorts):
        cohort = state.cohorts[index]
        if cohort.kernel == number and cohort.rate > 0:
            refills = max(0.0, ceil(quiet_ns * cohort.rate - cohort.left - DONE))
            _set_due(chip, state.costs[cohort.kind], (cohort.left + refills) / cohort.rate)


@compiled
def catch_up(state: State) -> None:
    """Advance every cohort by the time since rates were set, and list the kernels that end."""
    chip = state.chip[0]
    kept = 0
    for index in range(chip.cohorts):
        cohort = state.cohorts[index]
        cost, zone = state.costs[cohort.kind], state.zones[cohort.zone]
        cohort.left -= cohort.rate * (
            chip.dram_elapsed_ns if cost.dram_ns > 0 else chip.alu_elapsed_ns
        )
        if cohort.left < -DONE and is_being_placed(state, cohort):
            _refill(state, cohort, zone)
        if cohort.left <= DONE:
            _move_out(state, cohort, cost, zone)
        if cohort.groups > 0:
            if kept < index:
                state.cohorts[kept] = cohort
            zone.resident = kept
            kept += 1
    chip.cohorts = kept
    chip.alu_elapsed_ns = chip.dram_elapsed_ns = 0.0
    _merge_zones(state)


@compiled
def _merge_zones(state: State) -> None:
    chip = state.chip[0]
    if chip.zones > chip.partitions:
        for partition in range(chip.partitions):
            merge_zones(state, partition)


@compiled
def _refill(state: State, cohort: Cohort, zone: Zone) -> None:
    """Count the rounds that `_skip_rounds` let pass."""
    kernel = state.kernels[cohort.kernel]
    refills = ceil(-cohort.left - DONE)
    groups = zone.cus * cohort.running
    kernel.pending = max(1.0, kernel.pending - refills * groups)
    cohort.left += refills
    kernel.refills = True


@compiled
def _move_out(state: State, cohort: Cohort, cost: Cost, zone: Zone) -> None:
    chip, kernel = state.chip[0], state.kernels[cohort.kernel]
    ended, kernel.refills = cohort.running, True
    zone.free_slots += ended * cost.slot_share
    zone.free_lds += ended * cost.lds_share
    set_groups(cohort, cost, cohort.groups - ended)
    cohort.left = 1.0
    if cohort.groups > 0:
        return
    zone.cohorts -= 1
    kernel.cohorts -= 1
    if kernel.cohorts == 0 and kernel.pending == 0:
        kernel.next = chip.first_ended
        chip.first_ended = cohort.kernel


@compiled
def take_ended(state: State) -> Kernel:
    """Return the first kernel that has ended. Its record holds until the next kernel is added."""
    chip = state.chip[0]
    index = chip.first_ended
    kernel = state.kernels[index]
    chip.first_ended, kernel.next = kernel.next, chip.spare_kernel
    chip.spare_kernel = index
    chip.kernels -= 1
    chip.blits -= state.costs[kernel.kind].is_blit
    return kernel


@compiled
def until_compute_event(chip: Chip) -> float:
    dram_ns = (chip.dram_due_ns - chip.dram_elapsed_ns) * chip.dram_slowdown
    return max(0.0, min(chip.alu_due_ns - chip.alu_elapsed_ns, dram_ns))


@compiled
def set_dram_slowdown(chip: Chip, by_others: float) -> None:
    """Slow DRAM's kernels by their excess demand on it, times *by_others* for transfers."""
    slowdown = by_others * max(1.0, chip.dram_load)
    if slowdown != chip.dram_slowdown:
        chip.dram_slowdown, chip.dram_pace = slowdown, 1 / slowdown


@compiled
def let_time_pass(chip: Chip, passed_ns: float) -> None:
    chip.alu_elapsed_ns += passed_ns
    chip.dram_elapsed_ns += passed_ns * chip.dram_pace
