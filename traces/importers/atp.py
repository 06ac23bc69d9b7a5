"""AMD's API trace (.atp), from APP Profiler, CodeXL and the Radeon Compute Profiler."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavecast.traces.base.contents import start_of
from wavecast.traces.base.errors import quote
from wavecast.traces.base.files import uncompressed_name
from wavecast.traces.capture.builder import build_trace, in_program_order
from wavecast.traces.capture.calls import Calls
from wavecast.traces.importers.atp_rows import CallRows, is_whole_time_row
from wavecast.traces.importers.counters import device_metadata, ends_before_heading
from wavecast.traces.importers.lines import Lines
from wavecast.traces.table.schema import TEXT
from wavecast.traces.table.trace import Array, Trace, where_known

ROWS_AT_ONCE = 1 << 14
CALLS, TIMES, MARKERS = "calls", "times", "markers"
UNSEEN_IMAGE_NOTE = (
    "Images not seen to be created keep the profiler's sizes, which some versions give in pixels."
)
_TITLES = {
    CALLS: r"(Profiler|ocl API) Trace Output",
    TIMES: r"(Profiler|ocl) Timestamp Output",
    MARKERS: r"(?i)PerfMarker Output",
}
_FACTS = {
    "CL_DEVICE_MAX_COMPUTE_UNITS": "compute_units",
    "CL_DEVICE_MAX_CLOCK_FREQUENCY": "clock_mhz",
}
_MARKER = re.compile(r"cl(?:BeginPerfMarker\s+(.+?)|EndPerfMarker\w*)\s+(\d{1,18})(?:\s+\S+){0,2}")

Blocks = dict[int, range]
"""The lines of each thread's rows."""
Regions = dict[int, tuple[list[int], list[str | None]]]
"""For each thread, the times at which its region changes, and the regions before and after."""


def recognises(start: bytes) -> bool:
    return re.match(rb"\s*TraceFileVersion\s*=", start) is not None


def read(path: Path, markers: Path | None = None, device: str | None = None) -> Trace:
    """Return the trace in an .atp file, with the regions of a .clperfmarker file."""
    columns, regions = _read_calls(path)
    if markers is not None:
        lines = Lines(markers)
        regions = _regions(lines, _sections(lines).get(MARKERS, {}))
    calls = in_program_order(columns)
    del columns
    devices, facts = _devices(calls)
    added = {"device": devices} | ({"region": _region_column(calls, regions)} if regions else {})
    trace = build_trace({**calls.columns, **added}, str(path), device=device, argument_bits=32)
    notes = trace.metadata.notes
    moved = calls.rows("clEnqueueReadImage", "clEnqueueWriteImage", "clEnqueueMapImage")
    images = calls.numbers("buffer", calls.rows("clCreateImage"))
    if not np.isin(calls.numbers("buffer", moved), images).all():
        notes += (UNSEEN_IMAGE_NOTE,)
    beside = uncompressed_name(path).with_suffix(".csv")
    if beside.is_file() and ends_before_heading(start_of(beside)):
        notes += ("The .csv beside the trace has no counters; it seems to be cut short.",)
    label = trace.recorded_on or ""
    known = device_metadata(label.partition(" #")[0])
    return trace.with_metadata(**known, device=facts.get(label, {}), notes=notes)


def _read_calls(path: Path) -> tuple[dict[str, pa.Array], Regions]:
    lines = Lines(path)
    sections = _sections(lines)
    for name, title in ((CALLS, "API Trace"), (TIMES, "Timestamp")):
        if not sections.get(name):
            raise lines.error(
                max(len(lines) - 1, 0),
                f"the file ends with no OpenCL rows under `{title} Output`; "
                "it is cut short, or is not an OpenCL trace",
            )
    calls, times = sections[CALLS], sections[TIMES]
    for thread in calls | times:
        called, timed = calls.get(thread, range(0)), times.get(thread, range(0))
        if len(called) != len(timed):
            cause = f"thread {thread} has {len(called):,} calls but times for {len(timed):,}"
            raise lines.error((timed or called).start - 1, f"{cause}; the file may be cut short")
    call_lines, time_lines = (
        np.concatenate([np.arange(blocks[thread].start, blocks[thread].stop) for thread in calls])
        for blocks in (calls, times)
    )
    last = time_lines.argmax()
    is_doubtful = lines.may_be_cut(time_lines[last])
    if is_doubtful and not is_whole_time_row(lines, call_lines[last], time_lines[last]):
        raise lines.cut_short()
    threads = np.repeat(list(calls), [len(rows) for rows in calls.values()])
    parts = (slice(at, at + ROWS_AT_ONCE) for at in range(0, len(threads), ROWS_AT_ONCE))
    tables = [
        CallRows(lines, call_lines[part], time_lines[part]).read(threads[part]) for part in parts
    ]
    regions = _regions(lines, sections.get(MARKERS, {}))
    del lines
    table = pa.concat_tables(tables, promote_options="default")
    del tables
    pa.default_memory_pool().release_unused()
    columns = {}
    for name in table.column_names:  # One at a time, so that the table is never held twice.
        columns[name], table = table[name].combine_chunks(), table.drop_columns(name)
    pa.default_memory_pool().release_unused()
    return columns, regions


