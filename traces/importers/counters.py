"""AMD's performance counters (.csv) and occupancy files: each launch's resources and work."""

import csv
import math
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavecast.traces.base.errors import InputError, quote
from wavecast.traces.capture.builder import choose_device
from wavecast.traces.importers.lines import Lines, with_line_feeds
from wavecast.traces.table.checks import check
from wavecast.traces.table.ops import Op
from wavecast.traces.table.schema import COLUMNS, rows_to_columns
from wavecast.traces.table.trace import Metadata, Origin, Trace, where_known

WAVE_SIZE = 64
ACCESS_BYTES = 4
"""The counters omit the width of an access. Most move at least this much per work-item."""
LOCAL_ACCESS_BYTES = 8
"""The compiler joins neighbouring reads of local memory in pairs."""
KILOBYTE = 1024
# The counters do not show these. They are the medians of the GCN code of the 39 kernels in
# benchmarks/accuracy/development.cl and varied.cl.
PROFILE = '{"alu_cost":1.3,"from_counters":true}'
WAITS_PER_LOAD = 0.63
WORK_NOTE = (
    "Guessed: kernels known by their counters have a typical mix of instructions and waits, and "
    "fetch 4 bytes at a time. That is too little for double precision and wide loads."
)

_TRANSFER_SIZES = ("DataTransferSize", "MemTransferSize")
_METHOD = re.compile(r"(.+?)(?:__k\d+)?_([^_]+?)(\d*)")
_KERNEL_COUNT = re.compile(r"#\s*KernelCount=(\d{1,15})")
_NUMBER = re.compile(r"[0-9]{1,15}([.,][0-9]*)?([eE][-+]?[0-9])?")


@dataclass(frozen=True)
class ProfiledLaunch:
    line: int
    device: str
    columns: dict[str, Any]
    """Values for the trace's columns; None is unknown."""
    compute_units: int | None = None


@dataclass(frozen=True)
class _CsvRow:
    lines: Lines
    index: int
    cells: dict[str, str]
    """By heading, in lower case."""

    def has(self, name: str) -> bool:
        return name.lower() in self.cells

    def text(self, name: str) -> str:
        if not self.has(name):
            raise self.lines.error(self.index, f"the file has no column {name!r}")
        return self.cells[name.lower()]

    def number(self, name: str) -> float | None:
        text = self.cells.get(name.lower(), "")
        if text in ("", "NA", "N/A", "NULL"):
            return None
        if not _NUMBER.fullmatch(text):
            raise self.lines.error(self.index, f"{name} is {quote(text)}, which is not a number")
        return float(text.replace(",", "."))

    def whole(self, name: str, scale: int = 1) -> int | None:
        value = self.number(name)
        if value is not None and value * scale > 2**53:
            raise self.lines.error(self.index, f"{name} is too large")
        return None if value is None else round(value * scale)

    def sizes(self, name: str) -> list[int] | None:
        text = self.cells.get(name.lower(), "")
        if text.strip("{ }") in ("", "NULL", "NA"):
            return None
        sizes = [int(size) for size in re.findall(r"[0-9]{1,18}", text)]
        if not re.fullmatch(r"\{[0-9\s]+\}", text) or not sizes or math.prod(sizes) > 2**53:
            raise self.lines.error(self.index, f"{name} is {quote(text)}, not sizes in braces")
        return sizes if all(sizes) else None


def recognises(start: bytes) -> bool:
    return _has_headings(start, b"method", b"executionorder")


def recognises_occupancy(start: bytes) -> bool:
    return _has_headings(start, b"thread id", b"kernel name", b"device name")


def _has_headings(start: bytes, *wanted: bytes) -> bool:
    """Return whether a line has all these cells, in any order and any case."""
    lines = (line for line in start.lower().splitlines() if wanted[0] in line)
    headings = ({cell.strip(b' "') for cell in re.split(rb"[,;\t]", line)} for line in lines)
    return any(cells.issuperset(wanted) and b"op" not in cells for cells in headings)


def ends_before_heading(start: bytes) -> bool:
    """Return whether a file could be a counter file that was cut before it can be recognised."""
    rest = re.sub(rb"(?m)^#.*|[\s,;]", b"", with_line_feeds(start).lower())
    return b"methodexecutionorder".startswith(rest) and not recognises(start)


def device_metadata(name: str) -> dict[str, Any]:
    is_cpu = name in ("CPU", "CPU_Device")
    return {
        "recorded_on": "CPU" if is_cpu else name.replace("_", " ") or None,
        "device_type": "cpu" if is_cpu else "gpu",
    }


def _is_whole_counter(row: _CsvRow, name: str) -> bool:
    """The profiler prints times with five decimals and counters with two."""
    if not row.text(name):  # Only the layouts that list transfers leave cells empty.
        return any(map(row.has, _TRANSFER_SIZES))
    decimals = 5 if name.endswith("time") else 2
    return re.search(rf"([.,]\d{{{decimals},}}|^NA|^NULL|\}})$", row.text(name)) is not None


