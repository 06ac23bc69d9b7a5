"""Copying each distinct launch into a folder: its source, its scalars and its buffers' contents.

The contents come from reads that are enqueued just before the launch and that nobody waits for, so
the program's order and results stay as they are.
"""

import ctypes
import os
import struct
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count, zip_longest
from pathlib import Path
from time import perf_counter_ns
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from pyopencl import _cl

from wavecast.traces.capture.launches import Launch, Unit, Value
from wavecast.traces.recorder.patches import Function, Patches
from wavecast.traces.recorder.recorder import Recorder
from wavecast.traces.recorder.writer import line

MOST_BUFFER_BYTES = 1 << 26
MOST_BYTES = 1 << 31
MOST_PENDING = 100
"""Each unfinished read holds one of the files that the program may have open."""
MOST_SHAPES = 32
"""Of one kernel."""
MOST_VARIANTS = 8
"""Of one kernel, beyond the first of each shape: launches that differ only in their arguments."""

_TAG = "_wavecast_arguments"


class _Bound(NamedTuple):
    """An argument. A buffer goes by its handle, since holding it would put off its release."""

    value: Value
    handle: int = 0


def _bound(given: Any) -> _Bound:
    if given is None:
        return _Bound(Value("null"))
    if isinstance(given, cl.LocalMemory):
        return _Bound(Value("local", given.size))
    if isinstance(given, cl.MemoryObjectHolder) and not isinstance(given, cl.Image):
        return _Bound(Value("buffer", given.size), given.int_ptr)
    if isinstance(given, np.generic):
        given = given.tobytes()
    try:
        return _Bound(Value("scalar", data=memoryview(given).hex()))
    except TypeError:
        return _Bound(Value("other"))


def _packed(code: bytes, number: Any) -> bytes:
    kind = np.dtype("b" if code == b"c" else code.decode()).kind
    return struct.pack(code.replace(b"c", b"b"), float(number) if kind == "f" else int(number))


