"""Parquet, the format in which traces are stored."""

import json
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from wavecast.traces.csv_files import write_csv
from wavecast.traces.documents import Place
from wavecast.traces.errors import InputError
from wavecast.traces.files import PathLike, reading, replacing
from wavecast.traces.table import FORMAT_VERSION, Metadata, Origin, Trace
from wavecast.traces.validation import check_row_count, checked_trace


def read_parquet(path: Path) -> Trace:
    try:
        with reading(path), pq.ParquetFile(path, page_checksum_verification=True) as file:
            check_row_count(file.metadata.num_rows, str(path))
            stored = (file.schema_arrow.metadata or {}).get(b"wavecast") or _from_pandas(file)
            metadata = parse_metadata(stored, str(path))
            return checked_trace(_columns(file), metadata, Origin(str(path)))
    except (pa.ArrowException, json.JSONDecodeError) as error:
        raise InputError(f"{path}: damaged or cut short: {error}") from None


def write_trace(trace: Trace, path: PathLike) -> None:
    if Path(path).suffix.lower() in (".yaml", ".yml"):
        raise InputError(f"{path}: a trace is written as .parquet or .csv, not over a YAML file")
    with replacing(path) as scratch:
        if Path(path).suffix.lower() == ".csv":
            write_csv(trace, scratch)
        else:
            pq.write_table(trace.to_arrow(), scratch, compression="zstd", write_page_checksum=True)


def parse_metadata(stored: str | bytes | None, source: str) -> Metadata:
    place = Place(f"{source}, metadata")
    with place.blamed():
        data = json.loads(stored or "{}")
    if isinstance(data, dict) and "results_format" in data:
        raise InputError(f"{source}: this is part of a sweep, not a trace; give the sweep's folder")
    if isinstance(data, dict) and data.get("format", FORMAT_VERSION) != FORMAT_VERSION:
        raise InputError(
            f"{source}: trace format version {data['format']!r} is not known to this release, "
            f"which reads version {FORMAT_VERSION}; upgrade wavecast"
        )
    return place.check(Metadata, data)


def _from_pandas(file: pq.ParquetFile) -> str | None:
    """Return the metadata that `DataFrame.to_parquet` kept from `attrs`."""
    attributes = json.loads((file.schema_arrow.metadata or {}).get(b"PANDAS_ATTRS", "{}"))
    stored: str | None = attributes.get("wavecast")
    return stored


def _columns(file: pq.ParquetFile) -> Iterator[tuple[str, pa.Array]]:
    # One at a time, so that columns which hold only nulls never add up in memory.
    for name in file.schema_arrow.names:
        if not name.startswith("__index_level_"):
            yield name, file.read([name], use_threads=False)[0].combine_chunks()
