"""Running one design point, or a batch of them, from start to verdict."""

from typing import NamedTuple

from wavecast.models.compiled.compiler import compiled
from wavecast.models.compiled.records import NONE, Numbers, Table, Vector
from wavecast.models.engine.costs import refusal, retime, set_cost
from wavecast.models.engine.loop import run_events
from wavecast.models.engine.matching import match_time_alone
from wavecast.models.engine.ports import assign_ports
from wavecast.models.engine.slots import clear_chip, partition_chip
from wavecast.models.engine.stamps import wake
from wavecast.models.engine.state import (
    INFINITY,
    UNREACHED,
    Cost,
    Mark,
    Port,
    State,
    Summary,
    Verdict,
)
from wavecast.models.lowering.program import MILESTONES, Kind, Milestone, Program, stamp_index
from wavecast.traces.table.ops import LAST_LAUNCH, Op

LONGEST_NS = 9e18
"""What a 64-bit integer holds."""


class Batch(NamedTuple):
    """Design points that differ from `base` in a few settings, and the table for their results."""

    base: Table[Numbers]
    swept: Vector[int]
    """The settings that differ, as indices into Numbers."""
    values: Vector[float]
    """Their values, with one row of `len(swept)` for each point."""
    summaries: Table[Summary]
    launches: Table[Cost]
    """Empty, or the costs of each point's original launches, where its summary's verdict is OK."""
    marks: Table[Mark]
    """Empty, or room for each point's marks."""
    stamps: Vector[float]
    """With marks, room for each point's stamps."""


@compiled
def run_batch(program: Program, state: State, batch: Batch, first: int, stride: int) -> None:
    """Run every *stride*th point from *first*."""
    state.numbers[0] = batch.base[0]
    for point in range(first, len(batch.summaries), stride):
        set_numbers(state, batch, point)
        clear_summary(state.summary[0])
        has_launches = len(batch.launches) > 0 and batch.summaries[point].verdict == Verdict.OK
        if has_launches:
            _take_launches(program, state, batch, point)
        verdict = set_costs(program, state, has_launches)
        if verdict == Verdict.OK:
            verdict = run_costed(program, state)
        state.summary[0].verdict = verdict.value
        batch.summaries[point] = state.summary[0]
        if len(batch.marks):
            _hand_over_times(state, batch, point)


@compiled
def _hand_over_times(state: State, batch: Batch, point: int) -> None:
    for stamp in range(len(state.stamps)):
        batch.stamps[point * len(state.stamps) + stamp] = state.stamps[stamp]
    for row in range(len(state.marks)):
        mark = state.marks[row]
        batch.marks[point * len(state.marks) + row] = mark
        mark.call_start_ns = mark.call_end_ns = mark.recorded_ns = UNREACHED
        mark.ready_ns = mark.start_ns = UNREACHED


@compiled
def set_numbers(state: State, batch: Batch, point: int) -> None:
    for axis in range(len(batch.swept)):
        state.numbers[0].by_index[batch.swept[axis]] = batch.values[point * len(batch.swept) + axis]


@compiled
def is_original_launch(kind: Kind) -> bool:
    """These take longest to cost, and need no other kind's cost."""
    return (kind.op <= LAST_LAUNCH) & (kind.like == 0)


