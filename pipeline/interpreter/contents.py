"""The memory that a launch runs on, filled from the copies of its buffers."""

import ctypes
import mmap
from collections.abc import Mapping
from ctypes import c_long, c_size_t, c_void_p
from pathlib import Path

import numpy as np

from wavecast.interpreter.machine.tables import Array

_MAP_FIXED, _MAP_NORESERVE = 0x10, 0x4000


def filled_memory(size: int, path: str) -> Array:
    """Return *size* bytes that repeat the file at *path*, or zeros if there is none.

    A sample touches little of a large buffer, so the file is mapped rather than read.
    """
    private = mmap.MAP_PRIVATE | _MAP_NORESERVE
    memory = np.frombuffer(mmap.mmap(-1, size, private), np.uint8)
    period = Path(path).stat().st_size if path else 0
    for at in range(0, size, period) if period else ():
        part = memory[at : at + period]
        with Path(path).open("rb") as file:
            if at % mmap.PAGESIZE:
                file.readinto(part.data)
            else:
                where = (c_void_p(part.ctypes.data), c_size_t(len(part)))
                access = mmap.PROT_READ | mmap.PROT_WRITE
                ctypes.CDLL(None).mmap(
                    *where, access, private | _MAP_FIXED, file.fileno(), c_long()
                )
    return memory


def relocate(memory: Array, moves: Mapping[range, int]) -> None:
    """Make each pointer in *memory* that lies in one of the ranges point into its new place."""
    words = memory[: len(memory) // 8 * 8].view(np.uint64)
    for old, start in moves.items():
        inside = (words >= old.start) & (words < old.stop)
        words[inside] += np.uint64((start - old.start) % 2**64)
