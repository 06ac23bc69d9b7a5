"""Calibration gives back the numbers that made a run, and says what it cannot know."""

import json
import shutil

import pandas as pd
import pytest

import wavecast as wc

from helpers import ROOT, kernel, row, run_cli

H100_RUNS = sorted((ROOT / "tests" / "data" / "h100").glob("*.csv"))


def program(scale=1, queues=1):
    rows = []
    for step in range(1, 5):
        size, queue = scale * 4**step * 50_000, step % queues
        shape = {"work_items": 25_600 * 3**step, "queue": queue}
        rows += [
            row("write", bytes=size, host_memory="pinned", queue=queue),
            row("kernel", flops=100.0 * size, **shape),
            row("kernel", dram_bytes=10.0 * size, **shape),
            row("read", bytes=size // 2, host_memory="pinned", queue=queue),
            row("flush", queue=queue),
        ]
    return pd.DataFrame(rows + [row("finish", queue=queue) for queue in range(queues)])


def measured(truth, without=(), **shape):
    timeline = wc.predict(program(**shape), "hawaii", truth).timeline
    timeline.attrs.clear()
    return timeline.drop(columns=list(without))


@pytest.mark.parametrize("queues", [1, 2])
@pytest.mark.parametrize(
    "without", [(), ("solo_ns",), ("solo_ns", "call_start_ns", "call_end_ns")], ids=len
)
@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("device.link_gb_s", 7),
        ("device.memory_gb_s", 200),
        ("device.clock_mhz", 700),
        ("device.compute_units", 30),
        ("runtime.launch_ns", 40_000),
        ("runtime.kernel_call_ns", 300_000),
    ],
)
def test_a_number_is_recovered(key, value, without, queues):
    result = wc.calibrate(measured({key: value}, without, queues=queues), "hawaii", [key])
    assert result.fitted == {key: pytest.approx(value, rel=0.02)}


def test_the_default_set_changes_only_what_differs():
    truth = {"device.link_gb_s": 7, "runtime.launch_ns": 30_000}
    runs = [measured(truth, scale=scale, queues=scale) for scale in (1, 2, 3)]
    result = wc.calibrate(runs, "hawaii")
    assert truth.keys() <= result.fitted.keys()
    for key, value in result.fitted.items():
        assert value == pytest.approx(truth.get(key, result.base.get(key)), rel=0.03), key
    assert result.held_out["makespan"]["after"] < 0.005 < result.held_out["makespan"]["before"]


def test_a_run_is_not_judged_by_a_fit_that_saw_it():
    runs = [measured({"device.link_gb_s": rate}) for rate in (3, 6)]
    result = wc.calibrate(runs, "hawaii", ["device.link_gb_s"])
    assert result.held_out["duration"]["after"] > 1.3 * result.training["duration"]["after"]


def test_numbers_that_act_only_together_keep_their_values():
    keys = ["device.clock_mhz", "device.alu_efficiency", "device.host_gflops"]
    run = wc.predict(program().query("not dram_bytes > 0"), "hawaii", {keys[0]: 700})
    result = wc.calibrate(run, "hawaii", keys)
    assert result.machine.numbers == result.base.numbers
    assert result.undetermined == {
        keys[0]: f"it acts only in combination with {keys[1]}",
        keys[1]: f"it acts only in combination with {keys[0]}",
        keys[2]: "nothing measured depends on it",
    }


def test_bare_durations_say_nothing_about_the_clock():
    rows = pd.DataFrame([kernel(1_000_000), row("finish")])
    run = wc.predict(rows, "hawaii", {"runtime.launch_ns": 500_000})
    assert list(wc.calibrate(run, "hawaii", ["device.clock_mhz"]).undetermined) == [
        "device.clock_mhz"
    ]


def test_the_device_file_may_lie_among_the_runs(tmp_path):
    wc.predict(program(), "hawaii").save(tmp_path / "run.parquet")
    for _ in range(2):
        assert (
            wc.calibrate(tmp_path, "hawaii", "device.link_gb_s", out=tmp_path / "d.yaml").runs == 1
        )


