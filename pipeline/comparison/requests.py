"""How to predict what a comparison or a report is given."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypedDict

import numpy as np

from wavecast.comparison.inputs import Runs, runs_in
from wavecast.comparison.sides import Run
from wavecast.models.hardware.machine import Machine
from wavecast.models.replay.windows import windowed
from wavecast.prediction import Prediction, predict
from wavecast.traces.base.files import PathLike
from wavecast.traces.reading import TraceLike, read_trace


class Options(TypedDict, total=False):
    """The keywords that `compare`, `gate`, `report` and `plot` share with `predict`."""

    overrides: Mapping[str, Any] | None
    recorded_on: Machine | PathLike | None
    annotations: Mapping[str, Any] | PathLike | None
    kernels: PathLike | None
    window: str | None
    rescale_cpu: bool


@dataclass(frozen=True)
class Request:
    device: Machine | PathLike | None = None
    overrides: Mapping[str, Any] | None = None
    recorded_on: Machine | PathLike | None = None
    annotations: Mapping[str, Any] | PathLike | None = None
    kernels: PathLike | None = None
    window: str | None = None
    rescale_cpu: bool = False

    @property
    def predicts(self) -> bool:
        return any(value for key, value in vars(self).items() if key != "window")

    @property
    def is_empty(self) -> bool:
        return not (self.predicts or self.window)

    def prediction(self, trace: TraceLike) -> Prediction:
        return predict(trace, **vars(self))

    def runs(self, source: Runs) -> list[Run]:
        """Read one side of a comparison, predict it if that is asked for, and cut the window."""
        return [self._cut(self._run(each)) for each in runs_in(source)]

    def _run(self, source: TraceLike) -> Run:
        if self.predicts:
            # Whole, since what comes before the window is in the measured run too.
            return replace(self, window=None).prediction(source)
        return source if isinstance(source, Prediction) else read_trace(source)

    def _cut(self, run: Run) -> Run:
        if self.window is None or (isinstance(run, Prediction) and run.status != "ok"):
            return run
        whole = read_trace(run)
        part = windowed(whole, self.window)
        # The calls that close a window were never made, so they have no times.
        return part.take(np.flatnonzero(part.ids <= whole.ids.max()))
