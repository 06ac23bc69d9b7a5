"""Parsing the call rows and time rows of an AMD API trace into the builder's fields."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavecast.traces.base.errors import quote
from wavecast.traces.capture.builder import LEAST_SETUP_NS
from wavecast.traces.capture.calls import FIELDS, HANDLE
from wavecast.traces.capture.images import image_extent
from wavecast.traces.importers.lines import CallTexts, Lines, Words
from wavecast.traces.table.schema import CALL_TIMES, DEVICE_TIMES, TEXT, WHOLE
from wavecast.traces.table.trace import Array

RESULT = CallTexts.RESULT
PLAIN_WORDS, COMMAND_WORDS = 4, 15
DEVICE_WORD, BYTES_WORD, KERNEL_NAME_WORD = 14, 15, 16
MOST_ROWS_SEARCHED = 100_000


def _command(wait_for: int, **others: int) -> dict[str, int]:
    return {"queue": 0, "wait_for": wait_for, "event": wait_for + 1, **others}


# Where each field stands in the C prototype. The first prefix that matches counts.
# A device's handle is kept in `pointer` until atp.py has found its name.
_LAYOUTS: dict[tuple[str, ...], dict[str, int]] = {
    ("clEnqueueNDRangeKernel",): _command(7, kernel=1, global_size=4, local_size=5),
    ("clEnqueueTask",): _command(3, kernel=1),
    ("clEnqueueNativeKernel",): _command(8),
    ("clEnqueueReadBufferRect", "clEnqueueWriteBufferRect"): _command(
        12, buffer=1, blocking=2, pointer=10
    ),
    ("clEnqueueReadBuffer", "clEnqueueWriteBuffer"): _command(
        7, buffer=1, blocking=2, bytes=4, pointer=5
    ),
    ("clEnqueueReadImage", "clEnqueueWriteImage"): _command(
        9, buffer=1, blocking=2, extent=4, pointer=7
    ),
    ("clEnqueueCopyBufferRect",): _command(11, source=1, buffer=2),
    ("clEnqueueCopyImageToBuffer",): _command(7, source=1, buffer=2, extent=4),
    ("clEnqueueCopyBufferToImage", "clEnqueueCopyImage"): _command(7, source=1, buffer=2, extent=5),
    ("clEnqueueCopyBuffer",): _command(7, source=1, buffer=2, bytes=5),
    ("clEnqueueFillBuffer",): _command(7, buffer=1, bytes=5),
    ("clEnqueueFillImage",): _command(6, buffer=1, extent=4),
    ("clEnqueueMapBuffer",): _command(7, buffer=1, blocking=2, flags=3, bytes=5, pointer=RESULT),
    ("clEnqueueMapImage",): _command(9, buffer=1, blocking=2, flags=3, extent=5, pointer=RESULT),
    ("clEnqueueUnmapMemObject",): _command(4, buffer=1, pointer=2),
    ("clEnqueueMigrateMemObjects",): _command(5),
    ("clEnqueueMarkerWithWaitList", "clEnqueueBarrierWithWaitList"): _command(2),
    ("clEnqueueMarker",): {"queue": 0, "event": 1},
    ("clEnqueueWaitForEvents",): {"queue": 0, "wait_for": 2},
    ("clEnqueueSVMMemcpy",): _command(6, blocking=1, pointer=2, source_pointer=3, bytes=4),
    ("clEnqueueSVMMemFill",): _command(6, pointer=1, bytes=4),
    ("clEnqueueSVMMap",): _command(6, blocking=1, flags=2, pointer=3, bytes=4),
    ("clEnqueueSVMUnmap",): _command(3, pointer=1),
    ("clEnqueueSVMFree",): _command(6),
    ("clEnqueueAcquire", "clEnqueueRelease"): _command(4),
    ("clEnqueue", "clFlush", "clFinish"): {"queue": 0},
    ("clRetainCommandQueue", "clReleaseCommandQueue"): {"queue": 0},
    ("clWaitForEvents",): {"wait_for": 1},
    ("clGetEventInfo",): {"event": 0, "complete": 3},
    ("clCreateUserEvent",): {"event": RESULT},
    ("clSetUserEventStatus", "clSetEventCallback"): {"event": 0},
    ("clCreateCommandQueue",): {"queue": RESULT, "context": 0, "pointer": 1, "flags": 2},
    ("clCreateBuffer",): {"buffer": RESULT, "flags": 1, "bytes": 2},
    ("clCreateSubBuffer",): {"buffer": RESULT, "source": 0, "flags": 1, "bytes": 3},
    ("clCreateImage",): {"buffer": RESULT, "flags": 1, "format": 2},
    ("clCreatePipe", "clCreateFrom"): {"buffer": RESULT, "flags": 1},
    ("clSVMAlloc",): {"pointer": RESULT, "flags": 1, "bytes": 2},
    ("clSVMFree",): {"pointer": 1},
    ("clSetKernelExecInfo",): {"kernel": 0, "flags": 1},
    ("clCreateKernelsInProgram",): {},
    ("clCreateKernel",): {"kernel": RESULT, "name": 1},
    ("clSetKernelArgSVMPointer",): {"kernel": 0, "index": 1, "pointer": 2},
    ("clSetKernelArg",): {"kernel": 0, "index": 1, "local_argument_bytes": 2, "buffer": 3},
    ("clGetDeviceInfo",): {"pointer": 0, "flags": 1, "name": 3},
}

# How the value of clSetKernelArg starts, where a field applies.
_ARGUMENT_VALUES = {"buffer": "[0x", "local_argument_bytes": "NULL"}
# After an image's format come its dimensions, or a descriptor that ends with its buffer.
_IMAGE_SHAPE = re.compile(
    r"\}\];(?:\[\{(?P<kind>\w+),)?(?P<sizes>(?:\d{1,18}[,;])+)"
    r"(?P<parent>0x[0-9a-fA-F]{1,16}(?=\}))?"
)


def _layout(function: str) -> dict[str, int]:
    return next((layout for names, layout in _LAYOUTS.items() if function.startswith(names)), {})


def is_whole_time_row(lines: Lines, call_line: int, time_line: int) -> bool:
    """Return whether a time row that lacks its line end has its last field in full."""
    call, words = lines[call_line], lines[time_line].split()
    if len(words) < PLAIN_WORDS:
        return False
    layout = _layout(words[1])
    if len(words) < COMMAND_WORDS:
        made_command = "event" in layout and "queue" in layout and re.match("CL_SUCCESS|0x", call)
        above = lines[time_line - 1].split()
        # A time that lost digits is shorter than its neighbours.
        digits = max(map(len, [words[2], *above[2:4], *above[6:10]]))
        return len(words) == PLAIN_WORDS and not made_command and len(words[3]) >= digits
    if "kernel" in layout:
        return re.search(r"\}\s+\{[^{}]*\}$", lines[time_line]) is not None
    if "buffer" in layout and "Unmap" not in words[1]:
        return words[-1].isdecimal() and _is_size_of(int(words[-1][:20]), call, layout)
    earlier = range(time_line)[:-MOST_ROWS_SEARCHED:-1]
    return any(words[DEVICE_WORD] in lines[index].split()[DEVICE_WORD:] for index in earlier)


def _is_size_of(size: int, call: str, layout: dict[str, int]) -> bool:
    """Return whether a transfer's *call* asks for *size* bytes, or for a region that fits it."""
    if "bytes" in layout:
        return str(size) in call.split(";")[layout["bytes"] :][:1]
    regions = re.findall(r"\[(\d{1,18}),(\d{1,18}),(\d{1,18})\]", call)
    return bool(regions) and size % max(math.prod(map(int, regions[-1])), 1) == 0


