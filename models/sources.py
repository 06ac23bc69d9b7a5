"""Durations belong to a device: finding the one on which a trace's hold."""

from dataclasses import replace
from pathlib import Path

from wavecast.models.machine import Machine, find_preset, load_machine
from wavecast.traces.documents import Place
from wavecast.traces.errors import InputError
from wavecast.traces.files import PathLike
from wavecast.traces.ops import LAST_TRANSFER
from wavecast.traces.table import Trace


def has_durations(trace: Trace) -> bool:
    """Return whether any command has a measured time alone."""
    return bool((trace.known("solo_ns") & (trace.ops <= LAST_TRANSFER)).any())


def recorded_machine(
    trace: Trace, recorded_on: Machine | PathLike | None = None, folder: Path = Path()
) -> Machine | None:
    """Return the device that the trace names, else *recorded_on*, else None."""
    given = None if recorded_on is None else load_machine(recorded_on, folder)
    return trace.remember("source", lambda: _named_machine(trace)) if trace.recorded_on else given


def _named_machine(trace: Trace) -> Machine:
    metadata, name = trace.metadata, str(trace.recorded_on)
    facts = {f"device.{key}": value for key, value in metadata.device.items()}
    facts |= {f"runtime.{key}": value for key, value in metadata.runtime.items()}
    with Place(f"{trace.origin.name}, recorded_on").blamed():
        base = find_preset(name)
        if base is None and not facts:
            return load_machine(name, Path(trace.origin.name).parent)
        if base is None:
            base = load_machine("tahiti")
            base = replace(base, device=replace(base.device, name=name, summary=""))
        return base.overridden(facts, "stored in the trace")


def with_source(trace: Trace, machine: Machine) -> Trace:
    """Return the trace marked as holding on *machine*, whether that is a preset or not."""
    return trace.with_metadata(
        recorded_on=machine.name,
        device=machine.device.values.model_dump(),
        runtime=machine.runtime.values.model_dump(),
    )


def no_source_error(trace: Trace) -> InputError:
    return InputError(
        f"{trace.origin.name} has durations but does not say on which device they were measured; "
        "give recorded_on"
    )
