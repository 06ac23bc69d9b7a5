"""Running single work-groups of one launch, in a process that `oclgrind` started."""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

import numpy as np

from wavecast.describing.contents import filled_memory, relocate
from wavecast.describing.intrinsics import interpretable
from wavecast.describing.plugin import MOST_ITEMS, OFFSET_BITS, GroupRun, Plugin
from wavecast.models.kernels.traffic import Array
from wavecast.traces.base.errors import InputError
from wavecast.traces.capture.launches import Image, Launch, Value

UNKNOWN_BUFFER_BYTES = 1 << 26

_ANY_DEVICE, _USE_HOST_PTR, _BUILD_LOG, _LOG_BYTES = 0xFFFFFFFF, 1 << 3, 0x1183, 1 << 20
_BINARY_SIZES, _BINARIES, _IMAGE1D, _IMAGE1D_BUFFER = 0x1165, 0x1166, 0x10F4, 0x10F6
# Each work-group runs as its own launch, at an offset. Wrapped work-item functions hide that.
_QUERY = """__attribute__((always_inline)) static size_t wavecast_{0}(uint d) {{ return {1}; }}\n"""


class Simulator:
    def __init__(self, launch: Launch, options: Sequence[Sequence[str]]) -> None:
        """*options* has the build options of each of the launch's units."""
        # `oclgrind` preloads its OpenCL library.
        self.library, self.launch = ctypes.CDLL(None), launch
        self.local = launch.local_size or ()
        self.grid = launch.grid
        self.offset = (*launch.offset, 0, 0, 0)[: len(self.grid)]
        if (size := int(np.prod(self.local))) > MOST_ITEMS:
            raise InputError(f"no GPU has work-groups of {size:,} items; record with --as-device")
        self.contents: dict[int, Array] = {}
        self.buffer_numbers: dict[int, int] = {}
        """Oclgrind's number for the memory of each argument."""
        platform, self.device = c_void_p(), c_void_p()
        self._call("clGetPlatformIDs", 1, byref(platform), None)
        self._call("clGetDeviceIDs", platform, c_uint64(_ANY_DEVICE), 1, byref(self.device), None)
        self.context = self._create("clCreateContext", None, 1, byref(self.device), None, None)
        # A cl_context holds its dispatch table, and then Oclgrind's own context.
        inner = ctypes.cast(self.context, ctypes.POINTER(c_size_t))[1]
        self.plugin = Plugin(self.library, inner, size)
        self.queue = self._create("clCreateCommandQueue", self.context, self.device, c_uint64(0))
        self.kernel = self._create("clCreateKernel", self._build(options), launch.name.encode())
        memories: dict[int, c_void_p] = {}
        for index, value in enumerate(launch.arguments):
            self._set_argument(index, value, memories)
        self._relocate_pointers()

    def run(self, group: Sequence[int]) -> GroupRun:
        start = np.multiply(group, self.local)
        size = np.minimum(self.local, self.launch.global_size - start)  # The last may be partial.
        first = np.add(self.offset, start)
        sizes = [(c_size_t * len(first))(*each.tolist()) for each in (first, size, size)]
        where = (self.queue, self.kernel, len(first))
        self._call("clEnqueueNDRangeKernel", *where, *sizes, 0, None, None)
        self._call("clFinish", self.queue)
        return self.plugin.take()

    def _build(self, options: Sequence[Sequence[str]]) -> c_void_p:
        pairs = zip(self.launch.units, options, strict=True)
        units = [self._compile(unit.source, words) for unit, words in pairs]
        inputs = (len(units), (c_void_p * len(units))(*units))
        linked = self._create("clLinkProgram", self.context, 0, None, None, *inputs, None, None)
        bitcode = interpretable(self.library, self._bitcode(linked))
        binary = (byref(c_size_t(len(bitcode))), byref(c_char_p(bitcode)), None)
        devices = (1, byref(self.device))
        program = self._create("clCreateProgramWithBinary", self.context, *devices, *binary)
        self._call("clBuildProgram", program, 0, None, None, None, None)
        return program

    def _compile(self, source: str, options: Sequence[str]) -> c_void_p:
        # Oclgrind mangles quotes and spaces in options, so macros are defined in the source.
        macros = [word for word in options if word.startswith(("-D", "-U"))]
        text = "".join([self._disguise(), *map(_directive, macros), "#line 1\n", source])
        pointer = byref(c_char_p(text.encode(errors="replace")))
        program = self._create("clCreateProgramWithSource", self.context, 1, pointer, None)
        flags = " ".join(word for word in options if word not in macros)
        # It cannot run OpenCL 2.0's generic pointers, and much 2.0 source is also valid 1.2.
        for attempt in (f"{flags} -cl-std=CL1.2", flags):
            rest = (attempt.encode(), 0, None, None, None, None)
            if not self.library.clCompileProgram(program, 0, None, *rest):
                return program
        log = ctypes.create_string_buffer(_LOG_BYTES)
        asked = (program, self.device, _BUILD_LOG, c_size_t(_LOG_BYTES), log, None)
        self.library.clGetProgramBuildInfo(*asked)
        lines = log.value.decode(errors="replace").strip().splitlines()
        cause = next((line for line in lines if "error" in line), " ".join(lines[:1]))
        raise InputError(f"Oclgrind cannot compile it: {cause}")

    def _bitcode(self, program: c_void_p) -> bytes:
        size, word = c_size_t(), c_size_t(ctypes.sizeof(c_size_t))
        self._call("clGetProgramInfo", program, _BINARY_SIZES, word, byref(size), None)
        bitcode = ctypes.create_string_buffer(size.value)
        places = byref(ctypes.pointer(bitcode))
        self._call("clGetProgramInfo", program, _BINARIES, word, places, None)
        return bitcode.raw

    def _disguise(self) -> str:
        def chosen(values: Sequence[int], beyond: int) -> str:
            return "".join(f"d == {d} ? {n}UL : " for d, n in enumerate(values)) + str(beyond)

        offset = chosen(self.offset, 0)
        answers = {
            "get_group_id": f"(get_global_offset(d) - ({offset})) / ({chosen(self.local, 1)})",
            "get_global_offset": offset,
            "get_global_size": chosen(self.launch.global_size, 1),
            "get_num_groups": chosen(self.grid, 1),
        }
        lines = [_QUERY.format(*pair) for pair in answers.items()]
        lines += [f"#define {name} wavecast_{name}\n" for name in answers]
        linear = "0"
        for d in reversed(range(len(self.grid))):
            size = self.launch.global_size[d]
            linear = f"(get_global_id({d}) - {self.offset[d]}UL + {size}UL * {linear})"
        return "".join(lines) + f"#define get_global_linear_id() {linear}\n"

    def _set_argument(self, index: int, value: Value, memories: dict[int, c_void_p]) -> None:
        data: bytes | None = None
        if value.kind == "scalar":
            data = bytes.fromhex(value.data)
        elif value.is_memory:
            shared = value.same_as
            memories[index] = self._memory(index, value) if shared is None else memories[shared]
            data = bytes(memories[index])
        elif value.sampler:
            data = bytes(self._create("clCreateSampler", self.context, *value.sampler))
        elif value.kind == "null":
            data = bytes(c_void_p())
        size = c_size_t(value.size or 0 if data is None else len(data))
        if self.library.clSetKernelArg(self.kernel, index, size, data):
            raise InputError(f"Oclgrind does not accept argument {index}")

    def _memory(self, index: int, value: Value) -> c_void_p:
        contents = filled_memory(value.size or UNKNOWN_BUFFER_BYTES, value.data)
        self.contents[index] = contents
        start, flags = c_void_p(contents.ctypes.data), c_uint64(_USE_HOST_PTR)
        if value.image:
            made = self._create("clCreateImage", self.context, flags, *_layout(value.image), start)
        else:
            size = c_size_t(len(contents))
            made = self._create("clCreateBuffer", self.context, flags, size, start)
        self.buffer_numbers[index] = self.plugin.latest_buffer
        return made

    def _relocate_pointers(self) -> None:
        arguments = self.launch.arguments
        shared = {i: arguments[i].address for i in self.contents if arguments[i].address}
        moves = {
            range(start, start + len(self.contents[i])): self.buffer_numbers[i] << OFFSET_BITS
            for i, start in shared.items()
        }
        for index in shared:
            relocate(self.contents[index], moves)

    def _call(self, name: str, *arguments: Any) -> None:
        if code := self.library[name](*arguments):
            raise InputError(f"Oclgrind's {name} failed with error {code}")

    def _create(self, name: str, *arguments: Any) -> c_void_p:
        function, code = self.library[name], c_int()
        function.restype = c_void_p
        made = c_void_p(function(*arguments, byref(code)))
        if code.value:
            raise InputError(f"Oclgrind's {name} failed with error {code.value}")
        return made


def _directive(option: str) -> str:
    name, equals, text = option[2:].partition("=")
    if option.startswith("-U"):
        return f"#undef {name}\n"
    return f"#define {name} {text if equals else 1}\n"


def _layout(image: Image) -> tuple[Any, Any]:
    """Return the image's `cl_image_format` and `cl_image_desc`."""
    kind = _IMAGE1D if image.type == _IMAGE1D_BUFFER else image.type
    sizes = (image.width, image.height, image.depth, image.layers)
    return (c_int * 2)(image.channel_order, image.channel_type), (c_size_t * 9)(kind, *sizes)
