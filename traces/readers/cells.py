"""Turning columns as people and other tools write them into the table's own types."""

import re
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavecast.traces.base.errors import quote, suggest
from wavecast.traces.base.units import parse_amount, parse_whole, units_of
from wavecast.traces.table.schema import (
    AMOUNT,
    CHOICES,
    COLUMNS,
    FLAG,
    IDS,
    NAMES,
    TEXT,
    TIMES,
    WHOLE,
)
from wavecast.traces.table.trace import Origin
from wavecast.traces.writers.csv_files import NOTHING

_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
}
_LIST_ITEM = re.compile(r""""((?:[^"]|"")*)"|'([^']*)'|([^\s,;]+)""")
_THOUSANDS_OR_DECIMAL = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}(\s*[^\d\s.]+)?")
# As a spreadsheet shows a long number, or as pandas prints a float.
_ROUNDED = re.compile(r"\d\.\d+E\+\d+|\d\.\d{12,}e\+\d+")
_GROUP_WAIT = re.compile(r"all|[-+]?[1-9]\d{0,8}( [-+]?[1-9]\d{0,8})*")
_PLAIN_NAME = r"[\w#@][\w#@.]*"
_PLAIN_CELLS = {
    AMOUNT: r"^\d{1,17}(\.\d{1,17})?(e[-+]?\d{1,2})?$",
    IDS: r"^\d{1,18}( \d{1,18})*$",
    NAMES: f"^(-|{_PLAIN_NAME}( {_PLAIN_NAME})*)$",
}
_EXACT_IN_A_FLOAT = 2**53


def convert_column(name: str, values: pa.Array, origin: Origin, decimal_comma: bool) -> pa.Array:
    """Return *values* in the column's type. Raise InputError at the first cell that is wrong."""
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if values.null_count == len(values):
        return pa.nulls(len(values), COLUMNS[name])
    if pa.types.is_floating(values.type):
        _refuse_rounded_floats(name, values, origin)
        values = values.cast(AMOUNT)
        values = pc.if_else(pc.is_nan(values), None, values)
    elif pa.types.is_duration(values.type) and name.endswith("_ns"):
        values = values.cast(pa.duration("ns")).cast(WHOLE)
    elif pa.types.is_string_view(values.type):
        values = values.cast(TEXT)
    if not decimal_comma or COLUMNS[name] != AMOUNT:
        values = _from_plain_text(name, values)
    direct = _cast_directly(name, values)
    if direct is not None:
        return direct
    return _parse_cells(name, values, origin, partial(parse_cell, name, comma=decimal_comma))


def parse_cell(name: str, value: Any, comma: bool = False) -> Any:
    """Return one cell in the column's type, or None. Raise ValueError with the cause."""
    kind = COLUMNS[name]
    if isinstance(value, str) and kind != TEXT and value.strip().lower() in NOTHING:
        return None
    if value is None or (isinstance(value, float) and np.isnan(value)):
        return None
    if kind in (WHOLE, AMOUNT):
        return _parse_number(name, value, comma)
    if kind == FLAG:
        return _parse_flag(value)
    if kind == IDS:
        return [parse_whole(item) for item in _split(value)] or None
    if kind == NAMES:
        # An accent can be typed in two ways that look alike, and both mean the same buffer.
        return [normalize("NFC", _as_text(item)) for item in _split(value)]
    return _parse_text(name, value)


def _refuse_rounded_floats(name: str, values: pa.Array, origin: Origin) -> None:
    """Refuse timestamps and ids in a narrow float that cannot hold all their digits."""
    if values.type != AMOUNT and (name in TIMES or name == "id"):
        numbers = values.to_numpy(zero_copy_only=False)
        rounded = np.abs(numbers) > 2 ** (np.finfo(numbers.dtype).nmant + 1)
        if rounded.any():
            row = int(rounded.argmax())
            raise origin.error(row, name, _lost_digits(float(numbers[row])))


def _lost_digits(value: float) -> str:
    return f"{value!r} has lost digits as a float; keep the column as Int64"


def _from_plain_text(name: str, values: pa.Array) -> pa.Array:
    """Let Arrow parse amounts and lists if all cells are as wavecast writes them."""
    pattern = _PLAIN_CELLS.get(kind := COLUMNS[name])
    if pattern is None or values.type != TEXT:
        return values
    if not pc.all(pc.match_substring_regex(values, pattern)).as_py():
        return values
    if kind == AMOUNT:
        return values.cast(AMOUNT)
    if pc.any(pc.is_in(pc.utf8_lower(values), pa.array(NOTHING, TEXT))).as_py():
        return values
    lists = pc.split_pattern(values, " ").cast(kind)
    return pc.if_else(pc.equal(values, "-"), pa.scalar([], kind), lists)


