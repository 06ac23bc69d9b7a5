"""Writing the journal: a header, then one JSON object per line, with the builder's fields.

A call has up to three lines, which share its number: `call` before it is made, `returned` or
`failed` after it, and `ran` once the device's times are known.
"""

import json
import mmap
import re
import threading
from collections.abc import Callable
from pathlib import Path

MAGIC = b"wavecast journal "
HEADER = MAGIC + b"1\n"
SEGMENT_BYTES = 1 << 20

Write = Callable[[bytes], object]


def line(**fields: object) -> bytes:
    return json.dumps(fields).encode() + b"\n"


DISK_FULL = line(note="The journal could not grow, so the rest of the program is missing.")


class JournalFile:
    """Appends through a shared mapping, which needs no system call and outlives a killed process.

    Unused bytes at the end of a segment stay zero.
    """

    def __init__(self, path: str) -> None:
        self.file = Path(path).open("r+b")  # noqa: SIM115 (it is open until the process ends)
        self.lock = threading.RLock()
        self.size = 0
        self.segment: mmap.mmap | None = self._next_segment()
        self.write(HEADER)

    def write(self, text: bytes) -> None:
        while (segment := self.segment) is not None:
            try:
                segment.write(text)
                return
            except ValueError:
                self._grow(segment, len(text))

    def abandon(self) -> None:
        self.segment = None

    def _grow(self, full: mmap.mmap, least_bytes: int) -> None:
        with self.lock:
            if self.segment is not full:
                return
            try:
                self.segment = self._next_segment(least_bytes)
            except OSError:
                self.abandon()
                whole_lines = full.rfind(b"\n", 0, len(full) - len(DISK_FULL)) + 1
                full[whole_lines:] = DISK_FULL.ljust(len(full) - whole_lines, b"\0")

    def _next_segment(self, least_bytes: int = 0) -> mmap.mmap:
        # Real zeros, since a write to a sparse mapping on a full disk kills the process.
        size = SEGMENT_BYTES * (least_bytes // SEGMENT_BYTES + 1)
        self.file.write(bytes(size))
        self.file.flush()
        self.size += size
        return mmap.mmap(self.file.fileno(), size, offset=self.size - size)


def open_call_start_ns(path: Path) -> int | None:
    """Return when the oldest call that has not returned began, among the journal's latest."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 2 * SEGMENT_BYTES, 0))
        tail = file.read()
    ended = set(re.findall(rb'"(?:returned|failed)": ?(\d+)', tail))
    begun = re.findall(rb'"call":(\d+),[^\n]*?"call_start_ns":(\d+),', tail)
    return min((int(start) for number, start in begun if number not in ended), default=None)
