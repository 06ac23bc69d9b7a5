import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import wavecast as wc
from tests.opencl import PLACE, needs_opencl
from wavecast.models.options import TraceOptions
from wavecast.tuning.ranking import _ranked
from wavecast.tuning.rows import outcome_of
from wavecast.tuning.run import run_variant
from wavecast.tuning.running import Run
from wavecast.tuning.sharing import Sharing
from wavecast.tuning.variants import column_of, variants_of

from helpers import run_cli

APP = """
import os, sys, time
mode = os.environ["MODE"]
with open("runs.txt", "a") as runs:
    print(mode, file=runs)
if mode == "exits":
    sys.exit("out of luck")
if mode == "crashes":
    os.kill(os.getpid(), 9)
import pyopencl as cl
context = cl.create_some_context(interactive=False)
queue, size = cl.CommandQueue(context), 256
if mode == "sized":
    size *= context.devices[0].max_compute_units
source = "kernel void fill(global int *x) { x[get_global_id(0)] = 1; }"
fill = cl.Program(context, source + "?" * (mode == "broken")).build().fill
buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 16)
fill(queue, (512,), (512 if mode == "wide" else 64,), buffer)
if mode == "quick":
    time.sleep(0.05)
else:
    try:
        fill(queue, (size,), (7 if mode == "refused" else 64,), buffer)
    except cl.Error:
        pass
queue.finish()
"""
MODES = "sized,quick,wide,refused,broken,exits,crashes"
TUNE = ("tune", "--param", f"MODE={MODES}", "-d", "tahiti", "-d", "hawaii", "--out", "out")
COMMAND = ("--", "env", "MODE={MODE}", "app.py")


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    (folder / "app.py").write_text(APP)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("PYOPENCL_CTX", PLACE)
        outcome = run_cli(*TUNE, *COMMAND)
    if outcome.code == 2 and "install" in outcome.stderr:
        pytest.skip(outcome.stderr)
    assert outcome.code == 0, outcome
    return folder, outcome


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYOPENCL_CTX", PLACE or "")
    Path("app.py").write_text(APP)
    return tmp_path


@pytest.fixture
def copied(tuned, here):
    shutil.copytree(tuned[0] / "out", "out")


@needs_opencl
def test_variants_are_ranked_without_host_time_and_failures_have_their_causes(tuned):
    folder, outcome = tuned
    points = pd.read_parquet(folder / "out/points")
    hawaii = points[points.device == "hawaii"].set_index("MODE")
    assert hawaii.status.tolist() == ["ok", "ok", "unsupported", *["failed"] * 4]
    causes = ["512 items", "WORK_GROUP_SIZE", "a build failed", "code 1: out of luck", "signal 9"]
    for cause, reason in zip(causes, hawaii.reason[2:], strict=True):
        assert cause in reason
        assert cause in outcome.stdout
    assert hawaii.makespan_ns[2:].isna().all()
    assert (
        hawaii.kernel_low_ns["quick"] < hawaii.kernel_ns["quick"] < hawaii.kernel_high_ns["quick"]
    )
    assert "out of luck" in (folder / "out" / hawaii.log["exits"]).read_text()
    assert wc.load_results(folder / "out").best(1).MODE.tolist() == ["quick", "quick"]
    assert "hawaii: MODE=quick" in outcome.stdout


@needs_opencl
def test_only_a_variant_that_sizes_itself_has_a_recording_for_each_chip(tuned):
    results = wc.load_results(tuned[0] / "out")
    recordings = results.to_pandas().groupby("MODE").recording.nunique()
    assert (recordings["sized"], recordings["quick"], recordings["wide"]) == (2, 1, 1)
    assert (tuned[0] / "runs.txt").read_text().split().count("wide") == 1
    items = [results.predict(point).timeline.work_items.max() for point in (0, 1)]
    assert items == [256 * 32, 256 * 44]


@needs_opencl
def test_the_readers_of_sweeps_open_the_folder(tuned, copied):
    assert run_cli("report", "out").stdout == tuned[1].stdout
    assert "Best points: hawaii" in wc.report("out", "out.html").read_text()
    assert (
        run_cli("compare", "--baseline", "out", tuned[0] / "out", "--max-slowdown", "0%").code == 0
    )
    again = json.loads(run_cli("sweep", "out", "--point", "3", "--json").stdout)
    assert again["makespan_ns"] == wc.load_results("out").to_pandas().makespan_ns[3]
    assert "is failed: it exited" in run_cli("sweep", "out", "--point", "10").stderr


@needs_opencl
def test_a_tuning_resumes_and_tries_failed_variants_again(copied, monkeypatch):
    tried = []

    def interrupt_second(variant, *rest):
        if tried and tried[0] != variant.label:
            raise KeyboardInterrupt
        tried.append(variant.label)
        return run_variant(variant, *rest)

    def fail(variant, chip, *_):
        tried.append(variant.label)
        return Run(chip, {}, failure="still wrong")

    monkeypatch.setattr("wavecast.tuning.run.run_variant", interrupt_second)
    assert run_cli(*TUNE, *COMMAND).code == 130
    assert not wc.load_results("out").finished
    tried.clear()
    monkeypatch.setattr("wavecast.tuning.run.run_variant", fail)
    printed = json.loads(run_cli(*TUNE, "--json", *COMMAND).stdout)
    assert tried == [f"MODE={mode}" for mode in MODES.split(",")[3:]]
    assert printed["finished"]
    assert [row["rank"] for row in printed["ranking"][:3]] == [1, 2, None]


