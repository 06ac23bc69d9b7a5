"""A device file from micro-benchmarks on the device itself."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from wavecast.calibration.device_file import check_output, write_device
from wavecast.live.probes import Probes
from wavecast.live.rig import Rig
from wavecast.models.hardware.machine import SETTING_KEYS, Machine, load_machine
from wavecast.traces.base.files import PathLike


@dataclass(frozen=True)
class LiveCalibration:
    device: str
    machine: Machine
    measured: dict[str, Any]
    transfers: list[dict[str, Any]]
    """Transfers' times on an idle device, by direction, kind of host memory and size."""

    @property
    def base(self) -> Machine:
        return load_machine(self.machine.device.files[-1])

    @property
    def assumed(self) -> list[str]:
        return [key for key in SETTING_KEYS if self.machine.is_assumed(key)]

    def save(self, path: PathLike) -> None:
        """Write a device file that extends the base."""
        check_output(path, self.machine.files)
        write_device(self.machine, path, f"{self.device}, calibrated live", [self.device])

    def to_dict(self) -> dict[str, Any]:
        """Return the result, as `--json` prints it."""
        return {
            "device": self.device,
            "base": self.base.name,
            "measured": self.measured,
            "assumed": self.assumed,
            "transfers": self.transfers,
        }


def calibrate_live(
    base: Machine | PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    out: PathLike | None = None,
    opencl: str | None = None,
    quick: bool = False,
) -> LiveCalibration:
    """Measure an OpenCL device's rates and overheads. *quick* is rougher, and takes seconds.

    What is not measured comes from *base*, by default the nearest preset. *overrides* are kept as
    they are, *out* is the device file to write, and *opencl* chooses as PYOPENCL_CTX does.
    """
    given = None if base is None else load_machine(base)
    if out is not None:
        check_output(out, given.files if given else ())
    rig, fixed = Rig(opencl, given), overrides or {}
    machine = rig.machine = rig.machine.overridden(fixed, "assumed: set for the calibration")
    probes = Probes(rig, 3, 2**22, 2_000_000) if quick else Probes(rig, 9, 2**26, 20_000_000)
    measured = {}
    with rig.blamed():
        for key, value, how in probes.all():
            if key not in fixed:
                measured[key] = value if isinstance(value, int) else float(f"{value:.4g}")
                machine = machine.overridden({key: measured[key]}, f"measured: {how}")
    result = LiveCalibration(rig.name, machine, measured, probes.transfers)
    if out is not None:
        result.save(out)
    return result
