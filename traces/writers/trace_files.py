"""Saving a trace's table, in the format that the file's name asks for."""

import pyarrow as pa

from wavecast.traces.base.checksums import write_sealed_trace
from wavecast.traces.base.files import PathLike, check_trace_name, is_parquet_name, replacing
from wavecast.traces.writers.csv_files import write_csv


def write_trace(table: pa.Table, path: PathLike, has_metadata: bool) -> None:
    """Write what `Trace.to_arrow` returns. CSV gets metadata columns only if *has_metadata*."""
    check_trace_name(path)
    with replacing(path) as scratch:
        if is_parquet_name(path):
            write_sealed_trace(table, scratch, compression="zstd")
        else:
            write_csv(table, scratch, table.schema.metadata[b"wavecast"] if has_metadata else None)
