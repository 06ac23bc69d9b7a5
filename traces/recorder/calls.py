"""From a journal's history to the fields that the builder takes.

Each object goes by the index of the call that made it, plus 1, which no other object shares.
"""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavecast.traces.capture.calls import FIELDS
from wavecast.traces.capture.memory_objects import CREATORS
from wavecast.traces.recorder.declared import KINDS
from wavecast.traces.recorder.handovers import Wait, host_work
from wavecast.traces.recorder.history import FAILED, NONE, History
from wavecast.traces.table.schema import DEVICE_TIMES, TEXT, rows_to_columns
from wavecast.traces.table.trace import Array, Lists

Columns = dict[str, pa.Array]

KERNEL_MAKERS = ("clCreateKernel", "clCloneKernel")
LAUNCHES = ("clEnqueueNDRangeKernel", "clEnqueueTask")
_HOST_COPIES = ("clEnqueueRead", "clEnqueueWrite", "clEnqueueSVMMemcpy")
_MAPS = ("clEnqueueMap", "clEnqueueSVMMap")
_SIZED = (*_HOST_COPIES, *_MAPS, "clEnqueueCopy", "clEnqueueFill", "clEnqueueSVMMemFill")
_UNSEEN = np.uint64(2**63)

_QUEUE_FLAGS = {"CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE": 1, "CL_QUEUE_PROFILING_ENABLE": 2}
_MAP_FLAGS = {"CL_MAP_READ": 1, "CL_MAP_WRITE": 2, "CL_MAP_WRITE_INVALIDATE_REGION": 4}
_MEMORY_FLAGS = {
    "CL_MEM_WRITE_ONLY": 1 << 1,
    "CL_MEM_READ_ONLY": 1 << 2,
    "CL_MEM_USE_HOST_PTR": 1 << 3,
    "CL_MEM_ALLOC_HOST_PTR": 1 << 4,
    "CL_MEM_COPY_HOST_PTR": 1 << 5,
    "CL_MEM_USE_PERSISTENT_MEM_AMD": 1 << 6,
    "CL_MEM_HOST_WRITE_ONLY": 1 << 7,
    "CL_MEM_HOST_READ_ONLY": 1 << 8,
    "CL_MEM_HOST_NO_ACCESS": 1 << 9,
    "CL_MEM_SVM_FINE_GRAIN_BUFFER": 1 << 10,
}
CL_KERNEL_ARG_ADDRESS_LOCAL = 0x119C
CL_KERNEL_ARG_ADDRESS_CONSTANT = 0x119D
CL_KERNEL_ARG_ACCESS_READ_ONLY = 0x11A0
CL_KERNEL_ARG_TYPE_CONST = 1
CL_KERNEL_EXEC_INFO_SVM_PTRS = 0x11B6
QUALIFIERS = np.dtype([("address", "u4"), ("access", "u4"), ("type", "u8")])


def call_columns(history: History, devices: Mapping[int, str]) -> Columns:
    """Return the builder's fields. *devices* has the name for each DEVICE record's number."""
    table = _Table(history)
    _add_queues(table, devices)
    _add_events(table)
    _add_memory(table)
    _add_kernels(table)
    _add_launches(table)
    _add_times(table)
    work_ns, waits = host_work(history)
    columns = table.columns() | {"host_ns": pa.array(work_ns)}
    columns = _with_waits(columns, history, waits) if waits else columns
    first_ns = int(history.start_ns[history.rows("cl")[0]])
    for name in ("call_start_ns", "call_end_ns"):
        columns[name] = pc.subtract(columns[name], first_ns)
    return columns


