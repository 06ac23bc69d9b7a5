"""The trace table as a pandas DataFrame, in both directions."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.arrays import BooleanArray, IntegerArray

from wavecast.traces.table.cells import parse_cell
from wavecast.traces.table.checks import check_row_count, checked_trace
from wavecast.traces.table.headings import plain_heading
from wavecast.traces.table.metadata import parse_metadata
from wavecast.traces.table.schema import COLUMNS, FLAG, TEXT, WHOLE
from wavecast.traces.table.trace import Origin, Trace

MOST_ROWS_KEPT = 100_000


def to_frame(trace: Trace, like: Trace | None = None) -> pd.DataFrame:
    """Return the trace as a DataFrame. Columns that it shares with *like* are converted once."""
    converted: dict[str, Any] = (
        {} if like is None or len(like) > MOST_ROWS_KEPT else like.remember("frame", dict)
    )
    columns = {}
    for name in trace.column_names():
        if like is None or trace.columns.get(name) is not like.columns.get(name):
            columns[name] = _to_pandas(trace, name)
        else:
            if name not in converted:
                converted[name] = _to_pandas(trace, name)
            columns[name] = converted[name].copy()
    frame = pd.DataFrame(columns, copy=False)
    frame.attrs["wavecast"] = trace.metadata.model_dump_json()
    return frame


def _to_pandas(trace: Trace, name: str) -> Any:
    """Return a column that can be changed without changing the trace."""
    column = trace.full_column(name)
    if COLUMNS[name] in (WHOLE, FLAG):
        unknown = np.asarray(column.is_null())
        values = np.array(trace.ids if name == "id" else trace.values(name))
        return (IntegerArray if COLUMNS[name] == WHOLE else BooleanArray)(values, unknown)
    return column.to_pandas().array.copy() if COLUMNS[name] == TEXT else np.array(column)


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
