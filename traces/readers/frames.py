"""Reading a trace from a pandas DataFrame."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from wavecast.traces.readers.cells import parse_cell
from wavecast.traces.readers.columns import checked_trace
from wavecast.traces.readers.headings import plain_heading
from wavecast.traces.readers.metadata import parse_metadata
from wavecast.traces.table.checks import check_row_count
from wavecast.traces.table.schema import COLUMNS, TEXT
from wavecast.traces.table.trace import Origin, Trace


def from_frame(frame: pd.DataFrame) -> Trace:
    origin = Origin("DataFrame")
    check_row_count(len(frame), origin.name)
    if frame.index.name == "id" and "id" not in frame:
        frame = frame.reset_index()
    columns = [(heading, _to_arrow(heading, series, origin)) for heading, series in frame.items()]
    return checked_trace(columns, parse_metadata(frame.attrs.get("wavecast"), origin.name), origin)


def _to_arrow(heading: object, series: "pd.Series[Any]", origin: Origin) -> pa.Array:
    try:
        # The copy keeps the trace as it is when the caller changes the frame.
        values = pa.array(series.copy(), from_pandas=True)
    except (pa.ArrowException, OverflowError):
        if plain_heading(heading) not in COLUMNS:
            return pa.array(series.astype("string"), TEXT, from_pandas=True)
        return _parse_mixed(plain_heading(heading), series, origin)
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def _parse_mixed(name: str, series: "pd.Series[Any]", origin: Origin) -> pa.Array:
    """Convert a column whose cells are of several Python types."""
    cells = []
    for row, cell in enumerate(np.where(series.isna(), np.array(None), series.astype(object))):
        try:
            cells.append(parse_cell(name, cell))
        except ValueError as error:
            raise origin.error(row, name, str(error)) from None
    return pa.array(cells, COLUMNS[name])
