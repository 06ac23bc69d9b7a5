"""The calls that pyopencl makes when one of its objects is garbage-collected.

Each class here lives in such an object's `__dict__`, which is cleared just before its destructor.
"""

import _thread
import threading
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter_ns
from typing import Any

import pyopencl as cl

from wavecast.traces.recorder.objects import RecordedQueue
from wavecast.traces.recorder.recorder import Recorder

_WAIT: Callable[[Any], None] = cl.Event.wait
_RESEND_S = 0.01


@dataclass(slots=True)
class HostCopy:
    """Dropping the event of a non-blocking host copy waits for the copy."""

    recorder: Recorder
    queue: RecordedQueue
    number: int
    event: Any
    """A plain event with the same handle."""
    awaited: bool = False

    def __del__(self) -> None:
        recorder = self.recorder
        if self.awaited or self.queue.finished >= self.number or not recorder.active:
            return
        number = recorder.begin(b'"clWaitForEvents","name":"dropped event"', [self.event])
        end_ns = 0
        try:
            # The destructor would wait next. Waiting here shows how long it takes.
            _WAIT(self.event)
            end_ns = perf_counter_ns()
            recorder.thread.awaited = ([self.number], end_ns)
            recorder.completed(self.event)
        except cl.Error:
            pass  # The destructor reports it.
        except KeyboardInterrupt:
            # Python ignores what `__del__` raises.
            threading.Timer(_RESEND_S, _thread.interrupt_main).start()
        recorder.end(number, end_ns)


@dataclass(slots=True)
class MappedArray:
    """Dropping a mapped array unmaps it, and gives no event."""

    recorder: Recorder
    queue: RecordedQueue
    unmap: bytes
    """The journal's fields for that."""
    is_open: bool = True

    def close(self) -> None:
        self.recorder.open_maps -= self.is_open
        self.is_open = False

    def __del__(self) -> None:
        if self.is_open and self.recorder.active:
            self.close()
            self.recorder.whole_call(self.unmap + self.queue.plain)


@dataclass(slots=True)
class OpenQueue:
    """Dropping a queue releases it."""

    recorder: Recorder
    queue: RecordedQueue

    def __del__(self) -> None:
        if self.recorder.active and self.queue.latest > self.queue.finished:
            self.recorder.whole_call(b'"clReleaseCommandQueue"' + self.queue.plain)
