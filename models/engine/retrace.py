"""Following a measured timeline, to see how well each command's time alone fits it.

Every command starts and ends when it did in the measurement, and shares the chip by the engine's
rules in between. So one command's wrong time alone does not move the commands after it.
"""

from wavecast.models.compiled.compiler import compiled
from wavecast.models.compiled.records import NONE, Record, Table
from wavecast.models.engine.compute import (
    DONE,
    catch_up,
    let_time_pass,
    share_compute,
    take_ended,
    until_compute_event,
)
from wavecast.models.engine.flows import add_flow, share_bandwidth
from wavecast.models.engine.loop import MOST_EVENTS_PER_ROW
from wavecast.models.engine.points import clear_resources, set_costs
from wavecast.models.engine.slots import add_kernel, place
from wavecast.models.engine.state import INFINITY, Cohort, Kernel, State, Verdict
from wavecast.models.lowering.program import Program
from wavecast.traces.table.ops import LAST_LAUNCH

ROUNDING_NS = 1.5
"""Measured times are whole numbers, so events this close together are taken as one."""
ENDLESS = 1e12
"""The work left to a cohort that is held until its kernel's measured end."""


class Edge(Record):
    """A measured start or end. Each command has a kind of its own, with the same number."""

    when_ns: float
    command: int
    is_end: bool


class Fit(Record):
    """What the model makes of a command. Times are negative until they are known."""

    measured_end_ns: float
    running_from_ns: float
    """When it got its first slot."""
    end_ns: float
    """When it would have ended."""
    left_ns: float
    """When a kernel left the chip."""


@compiled
def retrace(program: Program, state: State, edges: Table[Edge], fits: Table[Fit]) -> bool:
    """Fill in *fits*. Return False if the device refuses a command or a rate is out of range."""
    if set_costs(program, state, False) != Verdict.OK:
        return False
    clear_resources(program, state)
    loop, chip, passed = state.loop[0], state.chip[0], 0
    for _ in range(MOST_EVENTS_PER_ROW * len(edges)):
        _advance(state, edges[passed].when_ns, fits)
        while edges[passed].when_ns <= loop.now_ns + ROUNDING_NS:
            _follow(program, state, edges[passed], fits)
            passed += 1
            if passed == len(edges):
                return True
        if chip.changed:
            _place_kernels(state, fits)
            share_compute(state)
        share_bandwidth(state)
    return False


@compiled
def _advance(state: State, edge_ns: float, fits: Table[Fit]) -> None:
    """Move to the next edge, or to the end of some work-groups if that is no later."""
    loop, chip = state.loop[0], state.chip[0]
    compute_ns = until_compute_event(chip)
    chip.changed = compute_ns <= edge_ns - loop.now_ns + ROUNDING_NS
    passed_ns = compute_ns if chip.changed else edge_ns - loop.now_ns
    loop.now_ns = loop.now_ns + passed_ns if chip.changed else edge_ns
    let_time_pass(chip, passed_ns)
    if chip.changed:
        _catch_up(state, fits)


@compiled
def _catch_up(state: State, fits: Table[Fit]) -> None:
    _hold_early_kernels(state, fits)
    catch_up(state)
    while state.chip[0].first_ended != NONE:
        fit = fits[take_ended(state).row]
        fit.left_ns = state.loop[0].now_ns
        if fit.end_ns < 0:
            fit.end_ns = fit.measured_end_ns


@compiled
def _follow(program: Program, state: State, edge: Edge, fits: Table[Fit]) -> None:
    kind, fit = program.kinds[edge.command], fits[edge.command]
    if kind.op <= LAST_LAUNCH and edge.is_end:
        _end_kernel(state, edge.command, fits)
    elif kind.op <= LAST_LAUNCH:
        add_kernel(state, edge.command, edge.command, NONE, kind.partition)
    elif edge.is_end:
        _end_flow(state, edge.command, fit)
    else:
        fit.running_from_ns = edge.when_ns
        add_flow(state, NONE, edge.command, NONE)


