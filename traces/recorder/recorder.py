"""Numbering calls and objects, and putting them in the journal.

Lines are formatted by hand, as `json.dumps` alone would take most of a call's budget.
"""

import json
import threading
from collections.abc import Iterable
from itertools import count
from time import perf_counter_ns
from typing import Any
from weakref import WeakValueDictionary

import pyopencl as cl

from wavecast.traces.recorder import objects
from wavecast.traces.recorder.objects import (
    TAG,
    UNSEEN,
    RecordedBuffer,
    RecordedKernel,
    RecordedQueue,
    flag_names,
)
from wavecast.traces.recorder.threads import ThisThread
from wavecast.traces.recorder.timestamps import Timestamps
from wavecast.traces.recorder.writer import Write, line

PROFILING = cl.command_queue_properties.PROFILING_ENABLE
MOST_POLLS_KEPT = 2
"""Of a run of equal status queries: enough for the builder to see that it is a loop."""

_CALL = b'{"call":%d,"thread":%d,"call_start_ns":%d,"own_ns":%d,"function":%b%b}\n'
_WHOLE_CALL = b'{"thread":%d,"call_start_ns":%d,"call_end_ns":%d,"own_ns":%d,"function":%b}\n'
_RETURNED = b'{"returned":%d,"call_end_ns":%d}\n'
_UNSEEN_EVENT = (UNSEEN, None)