class _Table:
    """Columns that are filled in for some calls at a time, and are null for the others."""

    def __init__(self, history: History) -> None:
        self.history, self.everything = history, np.arange(len(history))
        self._parts: dict[str, list[tuple[Array, pa.Array]]] = {}
        functions = ["failed"] * (max(KINDS.values()) + 1)
        for name, kind in KINDS.items():
            functions[kind] = name
        self.put("function", self.everything, pa.array(functions, TEXT).take(history.kinds))
        self.put("thread", self.everything, history.threads)
        self.put("line", self.everything, history.numbers)
        self.put("name", self.everything, history.records.texts("NAME", history.numbers))

    def put(self, name: str, rows: Array, values: Array | pa.Array | str | None) -> None:
        """Set a field of *rows*, in place of what was put there before."""
        if values is None or isinstance(values, str):
            column = pa.repeat(pa.scalar(values, FIELDS[name]), len(rows))
        else:
            column = pa.array(values).cast(FIELDS[name], safe=False)
        self._parts.setdefault(name, []).append((rows, column))

    def put_nonzero(self, name: str, rows: Array, values: Array) -> None:
        self.put(name, rows[values != 0], values[values != 0])

    def put_objects(self, name: str, rows: Array, field: str, makers: tuple[str, ...]) -> None:
        """Set a field to the objects whose handles the records have in *field*."""
        words = self.history.value(field, rows)
        rows, words = rows[words != 0], words[words != 0]
        made = self.history.makers(makers, "object", words, rows)
        unseen = self.history.addresses(words, rows) | _UNSEEN
        self.put(name, rows, np.where(made == NONE, unseen, _identities(made)))

    def put_flags(self, rows: Array, flags: Array, names: Mapping[str, int]) -> None:
        distinct, codes = np.unique(flags, return_inverse=True)
        texts = ["|".join(n for n in names if names[n] & each) for each in distinct.tolist()]
        self.put("flags", rows, pa.array(texts, TEXT).take(codes))

    def columns(self) -> Columns:
        return {name: self._column(parts) for name, parts in self._parts.items()}

    def _column(self, parts: list[tuple[Array, pa.Array]]) -> pa.Array:
        places, filled = np.full(len(self.everything), NONE), 0
        for rows, _ in parts:
            places[rows] = filled + np.arange(len(rows))
            filled += len(rows)
        values = pa.concat_arrays([values for _, values in parts])
        return values.take(pa.array(places, mask=places == NONE))


def _identities(makers: Array) -> Array:
    return np.where(makers == NONE, _UNSEEN, (makers + 1).astype(np.uint64))


def _list_column(lists: Lists, items: Array) -> pa.Array:
    is_empty = pa.array(np.diff(lists.offsets) == 0)
    return pa.ListArray.from_arrays(pa.array(lists.offsets, pa.int32()), items, mask=is_empty)


def _add_queues(table: _Table, devices: Mapping[int, str]) -> None:
    history = table.history
    users = np.flatnonzero((history.queues[:-1] != NONE) & (history.kinds != FAILED))
    table.put("queue", users, _identities(history.queues[users]))
    made = history.rows("clCreateCommandQueue")
    table.put("context", made, history.addresses(history.value("object", made), made))
    names = [devices.get(number) for number in history.value("SOURCE", made).tolist()]
    table.put("device", made, pa.array(names, TEXT))
    table.put_flags(made, history.value("flags", made), _QUEUE_FLAGS)
    # Releasing a queue finishes it, which is no news if the program has waited for all of it.
    releases, commands = history.rows("clReleaseCommandQueue"), history.commands
    in_the_end = np.full(len(releases), len(history))
    last = history.latest_on_queue(commands, commands, releases, in_the_end)
    table.put("queue", releases[history.knew_complete(releases, last)], None)


