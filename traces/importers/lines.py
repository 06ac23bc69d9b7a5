"""Splitting a large text file into lines and fields, with array operations for speed."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavecast.traces.base.contents import as_utf8, read_bytes
from wavecast.traces.base.errors import InputError, quote
from wavecast.traces.table.trace import Array

SCAN_BYTES = 1 << 20


def with_line_feeds(text: bytes) -> bytes:
    """Return *text* with LF as its line end, if it has only CR."""
    return text if b"\n" in text else text.replace(b"\r", b"\n")


class Lines:
    """The lines of a file. Indices count from 0, and messages from 1."""

    def __init__(self, path: Path) -> None:
        self.path = path
        data = read_bytes(path)
        # Fields are cut as bytes, so only text with wide characters is worth decoding as a whole.
        data = with_line_feeds(as_utf8(data) if b"\0" in data[:4] else data)
        self.is_unterminated = bool(data[data.rfind(b"\n") + 1 :].strip())
        """The last line has no line end: an editor dropped it, or the file is cut short."""
        self.data = np.frombuffer(data + b"\n" if self.is_unterminated else data, np.uint8)
        ends = [
            np.flatnonzero(self.data[at : at + SCAN_BYTES] == ord("\n")) + (at + 1)
            for at in range(0, len(self.data), SCAN_BYTES)
        ]
        self.starts = np.concatenate([[0], *ends])

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, index: int) -> str:
        return self.unstripped(index).strip()

    def unstripped(self, index: int) -> str:
        return as_utf8(self.data[self.starts[index] : self.starts[index + 1]].tobytes()).decode()

    def may_be_cut(self, index: int) -> bool:
        return self.is_unterminated and index == len(self) - 1

    def cut_short(self) -> InputError:
        cause = "the line has no end, and the file seems to be cut short; if not, add a line end"
        return self.error(len(self) - 1, cause)

    def error(self, index: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {index + 1}: {cause}")

    def span(self, indices: Array) -> tuple[Array, Array, Array]:
        """Return the bytes that hold some lines, and where in them each starts and ends."""
        first, last = self.starts[indices.min()], self.starts[indices.max() + 1]
        data = self.data[first:last]
        if data.max() > 127:  # Only quoted strings go past ASCII.
            data = np.where(data > 127, np.uint8(ord("?")), data)
        return data, self.starts[indices] - first, self.starts[indices + 1] - first

    def numbers(self, texts: pa.Array, indices: Array, kind: pa.DataType) -> pa.Array:
        """Return decimal or hexadecimal *texts*, which stand on the lines *indices*."""
        try:
            return texts.cast(kind)
        except pa.ArrowInvalid:
            if len(texts) == 1:
                cause = f"expected a number, not {quote(texts[0].as_py())}"
                raise self.error(indices[0], cause) from None
        half = len(texts) // 2
        parts = slice(half), slice(half, None)
        return pa.concat_arrays([self.numbers(texts[part], indices[part], kind) for part in parts])


def pieces(data: Array, cuts: Array) -> pa.Array:
    """Return the texts between successive *cuts*, without copying."""
    buffers = [None, pa.py_buffer(cuts), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), max(len(cuts) - 1, 0), buffers)


class Words:
    """Lines cut at white space."""

    def __init__(self, lines: Lines, indices: Array) -> None:
        data, starts, ends = lines.span(indices)
        cuts = np.flatnonzero(np.diff(data > ord(" "), prepend=False))
        self._texts, self._first = pieces(data, cuts), np.searchsorted(cuts, starts)
        self.counts = (np.searchsorted(cuts, ends) - self._first) // 2

    def at(self, position: int, rows: Array) -> pa.Array:
        return self._texts.take(self._first[rows] + 2 * position)


class CallTexts:
    """Lines of the form `result = name ( argument;argument /* comment */ )`."""

    RESULT, NAME = -2, -1

    def __init__(self, lines: Lines, indices: Array) -> None:
        data, starts, ends = lines.span(indices)
        is_cut = data == ord(";")
        for mark in b"=()/\n":
            is_cut |= data == mark
        cuts = np.concatenate([[0], np.flatnonzero(is_cut)])
        opens = np.append(np.flatnonzero(data[cuts] == ord("(")), len(cuts))
        self._texts = pieces(data, cuts)
        self._first = opens[np.searchsorted(cuts[opens[:-1]], starts)]
        self.counts = np.searchsorted(cuts, ends - 1) - self._first
        self._lines = pieces(data, np.column_stack([starts, ends]).ravel())

    def at(self, position: int, rows: Array) -> pa.Array:
        """Return an argument. Those after a quoted string that holds a separator are wrong."""
        texts = self._texts.take(np.maximum(self._first[rows] + position, 0))
        return pc.ascii_trim(texts, "=(;) \t\r\n")

    def whole(self, rows: Array) -> pa.Array:
        return self._lines.take(2 * rows)
