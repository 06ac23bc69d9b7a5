"""The two files of Intel's OpenCL Intercept Layer, read into calls and commands."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Any

from wavecast.traces.base.contents import read_utf8
from wavecast.traces.base.errors import InputError, quote

_CALL = re.compile(
    r"(?:>>>>|<<<<) (?:Time: (\d{1,15}) )?(?:TID = (\d+) )?(?:TNum = (\d+) )?"
    r"([A-Za-z_]\w*)(?:\( (.*?) \))?((?:[:;]| ->| created event).*)?"
)
_COUNTER = re.compile(r"[;,] EnqueueCounter: (\d{1,18})$")
_TIMELINE = re.compile(
    r"Device Timeline for (.+) \(enqueue (\d{1,18})\) = (\d{1,20}) ns \(queued\), "
    r"(\d{1,20}) ns \(submit\), (\d{1,20}) ns \(start\), (\d{1,20}) ns \(end\)"
)
_TRACK = re.compile(r"(IOQ|OOQ) (?:0x)?([0-9a-fA-F]{1,16})\S* (.+)")
_HOST_NAME = re.compile(r"([A-Za-z_]\w*)(?:\( (.*) \))?")
# OpenCL 1.1's commands that make no event, and that the JSON gives no number.
_WITHOUT_EVENT = ("clEnqueueBarrier", "clEnqueueWaitForEvents")
_STAGES = (" (Queued)", " (Submitted)", " (Execution)")
# Numbers with a point stay text: times keep their digits, and track 3.10 is not track 3.1.
_DECODER = json.JSONDecoder(parse_float=str)


@dataclass(slots=True)
class HostCall:
    """A host call. Only the log has its arguments and result."""

    path: Path
    line: int
    function: str
    tag: str = ""
    thread: str = ""
    start_ns: int | None = None
    end_ns: int | None = None
    number: int | None = None
    """Of an enqueue: its number, which its command shares."""
    arguments: str | None = None
    result: str | None = None


@dataclass(slots=True)
class DeviceCommand:
    """What ran on a device: queued, submitted, started and ended, as far as they are known."""

    path: Path
    line: int
    label: str
    times: list[int | None]
    track: "QueueTrack | None" = None


@dataclass(frozen=True, slots=True)
class QueueTrack:
    """A queue, as the JSON names it."""

    number: int
    handle: int
    device: str
    out_of_order: bool


@dataclass
class LayerFile:
    """What one file holds."""

    path: Path
    calls: list[HostCall] = field(default_factory=list)
    commands: dict[int, DeviceCommand] = field(default_factory=dict)
    tracks: dict[str, QueueTrack] = field(default_factory=dict)
    lines: int = 0
    complete: bool = False
    is_log: bool = False


def fault(path: Path, line: int, cause: object) -> InputError:
    return InputError(f"{path}, line {line}: {cause}")


def _lines(recording: LayerFile) -> Iterator[tuple[str, bool]]:
    """Yield each line that is not blank, and whether it has its line end."""
    path = recording.path
    with TextIOWrapper(BytesIO(read_utf8(path)), "utf-8") as file:
        for recording.lines, line in enumerate(file, 1):
            if "\0" in line:
                cause = "zero bytes, as when a child process reopens the file; set CLI_AppendPid=1"
                raise fault(path, recording.lines, cause)
            if text := line.strip():
                yield text, line.endswith("\n")


def read_log(path: Path) -> LayerFile:
    """Read clintercept_log.txt."""
    log = LayerFile(path, is_log=True)
    inside: dict[str, list[HostCall]] = {}
    enqueues = 0
    for text, whole in _lines(log):
        try:
            if text.startswith("CLIntercept is shutting down"):
                log.complete = True
            elif not whole:
                break
            elif text.startswith(">>>>"):
                call = _entry(log, text, enqueues)
                enqueues += call.number is not None
                inside.setdefault(call.thread, []).append(call)
                log.calls.append(call)
            elif text.startswith("<<<<"):
                _leave(text, inside)
            elif text.startswith("Device Timeline") or text.endswith(" ns (end)"):
                _timeline(log, text)
            elif text.endswith("-bit) is loading...") and (log.calls or log.commands):
                raise ValueError("a second run starts here; record one run, with CLI_AppendPid=1")
        except ValueError as error:
            raise fault(path, log.lines, error) from None
    _check_returns(log, inside)
    return log


def _check_returns(log: LayerFile, inside: dict[str, list[HostCall]]) -> None:
    """Refuse a call that never returned, though its thread went on and the program ended."""
    last = {call.thread: call for call in log.calls}
    for thread, calls in inside.items():
        if calls and log.complete and calls[0] is not last[thread]:
            raise fault(log.path, calls[0].line, f"{calls[0].function} has no `<<<<` line")


def _parts(text: str) -> tuple[int | None, str, str, str, str]:
    match = _CALL.fullmatch(text)
    if match is None:
        raise ValueError(f"{quote(text)} is not a call as the layer logs it")
    time_us, thread, thread_number, function, tag, rest = match.groups("")
    return int(time_us) * 1000 if time_us else None, thread or thread_number, function, tag, rest


def _entry(log: LayerFile, text: str, enqueues: int) -> HostCall:
    time_ns, thread, function, tag, rest = _parts(text)
    call = HostCall(log.path, log.lines, function, tag, thread, time_ns, arguments=rest)
    if function.startswith("clEnqueue"):
        counter = _COUNTER.search(rest)
        call.number = int(counter[1]) if counter else enqueues
    return call


def _leave(text: str, inside: dict[str, list[HostCall]]) -> None:
    time_ns, thread, function, _, rest = _parts(text)
    calls = inside.get(thread)
    if not calls or calls[-1].function != function:
        hint = "" if thread else "; with several threads, set CLI_CallLoggingThreadId=1"
        raise ValueError(f"{function} returns, but is not the call that was entered last{hint}")
    call = calls.pop()
    if time_ns is not None and time_ns < (call.start_ns or 0):
        raise ValueError(f"{function} returns before it was called")
    call.end_ns, call.result = time_ns, rest


def _timeline(log: LayerFile, text: str) -> None:
    match = _TIMELINE.fullmatch(text)
    if match is None:
        raise ValueError(f"{quote(text)} is not a device timeline as the layer logs it")
    number, *times = map(int, match.groups()[1:])
    if times[3] < times[2] or max(times) >= 2**62:
        raise ValueError("the command ends before it starts, or its times are out of range")
    if number in log.commands:
        raise ValueError(f"enqueue {number} has times already")
    log.commands[number] = DeviceCommand(log.path, log.lines, match[1], [*times])


def read_chrome(path: Path) -> LayerFile:
    """Read clintercept_trace.json, which has an event a line and may be left open."""
    chrome = LayerFile(path)
    for text, whole in _lines(chrome):
        if text in ("[", "]"):
            chrome.complete |= text == "]"
            continue
        try:
            event = _DECODER.decode(text.removesuffix(","))
        except (ValueError, RecursionError):
            if not whole and not chrome.complete and chrome.lines > 1:
                break
            cause = f"{quote(text)} is not a JSON event; the layer writes one on each line"
            raise fault(path, chrome.lines, cause) from None
        try:
            _event(chrome, event)
        except (LookupError, TypeError, AttributeError, ArithmeticError):
            cause = f"{quote(text)} is not an event as the layer writes it"
            raise fault(path, chrome.lines, cause) from None
        except ValueError as error:
            raise fault(path, chrome.lines, error) from None
    for number, command in list(chrome.commands.items()):
        if command.times[2] is None:
            if chrome.complete:
                raise fault(path, command.line, f"enqueue {number} has no (Execution) stage")
            del chrome.commands[number]
    chrome.calls.sort(key=lambda call: call.start_ns or 0)
    return chrome


def _event(chrome: LayerFile, event: dict[str, Any]) -> None:
    kind, name, tid = event["ph"], event["name"], event["tid"]
    if kind == "M":
        if name == "thread_name" and (track := _TRACK.fullmatch(event["args"]["name"])):
            queue = str(tid).partition(".")[0].removeprefix("-")[:9]
            chrome.tracks[queue] = QueueTrack(
                int(queue), int(track[2], 16), track[3], track[1] == "OOQ"
            )
        elif name == "process_name" and (chrome.calls or chrome.commands):
            raise ValueError("a second run starts here; record one run, with CLI_AppendPid=1")
    elif kind not in ("X", "s", "t", "f"):
        raise ValueError(f"the layer writes no events of kind {quote(kind)}")
    elif kind == "X" and not name.startswith("("):
        start_ns = _nanoseconds(event["ts"])
        end_ns = start_ns + _nanoseconds(event["dur"])
        if end_ns < start_ns:
            raise ValueError("the duration is negative")
        if isinstance(tid, str) or tid < 0:
            _command(chrome, event, start_ns, end_ns)
        elif (match := _HOST_NAME.fullmatch(name)) and (name[:2] == "cl" or "args" not in event):
            numbered = name.startswith("clEnqueue") and name not in _WITHOUT_EVENT
            number = int(event["args"]["id"]) if numbered else None
            what = (match[1], match[2] or "", str(tid))
            chrome.calls.append(
                HostCall(chrome.path, chrome.lines, *what, start_ns, end_ns, number)
            )
        else:
            raise ValueError(f"{quote(name)} is not a call")


def _nanoseconds(microseconds: str | int) -> int:
    exact = Decimal(microseconds) * 1000
    if not abs(exact) < 2**61:
        raise ValueError(f"the time {quote(microseconds)} is out of range")
    return round(exact)


def _command(chrome: LayerFile, event: dict[str, Any], start_ns: int, end_ns: int) -> None:
    name, tid, number = event["name"], str(event["tid"]), int(event["args"]["id"])
    stage = next((stage for stage in _STAGES if name.endswith(stage)), "")
    label = name.removesuffix(stage)
    if number not in chrome.commands:
        chrome.commands[number] = DeviceCommand(chrome.path, chrome.lines, label, [None] * 4)
    command, slot = chrome.commands[number], _STAGES.index(stage) if stage else 2
    if command.times[slot] is not None or command.label != label:
        raise ValueError(f"enqueue {number} has times already")
    command.times[slot] = start_ns
    if slot == 2:
        command.times[3] = end_ns
    if tid[:1].isdigit() or tid[:1] == "-":
        queue = tid.removeprefix("-").partition(".")[2 if stage else 0]
        if queue not in chrome.tracks:
            raise ValueError(f"track {quote(tid)} belongs to no queue that the file has named")
        command.track = chrome.tracks[queue]
