"""Noticing that a program was edited, so that its old and new variants are not ranked together."""

import hashlib
import shutil
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from wavecast.sweeps.folder import Folder
from wavecast.traces.base.errors import InputError
from wavecast.tuning.variants import Variant

SOURCES = "sources.json"
_NEARBY = ("*.cl", "*/*.cl", "*.h", "*.py")
"""What a program is likely to read unseen, from the working folder or from beside a named file."""


class Sources:
    """The digests of a program's files. One that changes during a run is the program's output."""

    def __init__(self, folder: Folder, variants: Iterable[Variant], resumes: bool) -> None:
        self._folder = folder
        if not resumes or SOURCES not in folder.names():
            self._keep({str(path): _digest(path) for path in _files_of(variants)})
            return
        self._digests: dict[str, str | None] = folder.read_json(SOURCES)["sha256"]
        if changed := self._changed():
            raise InputError(
                f"{folder.url}: {changed[0]} has changed since the variants there were recorded; "
                "choose another folder, or delete that one"
            )

    def forget_outputs(self) -> None:
        """Call this after each run."""
        if changed := self._changed():
            self._keep({name: old for name, old in self._digests.items() if name not in changed})

    def _changed(self) -> list[str]:
        return [name for name, digest in self._digests.items() if _digest(Path(name)) != digest]

    def _keep(self, digests: dict[str, str | None]) -> None:
        self._digests = digests
        self._folder.write_json({"sha256": digests}, SOURCES)


def _files_of(variants: Iterable[Variant]) -> list[Path]:
    words, programs = set(), set()
    for variant in variants:
        words |= {*variant.command, *variant.variables.values()}
        programs.add(shutil.which(variant.command[0]) or "")
    words |= {word.partition("=")[2] for word in words}  # As in --source=scale.cl.
    named = {Path(word) for word in words if _digest(Path(word))}
    folders = {Path(), *(path.parent for path in named)}
    nearby = {path for folder in folders for pattern in _NEARBY for path in folder.glob(pattern)}
    return sorted(filter(_digest, named | nearby | set(map(Path, programs))))


def _digest(path: Path) -> str | None:
    """Return None for anything but a regular file that can be read."""
    with suppress(OSError):
        if path.is_file():
            status = path.stat()
            return _hashed(path.absolute(), status.st_size, status.st_ctime_ns)
    return None


@cache
def _hashed(path: Path, _size: int, _changed_ns: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
