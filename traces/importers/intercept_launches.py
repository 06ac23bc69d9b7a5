"""Each launch's source and arguments, from the Intercept Layer's log and dumped files."""

import re
from collections import Counter
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from wavecast.traces.base.contents import read_text, start_of
from wavecast.traces.base.files import reading
from wavecast.traces.capture.images import pixel_bytes
from wavecast.traces.capture.launches import Image, Launch, Sampler, Unit, Value
from wavecast.traces.importers import intercept
from wavecast.traces.importers.intercept_fields import LAUNCHES, Devices, from_log, pairs_of
from wavecast.traces.importers.intercept_files import HostCall, fault, read_log
from wavecast.traces.importers.lines import with_line_feeds
from wavecast.traces.table.trace import Trace

SOURCES = "CLI_*_source.cl"

# OpenCL numbers each of these lists in order, from its first constant.
_CONSTANTS = {
    f"CL_{name}": first + place
    for first, names in {
        0x10B0: "R A RG RA RGB RGBA BGRA ARGB INTENSITY LUMINANCE",
        0x10D0: "SNORM_INT8 SNORM_INT16 UNORM_INT8 UNORM_INT16 UNORM_SHORT_565 UNORM_SHORT_555 "
        "UNORM_INT_101010 SIGNED_INT8 SIGNED_INT16 SIGNED_INT32 UNSIGNED_INT8 UNSIGNED_INT16 "
        "UNSIGNED_INT32 HALF_FLOAT FLOAT",
        0x10F1: "2D 3D 2D_ARRAY 1D 1D_ARRAY 1D_BUFFER",
        0x1130: "ADDRESS_NONE ADDRESS_CLAMP_TO_EDGE ADDRESS_CLAMP ADDRESS_REPEAT "
        "ADDRESS_MIRRORED_REPEAT",
        0x1140: "FILTER_NEAREST FILTER_LINEAR",
        0: "FALSE TRUE",
    }.items()
    for place, name in enumerate(names.split())
}
_SAMPLER = ("NORMALIZED_COORDS", "ADDRESSING_MODE", "FILTER_MODE")
_HANDLE = re.compile(r"\b(?:0x)?([0-9a-fA-F]{6,16})\b")
_DUMPED_BUFFER = re.compile(r"Enqueue_(\d+)_Kernel_.*_Arg_(\d+)_Buffer_\d+\.bin")


def log_of(trace: Trace) -> Path | None:
    """Return the layer's log, if the trace has just been imported from one."""
    path = Path(trace.origin.name)
    if trace.origin.lines is None or not path.is_file():
        return None
    return path if intercept.kind_of(with_line_feeds(start_of(path))) == intercept.LOG else None


def logged_launches(log: Path) -> dict[int, Launch]:
    """Return each launch by its line in the log. One whose source was not dumped has no units.

    The log shows a struct as it does a `local` pointer, so a `local` value may be either.
    """
    program, launches = _Program(log.parent), {}
    for call in read_log(log).calls:
        if not (call.result or "").endswith("CL_SUCCESS"):
            continue
        try:
            if call.function not in LAUNCHES:
                program.follow(call)
            elif "kernel" in pairs_of(call.arguments or ""):
                launches[call.line] = program.launch(call)
        except (ValueError, OverflowError):
            raise fault(log, call.line, f"the line of {call.function} is damaged") from None
    return launches


