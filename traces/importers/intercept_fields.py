"""From the Intercept Layer's text to the fields that the builder takes."""

import re
from math import prod
from typing import Any

from wavecast.traces.base.errors import quote
from wavecast.traces.capture.host_ranges import ALLOCATORS, FREES
from wavecast.traces.capture.images import image_extent
from wavecast.traces.capture.memory_objects import CREATORS
from wavecast.traces.importers.intercept_files import HostCall

Fields = dict[str, Any]

LAUNCHES = ("clEnqueueNDRangeKernel", "clEnqueueTask")
MOST = 2**63
TOO_LONG = ": too long"
"""What the layer logs in place of all arguments once a wait list makes them pass 16 KiB."""

_PAIR = re.compile(r"(\w+) = (<[^>]*>|\( size = \d+ \)\[[^\]]*\]|[^,;\s]*)")
_RETURNED = re.compile(r"returned ([^,\s]+)")
_EVENT = re.compile(r"created event = ([^:\s]+)")
_FLAGS = re.compile(r"CL_(?:MEM|MAP|QUEUE|KERNEL_EXEC)_\w+")
_DEVICE = re.compile(r"(.+?) \((CL_DEVICE_TYPE[^)]*)\)(?: \((\w+)\))?")
_TAGS = re.compile(r" (?:GW[OS]\[|LWS\[|SIMD\d+\b|(?:SLM|TPM|SPILL)=)")
_SIZES = re.compile(r" ([GL])WS\[ ([\d x,]+) \]")
_BYTES = re.compile(r"(\d+) bytes \)")
_MAP_FLAGS = {
    "R": "CL_MAP_READ",
    "W": "CL_MAP_WRITE",
    "RW": "CL_MAP_READ|CL_MAP_WRITE",
    "WI": "CL_MAP_WRITE_INVALIDATE_REGION",
}
_HANDLES = {
    **dict.fromkeys(("queue", "command_queue"), "queue"),
    **dict.fromkeys(("buffer", "image", "memobj", "dst_buffer", "dst_image"), "buffer"),
    **dict.fromkeys(("src_buffer", "src_image", "mem_object"), "source"),
    **dict.fromkeys(("ptr", "mapped_ptr", "svm_ptr", "svm_pointer", "dst_ptr"), "pointer"),
    "src_ptr": "source_pointer",
    "kernel": "kernel",
    "event": "event",
}
# What the layer always logs, so that a line without it is damaged.
_REQUIRED = {
    "clEnqueueNDRangeKernel": ("queue", "kernel", "global_size"),
    "clEnqueueReadBuffer": ("queue", "buffer", "bytes"),
    "clEnqueueWriteBuffer": ("queue", "buffer", "bytes"),
    "clEnqueueFillBuffer": ("queue", "buffer", "bytes"),
    "clEnqueueMapBuffer": ("queue", "buffer", "bytes"),
    "clEnqueueCopyBuffer": ("queue", "buffer", "source", "bytes"),
    "clEnqueueUnmapMemObject": ("queue", "buffer"),
    "clCreateBuffer": ("bytes",),
    "clSetKernelArg": ("kernel", "index"),
    "clWaitForEvents": ("wait_for",),
    "clFlush": ("queue",),
    "clFinish": ("queue",),
}
_READ_IN_FULL = (
    *("clEnqueue", "clSetKernelArg", "clFlush", "clFinish", "clWaitForEvents"),
    *("clRetainCommandQueue", "clReleaseCommandQueue", "clSetKernelExecInfo"),
    *("clRetainKernel", "clReleaseKernel"),
    *("clSetUserEventStatus", "clSetEventCallback", "clGetEventInfo"),
    *(*CREATORS, *ALLOCATORS, *FREES),
)
_RETURNS = {
    **dict.fromkeys(CREATORS, "buffer"),
    **dict.fromkeys(("clCreateKernel", "clCloneKernel"), "kernel"),
    "clCreateCommandQueue": "queue",
    "clCreateUserEvent": "event",
    **dict.fromkeys(("clEnqueueMap", *ALLOCATORS), "pointer"),
}


class Devices:
    """The devices that queues were made on. A second of the same name is `NAME #2`."""

    def __init__(self) -> None:
        self.handles: dict[str, list[str]] = {}
        self.cpus: set[str] = set()

    def name(self, text: str) -> str:
        match = _DEVICE.match(text)
        if match is None:
            raise ValueError(f"{quote(text)} does not name a device")
        name, kind, handle = match.groups("")
        name = name.strip()
        twins = self.handles.setdefault(name, [])
        if handle and handle not in twins:
            twins.append(handle)
        if "CPU" in kind:
            self.cpus.add(name)
        return f"{name} #{twins.index(handle) + 1}" if handle in twins[1:] else name


