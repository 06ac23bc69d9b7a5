"""Spreading a program over queues, and flushing them."""

import numpy as np

from wavecast.models.analysis import order
from wavecast.models.analysis.order import Hazards
from wavecast.models.edits.rows import flushed_after, put, with_new_rows
from wavecast.traces.table.buffers import knows_buffers
from wavecast.traces.table.masks import in_queue
from wavecast.traces.table.ops import LAST_TRANSFER, Op
from wavecast.traces.table.searches import distinct, first_of_queue, marked
from wavecast.traces.table.trace import Array, Trace
from wavecast.traces.table.waits import waiting_also

SEPARATE_MEMORY = (
    "Assumes that buffers with different names do not overlap, nor does the host memory that they "
    "are transferred to or from."
)


def flush(trace: Trace) -> Trace:
    return flushed_after(trace, trace.is_command)


def spread(trace: Trace, count: int) -> Trace:
    """Assign independent chains of commands to *count* in-order queues, round robin."""
    used, strict = _used(trace), _is_strict(trace)
    if len(used) in (0, count):
        return trace
    merges = count < len(used) and (count == 1 or strict.any())
    if cause := _obstacle(trace) or (None if merges else _unknown_order(trace, used, strict)):
        return trace.with_notes(f"The queues are left as they are: {cause}.")
    if merges:
        # Merging queues only adds order.
        return _submitted(_moved(trace, np.searchsorted(used, trace.values("queue")) % count))
    shared = order.buffer_hazards(trace)
    chains = _chains(shared, _works(trace) & ~strict, _is_download(trace))
    if not chains.any() and len(used) == 1:
        return trace.with_notes("The queue is left as it is: its commands form a single chain.")
    return _reassigned(trace, chains % count, shared, strict).with_notes(SEPARATE_MEMORY)


def stage(trace: Trace) -> Trace:
    """Give uploads, downloads and the rest a queue each, in that order.

    The first two then differ in parity, so on GCN each direction has a DMA engine to itself.
    """
    is_upload = (trace.ops == Op.WRITE) | (trace.ops == Op.UNMAP)
    stages = np.where(is_upload, 0, np.where(_is_download(trace), 1, 2))
    found, strict = distinct(stages[_works(trace)]), _is_strict(trace)
    if len(found) < 2:
        return trace
    if cause := _obstacle(trace) or _unknown_order(trace, _used(trace), strict):
        return trace.with_notes(f"The queues are left as they are: {cause}.")
    new = np.minimum(np.searchsorted(found, stages), len(found) - 1)
    return _reassigned(trace, new, order.buffer_hazards(trace), strict).with_notes(SEPARATE_MEMORY)


def _used(trace: Trace) -> Array:
    return np.flatnonzero(np.bincount(trace.values("queue")[in_queue(trace)]))


def _works(trace: Trace) -> Array:
    return np.asarray(in_queue(trace) & (trace.ops <= LAST_TRANSFER))


def _is_download(trace: Trace) -> Array:
    return np.asarray((trace.ops == Op.READ) | (trace.ops == Op.MAP))


def _is_strict(trace: Trace) -> Array:
    """Return the commands that must keep their order with all others."""
    # Kernels that spin may rely on having the GPU to themselves.
    return np.asarray(_works(trace) & (~knows_buffers(trace) | trace.known("group_wait")))


def _obstacle(trace: Trace) -> str | None:
    contexts = np.ptp(trace.values("context")[in_queue(trace)]) > 0
    cause = order.obstacle(trace) or ("several contexts" if contexts else None)
    return cause and f"the program has {cause}"


def _unknown_order(trace: Trace, used: Array, strict: Array) -> str | None:
    if (strict == _works(trace)).all() or (len(used) > 1 and strict.any()):
        return (
            "commands that do not say which buffers they use must keep their order. "
            "Give `reads` and `writes` to spread them"
        )
    return None


