"""The range around a prediction that carries durations to another device."""

import json

import numpy as np
import pandas as pd
import pytest

import wavecast as wc
from wavecast.models.analysis.ranges import makespan_range
from wavecast.models.engine.cpu import Simulation

from helpers import row, run_cli

BARE = row("kernel", solo_ns=10**7)
STREAM = row("kernel", solo_ns=10**7, dram_bytes=2.2e9, work_items=2**26)
ONE_WAVE = row("kernel", solo_ns=10**7, work_items=64)


def predict(call, device="tahiti", **settings):
    overrides = {f"device.{key}": value for key, value in settings.items()}
    return wc.predict(pd.DataFrame([call, row("finish")]), device, overrides, recorded_on="tahiti")


def width(prediction):
    assert prediction.makespan_low_ns <= prediction.makespan_ns <= prediction.makespan_high_ns
    return prediction.makespan_high_ns / prediction.makespan_low_ns - 1


@pytest.mark.parametrize(
    ("call", "device", "settings"),
    [
        (BARE, "tahiti", {}),
        (BARE, "tahiti", {"compute_rings": 8, "link_gb_s": 5}),
        (row("kernel", flops=1e9), "hawaii", {}),
    ],
)
def test_there_is_no_range_when_no_kernel_is_rescaled(call, device, settings):
    prediction = predict(call, device, **settings)
    assert width(prediction) == 0
    assert prediction.to_narrow is None


def test_the_range_grows_from_nothing_with_the_distance_from_the_source():
    widths = [width(predict(BARE, clock_mhz=mhz)) for mhz in (926, 950, 1100, 1500)]
    assert 0 < widths[0] < 0.005
    assert widths == sorted(set(widths))


def test_stated_work_narrows_the_range():
    bare, stream = predict(BARE, "hawaii"), predict(STREAM, "hawaii")
    assert 0 < width(stream) < width(bare) / 4
    assert "flops and dram_bytes" in bare.to_narrow
    assert stream.to_narrow == "measure on a device more like this one"
    assert "under half" in predict(STREAM | {"dram_bytes": 1e6}, "hawaii").to_narrow


@pytest.mark.parametrize("call", [BARE, ONE_WAVE, BARE | {"flops": 1e10}])
def test_doubling_clock_and_bandwidth_halves_a_duration(call):
    timeline = predict(call, clock_mhz=1850, memory_gb_s=528).timeline
    assert timeline["solo_ns"][0] == pytest.approx(5e6, rel=1e-3)


def test_a_program_that_cannot_run_has_no_range():
    refused = predict(BARE | {"work_items": 1024, "group_size": 1024}, "hawaii")
    assert (refused.makespan_low_ns, refused.makespan_high_ns, refused.to_narrow) == (None,) * 3


def test_a_batch_agrees_with_single_predictions_and_skips_the_source():
    base, clocks, counts = predict(BARE), [600, 925, 1200], []
    points = {"device.clock_mhz": np.array(clocks), "device.compute_rings": 2}

    def backend(simulation, points, count):
        counts.append(count)
        return Simulation.run_points(simulation, points, count)

    summaries = base.simulation.run_points(points, 3)
    low_ns, high_ns = makespan_range(base.simulation, base.source, points, summaries, backend)
    singles = [predict(BARE, clock_mhz=mhz) for mhz in clocks]
    assert low_ns == pytest.approx([each.makespan_low_ns for each in singles], abs=1)
    assert high_ns == pytest.approx([each.makespan_high_ns for each in singles], abs=1)
    assert counts == [2, 2]


def test_the_command_shows_the_range(tmp_path):
    path = tmp_path / "trace.csv"
    path.write_text("op,solo_ns\nkernel,10000000\nfinish,\n")
    command = ("predict", path, "--recorded-on", "tahiti", "--device")
    shown = json.loads(run_cli(*command, "hawaii", "--json").stdout)
    assert shown["makespan_low_ns"] < shown["makespan_ns"] < shown["makespan_high_ns"]
    assert "to narrow" in run_cli(*command, "hawaii").stdout
    assert "to narrow" not in run_cli(*command, "tahiti").stdout
