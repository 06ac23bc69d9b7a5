"""Timelines as Chrome JSON, which Perfetto and chrome://tracing open.

Events are made as Arrow text, many at a time.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wavecast.figures.panels import BETWEEN, BLOCKED, HOST, KINDS, Panel
from wavecast.figures.tracks import RESOURCES, levels, tracks
from wavecast.formatting import printable
from wavecast.traces.base.files import PathLike, replacing
from wavecast.traces.table.trace import Array, where_known

EVENTS_AT_ONCE = 50_000


def save_perfetto(panels: Sequence[Panel], path: PathLike) -> None:
    """Write a process for each panel, and a thread for each level of each track."""
    batches = (events for pid, panel in enumerate(panels, 1) for events in _events(panel, pid))
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(b'{"displayTimeUnit": "ns", "traceEvents": [')
        for number, events in enumerate(batches):
            lines = pc.binary_join(pa.ListArray.from_arrays([0, len(events)], events), ",\n")
            file.writelines([b",\n" if number else b"\n", lines[0].as_buffer()])
        file.write(b"\n]}\n")


def _events(panel: Panel, pid: int) -> Iterator[pa.Array]:
    yield _about({"pid": pid}, "process", printable(panel.title), pid)
    # Thread ids must be unique in the file, and one that equals a pid means a main thread.
    tid = pid * 1_000_000
    tids, starts = np.zeros((2, len(panel.trace)), np.int64)
    for name, spans in [*tracks(panel, "queue"), ("critical path", panel.path)]:
        spans = spans.assign(tid=tid + levels(spans))
        for level in range(spans["tid"].nunique()):
            title = f"{name} ({level + 1})" if level else name
            yield _about({"pid": pid, "tid": tid}, "thread", title, tid)
            tid += 1
        yield from (_slices(panel, pid, spans.iloc[part]) for part in _parts(len(spans)))
        if "queue" in spans:
            # A blocking command has two spans. Arrows attach to the command, not to its call.
            for part in (spans[spans["kind"] == BLOCKED], spans[spans["kind"] <= HOST]):
                tids[part["row"]], starts[part["row"]] = part["tid"], part["start"]
    yield from _arrows(panel, pid, tids, starts)
    yield from _counters(panel, pid)


def _about(ids: dict[str, int], what: str, name: str, place: int) -> pa.Array:
    """Return the events that name a process or a thread, and give it its place."""
    events = (
        {"ph": "M", **ids, "name": f"{what}_{key}", "args": {key: value}}
        for key, value in (("name", name), ("sort_index", place))
    )
    return pa.array(map(msgspec.json.encode, events), pa.string())


def _slices(panel: Panel, pid: int, spans: pd.DataFrame) -> pa.Array:
    rows, kinds, starts, ends = (spans[name].to_numpy() for name in ("row", "kind", "start", "end"))
    names = pa.array(panel.names(rows), pa.string())
    names = pc.if_else(kinds == BETWEEN, _joined("before ", names), names)
    on_path = "cause" in spans
    arguments = {"cause": _quoted(pa.array(spans["cause"]))} if on_path else _delays(panel, spans)
    return _objects(
        ph="X",
        name=_quoted(names),
        cat="critical path" if on_path else _quoted(pa.array(KINDS)).take(kinds),
        pid=pid,
        tid=pa.array(spans["tid"]),
        args=_objects(id=pa.array(panel.trace.ids[rows]), **arguments),
        ts=_us(starts),
        dur=_us(ends - starts),
    )


def _delays(panel: Panel, spans: pd.DataFrame) -> dict[str, pa.Array]:
    works, found = spans["kind"].to_numpy() <= HOST, {}
    for verb, table in panel.delay_tables(spans["row"].to_numpy()).items():
        causes = {cause: table[cause].to_numpy(np.int64) * works for cause in table.columns}
        if shown := {cause: where_known(ns, ns > 0) for cause, ns in causes.items() if ns.any()}:
            objects = _objects(**shown)
            found[f"{verb}_ns"] = pc.if_else(pc.equal(objects, "{}"), None, objects)
    if panel.forecast:
        found["critical"] = where_known(spans["critical"].to_numpy(), works)
    return found


def _arrows(panel: Panel, pid: int, tids: Array, starts: Array) -> Iterator[pa.Array]:
    """Yield an arrow from each event in a wait list to the row that waits for it."""
    ends_ns = panel.trace.values("end_ns") - panel.span.origin_ns
    call_ends_ns = panel.trace.values("call_end_ns") - panel.span.origin_ns
    # Perfetto attaches an arrow to the span that encloses its time, so stay 1 ns inside the span.
    leaves = np.maximum(starts, ends_ns - 1)
    arrives = np.where(panel.trace.is_command, starts, np.maximum(starts, call_ends_ns - 1))
    sources, targets = panel.trace.waits.items, panel.trace.waits.owners()
    is_drawn = (tids[sources] > 0) & (tids[targets] > 0) & (starts[sources] <= arrives[targets])
    drawn = np.flatnonzero(is_drawn)
    for numbers in (drawn[part] for part in _parts(len(drawn))):
        source, target = sources[numbers], targets[numbers]
        flow = {
            "name": "wait_for",
            "cat": "wait_for",
            "pid": pid,
            "id": pa.array(pid << 32 | numbers),
        }
        left_ns = np.minimum(leaves[source], arrives[target])
        tails = _objects(**flow, ph="s", tid=pa.array(tids[source]), ts=_us(left_ns))
        heads = _objects(
            **flow, ph="f", bp="e", tid=pa.array(tids[target]), ts=_us(arrives[target])
        )
        yield _joined(tails, ",\n", heads)


def _counters(panel: Panel, pid: int) -> Iterator[pa.Array]:
    for kind, name in RESOURCES.items():
        spans = panel.busy(kind)
        starts, ends = np.sort(spans["start"]), np.sort(spans["end"])
        times = np.union1d(starts, ends)
        counts = starts.searchsorted(times, "right") - ends.searchsorted(times, "right")
        for part in _parts(len(times)):
            running = _objects(running=pa.array(counts[part]))
            yield _objects(ph="C", name=name, pid=pid, args=running, ts=_us(times[part]))


def _parts(count: int) -> Iterator[slice]:
    return (slice(first, first + EVENTS_AT_ONCE) for first in range(0, count, EVENTS_AT_ONCE))


def _objects(**members: Any) -> pa.Array:
    """Return a JSON object for each row. Arrays hold numbers, flags, JSON or, for no key, null."""
    texts = (
        _joined(f',"{key}":', value.cast(pa.string()))
        if isinstance(value, pa.Array)
        else f',"{key}":{msgspec.json.encode(value).decode()}'
        for key, value in members.items()
    )
    body = pc.binary_join_element_wise(*texts, "}", "", null_handling="replace")
    return _joined("{", pc.ascii_ltrim(body, ","))


def _joined(*texts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*texts, "")


def _quoted(texts: pa.Array) -> pa.Array:
    encoded = texts.dictionary_encode()
    distinct = map(msgspec.json.encode, encoded.dictionary.to_pylist())
    return pa.array(distinct, pa.string()).take(encoded.indices)


def _us(times_ns: Array) -> pa.Array:
    """Return microseconds without passing through a float."""
    return pa.array(times_ns).cast(pa.decimal128(19, 0)).view(pa.decimal128(19, 3))
