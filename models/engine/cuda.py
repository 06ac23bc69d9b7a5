"""Running a batch of design points on an NVIDIA GPU, with the same results as on the CPU."""

import ctypes
import gzip
import hashlib
import sys
import threading
import zlib
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from queue import LifoQueue
from typing import Any

import numpy as np

from wavecast.models.compiled import compiler
from wavecast.models.compiled.records import NUMBERS_DTYPE
from wavecast.models.engine.alike import alike_together, varied_keys
from wavecast.models.engine.cpu import Simulation
from wavecast.models.engine.cuda_layout import BLOCK, BLOCKS_PER_SM, WARP, WORD_BYTES, Tables
from wavecast.models.engine.state import RECORDINGS, State, Summary
from wavecast.traces.base.errors import InputError, SweepError
from wavecast.traces.base.files import replacing
from wavecast.traces.table.trace import Array

STREAMS = 3
"""Batches in flight. The next batch fills the GPU while the slowest points of one finish."""
MEMORY_SHARE = 0.6
"""The share of the GPU's free memory that a process may use, measured when it opens the GPU."""
FEWEST_POINTS = 256
"""Smaller batches run on the CPU, which finishes them before a GPU thread finishes one point."""

_ALIGNMENT = WARP * WORD_BYTES
_opening = threading.Lock()


def run_points(simulation: Simulation, points: Mapping[str, Any], count: int) -> Array:
    """Do what Simulation.run_points does, on the GPU unless the points are very few."""
    return simulation.run_folded(_run_whole, points, count)


def _run_whole(simulation: Simulation, points: Mapping[str, Any], count: int) -> Array:
    gpu = card()
    if count < FEWEST_POINTS:
        return simulation.run_whole(points, count)
    order = alike_together(points, count, varied_keys(points), WARP)
    ordered = {key: np.broadcast_to(values, count)[order] for key, values in points.items()}
    summaries = Summary.table(count)
    summaries[order] = gpu.run_points(simulation, ordered, count)
    return summaries


def card() -> "Card":
    """Return the first GPU that CUDA shows this process, or raise InputError."""
    with _opening:
        return _card()


@cache
def _card() -> "Card":
    try:
        metadata.version("numba-cuda")
    except metadata.PackageNotFoundError:
        raise InputError(
            "the gpu backend needs numba-cuda: "
            "pip install '.[gpu]' in a clone, or use --backend cpu"
        ) from None
    try:
        return Card()
    except (RuntimeError, SweepError) as error:
        cause = f" ({error})" if isinstance(error, SweepError) else ""
        raise InputError(
            f"the gpu backend found no NVIDIA GPU with a working driver{cause}; use --backend cpu"
        ) from None


def tables_for(simulation: Simulation, points: Mapping[str, Any], count: int) -> Tables:
    """Return the kernel's arguments. The State only gives one thread's dtypes and lengths."""

    def shaped(dtype: Any, size: int) -> Array:
        return np.broadcast_to(np.zeros(1, dtype), size)

    capacities = simulation.capacities(points)
    state = State(
        numbers=shaped(NUMBERS_DTYPE, 0),
        stamps=shaped(np.float64, simulation.program.outline["stamps"][0]),
        **{name: record.table(0) for name, record in RECORDINGS.items()},
        **{name: shaped(record.dtype, size) for name, (record, size) in capacities.items()},
    )
    return simulation.program, state, simulation.batch(points, count)


