"""Annotations: facts about kernels that a trace lacks, such as `const`, work and registers."""

import os
from collections.abc import Mapping
from functools import partial
from numbers import Integral
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BeforeValidator, Field, model_validator

from wavecast.traces.base.documents import Place, Settings, read_yaml
from wavecast.traces.base.errors import quote, suggest
from wavecast.traces.base.files import locate
from wavecast.traces.base.units import BYTES, Count, Positive, Size, Work, parse_amount
from wavecast.traces.readers.cells import parse_cell
from wavecast.traces.reading import TraceLike, read_trace
from wavecast.traces.table.checks import MOST_WHOLE, MOST_WORK
from wavecast.traces.table.host_writes import with_host_writes
from wavecast.traces.table.kernels import kernels_of
from wavecast.traces.table.schema import COLUMNS, NAMES, TEXT
from wavecast.traces.table.trace import Array, Lists, Trace, where_known

NO_BUFFER = "_"
SHAPE = ("work_items", "group_size")
RESOURCES = ("vgprs", "sgprs", "lds_bytes", "code_bytes", "atomic_addresses", "group_wait")


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple | set) else [value]


def _argument(value: Any) -> int | str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 0:
        raise ValueError(f"{quote(value)} is neither a position from 0 nor a buffer's name")
    return int(value)


def _filled_in(scalars: Any) -> Any:
    if not isinstance(scalars, Mapping):
        return scalars
    return {name: value for name, value in scalars.items() if value is not None}


def _by_name(kernels: Any) -> Any:
    if not isinstance(kernels, Mapping):
        return kernels
    for name in kernels:
        if not isinstance(name, str):
            raise ValueError(f"the kernel name {quote(name)} is not read as text; put it in quotes")
    return {name: {} if entry is None else entry for name, entry in kernels.items()}


Traffic = Annotated[float, BeforeValidator(partial(parse_amount, units=BYTES)), Field(ge=0)]
Argument = Annotated[int | str, BeforeValidator(_argument)]
# For the JSON Schema: what may be written where a list is meant.
_Items = int | str | list[int | str] | None
_Scalars: TypeAlias = dict[str, int | float | list[int | float]]
_BlankScalars = dict[str, int | float | list[int | float] | None] | None
_OneOrMore = BeforeValidator(_listed, _Items)


class _Form(Settings):
    """Settings in which a key left blank keeps its default."""

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        return {k: v for k, v in data.items() if v is not None or k not in cls.model_fields}


class ItemWork(_Form):
    """The work of one work-item."""

    flops: Work | None = None
    """Single-precision operations. A multiply-add counts 2."""
    flops_f64: Work | None = None
    """Double-precision operations."""
    alu_ops: Work | None = None
    """Other full-rate vector instructions."""
    dram_bytes: Traffic | None = None
    """Traffic to and from DRAM."""
    cache_bytes: Traffic | None = None
    """Traffic through the first-level caches."""
    local_bytes: Traffic | None = None
    """Traffic to and from local memory."""
    host_read_bytes: Traffic | None = None
    """Reads of zero-copy host memory."""
    host_write_bytes: Traffic | None = None
    """Writes to zero-copy host memory."""
    atomics: Work | None = None
    """Atomic operations on global memory."""
    gds_atomics: Work | None = None
    """Operations on counters in the global data share."""
    svm_atomics: Work | None = None
    """Atomic operations on memory shared with the host."""


