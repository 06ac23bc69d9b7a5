"""Naming the parts of a Python program. Nothing heavy is imported unless it is being recorded."""

import os
from collections.abc import Callable, Iterator
from contextlib import ContextDecorator, contextmanager, suppress
from functools import cache
from typing import Any

Mark = Callable[[bytes, int], object]
"""The layer's `wavecast_mark`."""

_blocks: list[Mark] = []


class region(ContextDecorator):  # noqa: N801 - It is used as a function is.
    """Name the calls that this thread makes inside a `with` block, or a decorated function.

    A recording has the name in its `region` column. If nothing records, this does nothing.
    """

    def __init__(self, name: str) -> None:
        if not isinstance(name, str) or not name:
            from wavecast.traces.base.errors import InputError, quote

            raise InputError(f"a region needs a name, as in wc.region('solve'), not {quote(name)}")
        self._name = name

    def __enter__(self) -> None:
        self._mark(begins=True)

    def __exit__(self, *_: object) -> None:
        self._mark(begins=False)

    def _mark(self, begins: bool) -> None:
        if mark := _blocks[-1] if _blocks else _mark_of_process():
            mark(self._name.encode(errors="replace"), begins)


@contextmanager
def marking_regions(layer: Any) -> Iterator[None]:
    """Send regions to a layer that was attached to this process."""
    _blocks.append(layer.wavecast_mark)
    try:
        yield
    finally:
        _blocks.pop()


@cache
def _mark_of_process() -> Mark | None:
    """Return the layer's function if `wavecast record` started this process."""
    paths = os.environ.get("OPENCL_LAYERS", "").split(":")
    ours = [path for path in paths if path.rpartition("/")[2].startswith("wavecast-")]
    if not ours:
        return None
    import ctypes
    from importlib.util import find_spec

    # A loader starts its layers at the first OpenCL call, and a region may come before that.
    with suppress(Exception):  # If there is no platform, the program will find that out itself.
        if find_spec("pyopencl"):
            import pyopencl

            pyopencl.get_platforms()
        else:
            ctypes.CDLL("libOpenCL.so.1").clGetPlatformIDs(0, None, ctypes.byref(ctypes.c_uint()))
    return ctypes.CDLL(ours[-1]).wavecast_mark
