"""The journal's layout, as `layer/layer.h` and `layer/journal.c` write it."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa

from wavecast.traces.base.errors import InputError
from wavecast.traces.recorder.library import SOURCES
from wavecast.traces.table.trace import Array

MAGIC = b"wavecast journal "
HEADER = MAGIC + b"2\n"

RECORD = np.dtype(
    [
        *[("kind", "u2"), ("blocking", "?"), ("marks", "u1"), ("status", "i4")],
        *[("number", "u4"), ("thread", "u4")],
        *[(name, "i8") for name in ("start_ns", "end_ns", "busy_ns", "asleep_ns")],
        *[(name, "u8") for name in ("queue", "event", "object", "flags")],
        ("numbers", "u8", 6),
    ]
)
PIECE = np.dtype(
    [("kind", "u2"), ("field", "u1"), ("size", "u1"), ("owner", "u4"), ("bytes", "u1", 120)]
)
_HEAD = np.dtype([("magic", "S32"), ("records", "u4"), ("identities", "u4"), ("is_full", "u4")])


def _enum(name: str) -> dict[str, int]:
    body = (SOURCES / "layer.h").read_text().partition(f"enum {name} {{")[2].partition("};")[0]
    return {member: int(value) for member, value in re.findall(r"(\w+) = (\d+),", body)}


_LISTED = re.findall(r"FUNCTION\((\d+), [^,]+, (\w+)", (SOURCES / "functions.h").read_text())
KINDS = {name: int(slot) for slot, name in _LISTED} | _enum("kind")
"""A record's kind, by the name of its function or the name in `enum kind`."""
FIELDS = _enum("field")


def new_journal(path: Path) -> None:
    """Make the empty file *path* a journal."""
    path.write_bytes(HEADER.ljust(RECORD.itemsize, b"\0"))


class Records:
    """A journal's records, whole or cut short by a kill. A record's number is its index."""

    def __init__(self, content: bytes, source: str) -> None:
        if not content.startswith(HEADER) or len(content) < RECORD.itemsize:
            raise InputError(f"{source}: not a journal of this version of wavecast")
        head = np.frombuffer(content, _HEAD, 1)[0]
        count = min(int(head["records"]) + 1, len(content) // RECORD.itemsize)
        self.all = np.frombuffer(content, RECORD, count)
        self.kinds = self.all["kind"].copy()
        self.kinds[0] = 0
        self.is_full = bool(head["is_full"])

    def of(self, *kinds: str) -> Array:
        """Return the numbers of the records of some kinds."""
        return np.flatnonzero(np.isin(self.kinds, [KINDS[kind] for kind in kinds]))

    def data(self, field: str, rows: Array) -> pa.Array:
        """Return the bytes that each of *rows* has in a field, or null."""
        pieces = self.all.view(PIECE)
        found = self.of("DATA")
        found = found[pieces["field"][found] == FIELDS[field]]
        pieces = pieces[found[np.argsort(pieces["owner"][found], kind="stable")]]
        content = pieces["bytes"][np.arange(PIECE["bytes"].itemsize) < pieces["size"][:, None]]
        owners, firsts = np.unique(pieces["owner"], return_index=True)
        offsets = np.append(0, np.cumsum(pieces["size"], dtype=np.int64))[[*firsts, len(pieces)]]
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(content)]
        values = pa.Array.from_buffers(pa.large_binary(), len(owners), buffers)
        return values.take(pa.array(np.searchsorted(owners, rows), mask=~np.isin(rows, owners)))
