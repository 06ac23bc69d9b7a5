"""Writing a trace's table as CSV, so that it survives pandas and spreadsheets.

The metadata goes in two columns. A line above the header would trip `pandas.read_csv`, and be lost
when the file is saved again. `recorded_on` is in every row, so it outlasts deleted rows too.
"""

import json
from math import ceil
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv
from xopen import xopen

TEXT = pa.large_string()
DEVICE_COLUMN, JSON_COLUMN = METADATA_COLUMNS = ("recorded_on", "wavecast")
# A spreadsheet's cell holds 32,767 characters, and escaping can double a piece.
PIECE_LENGTH = 16_000
# A spreadsheet runs a cell that starts like a formula; an apostrophe in front keeps it text.
FORMULA = r"'*[=+\-@\t\r]"
# The words that are read as an empty cell.
NOTHING = {"", "nan", "na", "n/a", "#n/a", "<na>", "none", "null"}


def write_csv(table: pa.Table, path: Path, metadata_json: bytes | None) -> None:
    columns = dict(zip(table.column_names, table.columns, strict=True))
    if metadata_json is not None:
        columns |= _metadata_columns(metadata_json, len(table))
    with xopen(path, "wb", threads=0) as file:
        arrow_csv.write_csv(pa.table({n: _as_cells(each) for n, each in columns.items()}), file)


def _metadata_columns(metadata_json: bytes, rows: int) -> dict[str, pa.Array]:
    metadata = json.loads(metadata_json)
    # In ASCII, so that it does not matter in which encoding the file is saved again.
    cells = _pieces(json.dumps(metadata, separators=(",", ":")), rows)
    return {
        DEVICE_COLUMN: pa.repeat(pa.scalar(metadata["recorded_on"], TEXT), rows),
        JSON_COLUMN: pa.concat_arrays([pa.array(cells, TEXT), pa.nulls(rows - len(cells), TEXT)]),
    }


def _pieces(text: str, rows: int) -> list[str]:
    """Return *text* as one cell or, if it is long, as cells of `[number, count, piece]`."""
    length = max(PIECE_LENGTH, ceil(len(text) / rows))
    pieces = [text[start : start + length] for start in range(0, len(text), length)]
    if len(pieces) == 1:
        return pieces
    return [json.dumps([number, len(pieces), piece]) for number, piece in enumerate(pieces, 1)]


def _as_cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_list(column.type):
        is_names = column.type.value_type == TEXT
        items = _quoted_items(column.cast(pa.list_(TEXT)).combine_chunks())
        column = pc.binary_join(items, pa.scalar(" ", TEXT))
        if is_names:
            return pc.if_else(pc.equal(column, ""), pa.scalar("-", TEXT), _as_text(column))
    return _as_text(column) if column.type == TEXT else column


def _quoted_items(lists: pa.Array) -> pa.Array:
    """Put quotes around the buffer names that would be read back as something else."""
    items = lists.values
    awkward = pc.or_(
        pc.match_substring_regex(items, r"""^$|^-$|^\[|[,;'"]|[^!-~]"""),
        pc.is_in(pc.utf8_lower(items), pa.array(sorted(NOTHING), TEXT)),
    )
    mark, nothing = pa.scalar('"', TEXT), pa.scalar("", TEXT)
    quoted = pc.binary_join_element_wise(
        mark, pc.replace_substring(items, '"', '""'), mark, nothing
    )
    items = pc.if_else(awkward, quoted, items)
    return pa.ListArray.from_arrays(lists.offsets, items, mask=lists.is_null())


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(column, f"^({FORMULA})", r"'\1")