@compiled
def _take_launches(program: Program, state: State, batch: Batch, point: int) -> None:
    given = point * (len(batch.launches) // len(batch.summaries))
    for index in range(len(program.kinds)):
        if is_original_launch(program.kinds[index]):
            state.costs[index], given = batch.launches[given], given + 1


@compiled
def run_costed(program: Program, state: State) -> Verdict:
    """Run a point whose costs have been set."""
    _reset(program, state)
    if not run_events(program, state):
        return Verdict.OUT_OF_RANGE
    if state.loop[0].laps < 0:
        return Verdict.UNSTEADY
    _sum_up(program, state)
    verdict = _verdict(program, state)
    if verdict != Verdict.OK:
        state.summary[0].culprit = _standstill_hash(program, state)
    return verdict


@compiled
def _standstill_hash(program: Program, state: State) -> int:
    """Hash where each actor is blocked. Points with one hash share the reason for their status."""
    digest = 0
    for number in range(len(program.scripts)):
        digest = (digest * 1_000_003 + int(state.actors[number].step) + 1) % 2_147_483_647
    return digest


@compiled
def set_costs(program: Program, state: State, has_launches: bool) -> Verdict:
    overall = program_refusal(program, state)
    # A row that is too large on its own says more than the sum does.
    if overall != Verdict.OK and overall != Verdict.TOO_MUCH_MEMORY:
        return overall
    for index in range(len(program.kinds)):
        kind = program.kinds[index]
        if has_launches and is_original_launch(kind):
            continue
        verdict = set_kind_cost(program, state, kind, index)
        if verdict != Verdict.OK:
            state.summary[0].culprit = index
            return verdict
    return overall


@compiled
def program_refusal(program: Program, state: State) -> Verdict:
    hw, outline = state.numbers[0], program.outline[0]
    if 0 < hw.max_queues < outline.own_queues:
        return Verdict.TOO_MANY_QUEUES
    if len(program.partitions) > hw.compute_units:
        return Verdict.TOO_MANY_PARTITIONS
    return Verdict.TOO_MUCH_MEMORY if outline.footprint_bytes > hw.memory_bytes else Verdict.OK


@compiled
def set_kind_cost(program: Program, state: State, kind: Kind, index: int) -> Verdict:
    """Cost a kind into this row of the state's costs."""
    cost, hw = state.costs[index], state.numbers[0]
    state.chip[0].has_side_work = program.outline[0].has_side_work
    # A real trace launches few kernels many times, and only the durations differ.
    is_repeat = kind.like > 0 and state.costs[index - kind.like].is_typical
    if is_repeat:
        state.costs[index] = state.costs[index - kind.like]
        retime(cost, kind, hw)
        verdict = Verdict.OK
    else:
        set_cost(cost, kind, hw)
        verdict = refusal(cost, kind, hw)
    if verdict == Verdict.OK and not cost.solo_ns < LONGEST_NS:
        return Verdict.OUT_OF_RANGE
    if verdict == Verdict.OK and kind.op <= LAST_LAUNCH and not is_repeat:
        match_time_alone(state, index)
    return verdict


@compiled
def clear_summary(summary: Summary) -> None:
    summary.makespan_ns = summary.kernel_ns = summary.transfer_ns = summary.overlap_ns = 0.0
    summary.host_ns = summary.slots_ns = summary.alu_ns = summary.dram_ns = 0.0
    summary.span_ns = summary.atomics_ns = summary.dma_ns = summary.upload_ns = (
        summary.download_ns
    ) = 0.0
    summary.together_ns, summary.most_kernels, summary.culprit = 0.0, 0, NONE


@compiled
def clear_resources(program: Program, state: State) -> None:
    loop = state.loop[0]
    loop.now_ns = loop.last_ns = loop.flow_dram_load = loop.dram_drag = 0.0
    loop.dram_slowdown = 1.0
    loop.flow_due_ns = INFINITY
    loop.runnable = loop.last_moment = NONE
    loop.skipped_ns, loop.laps = 0.0, 0
    loop.timers = loop.flows = loop.transfers = 0
    loop.engines_waiting = loop.flows_changed = False
    clear_chip(state)
    state.chip[0].has_side_work = program.outline[0].has_side_work
    partition_chip(state, program.partitions)
    _clear_ports(state.rings)
    _clear_ports(state.engines)


@compiled
def _reset(program: Program, state: State) -> None:
    clear_resources(program, state)
    for stamp in range(len(state.stamps)):
        state.stamps[stamp] = UNREACHED
    # Steps that wait for nothing point at the stamp after the milestones.
    state.stamps[len(program.rows) * MILESTONES] = 0.0
    for number in range(len(program.scripts)):
        state.actors[number].clock_ns, state.actors[number].moment = 0.0, NONE
        state.actors[number].step = program.scripts[number].first_step
        wake(state, number)
    _reset_workers(program, state)


@compiled
def _reset_workers(program: Program, state: State) -> None:
    hw = state.numbers[0]
    for queue in range(program.outline[0].queues):
        worker = state.workers[queue]
        worker.retired_ns = worker.work = 0.0
        worker.threshold_ns = hw.work_threshold_ns
        worker.unsubmitted = worker.unretired = program.scripts[queue].first_command
        worker.recorded = worker.retired_by = NONE
        assign_ports(program, state, queue)


@compiled
def _clear_ports(ports: Table[Port]) -> None:
    for number in range(len(ports)):
        port = ports[number]
        port.busy_ns, port.running, port.dispatching = 0.0, 0, False
        port.first = port.owner = NONE


@compiled
def _sum_up(program: Program, state: State) -> None:
    summary, outline = state.summary[0], program.outline[0]
    summary.makespan_ns = state.loop[0].last_ns
    for number in range(outline.threads):
        # Backwards, so that in a tie the critical path ends with the first thread.
        thread = state.actors[outline.queues + outline.threads - 1 - number]
        if thread.clock_ns >= summary.makespan_ns:
            summary.makespan_ns, state.loop[0].last_moment = thread.clock_ns, thread.moment
    for queue in range(outline.queues):
        first = program.scripts[queue].first_command
        if first != NONE and state.stamps[stamp_index(first, Milestone.CALLED)] >= 0:
            called_ns = state.stamps[stamp_index(first, Milestone.CALLED)]
            summary.span_ns = max(summary.span_ns, state.loop[0].last_ns - called_ns)
    summary.makespan_ns += state.loop[0].skipped_ns
    summary.span_ns += state.loop[0].skipped_ns
    for number in range(len(state.engines)):
        summary.dma_ns = max(summary.dma_ns, state.engines[number].busy_ns)
    summary.host_ns /= outline.threads
    summary.slots_ns /= state.numbers[0].compute_units
    summary.alu_ns /= state.numbers[0].compute_units


@compiled
def _verdict(program: Program, state: State) -> Verdict:
    outline = program.outline[0]
    if not state.summary[0].makespan_ns < LONGEST_NS:
        return Verdict.OUT_OF_RANGE
    if state.chip[0].kernels > 0:
        return Verdict.DEADLOCK
    for thread in range(outline.queues, outline.queues + outline.threads):
        if state.actors[thread].step != NONE:
            return Verdict.DEADLOCK
    for queue in range(outline.queues):
        if _leaves_work_undone(program, state, queue):
            return Verdict.INCOMPLETE
    return Verdict.OK


@compiled
def _leaves_work_undone(program: Program, state: State, queue: int) -> bool:
    """Unmaps, markers and barriers that are left unflushed at exit change no result."""
    row = state.workers[queue].unretired
    if row != NONE and state.actors[queue].step != NONE:
        return True
    while row != NONE:
        if state.stamps[stamp_index(row, Milestone.ENDED)] < 0:
            is_submitted = state.stamps[stamp_index(row, Milestone.SUBMITTED)] >= 0
            if is_submitted or program.rows[row].op < Op.UNMAP:
                return True
        row = program.rows[row].next_in_queue
    return False