@needs_opencl
def test_a_folder_of_another_program_is_left_alone(copied):
    before = {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    assert "a different sweep" in run_cli(*TUNE, *COMMAND, "more").stderr
    assert "holds other files" in run_cli(*TUNE[:-1], ".", *COMMAND).stderr
    Path("app.py").write_text(APP.replace("256", "128"))
    assert "app.py has changed" in run_cli(*TUNE, *COMMAND).stderr
    assert {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()} == before


@needs_opencl
def test_a_variant_with_an_undescribed_kernel_is_not_ranked(tuned):
    trace = wc.read_trace(tuned[0] / "out/traces/point-0.parquet").with_columns(work_from=None)
    note = "The work of fill is not described: it takes too long"
    outcome = outcome_of(trace.with_notes(note), wc.load_machine("hawaii"), TraceOptions())
    assert outcome.columns == {"status": "undescribed", "reason": note}


@needs_opencl
def test_a_run_that_hangs_is_stopped(tuned, here):
    outcome = run_cli("tune", "--param", "S=60", "--timeout", "0.1", "--out", "o", "sleep", "{S}")
    assert outcome.code == 1
    assert "S=60: failed: it was stopped after 0.1 s" in outcome.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--param X -- app.py {X}", "expected NAME=VALUE"),
        ("--param X= -- app.py {X}", "it has no values"),
        ("--param X=1,1 -- app.py {X}", "'1' is given 2 times"),
        ("--param X='1 -- app.py {X}", "not closed"),
        ("--param X=1 --param X=2 -- app.py {X}", "X is given twice"),
        ("--param a-b=1 -- app.py", "a name has letters"),
        ("--param status=1 -- app.py {status}", "call it STATUS"),
        ("--param X=1 -- app.py", "the command has no {X}"),
        ("--param wg=1 -- app.py {WG}", "did you mean 'wg'?"),
        ("--param X=1 -- app.py ${X}", "without the $"),
        ("--param X=1 -- env X={X}", "names no program"),
        ("--param X=1 -- missing.py {X}", "no such file"),
        ("--param X=1 --by speed -- app.py {X}", "cannot rank by 'speed'"),
        ("--param X=1 --timeout 0 -- app.py {X}", "above 0"),
        ("--param X=1 --host-time -1 -- app.py {X}", "host_time"),
        ("--param X=1 --set device.clok_mhz=1 -- app.py {X}", "clock_mhz"),
        ("--param X=1 -d hawai -- app.py {X}", "hawaii"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(here, words, message):
    outcome = run_cli("tune", "--out", "out", *words.split())
    assert (outcome.code, message in outcome.stderr) == (2, True), outcome
    assert not Path("out").exists()


def test_values_fill_any_word_and_other_braces_stay():
    command = ["env", "A={X}", "./app-{X}", '{"n":{X}}', "{{X}}", "${HOME}", "{}"]
    (variant,) = variants_of(command, {"X": ["{X} $y"]})
    assert variant.variables == {"A": "{X} $y"}
    assert variant.command == ["./app-{X} $y", '{"n":{X} $y}', "{X}", "${HOME}", "{}"]


def test_a_column_has_numbers_only_if_they_keep_the_values_apart():
    columns = [["1", "-2"], ["1", "0.5"], ["1", "1.0"], ["1", "01"], ["1", "x"]]
    assert [column_of(each).to_pylist() for each in columns] == [[1, -2], [1, 0.5], *columns[2:]]


def test_a_name_is_tried_again_if_it_matters_or_is_asked_for_more_often():
    sharing = Sharing([wc.load_machine("tahiti"), wc.load_machine("hawaii")], None)

    def chips_run(asks, matters):
        chips = []

        def run_as(chip, twin):
            chips.append(chip.name)
            return twin if twin and not matters else Run(chip, {"NAME": asks}, trace="recorded")

        served_by = [run.chip.name for run in sharing.runs(run_as)]
        return len(chips), len(set(served_by))

    cases = [(1, False), (1, False), (2, True), (2, False)]
    assert [chips_run(*case) for case in cases] == [(2, 1), (1, 1), (2, 2), (2, 2)]


@pytest.mark.parametrize("has_kernel_range", [True, False], ids=["today", "earlier folder"])
def test_equal_variants_share_a_rank_and_overlapping_ranges_are_marked(has_kernel_range):
    def row(ns):
        spread_ns = 500 if has_kernel_range else 10
        kernels = {"kernel_low_ns": ns - 10, "kernel_high_ns": ns + 10} if has_kernel_range else {}
        ends = {"makespan_low_ns": 1000 + ns - spread_ns, "makespan_high_ns": 1000 + ns + spread_ns}
        return {"status": "ok", "kernel_ns": ns, "makespan_ns": 1000 + ns} | ends | kernels

    rows = [row(ns) for ns in (150, 115, 100, 100)]
    ranked = _ranked(rows, ["makespan_ns", "kernel_ns"])
    found = [(row["kernel_ns"], row["rank"], row["near_best"]) for row in ranked]
    assert found == [(100, 1, True), (100, 1, True), (115, 3, True), (150, 4, False)]
