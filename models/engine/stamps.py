"""Milestones, the actors that wait for them, and timers."""

from wavecast.models.compiled.compiler import compiled
from wavecast.models.compiled.records import NONE
from wavecast.models.engine.causes import moment_of
from wavecast.models.engine.state import UNREACHED, State, Timer
from wavecast.models.lowering.program import Milestone, Program, stamp_index


@compiled
def wait_for(state: State, stamp: int, actor: int) -> None:
    """Add *actor* to a milestone's waiters. Until it is reached, its stamp encodes the first."""
    state.actors[actor].next = int(UNREACHED - state.stamps[stamp]) + NONE
    state.stamps[stamp] = UNREACHED - (actor - NONE)


@compiled
def reach(state: State, row: int, milestone: Milestone, when_ns: float) -> None:
    set_stamp(state, stamp_index(row, milestone), when_ns)


@compiled
def set_stamp(state: State, stamp: int, when_ns: float) -> None:
    """Stamp a time, which may lie in the future, and wake the actors that wait for it."""
    waiters, state.stamps[stamp] = state.stamps[stamp], when_ns
    actor = NONE if waiters == UNREACHED else int(UNREACHED - waiters) + NONE
    while actor != NONE:
        following = state.actors[actor].next
        wake(state, actor)
        actor = following


@compiled
def wake(state: State, actor: int) -> None:
    loop = state.loop[0]
    state.actors[actor].next = loop.runnable
    loop.runnable = actor


@compiled
def resume_now(state: State, actor: int) -> None:
    state.actors[actor].clock_ns = state.loop[0].now_ns
    wake(state, actor)


@compiled
def end_command(program: Program, state: State, row: int, when_ns: float) -> None:
    """Stamp a command's end, and retire its queue as far as everything has ended."""
    reach(state, row, Milestone.ENDED, when_ns)
    worker = state.workers[program.rows[row].queue]
    while worker.unretired != NONE:
        ended_ns = state.stamps[stamp_index(worker.unretired, Milestone.ENDED)]
        if ended_ns < 0:
            break
        if len(state.causes):
            if ended_ns > worker.retired_ns:
                worker.retired_by = moment_of(worker.unretired, Milestone.ENDED.value)
            state.causes[worker.unretired].retire = worker.retired_by
        worker.retired_ns = max(worker.retired_ns, ended_ns)
        reach(state, worker.unretired, Milestone.RETIRED, worker.retired_ns)
        worker.unretired = program.rows[worker.unretired].next_in_queue
    loop = state.loop[0]
    if len(state.causes) and when_ns > loop.last_ns:
        loop.last_moment = moment_of(row, Milestone.ENDED.value)
    loop.last_ns = max(loop.last_ns, when_ns)


@compiled
def _is_before(timer: Timer, when_ns: float, row: int) -> bool:
    return timer.when_ns < when_ns or (timer.when_ns == when_ns and timer.row < row)


@compiled
def set_timer(state: State, actor: int, row: int) -> None:
    """Suspend an actor until the loop reaches its clock. Timers are a heap; ties go by row."""
    loop, timers = state.loop[0], state.timers
    when_ns = state.actors[actor].clock_ns
    state.actors[actor].row = row
    hole = int(loop.timers)
    loop.timers += 1
    while hole > 0 and not _is_before(timers[(hole - 1) >> 1], when_ns, row):
        timers[hole] = timers[(hole - 1) >> 1]
        hole = (hole - 1) >> 1
    timer = timers[hole]
    timer.when_ns, timer.row, timer.actor = when_ns, row, actor


@compiled
def pop_timer(state: State) -> int:
    """Remove the earliest timer and return its actor."""
    loop, timers = state.loop[0], state.timers
    actor = timers[0].actor
    loop.timers -= 1
    last = timers[loop.timers]
    hole, child = 0, 1
    while child < loop.timers:
        sibling = timers[child + 1]
        if child + 1 < loop.timers and _is_before(
            sibling, timers[child].when_ns, timers[child].row
        ):
            child += 1
        if not _is_before(timers[child], last.when_ns, last.row):
            break
        timers[hole] = timers[child]
        hole, child = child, 2 * child + 1
    if loop.timers > 0:
        timers[hole] = last
    return actor
