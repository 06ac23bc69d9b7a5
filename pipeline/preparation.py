"""From whatever the user gave to a program and the machines that it runs on and came from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from wavecast.models.analysis.provenance import with_sizing_note
from wavecast.models.hardware.machine import Machine, load_machine, preset_names
from wavecast.models.replay.program import program_of
from wavecast.models.replay.retarget import (
    carried,
    has_durations,
    recorded_machine,
    source_for,
)
from wavecast.models.replay.windows import windowed
from wavecast.traces.base.errors import InputError
from wavecast.traces.base.files import PathLike
from wavecast.traces.reading import TraceLike, read_trace
from wavecast.traces.table.trace import Trace


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to take a trace."""

    recorded_on: Machine | PathLike | None = None
    annotations: Mapping[str, Any] | PathLike | None = None
    kernels: PathLike | None = None
    """A folder with the kernels' sources."""
    window: str | None = None

    def program(
        self, given: TraceLike, only: Machine | None = None
    ) -> tuple[Trace, Machine | None]:
        """Return the program, and the device on which its durations hold if that is known.

        If nothing else says, they hold on the *only* device being predicted.
        """
        trace = read_trace(given)
        if self.kernels is not None:
            from wavecast.describing.folders import describe_from_sources

            trace = describe_from_sources(trace, self.kernels, self.annotations, only)
        elif self.annotations is not None:
            from wavecast.traces.annotations import annotate

            trace = annotate(trace, self.annotations)
        stated = None if self.recorded_on is None else load_machine(self.recorded_on)
        source = recorded_machine(trace, stated)
        program = program_of(trace, source_for(source, only) if only else source)
        if source is None and only and has_durations(program):
            note = f"The trace names no device, so its durations are taken to hold on {only.name}."
            program = program.with_notes(note)
        elif source and stated and source.name != stated.name:
            note = f"The trace says that it was recorded on {source.name}, so that is used."
            program = program.with_notes(note)
        return windowed(program, self.window), recorded_machine(program, stated) or only


class Prepared(NamedTuple):
    program: Trace
    machine: Machine
    source: Machine


def prepare(
    trace: TraceLike,
    device: Machine | PathLike | None,
    overrides: Mapping[str, Any] | None,
    reading: Reading,
    rescale_cpu: bool = False,
) -> Prepared:
    target = None if device is None else load_machine(device)
    program, recorded = reading.program(trace, target)
    base = target or recorded
    if base is None:
        raise InputError(
            f"{program.origin.name} names no device, so say which one to predict: "
            f"{', '.join(preset_names('devices'))} or a device file"
        )
    source = source_for(recorded, base)
    program = with_sizing_note(program, source, base)
    return Prepared(
        carried(program, source, base, rescale_cpu), base.overridden(overrides or {}), source
    )
