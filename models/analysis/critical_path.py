"""The critical path: from the end of a run back to time 0, along the links of a replay."""

from enum import IntEnum
from typing import NamedTuple

from wavecast.models.analysis.scripts import MOMENTS, PLACED, RECORDED, Replay, whole
from wavecast.models.compiled.compiler import compiled
from wavecast.models.compiled.records import NONE, Record, Small, Table
from wavecast.models.lowering.program import Milestone, stamp_index
from wavecast.traces.table.ops import LAST_LAUNCH, Op


class Part(IntEnum):
    KERNEL = 0
    TRANSFER = 1
    HOST = 2
    SETUP = 3
    CALLS = 4
    DRIVER = 5


class Segment(Record):
    start_ns: float
    row: int
    part: Small
    held: Small
    """What this command held that the next on the path waited for, as a Wait."""


class Walker(Record):
    now_ns: float
    segments: int
    held: int


class Walk(NamedTuple):
    walker: Table[Walker]
    holders: Table[int]
    """Who had the ring, engine or slots for which a row waited last."""
    held: Table[int]
    is_setup: Table[bool]
    totals: Table[int]
    segments: Table[Segment]
    """Latest first. Empty to count them only."""


@compiled
def walk_back(replay: Replay, walk: Walk) -> None:
    moment, last = int(replay.clock[0].end_moment), len(replay.rows) - 1
    walker = walk.walker[0]
    walker.now_ns, walker.segments, walker.held = replay.clock[0].end_ns, 0, NONE
    for _ in range((MOMENTS + 1) * len(replay.rows)):
        if moment == NONE:
            break
        last = moment // MOMENTS
        moment = int(_step_back(replay, walk, last, moment % MOMENTS))
    _add(walk, last, Part.DRIVER, 0.0)


@compiled
def _step_back(replay: Replay, walk: Walk, row: int, stage: int) -> int:
    """Add the driver's latency after a moment and the work before it. Return the next moment."""
    links, mark, call = replay.links[row], replay.marks[row], replay.rows[row]
    if stage == Milestone.RETIRED.value:
        return links.retire
    if stage == RECORDED:
        _add(walk, row, Part.DRIVER, mark.recorded_ns - replay.costs[call.kind].record_ns)
        return links.record
    if stage == PLACED:
        return _back_through_work(replay, walk, row)
    _add(walk, row, Part.DRIVER, replay.stamps[stamp_index(row, Milestone.CALLED) + stage])
    if stage == Milestone.SUBMITTED.value:
        return links.submit
    if stage == Milestone.FLUSHED.value:
        return links.flush
    if stage == Milestone.ENDED.value:
        return _back_through_work(replay, walk, row)
    _add(walk, row, Part.SETUP if walk.is_setup[row] else Part.CALLS, mark.call_start_ns)
    _add(walk, row, Part.HOST, mark.call_start_ns - call.lead_ns)
    return links.call


@compiled
def _back_through_work(replay: Replay, walk: Walk, row: int) -> int:
    mark, kind = replay.marks[row], replay.rows[row].kind
    op = replay.kinds[kind].op
    if op == Op.HOST:
        _add(walk, row, Part.SETUP if walk.is_setup[row] else Part.HOST, mark.start_ns)
    elif op <= LAST_LAUNCH:
        _add(walk, row, Part.KERNEL, replay.blames[row].slotted_ns)
    elif replay.is_command[row]:
        _add(walk, row, Part.TRANSFER, mark.start_ns)
    if walk.holders[row] != NONE:
        walk.walker[0].held = walk.held[row]
        return walk.holders[row] * MOMENTS + PLACED
    if replay.is_command[row]:
        _add(walk, row, Part.DRIVER, mark.ready_ns - replay.costs[kind].launch_ns)
    return replay.links[row].start


@compiled
def _add(walk: Walk, row: int, part: Part, start_ns: float) -> None:
    walker = walk.walker[0]
    duration_ns = whole(walker.now_ns) - whole(start_ns)
    if duration_ns > 0:
        walk.totals[part.value] += duration_ns
        if len(walk.segments):
            segment = walk.segments[walker.segments]
            segment.start_ns, segment.row = start_ns, row
            segment.part, segment.held = part.value, walker.held
        walker.now_ns = start_ns
        walker.segments += 1
    walker.held = NONE
