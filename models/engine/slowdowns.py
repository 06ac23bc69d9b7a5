"""Which resources other commands took while each one ran, if the engine is asked to record it.

Each weight is time, multiplied by the share of a scarce resource that other commands held.
"""

from wavecast.models.compiled.compiler import compiled
from wavecast.models.compiled.records import NONE
from wavecast.models.engine.state import Cohort, Delay, State

SCARCE = 0.95
"""The load from which ALUs or atomics count as scarce. DRAM slows its users gradually."""


@compiled
def weigh_interval(state: State, passed_ns: float) -> None:
    chip, loop = state.chip[0], state.loop[0]
    side_load = _add_up_loads(state)
    for index in range(chip.cohorts):
        cohort = state.cohorts[index]
        kernel = state.kernels[cohort.kernel]
        _weigh_cohort(
            state, cohort, state.delays[kernel.row], passed_ns / kernel.cohorts, side_load
        )
    waiting = chip.first_waiting
    while waiting != NONE:
        kernel = state.kernels[waiting]
        if kernel.cohorts > 0:
            state.delays[kernel.row].slots_ns += passed_ns * _others(kernel.slots, chip.slots_held)
        waiting = kernel.next
    for index in range(loop.flows):
        flow = state.flows[index]
        delay = state.delays[state.actors[flow.actor].row]
        delay.link_ns += passed_ns * (1 - 1 / flow.link_slowdown)
        delay.dram_ns += passed_ns * (1 / flow.link_slowdown - 1 / flow.slowdown)


@compiled
def _others(own: float, total: float) -> float:
    return max(0.0, 1 - own / total) if total > 0 else 0.0


@compiled
def _add_up_loads(state: State) -> float:
    """Fill in what each kernel holds and each zone's ALUs do. Return the load on atomics."""
    chip, side_load = state.chip[0], 0.0
    for index in range(chip.cohorts):
        kernel = state.kernels[state.cohorts[index].kernel]
        kernel.slots = kernel.groups_per_ns = state.zones[state.cohorts[index].zone].alu_load = 0.0
    for index in range(chip.cohorts):
        cohort = state.cohorts[index]
        cost, zone = state.costs[cohort.kind], state.zones[cohort.zone]
        groups_per_ns = cohort.running * cohort.rate
        zone.alu_load += cohort.alu_groups * cohort.rate * cost.alu_ns
        state.kernels[cohort.kernel].slots += zone.cus * cohort.groups * cost.slot_share
        state.kernels[cohort.kernel].groups_per_ns += zone.cus * groups_per_ns
        side_load += zone.cus * groups_per_ns * (cost.atomic_ns + cost.gds_ns + cost.bus_ns)
    return side_load


@compiled
def _weigh_cohort(
    state: State, cohort: Cohort, delay: Delay, passed_ns: float, side_load: float
) -> None:
    cost, zone = state.costs[cohort.kind], state.zones[cohort.zone]
    groups_per_ns = state.kernels[cohort.kernel].groups_per_ns
    if zone.alu_load > SCARCE and cohort.rate < cost.rate * SCARCE:
        own = cohort.running * cohort.rate * cost.alu_ns
        delay.alu_ns += passed_ns * _others(own, zone.alu_load)
    if cost.dram_ns > 0:
        dram_load = state.chip[0].dram_load + state.loop[0].flow_dram_load
        stalling = cost.stall_ns / (cost.stall_ns + cost.issue_ns)
        others = _others(groups_per_ns * cost.dram_ns, dram_load) * min(1.0, dram_load)
        delay.dram_ns += passed_ns * others * stalling
    if side_load > SCARCE and cost.atomic_ns + cost.gds_ns + cost.bus_ns > 0:
        others = _others(groups_per_ns * (cost.atomic_ns + cost.gds_ns + cost.bus_ns), side_load)
        if cost.bus_ns > cost.atomic_ns + cost.gds_ns:
            delay.link_ns += passed_ns * others
        else:
            delay.atomics_ns += passed_ns * others
