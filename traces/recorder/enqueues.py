"""Turning the arguments of pyopencl's enqueue functions into the journal's fields.

Each method takes the arguments of the functions that `by_function` gives it, under their names.
"""

from collections.abc import Callable
from functools import partial
from itertools import zip_longest
from math import prod
from typing import Any

import numpy as np
import pyopencl as cl

from wavecast.traces.recorder.allocations import svm_pointer
from wavecast.traces.recorder.objects import flag_names
from wavecast.traces.recorder.recorder import Recorder

Command = tuple[Any, Any, bytes, bool]
"""The queue, the wait list, the journal's fields, and whether the call blocks."""

_SIZES = [b"[%b]" % b",".join([b"%d"] * count) for count in range(4)]
_ACCESS = b'"clEnqueue%b","buffer":%b,"bytes":%d'
_LAUNCH = b'"clEnqueueNDRangeKernel",%b,"arguments":[%b],"global_size":%b,"local_size":%b,%b'


class Enqueues:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder, self.buffer = recorder, recorder.buffer

    def by_function(self) -> dict[str, Callable[..., Command]]:
        return {
            "enqueue_nd_range_kernel": self.launch,
            "_enqueue_read_buffer": self.read,
            "_enqueue_write_buffer": self.write,
            "_enqueue_read_buffer_rect": partial(self.transfer_rect, b"ReadBufferRect"),
            "_enqueue_write_buffer_rect": partial(self.transfer_rect, b"WriteBufferRect"),
            "_enqueue_read_image": partial(self.transfer_image, b"ReadImage"),
            "_enqueue_write_image": partial(self.transfer_image, b"WriteImage"),
            "_enqueue_copy_buffer": self.copy,
            "_enqueue_copy_buffer_rect": self.copy_rect,
            "_enqueue_copy_image": partial(self.copy_image, b"CopyImage"),
            "_enqueue_copy_image_to_buffer": partial(self.copy_image, b"CopyImageToBuffer"),
            "_enqueue_copy_buffer_to_image": partial(self.copy_image, b"CopyBufferToImage"),
            "_enqueue_fill_buffer": self.fill,
            "enqueue_fill_image": self.fill_image,
            "enqueue_map_buffer": self.map_buffer,
            "enqueue_map_image": self.map_image,
            "_enqueue_marker": partial(_order, b'"clEnqueueMarker"'),
            "_enqueue_marker_with_wait_list": partial(_order, b'"clEnqueueMarkerWithWaitList"'),
            "_enqueue_barrier": partial(_order, b'"clEnqueueBarrier"'),
            "_enqueue_barrier_with_wait_list": partial(_order, b'"clEnqueueBarrierWithWaitList"'),
            "_enqueue_wait_for_events": partial(_order, b'"clEnqueueWaitForEvents"'),
            "enqueue_migrate_mem_objects": _migrate,
            "_enqueue_svm_migrate_mem": _svm_migrate,
            "enqueue_acquire_gl_objects": partial(_share, b'"clEnqueueAcquireGLObjects"'),
            "enqueue_release_gl_objects": partial(_share, b'"clEnqueueReleaseGLObjects"'),
            "_enqueue_svm_memcpy": partial(_svm_copy, self.recorder),
            "_enqueue_svm_memfill": partial(_svm_fill, self.recorder),
            "_enqueue_svm_map": partial(_svm_map, self.recorder),
            "_enqueue_svm_unmap": _svm_unmap,
        }

    # fmt: off
    def launch(
        self, queue: Any, kernel: Any, global_work_size: Any, local_work_size: Any,
        global_work_offset: Any = None, wait_for: Any = None, g_times_l: bool = False,
        allow_empty_ndrange: bool = False,
    ) -> Command:
        whole, local = tuple(global_work_size), b"null"
        group = None if local_work_size is None else tuple(local_work_size)
        known, shape = self.recorder.kernel(kernel), (whole, group, g_times_l)
        last_shape, fields = known.last_launch
        if shape == last_shape:
            return queue, wait_for, fields % b",".join(known.buffers), False
        if group is not None:
            if g_times_l:
                pairs = list(zip_longest(whole, group, fillvalue=1))
                whole = tuple([int(groups) * int(items) for groups, items in pairs])
                group = tuple([items for _, items in pairs])
            local = _SIZES[len(group)] % group
        if 0 in whole:
            return _order(b'"clEnqueueMarkerWithWaitList"', queue, wait_for)
        sizes, memory = _SIZES[len(whole)] % whole, known.memory_fields(kernel, queue)
        fields = _LAUNCH % (known.fields, b"%b", sizes, local, memory)
        known.last_launch = (shape, fields)
        return queue, wait_for, fields % b",".join(known.buffers), False

    def read(
        self, queue: Any, mem: Any, hostbuf: Any, src_offset: int = 0, wait_for: Any = None,
        is_blocking: bool = True,
    ) -> Command:
        fields = self._transfer(b"ReadBuffer", mem, hostbuf)
        return queue, wait_for, fields, is_blocking

    def write(
        self, queue: Any, mem: Any, hostbuf: Any, dst_offset: int = 0, wait_for: Any = None,
        is_blocking: bool = True,
    ) -> Command:
        fields = self._transfer(b"WriteBuffer", mem, hostbuf)
        return queue, wait_for, fields, is_blocking

    def transfer_rect(
        self, function: bytes, queue: Any, mem: Any, hostbuf: Any, buffer_origin: Any,
        host_origin: Any, region: Any, buffer_pitches: Any = None, host_pitches: Any = None,
        wait_for: Any = None, is_blocking: bool = True,
    ) -> Command:
        return queue, wait_for, self._transfer(function, mem, hostbuf, _volume(region)), is_blocking

    def transfer_image(
        self, function: bytes, queue: Any, mem: Any, origin: Any, region: Any, hostbuf: Any,
        row_pitch: int = 0, slice_pitch: int = 0, wait_for: Any = None, is_blocking: bool = True,
    ) -> Command:
        fields = self._transfer(function, mem, hostbuf, _volume(region) * mem.element_size)
        return queue, wait_for, fields, is_blocking

    def copy(
        self, queue: Any, src: Any, dst: Any, byte_count: int = -1, src_offset: int = 0,
        dst_offset: int = 0, wait_for: Any = None,
    ) -> Command:
        size = min(src.size, dst.size) if byte_count < 0 else byte_count
        return queue, wait_for, self._copy(b"CopyBuffer", src, dst, size), False

    def copy_rect(
        self, queue: Any, src: Any, dst: Any, src_origin: Any, dst_origin: Any, region: Any,
        src_pitches: Any = None, dst_pitches: Any = None, wait_for: Any = None,
    ) -> Command:
        return queue, wait_for, self._copy(b"CopyBufferRect", src, dst, _volume(region)), False

    def copy_image(
        self, function: bytes, queue: Any, src: Any, dest: Any, *, region: Any,
        wait_for: Any = None, **_: Any,
    ) -> Command:
        size = _volume(region) * (src if isinstance(src, cl.Image) else dest).element_size
        return queue, wait_for, self._copy(function, src, dest, size), False

    def fill(
        self, queue: Any, mem: Any, pattern: Any, offset: int, size: int, wait_for: Any = None
    ) -> Command:
        return queue, wait_for, self._access(b"FillBuffer", mem, size), False

    def fill_image(
        self, queue: Any, mem: Any, color: Any, origin: Any, region: Any, wait_for: Any = None
    ) -> Command:
        size = _volume(region) * mem.element_size
        return queue, wait_for, self._access(b"FillImage", mem, size), False

    def map_buffer(
        self, queue: Any, buf: Any, flags: int, offset: int, shape: Any, dtype: Any,
        order: Any = "C", strides: Any = None, wait_for: Any = None, is_blocking: bool = True,
    ) -> Command:
        return queue, wait_for, self._map(b"MapBuffer", buf, flags), is_blocking

    def map_image(
        self, queue: Any, img: Any, flags: int, origin: Any, region: Any, shape: Any, dtype: Any,
        order: Any = "C", strides: Any = None, wait_for: Any = None, is_blocking: bool = True,
    ) -> Command:
        return queue, wait_for, self._map(b"MapImage", img, flags), is_blocking
    # fmt: on

    def _access(self, function: bytes, memory: Any, size: int) -> bytes:
        return _ACCESS % (function, self.buffer(memory), size)

    def _copy(self, function: bytes, source: Any, target: Any, size: int) -> bytes:
        return self._access(function, target, size) + b',"source":' + self.buffer(source)

    def _map(self, function: bytes, memory: Any, flags: int) -> bytes:
        names = flag_names(cl.map_flags, "CL_MAP_", flags)
        return b'"clEnqueue%b","buffer":%b,"flags":"%b"' % (function, self.buffer(memory), names)

    def _transfer(self, function: bytes, memory: Any, host: Any, size: int | None = None) -> bytes:
        if size is None:
            size = host.nbytes if type(host) is np.ndarray else memoryview(host).nbytes
        fields = _ACCESS % (function, self.buffer(memory), size)
        # The address is slow to get, and only tells whether it lies in a mapped, pinned buffer.
        return fields + b',"pointer":%d' % address(host) if self.recorder.open_maps else fields


