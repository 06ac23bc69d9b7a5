"""The 90% interval around a prediction, and what widens it."""

import json

import numpy as np
import pandas as pd
import pytest

import wavecast as wc
from wavecast.models.analysis import samples
from wavecast.models.analysis.ranges import makespan_range
from wavecast.models.analysis.topics import TOPICS
from wavecast.models.hardware.machine import SETTING_KEYS, preset_names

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
    ("call", "settings"),
    [
        (BARE, {}),
        (STREAM | {"atomics": 1e8}, {}),
        (BARE, {"link_gb_s": 5}),
        (row("write", bytes=10**8, host_memory="pinned", solo_ns=10**7), {"clock_mhz": 500}),
    ],
)
def test_a_duration_measured_on_this_device_stays_and_only_the_host_is_unsure(call, settings):
    prediction = predict(call, **settings)
    assert 20_000 < prediction.makespan_high_ns - prediction.makespan_low_ns < 60_000
    assert prediction.range_cause == "the host's cost of a call and a launch"
    assert "calibrate" in prediction.to_narrow


def test_the_draws_are_balanced_and_nearly_independent():
    draws = samples.draws()
    assert draws.shape[1] >= len(TOPICS) + 2
    assert np.abs(np.corrcoef(draws.T) - np.eye(draws.shape[1])).max() < 0.05
    assert np.quantile(draws, [0.05, 0.95], axis=0, method="hazen")[1] == pytest.approx(1, 0.01)


@pytest.mark.parametrize("count", [1, 2, 4, 9])
def test_independent_errors_add_in_squares(count):
    total = samples.draws()[:, :count].sum(axis=1)
    ends = samples.interval(total, np.array(0.0))
    assert ends == pytest.approx([-(count**0.5), count**0.5], rel=0.1)


def test_every_number_of_a_preset_that_has_a_spread_is_sampled():
    sampled = {key for topic in TOPICS for key in topic.keys}
    assert sampled <= set(SETTING_KEYS)
    # These are limits, which decide a status, or are covered by the contention or the code size.
    others = ("_bytes", "_per_simd", "_granule", "groups_per_cu", "contention_spread", "_share")
    others += ("typical_dram_load", "typical_lds_reuse")
    for machine in map(wc.load_machine, preset_names("devices")):
        for key in set(SETTING_KEYS) - sampled:
            is_number = type(machine.get(key)) in (int, float) and machine.get(key) > 0
            if is_number and machine.origin_of(key).spread != (1, 1):
                assert key.endswith(others), key


def test_a_launch_costs_what_public_reports_say():
    spread = wc.load_machine("hawaii").origin_of("runtime.launch_ns").spread
    launch_ns, record_ns = map(
        wc.load_machine("hawaii").get, ["runtime.launch_ns", "runtime.record_ns"]
    )
    ends_ns = launch_ns / spread[0] + record_ns, launch_ns * spread[1] + record_ns
    assert ends_ns == pytest.approx((5000, 34_000), rel=0.02)


def test_a_spread_in_a_device_file_gives_the_range_and_a_stated_value_has_none(tmp_path):
    upload = pd.DataFrame([row("write", bytes=10**9, host_memory="pinned"), row("finish")])

    def ends(entry):
        (tmp_path / "d.yaml").write_text(f"extends: hawaii\nlink_gb_s: {entry}\n")
        found = wc.predict(upload, tmp_path / "d.yaml")
        return found.makespan_low_ns / 1e8, found.makespan_high_ns / 1e8

    assert ends("10") == pytest.approx((1, 1), rel=0.01)
    assert ends("{value: 10, spread: [1.5, 1.1]}") == pytest.approx((1 / 1.1, 1.5), rel=0.03)
    assert ends("{value: 10, origin: assumed}") == pytest.approx((0.5, 2), rel=0.1)
    for wrong in ("0.5", "[2]", "wide", "true", ".nan"):
        with pytest.raises(wc.InputError, match=r"line 2.*`spread` is a factor"):
            ends(f"{{value: 10, spread: {wrong}}}")


def test_kernels_side_by_side_widen_the_range():
    def run(queues):
        calls = [STREAM | {"queue": queue, "work_items": 2**14} for queue in queues]
        calls += [row(op, queue=queue) for op in ("flush", "finish") for queue in set(queues)]
        return wc.predict(pd.DataFrame(calls), "tahiti", recorded_on="tahiti")

    assert width(run([0, 0])) < 0.01 < 0.2 < width(run([0, 1]))
    assert "run together" in run([0, 1]).doubts[0].cause


def test_the_largest_doubts_come_first_with_their_effects():
    calls = [row("write", bytes=10**7), row("kernel", flops=3e10), row("finish")]
    found = wc.predict(pd.DataFrame(calls), "hawaii")
    assert [doubt.cause for doubt in found.doubts[:2]] == [
        "the cost of pinning pageable memory",
        "kernels' times that are worked out from their stated work",
    ]
    assert found.doubts[1].effect_ns == pytest.approx(0.14 * found.kernels.solo_ns[0], rel=0.2)


def test_nothing_is_sampled_until_the_range_is_read():
    prediction = predict(BARE, "hawaii")
    assert len(prediction.timeline) == 2
    assert "samples_ns" not in vars(prediction)


def test_the_range_grows_with_the_distance_from_the_source():
    widths = [width(predict(BARE, clock_mhz=mhz)) for mhz in (926, 950, 1100, 1500)]
    assert widths[0] < 0.015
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


def test_a_batch_agrees_with_single_predictions():
    base, clocks = predict(BARE), [600, 925, 1200]
    points = {"device.clock_mhz": np.array(clocks), "device.compute_rings": 2}
    summaries = base.simulation.run_points(points, 3)
    low_ns, high_ns = makespan_range(base.simulation, base.source, points, summaries)
    singles = [predict(BARE, clock_mhz=mhz) for mhz in clocks]
    assert low_ns == pytest.approx([each.makespan_low_ns for each in singles], abs=1)
    assert high_ns == pytest.approx([each.makespan_high_ns for each in singles], abs=1)


def test_the_command_shows_the_range(tmp_path):
    path = tmp_path / "trace.csv"
    path.write_text("op,solo_ns\nkernel,10000000\nfinish,\n")
    command = ("predict", path, "--recorded-on", "tahiti", "--device")
    shown = json.loads(run_cli(*command, "hawaii", "--json").stdout)
    assert shown["makespan_low_ns"] < shown["makespan_ns"] < shown["makespan_high_ns"]
    assert shown["doubts"][0]["cause"] == "durations that come from tahiti"
    assert "durations that come from tahiti" in run_cli(*command, "hawaii").stdout
    assert "durations" not in run_cli(*command, "tahiti").stdout
