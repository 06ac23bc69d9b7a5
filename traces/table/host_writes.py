"""Updating `host_write_bytes` when some of a kernel's buffers turn out to be read-only."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavecast.traces.table.trace import Array, Lists, Trace, where_known


def with_host_writes(trace: Trace, before: Trace) -> Trace:
    """Scale `host_write_bytes` down by the host buffers written in *before* and not in *trace*."""
    if not trace.has("host_buffers"):
        return trace
    now, then = _written_on_host(trace), _written_on_host(before)
    share = np.divide(now, then, out=np.ones(len(trace)), where=then > 0)
    written = where_known(trace.values("host_write_bytes") * share, trace.known("host_write_bytes"))
    return trace.with_columns(host_write_bytes=written)


def _written_on_host(trace: Trace) -> Array:
    """Return for each row the total size of the host buffers in its `writes`."""
    (host_offsets, on_host), (offsets, written) = map(trace.lists, ("host_buffers", "writes"))
    names = on_host.unique()
    sizes = np.array([trace.metadata.buffers.get(name, 1) for name in names.to_pylist()])

    def numbered(offsets: Array, items: pa.Array) -> tuple[Array, Array, Array]:
        numbers = np.asarray(pc.index_in(items, names).fill_null(len(names)))
        rows = Lists(offsets, numbers).owners()
        return rows, numbers, rows * (len(names) + 1) + numbers

    rows, numbers, pairs = numbered(host_offsets, on_host)
    is_written = np.isin(pairs, numbered(offsets, written)[2])
    return np.bincount(rows[is_written], sizes[numbers[is_written]], len(trace))
