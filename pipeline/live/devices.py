"""Choosing an OpenCL device that works."""

from __future__ import annotations

import os
import warnings
from functools import cache
from typing import Any

from wavecast.traces.base.errors import InputError, quote
from wavecast.traces.capture.opencl import HOW_TO_GET_ONE, opencl


def choose_device(choice: str | None = None) -> tuple[str, Any]:
    """Return the `PLATFORM:DEVICE` numbers of a device that can build a kernel, and the device.

    *choice*, or else PYOPENCL_CTX, is in pyopencl's form: numbers or parts of names. GPUs go first.
    """
    cl, choice = opencl(), choice or os.environ.get("PYOPENCL_CTX", "")
    devices = _all_devices(cl)
    if not devices:
        raise InputError(f"there is no OpenCL device; {HOW_TO_GET_ONE}")
    chosen = [place for place, device in devices.items() if _matches(choice, place, device)]
    if not chosen:
        raise InputError(f"no OpenCL device matches {quote(choice)}; there are {_listed(devices)}")
    for place in sorted(chosen, key=lambda each: not devices[each].type & cl.device_type.GPU):
        if _can_build(cl, devices[place]):
            return place, devices[place]
    failed = _listed({place: devices[place] for place in chosen})
    raise InputError(f"an empty kernel does not build on {failed}; {HOW_TO_GET_ONE}")


def _all_devices(cl: Any) -> dict[str, Any]:
    try:
        platforms = cl.get_platforms()
    except cl.Error:  # The loader reports an empty list as an error.
        return {}
    return {
        f"{first}:{second}": device
        for first, platform in enumerate(platforms)
        for second, device in enumerate(platform.get_devices())
    }


def _matches(choice: str, place: str, device: Any) -> bool:
    parts = (part.strip().lower() for part in choice.split(":", 1))
    names = (device.platform.name, device.name)
    return all(
        part == number if part.isdigit() else part in name.lower()
        for part, number, name in zip(parts, place.split(":"), names, strict=False)
    )


def _listed(devices: dict[str, Any]) -> str:
    return ", ".join(f"{place} ({device.name.strip()})" for place, device in devices.items())


@cache
def context_of(device: Any) -> Any:
    """Return the one context that all measurements on *device* share; making one is slow."""
    return opencl().Context([device])


def build(context: Any, source: str, options: list[str] | None = None) -> Any:
    """Return a built program. Some compilers always write a log, so that is no warning."""
    cl = opencl()
    with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
        return cl.Program(context, source).build(options or [], cache_dir=False)


def _can_build(cl: Any, device: Any) -> bool:
    try:
        build(context_of(device), "kernel void nothing() {}")
    except cl.Error:
        return False
    return True