class KernelNotes(_Form):
    """What holds for every launch of one kernel."""

    read_only: Annotated[tuple[Argument, ...], _OneOrMore] = ()
    """Arguments that are never written: positions from 0, or buffer names."""
    writes: Annotated[tuple[str, ...], _OneOrMore] | None = None
    """All buffers written, for launches whose buffers the trace does not show."""
    # The validator only tells the JSON Schema that the key may be left blank.
    per_item: Annotated[ItemWork, BeforeValidator(lambda work: work, ItemWork | None)] = ItemWork()
    """The work of one work-item."""
    work_items: Annotated[Positive, Field(le=MOST_WHOLE)] | None = None
    """The global size, for launches that have none."""
    group_size: Annotated[Positive, Field(le=MOST_WHOLE)] | None = None
    """The local size, for launches that have none."""
    vgprs: Annotated[Count, Field(le=MOST_WHOLE)] | None = None
    """Vector registers of a work-item."""
    sgprs: Annotated[Count, Field(le=MOST_WHOLE)] | None = None
    """Scalar registers of a wave."""
    lds_bytes: Annotated[Size, Field(le=MOST_WHOLE)] | None = None
    """Local memory of a work-group."""
    code_bytes: Annotated[Size, Field(le=MOST_WHOLE)] | None = None
    """Size of the machine code."""
    atomic_addresses: Annotated[Positive, Field(le=MOST_WHOLE)] | None = None
    """Over how many addresses a launch's atomics are spread."""
    group_wait: Annotated[
        str | None, BeforeValidator(partial(parse_cell, "group_wait"), _Items)
    ] = None
    """How work-groups spin on each other: `all`, or offsets such as `-1 +64`."""
    scalars: Annotated[_Scalars, BeforeValidator(_filled_in, _BlankScalars)] = Field(default={})
    """For `--kernels`: arguments that are not buffers, by name; of a `local` one, its bytes."""
    build_options: Annotated[str, BeforeValidator(lambda text: text, str | None)] = ""
    """For `--kernels`: what the program gives to clBuildProgram."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_work_of_a_launch(cls, data: Any) -> Any:
        for key in ItemWork.model_fields:
            if isinstance(data, Mapping) and key in data:
                raise ValueError(f"{key} goes under `per_item`, as the work of one work-item")
        return data


class Annotations(_Form):
    """An annotations file."""

    format: Literal[1] = 1
    kernels: Annotated[
        dict[str, KernelNotes], BeforeValidator(_by_name, dict[str, KernelNotes | None] | None)
    ] = Field(default={})
    """An entry for each kernel name."""


AnnotationsLike: TypeAlias = Annotations | Mapping[str, Any] | str | os.PathLike[str]


class BufferItems(NamedTuple):
    """The items of a column of buffer names: each one's row, place in its list, and buffer."""

    rows: Array
    positions: Array
    buffers: Array


def annotate(trace: TraceLike, annotations: AnnotationsLike) -> Trace:
    """Return *trace* with what an annotations file, or a mapping of that form, says."""
    trace = read_trace(trace)
    stated, place = read_annotations(annotations)
    kernels, place = stated.kernels, place.at("kernels")
    names, owners = kernels_of(trace)
    blank = KernelNotes()
    notes = {name: kernels.get(name, blank) for name in names}
    for name in kernels:
        if name not in notes:
            raise place.at(name).error(f"the trace has no such kernel; {suggest(name, names)}")
    for column in (*SHAPE, *RESOURCES):
        given = _spread([getattr(each, column) for each in notes.values()], column, owners)
        trace = _merged(trace, column, given, keep_known=column in SHAPE)
    trace = with_host_writes(_with_access(trace, notes, owners, place), before=trace)
    return _with_work(trace, notes, owners, place)


def read_annotations(annotations: AnnotationsLike) -> tuple[Annotations, Place]:
    data, place = annotations, Place("annotations")
    if isinstance(annotations, str | os.PathLike):
        data, place = read_yaml(locate(annotations))
    return place.check(Annotations, data), place


def buffer_uses(trace: Trace) -> tuple[list[str], dict[str, BufferItems]]:
    """Return the buffer names, of which the first is NO_BUFFER, and the columns that use them."""
    lists = {column: trace.lists(column) for column in ("arguments", "reads", "writes")}
    items = [pa.array([NO_BUFFER], TEXT), *(items for _, items in lists.values())]
    names = pa.concat_arrays(items).unique()
    uses = {}
    for column, (offsets, texts) in lists.items():
        buffers = np.asarray(pc.index_in(texts, names), np.int64)
        rows = Lists(offsets, buffers).owners()
        uses[column] = BufferItems(rows, np.arange(len(rows)) - offsets[rows], buffers)
    return names.to_pylist(), uses


