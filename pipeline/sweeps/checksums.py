"""Each file of a sweep holds its own CRC-32, so a file and its checksum appear in one step.

Parquet's page checksums would leave out the footer and the pages' headers. A checksum covers the
file's name too, so that a part cannot pass for another. A failed check raises ValueError.
"""

import json
import zlib
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

KEY = "wavecast.crc32"
_BLANK = "crc32=00000000"
_PREFIX = b"crc32="


def sealed_parquet(table: pa.Table, name: str, **options: Any) -> bytes:
    """Return a plain Parquet file with the checksum in its footer's metadata."""
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, table.schema, **options) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({KEY: _BLANK})
    content = bytearray(sink.getvalue())
    digits = _digits_in(content)
    content[digits] = _parquet_checksum(content, digits, name).encode()
    return bytes(content)


def check_parquet(content: bytes, name: str) -> None:
    digits = _digits_in(content)
    _compare(content[digits].decode("latin-1"), _parquet_checksum(content, digits, name))


def sealed_json(document: dict[str, Any], name: str) -> bytes:
    """The checksum is of the values, so it survives a tool that changes line ends, as git may."""
    return json.dumps({**document, KEY: _json_checksum(document, name)}, indent=1).encode()


def checked_json(document: Any, name: str) -> dict[str, Any]:
    """Return what was given to `sealed_json`."""
    values = dict(document) if isinstance(document, dict) else {}
    _compare(values.pop(KEY, None), _json_checksum(values, name))
    return values


def _digits_in(content: bytes | bytearray) -> slice:
    """Return where the checksum is. A user's text may look the same, but comes earlier."""
    at = content.rfind(_PREFIX)
    if at < 0:
        raise ValueError("it is empty" if not content else "it is cut short, or was rewritten")
    return slice(at + len(_PREFIX), at + len(_BLANK))


def _parquet_checksum(content: bytes | bytearray, digits: slice, name: str) -> str:
    view = memoryview(content)
    return _crc32(name.encode(), view[: digits.start], view[digits.stop :])


def _json_checksum(document: dict[str, Any], name: str) -> str:
    return _crc32(name.encode(), json.dumps(document).encode())


def _crc32(*pieces: bytes | memoryview) -> str:
    crc = 0
    for piece in pieces:
        crc = zlib.crc32(piece, crc)
    return f"{crc:08x}"


def _compare(stored: object, found: str) -> None:
    if stored != found:
        raise ValueError("its checksum does not match")
