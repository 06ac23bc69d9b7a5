"""Measuring a trace on a real device."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wavecast.live.commands import Commands
from wavecast.live.fitting import fit
from wavecast.live.player import Player
from wavecast.live.rig import Rig
from wavecast.models.hardware.machine import Machine, find_preset, load_machine
from wavecast.models.replay.program import program_of
from wavecast.models.replay.retarget import with_source
from wavecast.traces.base.errors import InputError
from wavecast.traces.base.files import PathLike
from wavecast.traces.reading import TraceLike, read_trace
from wavecast.traces.table.ops import Op
from wavecast.traces.table.spans import measured_span
from wavecast.traces.table.trace import Trace, where_known

RUNS = 7
NOISY = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Measurement:
    """Several runs of a program. Passed in place of a trace, it stands for its median run."""

    device: str
    trace: Trace
    makespans_ns: tuple[int, ...]
    """Every run's makespan, in the order of the runs."""

    def __repr__(self) -> str:
        return f"<Measurement on {self.device!r}: {self.makespan_ns:,} ns>"

    @property
    def makespan_ns(self) -> int:
        return _makespan_ns(self.trace)

    @property
    def noise(self) -> float | None:
        """The slowest run minus the fastest, as a share of the median; None for a single run."""
        return _noise(self.makespans_ns, self.makespan_ns)

    @property
    def notes(self) -> tuple[str, ...]:
        return self.trace.metadata.notes

    def to_trace(self) -> Trace:
        return self.trace

    def save(self, path: PathLike) -> None:
        self.trace.save(path)

    def to_dict(self) -> dict[str, Any]:
        """Return the result, as `--json` prints it."""
        return {
            "device": self.device,
            "recorded_on": self.trace.recorded_on,
            "runs": len(self.makespans_ns),
            "makespan_ns": self.makespan_ns,
            "makespans_ns": list(self.makespans_ns),
            "noise": self.noise,
            "notes": list(self.notes),
        }


def measure(
    trace: TraceLike,
    runs: int = RUNS,
    *,
    opencl: str | None = None,
    device: Machine | PathLike | None = None,
) -> Measurement:
    """Run *trace* *runs* times on an OpenCL device, with stand-ins for its kernels.

    *opencl* chooses the device, as PYOPENCL_CTX does. *device* is its description, such as the file
    of a live calibration. A program that would deadlock, or does not fit, raises InputError.
    """
    if runs < 1:
        raise InputError(f"runs: {runs} is too few; at least 1 is needed")
    program, described = read_trace(trace), None if device is None else load_machine(device)
    return measure_on(Rig(opencl), program, runs, described)


def measure_on(rig: Rig, trace: Trace, runs: int, device: Machine | None = None) -> Measurement:
    """Measure on a device that is already open."""
    machine = device or rig.machine
    with rig.blamed():
        fitted = fit(program_of(trace), rig, machine)
        commands = Commands(rig, fitted)
        player = Player(rig, fitted.program, commands)
        # A warm-up run, for the driver's lazy initialisation and to raise the clocks.
        player.run()
        alone_ns = commands.alone_ns(runs)
        timelines = [player.run() for _ in range(runs)]
    makespans_ns = tuple(map(_makespan_ns, timelines))
    median = timelines[np.argsort(makespans_ns)[(runs - 1) // 2]]
    notes = [*trace.metadata.notes, *fitted.notes]
    if not commands.memory.by_name:
        notes.append("The named buffers do not all fit, so the commands of a queue shared two.")
    if device is None and find_preset(rig.name) is None:
        notes.append(f"No preset describes {rig.name}, so its rates are assumed.")
    if (noise := _noise(makespans_ns, _makespan_ns(median)) or 0) > NOISY:
        notes.append(f"The {runs} runs differed by {noise:.0%} of the median.")
    result = with_source(_with_times_alone(median, alone_ns), machine).with_metadata(
        device_type="cpu" if rig.is_cpu else "gpu", notes=tuple(dict.fromkeys(notes))
    )
    return Measurement(rig.name, result, makespans_ns)


def _with_times_alone(run: Trace, alone_ns: dict[int, int]) -> Trace:
    solo_ns, known = run.values("solo_ns").copy(), run.ops == Op.HOST
    solo_ns[list(alone_ns)], known[list(alone_ns)] = list(alone_ns.values()), True
    profiled = where_known(run.is_command, run.is_command)
    return run.with_columns(id=run.ids, solo_ns=where_known(solo_ns, known), profiled=profiled)


def _makespan_ns(run: Trace) -> int:
    span = measured_span(run)
    return span.length_ns if span else 0


def _noise(makespans_ns: tuple[int, ...], median_ns: int) -> float | None:
    spread_ns = max(makespans_ns) - min(makespans_ns)
    return spread_ns / max(median_ns, 1) if len(makespans_ns) > 1 else None
