"""Reading a trace's metadata, from JSON or from the two columns in which CSV keeps it."""

import json
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from wavecast.traces.base.documents import Place
from wavecast.traces.base.errors import InputError, quote
from wavecast.traces.table.trace import FORMAT_VERSION, Metadata
from wavecast.traces.writers.csv_files import DEVICE_COLUMN, JSON_COLUMN


def parse_metadata(stored: object, source: str) -> Metadata:
    """Return the metadata in JSON text, or in a mapping. None is no metadata."""
    place = Place(f"{source}, metadata")
    with place.blamed():
        data = json.loads(stored or "{}") if isinstance(stored, str | bytes | None) else stored
    if isinstance(data, Mapping) and "results_format" in data:
        raise InputError(f"{source}: this is part of a sweep, not a trace; give the sweep's folder")
    if isinstance(data, Mapping) and data.get("format", FORMAT_VERSION) != FORMAT_VERSION:
        raise InputError(
            f"{source}: trace format version {data['format']!r} is not known to this release, "
            f"which reads version {FORMAT_VERSION}; upgrade wavecast"
        )
    return place.check(Metadata, data)


def with_columns_metadata(
    metadata: Metadata, columns: Mapping[str, pa.Array], source: str
) -> Metadata:
    """Return the metadata stored in *columns*, falling back on *metadata*."""
    cells = _distinct(columns.get(JSON_COLUMN))
    if cells:
        metadata = parse_metadata(_joined(cells, source), source)
    named = [*_distinct(columns.get(DEVICE_COLUMN)), *filter(None, [metadata.recorded_on])]
    # Text that starts like a formula is written after an apostrophe, which pandas passes on.
    devices = list({name.strip().lstrip("'").lower(): name for name in named}.values())
    if len(devices) > 1:
        raise InputError(
            f"{source}: the column {DEVICE_COLUMN!r} and the metadata name both "
            f"{quote(devices[0])} and {quote(devices[1])}, but a trace is from one device"
        )
    notes = metadata.notes
    if devices and JSON_COLUMN in columns and not cells:
        notes += (
            f"The row that held the metadata is gone, so {devices[0]} is taken as it is shipped, "
            "and any overrides, buffer sizes and notes are lost.",
        )
    return metadata.model_copy(update={"recorded_on": next(iter(devices), None), "notes": notes})


def _distinct(column: pa.Array | None) -> list[str]:
    if column is None or column.null_count == len(column):
        return []
    cells = (str(cell).strip() for cell in pc.unique(column).drop_null().to_pylist())
    return [cell for cell in cells if cell]


def _joined(cells: list[str], source: str) -> str:
    if len(cells) == 1 and cells[0].startswith("{"):
        return cells[0]
    try:
        pieces = sorted(map(json.loads, cells))
        if [piece[:2] for piece in pieces] == [[n + 1, len(cells)] for n in range(len(cells))]:
            return "".join(piece[2] for piece in pieces)
    except (ValueError, TypeError, LookupError):
        pass
    raise InputError(
        f"{source}: the column {JSON_COLUMN!r} does not hold one trace's metadata in full; "
        "restore the rows that held it, or delete the column"
    )
