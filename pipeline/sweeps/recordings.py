"""Predicting the points of a folder that `tune` made. Each has a recording as its input."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from wavecast.models.hardware.machine import Machine
from wavecast.models.options import TraceOptions
from wavecast.models.replay.host import without_recording_machine
from wavecast.models.scenario import Recorded, Scenario, recorded_program, scenario_of
from wavecast.prediction import Prediction
from wavecast.sweeps.folder import Folder
from wavecast.sweeps.inputs import restored_machine, with_release_note
from wavecast.traces.readers.parquet import read_parquet
from wavecast.traces.table.schema import DEVICE_TIMES
from wavecast.traces.table.trace import Trace


def untimed_program(trace: Trace, options: TraceOptions) -> Recorded:
    """Return a recording's program without the device's and the driver's times.

    Those differ from run to run, and the difference would decide between similar variants.
    """
    program, source = recorded_program(trace.with_columns(**dict.fromkeys(DEVICE_TIMES)), options)
    return Recorded(without_recording_machine(program), source)


def keep_recording(folder: Folder, trace: Trace, name: str) -> None:
    with TemporaryDirectory(prefix="wavecast-") as scratch:
        path = Path(scratch, Path(name).name)
        trace.save(path)
        folder.write(path.read_bytes(), name)


def predict_recording(folder: Folder, row: Mapping[str, Any]) -> Prediction:
    """Return the prediction behind a row of `points`."""
    manifest = folder.manifest()
    chip = manifest["traces"][row["point"] % len(manifest["traces"])]
    machine, options = restored_machine(chip["device"]), TraceOptions.among(manifest["study"])
    scenario = _scenario(folder, row["recording"], machine, options)
    return Prediction.of(with_release_note(scenario, manifest))


def _scenario(folder: Folder, name: str, machine: Machine, options: TraceOptions) -> Scenario:
    with TemporaryDirectory(prefix="wavecast-") as scratch:
        path = Path(scratch, Path(name).name)
        with folder.blamed("read", name):
            folder.files.get_file(folder.path(name), str(path))
        return scenario_of(untimed_program(read_parquet(path), options), machine, options)
