"""Describing kernels from their source, without the hardware."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from math import prod
from pathlib import Path
from typing import Any

from wavecast.describing.compiling import Resources, compile_kernels, split_options
from wavecast.describing.tools import Compiler, find_compiler
from wavecast.models.engine.residency import Occupancy, occupancy_of
from wavecast.models.hardware.chips import required_chip
from wavecast.models.hardware.machine import Machine, load_machine
from wavecast.traces.base.contents import read_text
from wavecast.traces.base.errors import InputError
from wavecast.traces.base.files import PathLike

__all__ = ["KernelDescription", "NextLevel", "describe"]

CHIPS = ("tahiti", "pitcairn", "hawaii", "kaveri")
DEFAULT_GROUP_SIZE = 256
CAVEAT = "The counts are LLVM's. AMD's own compiler may allocate differently."


@dataclass(frozen=True)
class NextLevel:
    """The next level of occupancy, and the smallest change to the kernel that reaches it."""

    waves_per_cu: int
    needs: dict[str, int]
    """Upper limits on `vgprs`, `sgprs` and `lds_bytes`, or else a new `group_size`."""


@dataclass(frozen=True)
class KernelDescription:
    """One kernel on one device."""

    name: str
    device: str
    chip: str
    """The processor for which LLVM compiled."""
    resources: Resources
    group_size: int
    lds_bytes: int
    """LDS per work-group, including the memory passed to `local` arguments."""
    occupancy: Occupancy
    wave_slots: int
    next_level: NextLevel | None
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        own = asdict(self)
        return {**own.pop("resources"), **own, "occupancy": self.occupancy._asdict()}


def describe(
    path: PathLike,
    devices: Sequence[Machine | PathLike] | Machine | PathLike = CHIPS,
    options: str | Sequence[str] = (),
    *,
    group_size: int | None = None,
    local_bytes: int = 0,
) -> list[KernelDescription]:
    """Compile an OpenCL C file for each device, and return each kernel's needs and occupancy.

    *options* are OpenCL's build options. *group_size* is for kernels that require none, and
    *local_bytes* is the total size of a kernel's `local` arguments.
    """
    if group_size is not None and group_size < 1:
        raise InputError(f"the group size must be 1 or more, not {group_size}")
    if local_bytes < 0:
        raise InputError(f"the local bytes must be 0 or more, not {local_bytes}")
    source = read_text(path)
    words = split_options(options) if isinstance(options, str) else options
    build, found = [f"-I{Path(path).absolute().parent}", *words], []
    several = isinstance(devices, Sequence) and not isinstance(devices, str)
    for machine in map(load_machine, devices if several else [devices]):  # type: ignore[arg-type]
        chip = required_chip(machine)
        kernels = compile_kernels(source, build, chip, str(path))
        if not kernels:
            raise InputError(f"{path}: no kernel is defined (with these build options)")
        compiler = find_compiler()
        found += [
            _described(name, resources, machine, compiler, chip, group_size, local_bytes)
            for name, resources in kernels.items()
        ]
    return sorted(found, key=lambda kernel: kernel.name)


def _described(
    name: str,
    resources: Resources,
    machine: Machine,
    compiler: Compiler,
    chip: str,
    group_size: int | None,
    local_bytes: int,
) -> KernelDescription:
    device, required = machine.device.values, resources.required_group_size
    size = prod(required) if required else group_size or DEFAULT_GROUP_SIZE
    takes_local = any(argument.space == "local" for argument in resources.arguments)
    lds_bytes = resources.lds_bytes + local_bytes * takes_local
    needs = {"vgprs": resources.vgprs, "sgprs": resources.sgprs, "lds_bytes": lds_bytes}
    fit = occupancy_of(device, size, **needs)
    launch = {**needs, "group_size": size}
    level: NextLevel | None
    if size > device.max_group_size:
        fit = Occupancy(0, 0, "group size")
        level = _level(machine, launch, group_size=device.max_group_size)
    elif lds_bytes > device.max_lds_bytes:
        fit = Occupancy(0, 0, "local memory")
        level = _level(machine, launch, lds_bytes=device.max_lds_bytes)
    else:
        level = _next_level(machine, fit, launch, bool(required))
    notes = {
        "It cannot be launched like this.": not fit.groups_per_cu,
        "It requires its group size, so the one given is not used.": group_size not in (None, size),
        "Its local arguments are taken as empty; give their size with --local-bytes.": (
            takes_local and not local_bytes
        ),
        "It keeps private arrays or spilled registers in scratch memory, which is DRAM.": (
            resources.scratch_bytes and not resources.missing_functions
        ),
        f"Its counts are a guess, as it calls {', '.join(resources.missing_functions)}, "
        "which neither the source nor libclc defines.": resources.missing_functions,
    }
    applying = [note for note, applies in notes.items() if applies]
    return KernelDescription(
        name,
        machine.name,
        compiler.processor_for(chip),
        resources,
        size,
        lds_bytes,
        fit,
        device.waves_per_cu,
        level,
        tuple(filter(None, [*applying, compiler.stand_in_note(chip)])),
    )


def _level(machine: Machine, launch: dict[str, int], **changes: int) -> NextLevel:
    return NextLevel(occupancy_of(machine.device.values, **launch | changes).waves_per_cu, changes)


def _next_level(
    machine: Machine, fit: Occupancy, launch: dict[str, int], size_is_fixed: bool
) -> NextLevel | None:
    device, size = machine.device.values, launch["group_size"]
    # If the kernel would fit no better without registers or LDS, only its group size can help.
    if occupancy_of(device, size).groups_per_cu == fit.groups_per_cu:
        sizes = () if size_is_fixed else range(device.max_group_size, 0, -device.wave_size)
        levels = [_level(machine, launch, group_size=other) for other in sizes]
        best = max(levels, key=lambda level: level.waves_per_cu, default=None)
        return best if best and best.waves_per_cu > fit.waves_per_cu else None

    def is_too_much(key: str) -> Callable[[int], bool]:
        return lambda n: occupancy_of(device, size, **{key: n}).groups_per_cu <= fit.groups_per_cu

    # Several resources may set the same limit, and then all must shrink.
    changes = {
        key: bisect_left(range(launch[key]), True, key=is_too_much(key)) - 1
        for key in ("vgprs", "sgprs", "lds_bytes")
        if is_too_much(key)(launch[key])
    }
    return _level(machine, launch, **changes) if min(changes.values()) >= 0 else None
