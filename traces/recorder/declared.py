"""The numbers that the layer's headers declare, so that C and Python cannot disagree on them."""

import re
from pathlib import Path

SOURCES = Path(__file__).with_name("layer")


def _enum(header: str, name: str) -> dict[str, int]:
    body = (SOURCES / header).read_text().partition(f"enum {name} {{")[2].partition("};")[0]
    return {member: int(value) for member, value in re.findall(r"(\w+) = (\d+),", body)}


_LISTED = re.findall(r"FUNCTION\((\d+), [^,]+, (\w+)", (SOURCES / "functions.h").read_text())
KINDS = {name: int(slot) for slot, name in _LISTED} | _enum("layer.h", "kind")
"""A record's kind, by the name of its function or its name in `enum kind`."""
FIELDS = _enum("layer.h", "field")
MARKS = _enum("layer.h", "marks")
PLACES = _enum("recorder.h", "place")
