"""Resident work-groups: how they share ALUs and DRAM, and when they end."""

from wavecast.models.engine.compiler import ceil, compiled
from wavecast.models.engine.costs import stretch
from wavecast.models.engine.records import NONE, Numbers
from wavecast.models.engine.roofline import dram_latency, group_ns
from wavecast.models.engine.slots import add_kernel, clear_chip, merge_zones, place_oldest
from wavecast.models.engine.state import INFINITY, Chip, Cohort, Cost, Kernel, State, Zone

DONE = 1e-7
"""The share of its work below which a cohort has ended, so that rounding leaves no slivers."""
HOGGING_LOAD = 1.2
"""Demand on a CU's ALUs above which steady waves leave greedy ALUs no idle cycle to give away."""


@compiled
def share_compute(state: State) -> None:
    """Set every cohort's rate, and when the next one ends."""
    chip, hw = state.chip[0], state.numbers[0]
    if _ask_for_alus(state, _dram_demand(state)) and not hw.greedy_alus:
        _share_by_wave(state)
    chip.dram_load = chip.slots_held = 0.0
    chip.alu_due_ns = chip.dram_due_ns = INFINITY
    chip.changed = False
    for index in range(chip.cohorts):
        cohort = state.cohorts[index]
        cost, zone = state.costs[cohort.kind], state.zones[cohort.zone]
        cohort.rate *= _alu_grant(cohort, cost, zone, hw)
        chip.dram_load += zone.cus * cohort.groups * cohort.rate * cost.dram_ns
        chip.slots_held += zone.cus * cohort.groups * cost.slot_share
        if cohort.kernel != chip.first_waiting:
            _set_due(chip, cost, cohort.left / cohort.rate)
    if chip.first_waiting != NONE:
        _skip_rounds(state)


@compiled
def _dram_demand(state: State) -> float:
    """Return the load that the running waves would put on DRAM if it answered at idle speed."""
    chip, hw = state.chip[0], state.numbers[0]
    for number in range(chip.zones):
        state.zones[number].steady_load = state.zones[number].stalling_load = 0.0
    if hw.greedy_alus:
        for index in range(chip.cohorts):
            cohort = state.cohorts[index]
            cost = state.costs[cohort.kind]
            if cost.steady:
                state.zones[cohort.zone].steady_load += cohort.groups * cost.idle_rate * cost.alu_ns
    demand = 0.0
    for index in range(chip.cohorts):
        cohort = state.cohorts[index]
        cost, zone = state.costs[cohort.kind], state.zones[cohort.zone]
        if cost.steady or zone.steady_load < HOGGING_LOAD:
            demand += zone.cus * cohort.groups * cost.idle_rate * cost.dram_ns
    return demand


@compiled
def _ask_for_alus(state: State, dram_demand: float) -> bool:
    """Set each cohort's rate with ALUs to spare, and add up what that asks of each zone.

    Return whether ALUs are short for kernels of several kinds; equal waves slow alike.
    """
    hw = state.numbers[0]
    mixed = short = False
    for index in range(state.chip[0].cohorts):
        cohort = state.cohorts[index]
        cost, zone = state.costs[cohort.kind], state.zones[cohort.zone]
        if cost.rate_at_demand != dram_demand:
            cost.rate = 1 / group_ns(cost, dram_latency(dram_demand, hw), hw)
            cost.rate_at_demand = dram_demand
        cohort.rate = cost.rate
        if not (hw.greedy_alus and cost.steady):
            zone.stalling_load += cohort.groups * cohort.rate * cost.alu_ns
        if hw.greedy_alus:
            zone.steady_left = 1.0 if zone.steady_load >= HOGGING_LOAD else 1 - zone.stalling_load
        mixed |= cohort.kind != state.cohorts[0].kind
        short |= zone.stalling_load > 1
    return mixed and short


@compiled
def _share_by_wave(state: State) -> None:
    """Give each wave an even share of its CU's ALUs, and others what a modest wave leaves."""
    chip = state.chip[0]
    for number in range(chip.zones):
        state.zones[number].wave_share = 0.0
    while _raise_wave_shares(state):
        pass
    for index in range(chip.cohorts):
        cohort = state.cohorts[index]
        cost, zone = state.costs[cohort.kind], state.zones[cohort.zone]
        if cost.alu_ns > 0:
            cohort.rate = min(cohort.rate, zone.wave_share * cost.waves / cost.alu_ns)


@compiled
def _raise_wave_shares(state: State) -> bool:
    """Split among the hungry waves what the others leave. Return whether any share rose."""
    chip, rose = state.chip[0], False
    for number in range(chip.zones):
        state.zones[number].stalling_load = state.zones[number].hungry_waves = 0.0
    for index in range(chip.cohorts):
        cohort = state.cohorts[index]
        cost, zone = state.costs[cohort.kind], state.zones[cohort.zone]
        if cohort.rate * cost.alu_ns > zone.wave_share * cost.waves:
            zone.hungry_waves += cohort.groups * cost.waves
        else:
            zone.stalling_load += cohort.groups * cohort.rate * cost.alu_ns
    for number in range(chip.zones):
        zone = state.zones[number]
        if zone.hungry_waves > 0 and (1 - zone.stalling_load) / zone.hungry_waves > zone.wave_share:
            zone.wave_share, rose = (1 - zone.stalling_load) / zone.hungry_waves, True
    return rose


