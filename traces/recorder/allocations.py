"""Journaling the allocation and freeing of shared virtual memory."""

from dataclasses import dataclass
from functools import partial
from time import perf_counter_ns
from typing import Any

import pyopencl as cl
import pyopencl.tools

from wavecast.traces.recorder.objects import TAG, flag_names
from wavecast.traces.recorder.patches import Function, Patches
from wavecast.traces.recorder.recorder import Recorder

# A pyopencl built for OpenCL 1.2 has neither.
_ALLOCATION, _POOLED = getattr(cl, "SVMAllocation", ()), getattr(cl.tools, "PooledSVM", ())


@dataclass(slots=True)
class _Allocated:
    """Lives in an allocation's `__dict__`. Dropping the allocation frees its addresses."""

    recorder: Recorder
    pointer: int

    def __del__(self) -> None:
        if self.recorder.active:
            self.recorder.whole_call(b'"clSVMFree","pointer":%d' % self.pointer)


def watch_allocations(patches: Patches, recorder: Recorder) -> None:
    if isinstance(_ALLOCATION, type):
        patches.constructor(_ALLOCATION, partial(_new_allocation, recorder))
        for name in ("release", "enqueue_release"):
            patches.attribute(_ALLOCATION, name, _release)


def svm_pointer(recorder: Recorder, memory: Any) -> int:
    """Return the address of *memory*, and journal the allocation behind it if that is new."""
    owner = getattr(memory, "mem", memory)
    while getattr(owner, "base", None) is not None:
        owner = owner.base
    if isinstance(owner, (_ALLOCATION, _POOLED)):
        known = vars(owner).get(TAG)
        if known is None or known.recorder is not recorder:
            recorder.note(
                "Shared virtual memory from a pool, an allocator or before the recording is "
                "guessed to be coarse-grained, and so on the device."
            )
            _add(recorder, owner, 0)
    return int(memory.svm_ptr)


def _add(recorder: Recorder, allocation: Any, flags: int, start_ns: int | None = None) -> None:
    names = flag_names(cl.svm_mem_flags, "CL_MEM_", flags)
    fields = b'"clSVMAlloc","pointer":%d,"bytes":%d,"flags":"%b"'
    recorder.whole_call(fields % (allocation.svm_ptr, allocation.size, names), start_ns)
    vars(allocation)[TAG] = _Allocated(recorder, allocation.svm_ptr)


def _new_allocation(recorder: Recorder, original: Function) -> Function:
    def create(
        self: Any, context: Any, size: int, alignment: int, flags: int, queue: Any = None
    ) -> None:
        start_ns = perf_counter_ns()
        original(self, context, size, alignment, flags, queue)
        _add(recorder, self, flags, start_ns)

    return create


def _release(original: Function) -> Function:
    def release(self: Any, *arguments: Any, **options: Any) -> Any:
        result = original(self, *arguments, **options)
        vars(self).pop(TAG, None)
        return result

    return release
