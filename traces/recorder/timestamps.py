"""Reading the profiling times of finished commands, and releasing their events.

Only `get_profiling_info` is asked. It fails until the command is complete, whereas a status query
would make a lazy driver submit the queue.
"""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any

import pyopencl as cl

from wavecast.traces.recorder.objects import UNSEEN, RecordedQueue
from wavecast.traces.recorder.writer import Write

SPARE_EVENTS = 256
"""How many more events a queue holds than it had unfinished when it was last looked at."""
PERIOD_S = 0.1
"""How often times are read while the program makes no call, as when it hangs."""

_RAN = b'{"ran":%d,"queued_ns":%d,"submit_ns":%d,"start_ns":%d,"end_ns":%d}\n'
_QUEUED, _SUBMIT = cl.profiling_info.QUEUED, cl.profiling_info.SUBMIT
_START, _END = cl.profiling_info.START, cl.profiling_info.END
_EVENT_INFO: Callable[[Any, Any], Any] = cl.Event.get_info


def _has_ended(queue: RecordedQueue, number: int, event: Any) -> bool:
    """Return whether a command without times will never have any. After a `finish` one may ask."""
    status = cl.event_info.COMMAND_EXECUTION_STATUS
    return number <= queue.finished and _EVENT_INFO(event, status) <= 0


class Timestamps:
    def __init__(self, write: Write) -> None:
        self.write = write
        self.busy: dict[int, RecordedQueue] = {}
        self.lock = threading.RLock()
        self.closing = threading.Event()
        self.watcher = threading.Thread(target=self._watch, name="wavecast", daemon=True)
        self.watcher.start()

    def collect(self, queue: RecordedQueue, last: int = UNSEEN) -> None:
        """Journal the times of a queue's finished commands, from its oldest up to call *last*."""
        held = queue.held
        with self.lock:
            while held and held[0][0] <= last:
                number, event = command = held.popleft()
                if self._read(number, event):
                    continue
                if not _has_ended(queue, number, event):
                    held.appendleft(command)
                    return
                self._read(number, event)  # It may have ended only now.

    def make_room(self, queue: RecordedQueue) -> None:
        """Collect from a queue that has reached `collect_at`, which is 0 if it is not watched."""
        with self.lock:
            if queue.collect_at:
                self._sweep(queue)
            self.busy[queue.number] = queue
            spare = SPARE_EVENTS + (len(queue.held) if queue.out_of_order else 0)
            queue.collect_at = len(queue.held) + spare

    def close(self) -> None:
        self.closing.set()
        self.watcher.join()
        with self.lock:
            for queue in list(self.busy.values()):
                self._sweep(queue)
                queue.held.clear()
            self.busy.clear()

    def _watch(self) -> None:
        while not self.closing.wait(PERIOD_S):
            with self.lock:
                for queue in list(self.busy.values()):
                    self._sweep(queue, SPARE_EVENTS)

    def _sweep(self, queue: RecordedQueue, most_unfinished: int = UNSEEN) -> None:
        """Collect, looking past unfinished commands if they can be overtaken."""
        self.collect(queue)
        unfinished: deque[tuple[int, Any]] = deque()
        while queue.out_of_order and queue.held and len(unfinished) < most_unfinished:
            command = queue.held.popleft()
            if not self._read(*command):
                unfinished.appendleft(command)
        queue.held.extendleft(unfinished)

    def _read(self, number: int, event: Any) -> bool:
        ask = event.get_profiling_info
        try:
            end, start, submit, queued = ask(_END), ask(_START), ask(_SUBMIT), ask(_QUEUED)
        except cl.Error:
            return False
        # A time left at zero would spoil the offset between the clocks.
        if queued and 0 < start <= end:
            self.write(_RAN % (number, queued, submit, start, end))
        return True
