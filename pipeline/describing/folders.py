"""Describing an imported trace from a folder of kernel sources, and from annotations."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavecast.describing.compiling import (
    Argument,
    Resources,
    compile_kernels,
    options_of,
    split_options,
)
from wavecast.describing.programs import DEFAULT_CHIP, describe, first_error
from wavecast.describing.repeats import without_contents
from wavecast.describing.tools import find_compiler
from wavecast.models.hardware.chips import chip_of
from wavecast.models.hardware.machine import Machine
from wavecast.models.replay.retarget import undescribed_note
from wavecast.traces.annotations import (
    NO_BUFFER,
    KernelNotes,
    annotate,
    read_annotations,
)
from wavecast.traces.base.contents import read_text
from wavecast.traces.base.documents import Place
from wavecast.traces.base.errors import CompileError, InputError, suggest
from wavecast.traces.base.files import PathLike, reading
from wavecast.traces.capture.launches import Launch, Unit, Value
from wavecast.traces.importers.intercept_launches import log_of, logged_launches
from wavecast.traces.table import masks
from wavecast.traces.table.kernels import kernels_of
from wavecast.traces.table.trace import Array, Trace

MOST_SHAPES = 32
"""How many launch sizes of a kernel are sampled. Others are scaled from the nearest of these."""

_TYPES = {"char": "i1", "short": "i2", "int": "i4", "long": "i8", "float": "f4", "double": "f8"}
_TYPES |= {f"u{name}": code.replace("i", "u") for name, code in _TYPES.items() if "i" in code}
_TYPES["half"] = "f2"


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
    """Apply the annotations, then add work and registers from the sources in *folder*."""
    stated, place = read_annotations({} if annotations is None else annotations)
    sources = {path: read_text(path) for path in source_files(folder)}
    find_compiler()
    trace = annotate(trace, stated)
    names, owners = kernels_of(trace)
    chip, logged = (machine and chip_of(machine)) or DEFAULT_CHIP, _logged_by_row(trace)
    launches: dict[int, Launch] = {}
    numbers, similar = np.full(len(trace), -1), np.zeros(len(trace), bool)
    for index, name in enumerate(names):
        notes = stated.kernels.get(name, KernelNotes())
        programs = _by_dumped_source(np.flatnonzero(owners == index), logged)
        for dumped, rows in programs.items():
            try:
                if dumped:
                    found = _dumped_kernel(name, dumped, notes, Path(folder), chip)
                else:
                    found = _kernel_in(sources, name, notes, chip)
            except _NotDescribedError as error:
                trace = trace.with_notes(undescribed_note(name, error))
                continue
            unit, kernel = found
            if len(programs) == 1:
                trace = _with_read_only(trace, name, kernel, rows)
            scalars = _scalars(kernel, notes, place.at("kernels", name, "scalars"))
            is_sized = trace.known("work_items")[rows]
            if not (is_sized | masks.has_work(trace)[rows]).all():
                trace = trace.with_notes(undescribed_note(name, "give its work_items"))
            for row, members, others in _distinct_launches(trace, rows[is_sized], logged):
                numbers[members], numbers[others], similar[others] = row, row, True
                values = tuple(_arguments(trace, row, kernel, scalars, logged.get(row)))
                offset = logged[row].offset if row in logged else ()
                launches[row] = Launch(name, (unit,), *_shape(trace, row, kernel), values, offset)
    if logged and any(v.kind == "missing" for each in launches.values() for v in each.arguments):
        trace = trace.with_notes("The log lacks some arguments; set CLI_DumpArgumentsOnSet=1.")
    return describe(trace, launches, numbers, similar, machine).with_metadata(was_described=True)


def scalars_in(folder: PathLike, names: Sequence[str]) -> dict[str, dict[str, str] | str]:
    """Return each kernel's arguments that `scalars` gives, with their types, or why it cannot."""
    sources = {path: read_text(path) for path in source_files(folder)}
    found: dict[str, dict[str, str] | str] = {}
    for name in names:
        try:
            _, kernel = _kernel_in(sources, name, KernelNotes(), DEFAULT_CHIP)
        except CompileError as error:
            found[name] = f"it may need build_options: {first_error(error)}"
        except _NotDescribedError as error:
            found[name] = str(error)
        else:
            found[name] = {
                each.name: "bytes of local memory" if each.space == "local" else _type_shown(each)
                for each in kernel.arguments
                if not each.is_pointer
            }
    return found


