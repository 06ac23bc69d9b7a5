"""Journaling the points at which one Python thread takes over from another.

OpenCL does not show them. Without them, a thread that joins a worker would seem not to depend on
the worker's commands.
"""

import ctypes
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from threading import Thread
from typing import Any

from wavecast.traces.recorder.declared import KINDS


@contextmanager
def replaced(owner: Any, name: str, stand_in: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, stand_in)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextmanager
def watching_threads(layer: ctypes.CDLL) -> Iterator[None]:
    # With this type of function the GIL is kept, so a hook never makes its thread wait.
    event = ctypes.PYFUNCTYPE(None, ctypes.c_int, ctypes.c_uint64)(("wavecast_thread_event", layer))
    start, join, set_result, result = Thread.start, Thread.join, Future.set_result, Future.result

    def start_thread(thread: Thread) -> None:
        start(thread)
        event(KINDS["THREAD_START"], thread.native_id or 0)

    def join_thread(thread: Thread, timeout: float | None = None) -> None:
        join(thread, timeout)
        if not thread.is_alive():
            event(KINDS["THREAD_JOIN"], thread.native_id or 0)

    def give_result(future: Future[Any], result: Any) -> None:
        event(KINDS["RESULT_SET"], id(future))
        set_result(future, result)

    def take_result(future: Future[Any], timeout: float | None = None) -> Any:
        value = result(future, timeout)
        event(KINDS["RESULT_TAKEN"], id(future))
        return value

    with ExitStack() as hooks:
        hooks.enter_context(replaced(Thread, "start", start_thread))
        hooks.enter_context(replaced(Thread, "join", join_thread))
        hooks.enter_context(replaced(Future, "set_result", give_result))
        hooks.enter_context(replaced(Future, "result", take_result))
        yield
