"""The builder's account of memory: buffer names, kernel arguments, maps and pinned pointers."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavecast.traces.calls import Calls
from wavecast.traces.ops import HOST_MEMORY_NAMES, HostMemory, Op
from wavecast.traces.schema import NAMES, TEXT
from wavecast.traces.table import Array, Lists, to_column

CREATORS = ("clCreateBuffer", "clCreateSubBuffer", "clCreateImage", "clCreatePipe", "clCreateFrom")
NO_BUFFER, UNKNOWN = -1, -2
MOST_ARGUMENTS = 1024


class Uses(NamedTuple):
    """Buffers by number, each with the row of the trace that uses it."""

    owners: Array
    buffers: Array


class Buffers:
    """Every memory object, numbered in order of creation. A sub-buffer stands for its parent."""

    def __init__(self, calls: Calls, argument_bits: int) -> None:
        self.calls, self.mask = calls, np.uint64(2**argument_bits - 1)
        created = calls.rows(*CREATORS)
        created = created[calls.known("buffer")[created]]
        commands = calls.rows("clEnqueue")
        users = np.tile(commands, 2)
        used = np.concatenate([calls.numbers(name, commands) for name in ("buffer", "source")])
        made = calls.numbers("buffer", created)
        unseen = np.unique(used[(used != 0) & (calls.latest(created, made, users, used) < 0)])
        self.all_seen = len(created) > 0 and not len(unseen)
        # Creations take the first numbers, then the buffers that were only ever used.
        self.created, self.made, self.unseen = created, made, unseen
        self.roots = np.arange(len(created) + len(unseen))
        for child in np.flatnonzero(calls.known("source")[created]):
            row = created[child : child + 1]
            parent = self.find(row, calls.numbers("source", row))[0]
            self.roots[child] = parent if parent >= 0 else child
        self.names = pa.array([*(f"buffer{n}" for n in range(len(self.roots))), "_"], TEXT)

    def find(self, users: Array, used: Array, shortened: bool = False) -> Array:
        """Return the number of the buffer behind each handle, or NO_BUFFER."""
        made = self.made & self.mask if shortened else self.made
        rows = self.calls.latest(self.created, made, users, used & self.mask if shortened else used)
        numbers = np.where(rows >= 0, np.searchsorted(self.created, rows), NO_BUFFER)
        unseen = (rows < 0) & np.isin(used, self.unseen)
        numbers[unseen] = len(self.created) + np.searchsorted(self.unseen, used[unseen])
        return np.asarray(np.append(self.roots, NO_BUFFER)[numbers])

    def of(self, rows: Array, field: str = "buffer") -> Array:
        return self.find(rows, self.calls.numbers(field, rows))

    def flagged(self, numbers: Array, pattern: str) -> Array:
        flags = np.zeros(len(self.roots) + 2, bool)
        flags[: len(self.created)] = self.calls.flagged(self.created, pattern)
        return np.asarray(flags[numbers])

    def sizes(self) -> dict[str, int]:
        sizes = enumerate(self.calls.take("bytes", self.created).to_pylist())
        return {f"buffer{n}": size for n, size in sizes if size and self.roots[n] == n}

    def to_column(self, uses: Uses, known: Array) -> pa.Array:
        keep = known[uses.owners]
        lists = Lists.of_pairs(len(known), uses.owners[keep], uses.buffers[keep])
        names = self.names.take(np.where(lists.items < 0, len(self.roots), lists.items))
        offsets = pa.array(lists.offsets, pa.int32())
        return pa.ListArray.from_arrays(offsets, names, NAMES, mask=pa.array(~known))


def access_columns(buffers: Buffers, rows: Array, ops: Array) -> dict[str, pa.Array]:
    """Return `arguments`, `reads` and `writes` for the calls *rows*."""
    calls, launches = buffers.calls, np.flatnonzero(ops == Op.KERNEL)
    is_given = calls.known("arguments")[rows[launches]]
    given, read_only = _given_arguments(buffers, rows, launches[is_given])
    bound = _bound_arguments(buffers, rows, launches[~is_given])
    arguments = _joined(given, bound)
    listed = np.zeros(len(rows), bool)
    listed[launches[is_given]] = listed[bound.owners] = True
    listed[arguments.owners[arguments.buffers == UNKNOWN]] = False
    written = ~buffers.flagged(arguments.buffers, "CL_MEM_READ_ONLY")
    written[: len(read_only)] &= ~read_only

    moves = np.flatnonzero((ops >= Op.COPY) & (ops <= Op.UNMAP))
    target, source = buffers.of(rows[moves]), buffers.of(rows[moves], "source")
    outward = np.isin(ops[moves], (Op.READ, Op.MAP))
    known = listed.copy()
    known[moves] = (target >= 0) & ((ops[moves] != Op.COPY) | (source >= 0))
    reads = _joined(arguments, Uses(moves, np.where(outward, target, source)))
    writes = _joined(
        Uses(arguments.owners[written], arguments.buffers[written]),
        Uses(moves[~outward], target[~outward]),
    )
    return {
        "arguments": buffers.to_column(arguments, listed),
        "reads": buffers.to_column(_distinct(reads), known),
        "writes": buffers.to_column(_distinct(writes), known),
    }


def _joined(first: Uses, second: Uses) -> Uses:
    return Uses(*(np.concatenate(pair) for pair in zip(first, second, strict=True)))


def _distinct(uses: Uses) -> Uses:
    keys = np.sort((uses.owners << 32 | uses.buffers)[uses.buffers >= 0])
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return Uses(keys >> 32, keys & 0xFFFFFFFF)


def _given_arguments(buffers: Buffers, rows: Array, launches: Array) -> tuple[Uses, Array]:
    calls = buffers.calls
    handles = calls.lists("arguments", rows[launches])
    owners = launches[handles.owners()]
    numbers = buffers.find(rows[owners], handles.items)
    numbers[(numbers < 0) & (handles.items != 0)] = UNKNOWN
    read_only = np.zeros(len(owners), bool)
    read_only[calls.known("read_only")[rows[owners]]] = calls.lists("read_only", rows[launches])[1]
    return Uses(owners, numbers), read_only


def _bound_arguments(buffers: Buffers, rows: Array, launches: Array) -> Uses:
    """Return what clSetKernelArg had last put in each argument of each launch."""
    calls = buffers.calls
    sets = calls.rows("clSetKernelArg")
    index = calls.numbers("index", sets)
    usable = calls.known("index")[sets] & (index >= 0) & (index < MOST_ARGUMENTS)
    sets, index = sets[usable], index[usable]
    users = np.concatenate([sets, rows[launches]])
    makers = calls.rows("clCreateKernel", "clCloneKernel")
    kernels = calls.objects("kernel", makers, users, calls.numbers("kernel", users))
    of_set, of_launch = kernels[: len(sets)], kernels[len(sets) :]
    counts = np.zeros(len(calls), np.int64)
    np.maximum.at(counts, of_set, index + 1)
    counts[calls.rows("clCloneKernel")] = 0
    counts = counts[of_launch]
    owners = np.repeat(launches, counts)
    slots = np.repeat(of_launch * MOST_ARGUMENTS - (np.cumsum(counts) - counts), counts)
    slots += np.arange(len(slots))
    setters = calls.latest(sets, of_set * MOST_ARGUMENTS + index, rows[owners], slots)

    handles = calls.numbers("buffer", sets)
    numbers = buffers.find(sets, handles, shortened=True)
    if not buffers.all_seen:
        numbers[(numbers < 0) & (handles != 0)] = UNKNOWN
    values = np.full(len(calls) + 1, UNKNOWN)
    values[sets] = numbers
    values[calls.rows("clSetKernelArgSVM", "clSetKernelArgMemPointer")] = UNKNOWN
    return Uses(owners, values[setters])


def transfer_columns(buffers: Buffers, rows: Array, ops: Array) -> dict[str, pa.Array]:
    """Return `host_memory`, and the `bytes` that really move."""
    calls = buffers.calls
    stated = pc.index_in(calls.take("host_memory", rows), pa.array(HOST_MEMORY_NAMES, TEXT))
    memory = np.array(stated.fill_null(-1), np.int64)
    size = np.array(calls.take("bytes", rows).fill_null(-1))
    size[(ops < Op.COPY) | (ops > Op.UNMAP)] = -1
    maps, unmaps = np.flatnonzero(ops == Op.MAP), np.flatnonzero(ops == Op.UNMAP)

    mapped = buffers.of(rows[maps])
    in_place = buffers.flagged(mapped, "ALLOC_HOST_PTR|USE_PERSISTENT_MEM")
    on_host = buffers.flagged(mapped, "ALLOC_HOST_PTR|USE_HOST_PTR")
    by_flags = np.select([in_place, on_host], [HostMemory.ZERO_COPY, HostMemory.PINNED], -1)
    memory[maps] = np.where(memory[maps] < 0, by_flags, memory[maps])

    pointers = calls.numbers("pointer", rows)
    opened = calls.latest(maps, pointers[maps], unmaps, pointers[unmaps])
    unmaps, opened = unmaps[opened >= 0], opened[opened >= 0]
    closed = np.full(len(rows), len(rows))
    closed[opened] = unmaps
    copies = np.flatnonzero(np.isin(ops, (Op.READ, Op.WRITE)) & (memory < 0))
    pinned = maps[on_host & (pointers[maps] != 0)]
    if len(pinned):
        starts = np.unique(pointers[pinned])
        nearest = starts[np.searchsorted(starts, pointers[copies], "right") - 1]
        region = calls.latest(pinned, pointers[pinned], copies, nearest)
        offset = (pointers[copies] - nearest).astype(np.int64)
        inside = (region >= 0) & (offset >= 0) & (offset < size[region]) & (copies < closed[region])
        memory[copies[inside]] = HostMemory.PINNED

    memory[unmaps] = memory[opened]
    only_read = calls.flagged(rows[opened], "READ") & ~calls.flagged(rows[opened], "WRITE")
    size[unmaps] = np.where(only_read, 0, size[opened])
    size[maps[calls.flagged(rows[maps], "INVALIDATE")]] = 0
    size[np.isin(ops, (Op.MAP, Op.UNMAP)) & (memory == HostMemory.ZERO_COPY)] = 0
    return {
        "bytes": pa.array(size, mask=size < 0),
        "host_memory": to_column("host_memory", np.ma.masked_less(memory, 0)),
    }
