"""From whatever the user gave to what a report shows."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from wavecast.advice import Advice
from wavecast.comparison import Comparison, compare
from wavecast.comparison.accuracy import compare_as
from wavecast.comparison.datasets import opened
from wavecast.comparison.inputs import folder_of, runs_in
from wavecast.comparison.requests import Options, Request
from wavecast.models.hardware.machine import Machine
from wavecast.prediction import Prediction, predict
from wavecast.preparation import Reading
from wavecast.reports.panels import Panel
from wavecast.reports.runs import Runs, compared, saved_comparison
from wavecast.several_devices import require_source
from wavecast.sweeps.results import Results
from wavecast.traces.base.errors import InputError
from wavecast.traces.base.files import PathLike, locate
from wavecast.traces.reading import TraceLike, read_trace
from wavecast.traces.table.spans import command_span, first_column, measured_span
from wavecast.traces.table.trace import Trace

if TYPE_CHECKING:
    from wavecast.reports.sweeps import Sweep

Subject: TypeAlias = "TraceLike | Comparison | Advice | Results | Sequence[Prediction]"
Devices: TypeAlias = "Machine | PathLike | Sequence[Machine | PathLike] | None"


def requests_for(device: Devices, options: Options) -> list[Request]:
    """Return how to predict a trace on each device, or on its own."""
    devices: Sequence[Any] = device if isinstance(device, list | tuple) else [device]
    return [Request(each, **options) for each in devices or [None]]


def resolve(subject: Subject, measured: Any, requests: list[Request]) -> Runs | Sweep:
    if measured is not None:
        if len(requests) > 1:
            raise InputError("a comparison takes one device")
        return _pair(subject, measured, requests[0])
    found = _finished(_open(subject))
    if found is None:
        return _of_trace(read_trace(subject), requests)
    if not requests[0].is_empty:
        raise InputError("options for predicting apply to a trace, not to a finished result")
    return found


def _predictions(trace: Trace, requests: list[Request]) -> list[Prediction]:
    if len(requests) > 1:
        first = requests[0]
        require_source(trace, Reading(recorded_on=first.recorded_on, annotations=first.annotations))
    return [request.prediction(trace) for request in requests]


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


def _of_trace(trace: Trace, requests: list[Request]) -> Runs:
    request = requests[0]
    if command_span(trace) is None or request.window:
        return Runs(_title(trace), [Panel.of(p.device, p) for p in _predictions(trace, requests)])
    saved = trace.metadata.predicted
    own = Panel.of(_own_title(trace, saved), trace)
    try:
        predictions = _predictions(trace, requests)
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
    sides = runs_in(predicted), runs_in(measured)
    is_one_pair = len(sides[0]) == len(sides[1]) == 1 and not folder_of(predicted)
    if is_one_pair and not request.window and (prediction := _explained(sides[0][0], request)):
        return _against(_title(prediction.program), prediction, read_trace(sides[1][0]))
    return compared(compare_as(request, predicted, measured))


def _explained(predicted: Any, request: Request) -> Prediction | None:
    """Return one side of a comparison as a prediction, which knows its waits, if it is one."""
    if isinstance(predicted, Prediction) and request.is_empty:
        return predicted
    trace = read_trace(predicted)
    if not request.is_empty:
        return request.prediction(trace)
    again = predict(trace) if trace.metadata.predicted else None
    return again if again and _agree(again, trace) else None
