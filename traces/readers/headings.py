"""Telling known column headings from typos and from the user's own columns."""

import re
from collections.abc import Collection, Sequence
from functools import cache

from wavecast.traces.base.errors import InputError, quote
from wavecast.traces.table.schema import COLUMNS
from wavecast.traces.writers.csv_files import METADATA_COLUMNS

KNOWN_HEADINGS = (*COLUMNS, *METADATA_COLUMNS)
# One letter away from `id` or `op` lie ordinary headings, such as `pid` and `top`.
LEAST_LETTERS_FOR_A_SLIP = 4
MOST_IGNORED_NAMED = 8

_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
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
    """Return the absent column that *name* mistypes, or from which it differs only by a unit."""
    stem, letters = _UNIT_OR_ID.sub("", name[:100]), name.replace("_", "")
    absent = [known for known in KNOWN_HEADINGS if known not in present]
    meant = [known for known in absent if known.removesuffix("_ns") == stem]
    meant += [known for known in absent if letters in _slips(known.replace("_", ""))]
    return meant[0] if meant else None


@cache
def _slips(word: str) -> set[str]:
    """Return *word*, and what one slip of the fingers makes of it.

    Any other change of a letter tends to make another word, as `content` is to `context`.
    """
    if len(word) < LEAST_LETTERS_FOR_A_SLIP:
        return {word}
    slips = {word, word + "s"}
    for at, letter in enumerate(word):
        before, after = word[:at], word[at + 1 :]
        slips.add(before + after)  # left out
        slips.add(before + after[:1] + letter + after[1:])  # swapped with the next
        for key in _keys_around(letter):
            typed = (key, key + letter, letter + key)
            slips.update(before + each + after for each in typed)
    return slips


def _keys_around(letter: str) -> str:
    """Return *letter* with the keys to its left and right."""
    row = next((row for row in _KEYBOARD if letter in row), letter)
    at = row.index(letter)
    return row[max(at - 1, 0) : at + 2]
