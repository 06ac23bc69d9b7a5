"""Intel's Intercept Layer for OpenCL Applications: its call log, its Chrome JSON, or both."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import pyarrow as pa

from wavecast.traces.base.contents import read_text, start_of
from wavecast.traces.base.errors import InputError, quote
from wavecast.traces.base.files import COMPRESSIONS, uncompressed_name
from wavecast.traces.capture.builder import build_trace
from wavecast.traces.capture.calls import FIELDS
from wavecast.traces.importers import intercept_guesses as guesses
from wavecast.traces.importers.intercept_clones import with_inherited_arguments
from wavecast.traces.importers.intercept_fields import (
    LAUNCHES,
    TOO_LONG,
    Devices,
    Fields,
    from_label,
    from_log,
)
from wavecast.traces.importers.intercept_files import (
    DeviceCommand,
    HostCall,
    LayerFile,
    fault,
    read_chrome,
    read_log,
)
from wavecast.traces.importers.lines import with_line_feeds
from wavecast.traces.table.schema import DEVICE_TIMES, TEXT, rows_to_columns
from wavecast.traces.table.trace import Metadata, Trace

LOG, CHROME, REPORT = "clintercept_log.txt", "clintercept_trace.json", "clintercept_report.txt"

_SIGNS = {
    CHROME: re.compile(rb'"clintercept_start_time"'),
    LOG: re.compile(
        rb"^(CLIntercept \(\d+-bit\) is loading|Device Timeline for "
        rb"|>>>> (Time: \d+ )?(TID = \d+ )?(TNum = \d+ )?cl[A-Z])",
        re.MULTILINE,
    ),
    REPORT: re.compile(rb"\ATotal Enqueues: \d"),
}
_TIMED = (*LAUNCHES, "clEnqueueRead", "clEnqueueWrite", "clEnqueueCopy", "clEnqueueFill")
_LONG_WAIT_LISTS = (
    "Calls whose wait list was too long for the layer to log, guessed to wait for the events "
    "that had ended"
)
_LONG_CALLS = "Transfers among those, guessed to block since the call lasted as long as the command"
_UNKNOWN_CLONES = (
    "Launches of cloned kernels whose source the log does not show, so that their buffers and "
    "local memory are unknown"
)
_STATUS = re.compile(r"-> (?!CL_SUCCESS\b)(CL_[A-Z_]+|\*\*UNKNOWN)")


def recognises(start: bytes) -> bool:
    """Return whether *start* is the beginning of one of the layer's files."""
    return kind_of(start) is not None


def read(paths: Sequence[Path], device: str | None = None) -> Trace:
    """Return the trace of one run, from *paths* and the run's other files in their folder."""
    files = find_files(paths)
    log = read_log(files[LOG]) if LOG in files else LayerFile(paths[0])
    chrome = read_chrome(files[CHROME]) if CHROME in files else LayerFile(paths[0])
    if not (log.calls or log.commands or chrome.calls or chrome.commands):
        raise InputError(
            f"{paths[0]}: holds no calls and no device times; record with CLI_CallLogging=1, "
            "CLI_DevicePerformanceTiming=1 and CLI_DevicePerformanceTimelineLogging=1"
        )
    calls, commands, devices = _all_calls(log, chrome), _all_commands(log, chrome), Devices()
    calls = _with_unseen_enqueues(calls, commands, log)
    done = [call for call in calls if _succeeded(call, commands)]
    numbers = [call.number for call in calls if call.number is not None]
    skipped = max(max(numbers, default=-1) + 1 - len(numbers), 0)
    rows = [_fields(call, commands, devices, bool(log.calls)) for call in done]
    guessed = {
        "Enqueues that were counted but not recorded, such as maps, and are left out": skipped,
        "Calls that failed, and are left out": len(calls) - len(done),
        "Loops on an event's status, taken to last until it is complete": guesses.end_polling(rows),
        "Commands without times, given the median of their like as a guess": (
            guesses.borrow_durations(rows)
        ),
    }
    bare = any(call.arguments is None for call in calls)
    lost = {index for index, call in enumerate(done) if _lost_arguments(call)}
    if bare or lost:
        guesses.place_untimed(rows)
    guessed[_LONG_WAIT_LISTS] = guesses.fill_long_wait_lists(rows, lost, bool(chrome.commands))
    if not chrome.calls:
        guessed[_LONG_CALLS] = guesses.mark_blocking(rows[index] for index in lost)
    rows, guessed[_UNKNOWN_CLONES] = with_inherited_arguments(done, rows)
    if bare:
        queues = _queues(chrome, log, commands, devices, rows)
        rows = [*queues, *guesses.with_waits(rows)]
    notes = [
        *(_cut_short(each) for each in (log, chrome) if each.lines and not each.complete),
        *_left_out(log, chrome, bare),
        *_never_timed(done, commands),
        *(f"{what}: {count:,}." for what, count in guessed.items() if count),
    ]
    source = str(log.path if log.calls or not chrome.lines else chrome.path)
    # To time commands the layer profiles every queue, whatever the program asked for.
    metadata = Metadata(notes=tuple(notes), runtime={"profiling": True if commands else None})
    columns = {"function": pa.array([], TEXT)} | rows_to_columns(rows, FIELDS)
    trace = build_trace(columns, source, metadata, device=device, own_clock=not chrome.commands)
    return _described(trace, devices, files.get(REPORT))