class Card:
    """A GPU, shared by the threads of a process."""

    def __init__(self) -> None:
        _call("cuInit", 0)
        self._device = _call("cuDeviceGet", 0)
        self._context = _call("cuDevicePrimaryCtxRetain", self._device)
        _call("cuCtxSetCurrent", self._context)
        self.resident_threads = self._attribute("MULTIPROCESSOR_COUNT") * BLOCKS_PER_SM * BLOCK
        self.stream_bytes = int(_call("cuMemGetInfo") * MEMORY_SHARE / STREAMS)
        self._kernel, self._loading = None, threading.Lock()
        self._streams: LifoQueue[_Stream] = LifoQueue()
        for _ in range(STREAMS):
            self._streams.put(_Stream())

    def _attribute(self, name: str) -> int:
        attribute = getattr(_driver().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(_call("cuDeviceGetAttribute", attribute, self._device))

    def run_points(self, simulation: Simulation, points: Mapping[str, Any], count: int) -> Array:
        """Return a Summary for each point. The values must be valid for the machine."""
        tables = tables_for(simulation, points, count)
        if count:
            _call("cuCtxSetCurrent", self._context)
            kernel, stream = self._loaded(tables), self._streams.get()
            try:
                stream.run(kernel, tables, self.resident_threads, self.stream_bytes)
            finally:
                self._streams.put(stream)
        summaries: Array = tables[2].summaries
        return summaries

    def _loaded(self, tables: Tables) -> Any:
        with self._loading:
            if self._kernel is None:
                major, minor = (
                    self._attribute(f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR")
                )
                module = _call("cuModuleLoadData", cubin_for(tables, (major, minor)))
                (self._kernel,) = _call("cuModuleEnumerateFunctions", 1, module)
                _call("cuFuncLoad", self._kernel)
        return self._kernel


class _Stream:
    """A CUDA stream, with a device allocation that it reuses from one launch to the next."""

    def __init__(self) -> None:
        self._handle = _call("cuStreamCreate", _driver().CUstream_flags.CU_STREAM_NON_BLOCKING)
        self._address = self._bytes = 0

    def run(self, kernel: Any, tables: Tables, most_threads: int, most_bytes: int) -> None:
        """Fill in the batch's summaries, with as many threads as fit in *most_bytes*."""
        program, state, batch = tables
        found = batch.summaries
        shared_bytes = sum(_padded(table.nbytes) for table in (*program, *batch))
        warp_bytes = WARP * sum(table.nbytes for table in state)
        warps = -(-min(len(found), most_threads) // WARP)
        warps = min(warps, (most_bytes - shared_bytes) // warp_bytes)
        if warps < 1:
            raise InputError("the program is too large for the GPU's memory; use --backend cpu")
        self._reserve(shared_bytes + warps * warp_bytes)

        threads, address, places = warps * WARP, self._address, {}
        for table in (*program, *batch):
            places[id(table)] = address, len(table), table.itemsize
            if table.nbytes and table is not found:
                _call("cuMemcpyHtoDAsync", address, table.ctypes.data, table.nbytes, self._handle)
            address += _padded(table.nbytes)
        # As on the CPU, a field that the program never sets is zero.
        _call("cuMemsetD32Async", address, 0, warps * warp_bytes // 4, self._handle)
        for table in state:
            places[id(table)] = address, len(table), threads * table.itemsize
            address += threads * table.nbytes
        arguments = [each for group in tables for table in group for each in places[id(table)]]
        for start in range(0, len(found), threads):
            self._launch(kernel, threads, (*arguments, start, min(start + threads, len(found))))
        # A copy that had to wait for the kernels would hold up the other streams' copies.
        _call("cuStreamSynchronize", self._handle)
        address = places[id(found)][0]
        _call("cuMemcpyDtoHAsync", found.ctypes.data, address, found.nbytes, self._handle)
        _call("cuStreamSynchronize", self._handle)

    def _reserve(self, size: int) -> None:
        if size > self._bytes:
            _call("cuMemFree", self._address)
            self._address = self._bytes = 0
            self._address, self._bytes = int(_call("cuMemAlloc", size)), size

    def _launch(self, kernel: Any, threads: int, arguments: tuple[int, ...]) -> None:
        shape = (threads // BLOCK, 1, 1, BLOCK, 1, 1)
        typed = arguments, (ctypes.c_int64,) * len(arguments)
        _call("cuLaunchKernel", kernel, *shape, 0, self._handle, typed, 0)


def _padded(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


def _driver() -> Any:
    from cuda.bindings import driver

    return driver


def _call(name: str, *arguments: Any) -> Any:
    """Call CUDA's driver, which releases the GIL, and return the first result if there is one."""
    status, *results = getattr(_driver(), name)(*arguments)
    if status:
        raise SweepError(f"the GPU's driver answered {name} with {status.name}")
    return results[0] if results else None


def cubin_for(tables: Tables, capability: tuple[int, int]) -> bytes:
    """Return the compiled kernel, which is cached in the same folder as the CPU's code."""
    path = None
    # Where no folder is writable, or the file is damaged, the process compiles.
    with suppress(RuntimeError, OSError, EOFError, zlib.error):
        path = compiler.cache_folder(cubin_for) / f"gpu-{_fingerprint(capability)}.cubin.gz"
        if cubin := gzip.decompress(path.read_bytes()):
            return cubin
    print("wavecast: compiling the model for the GPU; later runs start at once", file=sys.stderr)
    from wavecast.models.engine.cuda_kernel import compile_kernel

    cubin = compile_kernel(tables, capability)
    if path is not None:
        with suppress(OSError, InputError), replacing(path) as draft:
            draft.write_bytes(gzip.compress(cubin, 1))
    return cubin


def _fingerprint(capability: tuple[int, int]) -> str:
    versions = [metadata.version(name) for name in ("numba", "numba-cuda")]
    engine = compiler.source_hash(Path(__file__).parent)
    return hashlib.sha256(repr((engine, versions, capability)).encode()).hexdigest()[:32]
