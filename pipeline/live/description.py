"""What can be said of an OpenCL device without running anything on it."""

from dataclasses import replace
from typing import Any

from wavecast.live.devices import opencl
from wavecast.models.machine import SETTING_KEYS, Machine, find_preset, load_machine

QUERIED = "queried: the OpenCL driver"


def is_cpu(device: Any) -> bool:
    return bool(device.type & opencl().device_type.CPU)


def describe(device: Any, base: Machine | None = None) -> Machine:
    """Return *base*, or the preset of that name or else the nearest, with what the device says."""
    base = base or find_preset(device.name) or _nearest(device)
    queried = {
        "device.compute_units": device.max_compute_units,
        "device.clock_mhz": device.max_clock_frequency,
        "device.max_group_size": device.max_work_group_size,
        "device.max_lds_bytes": device.local_mem_size,
        "device.memory_bytes": device.global_mem_size,
    }
    # Virtual machines report a clock of 0.
    known = {key: value for key, value in queried.items() if value}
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
    lanes, cores = max(device.native_vector_width_float, 1), device.max_compute_units
    shape = {
        "simds_per_cu": 1,
        "simd_lanes": lanes,
        "wave_size": lanes,
        "waves_per_cu": min(-(-device.max_work_group_size // lanes), 4096),
        "groups_per_cu": 1,
        "single_wave_groups_per_cu": 1,
        # Registers spill to the stack, so they never limit a launch.
        "vgprs_per_simd": 2**30,
        "sgprs_per_simd": 2**30,
        "f64_rate": 0.5,
        "memory_gb_s": 20,
        "wave_bytes_per_cycle": 4,
        "memory_knee": 0,
        "compute_rings": cores,
        "dma_engines": cores,
        "profiling_blocks_dma": False,
    }
    # The host's memory is the device's, so there is nothing to pin.
    return {f"device.{key}": value for key, value in shape.items()} | {"runtime.pin_piece_bytes": 0}
