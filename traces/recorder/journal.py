"""Reading the recorder's journal, whole or cut short by a kill."""

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from wavecast.traces.base.contents import read_bytes
from wavecast.traces.base.documents import Place
from wavecast.traces.base.errors import InputError
from wavecast.traces.base.files import PathLike
from wavecast.traces.capture.builder import build_trace
from wavecast.traces.capture.calls import FIELDS
from wavecast.traces.recorder.writer import HEADER, MAGIC
from wavecast.traces.table.schema import DEVICE_TIMES, TEXT, WHOLE
from wavecast.traces.table.trace import Metadata, Trace

_AT_CALL = (
    *("function", "thread", "call_start_ns", "call_end_ns", "queue", "context", "device", "flags"),
    *("event", "complete", "wait_for", "buffer", "source", "bytes", "pointer", "blocking", "name"),
    *("arguments", "read_only", "global_size", "local_size", "lds_bytes", "own_ns"),
    *("source_pointer", "svm_pointers", "local_argument_bytes"),
)
_LATER = {"returned": ("call_end_ns",), "mapped": ("pointer", "bytes"), "ran": DEVICE_TIMES}
_LATER |= {"copied": ("work_from", "call_start_ns", "own_ns")}
_SCHEMA = pa.schema(
    {name: FIELDS[name] for name in (*_AT_CALL, *DEVICE_TIMES, *_LATER["copied"])}
    | dict.fromkeys(("call", "failed", *_LATER), WHOLE)
    | dict.fromkeys(("note", "description"), TEXT)
)
_BLOCK_BYTES = 1 << 24


def recognises(start: bytes) -> bool:
    return start.startswith(MAGIC)


def read(paths: Sequence[PathLike], device: str | None = None) -> Trace:
    """Return the trace in one journal. If several devices were used, *device* names one."""
    if len(paths) != 1:
        raise InputError(f"{', '.join(map(str, paths))}: a journal is imported on its own")
    return parse(read_bytes(paths[0]), str(paths[0]), device)


def parse(text: bytes | bytearray, source: str, device: str | None = None) -> Trace:
    lines = _lines(text, source)
    calls = _calls(lines)
    if not len(calls["function"]):
        raise InputError(f"{source}: the program enqueued no OpenCL commands")
    notes = (*lines["note"].drop_null().unique().to_pylist(), *_unfinished(calls))
    trace = build_trace(calls, source, Metadata(notes=notes), device=device, own_clock=True)
    described = lines.filter(pc.field("description").is_valid())
    descriptions = dict(zip(*described.select(["device", "description"]).to_pydict().values()))  # noqa: B905
    with Place(f"{source}, the device's description").blamed():
        facts = json.loads(descriptions.get(trace.recorded_on, "{}"))
        metadata = Metadata.model_validate(trace.metadata.model_dump() | facts)
    return trace.with_metadata(**dict(metadata))


def _lines(text: bytes | bytearray, source: str) -> pa.Table:
    if not text.startswith(HEADER):
        raise InputError(f"{source}, line 1: not a journal of this version of wavecast")
    # A kill can cut the last line short.
    body = text[len(HEADER) : text.rfind(b"\n") + 1].replace(b"\0", b"")
    try:
        return _table(body or b"{}")
    except pa.ArrowInvalid as error:
        number = _first_damaged(body.splitlines()) + 2
        cause = str(error).partition(" in row")[0]
        raise InputError(f"{source}, line {number}: the journal is damaged: {cause}") from None


def _table(body: bytes | bytearray) -> pa.Table:
    table = pyarrow.json.read_json(
        pa.BufferReader(body),
        pyarrow.json.ReadOptions(block_size=_BLOCK_BYTES),
        pyarrow.json.ParseOptions(_SCHEMA, unexpected_field_behavior="error"),
    )
    table.validate(full=True)
    return table


def _first_damaged(lines: Sequence[bytes | bytearray]) -> int:
    low, high = 0, len(lines)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            _table(b"\n".join(lines[low:middle]))
            low = middle
        except pa.ArrowInvalid:
            high = middle
    return low


def _calls(lines: pa.Table) -> dict[str, pa.Array]:
    """Join the lines of each call that did not fail, and count time from the first."""
    failed = pc.is_in(lines["call"], lines["failed"].drop_null())
    begun = pc.and_(lines["function"].is_valid(), lines["call_start_ns"].is_valid())
    rows = np.flatnonzero(np.asarray(pc.and_not(begun, failed)))
    calls = {name: lines[name].take(rows) for name in _AT_CALL}
    numbers = lines["call"].take(rows)
    # An event goes by the number of the call that made it.
    calls["event"] = pc.coalesce(calls["event"], numbers.cast(FIELDS["event"], safe=False))
    for key, names in _LATER.items():
        if key == "copied" and lines[key].null_count == len(lines):
            continue
        found = pc.index_in(numbers, lines[key], skip_nulls=True)
        for name in names:
            later = lines[name].take(found)
            calls[name] = pc.coalesce(later, calls[name]) if name in calls else later
    first_ns = pc.min(calls["call_start_ns"])
    for name in ("call_start_ns", "call_end_ns"):
        calls[name] = pc.subtract(calls[name], first_ns)
    columns = {name: column.combine_chunks() for name, column in calls.items()}
    return columns | {"line": pa.array(rows + 2)}


def _unfinished(calls: dict[str, pa.Array]) -> list[str]:
    functions = calls["function"].filter(calls["call_end_ns"].is_null()).unique().to_pylist()
    return [
        f"The recording ended inside {function}, which had not returned." for function in functions
    ]
