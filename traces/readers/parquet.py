"""Reading a trace from Parquet, the format in which traces are stored."""

import json
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from wavecast.traces.base.checksums import check_sealed_trace
from wavecast.traces.base.contents import START_BYTES, read_bytes, refuse_binary, rereadable
from wavecast.traces.base.documents import Place
from wavecast.traces.base.errors import InputError
from wavecast.traces.base.files import (
    format_suffix,
)
from wavecast.traces.readers.columns import checked_trace
from wavecast.traces.readers.metadata import parse_metadata
from wavecast.traces.table.checks import check_row_count
from wavecast.traces.table.trace import Metadata, Origin, Trace

MOST_ROWS_AT_ONCE = 100_000


def read_parquet(path: Path) -> Trace:
    try:
        with rereadable(path) as source, _open_checked(source, str(path)) as file:
            check_row_count(file.metadata.num_rows, str(path))
            metadata = stored_metadata(file.schema_arrow, str(path))
            return checked_trace(_columns(file), metadata, Origin(str(path)))
    except pa.ArrowException as error:
        start = read_bytes(path, START_BYTES)
        if not start.startswith(b"PAR1"):
            refuse_binary(start, path, "Parquet")
        elif format_suffix(path) != path.suffix.lower():
            raise InputError(f"{path}: decompress it first; Parquet is read in place") from None
        raise InputError(f"{path}: damaged or cut short: {error}") from None


def _open_checked(source: Path, name: str) -> pq.ParquetFile:
    with Place(f"{name}: damaged").blamed():
        check_sealed_trace(source)
    # Older traces, and those of other tools, may have Parquet's page checksums instead.
    return pq.ParquetFile(source, page_checksum_verification=True)


def stored_metadata(schema: pa.Schema, source: str) -> Metadata:
    """Return a table's own metadata, or what pandas kept of a DataFrame's `attrs`."""
    stored = schema.metadata or {}
    if b"wavecast.comparison" in stored:
        raise InputError(f"{source}: this is a comparison, not a trace; `wavecast report` shows it")
    with Place(f"{source}, metadata").blamed():
        from_pandas = json.loads(stored.get(b"PANDAS_ATTRS", "{}"))
        if not from_pandas:
            from_pandas = json.loads(stored.get(b"pandas", "{}")).get("attributes", {})
    return parse_metadata(stored.get(b"wavecast") or from_pandas.get("wavecast"), source)


def _columns(file: pq.ParquetFile) -> Iterator[tuple[str, pa.Array]]:
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    # Long columns come one at a time, so that those which hold only nulls never add up in memory.
    is_long = file.metadata.num_rows > MOST_ROWS_AT_ONCE
    for some in [[name] for name in names] if is_long else [names]:
        table = file.read(some, use_threads=False)
        yield from zip(table.column_names, (each.combine_chunks() for each in table), strict=True)