def find_files(paths: Sequence[Path]) -> dict[str, Path]:
    """Return a run's files by the layer's names for them. They may share a prefix."""
    files: dict[str, Path] = {}
    for path in paths:
        named = (name for name in _SIGNS if uncompressed_name(path).name.endswith(name))
        kind = kind_of(with_line_feeds(start_of(path))) or next(named, None)
        if kind is None:
            raise fault(path, 1, "this is neither the Intercept Layer's log nor its Chrome JSON")
        if not files.setdefault(kind, path).samefile(path):
            raise InputError(f"{path}: {files[kind]} is of the same kind; give one run's files")
    for kind, path in list(files.items()):
        if (plain := uncompressed_name(path).name).endswith(kind):
            for name, ending in product(_SIGNS, ("", *COMPRESSIONS)):
                if (beside := path.with_name(plain.removesuffix(kind) + name + ending)).is_file():
                    files.setdefault(name, beside)
    if list(files) == [REPORT]:
        raise InputError(f"{files[REPORT]}: holds only totals; give {LOG} or {CHROME}")
    return files


def kind_of(start: bytes) -> str | None:
    """Return the layer's name for the file that begins like this."""
    return next((kind for kind, sign in _SIGNS.items() if sign.search(start)), None)


def _mismatch(item: HostCall | DeviceCommand, other: LayerFile) -> InputError:
    cause = f"does not agree with {other.path}; one is damaged, or from another run"
    return fault(item.path, item.line, cause)


def _all_calls(log: LayerFile, chrome: LayerFile) -> list[HostCall]:
    """Return the log's calls with the JSON's finer times, then those that only the JSON has."""
    threaded = any(call.thread for call in log.calls[:1]) and (
        {call.thread for call in chrome.calls} & {call.thread for call in log.calls}
    )
    twins: dict[tuple[str, str], deque[HostCall]] = {}
    for call in chrome.calls:
        twins.setdefault((call.thread if threaded else "", call.function), deque()).append(call)
    latest_ns: dict[str, int] = {}
    for call in log.calls:
        if waiting := twins.get((call.thread if threaded else "", call.function)):
            twin = waiting.popleft()
            start_ns = twin.start_ns or 0
            if not (call.start_ns or 0) <= start_ns < (call.end_ns or start_ns) + 1000:
                raise _mismatch(twin, log)
            call.thread, call.start_ns, call.end_ns = twin.thread, twin.start_ns, twin.end_ns
            if _lost_arguments(call):
                # The JSON's tag still says whether the call blocked, and may give its size.
                call.tag = call.tag or twin.tag
        elif call.start_ns is not None:
            # The log rounds down, which could put this call before one timed by the JSON.
            call.start_ns = max(call.start_ns, latest_ns.get(call.thread, 0))
            call.end_ns = call.end_ns and max(call.end_ns, call.start_ns)
        latest_ns[call.thread] = call.start_ns or 0
    rest = sorted((c for each in twins.values() for c in each), key=lambda c: c.start_ns or 0)
    if log.calls and log.complete:
        for call in rest:
            if call.number is not None:
                raise _mismatch(call, log)
        rest = []
    return [call for call in (*log.calls, *rest) if call.function.startswith("cl")]


