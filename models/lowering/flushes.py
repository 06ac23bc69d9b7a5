"""When a queue's batch is closed and submitted.

A wait goes through its events in turn, and submits an event's queue only when it gets there. So
two unflushed queues run one after the other (AMD's cl_event.cpp and command.cpp).
"""

from wavecast.models.compiled.compiler import compiled
from wavecast.models.compiled.records import NONE
from wavecast.models.lowering.program import AT_ONCE, Action, Milestone, flush_stamp
from wavecast.models.lowering.scripts import Draft, act, add_step, wait


@compiled
def flush(draft: Draft, worker: int, row: int) -> None:
    """Submit what a queue holds when *row* is called, and close its batch."""
    settle_flush(draft, worker, row)
    if draft.queues[worker].command > draft.queues[worker].closed:
        _kick(draft, worker, row)
        _close_batch(draft, worker)


@compiled
def flush_event(draft: Draft, event: int, row: int, waiter: int) -> None:
    """Flush an event's queue when the actor *waiter* gets to it. NONE means at *row*'s call."""
    if not draft.calls[event].is_command:
        return
    worker = draft.rows[event].queue
    queue = draft.queues[worker]
    if event <= queue.closed:
        is_pending = queue.flusher != NONE and draft.calls[event].batch_end == queue.closed
        if is_pending and not _same_waiter(draft, queue.flusher, row):
            settle_flush(draft, worker, row)
    elif waiter == NONE:
        flush(draft, worker, row)
    else:
        settle_flush(draft, worker, row)
        act(draft, waiter, Action.FLUSH, queue.command)
        queue.flusher, draft.outline[0].stamps = row, flush_stamp(len(draft.rows), len(draft.rows))
        _close_batch(draft, worker)


@compiled
def settle_flush(draft: Draft, worker: int, row: int) -> None:
    """Write the step for a wait's flush, now that *row* needs the queue. NONE is the program's end.

    A worker takes its steps in order, so it must not stand waiting for that flush while *row* may
    already have been called. In that case the batch is submitted at the call of the wait.
    """
    queue = draft.queues[worker]
    if queue.flusher == NONE:
        return
    if row == NONE or _is_over_before(draft, queue.flusher, row):
        add_step(draft, worker, flush_stamp(len(draft.rows), queue.closed), AT_ONCE)
        act(draft, worker, Action.KICK, queue.closed)
    else:
        _kick(draft, worker, queue.flusher)
    queue.flusher = NONE


@compiled
def _same_waiter(draft: Draft, row: int, other: int) -> bool:
    """Return whether one actor goes through both wait lists: a queue's worker, or a thread."""
    if draft.calls[row].is_command:
        return draft.calls[other].is_command and draft.rows[row].queue == draft.rows[other].queue
    return draft.calls[row].thread == draft.calls[other].thread


@compiled
def _is_over_before(draft: Draft, waiting: int, row: int) -> bool:
    """Return whether the wait of row *waiting* is sure to be over when *row* is called."""
    if draft.calls[waiting].is_command:
        is_awaited = draft.queues[draft.rows[waiting].queue].awaited >= waiting
        return is_awaited and draft.outline[0].threads == 1
    return draft.calls[waiting].thread == draft.calls[row].thread


@compiled
def _kick(draft: Draft, worker: int, row: int) -> None:
    wait(draft, worker, row, Milestone.CALLED, AT_ONCE)
    act(draft, worker, Action.KICK, row)


@compiled
def _close_batch(draft: Draft, worker: int) -> None:
    queue = draft.queues[worker]
    command = queue.command
    while command > queue.closed:
        draft.calls[command].batch_end = queue.command
        command = draft.calls[command].previous
    queue.closed = queue.command