def _is_whole_occupancy(row: _CsvRow, name: str) -> bool:
    """The occupancy is not used, and a launch whose size lost digits is noted as unmatched."""
    return name in ("kernel occupancy", "global work size") and bool(row.text(name))


def _cells(lines: Lines, index: int, columns: int) -> list[str]:
    line = lines.unstripped(index).strip(" \r\n")
    line = re.sub(r"\{[^{}]*\}", lambda sizes: re.sub("[;,]", " ", sizes[0]), line)
    # Some versions write commas between the headings, and another separator in the rows.
    separator = max(",;\t", key=line.count)
    try:
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator))]
    except csv.Error:
        raise lines.error(index, "this is not a row of cells") from None
    # Editors trim the tabs of empty cells at the end of a line.
    return cells + [""] * (columns - len(cells)) if separator == "\t" else cells


def _rows(path: Path, is_whole: Callable[[_CsvRow, str], bool]) -> Iterator[_CsvRow]:
    """Yield a file's rows. *is_whole* judges the last cell of a file with no final line end."""
    lines, promised, count = Lines(path), 0, 0
    names: list[str] = []
    for index in range(len(lines)):
        line = lines[index]
        if stated := _KERNEL_COUNT.match(line):
            promised = int(stated[1])
        if not line.strip(",;") or line.lstrip('"').startswith("#"):
            continue
        cells = _cells(lines, index, len(names))
        if not names:
            # A spreadsheet may put a title or a `sep=` line above the headings.
            is_heading = recognises(line.encode()) or recognises_occupancy(line.encode())
            names = "\n".join(cells).lower().rstrip().split("\n") if is_heading else []
            continue
        row = _CsvRow(lines, index, dict(zip(names, cells, strict=False)))
        # The profiler has no counters for a CPU, and ends its rows early.
        is_short = len(cells) < len(names) and not row.cells.get("method", "").endswith("_CPU")
        if lines.may_be_cut(index) and len(cells) <= len(names):
            if is_short or not is_whole(row, names[len(cells) - 1]):
                raise lines.cut_short()
        elif is_short or any(cells[len(names) :]):
            raise lines.error(index, f"expected {len(names)} cells, not {len(cells)}")
        count += 1
        yield row
    if not names or count < promised:
        missing = f"after {count:,} of its {promised:,} kernels" if names else "before its heading"
        raise lines.error(max(len(lines) - 1, 0), f"the file ends {missing}; it is cut short")


def read_occupancy(path: Path) -> list[ProfiledLaunch]:
    launches = []
    for row in _rows(path, _is_whole_occupancy):
        # Before GCN there are no scalar registers, and vector registers and units count otherwise.
        is_gcn = bool(row.whole("Number of SGPR used"))
        items, group_size = row.whole("Global work size"), row.whole("Work-group size")
        columns = {
            "name": row.text("Kernel Name"),
            "work_items": items,
            "group_size": min(group_size, items) if group_size and items else None,
            "lds_bytes": row.whole("Amount of LDS used"),
            "vgprs": row.whole("Number of VGPR used") if is_gcn else None,
            "sgprs": row.whole("Number of SGPR used") if is_gcn else None,
        }
        units = row.whole("Number of compute units") if is_gcn else None
        launches.append(ProfiledLaunch(row.index + 1, row.text("Device Name"), columns, units))
    return launches


def read_counters(path: Path) -> list[ProfiledLaunch]:
    launches = []
    for row in _rows(path, _is_whole_counter):
        global_size = row.sizes("GlobalWorkSize")
        if global_size is None and any(row.number(name) is not None for name in _TRANSFER_SIZES):
            continue  # The oldest layouts list transfers too, without times.
        method = _kernel_and_device(row)
        if method is None or global_size is None:
            raise row.lines.error(row.index, "expected a kernel with its device and global size")
        local_size = row.sizes("WorkGroupSize") or row.sizes("GroupWorkSize")
        items, is_gcn = math.prod(global_size), row.number("SGPRs") is not None
        columns = {
            "name": method[0],
            "global_size": global_size,
            "local_size": local_size,
            "work_items": items,
            "group_size": math.prod(local_size) if local_size else _small_group(row, items),
            "lds_bytes": row.whole("LocalMemSize" if row.has("LocalMemSize") else "LocalMem"),
            "vgprs": row.whole("VGPRs") if is_gcn else None,
            "sgprs": row.whole("SGPRs"),
            "solo_ns": row.whole("Time" if row.has("Time") else "KernelTime", 10**6),
            **_work(row, items),
        }
        launches.append(ProfiledLaunch(row.index + 1, method[1], columns))
    return launches


def _kernel_and_device(row: _CsvRow) -> tuple[str, str] | None:
    """Return the two parts of `Method`. The very first profiler names no device."""
    text = row.text("Method")
    if row.has("MemTransferSize"):
        return (text, "") if text else None
    method = _METHOD.fullmatch(text)
    return (method[1], f"{method[2]} #{method[3] or 1}") if method else None