def _all_commands(log: LayerFile, chrome: LayerFile) -> dict[int, DeviceCommand]:
    """Return the commands by number, on the host's clock if the JSON has any."""
    shifts = {}
    for number, command in log.commands.items():
        if twin := chrome.commands.get(number):
            _, _, start, end = (time or 0 for time in command.times)
            _, _, twin_start, twin_end = (time or 0 for time in twin.times)
            if abs((end - start) - (twin_end - twin_start)) >= 1000 or twin.label != command.label:
                raise _mismatch(twin, log)
            shifts[number] = twin_start - start
    if chrome.commands and log.commands and not shifts:
        raise _mismatch(next(iter(chrome.commands.values())), log)
    commands, shift = dict(chrome.commands), next(iter(shifts.values()), 0)
    for number, command in log.commands.items():
        shift = shifts.get(number, shift)
        commands.setdefault(number, command).times = [(t or 0) + shift for t in command.times]
    return commands


def _with_unseen_enqueues(
    calls: list[HostCall], commands: dict[int, DeviceCommand], log: LayerFile
) -> list[HostCall]:
    """Return *calls*, followed by one for each command whose call was not recorded."""
    seen: set[int] = set()
    for call in calls:
        if call.number in seen:
            raise fault(call.path, call.line, f"enqueue {call.number} appears twice")
        if call.number is not None:
            seen.add(call.number)
    if log.calls and log.complete:
        for call in calls:
            if call.number and call.number - 1 not in seen:
                raise fault(call.path, call.line, f"enqueue {call.number - 1} is missing before it")
    for number in sorted(commands.keys() - seen):
        command = commands[number]
        if log.calls and log.complete:
            raise fault(command.path, command.line, f"{log.path} has no enqueue {number}")
        function = re.match(r"clEnqueue\w+", command.label)
        name = function[0] if function else LAUNCHES[0]
        calls.append(HostCall(command.path, command.line, name, number=number))
    return calls


def _succeeded(call: HostCall, commands: dict[int, DeviceCommand]) -> bool:
    failure = _STATUS.search(call.result or "")
    if failure and call.number in commands:
        cause = f"{call.function} returned {quote(failure[1])}, yet its command has device times"
        raise fault(call.path, call.line, cause)
    return not failure


def _fields(
    call: HostCall, commands: dict[int, DeviceCommand], devices: Devices, logged: bool
) -> Fields:
    """Return all that is known of a call. With a log, queues are told apart by their handles."""
    fields: Fields = {"call_start_ns": call.start_ns, "call_end_ns": call.end_ns}
    try:
        if call.number is not None:
            fields |= _known(from_label(call.function, call.tag))
            if command := commands.get(call.number):
                fields |= _command_fields(call, command, logged)
        if call.arguments is not None:
            fields |= _known(from_log(call, devices))
    except ValueError as error:
        raise fault(call.path, call.line, error) from None
    thread = int(call.thread[-18:] or 0)
    return _known(fields) | {"function": call.function, "line": call.line, "thread": thread}


def _command_fields(call: HostCall, command: DeviceCommand, logged: bool) -> Fields:
    fields = from_label(call.function, command.label)
    if call.function in LAUNCHES and call.tag:
        fields["name"] = None
    if not command.label.startswith(call.tag if call.function in LAUNCHES else call.function):
        raise ValueError(
            f"the times of enqueue {call.number} are those of {quote(command.label)}; "
            "the file is damaged, or needs CLI_CallLoggingEnqueueCounter=1"
        )
    if command.track and (call.arguments is None or _lost_arguments(call)):
        fields["queue"] = command.track.handle if logged else command.track.number
    return _known(fields | dict(zip(DEVICE_TIMES, command.times, strict=True)))


def _lost_arguments(call: HostCall) -> bool:
    waits = call.function.startswith(("clEnqueue", "clWaitForEvents"))
    return waits and (call.arguments or "").startswith(TOO_LONG)


def _known(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if value is not None}