class _NotDescribedError(Exception):
    """One kernel cannot be described, and the others still can."""


def _logged_by_row(trace: Trace) -> dict[int, Launch]:
    """Return what the Intercept Layer logged of each launch, if the trace comes from its log."""
    if not (log := log_of(trace)) or trace.origin.lines is None:
        return {}
    by_line, lines = logged_launches(log), enumerate(trace.origin.lines.tolist())
    return {row: by_line[line] for row, line in lines if line in by_line}


def _by_dumped_source(rows: Array, logged: Mapping[int, Launch]) -> dict[Unit | None, Array]:
    """Group a kernel's launches. A binary is taken to come from the kernel's only source."""
    units = [
        next(iter(logged[row].units), None) if row in logged else None for row in rows.tolist()
    ]
    if len(known := set(units) - {None}) == 1:
        return {known.pop(): rows}
    return {each: rows[[unit == each for unit in units]] for each in dict.fromkeys(units)}


def _dumped_kernel(
    name: str, dumped: Unit, notes: KernelNotes, folder: Path, chip: str
) -> tuple[Unit, Resources]:
    """The layer dumps no headers, so they are sought from the current folder and in *folder*."""
    options = f"{dumped.options} {notes.build_options} {shlex.quote(f'-I{folder}')}"
    unit = dumped._replace(options=options)
    try:
        return unit, compile_kernels(unit.source, options_of(unit), chip)[name]
    except CompileError as error:
        raise _NotDescribedError(first_error(error)) from None
    except KeyError:
        raise _NotDescribedError("its dumped source does not define it") from None


def _kernel_in(
    sources: Mapping[Path, str], name: str, notes: KernelNotes, chip: str
) -> tuple[Unit, Resources]:
    if not (path := _file_of(name, sources)):
        raise _NotDescribedError(f"no .cl file in the folder has the kernel {name}")
    options = [*split_options(notes.build_options), f"-I{path.parent}"]
    if not (kernel := compile_kernels(sources[path], options, chip, str(path)).get(name)):
        raise InputError(f"{path}: with these build options it has no kernel {name}")
    return Unit(sources[path], notes.build_options, str(path.parent)), kernel


def _file_of(name: str, sources: Mapping[Path, str]) -> Path | None:
    def having(start: str) -> list[Path]:
        pattern = re.compile(rf"{start}\b{re.escape(name)}\s*\(")
        return [path for path, text in sources.items() if pattern.search(text)]

    # A macro may stand for the keyword, as in `KERNEL void scale(`.
    paths = having(r"kernel\b[^;{}]*") or having(r"\bvoid\s+")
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
        except ValueError as error:
            cause = f"{given} does not fit {_type_shown(wanted[name])}: {error}"
            raise place.at(name).error(cause) from None
    return values


def _type_shown(argument: Argument) -> str:
    is_plain = argument.type == argument.base_type
    return argument.type if is_plain else f"{argument.type} ({argument.base_type})"


def _scalar(argument: Argument, given: Any) -> Value:
    if argument.space == "local":
        if not isinstance(given, int) or given <= 0:
            raise ValueError("a local pointer takes its size in bytes")
        return Value("local", given)
    match = re.fullmatch(r"([a-z]+)(\d*)", argument.base_type)
    if not match or match[1] not in _TYPES:
        raise ValueError("only numbers and vectors can be given; state the work under `per_item`")
    width, kind = int(match[2] or 1), np.dtype(_TYPES[match[1]])
    # As in OpenCL C, one number fills a vector.
    numbers = given if isinstance(given, list) else [given] * width
    if len(numbers) != width:
        raise ValueError(f"it holds {width}, not {len(numbers)}")
    for number in numbers:
        _check_range(number, kind)
    # A vector of three is stored as one of four.
    stored = np.resize(np.array(numbers, kind), width + (width == 3))
    return Value("scalar", data=stored.tobytes().hex())


