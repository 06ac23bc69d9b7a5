"""The recorder's state for each thread, and joins on threads that wait for the GPU.

A thread that joins a worker was blocked for as long as the worker's commands ran. As host time,
that would stay the same on every device.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial
from time import perf_counter_ns
from typing import Any

from wavecast.traces.recorder.objects import TAG
from wavecast.traces.recorder.patches import Function, Patches
from wavecast.traces.recorder.writer import Write, line

Awaited = tuple[list[int], int]
"""The commands that a thread last waited for, and when that wait ended."""

_NOTHING: Awaited = ([], 0)


class ThisThread(threading.local):
    """Is set up in each thread at its first call."""

    def __init__(self, write: Write, numbers: Iterator[int]) -> None:
        self.write = write
        # The system uses a thread's identity again.
        self.number = next(numbers)
        self.own_ns = 0
        """The time so far that was not the program's work."""
        self.awaited = _NOTHING
        self.heard_ns: dict[int, int] = {}
        """By thread, the end of its latest wait that this one has followed."""
        thread = vars(threading.current_thread())
        if starter := thread.pop(TAG, None):
            self.follow(starter, "thread start", 0)
        thread[TAG] = vars(self)

    def follow(self, other: dict[str, Any], name: str, since_ns: int) -> None:
        """Journal that this thread, idle from *since_ns*, went on after the *other's* last wait."""
        commands, end_ns = other["awaited"]
        if other["write"] is not self.write or other["number"] == self.number:
            return
        if end_ns <= self.heard_ns.get(other["number"], 0):
            return
        self.heard_ns[other["number"]], at_ns = end_ns, max(since_ns, end_ns)
        self.own_ns += at_ns - since_ns
        self.awaited = (commands, at_ns)
        call = {"function": "clWaitForEvents", "name": name, "wait_for": commands}
        times = {"call_start_ns": at_ns, "call_end_ns": at_ns, "own_ns": self.own_ns}
        self.write(line(thread=self.number, **times, **call))


def watch_threads(patches: Patches, this: ThisThread) -> None:
    patches.callback(vars(threading.current_thread()).pop, TAG, None)
    patches.attribute(threading.Thread, "start", partial(_handing_over, this))
    patches.attribute(Future, "set_result", partial(_handing_over, this))
    patches.attribute(threading.Thread, "join", partial(_following, this, _has_ended))
    patches.attribute(Future, "result", partial(_following, this, Future.done))


def _has_ended(thread: threading.Thread) -> bool:
    return not thread.is_alive()


def _handing_over(this: ThisThread, original: Function) -> Function:
    def hand_over(self: Any, *arguments: Any, **options: Any) -> Any:
        vars(self).setdefault(TAG, dict(vars(this)))
        return original(self, *arguments, **options)

    return hand_over


def _following(this: ThisThread, done: Callable[[Any], bool], original: Function) -> Function:
    def wait(self: Any, *arguments: Any, **options: Any) -> Any:
        since_ns = perf_counter_ns()
        result = original(self, *arguments, **options)
        if TAG in vars(self) and done(self):
            this.follow(vars(self)[TAG], "thread join", since_ns)
        return result

    return wait
