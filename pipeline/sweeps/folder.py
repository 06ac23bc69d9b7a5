"""A sweep's output folder, on any file system that fsspec knows. Only the client writes to it."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple
from uuid import uuid4

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.implementations.local import LocalFileSystem

from wavecast.sweeps.columns import FORMAT_VERSION
from wavecast.traces.base import checksums
from wavecast.traces.base.errors import InputError, quote, suggest
from wavecast.traces.base.files import PathLike

MANIFEST = "sweep.json"
NOTES = "notes.json"
INPUTS = "inputs"
TUNING = "tuning"
"""The key that the manifest has if `tune` made the folder."""
UNFINISHED = "UNFINISHED"
DATASETS = ("timelines", "aggregate", "points")
"""In the order of writing, so a part in `points` implies its parts in the other datasets."""

MOST_FAULTS_NAMED = 10
READERS = min(os.cpu_count() or 1, 8)
"""How many parts are read and checked at once."""

_REMAKE = "Delete it, then run the sweep again"
_PART = re.compile(r"part-(\d{10})-(\d{10})\.parquet")
_SCRATCH = re.compile(r"\.scratch-[0-9a-f]{32}")


class DesignRange(NamedTuple):
    """The designs numbered `start` to `stop - 1`: one task's batch, or the rows of one part."""

    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def file_name(self) -> str:
        return f"part-{self.start:010d}-{self.stop:010d}.parquet"

    def file_in(self, dataset: str) -> str:
        """Return the part's path from the sweep's folder."""
        return f"{dataset}/{self.file_name}"

    @staticmethod
    def named(file_name: str) -> "DesignRange | None":
        match = _PART.fullmatch(file_name)
        return DesignRange(int(match[1]), int(match[2])) if match else None

    def label(self, traces: int) -> str:
        return f"the batch of points {self.start * traces:,} to {self.stop * traces - 1:,}"


class DamageError(InputError):
    """A file of a sweep is not as it was written."""