def _add_events(table: _Table) -> None:
    history, waits = table.history, table.history.wait_lists
    makers = history.rows("clEnqueue", "clCreateUserEvent")
    table.put("event", makers, _identities(makers))
    users = history.rows("clGetEventInfo", "clSetEventCallback", "clSetUserEventStatus")
    table.put("event", users, _identities(history.named_events[users]))
    polls = history.rows("clGetEventInfo")
    table.put("complete", polls, history.value("flags", polls) != 0)
    table.put("wait_for", table.everything, _list_column(waits, _identities(waits.items)))
    # pyopencl waits for a host copy when its event is dropped, even if it has waited before.
    drops = history.marked("RELEASED", history.rows("clWaitForEvents"))
    drops = drops[history.in_python[drops] & (np.diff(waits.offsets)[drops] == 1)]
    copies = waits.items[waits.offsets[drops]]
    is_copy = np.isin(copies, history.rows(*_HOST_COPIES))
    table.put("name", drops[is_copy], "dropped event")
    table.put("function", drops[is_copy & history.knew_complete(drops, copies)], "clReleaseEvent")


def _add_memory(table: _Table) -> None:
    history = table.history
    made, shared = history.rows(*CREATORS), history.rows("clSVMAlloc")
    transfers = history.rows(*_SIZED, "clEnqueueUnmap", "clEnqueueSVMUnmap")
    table.put("buffer", made, _identities(made))
    table.put_objects("buffer", transfers, "object", CREATORS)
    table.put_objects("source", np.concatenate([made, transfers]), "SOURCE", CREATORS)
    sized = np.concatenate([made, shared, history.rows(*_SIZED)])
    table.put("bytes", sized, history.value("BYTES", sized))
    pointing = np.concatenate([transfers, history.rows("clSVM", "clSetKernelArgSVMPointer")])
    for name in ("pointer", "source_pointer"):
        words = history.value(name.upper(), pointing)
        table.put_nonzero(name, pointing, history.addresses(words, pointing))
    may_block, maps = history.rows(*_HOST_COPIES, *_MAPS), history.rows(*_MAPS)
    table.put_nonzero("blocking", may_block, history.value("blocking", may_block))
    table.put_flags(maps, history.value("flags", maps), _MAP_FLAGS)
    allocated, earlier = np.concatenate([made, shared]), history.marked("EARLIER", made)
    table.put_flags(allocated, history.value("flags", allocated), _MEMORY_FLAGS)
    # An upload from before the recording is not part of it.
    lasting = {name: bit for name, bit in _MEMORY_FLAGS.items() if name != "CL_MEM_COPY_HOST_PTR"}
    table.put_flags(earlier, history.value("flags", earlier), lasting)


def _add_kernels(table: _Table) -> None:
    history = table.history
    made, sets = history.rows(*KERNEL_MAKERS, exact=True), history.rows("clSetKernelArg")
    table.put("kernel", made, _identities(made))
    table.put("argument_count", made, history.value("COUNT", made))
    table.put_objects("source", history.rows("clCloneKernel"), "SOURCE", KERNEL_MAKERS)
    qualifiers = history.records.lists("QUALIFIERS", history.numbers[made], QUALIFIERS)
    read_only = qualifiers.items["type"] & CL_KERNEL_ARG_TYPE_CONST != 0
    read_only |= qualifiers.items["address"] == CL_KERNEL_ARG_ADDRESS_CONSTANT
    read_only |= qualifiers.items["access"] == CL_KERNEL_ARG_ACCESS_READ_ONLY
    table.put("read_only", made, _list_column(qualifiers, read_only))

    users = history.rows("clSetKernel", *LAUNCHES)
    table.put_objects("kernel", users, "object", KERNEL_MAKERS)
    table.put("index", sets, history.value("INDEX", sets))
    table.put_objects("buffer", sets, "SOURCE", CREATORS)
    table.put_nonzero("local_argument_bytes", sets, _local_bytes(history, sets))
    told = history.rows("clSetKernelExecInfo")
    told = told[history.value("flags", told) == CL_KERNEL_EXEC_INFO_SVM_PTRS]
    table.put("flags", told, "CL_KERNEL_EXEC_INFO_SVM_PTRS")


