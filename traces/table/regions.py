"""The `region` column. A region inside another is `outer/inner`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavecast.traces.table.trace import Array, Trace

SEPARATOR = "/"


def region_names(trace: Trace) -> list[str]:
    """Return each region's own name and its whole path."""
    paths = _paths(trace)
    return list(
        dict.fromkeys([*(name for path in paths for name in path.split(SEPARATOR)), *paths])
    )


def in_region(trace: Trace, name: str) -> Array:
    """Return which rows lie in a region or in one inside it. *name* is any part of a path."""
    column, wanted = trace.column("region"), _enclosed(name)
    paths = [path for path in _paths(trace) if wanted in _enclosed(path)]
    return np.asarray(pc.is_in(column, pa.array(paths, column.type)))


def _paths(trace: Trace) -> list[str]:
    return [path for path in trace.column("region").unique().to_pylist() if path]


def _enclosed(path: str) -> str:
    return f"{SEPARATOR}{path}{SEPARATOR}"
