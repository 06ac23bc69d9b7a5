"""Giving a clCloneKernel copy the arguments of its source, which the layer does not name.

The source is one of the live kernels that have the copy's name. The copy inherits each argument
on which they agree, and must set the others itself before its first launch.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from wavecast.traces.importers.intercept_fields import LAUNCHES, Fields
from wavecast.traces.importers.intercept_files import HostCall

_SETTERS = ("clSetKernelArg", "clSetKernelExecInfo")
_VALUE = ("function", "index", "flags", "buffer", "pointer", "local_argument_bytes")

Slot = int | str | None
"""An argument's index, or the parameter of clSetKernelExecInfo."""


@dataclass
class _Kernel:
    name: str = ""
    references: int = 1
    settings: dict[Slot, Fields | None] = field(default_factory=dict)
    """What each slot was last set to, or None if that is unknown."""
    cloned_at: int | None = None
    inherited: list[Fields] = field(default_factory=list)
    is_known: bool | None = None
    """Of a copy: whether all its arguments were known at its first launch."""


def with_inherited_arguments(
    calls: Sequence[HostCall], rows: list[Fields]
) -> tuple[list[Fields], int]:
    """Return *rows* with calls that set what copies inherit, and how many launches stay unknown."""
    if not any(call.function == "clCloneKernel" for call in calls):
        return rows, 0
    live: dict[int, _Kernel] = {}
    added: dict[int, list[Fields]] = {}
    unknown = 0
    for index, (row, kernel) in enumerate(zip(rows, _kernels_used(calls, rows), strict=True)):
        if kernel is None:
            continue
        if kernel.cloned_at == index:
            _inherit(kernel, [each for each in live.values() if each.name == kernel.name])
        if row["function"] in LAUNCHES and kernel.cloned_at is not None:
            if kernel.is_known is None:
                kernel.is_known = bool(kernel.settings) and all(kernel.settings.values())
                if kernel.is_known:
                    added[kernel.cloned_at] = _as_created(rows[kernel.cloned_at], kernel)
            unknown += not kernel.is_known
        _apply(row, kernel)
        live[row["kernel"]] = kernel
        if kernel.references <= 0:
            del live[row["kernel"]]
    return [each for at, row in enumerate(rows) for each in (row, *added.get(at, ()))], unknown


def _kernels_used(calls: Sequence[HostCall], rows: list[Fields]) -> list[_Kernel | None]:
    """Return the kernel of each call. The log shows its name only when it is used."""
    by_handle: dict[int, _Kernel] = {}
    kernels: list[_Kernel | None] = []
    for index, (call, row) in enumerate(zip(calls, rows, strict=True)):
        if "kernel" not in row:
            kernels.append(None)
            continue
        if call.function == "clCloneKernel":
            by_handle[row["kernel"]] = _Kernel(cloned_at=index)
        elif call.function == "clCreateKernel" or row["kernel"] not in by_handle:
            by_handle[row["kernel"]] = _Kernel()
        kernel = by_handle[row["kernel"]]
        kernel.name = kernel.name or call.tag
        kernels.append(kernel)
    return kernels


def _inherit(copy: _Kernel, sources: list[_Kernel]) -> None:
    for source in sources:
        for slot, value in source.settings.items():
            if copy.settings.setdefault(slot, value) != value:
                copy.settings[slot] = None
    copy.inherited = [value for value in copy.settings.values() if value]


def _apply(row: Fields, kernel: _Kernel) -> None:
    function = row["function"]
    kernel.references += (function == "clRetainKernel") - (function == "clReleaseKernel")
    if function.startswith(_SETTERS):
        slot = row.get("index", row.get("flags"))
        kernel.settings[slot] = {key: row[key] for key in _VALUE if key in row}


def _as_created(cloning: Fields, copy: _Kernel) -> list[Fields]:
    """Return calls, which take no time, that make the copy as a new kernel and set it up."""
    instant = cloning | {"call_end_ns": cloning.get("call_start_ns")}
    return [instant | each for each in ({"function": "clCreateKernel"}, *copy.inherited)]
