"""Finding LLVM's `-mcpu` for a device: its `llvm_target`, or else the chip in its name."""

import re

from wavecast.models.hardware.machine import Machine, load_machine
from wavecast.models.hardware.origins import OriginKind
from wavecast.models.hardware.settings import PROCESSORS
from wavecast.traces.base.errors import InputError, quote

TARGET_KEY = "device.llvm_target"
OTHER_NAMES = {
    "capeverde": "verde",
    "spectre": "kaveri",
    "kalindi": "kabini",
    "grenada": "hawaii",
    "ellesmere": "polaris10",
    "baffin": "polaris11",
    "polaris": "polaris10",
    "gfx803": "fiji",
    "vega": "gfx900",
    "vega10": "gfx900",
    "vega20": "gfx906",
}
_ANOTHER_CHIP = re.compile(
    r"gfx\d\w+|(navi|vega|polaris|rdna|cdna)\d*|cypress|cayman|barts|nvidia|geforce"
)
# A device that changes one of these settings is no longer the chip of the preset that it extends.
_DESIGN = ("is_cpu", "wave_size", "simd_lanes", "sgprs_per_simd", "sgpr_granule", "vgpr_granule")


def chip_of(machine: Machine) -> str | None:
    """Return LLVM's name for *machine*'s chip, or None if that is not known."""
    try:
        return required_chip(machine)
    except InputError:
        return None


def required_chip(machine: Machine) -> str:
    """Return the chip that the device states, else the one in its name, else its preset's."""
    device, base = machine.device.values, machine.device.values.llvm_target
    named = _chips_in(machine.name, *machine.aliases)
    if device.is_cpu or (device.wave_size, device.simd_lanes) != (64, 16):
        raise InputError(f"cannot compile for {quote(machine.name)}: it is not a GCN GPU")
    if base and (base in named or not _is_inherited(machine)):
        return base
    if unknown := named - set(PROCESSORS):
        raise _refusal(machine, f"{min(unknown)} is not a chip that wavecast compiles for")
    if len(named) > 1:
        raise _refusal(machine, f"it names both {' and '.join(sorted(named))}")
    if named:
        return named.pop()
    if base is None:
        raise _refusal(machine, "it neither names a GCN chip nor extends one")
    if difference := _difference(machine, base):
        raise _refusal(machine, f"it extends {base}, but {difference}")
    return base


def _is_inherited(machine: Machine) -> bool:
    """Return whether the target is only that of a preset, which a file extends or borrows from."""
    return machine.origin_of(TARGET_KEY).kind in (OriginKind.DEFINED, OriginKind.BORROWED)


def _chips_in(*names: str) -> set[str]:
    words = {word for name in names for word in re.findall(r"[a-z0-9]+", name.lower())}
    chips = {OTHER_NAMES.get(word, word) for word in words}
    return {chip for chip in chips if chip in PROCESSORS or _ANOTHER_CHIP.fullmatch(chip)}


def _difference(machine: Machine, base: str) -> str | None:
    """Return why *machine* is not the chip *base*, or None if nothing says so."""
    if machine.origin_of("device.vgpr_granule").kind is OriginKind.BORROWED:
        return "only borrows its settings"  # As `calibrate --live` does for an unknown device.
    preset = load_machine(base)
    differing = [
        key for key in _DESIGN if machine.get(f"device.{key}") != preset.get(f"device.{key}")
    ]
    return f"has another {differing[0]}" if differing else None


def _refusal(machine: Machine, cause: str) -> InputError:
    return InputError(
        f"cannot compile for {quote(machine.name)}: {cause}. "
        f"A device file's `llvm_target` may be one of {', '.join(PROCESSORS)}"
    )
