"""Commands that have the device to themselves from start to end."""

from wavecast.models.compiled.compiler import compiled
from wavecast.models.compiled.records import NONE
from wavecast.models.engine.actors import mark_start
from wavecast.models.engine.ends import count_flow, count_kernel
from wavecast.models.engine.ports import engine_for, ring_of
from wavecast.models.engine.stamps import end_command, resume_now
from wavecast.models.engine.state import State
from wavecast.models.lowering.program import AT_ONCE, Action, Program
from wavecast.traces.table.ops import LAST_LAUNCH


@compiled
def is_alone(program: Program, state: State, dispatcher: int) -> bool:
    """Return whether nothing else can run before the end of a row that has become ready.

    Every actor is blocked or has a timer, and on an idle device only an end can wake one.
    """
    loop, chip = state.loop[0], state.chip[0]
    if chip.kernels + loop.flows > 0 or loop.engines_waiting:
        return False
    row = program.rows[state.actors[dispatcher].row]
    cost = state.costs[row.kind]
    end_ns = loop.now_ns + cost.solo_ns
    if loop.timers > 0 and state.timers[0].when_ns <= end_ns:
        return False
    if row.op > LAST_LAUNCH:
        return cost.uses_dma
    is_plain = (
        program.partitions[0] == 1
        and chip.partitions == 1
        and cost.spin_slack <= 0
        and not cost.is_blit
    )
    return is_plain and cost.solo_ns > 0 and _is_blocked_until(program, state, dispatcher, end_ns)


@compiled
def _is_blocked_until(program: Program, state: State, dispatcher: int, end_ns: float) -> bool:
    """A dispatcher goes on once its kernel has all its slots, unless its script holds it."""
    index = state.actors[dispatcher].step
    while index != NONE:
        step = program.steps[index]
        reached_ns = state.stamps[step.stamp]
        delay_ns = 0.0 if step.delay == AT_ONCE else state.numbers[0].by_index[step.delay]
        if reached_ns < 0 or reached_ns + delay_ns > end_ns:
            return True
        if step.action != Action.NOTHING:
            return False
        index = step.next
    return True


@compiled
def run_alone(program: Program, state: State, dispatcher: int) -> None:
    loop, summary, row = state.loop[0], state.summary[0], state.actors[dispatcher].row
    command, cost = program.rows[row], state.costs[program.rows[row].kind]
    mark_start(state, row, loop.now_ns)
    if command.op <= LAST_LAUNCH or command.holds_ring:
        ring_of(program, state, row).owner = command.queue
        if len(state.delays):
            state.delays[row].admitted_ns = loop.now_ns
    if command.op <= LAST_LAUNCH:
        if len(state.causes):
            state.causes[row].slotted_ns = loop.now_ns
        summary.kernel_ns += cost.solo_ns
        summary.slots_ns += cost.slots_ns
        summary.most_kernels = max(summary.most_kernels, 1)
        count_kernel(summary, cost, program.kinds[command.kind])
    else:
        engine = state.engines[engine_for(state, command)]
        engine.owner, engine.row = dispatcher, row
        engine.busy_ns += cost.solo_ns
        summary.transfer_ns += cost.solo_ns
        count_flow(summary, cost)
    loop.now_ns += cost.solo_ns
    resume_now(state, dispatcher)
    end_command(program, state, row, loop.now_ns)
