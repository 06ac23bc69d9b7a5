"""Checking that a trace's values are in range and that its rows agree with each other."""

from collections.abc import Callable

import numpy as np

from wavecast.traces.base.errors import InputError
from wavecast.traces.table.ops import Op
from wavecast.traces.table.schema import (
    AMOUNT,
    COLUMNS,
    MAY_BE_NEGATIVE,
    MOST_QUEUES,
    MOST_ROWS,
    WHOLE,
)
from wavecast.traces.table.trace import Array, Trace

# Both keep the engine's floating-point arithmetic exact enough, and finite.
MOST_WORK = 1e24
MOST_WHOLE = 10**15


def check_row_count(rows: int, source: str) -> None:
    if rows > MOST_ROWS:
        raise InputError(f"{source}: {rows:,} rows is past the limit of {MOST_ROWS:,} rows")


def check(trace: Trace) -> Trace:
    """Return *trace* with missing ids filled in. Raise InputError at the first fault."""
    check_row_count(len(trace), trace.origin.name)
    if not len(trace):
        raise InputError(f"{trace.origin.name}: the trace has no rows")
    refuse(trace, ~trace.known("op"), "op", lambda _: "is empty; every row needs an op")
    if trace.has("id") and trace.columns["id"].null_count:
        filled = np.where(trace.known("id"), trace.values("id"), np.arange(len(trace)))
        trace = trace.with_columns(id=filled)
    for step in (_check_ranges, _check_ids, _check_waits, _check_user_events, _check_times):
        step(trace)
    return trace


def refuse(trace: Trace, wrong: Array, column: str, cause: Callable[[object], str]) -> None:
    """Raise InputError at the first row in the mask *wrong*. *cause* gets the cell's value."""
    if wrong.any():
        row = int(wrong.argmax())
        raise trace.origin.error(row, column, cause(trace.column(column)[row].as_py()))


def _check_ranges(trace: Trace) -> None:
    for name in trace.columns:
        if COLUMNS[name] in (WHOLE, AMOUNT) and name not in MAY_BE_NEGATIVE:
            values = trace.values(name)
            most = MOST_WHOLE if COLUMNS[name] == WHOLE else MOST_WORK
            refuse(trace, values < 0, name, lambda value: f"{value} is negative")
            refuse(trace, values > most, name, lambda value: f"{value} is too large")
    for name in ("work_items", "group_size"):
        empty = (trace.values(name, 1) == 0) & (trace.ops == Op.KERNEL)
        refuse(trace, empty, name, lambda _: "0 launches nothing; leave it empty if it is unknown")
    refuse(
        trace,
        trace.values("queue") >= MOST_QUEUES,
        "queue",
        lambda value: f"{value} is past the limit of {MOST_QUEUES:,} queues, numbered from 0",
    )


def _check_ids(trace: Trace) -> None:
    if trace.has("id"):
        repeated = trace.rows_of(trace.columns["id"]) != np.arange(len(trace))
        refuse(trace, repeated, "id", lambda value: f"duplicate id {value}")


def _check_waits(trace: Trace) -> None:
    owners, targets = trace.waits.owners(), trace.waits.items
    has_no_event = np.isin(trace.ops[targets], (Op.FLUSH, Op.FINISH, Op.WAIT))
    faults = {
        "which no row has": targets < 0,
        "which is not earlier; a row can wait only for rows before it": targets >= owners,
        "which is not a command and has no event": has_no_event,
    }
    for cause, wrong in faults.items():
        if wrong.any():
            index = int(wrong.argmax())
            target = trace.lists("wait_for")[1][index].as_py()
            raise trace.origin.error(owners[index], "wait_for", f"waits for id {target}, {cause}")
    idle = (trace.ops == Op.WAIT) & (np.diff(trace.waits.offsets) == 0)
    refuse(trace, idle, "wait_for", lambda _: "is empty; a `wait` needs ids to wait for")


def _check_user_events(trace: Trace) -> None:
    is_event = trace.values("user_event")
    misplaced = is_event & (trace.ops != Op.MARKER)
    refuse(trace, misplaced, "user_event", lambda _: "only a `marker` can be a user event")
    if not trace.has("signals"):
        return
    signals, rows = trace.known("signals"), np.arange(len(trace))
    targets = trace.rows_of(trace.columns["signals"])
    not_host = signals & (trace.ops != Op.HOST)
    refuse(trace, not_host, "signals", lambda _: "only a `host` row can set a user event")
    wrong = signals & ((targets < 0) | (targets >= rows) | ~is_event[targets])
    refuse(trace, wrong, "signals", lambda value: f"id {value} is not an earlier user event")
    again = signals.copy()
    again[rows[signals][np.unique(targets[signals], return_index=True)[1]]] = False
    refuse(trace, again, "signals", lambda value: f"user event {value} is set a second time")


def _check_times(trace: Trace) -> None:
    for start, end in (("call_start_ns", "call_end_ns"), ("start_ns", "end_ns")):
        if trace.has(start) and trace.has(end):
            both = trace.known(start) & trace.known(end)
            backwards = both & (trace.values(end) < trace.values(start))
            refuse(trace, backwards, end, lambda value: f"{value} is before its start")