def address(host: Any) -> int:
    array = host if isinstance(host, np.ndarray) else np.asarray(memoryview(host))
    return int(array.ctypes.data)


def _volume(region: Any) -> int:
    return prod(map(int, region))


def _order(fields: bytes, queue: Any, wait_for: Any = None) -> Command:
    return queue, wait_for, fields, False


def _migrate(queue: Any, mem_objects: Any, flags: Any = 0, wait_for: Any = None) -> Command:
    return queue, wait_for, b'"clEnqueueMigrateMemObjects"', False


def _share(fields: bytes, queue: Any, mem_objects: Any, wait_for: Any = None) -> Command:
    return queue, wait_for, fields, False


def _svm_migrate(queue: Any, svms: Any, flags: Any = 0, wait_for: Any = None) -> Command:
    return queue, wait_for, b'"clEnqueueSVMMigrateMem"', False


def _svm(recorder: Recorder, function: bytes, size: int | None, *memories: Any) -> bytes:
    """Return the fields of a command on the first of *memories*. A second is a copy's source."""
    if size is None:
        size = min(memory.size for memory in memories if memory.size is not None)
    fields = b'"clEnqueueSVM%b","bytes":%d' % (function, size)
    for name, memory in zip((b"pointer", b"source_pointer"), memories, strict=False):
        fields += b',"%b":%d' % (name, svm_pointer(recorder, memory))
    return fields


def _svm_copy(
    recorder: Recorder,
    queue: Any,
    is_blocking: bool,
    dst: Any,
    src: Any,
    wait_for: Any = None,
    byte_count: Any = None,
) -> Command:
    return queue, wait_for, _svm(recorder, b"Memcpy", byte_count, dst, src), is_blocking


def _svm_fill(
    recorder: Recorder,
    queue: Any,
    dst: Any,
    pattern: Any,
    byte_count: Any = None,
    wait_for: Any = None,
) -> Command:
    return queue, wait_for, _svm(recorder, b"MemFill", byte_count, dst), False


def _svm_map(
    recorder: Recorder,
    queue: Any,
    is_blocking: bool,
    flags: int,
    svm: Any,
    wait_for: Any = None,
    size: Any = None,
) -> Command:
    names = flag_names(cl.map_flags, "CL_MAP_", flags)
    fields = _svm(recorder, b"Map", size, svm) + b',"flags":"%b"' % names
    return queue, wait_for, fields, is_blocking


def _svm_unmap(queue: Any, svm: Any, wait_for: Any = None) -> Command:
    return queue, wait_for, b'"clEnqueueSVMUnmap","pointer":%d' % svm.svm_ptr, False