def _spread(values: list[Any], column: str, owners: Array) -> pa.Array:
    """Return a column that has each kernel's value in the rows of its launches."""
    return pa.array(values, COLUMNS[column]).take(pa.array(owners, mask=owners < 0))


def _merged(trace: Trace, column: str, given: pa.Array, keep_known: bool = False) -> Trace:
    if given.null_count == len(given):
        return trace
    choices = (trace.column(column), given) if keep_known else (given, trace.column(column))
    return trace.with_columns(**{column: pc.coalesce(*choices)})


def _with_work(trace: Trace, notes: dict[str, KernelNotes], owners: Array, place: Place) -> Trace:
    annotated = np.zeros(len(trace), bool)
    for column in ItemWork.model_fields:
        each = _spread([getattr(k.per_item, column) for k in notes.values()], column, owners)
        given = np.asarray(each.is_valid())
        total = pc.multiply(each, trace.values("work_items").astype(float))
        faults = {
            "has no known size; give this kernel's `work_items`": ~trace.known("work_items"),
            f"would have more work than the limit of {MOST_WORK:g}": np.asarray(total) > MOST_WORK,
        }
        for cause, wrong in faults.items():
            for row in np.flatnonzero(wrong & given)[:1]:
                at = place.at(list(notes)[owners[row]], "per_item", column)
                raise at.error(f"{trace.label(row)} {cause}")
        if column == "dram_bytes":
            trace = _with_exact_traffic(trace, total)
        trace, annotated = _merged(trace, column, total), annotated | given
    return _merged(trace, "work_from", pc.if_else(annotated, pa.scalar("annotation", TEXT), None))


def _with_exact_traffic(trace: Trace, stated: pa.Array) -> Trace:
    """Make *stated* DRAM traffic hold for described kernels, whatever cache the device has."""
    is_described = trace.known("profile") | trace.known("dram_high_share")
    chosen = is_described & np.asarray(stated.is_valid())
    for column in ("dram_low_share", "dram_high_share"):
        trace = _merged(trace, column, where_known(np.ones(len(trace)), chosen))
    # Waves wait for DRAM more or less often, as they miss the cache more or less.
    ratio = np.asarray(stated.fill_null(0)) / np.maximum(trace.values("dram_bytes"), 1)
    waits = np.minimum(trace.values("dram_waits") * ratio, trace.values("l2_waits"))
    return _merged(trace, "dram_waits", where_known(waits, chosen & trace.known("dram_waits")))


def _with_access(trace: Trace, notes: dict[str, KernelNotes], owners: Array, place: Place) -> Trace:
    """Return the trace with read-only buffers taken out of `writes`."""
    said = np.array([bool(k.read_only) or k.writes is not None for k in notes.values()] + [False])
    if not said.any():
        return trace
    changed = said[owners]
    shown = trace.known("arguments") | trace.known("writes")
    hidden = set(np.unique(owners[changed & ~shown]).tolist())
    names, uses = buffer_uses(trace)
    _check_access(notes, owners, hidden, names, uses, place)
    reads, writes = _without_read_only(trace, notes, owners, names, uses)
    stated: dict[str, list[Any]] = {
        "reads": [[n for n in k.read_only if isinstance(n, str)] for k in notes.values()],
        "writes": [k.writes for k in notes.values()],
    }
    # A launch that lists only its writes keeps strict order: its other reads are still unknown.
    knows_reads = trace.known("arguments") | trace.known("reads")
    derived = {"reads": (reads, shown & knows_reads), "writes": (writes, shown)}
    for column, (lists, valid) in derived.items():
        told = _spread(stated[column], column, np.where(changed & ~shown, owners, -1))
        if column == "reads" and trace.has(column):
            told = pc.if_else(trace.known(column), None, told)
        trace = _merged(trace, column, pc.if_else(changed & valid, lists, told))
    return trace