def _small_group(row: _CsvRow, items: int) -> int | None:
    """Return the size of groups that the runtime chose, if they left their waves half empty."""
    waves = row.number("Wavefronts")
    return max(round(items / waves), 1) if waves and items / waves <= WAVE_SIZE / 2 else None


def _work(row: _CsvRow, items: int) -> dict[str, Any]:
    """Return the work from the instruction counts. Busy percentages depend on time: unused."""
    instructions = row.number("VALUInsts")
    if instructions is None:
        return {}

    def total(*names: str) -> float:
        return sum(row.number(name) or 0 for name in names)

    # Hawaii counts a flat access as a fetch or write too; later chips do not.
    accesses = max(total("VFetchInsts", "VWriteInsts"), total("FlatVMemInsts"))
    has_traffic = row.number("FetchSize") is not None
    waits = WAITS_PER_LOAD * total("VFetchInsts") * items
    others = total("SALUInsts", "SFetchInsts", "LDSInsts", "FlatLDSInsts") + accesses
    return {
        "chain_ops": others * items,
        "load_waits": waits,
        "l2_waits": waits,
        "dram_waits": waits * max(1 - total("CacheHit") / 100, 0),
        "local_waits": WAITS_PER_LOAD * total("SFetchInsts", "LDSInsts", "FlatLDSInsts") * items,
        "profile": PROFILE,
        "alu_ops": instructions * items,
        "dram_bytes": total("FetchSize", "WriteSize") * KILOBYTE if has_traffic else None,
        "cache_bytes": accesses * items * ACCESS_BYTES,
        "local_bytes": total("LDSInsts", "FlatLDSInsts") * items * LOCAL_ACCESS_BYTES,
        "work_from": "counters",
    }


def read(path: Path, device: str | None = None) -> Trace:
    """Return a counter file as a list of kernels in one queue."""
    launches = read_counters(path)
    if not launches:
        raise InputError(f"{path}, line {len(Lines(path))}: the file ends before its first kernel")
    used = list(dict.fromkeys(launch.device for launch in launches))
    kinds = [name.partition(" #")[0] for name in used]
    labels = {k if kinds.count(k) == 1 else name: name for k, name in zip(kinds, used, strict=True)}
    chosen = labels[str(choose_device(list(labels), device, str(path)))]
    launches = [launch for launch in launches if launch.device == chosen]
    columns = rows_to_columns([launch.columns for launch in launches])
    columns["op"] = pa.array(["kernel"] * len(launches), COLUMNS["op"])
    # The profiler waits for each launch to read its counters.
    columns["blocking"] = pa.array([True] * len(launches))
    notes = ["A counter file lists kernels only: transfers, waits and host time are missing."]
    notes += [WORK_NOTE] * ("work_from" in columns)
    metadata = Metadata(**device_metadata(chosen.partition(" #")[0]), notes=tuple(notes))
    lines = np.array([launch.line for launch in launches])
    return check(Trace(columns, metadata, Origin(str(path), lines)))


def joined(trace: Trace, launches: list[ProfiledLaunch], kind: str) -> Trace:
    """Fill the trace's gaps from another file, pairing launches by name, size and order."""
    waiting: dict[tuple[str, int], deque[ProfiledLaunch]] = defaultdict(deque)
    for launch in launches:
        device = device_metadata(launch.device.partition(" #")[0])["recorded_on"]
        if device in (None, trace.recorded_on):
            waiting[launch.columns["name"], launch.columns["work_items"]].append(launch)
    kernels = np.flatnonzero(trace.ops == Op.KERNEL)
    keys = zip(
        *(trace.column(n).take(kernels).to_pylist() for n in ("name", "work_items")), strict=True
    )
    pairs = {
        row: waiting[key].popleft() for row, key in zip(kernels, keys, strict=True) if waiting[key]
    }
    places = np.full(len(trace), -1)
    places[list(pairs)] = np.arange(len(pairs))
    found = rows_to_columns([launch.columns for launch in pairs.values()])
    # The times are those of another run, and the dimensions are padded to three.
    for name in found.keys() - {"solo_ns", "global_size", "local_size"}:
        # The trace knows only the `local` arguments. The file has them and the kernel's own arrays.
        join = pc.max_element_wise if name == "lds_bytes" else pc.coalesce
        given = found[name].take(where_known(places, places >= 0))
        trace = trace.with_columns(**{name: join(trace.column(name), given)})
    notes = [*trace.metadata.notes, *[WORK_NOTE] * ("work_from" in found)]
    if len(pairs) < len(kernels):
        notes.append(
            f"The {kind} file matches {len(pairs):,} of {len(kernels):,} launches; "
            "it may be cut short, or from another run."
        )
    counted = next((each.compute_units for each in pairs.values()), None)
    units = {"compute_units": counted} if counted else {}
    return check(trace.with_metadata(notes=tuple(notes), device=units | trace.metadata.device))
