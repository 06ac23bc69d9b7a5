"""Recording a block of this process, by attaching the layer to the drivers that it has loaded."""

import ctypes
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from operator import methodcaller

from wavecast.traces.base.errors import InputError
from wavecast.traces.capture.opencl import HOW_TO_GET_ONE, opencl
from wavecast.traces.recorder.library import LayerFiles, layer_library
from wavecast.traces.recorder.python_threads import replaced, watching_threads
from wavecast.traces.recorder.regions import marking_regions

_MOST_PLATFORMS = 32
_starting = threading.Lock()


@contextmanager
def attached(files: LayerFiles) -> Iterator[None]:
    """Journal every OpenCL call of this process, then leave the drivers as they were."""
    layer, handles = ctypes.CDLL(str(layer_library())), platforms()
    layer.wavecast_is_recording.restype = layer.wavecast_attach.restype = ctypes.c_bool
    if not handles:
        raise InputError(f"there is no OpenCL device; {HOW_TO_GET_ONE}")
    listed = (ctypes.c_void_p * len(handles))(*handles)
    paths = [path and os.fsencode(path.absolute()) for path in files]
    with ExitStack() as recording:
        with _starting:
            if layer.wavecast_is_recording():
                raise InputError(
                    "a recording is already running, and there can be only one at a time"
                )
            recording.callback(layer.wavecast_stop)
            if not layer.wavecast_attach(listed, len(handles), *paths):
                raise InputError(f"{files.journal}: the recording cannot start; is the disk full?")
        recording.enter_context(watching_threads(layer))
        recording.enter_context(marking_regions(layer))
        if find_spec("pyopencl"):
            recording.enter_context(_past_pyopencls_caches())
        yield


@contextmanager
def _past_pyopencls_caches() -> Iterator[None]:
    """Make pyopencl ask the driver, and so the layer, where it would use what it has kept."""
    from pyopencl import Device, characterize, device_info

    with ExitStack() as changes:
        # A program built from its cache of binaries shows neither `const` nor its source.
        changes.enter_context(replaced(characterize, "has_src_build_cache", lambda _: True))
        # These would keep the real device's answers inside the block, or another's after it.
        for name in ("max_compute_units", "max_work_group_size"):
            ask = methodcaller("get_info", getattr(device_info, name.upper()))
            changes.enter_context(replaced(Device, name, property(ask)))
        yield


def platforms() -> list[int]:
    """Return the handles of the platforms that pyopencl's loader or the system's has."""
    handles = (ctypes.c_void_p * _MOST_PLATFORMS)()
    with suppress(OSError):
        ctypes.CDLL("libOpenCL.so.1").clGetPlatformIDs(len(handles), handles, None)
    found = [handle for handle in handles if handle]
    if find_spec("pyopencl"):
        with suppress(opencl().Error):  # The loader reports an empty list as an error.
            found = [platform.int_ptr for platform in opencl().get_platforms()] + found
    return found
