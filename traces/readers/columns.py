"""From the columns of any table to a checked trace: the step that all readers share."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from wavecast.traces.base.errors import InputError
from wavecast.traces.readers.cells import convert_column
from wavecast.traces.readers.headings import KNOWN_HEADINGS, note_on_ignored, plain_heading
from wavecast.traces.readers.metadata import with_columns_metadata
from wavecast.traces.table.checks import check
from wavecast.traces.table.trace import Metadata, Origin, Trace, release_arrow_memory
from wavecast.traces.writers.csv_files import METADATA_COLUMNS


def checked_trace(
    columns: Iterable[tuple[object, pa.Array]],
    metadata: Metadata,
    origin: Origin,
    decimal_comma: bool = False,
) -> Trace:
    """Return a trace of the (heading, values) pairs. Raise InputError at the first fault."""
    converted: dict[str, pa.Array] = {}
    about: dict[str, pa.Array] = {}
    present: set[str] = set()
    ignored = []
    for heading, values in columns:
        name = plain_heading(heading)
        if name not in KNOWN_HEADINGS:
            ignored.append(heading)
            continue
        if name in present:
            raise InputError(f"{origin.name}: column {name!r} appears twice")
        present.add(name)
        if name in METADATA_COLUMNS:
            about[name] = values
            continue
        column = convert_column(name, values, origin, decimal_comma)
        if name == "op" or not _is_default(name, column):
            converted[name] = column
    if about:
        metadata = with_columns_metadata(metadata, about, origin.name)
    if ignored:
        note = note_on_ignored(ignored, present, origin.name)
        metadata = metadata.model_copy(update={"notes": (*metadata.notes, note)})
    if "op" not in converted:
        raise InputError(f"{origin.name}: there is no column 'op', which every trace needs")
    release_arrow_memory(len(converted["op"]))
    return check(Trace(converted, metadata, origin))


def _is_default(name: str, column: pa.Array) -> bool:
    """Return whether a column holds only nulls or its default, and so need not be kept."""
    if name in ("id", "thread") and not column.null_count:
        return np.array_equal(column, np.arange(len(column)) * (name == "id"))
    return bool(column.null_count == len(column))
