"""Running single work-groups of one launch, in a process that `oclgrind` started."""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

import numpy as np

from wavecast.describing.plugin import GroupRun, Plugin
from wavecast.models.kernels.traffic import Array
from wavecast.traces.base.errors import InputError
from wavecast.traces.capture.launches import Launch, Value

UNKNOWN_BUFFER_BYTES = 1 << 26

_ANY_DEVICE, _USE_HOST_PTR, _BUILD_LOG, _LOG_BYTES = 0xFFFFFFFF, 1 << 3, 0x1183, 1 << 20
# Each work-group runs as its own launch, at an offset. Wrapped work-item functions hide that.
_QUERY = """__attribute__((always_inline)) static size_t wavecast_{0}(uint d) {{ return {1}; }}\n"""


class Simulator:
    def __init__(self, launch: Launch, options: str) -> None:
        # `oclgrind` preloads its OpenCL library.
        self.library, self.launch = ctypes.CDLL(None), launch
        self.local = launch.local_size or ()
        self.grid = launch.grid
        self.offset = (*launch.offset, 0, 0, 0)[: len(self.grid)]
        self.contents: list[Array] = []
        platform, self.device = c_void_p(), c_void_p()
        self._call("clGetPlatformIDs", 1, byref(platform), None)
        self._call("clGetDeviceIDs", platform, c_uint64(_ANY_DEVICE), 1, byref(self.device), None)
        self.context = self._create("clCreateContext", None, 1, byref(self.device), None, None)
        # A cl_context holds its dispatch table, and then Oclgrind's own context.
        inner = ctypes.cast(self.context, ctypes.POINTER(c_size_t))[1]
        self.plugin = Plugin(self.library, inner, int(np.prod(self.local)))
        self.queue = self._create("clCreateCommandQueue", self.context, self.device, c_uint64(0))
        self.kernel = self._create("clCreateKernel", self._build(options), launch.name.encode())
        buffers: dict[int, c_void_p] = {}
        for index, value in enumerate(launch.arguments):
            self._set_argument(index, value, buffers)

    def run(self, group: Sequence[int]) -> GroupRun:
        first = np.add(self.offset, np.multiply(group, self.local)).tolist()
        sizes = [(c_size_t * len(first))(*each) for each in (first, self.local, self.local)]
        where = (self.queue, self.kernel, len(first))
        self._call("clEnqueueNDRangeKernel", *where, *sizes, 0, None, None)
        self._call("clFinish", self.queue)
        return self.plugin.take()

    def _build(self, options: str) -> c_void_p:
        text = c_char_p((self._disguise() + self.launch.source).encode(errors="replace"))
        program = self._create("clCreateProgramWithSource", self.context, 1, byref(text), None)
        if self.library.clBuildProgram(program, 0, None, options.encode(), None, None):
            log = ctypes.create_string_buffer(_LOG_BYTES)
            asked = (program, self.device, _BUILD_LOG, c_size_t(_LOG_BYTES), log, None)
            self.library.clGetProgramBuildInfo(*asked)
            lines = log.value.decode(errors="replace").strip().splitlines()
            cause = next((line for line in lines if "error" in line), " ".join(lines[:1]))
            raise InputError(f"Oclgrind cannot compile it: {cause}")
        return program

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
        return "".join(lines) + f"#define get_global_linear_id() {linear}\n#line 1\n"

    def _set_argument(self, index: int, value: Value, buffers: dict[int, c_void_p]) -> None:
        size, data = value.size or 0, None
        if value.kind == "scalar":
            size, data = len(value.data) // 2, bytes.fromhex(value.data)
        elif value.kind != "local":
            if value.kind == "buffer":
                shared = value.same_as
                buffers[index] = self._buffer(value) if shared is None else buffers[shared]
            size, data = ctypes.sizeof(c_void_p), bytes(buffers.get(index, c_void_p()))
        if self.library.clSetKernelArg(self.kernel, index, c_size_t(size), data):
            raise InputError(f"Oclgrind does not accept argument {index}")

    def _buffer(self, value: Value) -> c_void_p:
        contents = np.zeros(value.size or UNKNOWN_BUFFER_BYTES, np.uint8)
        start = np.fromfile(value.data, np.uint8) if value.data else contents[:0]
        for at in range(0, len(contents), len(start)) if len(start) else ():
            contents[at : at + len(start)] = start[: len(contents) - at]
        self.contents.append(contents)
        memory = (c_size_t(len(contents)), c_void_p(contents.ctypes.data))
        return self._create("clCreateBuffer", self.context, c_uint64(_USE_HOST_PTR), *memory)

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
