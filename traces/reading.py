"""`read_trace`, which picks the reader, importer or workload generator for a source."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeAlias, runtime_checkable

import pyarrow as pa

from wavecast.traces.base.contents import read_bytes, start_of
from wavecast.traces.base.errors import InputError
from wavecast.traces.base.files import YAML_SUFFIXES, format_suffix, guarding, locate
from wavecast.traces.readers.columns import checked_trace
from wavecast.traces.readers.csv_files import find_header, read_csv
from wavecast.traces.readers.parquet import read_parquet, stored_metadata
from wavecast.traces.table.trace import Origin, Trace

if TYPE_CHECKING:
    import pandas as pd


@runtime_checkable
class HasTrace(Protocol):
    def to_trace(self) -> Trace: ...


TraceLike: TypeAlias = "Trace | HasTrace | str | os.PathLike[str] | pd.DataFrame | pa.Table"


def read_trace(source: TraceLike, device: str | None = None) -> Trace:
    """Return the trace in a file of any supported format, a DataFrame or a prediction.

    *device* names the one to keep, if a profile shows a program that used several.
    """
    with guarding():  # A pipe is read more than once.
        trace = _read(source, device)
        if device is None:
            return trace
        from wavecast.traces.importers import is_profile

        if not (isinstance(source, str | os.PathLike) and is_profile(locate(source))):
            raise InputError(f"{trace.origin.name}: `device` chooses within a profiler's file only")
    return trace


def _read(source: TraceLike, device: str | None) -> Trace:
    if isinstance(source, Trace):
        return source
    if isinstance(source, str | os.PathLike):
        return _read_file(locate(source), device)
    if isinstance(source, pa.Table):
        metadata = stored_metadata(source.schema, "table")
        columns = (column.combine_chunks() for column in source.columns)
        pairs = zip(source.column_names, columns, strict=True)
        return checked_trace(pairs, metadata, Origin("table"))
    if isinstance(source, HasTrace):
        return source.to_trace()
    return _read_frame(source)


def _read_frame(source: object) -> Trace:
    import pandas as pd

    from wavecast.traces.readers.frames import from_frame

    if not isinstance(source, pd.DataFrame):
        raise InputError(f"expected a trace, a path or a DataFrame, not {type(source).__name__}")
    return from_frame(source)


def _read_file(path: Path, device: str | None) -> Trace:
    is_folder = os.path.isdir(path)  # noqa: PTH112 (Path's raises for a name that is too long)
    if not is_folder and (read_bytes(path, 4) == b"PAR1" or path.suffix.lower() == ".parquet"):
        return read_parquet(path)
    if is_folder or format_suffix(path) not in YAML_SUFFIXES:
        from wavecast.traces.importers import import_files, is_profile

        if is_profile(path):
            return import_files([path], device)
    if is_workload(path):
        from wavecast.traces.workloads import read_workload

        return read_workload(path).generate()
    return read_csv(path)


def is_workload(path: Path) -> bool:
    """Return whether a file is YAML: by its suffix, or by its content if it has none."""
    if os.path.isdir(path):  # noqa: PTH112 (as above)
        return False
    if format_suffix(path):
        return format_suffix(path) in YAML_SUFFIXES
    start = start_of(path)
    return not find_header(start) and re.search(rb'(?m)^[{" ]*\w+"?:(\s|$)', start) is not None
