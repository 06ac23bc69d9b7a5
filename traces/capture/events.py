"""Resolving events: wait lists, polling, callbacks and user events."""

import numpy as np
import pyarrow as pa

from wavecast.traces.capture.calls import Calls
from wavecast.traces.table.ops import Op
from wavecast.traces.table.trace import Array, Lists, where_known

LEAST_WORK_NS = 1_000_000
"""Two status queries this far apart are not a polling loop: the host worked in between."""
NO_ROW = -1


def _producers(calls: Calls, users: Array, events: Array) -> Array:
    makers = calls.rows("clEnqueue", "clCreateUserEvent")
    makers = makers[calls.known("event")[makers]]
    # A call's own event may take the handle of one in its wait list.
    return calls.latest(makers, calls.numbers("event", makers), users - 1, events)


def resolve_events(calls: Calls, ops: Array) -> tuple[tuple[Array, Array], int]:
    """Return the pairs (waiting call, awaited call), and how many events have no producer."""
    users = np.flatnonzero(calls.known("wait_for") & (ops != NO_ROW))
    events = calls.lists("wait_for", users)
    owners = users[events.owners()]
    targets = _producers(calls, owners, events.items)
    found = (targets >= 0) & (ops[targets] != NO_ROW)
    idle = ops == Op.WAIT
    idle[owners[found]] = False
    ops[idle] = NO_ROW
    return (owners[found], targets[found]), int((targets < 0).sum())


def flush_for_callbacks(
    calls: Calls, ops: Array, waits: tuple[Array, Array]
) -> tuple[Array, Array]:
    """Turn the setting of a callback into a flush of its event's queue, and add it to *waits*."""
    rows = calls.rows("clSetEventCallback")
    targets = _producers(calls, rows, calls.numbers("event", rows))
    queued = (ops[targets] != NO_ROW) & np.isin(targets, calls.rows("clEnqueue"))
    ops[rows[queued]] = Op.FLUSH
    return np.append(waits[0], rows[queued]), np.append(waits[1], targets[queued])


def fold_polling(
    calls: Calls, ops: Array, waits: tuple[Array, Array]
) -> tuple[Array, tuple[Array, Array]]:
    """Turn polling loops into waits and flushes. Return each call's last call, and the waits."""
    ends, rows = np.arange(len(calls)), np.flatnonzero(calls.known("complete"))
    targets = _producers(calls, rows, calls.numbers("event", rows))
    found = (targets >= 0) & (ops[targets] != NO_ROW)
    rows, targets = rows[found], targets[found]
    if not len(rows):
        return ends, waits
    threads = calls.thread_numbers(ends)
    by_thread = np.argsort(threads, kind="stable")
    rows_before = np.empty(len(calls), np.int64)
    rows_before[by_thread] = np.cumsum(ops[by_thread] != NO_ROW)

    order = np.argsort(threads[rows], kind="stable")
    rows, targets = rows[order], targets[order]
    done = calls.numbers("complete", rows)
    # Asking again about an event known to be complete neither waits nor ends a run.
    keys, news = threads[rows].astype(np.int64) * len(calls) + targets, ~done
    news[np.flatnonzero(done)[np.unique(keys[done], return_index=True)[1]]] = True
    rows, targets, done = rows[news], targets[news], done[news]

    starts = np.ones(len(rows), bool)
    starts[1:] = done[:-1] | (np.diff(threads[rows]) != 0) | (np.diff(rows_before[rows]) != 0)
    starts[1:] |= starts[:-1] & done[1:] & (_work_between(calls, rows) > LEAST_WORK_NS)
    runs = np.cumsum(starts) - 1
    heads = np.flatnonzero(starts)
    tails = np.append(heads[1:], len(rows)) - 1
    firsts = np.sort(np.unique(runs * len(calls) + targets, return_index=True)[1])
    last = tails[runs[firsts]]
    flushes = firsts[~(done[last] & (targets[last] == targets[firsts]))]
    # A user event is in no queue, so asking about it flushes nothing.
    flushes = flushes[~np.isin(targets[flushes], calls.rows("clCreateUserEvent"))]
    np.maximum.at(heads, runs[flushes], flushes + 1)
    heads, tails = heads[done[tails]], tails[done[tails]]
    ops[rows[flushes]], ops[rows[heads]], ends[rows[heads]] = Op.FLUSH, Op.WAIT, rows[tails]
    owners = np.concatenate([waits[0], rows[flushes], rows[heads]])
    return ends, (owners, np.concatenate([waits[1], targets[flushes], targets[tails]]))


def _work_between(calls: Calls, rows: Array) -> Array:
    if "host_ns" in calls.columns:
        return np.diff(calls.running_total(calls.numbers("host_ns", np.arange(len(calls))))[rows])
    starts_ns = calls.numbers("call_start_ns", rows[1:])
    return np.asarray(starts_ns - calls.numbers("call_end_ns", rows[:-1]))


def event_columns(calls: Calls, rows: Array, waits: tuple[Array, Array]) -> dict[str, pa.Array]:
    ids = np.full(len(calls) + 1, -1)
    ids[rows] = np.arange(len(rows))
    setters, signals = calls.rows("clSetUserEventStatus"), np.full(len(rows), -1)
    signals[ids[setters]] = ids[_producers(calls, setters, calls.numbers("event", setters))]
    wait_for = Lists.of_pairs(len(rows), ids[waits[0]], ids[waits[1]])
    return {"wait_for": wait_for.to_arrow(), "signals": where_known(signals, signals >= 0)}