class Copies:
    """`under` goes below the recorder's layer of patches, and `over` above it."""

    recorder: Recorder

    def __init__(self, folder: str) -> None:
        self.folder, self.numbers, self.bytes_left = Path(folder), count(), MOST_BYTES
        self.process = os.getpid()
        self.known: dict[object, int] = {}
        self.made: Counter[object] = Counter()
        self.latest = threading.local()
        self.read = _cl._enqueue_read_buffer
        # Dropping a read's event waits for it, perhaps for ever, so these outlive the interpreter.
        self.pending: set[Any] = set()
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self.pending))

    def under(self, patches: Patches) -> None:
        setters: dict[str, Callable[..., Any]] = {
            "set_arg": lambda arg_index, arg: [(arg_index, arg)],
            "_set_arg_multi": lambda flat: zip(flat[::2], flat[1::2], strict=True),
            "_set_arg_buf_multi": lambda flat: zip(flat[::2], flat[1::2], strict=True),
            "_set_arg_buf_pack_multi": lambda flat: zip(
                flat[::3], map(_packed, flat[1::3], flat[2::3]), strict=True
            ),
        }
        for name, pairs in setters.items():
            patches.attribute(cl.Kernel, name, partial(self._remembering, pairs))
        patches.functions(_cl, {"enqueue_nd_range_kernel": self._copying})

    def over(self, patches: Patches, recorder: Recorder) -> None:
        self.recorder = recorder
        patches.functions(_cl, {"enqueue_nd_range_kernel": self._labelling})

    def _remembering(self, pairs: Function, original: Function) -> Function:
        def set_arguments(kernel: Any, *arguments: Any, **options: Any) -> None:
            original(kernel, *arguments, **options)
            since_ns, state = perf_counter_ns(), vars(kernel).setdefault(_TAG, {})
            try:
                state.update({index: _bound(each) for index, each in pairs(*arguments, **options)})
            except Exception:
                state.clear()
            self.recorder.spent(since_ns)

        return set_arguments

    def _labelling(self, original: Function) -> Function:
        recorder = self.recorder

        def enqueue_nd_range_kernel(*arguments: Any, **options: Any) -> Any:
            self.latest.fields = None
            event = original(*arguments, **options)
            since_ns = perf_counter_ns()
            if self.latest.fields:
                recorder.write(line(copied=recorder.event_number(event), **self.latest.fields))
            recorder.spent(since_ns)
            return event

        return enqueue_nd_range_kernel

    def _copying(self, original: Function) -> Function:
        # fmt: off
        def enqueue_nd_range_kernel(
            queue: Any, kernel: Any, global_work_size: Any, local_work_size: Any,
            global_work_offset: Any = None, wait_for: Any = None, g_times_l: bool = False,
            allow_empty_ndrange: bool = False,
        ) -> Any:
            since_ns = perf_counter_ns()
            sizes = (global_work_size, local_work_size, global_work_offset)
            label, reads = None, list[Any]()
            # Whatever is wrong with the call, the real one says so. The launch goes undescribed.
            with suppress(Exception):
                wait_for = None if wait_for is None else list(wait_for)
                label = self._label(queue, kernel, _shape(*sizes, g_times_l), wait_for, reads)
            waits = [*(wait_for or ()), *reads] if reads else wait_for
            # The program's call starts only now.
            self.recorder.spent(since_ns)
            own_ns, start_ns = self.recorder.thread.own_ns, perf_counter_ns()
            self.latest.fields = {"work_from": label, "call_start_ns": start_ns, "own_ns": own_ns}
            return original(queue, kernel, *sizes, waits, g_times_l, allow_empty_ndrange)
        # fmt: on

        return enqueue_nd_range_kernel

    def _label(
        self, queue: Any, kernel: Any, shape: dict[str, Any], wait_for: Any, reads: list[Any]
    ) -> str | None:
        """Return the number of this launch's copy, after `~` if only a similar one was copied."""
        if 0 in shape["global_size"] or os.getpid() != self.process:
            return None
        state = vars(kernel).setdefault(_TAG, {})
        if "code" not in state:
            options = kernel.program.get_build_info(queue.device, cl.program_build_info.OPTIONS)
            state["code"] = (kernel.function_name, kernel.program.source, options)
        bound, code = [state[index] for index in range(kernel.num_args)], state["code"]
        outline = (code, shape["global_size"], shape["local_size"])
        exact = (outline, shape["offset"], *(each.value for each in bound))
        if exact in self.known:
            return str(self.known[exact])
        limit = (code, outline in self.known)
        if self.made[limit] >= (MOST_VARIANTS if outline in self.known else MOST_SHAPES):
            return f"~{self.known.get(outline, self.known[code])}"
        number = next(self.numbers)
        values = self._contents(number, bound, partial(self.read, queue, wait_for=wait_for), reads)
        name, source, options = code
        units = (Unit(source, options, str(Path.cwd())),) if source else ()
        launch = Launch(name, units, **shape, arguments=values)
        (self.folder / f"{number}.json").write_text(launch.to_json(), "ascii")
        self.made[limit] += 1
        self.known[exact] = self.known[outline] = self.known[code] = number
        return str(number)

    def _contents(
        self, number: int, bound: Sequence[_Bound], read: Function, reads: list[Any]
    ) -> tuple[Value, ...]:
        self.pending -= set(filter(_has_ended, list(self.pending)))
        values, handles = [], [each.handle for each in bound]
        for index, (value, handle) in enumerate(bound):
            size, changes = min(value.size or 0, MOST_BUFFER_BYTES), dict[str, Any]()
            if handle and handles.index(handle) < index:
                changes["same_as"] = handles.index(handle)
            elif handle and size <= self.bytes_left and len(self.pending) < MOST_PENDING:
                path = self.folder / f"{number}-{index}.bin"
                with suppress(cl.Error, OSError):
                    buffer = cl.Buffer.from_int_ptr(handle)
                    reads.append(read(buffer, _mapped(path, size), is_blocking=False))
                    self.pending.add(reads[-1])
                    self.bytes_left -= size
                    changes["data"] = str(path)
            values.append(replace(value, **changes))
        return tuple(values)


def _has_ended(event: Any) -> bool:
    """Unlike a status query, this does not make a lazy driver submit the queue."""
    with suppress(cl.Error):
        return bool(event.get_profiling_info(cl.profiling_info.END))
    return False


def _mapped(path: Path, size: int) -> Any:
    with path.open("xb") as file:
        if hasattr(os, "posix_fallocate"):  # A full disk would otherwise kill the program later.
            os.posix_fallocate(file.fileno(), 0, size)
    return np.memmap(path, np.uint8, "r+", shape=size)


def _shape(whole: Any, local: Any, offset: Any, g_times_l: bool) -> dict[str, Any]:
    whole, offset = tuple(map(int, whole)), () if offset is None else tuple(map(int, offset))
    local = None if local is None else tuple(map(int, local))
    if g_times_l and local:
        pairs = list(zip_longest(whole, local, fillvalue=1))
        whole, local = tuple(g * n for g, n in pairs), tuple(n for _, n in pairs)
    return {"global_size": whole, "local_size": local, "offset": offset}
