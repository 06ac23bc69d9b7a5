"""Putting the text of a program's headers into its source, so that it needs no files."""

import hashlib
import re
from collections.abc import Callable
from typing import NamedTuple

# Comments and strings are matched too, so that an `#include` inside one is passed over.
_INCLUDE = re.compile(
    r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]|/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"',
    re.MULTILINE | re.DOTALL,
)
_BY_MACRO = re.compile(r"^[ \t]*#[ \t]*include[ \t]+\w", re.MULTILINE)
_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)


class Header(NamedTuple):
    path: str
    text: str


Finder = Callable[[str, str], Header | None]
"""Takes the including header's path, or "" for the source, and the name in the `#include`."""


def with_headers(source: str, find: Finder, inside: tuple[str, ...] = ("",)) -> str:
    """Return *source* with each header that *find* knows in place of its `#include`."""

    def replacement(match: re.Match[str]) -> str:
        header = find(inside[-1], match[1]) if match[1] else None
        # Only the compiler knows what a macro names, and it looks beside the real file.
        if header is None or _BY_MACRO.search(header.text):
            return match[0]
        if header.path in inside:  # Its guard would make it empty here.
            return ""
        text = with_headers(header.text, find, (*inside, header.path))
        line = source.count("\n", 0, match.start()) + 1
        return f"#line 1\n{_guarded(header, text)}\n\n#line {line}\n"

    return _INCLUDE.sub(replacement, source)


def _guarded(header: Header, text: str) -> str:
    """Replace `#pragma once`, which only a file of its own can have, with a guard."""
    if not _ONCE.search(header.text):
        return text
    guard = f"WAVECAST_ONCE_{hashlib.sha256(header.text.encode()).hexdigest()[:16]}"
    return f"#ifndef {guard}\n#define {guard}\n{_ONCE.sub('', text)}\n\n#endif"
