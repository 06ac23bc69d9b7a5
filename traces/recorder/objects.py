"""What the recorder knows of devices, queues, buffers and kernels.

It holds none of the program's objects, since pyopencl acts when they are dropped. What it knows
of one is kept in that object's `__dict__`, and so ends with it.
"""

import json
from collections import deque
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import pyopencl as cl

from wavecast.traces.capture.opencl import is_cpu, queried_facts

TAG = "_wavecast"
UNSEEN = 2**62
"""Stands for a buffer or event that the recorder cannot identify."""
NO_BUFFER, UNKNOWN_BUFFER = b"0", b"%d" % UNSEEN

_DEVICE_INFO: Any = cl.Device.get_info


@dataclass(slots=True)
class RecordedQueue:
    number: int
    timed: bool
    """The real queue has profiling on."""
    added_profiling: bool
    out_of_order: bool
    held: deque[tuple[int, Any]] = field(default_factory=deque)
    """The calls whose device times have not been read yet, with their events."""
    collect_at: int = 0
    latest: int = 0
    """The number of the call that last enqueued a command."""
    finished: int = 0
    """What `latest` was before the last `finish` that returned."""
    plain: bytes = b""
    blocking: bytes = b""
    """What the journal says of a call on this queue, and of a blocking one."""

    def __post_init__(self) -> None:
        self.plain = b',"queue":%d' % self.number
        self.blocking = self.plain + b',"blocking":true'


@dataclass(slots=True, weakref_slot=True)
class RecordedBuffer:
    owner: object
    number: bytes


class RecordedKernel:
    """A kernel's name and qualifiers, and the buffers now bound to it."""

    def __init__(self, owner: object, kernel: Any) -> None:
        self.owner, self.count = owner, kernel.num_args
        self.buffers = [UNKNOWN_BUFFER] * self.count
        self.local_bytes: dict[int, int] = {}
        self.svm_pointers: dict[int, int] = {}
        self.own_lds_bytes: int | None = None
        self.all_set = False
        self.last_launch: tuple[object, bytes] = (None, b"")
        """The sizes of the latest launch and its fields but for the buffers."""
        fields = {"name": kernel.function_name, "read_only": _read_only(kernel)}
        self.has_qualifiers = fields["read_only"] is not None
        self.fields = json.dumps(fields, separators=(",", ":"))[1:-1].encode().replace(b"%", b"%%")

    def memory_fields(self, kernel: Any, queue: Any) -> bytes:
        """Return what a launch's line says of local and shared virtual memory."""
        given = sum(self.local_bytes.values()) if self.local_bytes else 0
        if self.own_lds_bytes is None:
            self.own_lds_bytes = max(_local_memory_now(kernel, queue.device) - given, 0)
        fields = b'"lds_bytes":%d' % (self.own_lds_bytes + given)
        if given:
            fields += b',"local_argument_bytes":%d' % given
        if self.svm_pointers:
            fields += b',"svm_pointers":%a' % list(self.svm_pointers.values())
        return fields

    def forget_pointer(self, index: int) -> None:
        if self.svm_pointers.pop(index, None) is not None:
            self.last_launch = (None, b"")


def _local_memory_now(kernel: Any, device: Any) -> int:
    # pyopencl caches the answer, though it changes with the arguments. The program keeps its own.
    cached = vars(kernel).pop("_wg_info_cache", {})
    try:
        return int(kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, device))
    finally:
        kernel._wg_info_cache = cached


def _read_only(kernel: Any) -> list[bool] | None:
    ask, info = kernel.get_arg_info, cl.kernel_arg_info
    try:
        return [
            bool(ask(index, info.TYPE_QUALIFIER) & cl.kernel_arg_type_qualifier.CONST)
            or ask(index, info.ADDRESS_QUALIFIER) == cl.kernel_arg_address_qualifier.CONSTANT
            or ask(index, info.ACCESS_QUALIFIER) == cl.kernel_arg_access_qualifier.READ_ONLY
            for index in range(kernel.num_args)
        ]
    except cl.Error:
        return None


@cache
def flag_names(kind: Any, prefix: str, flags: int) -> bytes:
    """Return a bit field as C spells it, such as `CL_MEM_READ_ONLY|CL_MEM_COPY_HOST_PTR`."""
    names = (name for name in dir(kind) if name.isupper() and getattr(kind, name) & flags)
    return "|".join(prefix + name for name in names).encode()


@dataclass(frozen=True)
class _RealDevice:
    """A device's own answers, which the program may not be getting."""

    device: Any

    def __getattr__(self, name: str) -> Any:
        return _DEVICE_INFO(self.device, getattr(cl.device_info, name.upper()))


def describe(device: Any) -> dict[str, Any]:
    """Return a trace's metadata for *device*."""
    facts = queried_facts(_RealDevice(device))
    return {"device": facts, "device_type": "cpu" if is_cpu(device) else "gpu"}