def _cast_directly(name: str, values: pa.Array) -> pa.Array | None:
    """Return the column if Arrow alone can convert it without loss or guess."""
    kind, given = COLUMNS[name], values.type
    is_text = pa.types.is_string(given) or pa.types.is_large_string(given)
    if kind == TEXT:
        plain = is_text and name not in CHOICES and name != "group_wait"
        return values.cast(TEXT) if plain else None
    if kind in (IDS, NAMES):
        is_list = pa.types.is_list(given) or pa.types.is_large_list(given)
        direct = is_list and not values.flatten().null_count
    elif kind == FLAG:
        direct = pa.types.is_boolean(given)
    elif is_text:
        direct = pc.all(pc.match_substring_regex(values, r"^-?\d+(\.0)?$")).as_py()
        values = pc.replace_substring(values, ".0", "") if direct else values
    elif pa.types.is_floating(given):
        direct = kind == AMOUNT or (pc.max(pc.abs(values)).as_py() or 0) <= _EXACT_IN_A_FLOAT
    else:
        direct = pa.types.is_integer(given)
    try:
        return values.cast(kind, safe=kind != AMOUNT) if direct else None
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def _parse_cells(
    name: str, values: pa.Array, origin: Origin, parse: Callable[[Any], Any]
) -> pa.Array:
    """Parse each distinct cell once."""
    if pa.types.is_nested(values.type):
        cells, indices = values, pa.array(np.arange(len(values)))
    else:
        encoded = values.dictionary_encode()
        cells, indices = encoded.dictionary, encoded.indices
    parsed = []
    if pa.types.is_temporal(cells.type):
        row = pc.index(values.is_valid(), True).as_py()
        raise origin.error(row, name, f"{values.type} is not accepted; times are whole nanoseconds")
    for index, cell in enumerate(cells.to_pylist()):
        try:
            parsed.append(parse(cell))
        except ValueError as error:
            raise origin.error(pc.index(indices, index).as_py(), name, str(error)) from None
    return pa.array(parsed, COLUMNS[name]).take(indices)


def _parse_number(name: str, value: Any, decimal_comma: bool) -> float:
    written = value
    if isinstance(value, str):
        value = value.strip()
        if decimal_comma and re.match(r"\d{1,3}(\.\d{3}){2}|\d{1,3}\.\d{3},", value):
            value = value.replace(".", "")
        if decimal_comma and value.count(",") == 1:
            value = value.replace(",", ".")
        doubtful = _THOUSANDS_OR_DECIMAL.fullmatch(value)
        if doubtful and (decimal_comma or (COLUMNS[name] == WHOLE and not doubtful[1])):
            raise ValueError(
                f"{quote(written)} could have thousands or decimals; write it without a separator"
            )
    if COLUMNS[name] == AMOUNT:
        return parse_amount(value, units_of(name))
    if name in TIMES or name == "id":
        _refuse_rounded(value)
    return parse_whole(value, units_of(name))


def _refuse_rounded(value: Any) -> None:
    if isinstance(value, float) and abs(value) > _EXACT_IN_A_FLOAT:
        raise ValueError(_lost_digits(value))
    if isinstance(value, str) and _ROUNDED.fullmatch(value):
        digits, exponent = value.upper().split("E+")
        if len(digits) - 2 < int(exponent):
            raise ValueError(
                f"{quote(value)} has been rounded, probably by a spreadsheet or a float; "
                "export the column again with all its digits"
            )


def _parse_flag(value: Any) -> bool:
    text = str(value).strip().lower()
    if text not in _FLAGS:
        raise ValueError(f"{quote(value)} is neither true nor false")
    return _FLAGS[text]


def _split(value: Any) -> list[Any]:
    if isinstance(value, list | tuple | np.ndarray):
        return [item for item in value if item is not None]
    if isinstance(value, str):
        text = value.strip()
        # pandas and DuckDB put brackets around a list; those in `tile[0]` belong to the name.
        items = _LIST_ITEM.findall(text[1:-1] if text[:1] + text[-1:] == "[]" else text)
        return [two.replace('""', '"') + one + bare for two, one, bare in items if bare != "-"]
    return [value]


def _as_text(value: Any) -> str:
    if not isinstance(value, str | Real):
        raise ValueError(f"{quote(value)} is not text")
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _parse_text(name: str, value: Any) -> str | None:
    if name == "group_wait":
        # Our CSV has an apostrophe before a sign, which pandas and DuckDB pass on.
        text = " ".join(_as_text(item).lstrip("'") for item in _split(value)).lower()
        if text not in NOTHING and not _GROUP_WAIT.fullmatch(text):
            raise ValueError(f"{quote(value)} is neither `all` nor offsets such as `-1 +64`")
        return None if text in NOTHING else text
    if name not in CHOICES:
        return _as_text(value)
    text = re.sub(r"[\s-]+", "_", _as_text(value).strip().lower())
    if text not in NOTHING and text not in CHOICES[name]:
        raise ValueError(f"unknown value {quote(value)}; {suggest(text, CHOICES[name])}")
    return None if text in NOTHING else text
