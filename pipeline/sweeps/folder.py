"""A sweep's output folder, on any file system that fsspec knows. Only the client writes to it."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple
from uuid import uuid4

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.implementations.local import LocalFileSystem

from wavecast.sweeps.columns import FORMAT_VERSION
from wavecast.traces.errors import InputError
from wavecast.traces.files import PathLike, reading

MANIFEST = "sweep.json"
NOTES = "notes.json"
UNFINISHED = "UNFINISHED"
DATASETS = ("timelines", "aggregate", "points")
"""In the order of writing: a part of `points` says that the others' parts are there too."""

_PART = re.compile(r"part-(\d{10})-(\d{10})\.parquet")
_SCRATCH = re.compile(r"\.scratch-[0-9a-f]{32}")


class Span(NamedTuple):
    """The designs from `start` up to, but without, `stop`."""

    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def file_name(self) -> str:
        return f"part-{self.start:010d}-{self.stop:010d}.parquet"

    @staticmethod
    def named(file_name: str) -> "Span | None":
        match = _PART.fullmatch(file_name)
        return Span(int(match[1]), int(match[2])) if match else None

    def points(self, subjects: int) -> str:
        return f"the batch of points {self.start * subjects:,} to {self.stop * subjects - 1:,}"


class Folder:
    def __init__(self, url: PathLike) -> None:
        self.url = os.fspath(url)
        try:
            self.files, self.root = fsspec.url_to_fs(self.url)
        except (ImportError, ValueError) as error:
            raise InputError(f"{self.url}: {error}") from None
        self.is_local = isinstance(self.files, LocalFileSystem)

    def path(self, *names: str) -> str:
        return "/".join([self.root.rstrip("/"), *names])

    def names(self, *folder: str) -> list[str]:
        self.files.invalidate_cache()
        if not self.files.isdir(self.path(*folder)):
            return []
        listed = self.files.ls(self.path(*folder), detail=False)
        return sorted(path.rstrip("/").rpartition("/")[2] for path in listed)

    def parts(self, dataset: str = "points") -> list[Span]:
        return list(filter(None, map(Span.named, self.names(dataset))))

    def read(self, dataset: str, part: Span, columns: Sequence[str] | None = None) -> pa.Table:
        path = self.path(dataset, part.file_name)
        try:
            with self.files.open(path) as file:
                return pq.ParquetFile(file).read(columns, use_threads=False)
        except (OSError, pa.ArrowException) as error:
            raise InputError(
                f"{path}: cannot be read: {error}. Delete it, then run the sweep again"
            ) from None

    def read_bytes(self, *names: str) -> bytes:
        with reading(self.path(*names)):
            return bytes(self.files.cat_file(self.path(*names)))

    def read_json(self, *names: str) -> Any:
        try:
            return json.loads(self.read_bytes(*names))
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{self.path(*names)}: damaged: {error}") from None

    def notes(self) -> list[str]:
        return list(self.read_json(NOTES)) if NOTES in self.names() else []

    def keep_notes(self, notes: Iterable[str]) -> None:
        self.write(json.dumps(sorted(notes), indent=1).encode(), NOTES)

    def missing(self, designs: int) -> list[Span]:
        """Return the spans that no part covers."""
        edges = [0, *(edge for part in self.parts() for edge in part), designs]
        if edges != sorted(edges):
            raise InputError(
                f"{self.url}: its parts overlap, so some were copied in from elsewhere"
            )
        return [Span(*gap) for gap in zip(edges[::2], edges[1::2], strict=True) if gap[0] < gap[1]]

    @property
    def is_finished(self) -> bool:
        return UNFINISHED not in self.names() and not self.missing(self.manifest()["designs"])

    def manifest(self) -> dict[str, Any]:
        try:
            manifest: dict[str, Any] = json.loads(self.files.cat_file(self.path(MANIFEST)))
            version = manifest["format"]
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(
                f"{self.url}: not a sweep's folder: it has no valid {MANIFEST}"
            ) from None
        if version != FORMAT_VERSION:
            raise InputError(
                f"{self.url}: results format version {version!r} is not known to this release, "
                f"which reads version {FORMAT_VERSION}; upgrade wavecast"
            )
        return manifest

    @contextmanager
    def writing(self, *names: str) -> Iterator[Any]:
        """Yield a binary file that appears under its name only once it is whole."""
        scratch = self.path(f".scratch-{uuid4().hex}")
        with self.blamed():
            self.files.makedirs(self.path(*names[:-1]), exist_ok=True)
            try:
                with self.files.open(scratch, "wb") as file:
                    yield file
                    if self.is_local:
                        file.flush()
                        os.fsync(file.fileno())
                self.files.mv(scratch, self.path(*names))
            except BaseException:
                self.remove(scratch.rpartition("/")[2])
                raise

    def write(self, content: bytes, *names: str) -> None:
        with self.writing(*names) as file:
            file.write(content)

    def remove(self, *names: str) -> None:
        if self.files.exists(self.path(*names)):
            self.files.rm_file(self.path(*names))

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"{self.url}: cannot be written: {error.strerror or error}. "
                "Finished parts are kept, and the same command resumes"
            ) from None

    def refuse_foreign_files(self) -> None:
        if self.files.isfile(self.root):
            raise InputError(f"{self.url}: this is a file; a sweep needs a new or empty folder")
        with self.blamed():
            names = self.names()
        others = [name for name in names if not name.startswith((".scratch-", ".lock"))]
        if MANIFEST not in names and set(others) - {UNFINISHED}:
            raise InputError(
                f"{self.url}: holds other files, such as {others[0]!r}; "
                "a sweep needs a new or empty folder"
            )

        if MANIFEST in names:
            self.manifest()
        for dataset in DATASETS:
            # Readers of Parquet folders skip names that start so, and would mix in any other.
            for name in self.names(dataset):
                if not name.startswith((".", "_")) and not Span.named(name):
                    raise InputError(f"{self.url}: {dataset}/{name} is not the sweep's; move it")

    def open_for(self, described: dict[str, Any]) -> None:
        """Start the folder for a study, or check that it holds that study."""
        if MANIFEST not in self.names():
            self.mark_unfinished()
            manifest = {"format": FORMAT_VERSION, **described}
            self.write(json.dumps(manifest, indent=1).encode(), MANIFEST)
        stored = self.manifest()
        differing = [key for key, value in described.items() if stored.get(key) != value]
        if differing:
            raise InputError(
                f"{self.url}: holds a different sweep (its {' and '.join(differing[:2])} changed; "
                f"see {MANIFEST} there); choose another folder"
            )

    def tidy(self) -> None:
        """Remove what an interruption left, and parts whose companions have been deleted."""
        for name in filter(_SCRATCH.fullmatch, self.names()):
            self.remove(name)
        study = self.manifest()["study"]
        parts = {name: set(self.parts(name)) for name in DATASETS if study.get(name, True)}
        whole = set.intersection(*parts.values())
        for dataset, spans in parts.items():
            for orphan in spans - whole:
                self.remove(dataset, orphan.file_name)

    def mark_unfinished(self) -> None:
        self.write(b"This sweep has not finished. The same command resumes it.\n", UNFINISHED)