def _local_bytes(history: History, sets: Array) -> Array:
    """An argument with no value is `local`, unless it is a null pointer to a buffer."""
    sizes = history.value("BYTES", sets)
    maybe_null = np.flatnonzero(sizes == np.dtype(np.uintp).itemsize)
    rows = sets[maybe_null]
    kernels = history.makers(KERNEL_MAKERS, "object", history.value("object", rows), rows)
    offsets, items = history.records.lists("QUALIFIERS", history.numbers[kernels], QUALIFIERS)
    places = offsets[:-1] + history.value("INDEX", rows).astype(np.int64)
    stated = places < offsets[1:]
    is_local = items["address"][places[stated]] == CL_KERNEL_ARG_ADDRESS_LOCAL
    sizes[maybe_null[stated][~is_local]] = 0
    return sizes


def _add_launches(table: _Table) -> None:
    history = table.history
    launches = history.rows(*LAUNCHES)
    table.put("lds_bytes", launches, history.value("flags", launches))
    table.put("work_from", launches, history.records.texts("WORK_FROM", history.numbers[launches]))
    rows = history.rows("clEnqueueNDRangeKernel")
    sizes = history.value("numbers", rows).astype(np.int64)
    used = np.arange(3) < history.value("marks", rows)[:, None]
    is_empty = (used & (sizes[:, :3] == 0)).any(axis=1)
    for name, three in (("global_size", sizes[:, :3]), ("local_size", sizes[:, 3:])):
        given = used & (three > 0) & ~is_empty[:, None]
        lists = Lists(np.append(0, np.cumsum(given.sum(axis=1))), three[given])
        table.put(name, rows, _list_column(lists, lists.items))
    # Since OpenCL 2.1, a launch of no work-items is allowed, and acts as a marker.
    table.put("function", rows[is_empty], "clEnqueueMarkerWithWaitList")
    table.put("lds_bytes", rows[is_empty], None)


def _add_times(table: _Table) -> None:
    history = table.history
    table.put("call_start_ns", table.everything, history.start_ns)
    table.put_nonzero("call_end_ns", table.everything, history.end_ns)
    # On a CPU device, the commands that this call lets go may run before it returns.
    setters = history.rows("clSetUserEventStatus")
    table.put("call_end_ns", setters, history.start_ns[setters])
    ran = history.records.all[history.records.of("RAN")]
    rows, times = history.at_numbers(ran["object"]), ran["numbers"][:, :4].astype(np.int64)
    queued_ns, _, start_ns, end_ns = times.T
    # A time left at zero would spoil the offset between the clocks.
    sound = (rows != NONE) & (queued_ns > 0) & (start_ns > 0) & (start_ns <= end_ns)
    for name, times_ns in zip(DEVICE_TIMES, times.T, strict=True):
        table.put(name, rows[sound], times_ns[sound])


def _with_waits(columns: Columns, history: History, waits: list[Wait]) -> Columns:
    """Put each wait before its call."""
    rows = np.array([wait.row for wait in waits])
    # A hook is called once its wait is over, so the thread's CPU time came before the wait.
    from_hook = np.isin(rows, history.rows("THREAD_JOIN", "RESULT_TAKEN"))
    before_ns, work_ns = history.value("busy_ns", rows) * from_hook, np.array(columns["host_ns"])
    work_ns[rows] -= before_ns
    added = [
        {
            "function": "clWaitForEvents",
            "name": wait.name,
            "thread": history.threads[wait.row],
            "wait_for": [command + 1 for command in wait.commands],
            "call_start_ns": wait.at_ns,
            "call_end_ns": wait.at_ns,
            "host_ns": host_ns,
            "line": history.numbers[wait.row],
        }
        for wait, host_ns in zip(waits, before_ns, strict=True)
    ]
    extra = rows_to_columns(added, FIELDS)
    order = np.insert(np.arange(len(history)), rows, len(history) + np.arange(len(waits)))
    return {
        name: pa.concat_arrays([column, extra.get(name, pa.nulls(len(waits), column.type))]).take(
            order
        )
        for name, column in (columns | {"host_ns": pa.array(work_ns)}).items()
    }