class Folder:
    """Each dataset is a subfolder of *parts*: Parquet files that hold a range of designs each."""

    def __init__(self, url: PathLike) -> None:
        self.url = os.fspath(url)
        with self.blamed("opened"):
            self.files, self.root = fsspec.url_to_fs(self.url)
        if not self.root:
            raise InputError(f"{self.url}: this names no bucket or folder")
        self.is_local = isinstance(self.files, LocalFileSystem)
        self._parsed: tuple[bytes, dict[str, Any]] | None = None

    def path(self, *names: str) -> str:
        return "/".join([self.root.rstrip("/"), *names])

    def names(self, *folder: str) -> list[str]:
        with self.blamed("read"):
            self.files.invalidate_cache()
            if not self.files.isdir(self.path(*folder)):
                return []
            listed = self.files.ls(self.path(*folder), detail=False)
        return sorted(path.rstrip("/").rpartition("/")[2] for path in listed)

    def parts(self, dataset: str = "points") -> list[DesignRange]:
        return list(filter(None, map(DesignRange.named, self.names(dataset))))

    def readable_parts(self) -> list[DesignRange]:
        """Return the parts of `points`. A gap is an error unless the sweep is unfinished."""
        # The marker is looked at first, since a running sweep may finish in between.
        was_finished, parts = UNFINISHED not in self.names(), self.parts()
        if was_finished and (gaps := self.gaps(parts)):
            raise self._missing(gaps[0].file_in("points"))
        return parts

    def tables(
        self, columns: Sequence[str] | None, dataset: str = "points", coded: Sequence[str] = ()
    ) -> Iterator[pa.Table]:
        """Yield these columns, or all, of each part in order. *coded* ones are dictionaries."""
        if dataset not in self.datasets:
            raise InputError(f"{self.url}: the study did not ask for {quote(dataset)}")
        parts = self.readable_parts()
        for table in self.read_each(dataset, parts, columns, coded):
            for name in set(columns or ()) - set(table.column_names):
                known = self.read(dataset, parts[0]).column_names
                raise InputError(f"no column {quote(name)}; {suggest(name, known)}")
            yield table

    def read_each(
        self, dataset: str, parts: Sequence[DesignRange], *options: Sequence[str] | None
    ) -> Iterator[pa.Table]:
        """Yield what `read` returns for each part, reading several at once."""
        # The first comes alone, since many callers want no more.
        yield from (self.read(dataset, part, *options) for part in parts[:1])
        for at in range(1, len(parts), READERS):
            with ThreadPoolExecutor(READERS) as pool:
                some = parts[at : at + READERS]
                tables = pool.map(lambda part: self.read(dataset, part, *options), some)
            yield from tables

    def read(
        self,
        dataset: str,
        part: DesignRange,
        columns: Sequence[str] | None = None,
        coded: Sequence[str] | None = None,
    ) -> pa.Table:
        content = self.read_parquet_bytes(part.file_in(dataset))
        with self._damaged(part.file_in(dataset)):
            file = pq.ParquetFile(source := pa.BufferReader(content))
            if present := [name for name in coded or () if name in file.schema.names]:
                file = pq.ParquetFile(source, metadata=file.metadata, read_dictionary=present)
            table = file.read(columns, use_threads=False)
        metadata = dict(table.schema.metadata or {})
        metadata.pop(checksums.KEY.encode(), None)
        return table.replace_schema_metadata(metadata)

    def read_parquet_bytes(self, name: str) -> bytes:
        content = self._content(name)
        if self._has_checksums:
            with self._damaged(name):
                checksums.check_parquet(content, name)
        return content

    def read_json(self, name: str) -> Any:
        content, has_checksums = self._content(name), self._has_checksums
        with self._damaged(name):
            document = json.loads(content)
            return checksums.checked_json(document, name) if has_checksums else document

    def verify(self, names: Iterable[str]) -> None:
        """Check these files. The error names all damaged ones, so one rerun can remake them."""
        faults = {}
        for name in names:
            try:
                self.read_json(name) if name.endswith(".json") else self.read_parquet_bytes(name)
            except DamageError as fault:
                faults[name] = fault
        if faults:
            first, *others = faults
            more = f". So with {len(others):,} more: {', '.join(others[:MOST_FAULTS_NAMED])}"
            raise DamageError(f"{faults[first]}{more if others else ''}")

    @cached_property
    def _has_checksums(self) -> bool:
        return "checksums" in self.manifest()

    def _content(self, name: str) -> bytes:
        with self.blamed("read", name):
            try:
                return bytes(self.files.cat_file(self.path(name)))
            except FileNotFoundError:
                raise self._missing(name) from None

    def _shown(self, name: str) -> str:
        return f"{self.url.rstrip('/')}/{name}" if name else self.url

    def _missing(self, name: str) -> DamageError:
        return DamageError(f"{self._shown(name)}: missing. Run the sweep again to make it")

    @contextmanager
    def _damaged(self, name: str, remedy: str = _REMAKE) -> Iterator[None]:
        try:
            yield
        except (ValueError, OSError, pa.ArrowException) as error:
            raise DamageError(f"{self._shown(name)}: damaged: {error}. {remedy}") from None

    def notes(self) -> list[str]:
        if NOTES not in self.names() and not (self._has_checksums and self.parts()):
            return []
        stored = self.read_json(NOTES)
        return list(stored["notes"] if self._has_checksums else stored)

    def keep_notes(self, notes: Iterable[str]) -> None:
        self.write_json({"notes": sorted(notes)}, NOTES)

    def gaps(self, parts: list[DesignRange]) -> list[DesignRange]:
        """Return the ranges of the study's designs that none of *parts* covers."""
        edges = [0, *(edge for part in parts for edge in part), self.manifest()["designs"]]
        if edges != sorted(edges):
            raise InputError(
                f"{self.url}: its parts overlap, so some were copied in from elsewhere"
            )
        return [
            DesignRange(*gap)
            for gap in zip(edges[::2], edges[1::2], strict=True)
            if gap[0] < gap[1]
        ]

    @property
    def datasets(self) -> list[str]:
        """The datasets that the study asks for."""
        study = self.manifest()["study"]
        return [name for name in DATASETS if study.get(name, True)]

    @property
    def is_finished(self) -> bool:
        has_gaps = (self.gaps(self.parts(dataset)) for dataset in self.datasets)
        return UNFINISHED not in self.names() and not any(has_gaps)

    def manifest(self) -> dict[str, Any]:
        try:
            content = self._content(MANIFEST)
        except DamageError:
            raise InputError(f"{self.url}: not a sweep's folder: it has no {MANIFEST}") from None
        if self._parsed is None or self._parsed[0] != content:
            self._parsed = content, self._parse_manifest(content)
        return self._parsed[1]

    def _parse_manifest(self, content: bytes) -> dict[str, Any]:
        with self._damaged(MANIFEST, "Restore it from a copy, or run the sweep into a new folder"):
            manifest: dict[str, Any] = json.loads(content)
            if not isinstance(manifest, dict) or "format" not in manifest:
                raise ValueError("it does not describe a sweep")
            # Either key turns checking on, so that damage to one key cannot turn it off.
            if manifest.keys() & {"checksums", checksums.KEY}:
                manifest = checksums.checked_json(manifest, MANIFEST)
        if manifest["format"] != FORMAT_VERSION:
            raise InputError(
                f"{self.url}: results format version {manifest['format']!r} is not known to this "
                f"release, which reads version {FORMAT_VERSION}; upgrade wavecast"
            )
        return manifest

    def make(self, folder: str = "") -> None:
        """Make a folder, but never a bucket. If that is missing, the first write reports it."""
        with self.blamed():
            if self._can_make_folders:
                self.files.makedirs(self.path(folder).rstrip("/"), exist_ok=True)

    @cached_property
    def _can_make_folders(self) -> bool:
        # An object store's paths start with the bucket, which its `makedirs` would create.
        bucket = self.root.partition("/")[0]
        return self.is_local or not bucket or bool(self.files.exists(bucket))

    def write(self, content: bytes, name: str) -> None:
        """Write a file atomically: under a scratch name, then renamed."""
        scratch = f".scratch-{uuid4().hex}"
        self.make(name.rpartition("/")[0])
        with self.blamed():
            try:
                with self.files.open(self.path(scratch), "wb") as file:
                    file.write(content)
                    if self.is_local:
                        file.flush()
                        os.fsync(file.fileno())
                self.files.mv(self.path(scratch), self.path(name))
            except BaseException:
                self.remove(scratch)
                raise

    def write_json(self, document: dict[str, Any], name: str, indent: int | None = 1) -> None:
        self.write(checksums.sealed_json(document, name, indent), name)

    def remove(self, *names: str) -> None:
        with self.blamed():
            if self.files.exists(self.path(*names)):
                self.files.rm_file(self.path(*names))

    @contextmanager
    def blamed(self, action: str = "written", name: str = "") -> Iterator[None]:
        """Turn a failure of the file system into a one-line InputError.

        Remote file systems raise their own libraries' errors, so any Exception is caught.
        """
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            cause = " ".join(str(getattr(error, "strerror", None) or error).split()).rstrip(".")
            message = f"{self._shown(name)}: cannot be {action}: {cause or type(error).__name__}"
            kept = ". Any finished parts are kept, and the same command resumes"
            raise InputError(message + kept * (action == "written")) from None

    def refuse_foreign_files(self) -> None:
        with self.blamed("read"):
            if self.files.isfile(self.root):
                raise InputError(f"{self.url}: this is a file; a sweep needs a new or empty folder")
        names = self.names()
        others = [name for name in names if not name.startswith((".scratch-", ".lock"))]
        if MANIFEST not in names and set(others) - {UNFINISHED}:
            raise InputError(
                f"{self.url}: holds other files, such as {others[0]!r}, and no {MANIFEST}; "
                "a sweep needs a new or empty folder"
            )

        if MANIFEST in names:
            self.manifest()
        for dataset in DATASETS:
            # Parquet readers skip names that start with . or _, and read all others as results.
            for name in self.names(dataset):
                if not name.startswith((".", "_")) and not DesignRange.named(name):
                    raise InputError(f"{self.url}: {dataset}/{name} is not the sweep's; move it")

    def open_for(self, described: dict[str, Any]) -> None:
        """Start the folder for a study, or check that it holds that study."""
        if MANIFEST not in self.names():
            self.mark_unfinished()
            self.write_json({"format": FORMAT_VERSION, "checksums": "crc32", **described}, MANIFEST)
        stored = self.manifest()
        differing = [key for key, value in described.items() if stored.get(key) != value]
        if differing:
            raise InputError(
                f"{self.url}: holds a different sweep (its {' and '.join(differing[:2])} changed; "
                f"see {MANIFEST} there); choose another folder"
            )

    def tidy(self) -> None:
        """Remove scratch files, and parts whose designs are missing from another dataset."""
        for name in filter(_SCRATCH.fullmatch, self.names()):
            self.remove(name)
        parts = {name: set(self.parts(name)) for name in self.datasets}
        whole = set.intersection(*parts.values())
        for dataset, present in parts.items():
            for orphan in present - whole:
                self.remove(dataset, orphan.file_name)

    def mark_unfinished(self) -> None:
        self.write(b"This sweep has not finished. The same command resumes it.\n", UNFINISHED)
