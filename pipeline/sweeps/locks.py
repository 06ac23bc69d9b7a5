"""Locking a folder for one sweep at a time. A killed sweep's lock needs no cleaning up."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4

import locket

from wavecast.sweeps.folder import Folder
from wavecast.traces.base.errors import InputError

LOCK = ".lock"
HEARTBEAT_S = 2.0


@contextmanager
def locked(folder: Folder) -> Iterator[None]:
    folder.make()
    with _system_lock(folder) if folder.is_local else _lease(folder):
        yield


def _busy(folder: Folder) -> InputError:
    return InputError(f"{folder.url}: another sweep is running into this folder")


@contextmanager
def _system_lock(folder: Folder) -> Iterator[None]:
    """The operating system drops this lock when the process dies."""
    lock = locket.lock_file(folder.path(LOCK), timeout=0)
    with folder.blamed():
        try:
            lock.acquire()
        except locket.LockError:
            raise _busy(folder) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _lease(folder: Folder) -> Iterator[None]:
    """Object stores have no locks. The holder rewrites a file; an unchanging file is stale."""
    path, stop = folder.path(LOCK), threading.Event()

    def read() -> bytes | None:
        folder.files.invalidate_cache()
        return folder.files.cat_file(path) if folder.files.exists(path) else None

    def beat() -> None:
        while not stop.wait(HEARTBEAT_S):
            with suppress(InputError), folder.blamed():
                folder.files.pipe_file(path, uuid4().bytes)

    with folder.blamed():
        if (seen := read()) is not None:
            time.sleep(3 * HEARTBEAT_S)
            if read() not in (seen, None):
                raise _busy(folder)
        folder.files.pipe_file(path, uuid4().bytes)
    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        yield
    finally:
        stop.set()
        heart.join()
        folder.remove(LOCK)
