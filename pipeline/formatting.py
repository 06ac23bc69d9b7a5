"""Numbers and names as a reader wants them."""

import re
from typing import Any

_SHARES = ("error", "share", "overlap", "utilisation", "time_lost", "limit", "noise")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LINE_BREAK_OR_TAB = re.compile(r"[\t\n\u2028\u2029]")
LONGEST_WORD = 300
LONGEST_LINE = 1500


def duration(nanoseconds: float | None) -> str:
    if nanoseconds is None or nanoseconds != nanoseconds:
        return "-"
    for unit, size in (("s", 1e9), ("ms", 1e6), ("us", 1e3)):
        if abs(nanoseconds) >= size:
            value = nanoseconds / size
            return f"{value:,.0f} {unit}" if abs(value) >= 1000 else f"{value:.4g} {unit}"
    return f"{nanoseconds:.0f} ns"


def setting(value: object) -> str:
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def cell(column: str, value: Any) -> str:
    """Return a table's value in the form that its column's name calls for."""
    if isinstance(value, str):
        return value
    # Missing values come as None, NaN or pandas' NA, which cannot be compared.
    if str(value) in ("None", "nan", "<NA>"):
        return "-"
    if column.endswith("_ns"):
        return duration(value)
    if column.endswith(_SHARES) and "." not in column:
        return f"{value:.1%}"
    return f"{value:.5g}" if isinstance(value, float) else setting(value)


def printable(text: object) -> str:
    """Return users' text with anything that a terminal would obey spelt out."""
    return _UNPRINTABLE.sub(_spelt_out, str(text))


def one_line(text: object, longest: int = LONGEST_LINE) -> str:
    """Return text for a terminal, so that no name in it can start a line or fill the screen."""
    line = _LINE_BREAK_OR_TAB.sub(_spelt_out, printable(text))
    return _shortened(" ".join(_shortened(word, LONGEST_WORD) for word in line.split(" ")), longest)


def _spelt_out(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()


def _shortened(text: str, longest: int) -> str:
    """Cut out the middle, since a message ends with its cause and a path with its file."""
    if len(text) <= longest:
        return text
    kept = longest // 4
    return f"{text[:kept]}[... {len(text) - 2 * kept:,} characters ...]{text[-kept:]}"
