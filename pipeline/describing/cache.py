"""A disk cache for the results of clang. A damaged entry is computed again."""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from wavecast import __version__
from wavecast.traces.base.errors import InputError
from wavecast.traces.base.files import cache_home, note_input, replacing

_INCLUDE = re.compile(r'(?:#\s*include|__has_include\s*\()\s*(?:["<]([^">\n]+)[">])?')


def cache_folder() -> Path:
    return cache_home() / "kernels"


def cached(
    work: Callable[[], Any], source: str, options: Sequence[str], version: str, extra: object = None
) -> Any:
    """Return the result of *work* after a round trip through JSON, calling it only on a miss.

    The key is the source, every file that it may include, the build options, the tool's
    *version* and the caller's *extra*, which is anything that JSON can hold.
    """
    headers = _headers(source, _include_folders(options))
    if headers is None:
        return json.loads(json.dumps(work()))
    key = _digest(json.dumps([__version__, source, headers, list(options), version, extra]))
    path = cache_folder() / key
    with suppress(OSError, ValueError):
        check, _, text = path.read_text("ascii").partition("\n")
        if check == _digest(key + text):
            return json.loads(text)
    text = json.dumps(work())
    # A folder that cannot be written only costs time.
    with suppress(InputError), replacing(path) as scratch:
        scratch.write_text(f"{_digest(key + text)}\n{text}", "ascii")
    return json.loads(text)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _include_folders(options: Sequence[str]) -> list[Path]:
    apart = [value for flag, value in pairwise(options) if flag == "-I"]
    joined = [option[2:] for option in options if option.startswith("-I")]
    return [Path(folder) for folder in (".", *apart, *joined)]


def _headers(source: str, folders: list[Path]) -> dict[str, str] | None:
    """Return the text of every file that an `#include` could mean, or None if a macro names one."""
    found: dict[str, str] = {}
    pending = [(source, Path())]
    while pending:
        text, beside = pending.pop()
        for name in _INCLUDE.findall(text.replace("\\\n", "")):
            if not name:
                return None
            for folder in (beside, *folders):
                path = folder / name
                note_input(path)
                with suppress(OSError, ValueError):
                    if path.is_file() and (real := str(path.resolve())) not in found:
                        found[real] = path.read_text("latin-1")
                        pending.append((found[real], path.parent))
    return found