def _sections(lines: Lines) -> dict[str, Blocks]:
    marked = np.flatnonzero(lines.data[lines.starts[:-1]] == ord("="))
    titles = [int(index) for index in marked if lines[int(index)].startswith("=====")]
    if titles and lines.may_be_cut(titles[-1]):
        raise lines.cut_short()
    sections = {}
    for title, end in zip(titles, [*titles[1:], len(lines)], strict=False):
        for name, pattern in _TITLES.items():
            if re.search(pattern, lines[title]):
                if name in sections:
                    raise lines.error(title, "this section comes twice; import one run at a time")
                sections[name] = _blocks(lines, title + 1, end)
    return sections


def _blocks(lines: Lines, index: int, end: int) -> Blocks:
    blocks = {}
    while index < end:
        if not lines[index] or lines[index].startswith("ProfilerVersion="):
            index += 1
            continue
        thread = _whole(lines, index, end, "a thread id")
        count = _whole(lines, index + 1, end, "a count of rows")
        if thread in blocks:
            raise lines.error(index, f"thread {thread} comes twice in this section")
        rows = range(index + 2, index + 2 + count)
        if rows.stop > end:
            cause = f"thread {thread} has {end - rows.start:,} of its {count:,} rows"
            raise lines.error(end - 1, f"{cause}; the file seems to be cut short")
        if count:
            blocks[thread] = rows
        index = rows.stop
    return blocks


def _whole(lines: Lines, index: int, end: int, what: str) -> int:
    if index >= end:
        raise lines.error(end - 1, f"{what} should follow; the file seems to be cut short")
    if not re.fullmatch(r"[0-9]{1,18}", lines[index]):
        raise lines.error(index, f"expected {what}, not {quote(lines[index])}")
    return int(lines[index])


def _regions(lines: Lines, blocks: Blocks) -> Regions:
    regions: Regions = {}
    for thread, rows in blocks.items():
        times, names = regions[thread] = [], [None]
        opened: list[str] = []
        for index in rows:
            marker = _MARKER.fullmatch(lines[index])
            # A whole file ends by closing a region, and a time that lost digits runs backwards.
            closes = marker and not marker[1] and int(marker[2]) >= (times[-1] if times else 0)
            if lines.may_be_cut(index) and not closes:
                raise lines.cut_short()
            if marker is None:
                raise lines.error(index, f"expected a marker, not {quote(lines[index])}")
            opened = [*opened, marker[1].replace("&nbsp;", " ")] if marker[1] else opened[:-1]
            times.append(int(marker[2]))
            names.append(opened[-1] if opened else None)
    return regions


def _region_column(calls: Calls, regions: Regions) -> pa.Array:
    threads, starts = (np.asarray(calls.columns[name]) for name in ("thread", "call_start_ns"))
    names: list[str | None] = [None]
    places = np.zeros(len(calls), np.int64)
    for thread, (times, between) in regions.items():
        rows = threads == thread
        places[rows] = len(names) + np.searchsorted(times, starts[rows], "right")
        names += between
    return pa.array(names, TEXT).take(places)


def _devices(calls: Calls) -> tuple[pa.Array, dict[str, dict[str, int]]]:
    """Return each command's device, two of a kind as `Tahiti #1` and `Tahiti #2`, and facts."""
    commands, made = np.flatnonzero(calls.known("device")), calls.rows("clCreateCommandQueue")
    queues = calls.latest(
        made, calls.numbers("queue", made), commands, calls.numbers("queue", commands)
    )
    handles = np.where(queues >= 0, calls.numbers("pointer", np.maximum(queues, 0)), 0)
    encoded = calls.take("device", commands).dictionary_encode()
    names = encoded.dictionary.to_pylist()
    seen, codes = np.unique(handles, return_inverse=True)
    pairs, codes = np.unique(codes * len(names) + np.asarray(encoded.indices), return_inverse=True)
    used = [(int(seen[pair // len(names)]), names[pair % len(names)]) for pair in pairs]
    alike, numbers = Counter(name for handle, name in used if handle), Counter[str]()
    labels = []
    for _, name in used:
        numbers[name] += 1
        labels.append(f"{name} #{numbers[name]}" if alike[name] > 1 else name)
    places = np.full(len(calls), -1)
    places[commands] = codes
    facts = {label: _facts(calls, handle) for (handle, _), label in zip(used, labels, strict=True)}
    return pa.DictionaryArray.from_arrays(where_known(places, places >= 0), labels), facts


def _facts(calls: Calls, handle: int) -> dict[str, int]:
    """Return what the driver told the program about a device."""
    rows: Array = calls.rows("clGetDeviceInfo")
    rows = rows[calls.numbers("pointer", rows) == handle]
    rows = rows[np.asarray(pc.is_in(calls.take("flags", rows), pa.array(list(_FACTS), TEXT)))]
    answers = zip(*(calls.take(name, rows).to_pylist() for name in ("flags", "name")), strict=True)
    return {_FACTS[key]: int(text) for key, text in answers if re.fullmatch(r"[1-9]\d{0,4}", text)}
