"""Predict how an OpenCL program runs on AMD's GCN GPUs, without the GPU."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wavecast.advice import advise
    from wavecast.calibration import calibrate
    from wavecast.comparison import Comparison, compare, gate
    from wavecast.describing import describe
    from wavecast.live import calibrate_live, measure
    from wavecast.models.edits import edit
    from wavecast.models.hardware.machine import Machine, load_machine
    from wavecast.prediction import Prediction, predict
    from wavecast.reports import plot, report
    from wavecast.sweeps.results import Results, load_results
    from wavecast.sweeps.run import sweep
    from wavecast.traces.annotations import annotate
    from wavecast.traces.base.errors import InputError, SweepError
    from wavecast.traces.reading import read_trace
    from wavecast.traces.recorder import record
    from wavecast.traces.table.trace import Trace
    from wavecast.traces.workloads import workload

__version__ = "0.1.0"

__all__ = [
    "Comparison",
    "InputError",
    "Machine",
    "Prediction",
    "Results",
    "SweepError",
    "Trace",
    "advise",
    "annotate",
    "calibrate",
    "calibrate_live",
    "compare",
    "describe",
    "edit",
    "gate",
    "load_machine",
    "load_results",
    "measure",
    "plot",
    "predict",
    "read_trace",
    "record",
    "report",
    "sweep",
    "workload",
]

# Names are imported on first use, so that the command line starts without NumPy or Dask.
_HOMES = {
    "Comparison": "comparison",
    "InputError": "traces.base.errors",
    "Machine": "models.hardware.machine",
    "Prediction": "prediction",
    "Results": "sweeps.results",
    "SweepError": "traces.base.errors",
    "Trace": "traces.table.trace",
    "advise": "advice",
    "annotate": "traces.annotations",
    "calibrate": "calibration",
    "calibrate_live": "live",
    "compare": "comparison",
    "describe": "describing",
    "edit": "models.edits",
    "gate": "comparison",
    "load_machine": "models.hardware.machine",
    "load_results": "sweeps.results",
    "measure": "live",
    "plot": "reports",
    "predict": "prediction",
    "read_trace": "traces.reading",
    "record": "traces.recorder",
    "report": "reports",
    "sweep": "sweeps.run",
    "workload": "traces.workloads",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'wavecast' has no attribute {name!r}")
    return getattr(import_module(f"wavecast.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
