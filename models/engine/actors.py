"""Host threads, driver workers and dispatchers. Each runs on its own clock until it blocks."""

from wavecast.models.compiled.compiler import compiled
from wavecast.models.compiled.records import NONE
from wavecast.models.engine.causes import note_drivers_time, note_step
from wavecast.models.engine.laps import begin_lap
from wavecast.models.engine.stamps import end_command, reach, set_stamp, set_timer, wait_for
from wavecast.models.engine.state import Actor, Cost, State, Worker
from wavecast.models.lowering.program import AT_ONCE, Action, Milestone, Program, flush_stamp
from wavecast.traces.table.ops import LAST_LAUNCH


@compiled
def run_actors(program: Program, state: State) -> None:
    loop = state.loop[0]
    while loop.runnable != NONE:
        number = loop.runnable
        loop.runnable = state.actors[number].next
        _follow_script(program, state, number)


@compiled
def _follow_script(program: Program, state: State, number: int) -> None:
    actor, hw = state.actors[number], state.numbers[0]
    while actor.step != NONE:
        step = program.steps[actor.step]
        reached_ns = state.stamps[step.stamp]
        if reached_ns < 0:
            wait_for(state, step.stamp, number)
            return
        if step.delay != AT_ONCE:
            reached_ns += hw.by_index[step.delay]
        if len(state.causes):
            note_step(program, state, number, step, reached_ns)
        actor.clock_ns = max(actor.clock_ns, reached_ns)
        actor.step = step.next
        if step.action != Action.NOTHING and not _act(
            program, state, number, step.action, step.row
        ):
            set_timer(state, number, step.row)
            return


@compiled
def _act(program: Program, state: State, number: int, action: int, row: int) -> bool:
    """Do a step's action. Return False if it needs a shared resource, and so the event loop."""
    actor = state.actors[number]
    if action == Action.START:
        return _start(program, state, number, row)
    if action == Action.CALL:
        _call(program, state, actor, row)
    elif action == Action.CALL_AND_HOLD:
        _call(program, state, actor, row)
        _skip_unless_held(program, actor, state.costs[program.rows[row].kind])
    elif action == Action.FLUSH:
        set_stamp(state, flush_stamp(len(program.rows), row), actor.clock_ns)
    elif action >= Action.RECORD:
        _work_for_queue(program, state, number, action, row)
    elif action == Action.WORK:
        return _work_on_host(program, state, actor, row)
    elif action == Action.SIGNAL:
        reach(state, row, Milestone.ENDED, actor.clock_ns)
    elif len(state.marks):
        state.marks[row].call_end_ns = actor.clock_ns
    return True


@compiled
def _call(program: Program, state: State, thread: Actor, row: int) -> None:
    call = program.rows[row]
    if call.skipped_laps != 0:
        begin_lap(program, state, thread.clock_ns, row)
    own_ns = call.call_ns if call.call_ns >= 0 else state.costs[call.kind].call_ns
    start_ns = thread.clock_ns + call.lead_ns
    thread.clock_ns = start_ns + own_ns
    state.summary[0].host_ns += call.lead_ns + own_ns
    reach(state, row, Milestone.CALLED, thread.clock_ns)
    if len(state.marks):
        state.marks[row].call_start_ns = start_ns
        state.marks[row].call_end_ns = thread.clock_ns


@compiled
def _skip_unless_held(program: Program, actor: Actor, cost: Cost) -> None:
    if not cost.holds_worker:
        actor.step = program.steps[actor.step].next


@compiled
def _work_on_host(program: Program, state: State, thread: Actor, row: int) -> bool:
    cost = state.costs[program.rows[row].kind]
    state.summary[0].host_ns += cost.solo_ns
    _mark_ready(state, row, thread.clock_ns)
    if cost.dram_share > 0:
        return False
    mark_start(state, row, thread.clock_ns)
    thread.clock_ns += cost.solo_ns
    reach(state, row, Milestone.ENDED, thread.clock_ns)
    return True


@compiled
def _work_for_queue(program: Program, state: State, queue: int, action: int, row: int) -> None:
    actor, worker = state.actors[queue], state.workers[queue]
    if action == Action.DRAINED:
        worker.work = 0.0
        worker.threshold_ns = state.numbers[0].work_threshold_ns
    elif action == Action.KICK or _record(program, state, actor, worker, action, row):
        while worker.unsubmitted != NONE and worker.unsubmitted <= worker.recorded:
            reach(state, worker.unsubmitted, Milestone.SUBMITTED, actor.clock_ns)
            if len(state.causes):
                state.causes[worker.unsubmitted].submit = actor.moment
            worker.unsubmitted = program.rows[worker.unsubmitted].next_in_queue
    note_drivers_time(program, state, queue)


@compiled
def _record(
    program: Program, state: State, actor: Actor, worker: Worker, action: int, row: int
) -> bool:
    """Add a command to the worker's batch, and return whether that submits the batch."""
    cost, hw = state.costs[program.rows[row].kind], state.numbers[0]
    actor.clock_ns += cost.record_ns
    worker.recorded = row
    if len(state.marks):
        state.marks[row].recorded_ns = actor.clock_ns
    if action == Action.RECORD_AND_HOLD:
        _skip_unless_held(program, actor, cost)
    worker.work += cost.threshold_work
    if worker.work <= worker.threshold_ns:
        return cost.kicks
    worker.work = 0.0
    grown_ns = worker.threshold_ns * hw.work_threshold_growth
    worker.threshold_ns = min(grown_ns, hw.max_work_threshold_ns)
    return True


@compiled
def _start(program: Program, state: State, number: int, row: int) -> bool:
    """End a command that takes no time and no resource, such as a marker."""
    dispatcher, cost = state.actors[number], state.costs[program.rows[row].kind]
    dispatcher.clock_ns += cost.launch_ns
    note_drivers_time(program, state, number)
    _mark_ready(state, row, dispatcher.clock_ns)
    if cost.solo_ns > 0 or cost.uses_dma or program.rows[row].op <= LAST_LAUNCH:
        return False
    mark_start(state, row, dispatcher.clock_ns)
    end_command(program, state, row, dispatcher.clock_ns)
    return True


@compiled
def _mark_ready(state: State, row: int, when_ns: float) -> None:
    if len(state.marks):
        state.marks[row].ready_ns = when_ns


@compiled
def mark_start(state: State, row: int, when_ns: float) -> None:
    if len(state.marks):
        state.marks[row].start_ns = when_ns