def _queues(
    chrome: LayerFile,
    log: LayerFile,
    commands: dict[int, DeviceCommand],
    devices: Devices,
    rows: list[Fields],
) -> list[Fields]:
    """Return a creation for each queue that the JSON names and the log does not."""
    made = {row.get("queue") for row in rows if "device" in row}
    try:
        queues = [
            {
                "function": "clCreateCommandQueue",
                "queue": track.handle if log.calls else track.number,
                "device": devices.name(track.device),
                "flags": "CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE" if track.out_of_order else "",
            }
            for track in chrome.tracks.values()
        ]
    except ValueError as error:
        raise InputError(f"{chrome.path}: {error}") from None
    if len({q["device"] for q in queues}) > 1 and not any(c.track for c in commands.values()):
        raise InputError(
            f"{chrome.path}: the program had queues on several devices, and the file does not say "
            "which ran what; record without CLI_ChromePerformanceTimingPerKernel"
        )
    return [queue for queue in queues if queue["queue"] not in made]


def _cut_short(recording: LayerFile) -> str:
    open_calls = [c.function for c in recording.calls if c.arguments is not None and not c.result]
    inside = f", inside {open_calls[-1]}" if open_calls else ""
    what = "log" if recording.is_log else "JSON"
    return f"The {what} is cut short at line {recording.lines:,}{inside}; what is whole was read."


def _never_timed(calls: list[HostCall], commands: dict[int, DeviceCommand]) -> Iterator[str]:
    """Say why the last commands have no times, if no blocking call followed them."""
    for call in reversed(calls):
        blocks = call.function in ("clFinish", "clWaitForEvents")
        if blocks or ", blocking" in (call.arguments or "") or call.number in commands:
            return
        if call.function.startswith(_TIMED):
            yield (
                "The last commands have no device times: the layer reads them only in clFinish, "
                "clWaitForEvents or a blocking transfer, and none followed. Call clFinish before "
                "the program ends."
            )
            return


def _left_out(log: LayerFile, chrome: LayerFile, bare: bool) -> Iterator[str]:
    commands = [*log.commands.values(), *chrome.commands.values()]
    if bare:
        yield (
            f"{'Past the end of' if log.calls else 'Without'} the call log, wait lists and buffers "
            "are unknown, devices of one name look alike, and what each flush, finish and wait "
            "applied to is guessed from the times; set CLI_CallLogging=1 and CLI_LogToFile=1."
        )
    if not log.calls and not any(command.track for command in commands):
        yield (
            "Queues are unknown, so all commands are put in one; set CLI_CallLogging=1, or "
            "CLI_ChromePerformanceTiming=1 without CLI_ChromePerformanceTimingPerKernel."
        )
    if not log.calls and not any(re.search(r" bytes \)|GWS\[", c.label) for c in commands):
        yield (
            "Sizes are unknown; set CLI_DevicePerformanceTimeTransferTracking=1, "
            "CLI_DevicePerformanceTimeGWSTracking=1 and CLI_DevicePerformanceTimeLWSTracking=1."
        )
    if not chrome.calls:
        timed = any(call.start_ns is not None for call in log.calls)
        state = "whole microseconds" if timed else "unknown"
        yield f"Host times are {state}; set CLI_ChromeCallLogging=1."
        if log.calls and not log.calls[0].thread:
            yield "All calls are put on one thread; set CLI_CallLoggingThreadId=1."
    if not any(command.times[0] is not None for command in commands):
        yield (
            f"{'Queued and submit' if commands else 'Device'} times are unknown; set "
            "CLI_DevicePerformanceTiming=1 and CLI_DevicePerformanceTimelineLogging=1."
        )


def _described(trace: Trace, devices: Devices, report: Path | None) -> Trace:
    """Return the trace with its device's plain name, its type, and what the report says of it."""
    if trace.recorded_on is None:
        return trace
    name = re.sub(r" #\d+$", "", trace.recorded_on)
    facts = {}
    if report:
        text = read_text(report)
        pattern = rf"Results for {re.escape(name)} \(([1-9]\d{{0,3}})CUs, ([1-9]\d{{0,4}})MHz\)"
        if len(found := set(re.findall(pattern, text))) == 1:
            facts = dict(zip(("compute_units", "clock_mhz"), map(int, found.pop()), strict=True))
    kind = "cpu" if name in devices.cpus else "gpu"
    return trace.with_metadata(recorded_on=name, device_type=kind, device=facts)
