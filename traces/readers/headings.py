"""Telling known column headings from typos and from the user's own columns."""

import re
from collections.abc import Collection, Sequence
from difflib import get_close_matches

from wavecast.traces.base.errors import InputError, quote
from wavecast.traces.table.schema import COLUMNS
from wavecast.traces.writers.csv_files import METADATA_COLUMNS

KNOWN_HEADINGS = (*COLUMNS, *METADATA_COLUMNS)
# Two swapped letters in four are this alike. `remarks` and `reads` are 0.67.
NEAR_MISS_LIKENESS = 0.75
MOST_IGNORED_NAMED = 8

_UNIT_OR_ID = re.compile(r"_*[(\[].*|_(ns|[uµm]?s|sec|[kmg]i?b|id|no|number|index)$")


def plain_heading(heading: object) -> str:
    return re.sub(r"[\s-]+", "_", str(heading).strip().lower())


def note_on_ignored(headings: Sequence[object], present: Collection[str], source: str) -> str:
    """Return the note on unknown *headings*. Refuse one that was probably meant as a known one."""
    for heading in headings:
        if not plain_heading(heading):
            raise InputError(f"{source}: a column has values but no heading")
        if meant := _near_miss(plain_heading(heading), present):
            raise InputError(f"{source}: unknown column {quote(heading)}; did you mean {meant!r}?")
    more = len(headings) - MOST_IGNORED_NAMED
    names = ", ".join(map(quote, headings[:MOST_IGNORED_NAMED])) + f" and {more} more" * (more > 0)
    return f"Columns that wavecast does not know are ignored: {names}."


def _near_miss(name: str, present: Collection[str]) -> str | None:
    """Return the column that *name* misspells, or that is absent and differs only by a unit."""
    stem = _UNIT_OR_ID.sub("", name[:100])
    absent = (known for known in KNOWN_HEADINGS if known not in present)
    meant = [known for known in absent if known.removesuffix("_ns") == stem]
    meant += get_close_matches(name[:100], KNOWN_HEADINGS, n=1, cutoff=NEAR_MISS_LIKENESS)
    return meant[0] if meant else None
