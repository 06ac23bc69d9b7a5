"""Laying out a synthetic trace from a few kinds of call, with array operations."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavecast.traces.table.schema import MOST_ROWS, TEXT, rows_to_columns
from wavecast.traces.table.trace import Array, Lists, Trace

Call = Mapping[str, Any]

FLUSH: Call = {"op": "flush"}
FINISH: Call = {"op": "finish"}


def check_rows(rows: int) -> None:
    if rows > MOST_ROWS:
        raise ValueError(f"{rows:,} rows is past the limit of {MOST_ROWS:,} rows")


def lay_out(
    calls: Sequence[Call],
    kinds: Array,
    queues: Array,
    *,
    copies: Array | None = None,
    awaited: Array | None = None,
    finish: bool = True,
) -> Trace:
    """Return the trace whose row *i* is `calls[kinds[i]]` on `queues[i]`.

    `copies[i]` is appended to the row's buffer names, and the row waits for row `awaited[i]`
    unless that is negative. With *finish*, every queue is flushed and then finished at the end.
    """
    used = np.arange(queues.max() + 1 if finish else 0)
    ending = np.repeat([len(calls), len(calls) + 1], len(used))
    calls, kinds = [*calls, FLUSH, FINISH], np.concatenate([kinds, ending])
    order = pa.array(kinds)
    columns = {name: column.take(order) for name, column in rows_to_columns(calls).items()}
    columns["queue"] = pa.array(np.concatenate([queues, used, used]).astype(np.int64))
    if copies is not None:
        numbers = pa.array(copies).cast(TEXT)
        columns |= {name: _numbered(columns[name], numbers) for name in ("reads", "writes")}
    if awaited is not None:
        waiting = np.flatnonzero(awaited >= 0)
        columns["wait_for"] = Lists.of_pairs(len(kinds), waiting, awaited[waiting]).to_arrow()
    return Trace(columns)


def _numbered(buffers: pa.Array, numbers: pa.Array) -> pa.Array:
    suffixes = numbers.take(pc.list_parent_indices(buffers))
    names = pc.binary_join_element_wise(buffers.flatten(), suffixes, pa.scalar("", TEXT))
    return pa.ListArray.from_arrays(buffers.offsets, names, mask=buffers.is_null())
