"""Reading the launches that the layer copied. `layer/copies.h` describes the files."""

import os
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from wavecast.traces.base.errors import InputError
from wavecast.traces.capture.headers import Header, with_headers
from wavecast.traces.capture.launches import Image, Launch, Sampler, Unit, Value

_CACHE_FOLDERS = ("CLFFT_CACHE_PATH", "VIENNACL_CACHE_PATH")
_ARGUMENTS = ("scalar", "buffer", "shared", "image", "sampler", "local", "null", "same", "other")

Field = tuple[str, bytes]


def without_binary_caches(environment: dict[str, str]) -> dict[str, str]:
    """Return the environment in which libraries build their kernels from source."""
    kept = {name: value for name, value in environment.items() if name not in _CACHE_FOLDERS}
    return kept | {"OPENCV_OPENCL_CACHE_ENABLE": "0"}


class Copies:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._units = lru_cache(None)(self._read_units)

    def launch(self, number: int, has_run: bool) -> Launch:
        """Return the launch that a trace's `work_from` numbers, or raise InputError.

        A launch waits until its buffers are copied, so the copies are complete if it *has_run*.
        """
        fields = self._fields(f"{number}.launch")
        named = dict(fields)
        given = [field for field in fields if field[0] in _ARGUMENTS]
        addresses = [_numbers(data)[0] for tag, data in fields if tag == "address"]
        values: list[Value] = []
        for index, ((tag, data), address) in enumerate(zip(given, addresses, strict=True)):
            path = self.folder / f"{number}-{index}.bin"
            value = _value(tag, data, values)
            if path.exists() and (has_run or Path(f"{path}.whole").exists()):
                is_guessed = path.is_symlink() or path.stat().st_size < (value.size or 0)
                value = replace(value, data=str(path), address=address, is_guessed=is_guessed)
            values.append(value)
        return Launch(
            _text(named["name"]),
            self._units(*_numbers(named["program"])),
            _numbers(named["global_size"]),
            _numbers(named["local_size"]) or None,
            tuple(values),
            _numbers(named["offset"]),
        )

    def _read_units(self, program: int) -> tuple[Unit, ...]:
        """Return a program's sources, or nothing if any part of it came from a binary."""
        if not program:
            return ()
        tagged = defaultdict(list)
        for tag, data in self._fields(f"{program}.program"):
            tagged[tag].append(data)
        if "input" not in tagged:
            return (_unit(tagged),)
        parts = [self._units(*_numbers(data)) for data in tagged["input"]]
        return sum(parts, ()) if all(parts) else ()

    def _fields(self, name: str) -> list[Field]:
        try:
            return list(_split((self.folder / name).read_bytes()))
        except (OSError, ValueError):
            raise InputError(
                "it could not be copied; is the temporary folder's disk full?"
            ) from None


def _split(data: bytes) -> Iterator[Field]:
    at = 0
    while at < len(data):
        start = data.index(b"\n", at) + 1
        tag, size = data[at:start].split()
        at = start + int(size)
        yield tag.decode(), data[start:at]


def _numbers(data: bytes) -> tuple[int, ...]:
    return struct.unpack(f"{len(data) // 8}Q", data)


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace")


def _value(tag: str, data: bytes, earlier: list[Value]) -> Value:
    if tag == "scalar":
        return Value("scalar", data=data.hex())
    if tag == "other":
        return Value("other")
    first, *rest = _numbers(data)
    match tag:
        case "same":
            return replace(earlier[first], data="", address=0, same_as=first)
        case "buffer" | "shared":
            return Value("buffer", first or None)
        case "image":
            return Value("image", first, image=Image(*rest))
        case "sampler":
            return Value("sampler", sampler=Sampler(first, *rest))
        case "local":
            return Value("local", first)
    return Value("null")


def _unit(tagged: dict[str, list[bytes]]) -> Unit:
    """Return a source with the headers that it had when it was built."""

    def columns(*tags: str) -> Iterator[Any]:
        return zip(*(map(_text, tagged[tag]) for tag in tags), strict=True)

    embedded = dict(columns("embedded", "embedded_text"))
    files = dict(columns("header", "header_text"))
    paths = {
        (includer, name): path
        for includer, name, path in columns("includer", "included_name", "included_path")
    }

    def find(includer: str, name: str) -> Header | None:
        if name in embedded:
            return Header(name, embedded[name])
        path = paths.get((includer if includer in files else "", name), "")
        return Header(path, files[path]) if path in files else None

    options, folder = (os.fsdecode(tagged[tag][0]) for tag in ("options", "folder"))
    return Unit(with_headers(_text(tagged["source"][0]), find), options, folder)