@compiled
def _alu_grant(cohort: Cohort, cost: Cost, zone: Zone, hw: Numbers) -> float:
    """Return the share of its demand that a cohort gets. Cohorts come oldest first."""
    if hw.greedy_alus and cost.steady:
        wanted = cohort.groups * cohort.rate * cost.alu_ns
        granted = max(0.0, min(wanted, zone.steady_left))
        zone.steady_left -= granted
        return granted / wanted
    if zone.steady_load >= HOGGING_LOAD:
        return 0.0
    return 1 / zone.stalling_load if zone.stalling_load > 1 else 1.0


@compiled
def _set_due(chip: Chip, cost: Cost, after_ns: float) -> None:
    if cost.dram_ns > 0:
        chip.dram_due_ns = min(chip.dram_due_ns, after_ns)
    else:
        chip.alu_due_ns = min(chip.alu_due_ns, after_ns)


@compiled
def _skip_rounds(state: State) -> None:
    """Set when the kernel being placed may first run out of work-groups.

    Until then it refills its own slots and nothing changes, so its rounds need no events.
    """
    chip = state.chip[0]
    kernel = state.kernels[chip.first_waiting]
    surely_waiting, groups_per_ns = kernel.pending, 0.0
    for index in range(chip.cohorts):
        cohort = state.cohorts[index]
        if cohort.kernel == chip.first_waiting and cohort.rate > 0:
            groups = state.zones[cohort.zone].cus * cohort.groups
            surely_waiting -= groups * (1 - cohort.left)
            groups_per_ns += groups * cohort.rate
    quiet_ns = surely_waiting / groups_per_ns if surely_waiting > 0 < groups_per_ns else 0.0
    for index in range(chip.cohorts):
        cohort = state.cohorts[index]
        if cohort.kernel == chip.first_waiting and cohort.rate > 0:
            refills = max(0.0, ceil(quiet_ns * cohort.rate - cohort.left - DONE))
            _set_due(chip, state.costs[cohort.kind], (cohort.left + refills) / cohort.rate)


@compiled
def catch_up(state: State) -> None:
    """Apply the time since rates were set, and list the kernels that have ended."""
    chip = state.chip[0]
    kept = 0
    for index in range(chip.cohorts):
        cohort = state.cohorts[index]
        cost, zone = state.costs[cohort.kind], state.zones[cohort.zone]
        cohort.left -= cohort.rate * (
            chip.dram_elapsed_ns if cost.dram_ns > 0 else chip.alu_elapsed_ns
        )
        if cohort.left < -DONE and cohort.kernel == chip.first_waiting:
            _refill(state, cohort, zone)
        if cohort.left > DONE:
            if kept < index:
                state.cohorts[kept] = cohort
            zone.resident = kept
            kept += 1
        else:
            _move_out(state, cohort, cost, zone)
    chip.cohorts = kept
    chip.alu_elapsed_ns = chip.dram_elapsed_ns = 0.0
    if chip.zones > 1:
        merge_zones(state)


@compiled
def _refill(state: State, cohort: Cohort, zone: Zone) -> None:
    """Count the rounds that `_skip_rounds` let pass."""
    kernel = state.kernels[cohort.kernel]
    refills = ceil(-cohort.left - DONE)
    kernel.pending = max(1.0, kernel.pending - refills * zone.cus * cohort.groups)
    cohort.left += refills


@compiled
def _move_out(state: State, cohort: Cohort, cost: Cost, zone: Zone) -> None:
    chip, kernel = state.chip[0], state.kernels[cohort.kernel]
    zone.free_slots += cohort.groups * cost.slot_share
    zone.free_lds += cohort.groups * cost.lds_share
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
    return kernel


@compiled
def until_compute_event(chip: Chip) -> float:
    dram_ns = (chip.dram_due_ns - chip.dram_elapsed_ns) * chip.dram_slowdown
    return max(0.0, min(chip.alu_due_ns - chip.alu_elapsed_ns, dram_ns))


@compiled
def set_dram_slowdown(chip: Chip, by_others: float) -> None:
    """Slow the kernels that use DRAM by what they ask beyond its rate, and *by_others*."""
    slowdown = by_others * max(1.0, chip.dram_load)
    if slowdown != chip.dram_slowdown:
        chip.dram_slowdown, chip.dram_pace = slowdown, 1 / slowdown


@compiled
def let_time_pass(chip: Chip, passed_ns: float) -> None:
    chip.alu_elapsed_ns += passed_ns
    chip.dram_elapsed_ns += passed_ns * chip.dram_pace


@compiled
def match_time_alone(state: State, kind: int) -> None:
    """Scale a kernel's demands so that, run alone, it takes exactly its time alone."""
    chip, cost = state.chip[0], state.costs[kind]
    clear_chip(state)
    add_kernel(state, NONE, kind, NONE)
    total_ns = 0.0
    while chip.first_ended == NONE:
        if chip.first_waiting != NONE:
            place_oldest(state)
        share_compute(state)
        set_dram_slowdown(chip, 1.0)
        passed_ns = until_compute_event(chip)
        if not passed_ns < INFINITY:
            return
        let_time_pass(chip, passed_ns)
        catch_up(state)
        total_ns += passed_ns
    stretch(cost, max(cost.solo_ns, 1e-3) / total_ns)
