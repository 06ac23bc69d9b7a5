"""Recording a pyopencl program.

    patches, hooks, enqueues -> recorder -> writer -> journal -> the builder

Nothing heavy is imported here: a recorded script must be the first to import NumPy and pyopencl.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from wavecast.traces.base.errors import InputError
from wavecast.traces.capture.opencl import require_pyopencl
from wavecast.traces.recorder.writer import HEADER

if TYPE_CHECKING:
    from wavecast.traces.base.files import PathLike
    from wavecast.traces.table.trace import Trace


class Recording:
    """The calls made inside a `with record()` block."""

    def __init__(self) -> None:
        self.journal = bytearray(HEADER)
        self.ended = False

    @cached_property
    def trace(self) -> Trace:
        return self.to_trace()

    def to_trace(self, device: str | None = None) -> Trace:
        """Return the trace. If several devices were used, *device* names one."""
        from wavecast.traces.recorder.journal import parse

        if not self.ended:
            raise InputError("the recording has a trace once its `with` block has ended")
        return parse(self.journal, "recording", device)

    def save(self, path: PathLike) -> None:
        self.trace.save(path)


@contextmanager
def record() -> Iterator[Recording]:
    """Record the pyopencl calls that any thread makes inside the block, even if it raises."""
    require_pyopencl()
    from wavecast.traces.recorder.hooks import intercepting

    recording = Recording()
    try:
        with intercepting(recording.journal.extend):
            yield recording
    finally:
        recording.ended = True
