"""Dealing a CU's waves to its vector units, where they do not divide evenly."""

from wavecast.models.compiled.compiler import compiled
from wavecast.models.compiled.records import NONE, Numbers
from wavecast.models.engine.occupancy import round_up
from wavecast.models.engine.state import Cost, Kernel, State


@compiled
def load_busiest_simds(state: State) -> None:
    """Count only what the busiest vector unit of each CU holds, since a wave stays on one.

    Waves are dealt to the units in turn, those with most arithmetic first. So five equal waves on
    four units load the CU as eight would, whichever kernels they belong to.
    """
    _list_issuing_cohorts(state)
    _rank_kernels(state)
    for rank in range(state.chip[0].unused_kernel):
        index = state.kernels[state.kernels[rank].ranked].first_issuing
        while index != NONE:
            cohort = state.cohorts[index]
            cost, zone = state.costs[cohort.kind], state.zones[cohort.zone]
            cohort.alu_groups = busiest_groups(
                cost, zone.dealt_waves, cohort.running, state.numbers[0]
            )
            zone.dealt_waves += cohort.running * cost.waves
            index = cohort.next_issuing


@compiled
def busiest_groups(cost: Cost, waves_ahead: float, groups: float, hw: Numbers) -> float:
    """Return as how many work-groups these load their CU, if others' waves were dealt first."""
    if not cost.uneven:
        return groups
    dealt = round_up(waves_ahead + groups * cost.waves, hw.simds_per_cu)
    return (dealt - round_up(waves_ahead, hw.simds_per_cu)) / cost.waves


@compiled
def _list_issuing_cohorts(state: State) -> None:
    """Link each kernel's cohorts that issue, the oldest first."""
    chip = state.chip[0]
    for number in range(chip.zones):
        state.zones[number].dealt_waves = 0.0
    for number in range(chip.unused_kernel):
        state.kernels[number].first_issuing = NONE
    for index in range(chip.cohorts - 1, -1, -1):
        cohort = state.cohorts[index]
        if cohort.issuing > 0:
            kernel = state.kernels[cohort.kernel]
            cohort.next_issuing, kernel.first_issuing = kernel.first_issuing, index


@compiled
def _rank_kernels(state: State) -> None:
    """Sort by insertion, which is quick because the order hardly changes between events."""
    kernels = state.kernels
    for rank in range(state.chip[0].unused_kernel):
        number, hole = kernels[rank].ranked, rank
        kernel, cost = kernels[number], state.costs[kernels[number].kind]
        if kernel.first_issuing != NONE:
            kernel.wave_load = cost.rate * cost.alu_ns / cost.waves
        while hole > 0 and _is_dealt_before(kernel, kernels[kernels[hole - 1].ranked]):
            kernels[hole].ranked, hole = kernels[hole - 1].ranked, hole - 1
        kernels[hole].ranked = number


@compiled
def _is_dealt_before(kernel: Kernel, other: Kernel) -> bool:
    if kernel.wave_load == other.wave_load:
        return kernel.arrival < other.arrival
    return kernel.wave_load > other.wave_load