def test_the_file_loads_after_its_folder_moves(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    wc.predict(program(), "hawaii", {"device.link_gb_s": 7, "runtime": "eager"}).save(
        run := old / "runs" / "run.parquet"
    )
    (old / "board.yaml").write_text("extends: hawaii\nmemory_bytes: 8 GiB\n")
    outcome = run_cli(
        *("calibrate", run.parent, run, "--base", old / "board.yaml", "--set", "runtime=eager"),
        *("--set", "runtime.max_queues=5", "--out", old / "fits" / "mine.yaml"),
    )
    assert "nothing was held out" in outcome.stdout
    assert "runs held out" not in outcome.stdout
    shutil.move(old, new)
    machine = wc.load_machine(new / "fits" / "mine.yaml")
    assert machine.get("device.link_gb_s") == pytest.approx(7, rel=0.01)
    assert machine.origin("device.link_gb_s") == "fitted: 1 measured run"
    kept = ("device.memory_bytes", "runtime.lazy", "runtime.max_queues")
    assert [machine.get(key) for key in kept] == [8 * 2**30, False, 5]


def test_real_runs_correct_a_wrong_link(tmp_path):
    outcome = run_cli(
        *("calibrate", *H100_RUNS[:18:3], "--base", "h100", "--set", "device.link_gb_s=20"),
        *("--fit", "device.link_gb_s", "--out", tmp_path / "h100.yaml", "--json"),
    )
    result = json.loads(outcome.stdout)
    assert result["fitted"]["device.link_gb_s"] == pytest.approx(55, rel=0.1)
    assert result["held_out"]["duration"]["after"] < result["held_out"]["duration"]["before"] / 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run.csv --fit link_gb_s", "did you mean 'device.link_gb_s'"),
        ("run.csv --fit runtime.lazy", "not a number to fit"),
        ("run.csv --out run.csv", "would replace the input"),
        ("run.csv --out device.txt", "ends in .yaml"),
        ("run.csv --set device.memory_bytes=9", "cannot run on"),
        ("plan.csv", "plan.csv has no measurements"),
        ("empty", "has no traces"),
    ],
)
def test_bad_input_is_named(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    wc.predict(program(), "hawaii").save("run.csv")
    wc.read_trace(program()).save("plan.csv")
    (tmp_path / "empty").mkdir()
    out = () if "--out" in arguments else ("--out", "device.yaml")
    outcome = run_cli("calibrate", "--base", "hawaii", *out, *arguments.split())
    assert outcome.code == 2
    assert message in outcome.stderr
    assert not (tmp_path / "device.yaml").exists()


def test_hip_runs_fit_the_runtime_of_hip_programs_only(tmp_path):
    opencl = wc.read_trace(program())
    hip, out = opencl.with_metadata(api="hip"), tmp_path / "mine.yaml"
    run = wc.predict(hip, "mi210", {"runtime.launch_ns": 40_000})
    result = wc.calibrate(run, "mi210", "runtime.launch_ns", out=out)
    assert result.fitted["runtime.launch_ns"] == pytest.approx(40_000, rel=0.01)
    assert wc.predict(hip, out).makespan_ns == pytest.approx(run.makespan_ns, rel=1e-4)
    assert wc.predict(opencl, out).makespan_ns == wc.predict(opencl, "mi210").makespan_ns
    with pytest.raises(wc.InputError, match=r"one at a time.*uses hip.*uses opencl"):
        wc.calibrate([run, wc.predict(opencl, "mi210")], "mi210")


def test_the_first_launch_does_not_show_what_a_call_costs():
    def fitted(launches):
        calls = [
            kernel(5000, call_ns=367_000),
            *[kernel(5000, call_ns=9000)] * (launches - 1),
            row("finish"),
        ]
        run = wc.predict(pd.DataFrame(calls), "hawaii")
        return wc.calibrate(run, "hawaii", ["runtime.kernel_call_ns"]).fitted

    assert fitted(1) == {}
    assert fitted(2) == {"runtime.kernel_call_ns": pytest.approx(9000, rel=0.01)}


def test_a_long_run_is_fitted_alike_on_one_thread_and_on_several(monkeypatch):
    program = wc.workload(pattern="random", commands=400)
    run = wc.predict(program, "hawaii", {"device.link_gb_s": 7})
    results = []
    for cores in (1, 4):
        monkeypatch.setattr("os.cpu_count", lambda cores=cores: cores)
        results.append(wc.calibrate(run, "hawaii", ["device.link_gb_s", "runtime.launch_ns"]))
    assert results[0].to_dict() == results[1].to_dict()
    assert results[0].fitted["device.link_gb_s"] == pytest.approx(7, rel=0.02)


def test_a_run_that_lists_only_its_commands_is_fitted():
    run = measured({"device.link_gb_s": 7}, ("solo_ns", "call_start_ns", "call_end_ns"))
    commands = run[~run["op"].isin(["flush", "finish"])]
    result = wc.calibrate(commands, "hawaii", ["device.link_gb_s"])
    assert result.fitted == {"device.link_gb_s": pytest.approx(7, rel=0.02)}
