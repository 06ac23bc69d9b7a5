"""Importing the optional pyopencl, and querying a device's properties."""

from importlib.util import find_spec
from typing import Any

from wavecast.traces.base.errors import InputError

HOW_TO_GET_ONE = (
    "install the OpenCL driver of your GPU's vendor or, for a CPU device, PoCL "
    "(`apt install pocl-opencl-icd`, or `pip install 'pyopencl[pocl]'`)"
)
MOST_UNITS = 4096


def require_pyopencl() -> None:
    if find_spec("pyopencl") is None:
        raise InputError(f"this needs pyopencl: run `pip install pyopencl`, and {HOW_TO_GET_ONE}")


def opencl() -> Any:
    require_pyopencl()
    import pyopencl

    return pyopencl


def is_cpu(device: Any) -> bool:
    return bool(device.type & opencl().device_type.CPU)


def queried_facts(device: Any) -> dict[str, int]:
    """Return a pyopencl device's numbers by the keys of a device file."""
    return device_facts(
        device.max_compute_units,
        device.max_clock_frequency,
        device.global_mem_size,
        device.max_work_group_size,
        device.local_mem_size,
    )


def device_facts(
    units: int, clock_mhz: int, memory_bytes: int, group_size: int, lds_bytes: int
) -> dict[str, int]:
    facts = {
        "compute_units": min(units, MOST_UNITS),
        "clock_mhz": clock_mhz,
        "memory_bytes": memory_bytes,
        "max_group_size": group_size,
        "max_lds_bytes": lds_bytes,
    }
    # Virtual machines report a clock of 0.
    return {key: value for key, value in facts.items() if value > 0}
