"""From whatever the user gave to what a report shows."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from wavecast.advice import Advice
from wavecast.comparison import Comparison, compare
from wavecast.comparison.datasets import opened
from wavecast.comparison.inputs import folder_of, runs_in
from wavecast.models.machine import Machine
from wavecast.models.sources import has_durations, no_source_error
from wavecast.models.spans import command_span, first_column, measured_span
from wavecast.prediction import Prediction, predict
from wavecast.preparation import Reading
from wavecast.reports.panels import Panel
from wavecast.reports.runs import Runs, compared, saved_comparison
from wavecast.sweeps.results import Results
from wavecast.traces.errors import InputError
from wavecast.traces.files import PathLike, locate
from wavecast.traces.reading import TraceLike, read_trace
from wavecast.traces.table import Trace

if TYPE_CHECKING:
    from wavecast.reports.sweeps import Sweep

Subject: TypeAlias = "TraceLike | Comparison | Advice | Results | Sequence[Prediction]"
Devices: TypeAlias = "Machine | PathLike | Sequence[Machine | PathLike] | None"


@dataclass(frozen=True)
class Request:
    """How to predict a trace, if that is what was given."""

    device: Devices = None
    overrides: Mapping[str, Any] | None = None
    recorded_on: Machine | PathLike | None = None
    window: str | None = None

    @property
    def devices(self) -> list[Any]:
        return list(self.device) if isinstance(self.device, list | tuple) else [self.device]

    @property
    def is_empty(self) -> bool:
        return not (self.device or self.overrides or self.recorded_on or self.window)

    def predictions(self, trace: Trace) -> list[Prediction]:
        # With several devices, none of them may stand in for an unnamed source.
        if len(self.devices) > 1:
            program, source = Reading(recorded_on=self.recorded_on).program(trace)
            if source is None and has_durations(program):
                raise no_source_error(trace)
        how: dict[str, Any] = {"recorded_on": self.recorded_on, "window": self.window}
        return [predict(trace, each, self.overrides, **how) for each in self.devices or [None]]


def resolve(subject: Subject, measured: Any, request: Request) -> Runs | Sweep:
    if measured is not None:
        return _pair(subject, measured, request)
    found = _finished(_open(subject))
    if found is None:
        return _of_trace(read_trace(subject), request)
    if not request.is_empty:
        raise InputError(
            "a device, overrides or a window apply to a trace, not to a finished result"
        )
    return found


def _open(subject: Any) -> Any:
    found = opened([subject]) if isinstance(subject, str | os.PathLike) else None
    return found if isinstance(found, Results) else subject


def _finished(subject: Any) -> Runs | Sweep | None:
    """Return the report on a result, or None for a trace."""
    if isinstance(subject, Results):
        from wavecast.reports.sweeps import Sweep

        return Sweep(subject)
    if isinstance(subject, Comparison):
        return compared(subject)
    if isinstance(subject, Advice):
        return _of_advice(subject)
    if isinstance(subject, str | os.PathLike):
        if folder_of(subject):
            raise InputError(f"{subject}: the folder holds no sweep")
        return saved_comparison(locate(subject))
    runs = subject if isinstance(subject, list | tuple) else [subject]
    if runs and all(isinstance(run, Prediction) for run in runs):
        return Runs(_title(runs[0].program), [Panel.of(run.device, run) for run in runs])
    return None


def _title(trace: Trace) -> str:
    return Path(trace.origin.name).name


def _of_advice(advice: Advice) -> Runs:
    before = advice.baseline
    panels = [Panel.of(f"as it is, on {before.device}", before)]
    for item in advice.items[:1]:
        after = predict(item.trace, before.machine, recorded_on=before.source)
        panels.append(Panel.of("with the best change", after))
    return Runs(_title(before.program), panels, advice=advice)


def _of_trace(trace: Trace, request: Request) -> Runs:
    if command_span(trace) is None or request.window:
        return Runs(_title(trace), [Panel.of(p.device, p) for p in request.predictions(trace)])
    saved = trace.metadata.predicted
    own = Panel.of(_own_title(trace, saved), trace)
    try:
        predictions = request.predictions(trace)
    except InputError as error:
        if not request.is_empty:
            raise
        return Runs(_title(trace), [own], notes=[f"Not predicted: {error}"])
    first = predictions[0]
    if saved and request.is_empty:
        # Predicting it again gives the waits and the critical path.
        return Runs(_title(trace), [Panel.of(own.title, first) if _agree(first, trace) else own])
    panels = [Panel.of(f"predicted on {each.device}", each) for each in predictions]
    if saved or len(predictions) > 1 or request.overrides or first.device != first.source.name:
        return Runs(_title(trace), [*panels, own])
    return _against(_title(trace), first, trace)


def _own_title(trace: Trace, saved: bool) -> str:
    where = f" on {trace.recorded_on}" if trace.recorded_on else ""
    return ("saved prediction" if saved else "measured") + where


def _agree(prediction: Prediction, trace: Trace) -> bool:
    ours, theirs = prediction.to_trace().values("end_ns"), trace.values("end_ns")
    return len(ours) == len(theirs) and np.allclose(ours, theirs, rtol=1e-4, atol=10)


def _against(title: str, prediction: Prediction, measured: Trace) -> Runs:
    panels = [
        Panel.of(f"predicted on {prediction.device}", prediction),
        Panel.of(_own_title(measured, False), measured),
    ]
    if prediction.status != "ok":
        return Runs(title, panels)
    span = measured_span(measured)
    if span and not span.has_calls:
        first = first_column(prediction.to_trace(), measured)
        panels = [replace(p, span=command_span(p.trace, first) or p.span) for p in panels]
    return Runs(title, panels, compare(prediction, measured).to_dict())


def _pair(predicted: Any, measured: Any, request: Request) -> Runs:
    if len(request.devices) > 1 or request.window:
        raise InputError("a comparison takes one device and no window")
    sides = runs_in(predicted), runs_in(measured)
    is_one_pair = len(sides[0]) == len(sides[1]) == 1 and not folder_of(predicted)
    if is_one_pair and (prediction := _explained(sides[0][0], request)):
        return _against(_title(prediction.program), prediction, read_trace(sides[1][0]))
    how: dict[str, Any] = {"overrides": request.overrides, "recorded_on": request.recorded_on}
    device = next(iter(request.devices), None)
    return compared(compare(predicted, measured, device=device, **how))


def _explained(predicted: Any, request: Request) -> Prediction | None:
    """Return one side of a comparison as a prediction, which knows its waits, if it is one."""
    if isinstance(predicted, Prediction) and request.is_empty:
        return predicted
    trace = read_trace(predicted)
    if not request.is_empty:
        return request.predictions(trace)[0]
    again = predict(trace) if trace.metadata.predicted else None
    return again if again and _agree(again, trace) else None
