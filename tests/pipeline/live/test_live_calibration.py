import json

import pytest
from opencl import DEVICE, needs_opencl

import wavecast as wc
from benchmarks.accuracy import live, live_runs
from benchmarks.accuracy.h100 import makespan_errors, predict_cases, stored_runs
from wavecast.live.rig import Rig
from wavecast.models.hardware.machine import SETTING_KEYS, find_preset
from wavecast.traces.capture.opencl import is_cpu

from helpers import run_cli


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    path = tmp_path_factory.mktemp("live") / "device.yaml"
    options = ("--live", "--quick", "--json", "--set", "device.duplex_share=0.75")
    outcome = run_cli("calibrate", *options, "--out", path)
    assert outcome.code == 0, outcome.stderr
    return wc.load_machine(path), json.loads(outcome.stdout)


@needs_opencl
def test_the_file_holds_what_was_measured_and_says_so(calibrated):
    machine, result = calibrated
    wanted = {"device.alu_efficiency", "device.link_gb_s", "device.compute_rings", "runtime.lazy"}
    assert wanted <= result["measured"].keys()
    for key, value in result["measured"].items():
        assert (machine.get(key), machine.origin(key)[:8]) == (value, "measured")
    assert machine.get("device.compute_units") == DEVICE.max_compute_units
    assert machine.origin("device.compute_units").startswith("queried")
    assert machine.get("device.duplex_share") == 0.75
    assert len({(each["op"], each["host_memory"]) for each in result["transfers"]}) == 6


@needs_opencl
def test_a_device_without_a_preset_borrows_no_origin(calibrated):
    if find_preset(DEVICE.name):
        pytest.skip("this device has a preset")
    machine = calibrated[0]
    origins = {machine.origin(key).partition(":")[0] for key in SETTING_KEYS}
    assert origins == {"measured", "queried", "assumed"}
    assert (machine.get("device.groups_per_cu") == 1) == is_cpu(DEVICE)


@needs_opencl
def test_durations_from_the_device_hold_on_its_file(calibrated):
    measured = wc.measure(wc.workload(pattern="concurrent", kernels=2, flops=1e6), 1)
    predicted = wc.predict(measured, calibrated[0]).to_trace()
    assert predicted.values("solo_ns").tolist() == measured.trace.values("solo_ns").tolist()


@needs_opencl
def test_the_loop_from_recording_to_comparison(calibrated):
    machine = calibrated[0]
    serial = live_runs.record_serial(live_runs.Serial(4, 2**18, 50, 2), Rig().context)
    variant = live_runs.dealt(serial, 2, machine)
    predicted, measured = wc.predict(variant, machine), wc.measure(variant, 3, device=machine)
    assert predicted.status == "ok"
    assert measured.trace.values("queue")[:12].tolist() == [0, 0, 0, 1, 1, 1] * 2
    comparison = wc.compare(predicted, measured)
    assert len(comparison.commands) == 12
    # Only a wrong unit could fail this: a shared CPU is too noisy for more.
    assert 1 / 100 < predicted.makespan_ns / measured.makespan_ns < 100


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--live", "run.csv"], "takes no TRACE"),
        (["run.csv", "--base", "hawaii", "--quick"], "go with --live"),
        (["run.csv"], "--base, or --live"),
    ],
)
def test_options_that_do_not_go_together(arguments, message, tmp_path):
    outcome = run_cli("calibrate", *arguments, "--out", tmp_path / "device.yaml")
    assert outcome.code == 2
    assert message in outcome.stderr


def test_the_stored_h100_runs_are_still_predicted_well():
    assert abs(makespan_errors(live.loop_cases())).mean() < 0.05
    assert abs(makespan_errors(predict_cases(stored_runs("h100-held-out")))).mean() < 0.07