def _chains(shared: Hazards, movable: Array, is_download: Array) -> Array:
    """Return each command's chain. It joins that of the first command that uses its result."""
    size = len(movable)
    links = shared.consumes & movable[shared.later] & movable[shared.earlier]
    later, earlier, rows = shared.later[links], shared.earlier[links], np.arange(size)
    leader, producer = np.full(size, size), np.full(size, -1)
    np.minimum.at(leader, earlier, later)
    np.maximum.at(producer, later, earlier)
    # A second download of a kernel's results has no chain of its own.
    alone = (leader == size) & ~marked(size + 1, leader)[:-1] & (producer >= 0)
    alone &= is_download
    leader = np.where(leader < size, leader, rows)
    leader[alone] = producer[alone]
    while not np.array_equal(further := leader[leader], leader):
        leader = further
    return np.where(movable, np.cumsum(movable & (leader == rows))[leader] - 1, 0)


def _reassigned(trace: Trace, new: Array, shared: Hazards, strict: Array) -> Trace:
    rows = np.flatnonzero(in_queue(trace))
    whole = order.hazards(rows, np.zeros(len(rows), np.int8), strict[rows])
    fenced, awaited = _fences(trace)
    uploads, downloads = order.results_sent(trace)
    later = np.concatenate([shared.later, whole.later, fenced, uploads])
    earlier = np.concatenate([shared.earlier, whole.earlier, awaited, downloads])
    new = np.where(in_queue(trace), new, -1)
    needed = (new[later] != new[earlier]) & (order.seen_at(trace)[earlier] >= later)
    later, earlier = later[needed], earlier[needed]
    latest = latest_of_each(later * (new.max() + 2) + new[earlier], earlier)
    return _submitted(_moved(waiting_also(trace, later[latest], earlier[latest]), new))


def _fences(trace: Trace) -> tuple[Array, Array]:
    """Return (fence, earlier command) pairs, which must keep their order on separate queues.

    A fence is a marker, or a command that the host or another queue waits for. In an in-order
    queue its end means that all earlier commands have ended.
    """
    size, queued = len(trace), in_queue(trace)
    owners, events, queues = trace.waits.owners(), trace.waits.items, trace.values("queue")
    looked_at = events[~queued[owners] | (queues[owners] != queues[events])]
    fence = marked(size, looked_at) | trace.values("blocking") | (trace.ops > LAST_TRANSFER)
    following = _next_in_queue(trace, fence & queued)
    rows = np.flatnonzero(queued & (following < size))
    return following[rows], rows


def _next_in_queue(trace: Trace, marks: Array) -> Array:
    """Return for each row the first later one that is marked and of its queue, or len(trace)."""
    queues, size = trace.values("queue"), len(trace)
    return first_of_queue(size, np.flatnonzero(marks), queues[marks], np.arange(size) + 1, queues)


def latest_of_each(keys: Array, rows: Array) -> Array:
    """Return the index of the largest of *rows* for each distinct key."""
    # The keys are nearly in order, which a stable sort of one column makes use of.
    places = np.argsort(keys * (rows.max(initial=0) + 1) + rows, kind="stable")
    return np.asarray(places[np.diff(keys[places], append=-2) != 0])


def _moved(trace: Trace, new: Array) -> Trace:
    """Move commands to their *new* queues. A finish is repeated for each queue that they go to."""
    size, queued = len(trace), in_queue(trace)
    finishes, last = (
        _next_in_queue(trace, trace.ops == Op.FINISH),
        order.last_in_queue(trace, queued),
    )
    queues = np.where(queued, new, np.where(last >= 0, new[last], 0))
    rows, count = np.flatnonzero(queued & (finishes < size)), queues.max() + 1
    rows = rows[queues[rows] != queues[finishes[rows]]]
    calls, others = np.divmod(distinct(finishes[rows] * count + queues[rows]), count)
    trace = trace.with_columns(queue=queues, out_of_order=None, priority=None, ring=None)
    if not len(calls):
        return trace
    trace, added = with_new_rows(trace, calls + 1, calls, copies=False)
    return put(trace, added >= 0, op="finish", queue=others[added])


def _submitted(trace: Trace) -> Trace:
    """Flush what another queue waits for, and every queue before the host waits or works."""
    queues, rows = trace.values("queue"), np.flatnonzero(in_queue(trace))
    crossing = order.waits_across_queues(trace)[1]
    pauses = ~trace.is_command | np.roll(trace.values("blocking"), 1)
    stretch = np.cumsum(pauses | order.follows_host_work(trace))
    lasts = rows[latest_of_each(stretch[rows] * (queues.max() + 1) + queues[rows], rows)]
    return flushed_after(trace, marked(len(trace), np.append(crossing, lasts)))