def _check_range(number: float, kind: np.dtype[Any]) -> None:
    if kind.kind == "f":
        if float(np.finfo(kind).max) < abs(number) < np.inf:
            raise ValueError(f"its largest value is {np.finfo(kind).max:g}")
    elif not np.iinfo(kind).min <= number <= np.iinfo(kind).max or number % 1:
        raise ValueError(
            f"it takes whole numbers from {np.iinfo(kind).min} to {np.iinfo(kind).max}"
        )


def _distinct_launches(
    trace: Trace, rows: Array, logged: Mapping[int, Launch]
) -> Iterator[tuple[int, Array, Array]]:
    """Yield a row to sample, the rows that are the same launch, and those to scale from it."""
    texts = [
        pc.binary_join(trace.column(name).take(rows).cast(pa.list_(pa.string())), "x").fill_null("")
        for name in ("global_size", "local_size")
    ]
    sizes = trace.values("work_items")[rows]
    codes = [np.asarray(each.dictionary_encode().indices) for each in texts]
    seen: dict[object, int] = {}
    variants = [seen.setdefault(_variant(logged.get(row)), len(seen)) for row in rows.tolist()]
    keys = np.stack([sizes, trace.values("group_size")[rows], *codes, variants], axis=1)
    _, firsts, shapes = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    kept = np.linspace(0, len(firsts) - 1, min(len(firsts), MOST_SHAPES)).round().astype(int)
    nearest = np.searchsorted((kept[1:] + kept[:-1]) / 2, shapes)
    for place, shape in enumerate(kept):
        exact = shapes == shape
        yield int(rows[firsts[shape]]), rows[exact], rows[(nearest == place) & ~exact]


def _variant(launch: Launch | None) -> object:
    """Return what tells logged launches of one size apart. Their buffers' contents do not."""
    return launch and (launch.offset, *without_contents(launch).arguments)


def _shape(
    trace: Trace, row: int, kernel: Resources
) -> tuple[tuple[int, ...], tuple[int, ...] | None]:
    columns = ("global_size", "local_size", "work_items", "group_size")
    whole, local, items, size = (trace.column(name)[row].as_py() for name in columns)
    whole = whole or [items]
    local = local or kernel.required_group_size or ([size] if size and len(whole) == 1 else [])
    return tuple(whole), (*local, 1, 1)[: len(whole)] if local and all(local) else None


def _arguments(
    trace: Trace, row: int, kernel: Resources, scalars: Mapping[str, Value], logged: Launch | None
) -> Iterator[Value]:
    shown = dict(enumerate(logged.arguments if logged else ()))
    passed = dict(enumerate(trace.column("arguments")[row].as_py() or ()))
    local_bytes = trace.column("local_argument_bytes")[row].as_py()
    only_local = sum(each.space == "local" for each in kernel.arguments) == 1
    for index, argument in enumerate(kernel.arguments):
        if argument.name in scalars:
            yield scalars[argument.name]
        elif index in shown and _fits(shown[index], argument):
            yield shown[index]
        elif argument.space == "local" and only_local and local_bytes:
            yield Value("local", local_bytes)
        elif re.fullmatch(r"(image\d\w+|sampler)_t", argument.base_type):
            yield Value("other")
        elif argument.is_pointer:
            yield Value("buffer", trace.metadata.buffers.get(passed.get(index, NO_BUFFER)))
        else:
            yield Value("missing", data=argument.name)


def _fits(logged: Value, argument: Argument) -> bool:
    """The log shows a struct like a `local` pointer, and a buffer it did not see like a number."""
    if logged.kind == "scalar":
        return not argument.is_pointer or not int(logged.data or "0", 16)
    return argument.space == "local" if logged.kind == "local" else logged.kind != "missing"