class CallRows:
    """Some calls, each with a line in the call section and one in the time section."""

    def __init__(self, lines: Lines, call_lines: Array, time_lines: Array) -> None:
        self.lines, self.call_lines, self.time_lines = lines, call_lines, time_lines
        self.calls, self.times = CallTexts(lines, call_lines), Words(lines, time_lines)
        self.all = np.arange(len(call_lines))
        self.parts: dict[str, list[tuple[Array, pa.Array]]] = defaultdict(list)

    def read(self, threads: Array) -> pa.Table:
        """Return the calls that succeeded and that matter to the builder."""
        functions = self._functions()
        start, end = (self._time(position, self.all) for position in (2, 3))
        spent = np.asarray(end) - np.asarray(start)
        self._refuse(spent < 0, self.time_lines, "the call ends before it starts")
        keep, succeeded = spent > LEAST_SETUP_NS, self._succeeded(functions)
        encoded = functions.dictionary_encode()
        codes = np.asarray(encoded.indices)
        for code, function in enumerate(encoded.dictionary.to_pylist()):
            rows = np.flatnonzero((codes == code) & succeeded)
            layout = _layout(function)
            if layout and len(rows):
                keep[rows] = True
                self._read_arguments(function, layout, rows)
                self._read_ending(function, layout, rows[self.times.counts[rows] > PLAIN_WORDS])
        self._read_commands(np.flatnonzero(self.times.counts > PLAIN_WORDS))
        kept = np.flatnonzero(keep & succeeded)
        whole = {
            "function": encoded,
            "thread": pa.array(threads, HANDLE),
            "line": pa.array(self.call_lines + 1),
            **dict(zip(CALL_TIMES, (start, end), strict=True)),
        }
        columns = {name: column.take(kept) for name, column in whole.items()}
        return pa.table(columns | dict(self._gathered(kept)))

    def _refuse(self, wrong: Array, indices: Array, cause: str) -> None:
        if wrong.any():
            raise self.lines.error(indices[wrong.argmax()], cause)

    def _time(self, position: int, rows: Array) -> pa.Array:
        return self.lines.numbers(self.times.at(position, rows), self.time_lines[rows], WHOLE)

    def _functions(self) -> pa.Array:
        counts = self.times.counts
        self._refuse(self.calls.counts < 2, self.call_lines, "expected `result = name ( ... )`")
        partial = (counts != PLAIN_WORDS) & (counts < COMMAND_WORDS)
        self._refuse(partial, self.time_lines, "expected a call's number, name and times")
        functions = self.times.at(1, self.all)
        differ = np.asarray(pc.not_equal(functions, self.calls.at(CallTexts.NAME, self.all)))
        if differ.any():
            row = int(differ.argmax())
            raise self.lines.error(
                self.time_lines[row],
                f"these times of {quote(functions[row].as_py())} do not belong to the call on "
                f"line {self.call_lines[row] + 1}",
            )
        return functions

    def _succeeded(self, functions: pa.Array) -> Array:
        results = self.calls.at(RESULT, self.all).dictionary_encode()
        failures = (
            r"^(CL_.*(INVALID|FAIL|OUT_OF|NOT_|ERROR|MIS|OVERLAP|EXCEEDED).*|NULL|0x0+|-\d+)$"
        )
        failed = np.asarray(pc.match_substring_regex(results.dictionary, failures))
        worked = pc.match_substring_regex(results.dictionary, r"^(CL_SUCCESS|0x[0-9a-fA-F]+)$")
        unclear = ~(failed | np.asarray(worked))[np.asarray(results.indices)]
        enqueues = np.asarray(pc.starts_with(functions, "clEnqueue"))
        self._refuse(unclear & enqueues, self.call_lines, "expected a status or a pointer first")
        # A command that has device times ran, whatever its call returned.
        return np.asarray(~failed[np.asarray(results.indices)] | (self.times.counts > PLAIN_WORDS))

    def _read_arguments(self, function: str, layout: dict[str, int], rows: Array) -> None:
        few = self.calls.counts[rows] < max(layout.values()) + 2
        self._refuse(few, self.call_lines[rows], f"too few arguments for {quote(function)}")
        if function == "clGetEventInfo":
            asked = pc.equal(self.calls.at(1, rows), "CL_EVENT_COMMAND_EXECUTION_STATUS")
            rows = rows[np.asarray(asked)]
        for name, position in layout.items():
            having = rows
            if function == "clSetKernelArg" and name in _ARGUMENT_VALUES:
                values = self.calls.at(layout["buffer"], rows)
                having = rows[np.asarray(pc.starts_with(values, _ARGUMENT_VALUES[name]))]
            texts = self.calls.at(position, having)
            if (function, name) == ("clCreateSubBuffer", "bytes"):  # It follows the origin.
                texts = pc.replace_substring_regex(texts, r"^(?:.*,(\d+)\W*|.*)$", r"\1")
            if len(having):
                self.parts[name].append(self._parsed(name, texts, having))
        if function.startswith("clEnqueueMap"):
            self._read_map_comments(rows)
        if function.startswith("clCreateImage"):
            self._read_image_shapes(function, rows)

    def _parsed(self, name: str, texts: pa.Array, rows: Array) -> tuple[Array, pa.Array]:
        kind, texts = FIELDS[name], pc.ascii_trim(texts, '[]"')
        if kind == TEXT:
            return rows, texts
        if name == "blocking":
            return rows, pc.invert(pc.is_in(texts, pa.array(["CL_FALSE", "0"], TEXT)))
        if name == "complete":
            return rows, pc.equal(texts, "CL_COMPLETE")
        given = pc.and_(pc.not_equal(texts, "NULL"), pc.not_equal(texts, ""))
        texts, rows = texts.filter(given), rows[np.asarray(given)]
        if not pa.types.is_list(kind):
            return rows, self.lines.numbers(texts, self.call_lines[rows], kind)
        lists = pc.split_pattern(texts, ",")
        indices = self.call_lines[rows][np.asarray(lists.value_parent_indices())]
        items = self.lines.numbers(lists.flatten(), indices, kind.value_type)
        return rows, pa.ListArray.from_arrays(lists.offsets, items, kind)

    def _read_image_shapes(self, function: str, rows: Array) -> None:
        extents, parents = [], []
        for text in self.calls.whole(rows).to_pylist():
            shape = _IMAGE_SHAPE.search(text)
            sizes = map(int, re.findall(r"\d+", shape["sizes"])) if shape else ()
            kind = (shape and shape["kind"]) or function
            extents.append(image_extent(kind, *[*sizes, 0, 0, 0, 0][:4]))
            parents.append(int(shape["parent"], 16) if shape and shape["parent"] else None)
        self.parts["extent"].append((rows, pa.array(extents, FIELDS["extent"])))
        self.parts["source"].append((rows, pa.array(parents, HANDLE)))

    def _read_map_comments(self, rows: Array) -> None:
        texts = self.calls.whole(rows)
        says = {
            "zero_copy": "Zero copy = True",
            "pinned": "Map location = Pinned",
            "pageable": "Zero copy = False",
        }
        cases = pc.make_struct(*(pc.match_substring(texts, text) for text in says.values()))
        self.parts["host_memory"].append((rows, pc.case_when(cases, *says).cast(TEXT)))

    def _read_ending(self, function: str, layout: dict[str, int], rows: Array) -> None:
        """Read the last fields of a time row: a kernel's name or a transfer's size."""
        if "kernel" in layout:
            rows = rows[self.times.counts[rows] > KERNEL_NAME_WORD]
            self.parts["name"].append((rows, self.times.at(KERNEL_NAME_WORD, rows)))
        elif "buffer" in layout and "bytes" not in layout and "Unmap" not in function:
            rows = rows[self.times.counts[rows] > BYTES_WORD]
            self.parts["bytes"].append((rows, self._time(BYTES_WORD, rows)))

    def _read_commands(self, rows: Array) -> None:
        self.parts["device"].append((rows, self.times.at(DEVICE_WORD, rows).dictionary_encode()))
        times = np.array([self._time(position, rows) for position in range(6, 10)], np.int64)
        # The tool starts all four as the queued time, and leaves them so if no report comes.
        reported = (times != times[0]).any(axis=0)
        backwards = times[3] < times[2]
        self._refuse(backwards, self.time_lines[rows], "the command ends before it starts")
        for name, values in zip(DEVICE_TIMES, times, strict=True):
            self.parts[name].append((rows[reported], pa.array(values[reported])))

    def _gathered(self, kept: Array) -> Iterator[tuple[str, pa.Array]]:
        for name, parts in self.parts.items():
            rows = np.concatenate([rows for rows, _ in parts])
            places = np.full(len(self.all), -1)
            places[rows] = np.arange(len(rows))
            values = pa.concat_arrays([values for _, values in parts])
            yield name, values.take(pa.array(places[kept], mask=places[kept] < 0))
