"""Changing the kind of host memory that transfers use."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavecast.models.edits.rows import declined, name_lists, put
from wavecast.models.hardware.machine import Machine
from wavecast.traces.table import masks
from wavecast.traces.table.buffers import BufferUses, buffer_uses, knows_buffers
from wavecast.traces.table.ops import HOST_MEMORY_NAMES, HostMemory, Op
from wavecast.traces.table.searches import marked
from wavecast.traces.table.trace import Array, Lists, Trace

IN_PLACE = (
    "Assumes that the host makes and uses the data in the new memory, with no extra copy, and "
    "that allocating it and touching it first take no extra time."
)
ONE_PASS = "Assumes that a kernel passes once over each zero-copy buffer that it names."


def change_host_memory(trace: Trace, kind: str, source: Machine | None) -> Trace:
    code, old = HOST_MEMORY_NAMES.index(kind), trace.host_memories
    transfers = masks.is_transfer(trace)
    # A zero-copy buffer has no transfer to pin, and a duration alone cannot be worked out anew.
    changed = transfers & (old != code) & (old != HostMemory.ZERO_COPY)
    if trace.metadata.api != "opencl" and (changed & ~trace.known("host_memory")).any():
        changed &= trace.known("host_memory")
        trace = trace.with_notes("Transfers keep their host memory where its kind is unknown.")
    unsized = changed & ~trace.known("bytes")
    changed &= ~unsized
    if (unsized & trace.known("solo_ns")).any():
        trace = trace.with_notes("Transfers that give no `bytes` keep their host memory.")
    if not changed.any():
        return trace
    edited = put(trace, changed, host_memory=kind, solo_ns=None)
    if code == HostMemory.PAGEABLE:
        return edited
    if code == HostMemory.ZERO_COPY:
        return _zero_copy(edited, changed).with_notes(IN_PLACE, ONE_PASS)
    if source is not None:
        device = source.device.values
        link_ns = np.rint(device.transfer_setup_ns + trace.values("bytes") / device.link_gb_s)
        # What a measured transfer took beyond the link was the host's, and goes.
        solo_ns = np.minimum(trace.values("solo_ns"), link_ns.astype(np.int64))
        edited = put(edited, changed & trace.known("solo_ns"), solo_ns=solo_ns)
    return edited.with_notes(IN_PLACE)


def _zero_copy(trace: Trace, changed: Array) -> Trace:
    """Map a buffer in place of its first upload and last download. The others stay as copies."""
    kernels, uses, size = trace.ops == Op.KERNEL, buffer_uses(trace), len(trace)
    if (unknown := (kernels | changed) & ~knows_buffers(trace)).any():
        row = trace.label(int(unknown.argmax()))
        cause = f"{row} does not say which buffers it uses; give `reads` and `writes`"
        raise declined(trace, "host_memory", cause)
    first, last_write = np.full(len(uses.names), size), np.full(len(uses.names), -1)
    np.minimum.at(first, uses.buffers, uses.rows)
    np.maximum.at(last_write, uses.buffers[uses.written], uses.rows[uses.written])
    used_before = marked(size, uses.rows[first[uses.buffers] < uses.rows])
    written_later = marked(size, uses.rows[last_write[uses.buffers] > uses.rows])
    trace = put(trace, changed & (trace.ops == Op.WRITE) & ~used_before, op="unmap")
    trace = put(trace, changed & (trace.ops == Op.READ) & ~written_later, op="map")
    trace = _with_added_traffic(trace, changed, uses)
    return put(trace, kernels & trace.known("solo_ns"), bus_unmeasured=True)


def _with_added_traffic(trace: Trace, changed: Array, uses: BufferUses) -> Trace:
    """Add a pass over each newly zero-copy buffer to the kernels that state their host traffic.

    Lowering works the traffic out only for kernels that state none.
    """
    kernels, on_host = trace.ops == Op.KERNEL, trace.host_memories == HostMemory.ZERO_COPY
    offsets, listed = trace.lists("host_buffers")
    sizes = np.zeros(len(uses.names))
    np.maximum.at(sizes, uses.buffers, (trace.values("bytes") * changed)[uses.rows])
    # The stated traffic includes the buffers that were in host memory before.
    sizes[uses.buffers[(on_host & ~changed & ~kernels)[uses.rows]]] = 0
    sizes[np.asarray(pc.is_in(uses.names, listed))] = 0
    added = kernels[uses.rows] & (sizes[uses.buffers] > 0)
    # A kernel that is marked `zero_copy` reads its `bytes` from the host, or else everything.
    by_bytes = kernels & on_host & (trace.known("bytes") | ~trace.known("dram_bytes"))
    unstated = by_bytes & ~trace.known("host_read_bytes")
    trace = put(trace, unstated, host_read_bytes=trace.values("bytes").astype(float))
    for name, side in (("host_read_bytes", ~uses.written), ("host_write_bytes", uses.written)):
        passed = np.bincount(uses.rows, sizes[uses.buffers] * side, len(trace))
        trace = put(trace, kernels & trace.known(name), **{name: trace.values(name) + passed})
    rows, buffers = np.unique([uses.rows[added], uses.buffers[added]], axis=1)
    owners = np.append(Lists(offsets, offsets).owners(), rows)
    names = pa.concat_arrays([listed, uses.names.take(buffers)])
    by_row = np.argsort(owners, kind="stable")
    lists = name_lists(owners[by_row], names.take(by_row), trace.known("host_buffers"))
    gains = marked(len(trace), rows)
    trace = put(trace, gains & trace.known("host_buffers"), host_buffers=lists)
    # The new buffers are cacheable, so an APU reaches them over its slower, coherent bus.
    return put(trace, gains, uncached=None)