class Recorder:
    """One recording. A call's *fields* are JSON text that starts with the function's name."""

    def __init__(self, write: Write) -> None:
        self.write, self.active = write, True
        self.timestamps = Timestamps(write)
        self.thread = ThisThread(write, count(1))
        self.numbers = count(1)
        self.latest_call = 0
        self.open_maps = 0
        self.events: dict[int, tuple[int, RecordedQueue | None]] = {}
        self.queues: dict[int, RecordedQueue] = {}
        self._devices: dict[int, str] = {}
        self._memory: WeakValueDictionary[int, RecordedBuffer] = WeakValueDictionary()
        self._pooled: dict[tuple[int, int], RecordedBuffer] = {}
        self._notes: set[str] = set()
        self._polls: dict[tuple[int, int, bool], int] = {}
        self._polled_after = 0
        self._lock = threading.RLock()

    def note(self, text: str) -> None:
        if text not in self._notes:
            self._notes.add(text)
            self.write(line(note=text))

    def spent(self, since_ns: int) -> None:
        """Count the time up to now as the recorder's own."""
        self.thread.own_ns += perf_counter_ns() - since_ns

    def begin(self, fields: bytes, wait_for: Iterable[Any] | None = None, since_ns: int = 0) -> int:
        """Journal a call that is about to be made, and return its number."""
        waits = b""
        if wait_for:
            known = self.events.get
            numbers = [known(event.int_ptr, _UNSEEN_EVENT)[0] for event in wait_for]
            waits = b',"wait_for":%a' % numbers
        self.latest_call = number = next(self.numbers)
        thread, start_ns = self.thread, perf_counter_ns()
        if since_ns:
            thread.own_ns += start_ns - since_ns
        self.write(_CALL % (number, thread.number, start_ns, thread.own_ns, fields, waits))
        return number

    def end(self, number: int, end_ns: int = 0) -> None:
        end_ns = end_ns or perf_counter_ns()
        self.write(_RETURNED % (number, end_ns))
        self.thread.own_ns += perf_counter_ns() - end_ns

    def raised(self, number: int, error: BaseException) -> None:
        """End a call that raised. Ctrl-C arrives only after the call has done its work."""
        if isinstance(error, Exception):
            self.write(line(failed=number))
        else:
            self.end(number)

    def whole_call(self, fields: bytes, start_ns: int | None = None, end_ns: int = 0) -> None:
        """Journal a call that has been made."""
        end_ns = end_ns or perf_counter_ns()
        thread = self.thread
        self.write(_WHOLE_CALL % (thread.number, start_ns or end_ns, end_ns, thread.own_ns, fields))
        if start_ns:  # Otherwise this may be part of another call, which counts it.
            self.spent(end_ns)

    def enqueued(
        self, number: int, queue: RecordedQueue, event: Any, blocked: bool = False
    ) -> None:
        """End a call that made a command. *event* is kept until the command has run."""
        end_ns = perf_counter_ns()
        self.events[event.int_ptr] = (number, queue)
        queue.latest = number
        if blocked:
            self.thread.awaited = ([number], end_ns)
        if queue.timed:
            queue.held.append((number, event))
            if blocked:
                self.timestamps.collect(queue, number)
            elif len(queue.held) > queue.collect_at:
                self.timestamps.make_room(queue)
        self.write(_RETURNED % (number, end_ns))
        self.thread.own_ns += perf_counter_ns() - end_ns

    def event_number(self, event: Any) -> int:
        return self.events.get(event.int_ptr, _UNSEEN_EVENT)[0]

    def completed(self, event: Any) -> None:
        """Take note that the program has seen *event* complete."""
        number, queue = self.events.get(event.int_ptr, _UNSEEN_EVENT)
        if queue is not None:
            self.timestamps.collect(queue, number)

    def polled(self, event: Any, complete: bool, start_ns: int) -> None:
        if self._polled_after != self.latest_call:
            self._polled_after, self._polls = self.latest_call, {}
        key = (self.thread.number, self.event_number(event), complete)
        self._polls[key] = times = self._polls.get(key, 0) + 1
        if times <= MOST_POLLS_KEPT:
            answer = b"true" if complete else b"false"
            self.whole_call(
                b'"clGetEventInfo","event":%d,"complete":%b' % (key[1], answer), start_ns
            )
            if complete:
                since_ns = perf_counter_ns()
                self.thread.awaited = ([key[1]], since_ns)
                self.completed(event)
                self.spent(since_ns)

    def queue(self, queue: Any) -> RecordedQueue:
        return self.queues.get(queue.int_ptr) or self._earlier_queue(queue)

    def _earlier_queue(self, queue: Any) -> RecordedQueue:
        with self._lock:
            added = vars(queue).get(TAG, False)
            known = self.queues.get(queue.int_ptr) or self.add_queue(queue, added)
        self.note("Queues made before the recording are numbered by first use.")
        if not known.timed:
            self.note(
                "A queue made before the recording has no profiling, so its commands have no "
                "durations. Make it inside the block, or with PROFILING_ENABLE."
            )
        return known

    def add_queue(
        self, queue: Any, added_profiling: bool, start_ns: int | None = None
    ) -> RecordedQueue:
        end_ns = perf_counter_ns()
        self.queues.pop(queue.int_ptr, None)
        flags, kinds = queue.properties, cl.command_queue_properties
        out_of_order = bool(flags & kinds.OUT_OF_ORDER_EXEC_MODE_ENABLE)
        known = RecordedQueue(
            next(self.numbers), bool(flags & PROFILING), added_profiling, out_of_order
        )
        asked = flag_names(kinds, "CL_QUEUE_", flags & ~PROFILING if added_profiling else flags)
        device = json.dumps(self._device_name(queue.device)).encode()
        fields = b'"clCreateCommandQueue","queue":%d,"context":%d,"device":%b,"flags":"%b"'
        fields %= (known.number, queue.context.int_ptr, device, asked)
        self.whole_call(fields, start_ns, end_ns)
        vars(queue)[TAG] = added_profiling
        self.queues[queue.int_ptr] = known
        return known

    def _device_name(self, device: Any) -> str:
        """Return a name that tells equal devices apart."""
        with self._lock:
            if device.int_ptr not in self._devices:
                name = plain = device.name.strip()
                twins = count(2)
                while name in self._devices.values():
                    name = f"{plain} #{next(twins)}"
                self._devices[device.int_ptr] = name
                self.write(line(device=name, description=json.dumps(objects.describe(device))))
            return self._devices[device.int_ptr]

    def buffer(self, memory: Any) -> bytes:
        """Return a memory object's number, which unlike its handle is never used again."""
        known: RecordedBuffer | None = memory.__dict__.get(TAG)
        if known is None or known.owner is not self:
            known = memory.__dict__[TAG] = self._unseen_buffer(memory)
        return known.number

    def _unseen_buffer(self, memory: Any) -> RecordedBuffer:
        """Identify a buffer from an allocator or from before the recording, or a second wrapper."""
        with self._lock:
            if not isinstance(memory, cl.MemoryObject):
                # A pool hands the same memory out again, and its hazards with it.
                key = (memory.int_ptr, memory.size)
                if key not in self._pooled:
                    self._pooled[key] = self.add_buffer(memory)
                return self._pooled[key]
            return self._memory.get(memory.int_ptr) or self.add_buffer(memory)

    def add_buffer(self, memory: Any, start_ns: int | None = None) -> RecordedBuffer:
        """Journal a buffer's creation. Its upload counts only if *start_ns* says it was seen."""
        end_ns = perf_counter_ns()
        known, parent = (
            RecordedBuffer(self, b"%d" % next(self.numbers)),
            memory.associated_memobject,
        )
        flags = memory.flags if start_ns else memory.flags & ~cl.mem_flags.COPY_HOST_PTR
        names = flag_names(cl.mem_flags, "CL_MEM_", flags)
        kind = b"Image" if isinstance(memory, cl.Image) else b"Buffer"
        fields = b'"clCreate%b","buffer":%b,"bytes":%d,"flags":"%b"'
        fields %= (kind, known.number, memory.size, names)
        if parent is not None:
            fields += b',"source":' + self.buffer(parent)
            start_ns, end_ns = None, 0  # The parent may have been journaled only now.
        self.whole_call(fields, start_ns, end_ns)
        self._memory[memory.int_ptr] = memory.__dict__[TAG] = known
        return known

    def released(self, memory: Any) -> None:
        self._memory.pop(memory.int_ptr, None)

    def kernel(self, kernel: Any) -> RecordedKernel:
        known: RecordedKernel | None = kernel.__dict__.get(TAG)
        if known is None or known.owner is not self:
            known = kernel.__dict__[TAG] = RecordedKernel(self, kernel)
            if not known.has_qualifiers:
                self.note(
                    "Kernels built before the recording or from a binary do not show `const`, "
                    "so their buffers count as written unless they were made READ_ONLY."
                )
        return known

    def close(self) -> None:
        """Stop, without waiting for commands that are still running."""
        self.active = False
        self.timestamps.close()
        self.write = lambda _: None
        for known in (self.events, self.queues, self._pooled, self._polls):
            known.clear()