def _without_read_only(
    trace: Trace,
    notes: dict[str, KernelNotes],
    owners: Array,
    names: list[str],
    uses: dict[str, BufferItems],
) -> tuple[pa.Array, pa.Array]:
    """Return `reads` and `writes`. Pairs of integers are packed as `first * width + second`."""
    arguments = uses["arguments"]
    width = max(len(names), int(arguments.positions.max(initial=0)) + 1)
    codes = {name: code for code, name in enumerate(names)}
    pairs = [(k * width, item) for k, each in enumerate(notes.values()) for item in each.read_only]
    by_position = [base + item for base, item in pairs if isinstance(item, int)]
    by_name = [base + codes[item] for base, item in pairs if item in codes]

    passed = arguments.rows * width + arguments.buffers
    constant = np.isin(owners[arguments.rows] * width + arguments.positions, by_position)
    is_buffer = arguments.buffers > 0
    reads, writes = (
        np.concatenate(
            [
                uses[column].rows * width + uses[column].buffers,
                passed[is_buffer & ~trace.known(column)[arguments.rows]],
            ]
        )
        for column in ("reads", "writes")
    )
    # A buffer passed twice is still written through the argument that is not read-only.
    freed = _among(writes, passed[constant]) & ~_among(writes, passed[~constant])
    freed |= np.isin(owners[writes // width] * width + writes % width, by_name)
    texts = pa.array(names, TEXT)

    def column(packed: Array) -> pa.Array:
        distinct = np.asarray(pa.array(packed).unique())
        offsets, buffers = Lists.of_pairs(len(trace), distinct // width, distinct % width)
        return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), texts.take(buffers), NAMES)

    return column(np.concatenate([reads, writes[freed]])), column(writes[~freed])


def _among(values: Array, others: Array) -> Array:
    return np.asarray(pc.is_in(pa.array(values), pa.array(others)))


def distinct_by_kernel(kernels: Array, values: Array) -> dict[int, list[int]]:
    """Return the different *values* that go with each of *kernels*, in order of first use."""
    table = pa.table({"kernel": kernels, "value": values}).filter(kernels >= 0)
    found = table.group_by("kernel", use_threads=False).aggregate([("value", "distinct")])
    return dict(zip(found["kernel"].to_pylist(), found["value_distinct"].to_pylist(), strict=True))


def buffers_by_kernel(owners: Array, uses: dict[str, BufferItems]) -> dict[int, list[int]]:
    rows, _, buffers = (np.concatenate(part) for part in zip(*uses.values(), strict=True))
    return distinct_by_kernel(owners[rows[buffers > 0]], buffers[buffers > 0])


def _check_access(
    notes: dict[str, KernelNotes],
    owners: Array,
    hidden: set[int],
    names: list[str],
    uses: dict[str, BufferItems],
    place: Place,
) -> None:
    """Refuse entries that match no launch. *hidden* kernels have launches with no buffers."""
    rows, positions, buffers = uses["arguments"]
    slots = distinct_by_kernel(owners[rows[buffers > 0]], positions[buffers > 0])
    used = buffers_by_kernel(owners, uses)
    for kernel, (name, entry) in enumerate(notes.items()):
        if kernel in hidden and entry.writes is None:
            cause = "the trace does not show this kernel's buffers; name those written in `writes`"
            raise place.at(name, "read_only").error(cause)
        if kernel not in hidden and entry.writes is not None:
            cause = "the trace shows this kernel's buffers; list those not written in `read_only`"
            raise place.at(name, "writes").error(cause)
        own = [names[code] for code in used.get(kernel, [])]
        for index, item in enumerate(entry.read_only):
            at = place.at(name, "read_only", index)
            if isinstance(item, str):
                if kernel not in hidden and item not in own:
                    raise at.error(f"this kernel has no buffer {quote(item)}; {suggest(item, own)}")
            elif kernel not in slots:
                raise at.error("the trace does not list this kernel's arguments; use buffer names")
            elif item not in slots[kernel]:
                choices = ", ".join(map(str, sorted(slots[kernel])))
                raise at.error(f"argument {item} is not a buffer; the buffers are at {choices}")
