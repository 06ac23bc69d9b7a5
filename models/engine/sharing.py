"""How resident work-groups share the ALUs of their CUs, and DRAM."""

import math

from wavecast.models.compiled.compiler import compiled
from wavecast.models.compiled.records import Numbers
from wavecast.models.engine.roofline import dram_latency, group_ns
from wavecast.models.engine.simds import load_busiest_simds
from wavecast.models.engine.state import INFINITY, Cohort, State, Zone


@compiled
def is_being_placed(state: State, cohort: Cohort) -> bool:
    """Return whether more of the cohort's kernel waits for slots."""
    return state.kernels[cohort.kernel].pending > 0


@compiled
def set_rates(state: State) -> None:
    """Set the rate of each cohort's running groups, before any slow-down by a full DRAM."""
    chip = state.chip[0]
    for number in range(chip.zones):
        zone = state.zones[number]
        zone.alu_load = zone.steady_waves = zone.limited_waves = 0.0
    if chip.has_side_work:
        _idle_spinners(state)
    if state.numbers[0].greedy_waves > 0:
        _favour_steady_waves(state)
    mixed, uneven = _set_free_rates(state, _dram_demand(state))
    if uneven:
        load_busiest_simds(state)
    short = _ask_for_alus(state)
    if short and mixed:
        _share_by_wave(state)
    elif short:
        # Equal waves slow alike.
        for index in range(chip.cohorts):
            cohort = state.cohorts[index]
            cohort.rate /= max(1.0, state.zones[cohort.zone].alu_load)
    if chip.has_side_work:
        _share_caches(state)
        _share_side_resources(state)


@compiled
def _idle_spinners(state: State) -> None:
    """Work-groups that spin on one that has no slot keep their own slots, and make no progress."""
    for index in range(state.chip[0].cohorts):
        cohort = state.cohorts[index]
        cohort.issuing = 0.0 if _spins(state, cohort) else 1.0


@compiled
def _spins(state: State, cohort: Cohort) -> bool:
    return 0 < state.costs[cohort.kind].spin_slack <= state.kernels[cohort.kernel].pending


@compiled
def _share_caches(state: State) -> None:
    """Slow all users of a CU's first-level cache evenly if it is oversubscribed."""
    chip, most = state.chip[0], 0.0
    for number in range(chip.zones):
        state.zones[number].cache_load = 0.0
    for index in range(chip.cohorts):
        cohort = state.cohorts[index]
        cost = state.costs[cohort.kind]
        load = cohort.running * cohort.rate * cost.cache_ns
        state.zones[cohort.zone].cache_load += load
        most = max(most, state.zones[cohort.zone].cache_load)
    if most <= 1:
        return
    for index in range(chip.cohorts):
        cohort = state.cohorts[index]
        if state.costs[cohort.kind].cache_ns > 0:
            cohort.rate /= max(1.0, state.zones[cohort.zone].cache_load)


@compiled
def _share_side_resources(state: State) -> None:
    """Slow all users of atomics, GDS or the bus to host memory evenly if it is oversubscribed."""
    atomics = gds = bus = 0.0
    for index in range(state.chip[0].cohorts):
        cohort = state.cohorts[index]
        cost = state.costs[cohort.kind]
        groups_per_ns = state.zones[cohort.zone].cus * cohort.running * cohort.rate
        atomics += groups_per_ns * cost.atomic_ns
        gds += groups_per_ns * cost.gds_ns
        bus += groups_per_ns * cost.bus_ns
    if max(atomics, gds, bus) <= 1:
        return
    for index in range(state.chip[0].cohorts):
        cohort = state.cohorts[index]
        cost = state.costs[cohort.kind]
        load = max(atomics * (cost.atomic_ns > 0), gds * (cost.gds_ns > 0), bus * (cost.bus_ns > 0))
        cohort.rate /= max(1.0, load)


@compiled
def _favour_steady_waves(state: State) -> None:
    """A greedy vector unit stays with its oldest few waves until one stalls.

    Steady waves never do, so once they have every issue slot of a unit, no other wave gets a turn,
    and a work-group ends only with its slowest wave. Waves that were there first lose less.
    """
    chip, hw = state.chip[0], state.numbers[0]
    issue_slots = hw.greedy_waves * hw.simds_per_cu
    for index in range(chip.cohorts):
        cohort = state.cohorts[index]
        cost, zone = state.costs[cohort.kind], state.zones[cohort.zone]
        if _spins(state, cohort):
            continue
        if cost.steady:
            waves = cohort.running * cost.waves
            cohort.issuing = min(1.0, max(0.0, issue_slots - zone.steady_waves) / waves)
            zone.steady_waves += waves
        else:
            cohort.issuing = hw.starved_share if _is_shut_out(zone, hw) else 1.0
    for index in range(chip.cohorts):
        cohort = state.cohorts[index]
        was_first = cohort.issuing == 1 and not state.costs[cohort.kind].steady
        if was_first and _is_shut_out(state.zones[cohort.zone], hw):
            is_renewed = is_being_placed(state, cohort)
            cohort.issuing = hw.starved_share if is_renewed else math.sqrt(hw.starved_share)


