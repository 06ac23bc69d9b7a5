"""Predictions, sweeps, edits and advice start from the same scenario."""

import inspect

import pandas as pd
import pytest

import wavecast as wc
from wavecast import preparation
from wavecast.models.options import PredictionOptions, TraceOptions
from wavecast.sweeps.study import Study


def test_a_sweep_has_the_notes_of_a_prediction(tmp_path):
    launch = {"op": "kernel", "solo_ns": 10**6, "work_items": 32 * 64, "group_size": 64}
    rows = pd.DataFrame([launch | {"arguments": ["a"]}, {"op": "finish"}])
    trace = wc.read_trace(rows).with_metadata(recorded_on="tahiti", buffers={"a": 2**24})
    trace.save(tmp_path / "t.parquet")
    study = {"trace": tmp_path / "t.parquet", "parameters": {"device": "hawaii"}}
    notes = wc.predict(trace, "hawaii").notes
    assert any("sized for another device" in note for note in notes)
    assert wc.sweep(study, tmp_path / "out").notes == notes


def two_kernels_at_once():
    launch = {"op": "kernel", "work_items": 2**20, "group_size": 256, "solo_ns": 10**6}
    rows = [launch | {"queue": queue, "name": f"k{queue}"} for queue in (0, 1)]
    rows += [{"op": op, "queue": queue} for op in ("flush", "finish") for queue in (0, 1)]
    run = wc.predict(pd.DataFrame(rows), "hawaii").timeline.drop(columns="solo_ns")
    run.attrs.clear()
    return run


@pytest.mark.parametrize("named", [{"recorded_on": "hawaii"}, {"device": "hawaii"}])
def test_an_edit_corrects_contended_durations_as_a_prediction_does(named):
    run, edits = two_kernels_at_once(), {"queues": 1}
    edited = wc.edit(run, edits, **named)
    predicted = wc.predict(run, edits=edits, **named).program
    assert list(edited.values("solo_ns")) == list(predicted.values("solo_ns"))
    assert edited.values("solo_ns").sum() == pytest.approx(2 * 10**6, rel=0.02)
    assert (run.end_ns - run.start_ns).sum() > 2.5 * 10**6


def test_advice_reads_the_trace_once(monkeypatch):
    calls, real = [], preparation.recorded_program
    monkeypatch.setattr(preparation, "recorded_program", lambda *a: calls.append(a) or real(*a))
    assert wc.advise("example:calls", "hawaii").items
    assert len(calls) == 1


@pytest.mark.parametrize("function", [wc.predict, wc.advise])
def test_the_options_are_keywords(function):
    assert inspect.signature(function).parameters.keys() >= PredictionOptions.model_fields.keys()
    with pytest.raises(TypeError, match="windows"):
        function("example:calls", "hawaii", windows="kernels")


def test_a_study_has_every_option_of_a_trace():
    assert TraceOptions.among(dict(Study(window="kernels", seed=3))) == TraceOptions(
        window="kernels"
    )
