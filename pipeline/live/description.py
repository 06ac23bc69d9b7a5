"""Describing an OpenCL device from its driver's queries, without running anything on it."""

from dataclasses import replace
from typing import Any

from wavecast.models.hardware.machine import (
    SETTING_KEYS,
    Machine,
    find_preset,
    load_machine,
    unknown_machine,
)
from wavecast.models.hardware.origins import OriginKind
from wavecast.traces.capture.opencl import MOST_UNITS, is_cpu, queried_facts

QUERIED = "queried: the OpenCL driver"


def describe(device: Any, base: Machine | None = None) -> Machine:
    """Put the queried values over *base*, or else over the device's preset or the nearest one."""
    base = base or find_preset(device.name) or _nearest(device)
    known = {f"device.{key}": value for key, value in queried_facts(device).items()}
    known["device.is_cpu"] = is_cpu(device)
    known["device.shares_host_memory"] = bool(device.host_unified_memory)
    if not device.double_fp_config:
        known["device.f64_rate"] = 0
    if device.local_mem_size > base.get("device.lds_per_cu_bytes"):
        known["device.lds_per_cu_bytes"] = device.local_mem_size
    return base.overridden(known, QUERIED)


def _nearest(device: Any) -> Machine:
    base = load_machine("h100" if "nvidia" in device.vendor.lower() else "hawaii")
    if is_cpu(device) or not device.vendor.startswith(("Advanced Micro", "AMD", "NVIDIA")):
        base = base.overridden({"runtime": "eager"})
    base = base.overridden({key: base.get(key) for key in SETTING_KEYS}, f"assumed: as {base.name}")
    if is_cpu(device):
        base = base.overridden(_cpu_shape(device), "assumed: a CPU, one work-group on each core")
    return replace(base, device=replace(base.device, name=device.name.strip()), aliases=())


def _cpu_shape(device: Any) -> dict[str, Any]:
    lanes, stand_in = max(device.native_vector_width_float, 1), unknown_machine(is_cpu=True)
    keys = [key for key in SETTING_KEYS if stand_in.origin_of(key).kind is OriginKind.ANY_CPU]
    return {key: stand_in.get(key) for key in keys} | {
        "device.simd_lanes": lanes,
        "device.wave_size": lanes,
        "device.waves_per_cu": min(-(-device.max_work_group_size // lanes), MOST_UNITS),
        "device.compute_rings": device.max_compute_units,
        "device.dma_engines": device.max_compute_units,
        "device.profiling_blocks_dma": False,
    }