@compiled
def _is_shut_out(zone: Zone, hw: Numbers) -> bool:
    """Return whether the steady waves counted so far have every issue slot of some vector unit."""
    return zone.steady_waves > (hw.greedy_waves - 1) * hw.simds_per_cu


@compiled
def _dram_demand(state: State) -> float:
    """Return the load that the running waves would put on DRAM if it answered at idle speed."""
    demand = 0.0
    for index in range(state.chip[0].cohorts):
        cohort = state.cohorts[index]
        cost, zone = state.costs[cohort.kind], state.zones[cohort.zone]
        groups = zone.cus * cohort.running * cohort.issuing
        demand += groups * cost.idle_rate * cost.dram_ns
    return demand


@compiled
def _set_free_rates(state: State, dram_demand: float) -> tuple[bool, bool]:
    """Set the rate that each cohort would have if it did not compete for ALUs.

    Return whether kernels of several kinds are resident, and whether any of them is uneven.
    """
    hw = state.numbers[0]
    mixed = uneven = False
    for index in range(state.chip[0].cohorts):
        cohort = state.cohorts[index]
        cost = state.costs[cohort.kind]
        if cost.rate_at_demand != dram_demand or cost.cold_stalls > 1 or hw.blit_drag > 0:
            cold = cost.cold_stalls if state.chip[0].kernels > 1 else 1.0
            if state.chip[0].blits > 0 and not cost.is_blit:
                cold *= 1 + hw.blit_drag
            cost.rate = 1 / group_ns(cost, cold * dram_latency(dram_demand, hw), hw)
            cost.rate_at_demand = dram_demand
        cohort.rate, cohort.alu_groups = cost.rate * cohort.issuing, cohort.running
        mixed |= cohort.kind != state.cohorts[0].kind
        uneven |= cost.uneven
    return mixed, uneven


@compiled
def _ask_for_alus(state: State) -> bool:
    """Add up each zone's ALU load at those rates. Return whether any zone is oversubscribed."""
    short = False
    for index in range(state.chip[0].cohorts):
        cohort = state.cohorts[index]
        cost, zone = state.costs[cohort.kind], state.zones[cohort.zone]
        zone.alu_load += cohort.alu_groups * cohort.rate * cost.alu_ns
        cohort.is_limited = cohort.rate * cost.alu_ns > 0
        zone.limited_waves += cohort.alu_groups * cost.waves * cohort.issuing * cohort.is_limited
        short |= zone.alu_load > 1
    return short


@compiled
def _share_by_wave(state: State) -> None:
    """Share each CU's ALUs max-min fairly: what one wave does not need goes to the others."""
    chip = state.chip[0]
    for number in range(chip.zones):
        zone = state.zones[number]
        zone.wave_share = 1 / zone.limited_waves if zone.alu_load > 1 else INFINITY
        zone.alu_load = 0.0
    while _raise_wave_shares(state):
        pass
    for index in range(chip.cohorts):
        cohort = state.cohorts[index]
        cost, zone = state.costs[cohort.kind], state.zones[cohort.zone]
        if cohort.is_limited:
            cohort.rate = zone.wave_share * cost.waves * cohort.issuing / cost.alu_ns


@compiled
def _raise_wave_shares(state: State) -> bool:
    """Give what some waves leave of their share to the others. Return whether any share rose."""
    rose = False
    for index in range(state.chip[0].cohorts):
        cohort = state.cohorts[index]
        cost, zone = state.costs[cohort.kind], state.zones[cohort.zone]
        waves, wanted = cost.waves * cohort.issuing, cohort.rate * cost.alu_ns
        if cohort.is_limited and wanted <= zone.wave_share * waves:
            cohort.is_limited = False
            if zone.wave_share < INFINITY:
                zone.alu_load += cohort.alu_groups * wanted
                zone.limited_waves -= cohort.alu_groups * waves
                zone.wave_share = max(zone.wave_share, (1 - zone.alu_load) / zone.limited_waves)
                rose = True
    return rose
