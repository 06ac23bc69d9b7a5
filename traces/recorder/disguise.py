"""Answering a program's sizing queries as another device would."""

from collections.abc import Mapping
from typing import Any

import pyopencl as cl

from wavecast.traces.recorder.patches import Function, Patches

_DEVICE, _KERNEL = cl.device_info, cl.kernel_work_group_info


def disguise(patches: Patches, chip: Mapping[str, int]) -> None:
    """*chip* has the keys of a device file. Limits are never raised above the real device's."""
    answers = {
        "max_compute_units": lambda _: chip["compute_units"],
        "max_clock_frequency": lambda _: chip["clock_mhz"],
        "max_work_group_size": lambda real: min(real, chip["max_group_size"]),
        "max_work_item_sizes": lambda real: [min(n, chip["max_group_size"]) for n in real],
        "local_mem_size": lambda real: min(real, chip["max_lds_bytes"]),
        "global_mem_size": lambda real: min(real, chip["memory_bytes"]),
        "max_mem_alloc_size": lambda real: min(real, chip["memory_bytes"]),
    }
    by_key = {getattr(_DEVICE, name.upper()): answer for name, answer in answers.items()}
    by_kernel_key = {
        _KERNEL.WORK_GROUP_SIZE: answers["max_work_group_size"],
        _KERNEL.PREFERRED_WORK_GROUP_SIZE_MULTIPLE: lambda _: chip["wave_size"],
    }
    patches.attribute(cl.Device, "get_info", lambda real: _answering(real, by_key))
    patches.attribute(cl.Kernel, "get_work_group_info", lambda r: _answering(r, by_kernel_key))
    for name in answers:
        patches.attribute(cl.Device, name, lambda _, name=name: _property(name))  # type: ignore[misc]


def _answering(original: Function, answers: Mapping[Any, Function]) -> Function:
    def get_info(self: Any, param: int, *arguments: Any, **options: Any) -> Any:
        real = original(self, param, *arguments, **options)
        return answers[param](real) if param in answers else real

    return get_info


def _property(name: str) -> property:
    return property(lambda self: self.get_info(getattr(_DEVICE, name.upper())))
