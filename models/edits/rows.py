"""Changing, adding and removing the rows of a program. Rows that stay keep their ids."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavecast.models.replay.windows import unused_ids
from wavecast.traces.base.errors import InputError
from wavecast.traces.table.checks import check_row_count
from wavecast.traces.table.masks import in_queue
from wavecast.traces.table.ops import Op
from wavecast.traces.table.schema import COLUMNS
from wavecast.traces.table.searches import next_marked
from wavecast.traces.table.trace import Array, Origin, Trace, to_column


class Declined(InputError):  # noqa: N818 (declining is an answer, and no fault of the trace)
    """An edit cannot be made. The message says why, and what would let it proceed."""


def declined(trace: Trace, key: str, cause: str) -> Declined:
    return Declined(f"{trace.origin.name}, edit {key}: {cause}")


def put(trace: Trace, where: Array, **changed: Any) -> Trace:
    """Set columns in the rows that *where* marks, each from one value or from a whole column."""
    if not where.any():
        return trace
    mask, columns = pa.array(where), {}
    for name, values in changed.items():
        if isinstance(values, np.ndarray | pa.Array):
            columns[name] = pc.if_else(mask, to_column(name, values), trace.column(name))
        elif values is not None or trace.has(name):
            columns[name] = pc.if_else(mask, pa.scalar(values, COLUMNS[name]), trace.column(name))
    return trace.with_columns(**columns)


def with_new_rows(trace: Trace, places: Array, like: Array, copies: bool) -> tuple[Trace, Array]:
    """Insert a row before each of the rows *places*, modelled on the matching row of *like*.

    It is a whole copy if *copies* is set, and else has only the thread, queue, context and region.
    Return the trace and, for each of its rows, the index in *places*, or -1 for an old row.
    """
    size = len(trace)
    check_row_count(size + len(places), f"{trace.origin.name}, edited")
    order = np.argsort(np.concatenate([places, np.arange(size)]), kind="stable")
    is_new, sources = order < len(places), np.concatenate([like, np.arange(size)])[order]
    alike = pa.array(sources)
    own = alike if copies else pa.array(sources, mask=is_new)
    columns = {
        name: column.take(alike if name in ("thread", "queue", "context", "region") else own)
        for name, column in trace.columns.items()
        if name != "id"
    }
    ids = trace.ids[sources]
    ids[is_new] = unused_ids(trace.ids, len(places))
    columns["id"] = pa.array(ids)
    return Trace(columns, trace.metadata, Origin(trace.origin.name)), np.where(is_new, order, -1)


def flushed_after(trace: Trace, commands: Array) -> Trace:
    """Add a flush after each of the marked *commands* that is not submitted there already."""
    queues = trace.values("queue")
    submits = (trace.ops == Op.FLUSH) | (trace.ops == Op.FINISH)
    same = (np.diff(queues) == 0) & (np.diff(trace.values("thread")) == 0)
    done = np.append(submits[1:] & same, False) | trace.values("blocking")
    rows = np.flatnonzero(commands & in_queue(trace) & ~done & ~trace.values("from_device"))
    if not len(rows) or trace.metadata.api != "opencl":  # Streams need no flush.
        return trace
    trace, new = with_new_rows(trace, rows + 1, rows, copies=False)
    return put(trace, new >= 0, op="flush")


def without(trace: Trace, dropped: Array) -> Trace:
    """Drop calls from a program of one thread. The host's time before them goes to the next."""
    if not dropped.any():
        return trace
    if trace.has("lead_ns"):
        heirs = np.minimum(next_marked(~dropped), np.flatnonzero(~dropped)[-1])
        lead_ns = np.zeros(len(trace), np.int64)
        np.add.at(lead_ns, heirs, trace.values("lead_ns"))
        trace = put(trace, lead_ns > 0, lead_ns=lead_ns)
    return trace.take(np.flatnonzero(~dropped))


def with_buffers(trace: Trace, rows: Array, written: Array, codes: Array, names: pa.Array) -> Trace:
    """Return the trace with new `reads` and `writes`: each of *rows* uses `names[code]`."""
    columns = {
        column: name_lists(rows[side], names.take(codes[side]), trace.known(column))
        for column, side in (("reads", ~written), ("writes", written))
    }
    return trace.with_columns(**columns)


def name_lists(rows: Array, names: pa.Array, known: Array) -> pa.Array:
    """Return a column that has each of *names* in its row. *rows* are in order."""
    offsets = pa.array(np.searchsorted(rows, np.arange(len(known) + 1)), pa.int32())
    return pa.ListArray.from_arrays(offsets, names, COLUMNS["reads"], mask=pa.array(~known))
