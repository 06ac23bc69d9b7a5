"""How many work-groups of a kernel fit on a compute unit. Negative counts mean unknown."""

from wavecast.models.compiled.compiler import ceil, compiled, floor
from wavecast.models.compiled.records import Numbers

UNLIMITED = 1e9
VCC_REGISTERS = 2


@compiled
def round_up(value: float, granule: float) -> float:
    return ceil(value / granule) * granule


@compiled
def groups_by_slots(waves: float, hw: Numbers) -> float:
    slots = hw.single_wave_groups_per_cu if waves == 1 else hw.groups_per_cu
    return min(floor(hw.waves_per_cu / waves), slots)


@compiled
def groups_by_vgprs(waves: float, vgprs: float, hw: Numbers) -> float:
    if vgprs < 0:
        return UNLIMITED
    per_simd = floor(hw.vgprs_per_simd / round_up(max(vgprs, 1.0), hw.vgpr_granule))
    return floor(hw.simds_per_cu * per_simd / waves)


@compiled
def groups_by_sgprs(waves: float, sgprs: float, hw: Numbers) -> float:
    if sgprs < 0:
        return UNLIMITED
    per_simd = floor(hw.sgprs_per_simd / round_up(sgprs + VCC_REGISTERS, hw.sgpr_granule))
    return floor(hw.simds_per_cu * per_simd / waves)


@compiled
def groups_by_lds(lds_bytes: float, hw: Numbers) -> float:
    if lds_bytes <= 0:
        return UNLIMITED
    return floor(hw.lds_per_cu_bytes / held_lds_bytes(lds_bytes, hw))


@compiled
def uses_lds(lds_bytes: float) -> bool:
    """NVIDIA's driver reports one byte for a kernel that has no local memory."""
    return lds_bytes > 1


@compiled
def held_lds_bytes(lds_bytes: float, hw: Numbers) -> float:
    return round_up(lds_bytes + hw.lds_reserved_bytes, hw.lds_granule_bytes)
