"""Which rows use which buffers."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from wavecast.traces.table.ops import LAST_TRANSFER, HostMemory, Op
from wavecast.traces.table.trace import Array, Lists, Trace, release_arrow_memory


class BufferUses(NamedTuple):
    """One entry for each buffer name in `reads` or `writes`, in the order of the rows."""

    rows: Array
    buffers: Array
    written: Array
    names: pa.Array


def buffer_uses(trace: Trace) -> BufferUses:
    (read_offsets, reads), (write_offsets, writes) = trace.lists("reads"), trace.lists("writes")
    encoded = pa.concat_arrays([reads, writes]).dictionary_encode()
    buffers = np.asarray(encoded.indices).astype(np.int64)
    rows = np.concatenate([Lists(each, buffers).owners() for each in (read_offsets, write_offsets)])
    order = np.argsort(rows, kind="stable")
    release_arrow_memory(len(rows))
    return BufferUses(rows[order], buffers[order], order >= len(reads), encoded.dictionary)


def knows_buffers(trace: Trace) -> Array:
    """Return the rows whose buffers are all known. A transfer or fill needs only one list."""
    reads, writes = trace.known("reads"), trace.known("writes")
    one_sided = (trace.ops >= Op.FILL) & (trace.ops <= LAST_TRANSFER)
    if not (one_sided & (reads != writes)).any():
        return np.asarray(reads & writes)
    named = np.diff(trace.lists("reads")[0]) + np.diff(trace.lists("writes")[0]) > 0
    return np.asarray((reads & writes) | (one_sided & named))


def footprint_bytes(trace: Trace, uses: BufferUses) -> float:
    """Return the least device memory that the program needs at once.

    A buffer lives from its first use to its last, and is as large as its largest transfer.
    """
    if not len(uses.rows):
        return 0.0
    on_device = (trace.ops != Op.KERNEL) & (trace.host_memories != HostMemory.ZERO_COPY)
    # A transfer that names several buffers says nothing of the size of each.
    exact = (np.bincount(uses.rows, minlength=len(trace)) == 1) | (trace.ops == Op.COPY)
    sizes, first, last = np.zeros((3, len(uses.names)), np.int64)
    np.maximum.at(sizes, uses.buffers, (trace.values("bytes") * (on_device & exact))[uses.rows])
    first[uses.buffers[::-1]], last[uses.buffers] = uses.rows[::-1], uses.rows
    changes = np.bincount(first, sizes, len(trace) + 1) - np.bincount(
        last + 1, sizes, len(trace) + 1
    )
    return float(np.cumsum(changes).max())