@compiled
def _place_kernels(state: State, fits: Table[Fit]) -> None:
    chip = state.chip[0]
    if chip.alu_elapsed_ns > 0:
        _catch_up(state, fits)
    for partition in range(chip.partitions):
        index, ahead = chip.first_waiting, NONE
        while index != NONE:
            kernel = state.kernels[index]
            if kernel.partition != partition:
                ahead = index
            else:
                place(state, index, ahead)
                if kernel.cohorts > 0 and fits[kernel.row].running_from_ns < 0:
                    fits[kernel.row].running_from_ns = state.loop[0].now_ns
                if kernel.pending > 0:
                    break
            index = kernel.next


@compiled
def _hold_early_kernels(state: State, fits: Table[Fit]) -> None:
    """Note the end of each kernel that is about to end, and keep its last work-groups running."""
    chip = state.chip[0]
    for index in range(chip.cohorts):
        state.kernels[state.cohorts[index].kernel].slots = 0.0
    for index in range(chip.cohorts):
        cohort = state.cohorts[index]
        if not _is_ending(state, cohort):
            state.kernels[cohort.kernel].slots += cohort.groups
    for index in range(chip.cohorts):
        cohort = state.cohorts[index]
        kernel = state.kernels[cohort.kernel]
        is_early = state.loop[0].now_ns + ROUNDING_NS < fits[kernel.row].measured_end_ns
        if is_early and kernel.pending == 0 and kernel.slots == 0:
            fits[kernel.row].end_ns, cohort.left = state.loop[0].now_ns, ENDLESS


@compiled
def _is_ending(state: State, cohort: Cohort) -> bool:
    chip, cost = state.chip[0], state.costs[cohort.kind]
    elapsed_ns = chip.dram_elapsed_ns if cost.dram_ns > 0 else chip.alu_elapsed_ns
    return cohort.left - cohort.rate * elapsed_ns <= DONE and cohort.groups <= cost.most_running


@compiled
def _end_kernel(state: State, command: int, fits: Table[Fit]) -> None:
    """Take a kernel off the chip at its measured end, however much of it is left."""
    chip, fit = state.chip[0], fits[command]
    chip.changed = True
    if chip.alu_elapsed_ns > 0:
        _catch_up(state, fits)
    if fit.left_ns >= 0:
        return
    index, ahead = chip.first_waiting, NONE
    while index != NONE and state.kernels[index].row != command:
        index, ahead = state.kernels[index].next, index
    if fit.end_ns < 0:
        pending = 0.0 if index == NONE else state.kernels[index].pending
        fit.end_ns = state.loop[0].now_ns + _time_left_ns(state, command, pending)
    if index != NONE:
        _stop_placing(state, state.kernels[index], index, ahead)
    while fit.left_ns < 0:
        for number in range(chip.cohorts):
            if state.cohorts[number].kind == command:
                state.cohorts[number].left = 0.0
        _catch_up(state, fits)


@compiled
def _stop_placing(state: State, kernel: Kernel, index: int, ahead: int) -> None:
    kernel.pending = 0.0
    place(state, index, ahead)
    if kernel.cohorts == 0:
        kernel.next, state.chip[0].first_ended = NONE, index


@compiled
def _time_left_ns(state: State, command: int, pending: float) -> float:
    """Return about how long a kernel would go on at its present rates; infinite if it has none."""
    chip, cost = state.chip[0], state.costs[command]
    longest_ns = groups_per_ns = 0.0
    for index in range(chip.cohorts):
        cohort = state.cohorts[index]
        if cohort.kind == command and cohort.rate > 0:
            running = cohort.running
            longest_ns = max(longest_ns, (cohort.left + cohort.groups / running - 1) / cohort.rate)
            groups_per_ns += state.zones[cohort.zone].cus * running * cohort.rate
    if groups_per_ns == 0:
        return INFINITY
    slowdown = chip.dram_slowdown if cost.dram_ns > 0 else 1.0
    return (longest_ns + pending / groups_per_ns) * slowdown


@compiled
def _end_flow(state: State, command: int, fit: Fit) -> None:
    loop, index = state.loop[0], 0
    while state.flows[index].kind != command:
        index += 1
    fit.end_ns = state.flows[index].due_ns
    loop.flows, loop.flows_changed = loop.flows - 1, True
    state.flows[index] = state.flows[loop.flows]
