"""Describing an imported trace from a folder of kernel sources, and from annotations."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavecast.describing.compiling import (
    Argument,
    Resources,
    chip_of,
    compile_kernels,
    split_options,
)
from wavecast.describing.programs import DEFAULT_CHIP, describe
from wavecast.describing.tools import find_libclc
from wavecast.models.machine import Machine
from wavecast.models.sources import noted
from wavecast.models.traffic import Array
from wavecast.traces.annotations import (
    NO_BUFFER,
    KernelNotes,
    annotate,
    kernels_of,
    read_annotations,
)
from wavecast.traces.contents import read_text
from wavecast.traces.documents import Place
from wavecast.traces.errors import InputError, suggest
from wavecast.traces.files import PathLike, reading
from wavecast.traces.launches import Launch, Value
from wavecast.traces.table import Trace

MOST_SHAPES = 32
"""Of one kernel. Its other launches take the work of the nearest in size."""

_TYPES = {"char": "i1", "short": "i2", "int": "i4", "long": "i8", "float": "f4", "double": "f8"}
_TYPES |= {f"u{name}": code.replace("i", "u") for name, code in _TYPES.items() if "i" in code}


def source_files(folder: PathLike) -> list[Path]:
    with reading(folder):
        if not Path(folder).is_dir():
            raise InputError(f"{folder}: not a folder; expected one with the kernels' .cl files")
        paths = sorted(p for p in Path(folder).rglob("*.[cC][lL]") if p.is_file())
    if not paths:
        raise InputError(f"{folder}: no .cl files here")
    return paths


def describe_from_sources(
    trace: Trace,
    folder: PathLike,
    annotations: Mapping[str, Any] | PathLike | None = None,
    machine: Machine | None = None,
) -> Trace:
    """Return *trace* annotated, and with what the sources in *folder* add to that."""
    stated, place = read_annotations({} if annotations is None else annotations)
    sources = _sources(folder)
    find_libclc()
    trace = annotate(trace, stated)
    names, owners = kernels_of(trace)
    launches: dict[int, Launch] = {}
    numbers, similar = np.full(len(trace), -1), np.zeros(len(trace), bool)
    for index, name in enumerate(names):
        notes, rows = stated.kernels.get(name, KernelNotes()), np.flatnonzero(owners == index)
        if not (path := _file_of(name, sources)):
            trace = noted(trace, f"No .cl file in {folder} has the kernel {name}.")
            continue
        options = [*split_options(notes.build_options), f"-I{path.parent}"]
        chip = (machine and chip_of(machine)) or DEFAULT_CHIP
        if not (kernel := compile_kernels(sources[path], options, chip, str(path)).get(name)):
            raise InputError(f"{path}: with these build options it has no kernel {name}")
        trace = _with_read_only(trace, name, kernel, rows)
        scalars = _scalars(kernel, notes, place.at("kernels", name, "scalars"))
        rows = rows[trace.known("work_items")[rows]]
        for row, members, others in _distinct_launches(trace, rows):
            shape = _shape(trace, row, kernel)
            values = tuple(_arguments(trace, row, kernel, scalars))
            code = (name, sources[path], notes.build_options)
            numbers[members], numbers[others], similar[others] = row, row, True
            launches[row] = Launch(*code, *shape, values, folder=str(path.parent))
    return describe(trace, launches, numbers, similar, machine)


def _sources(folder: PathLike) -> dict[Path, str]:
    return {path: read_text(path) for path in source_files(folder)}


def _file_of(name: str, sources: Mapping[Path, str]) -> Path | None:
    pattern = re.compile(rf"kernel\b[^;{{}}]*\b{re.escape(name)}\s*\(")
    paths = [path for path, text in sources.items() if pattern.search(text)]
    if len({sources[path] for path in paths}) > 1:
        raise InputError(f"{paths[0]} and {paths[1]} both have a kernel {name}; keep one there")
    return paths[0] if paths else None


def _with_read_only(trace: Trace, name: str, kernel: Resources, rows: Array) -> Trace:
    if not trace.known("arguments")[rows].all():
        return trace
    passed = trace.column("arguments")[int(rows[0])].as_py()
    if len(passed) > len(kernel.arguments):
        raise InputError(
            f"{trace.label(int(rows[0]))} has {len(passed)} arguments, but "
            f"{len(kernel.arguments)} in its source; is that the same version?"
        )
    pairs = enumerate(zip(passed, kernel.arguments, strict=False))
    positions = [at for at, (buffer, each) in pairs if each.read_only and buffer != NO_BUFFER]
    return annotate(trace, {"kernels": {name: {"read_only": positions}}})


def _scalars(kernel: Resources, notes: KernelNotes, place: Place) -> dict[str, Value]:
    wanted = {each.name: each for each in kernel.arguments if not each.is_pointer}
    values = {}
    for name, given in notes.scalars.items():
        if name not in wanted:
            raise place.at(name).error(f"no such scalar argument; {suggest(name, list(wanted))}")
        try:
            values[name] = _scalar(wanted[name], given)
        except (ValueError, OverflowError):
            raise place.at(name).error(f"{given} does not fit {wanted[name].type}") from None
    return values


def _scalar(argument: Argument, given: Any) -> Value:
    if argument.space == "local":
        if not isinstance(given, int) or given <= 0:
            raise ValueError
        return Value("local", given)
    match = re.fullmatch(r"([a-z]+)(\d*)", argument.type)
    if not match or match[1] not in _TYPES:
        raise ValueError
    width, numbers = int(match[2] or 1), np.array(given, _TYPES[match[1]], ndmin=1)
    if len(numbers) != width or (numbers.dtype.kind != "f" and (numbers != given).any()):
        raise ValueError
    # A vector of three is stored as one of four.
    return Value("scalar", data=np.resize(numbers, width + (width == 3)).tobytes().hex())


def _distinct_launches(trace: Trace, rows: Array) -> Iterator[tuple[int, Array, Array]]:
    """Yield a row to sample, the rows of its shape, and those for which it stands in."""
    texts = [
        pc.binary_join(trace.column(name).take(rows).cast(pa.list_(pa.string())), "x").fill_null("")
        for name in ("global_size", "local_size")
    ]
    sizes = trace.values("work_items")[rows]
    codes = [np.asarray(each.dictionary_encode().indices) for each in texts]
    keys = np.stack([sizes, trace.values("group_size")[rows], *codes], axis=1)
    _, firsts, shapes = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    kept = np.linspace(0, len(firsts) - 1, min(len(firsts), MOST_SHAPES)).round().astype(int)
    nearest = np.searchsorted((kept[1:] + kept[:-1]) / 2, shapes)
    for place, shape in enumerate(kept):
        exact = shapes == shape
        yield int(rows[firsts[shape]]), rows[exact], rows[(nearest == place) & ~exact]


def _shape(
    trace: Trace, row: int, kernel: Resources
) -> tuple[tuple[int, ...], tuple[int, ...] | None]:
    columns = ("global_size", "local_size", "work_items", "group_size")
    whole, local, items, size = (trace.column(name)[row].as_py() for name in columns)
    whole = whole or [items]
    local = local or kernel.required_group_size or ([size] if size and len(whole) == 1 else [])
    return tuple(whole), (*local, 1, 1)[: len(whole)] if local and all(local) else None


def _arguments(
    trace: Trace, row: int, kernel: Resources, scalars: Mapping[str, Value]
) -> Iterator[Value]:
    passed = dict(enumerate(trace.column("arguments")[row].as_py() or ()))
    for index, argument in enumerate(kernel.arguments):
        if argument.name in scalars:
            yield scalars[argument.name]
        elif argument.type.startswith(("image", "sampler")):
            yield Value("other")
        elif argument.is_pointer:
            yield Value("buffer", trace.metadata.buffers.get(passed.get(index, NO_BUFFER)))
        else:
            yield Value("missing", data=argument.name)