def from_log(call: HostCall, devices: Devices) -> Fields:
    """Return what a call's two lines say. Raise ValueError if they are damaged."""
    function, text, result = call.function, call.arguments or "", call.result or ""
    fields = _arguments(function, text) if function.startswith(_READ_IN_FULL) else {}
    if function.startswith("clCreateCommandQueue"):
        fields["context"] = _handle(pairs_of(text).get("context", "0"))
        fields["device"] = devices.name(text.partition("device = ")[2])
    if function.startswith(
        ("clCreate", "clEnqueueMap", "clEnqueueSVMMap", "clSVM", "clSetKernelExec")
    ):
        fields["flags"] = "|".join(_FLAGS.findall(text))
    if function == "clCreateSubBuffer":
        fields["source"] = fields.pop("buffer", None)
    if returned := _RETURNED.search(result):
        for field in (field for start, field in _RETURNS.items() if function.startswith(start)):
            fields[field] = _handle(returned[1])
    if event := _EVENT.search(result):
        fields["event"] = _handle(event[1])
    for field in () if text.startswith(TOO_LONG) else _REQUIRED.get(function, ()):
        if fields.get(field) is None:
            raise ValueError(f"the line of {function} is damaged: it does not give the {field}")
    return fields


def pairs_of(text: str) -> dict[str, str]:
    """Return the value of each `name = value` in a line of the log."""
    return dict(_PAIR.findall(text))


def _arguments(function: str, text: str) -> Fields:
    pairs = pairs_of(text)
    fields: Fields = {_HANDLES[k]: _handle(value) for k, value in pairs.items() if k in _HANDLES}
    if function.startswith("clSetKernelArg"):
        return fields | _kernel_argument(function, pairs)
    if function.startswith("clCreateImage"):
        return fields | _image(function, pairs)
    if function == "clGetEventInfo" and "EXECUTION_STATUS" in text:
        fields["complete"] = False
    if listed := pairs.get("event_wait_list") or pairs.get("event_list"):
        fields["wait_for"] = _events(listed)
    elif "_list" in text:
        raise ValueError("the wait list is damaged")
    if "blocking" in text:
        fields["blocking"] = "non-blocking" not in text
    return fields | _sizes(function, pairs)


def _kernel_argument(function: str, pairs: dict[str, str]) -> Fields:
    fields: Fields = {"index": _whole(pairs["index"]) if "index" in pairs else None}
    value, size = pairs.get("value"), _whole(pairs.get("size", "0"))
    if function != "clSetKernelArg":
        fields["pointer"] = _handle(value or "0")
    elif value and not value.startswith("CL_"):  # A sampler is shown by its properties.
        fields["buffer"] = _handle(value)
    elif size >= 4 and value is None and "valueX" not in pairs:
        # The layer shows values of 4, 8 and 16 bytes. A struct or a wider vector looks like local
        # memory too, but is too small to limit occupancy.
        fields["local_argument_bytes"] = size
    return fields


def _image(function: str, pairs: dict[str, str]) -> Fields:
    names = ("width", "height", "depth", "array_size")
    sizes = (_whole(pairs.get(name) or pairs.get(f"image_{name}", "0")) for name in names)
    return {
        "format": f"{pairs.get('channel_order')},{pairs.get('channel_data_type')}",
        "extent": image_extent(pairs.get("type", function), *sizes),
    }


def _sizes(function: str, pairs: dict[str, str]) -> Fields:
    fields: Fields = {}
    if size := pairs.get("cb") or pairs.get("size"):
        fields["bytes"] = _whole(size)
    elif function.endswith("BufferRect") and "region" in pairs:
        fields["bytes"] = _whole(str(prod(_dimensions(pairs["region"]) or [0])))
    elif function.endswith("Image") and "region" in pairs:
        fields["extent"] = _dimensions(pairs["region"])
    for kind in ("global", "local"):
        if f"{kind}_work_size" in pairs:
            fields[f"{kind}_size"] = _dimensions(pairs[f"{kind}_work_size"])
    return fields


def from_label(function: str, label: str) -> Fields:
    """Return what the name of a command, or the tag of its call, says."""
    if function in LAUNCHES:
        sizes = {kind: _dimensions(text) for kind, text in _SIZES.findall(label)}
        name = _TAGS.split(label, maxsplit=1)[0]
        return {"name": name or None, "global_size": sizes.get("G"), "local_size": sizes.get("L")}
    size, words = _BYTES.search(label), re.split(r"[\s;()]+", label)
    return {
        "bytes": _whole(size[1]) if size else None,
        "blocking": "blocking" in words or None,
        "flags": next((_MAP_FLAGS[word] for word in words if word in _MAP_FLAGS), None),
    }


def _whole(text: str) -> int:
    if not text.isdecimal() or len(text) > 19 or int(text) >= MOST:
        raise ValueError(f"{quote(text)} is not a size or an index")
    return int(text)


def _handle(text: str) -> int | None:
    """Return a pointer as C prints it: with `0x` on Linux, and without on Windows."""
    try:
        value = 0 if text in ("(nil)", "NULL") else int(text, 16)
    except ValueError:
        value = -1
    if not 0 <= value < 2**64:
        raise ValueError(f"{quote(text)} is not a handle")
    return value or None


def _dimensions(text: str) -> list[int] | None:
    parts = re.split(" x |, ", text.strip("<> "))
    return None if parts[0].startswith("NULL") else [_whole(part) for part in parts]


def _events(text: str) -> list[int]:
    count, _, items = text.removeprefix("( size = ").partition(" )[")
    events = [_handle(item) or 0 for item in re.findall(r"[^,\s\]]+", items)]
    if count != str(len(events)):
        raise ValueError(f"the wait list {quote(text)} is damaged")
    return events