class _Program:
    """The objects that the logged program has made so far, by their handles."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.numbers: dict[int, str] = {}
        self.builds: Counter[str] = Counter()
        self.programs: dict[int, tuple[Unit, ...]] = {}
        self.kernels: dict[int, tuple[Unit, ...]] = {}
        self.memories: dict[int, Value] = {}
        self.arguments: dict[int, dict[int, tuple[Value, int]]] = {}
        """Of each kernel, by index: the value, and the handle if it is a buffer or an image."""

    def follow(self, call: HostCall) -> None:
        function, pairs = call.function, pairs_of(call.arguments or "")
        made = [int(each, 16) for each in _HANDLE.findall(call.result or "")]
        if function.startswith("clSetKernelArg"):
            arguments = self.arguments.setdefault(_number(pairs["kernel"]), {})
            arguments[int(pairs["index"])] = self._argument(call, pairs)
        elif function in ("clBuildProgram", "clCompileProgram"):
            self._build(_number(pairs.get("program")))
        elif function.startswith(("clCreateKernel", "clCloneKernel")):
            for kernel in made:
                self.kernels[kernel] = self.programs.get(_number(pairs.get("program")), ())
                self.arguments[kernel] = {}
        elif made and function.startswith(("clCreateProgram", "clLinkProgram")):
            self.numbers[made[0]] = pairs_of(call.result or "").get("number", "")
            self.programs[made[0]] = ()
        elif made and function.startswith(("clCreateBuffer", "clCreateSubBuffer")):
            self.memories[made[0]] = Value("buffer", from_log(call, Devices()).get("bytes"))
        elif made and function.startswith("clCreateImage"):
            self.memories[made[0]] = _image(call, pairs)

    def launch(self, call: HostCall) -> Launch:
        fields = from_log(call, Devices())
        given, values = self.arguments.get(fields["kernel"], {}), []
        firsts: dict[int, int] = {}
        for index in range(max(given, default=-1) + 1):
            value, handle = given.get(index, (Value("missing"), 0))
            if handle and firsts.setdefault(handle, index) < index:
                value = replace(value, same_as=firsts[handle])
            elif path := self._dumped_buffers.get((call.number, index)):
                value = replace(value, data=path)
            values.append(value)
        offset = re.findall(r"\d+", pairs_of(call.arguments or "").get("global_work_offset", ""))
        units, local = self.kernels.get(fields["kernel"], ()), fields.get("local_size")
        sizes = (tuple(fields.get("global_size", (1,))), tuple(local) if local else None)
        return Launch(call.tag, units, *sizes, tuple(values), tuple(map(int, offset)))

    @cached_property
    def _dumped_buffers(self) -> dict[tuple[int | None, int], str]:
        paths = self.folder.absolute().glob("memDumpPreEnqueue/*.bin")
        matches = ((_DUMPED_BUFFER.fullmatch(path.name), path) for path in paths)
        return {(int(match[1]), int(match[2])): str(path) for match, path in matches if match}

    def _build(self, program: int) -> None:
        number = self.numbers.get(program)
        if number and (source := next(self.folder.glob(f"CLI_{number}_*_source.cl"), None)):
            start = source.name.removesuffix("source.cl")
            found = self.folder.glob(f"{start}{self.builds[number]:04}_*_options.txt")
            self.programs[program] = (Unit(read_text(source), "".join(map(read_text, found))),)
            self.builds[number] += 1

    def _argument(self, call: HostCall, pairs: dict[str, str]) -> tuple[Value, int]:
        size, shown = int(pairs.get("size", 0)), pairs.get("value", "")
        if call.function != "clSetKernelArg":
            return Value("buffer", None), _number(shown)
        if shown.startswith("CL_"):
            return _sampler(call.arguments or ""), 0
        if size == 8 and (handle := _number(shown)) in self.memories:
            return self.memories[handle], handle
        if words := [text for key, text in pairs.items() if key.startswith("value")]:
            parts = (_number(word).to_bytes(size // len(words), "little") for word in words)
            return Value("scalar", data=b"".join(parts).hex()), 0
        enqueue = (call.arguments or "").rpartition("EnqueueCounter: ")[2]
        name = f"SetKernelArg_{enqueue:0>4}_Kernel_{call.tag}_Arg_{pairs['index']}.bin"
        if (path := self.folder / "SetKernelArg" / Path(name).name).is_file():
            with reading(path):
                return Value("scalar", data=path.read_bytes().hex()), 0
        return Value("local", size), 0


def _number(text: str | None) -> int:
    return 0 if text in (None, "", "(nil)", "NULL") else int(str(text), 16)


def _sampler(text: str) -> Value:
    settings = dict(re.findall(r"CL_SAMPLER_(\w+) = (\w+)", text))
    defaults = ("CL_TRUE", "CL_ADDRESS_CLAMP", "CL_FILTER_NEAREST")
    names = [settings.get(key, default) for key, default in zip(_SAMPLER, defaults, strict=True)]
    if not _CONSTANTS.keys() >= {*names}:
        return Value("other")
    return Value("sampler", sampler=Sampler(*(_CONSTANTS[name] for name in names)))


def _image(call: HostCall, pairs: dict[str, str]) -> Value:
    fields = from_log(call, Devices())
    kind = re.split("IMAGE|Image", pairs.get("type", call.function))[-1]
    names = (f"CL_{kind}", *fields["format"].split(","))
    if not _CONSTANTS.keys() >= {*names}:
        return Value("other")
    extent = list(fields["extent"])
    layers = extent.pop() if "ARRAY" in kind else 0
    width, height, depth = (*extent, 0, 0)[:3]
    size = pixel_bytes(fields["format"]) * width * (height or 1) * (depth or 1) * (layers or 1)
    image = Image._make([*(_CONSTANTS[name] for name in names), width, height, depth, layers])
    return Value("image", size, image=image)
