"""Replaying the actors' clocks from a finished run, and following them back from its end.

A moment is a point in a row's life. Each piece of an actor's work is linked to the moment that
let it begin, so the critical path is a walk along links.
"""

from enum import IntEnum
from typing import NamedTuple

from wavecast.models.compiled.compiler import compiled
from wavecast.models.compiled.records import NONE, Record, Table
from wavecast.models.engine.state import Blame, Cost, Mark
from wavecast.models.lowering.program import (
    AT_ONCE,
    MILESTONES,
    Action,
    Kind,
    Milestone,
    Outline,
    Row,
    Script,
    Step,
    stamp_index,
)
from wavecast.traces.table.ops import LAST_LAUNCH

# The moments of a row: its milestones, and these.
RECORDED = MILESTONES
PLACED = MILESTONES + 1
MOMENTS = MILESTONES + 2


class Wait(IntEnum):
    NOT_FLUSHED = 0
    QUEUE_ORDER = 1
    EVENT = 2
    DRIVER = 3
    RING = 4
    DMA_ENGINE = 5
    SLOTS = 6


WAITS = len(Wait)


class Links(Record):
    """The moment after which each stage of a row began; any gap is the driver's latency."""

    call: int
    record: int
    submit: int
    start: int
    retire: int
    flush: int


class Clock(Record):
    now_ns: float
    end_ns: float
    """When the last thread ends."""
    moment: int
    end_moment: int
    recorded: int
    unsubmitted: int
    spells: int


class Spell(Record):
    """What a queue's worker does from the end of its last spell until the end of this one."""

    end_ns: float
    queue: int
    cause: int


class Replay(NamedTuple):
    outline: Table[Outline]
    scripts: Table[Script]
    steps: Table[Step]
    rows: Table[Row]
    kinds: Table[Kind]
    costs: Table[Cost]
    stamps: Table[float]
    marks: Table[Mark]
    blames: Table[Blame]
    delays: Table[float]
    is_command: Table[bool]
    clock: Table[Clock]
    links: Table[Links]
    spells: Table[Spell]
    """Empty unless waits are wanted, as is the next."""
    waits: Table[int]
    """For each row, what it waited in its lane by each cause."""


@compiled
def whole(time_ns: float) -> int:
    return int(time_ns + 0.5)


@compiled
def replay_scripts(replay: Replay) -> None:
    outline, clock = replay.outline[0], replay.clock[0]
    clock.end_moment = NONE
    for actor in range(len(replay.scripts)):
        _follow(replay, actor)
        if outline.queues <= actor < outline.queues + outline.threads:
            _note_end(clock, clock.now_ns, clock.moment)
    for queue in range(outline.queues):
        _link_retirements(replay, replay.scripts[queue].first_command)


@compiled
def _note_end(clock: Clock, end_ns: float, moment: int) -> None:
    if end_ns > clock.end_ns:
        clock.end_ns, clock.end_moment = end_ns, moment


@compiled
def _link_retirements(replay: Replay, row: int) -> None:
    latest_ns, latest = 0.0, NONE
    while row != NONE:
        ended_ns = replay.stamps[stamp_index(row, Milestone.ENDED)]
        if ended_ns > latest_ns:
            latest_ns, latest = ended_ns, row * MOMENTS + Milestone.ENDED.value
        replay.links[row].retire = latest
        row = replay.rows[row].next_in_queue
    _note_end(replay.clock[0], latest_ns, latest)


@compiled
def _follow(replay: Replay, actor: int) -> None:
    outline, clock = replay.outline[0], replay.clock[0]
    clock.now_ns, clock.moment, clock.recorded = 0.0, NONE, NONE
    clock.unsubmitted = replay.scripts[actor].first_command
    index = first = replay.scripts[actor].first_step
    while index != NONE and replay.stamps[replay.steps[index].stamp] >= 0:
        step = replay.steps[index]
        if step.action == Action.START and len(replay.waits):
            _note_lane_waits(replay, first, step.row)
        reached_ns = replay.stamps[step.stamp]
        after_ns = _after_ns(replay, step)
        if after_ns > clock.now_ns:
            if actor < outline.queues:
                _add_spell(replay, actor, _cause(replay, step, actor), reached_ns)
                _add_spell(replay, actor, Wait.DRIVER.value, after_ns)
            clock.now_ns = after_ns
            clock.moment = step.stamp // MILESTONES * MOMENTS + step.stamp % MILESTONES
        index = step.next
        if step.action == Action.NOTHING:
            continue
        if step.action == Action.FLUSH:
            replay.links[step.row].flush = clock.moment
            continue
        first = index
        if actor < outline.queues:
            _work_for_queue(replay, actor, step)
            holds = replay.costs[replay.rows[step.row].kind].holds_worker
            if step.action == Action.RECORD_AND_HOLD and not holds:
                index = replay.steps[index].next
        elif not _act(replay, step.action, step.row):
            return


