"""The event loop. Between two events every rate is constant."""

from wavecast.models.compiled.compiler import compiled
from wavecast.models.compiled.records import NONE
from wavecast.models.engine.actors import run_actors
from wavecast.models.engine.alone import is_alone, run_alone
from wavecast.models.engine.causes import note_placement
from wavecast.models.engine.compute import (
    let_time_pass,
    share_compute,
    until_compute_event,
)
from wavecast.models.engine.ends import end_flows, end_kernels
from wavecast.models.engine.flows import share_bandwidth
from wavecast.models.engine.ports import begin, ring_of, serve_engines, serve_ring
from wavecast.models.engine.slots import place, set_idle
from wavecast.models.engine.slowdowns import weigh_interval
from wavecast.models.engine.stamps import pop_timer, resume_now
from wavecast.models.engine.state import INFINITY, State
from wavecast.models.lowering.program import Program

MOST_EVENTS_PER_ROW = 20_000


@compiled
def run_events(program: Program, state: State) -> bool:
    """Run until nothing more can happen. Return False if a rate went out of range.

    At one instant, things end first, then start in the order of their rows, then get slots.
    """
    loop, chip = state.loop[0], state.chip[0]
    for _ in range(MOST_EVENTS_PER_ROW * (len(program.rows) + 1)):
        run_actors(program, state)
        _begin_ready_rows(program, state)
        kernels_changed = chip.changed
        if kernels_changed:
            _place_kernels(program, state)
        if loop.engines_waiting:
            serve_engines(program, state)
        if kernels_changed or loop.flows_changed:
            share_bandwidth(state)
        if loop.runnable == NONE and not _advance(program, state):
            return True
    return False


@compiled
def _begin_ready_rows(program: Program, state: State) -> None:
    """Begin the rows that are ready. One that is alone ends too, and its waiters go first."""
    loop, chip = state.loop[0], state.chip[0]
    if chip.changed and chip.kernels == 0:
        set_idle(chip)
        loop.flows_changed = True
    if loop.timers > 0 and chip.kernels + loop.flows == 0 and not loop.engines_waiting:
        loop.now_ns = max(loop.now_ns, state.timers[0].when_ns)
    while loop.timers > 0 and state.timers[0].when_ns <= loop.now_ns:
        dispatcher = pop_timer(state)
        if is_alone(program, state, dispatcher):
            run_alone(program, state, dispatcher)
            return
        begin(program, state, dispatcher)


@compiled
def _place_kernels(program: Program, state: State) -> None:
    chip, summary = state.chip[0], state.summary[0]
    if chip.alu_elapsed_ns > 0:
        end_kernels(program, state)
    # Within a partition no kernel passes an older one. `full` has a bit for each partition.
    index, ahead, full = chip.first_waiting, NONE, 0
    while index != NONE and full + 1 < 1 << int(chip.partitions):
        kernel = state.kernels[index]
        if not full >> int(kernel.partition) & 1:
            place(state, index, ahead)
            if len(state.causes):
                note_placement(state, kernel)
        if kernel.pending > 0:
            ahead, full = index, full | 1 << int(kernel.partition)
        else:
            ring = ring_of(program, state, kernel.row)
            ring.dispatching = False
            resume_now(state, kernel.dispatcher)
            serve_ring(program, state, ring, kernel.row)
        index = chip.first_waiting if ahead == NONE else state.kernels[ahead].next
    share_compute(state)
    if chip.kernels > summary.most_kernels:
        summary.most_kernels = max(summary.most_kernels, _resident_kernels(state))


@compiled
def _resident_kernels(state: State) -> int:
    chip = state.chip[0]
    waiting = chip.first_waiting
    resident = chip.kernels
    while waiting != NONE:
        resident -= state.kernels[waiting].cohorts == 0
        waiting = state.kernels[waiting].next
    return resident


@compiled
def _advance(program: Program, state: State) -> bool:
    """Move to the next event and end what ends there. Return False if there is none."""
    loop, chip = state.loop[0], state.chip[0]
    next_ns = min(state.timers[0].when_ns if loop.timers > 0 else INFINITY, loop.flow_due_ns)
    compute_ns, passed_ns = until_compute_event(chip), next_ns - loop.now_ns
    if compute_ns < passed_ns:
        next_ns, passed_ns = loop.now_ns + compute_ns, compute_ns
    if not passed_ns < INFINITY:
        return False
    loop.now_ns = next_ns
    _add_busy_time(state, passed_ns)
    if len(state.delays):
        weigh_interval(state, passed_ns)
    let_time_pass(chip, passed_ns)
    if loop.flow_due_ns <= next_ns:
        end_flows(program, state)
    if compute_ns <= passed_ns:
        end_kernels(program, state)
    return True


@compiled
def _add_busy_time(state: State, passed_ns: float) -> None:
    loop, chip, summary = state.loop[0], state.chip[0], state.summary[0]
    kernel_ns = passed_ns if chip.kernels > chip.blits else 0.0
    summary.kernel_ns += kernel_ns
    summary.together_ns += passed_ns if chip.kernels > 1 else 0.0
    summary.slots_ns += passed_ns * chip.slots_held
    if loop.transfers + chip.blits > 0:
        summary.transfer_ns += passed_ns
        summary.overlap_ns += kernel_ns