@compiled
def _after_ns(replay: Replay, step: Step) -> float:
    return replay.stamps[step.stamp] + (0.0 if step.delay == AT_ONCE else replay.delays[step.delay])


@compiled
def _cause(replay: Replay, step: Step, queue: int) -> int:
    """Return what a step's wait is, to the commands of *queue*."""
    milestone = step.stamp % MILESTONES
    if milestone <= Milestone.SUBMITTED.value or milestone == Milestone.FLUSHED.value:
        return Wait.NOT_FLUSHED.value
    row = step.stamp // MILESTONES
    is_own = replay.is_command[row] and replay.rows[row].queue == queue
    return Wait.QUEUE_ORDER.value if is_own else Wait.EVENT.value


@compiled
def _add_spell(replay: Replay, queue: int, cause: int, end_ns: float) -> None:
    clock = replay.clock[0]
    if len(replay.spells) and end_ns > clock.now_ns:
        spell = replay.spells[clock.spells]
        spell.end_ns, spell.queue, spell.cause = end_ns, queue, cause
        clock.spells += 1


@compiled
def _work_for_queue(replay: Replay, queue: int, step: Step) -> None:
    clock, row = replay.clock[0], step.row
    if step.action == Action.RECORD or step.action == Action.RECORD_AND_HOLD:
        _add_spell(replay, queue, Wait.DRIVER.value, replay.marks[row].recorded_ns)
        replay.links[row].record = clock.moment
        clock.now_ns, clock.moment = replay.marks[row].recorded_ns, row * MOMENTS + RECORDED
        clock.recorded = row
    while clock.unsubmitted != NONE and clock.unsubmitted <= clock.recorded:
        submitted_ns = replay.stamps[stamp_index(clock.unsubmitted, Milestone.SUBMITTED)]
        if not 0 <= submitted_ns <= clock.now_ns:
            break
        replay.links[clock.unsubmitted].submit = clock.moment
        clock.unsubmitted = replay.rows[clock.unsubmitted].next_in_queue


@compiled
def _act(replay: Replay, action: int, row: int) -> bool:
    """Move a thread's or a lane's clock past an action. Return False if it never ends."""
    clock = replay.clock[0]
    if action == Action.CALL:
        replay.links[row].call = clock.moment
        clock.now_ns = replay.stamps[stamp_index(row, Milestone.CALLED)]
        clock.moment = row * MOMENTS + Milestone.CALLED.value
    elif action != Action.RETURN:
        replay.links[row].start = clock.moment
        if replay.kinds[replay.rows[row].kind].op <= LAST_LAUNCH:
            clock.now_ns, clock.moment = replay.blames[row].placed_ns, row * MOMENTS + PLACED
        elif action != Action.SIGNAL:
            clock.now_ns = replay.stamps[stamp_index(row, Milestone.ENDED)]
            clock.moment = row * MOMENTS + Milestone.ENDED.value
    return clock.now_ns >= 0


@compiled
def _note_lane_waits(replay: Replay, index: int, row: int) -> None:
    """Share out the time from a command's submission until it is ready."""
    is_child = replay.kinds[replay.rows[row].kind].from_device
    since_ns = replay.stamps[stamp_index(row, Milestone.CALLED)]
    if not is_child:
        since_ns = replay.stamps[stamp_index(row, Milestone.SUBMITTED)]
        since_ns = _charge(
            replay, row, Wait.DRIVER.value, since_ns, _after_ns(replay, replay.steps[index])
        )
    # The lane is busy with the command before until that has all its slots, or has ended.
    before = replay.clock[0].recorded
    if before != NONE:
        free_ns = replay.stamps[stamp_index(before, Milestone.ENDED)]
        if replay.kinds[replay.rows[before].kind].op <= LAST_LAUNCH:
            free_ns = replay.blames[before].placed_ns
        since_ns = _charge(replay, row, Wait.QUEUE_ORDER.value, since_ns, free_ns)
    replay.clock[0].recorded = row
    while True:
        step = replay.steps[index]
        cause = _cause(replay, step, replay.rows[row].queue)
        since_ns = _charge(replay, row, cause, since_ns, replay.stamps[step.stamp])
        since_ns = _charge(replay, row, Wait.DRIVER.value, since_ns, _after_ns(replay, step))
        if step.action == Action.START:
            break
        index = step.next
    _charge(replay, row, Wait.DRIVER.value, since_ns, replay.marks[row].ready_ns)


@compiled
def _charge(replay: Replay, row: int, cause: int, since_ns: float, until_ns: float) -> float:
    until_ns = max(since_ns, until_ns)
    replay.waits[int(row) * WAITS + cause] += whole(until_ns) - whole(since_ns)
    return until_ns
