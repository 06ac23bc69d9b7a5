"""A verdict that rests on a guess, or on the driver's good will, says so, and advice removes it."""

import numpy as np
import pandas as pd
import pytest

import wavecast as wc
from wavecast.models.analysis.ranges import makespan_range
from wavecast.models.analysis.submission import CODE_KEY, LEAST_CHANGE, other_outcomes
from wavecast.models.engine.cpu import Simulation

from helpers import ROOT, kernel, round_machine, row, run_cli, transfer
from random_programs import random_rows, with_ids

CASES = ROOT / "tests/data/cases"
CLIFF, NO_FLUSH = CASES / "threshold-cliff.csv", CASES / "no-flush.yaml"
LARGE = kernel(5 * 10**6, work_items=743936)
WORK, FLUSH, FINISH = row("host", solo_ns=5 * 10**6), row("flush"), row("finish")


def predict(rows, device="tahiti", **overrides):
    return wc.predict(pd.DataFrame(rows), device, overrides)


def says(prediction, words):
    return any(words in sentence for sentence in prediction.assumptions)


@pytest.mark.parametrize(("mhz", "estimate_ms", "other"), [(931, 5, "10 ms"), (932, 10, "5.00")])
def test_both_sides_of_the_work_threshold_are_given(mhz, estimate_ms, other):
    found = wc.predict(CLIFF, "tahiti", {"device.clock_mhz": mhz})
    times_ns = [found.makespan_low_ns, found.makespan_ns, found.makespan_high_ns]
    assert times_ns == pytest.approx([5e6, estimate_ms * 1e6, 10e6], rel=0.02)
    assert all(words in found.to_narrow for words in ("code_bytes", "1,024 bytes", other))
    assert "code size" in found.range_cause
    assert says(found, CODE_KEY)
    assert says(found, other)


def test_a_sweep_has_the_ranges_of_single_predictions():
    base, clocks = wc.predict(CLIFF, "tahiti"), [925, 931, 932]
    points = {"device.clock_mhz": np.array(clocks), "device.compute_rings": 2}
    summaries = base.simulation.run_points(points, 3)
    ends_ns = makespan_range(base.simulation, base.source, points, summaries)
    singles = [wc.predict(CLIFF, "tahiti", {"device.clock_mhz": mhz}) for mhz in clocks]
    expected = [(each.makespan_low_ns, each.makespan_high_ns) for each in singles]
    assert np.transpose(ends_ns) == pytest.approx(np.array(expected), abs=1)


@pytest.mark.parametrize(
    ("rows", "overrides", "points"),
    [
        ([LARGE, FLUSH, WORK] * 3 + [FINISH], {}, {}),
        ([LARGE, row("wait", wait_for=[0]), WORK], {}, {}),
        ([LARGE, LARGE, transfer("read", 10, blocking=True), WORK], {}, {}),
        ([LARGE, transfer("read", 10), WORK] * 3 + [FINISH], {}, {}),
        ([LARGE | {"code_bytes": 1024}, WORK, FINISH], {}, {}),
        ([kernel(5 * 10**6), WORK, FINISH], {}, {}),
        ([LARGE, WORK, FINISH], {"runtime": "eager"}, {}),
        ([LARGE, WORK, FINISH], {CODE_KEY: 1024}, {}),
        ([LARGE, WORK, FINISH], {}, {CODE_KEY: 512}),
    ],
)
def test_a_program_that_the_guess_cannot_affect_is_not_run_again(rows, overrides, points):
    base = predict(rows, **overrides)
    summaries = base.simulation.run_points(points, 1)
    assert other_outcomes(base.simulation, points, summaries, backend=None) == []


def test_no_outcome_is_lost_by_not_running_again():
    machine, affected = wc.load_machine("llano").overridden({"device.device_enqueue": True}), 0
    for seed in range(60):
        rows = [each | {"work_items": 10 ** (3 + seed % 3)} for each in random_rows(seed)]
        found = wc.predict(with_ids(rows, "absent"), machine)
        ends = Simulation.run_points(found.simulation, {CODE_KEY: [64, 16384]}, 2)["makespan_ns"]
        affected += says(found, CODE_KEY)
        assert found.makespan_low_ns <= ends.min() + LEAST_CHANGE * found.makespan_ns + 1
        assert found.makespan_high_ns >= ends.max() - LEAST_CHANGE * found.makespan_ns - 1
    assert affected


def test_another_status_is_given_as_the_other_outcome():
    runs = wc.predict(NO_FLUSH, "llano")
    assert (runs.status, "incomplete" in runs.to_narrow) == ("ok", True)
    assert says(runs, "incomplete")
    stays = predict([LARGE | {"work_items": 10**5}, WORK])
    assert (stays.status, "the program ends" in stays.to_narrow) == ("incomplete", True)


@pytest.mark.parametrize(
    ("items", "status", "other"), [(10**6, "ok", "deadlock"), (10**5, "deadlock", "program ends")]
)
def test_a_deadlock_that_the_guess_decides_says_so(items, status, other):
    rows = [LARGE | {"work_items": items}, row("marker", queue=1, wait_for=[0])]
    rules = {"runtime.waits_flush_producer": False}
    found = predict([*rows, row("finish", queue=1)], **rules)
    assert (found.status, other in found.to_narrow, says(found, other)) == (status, True, True)


@pytest.mark.parametrize(("path", "device"), [(NO_FLUSH, "llano"), (CLIFF, "tahiti")])
def test_the_flush_that_settles_the_guess_is_advised_although_it_saves_nothing(path, device):
    advice = wc.advise(path, device)
    assert (advice.best.edits, advice.best.saves_time) == ({"flush": True}, False)
    assert "already good" not in advice.summary
    assert "code_bytes" not in wc.predict(advice.best.trace, device).to_narrow
    assert CODE_KEY in run_cli("advise", path, "-d", device).stdout


def test_other_advice_does_not_rely_on_the_guess_either():
    upload = row("write", bytes=2**27, blocking=True)
    advice = wc.advise(pd.DataFrame([upload, LARGE, WORK, FINISH]), "tahiti")
    assert advice.best.edits == {"host_memory": "pinned", "flush": True}
    assert not any(says(wc.predict(item.trace, "tahiti"), CODE_KEY) for item in advice)


def test_a_saving_that_the_guess_decides_is_marked():
    advice = wc.advise(CLIFF, "tahiti", {"device.clock_mhz": 932})
    assert advice.best.flips_with == (f"{CODE_KEY}=16384",)


PRODUCER, CONSUMER = kernel(100), kernel(100, 1, wait_for=[0])
DRAIN = row("finish", queue=1)


@pytest.mark.parametrize("runtime", ["catalyst", "eager"])
@pytest.mark.parametrize(
    ("rows", "is_missing"),
    [
        ([CONSUMER, DRAIN], True),
        ([CONSUMER, DRAIN, FINISH], True),
        (
            [
                CONSUMER,
                kernel(1, 2, wait_for=[1]),
                row("flush", queue=1),
                row("finish", queue=2),
                FINISH,
            ],
            True,
        ),
        ([FLUSH, CONSUMER, DRAIN], False),
        ([CONSUMER, FLUSH, DRAIN], False),
        ([CONSUMER, FINISH, DRAIN], False),
        ([CONSUMER, row("wait", wait_for=[1, 0])], False),
        ([CONSUMER, kernel(1, 2, blocking=True), FINISH, DRAIN], False),
        ([transfer("read", 10, blocking=True), CONSUMER, DRAIN], False),
        ([CONSUMER, DRAIN, row("flush", thread=1)], False),
        ([kernel(100, wait_for=[0]), FINISH], False),
    ],
)
def test_a_wait_for_another_queue_needs_its_flush(rows, is_missing, runtime):
    advice = wc.advise(pd.DataFrame([PRODUCER, *rows]), round_machine(runtime))
    assert says(advice.baseline, "standard wants a flush of queue 0") == is_missing
    assert any("The standard" in step.text for item in advice for step in item.steps) == is_missing
    assert not any(says(wc.predict(item.trace, round_machine()), "standard") for item in advice)


@pytest.mark.parametrize("command", ["predict", "advise"])
def test_the_commands_say_that_other_drivers_hang(command):
    shown = run_cli(command, CASES / "unflushed-producer.yaml", "-d", "hawaii")
    assert (shown.code, "other drivers the program can hang" in shown.stdout) == (0, True)


def spin(groups, **columns):
    call = row("kernel", work_items=groups * 256, group_size=256, flops=1e6, group_wait="all")
    return predict([call | columns, FINISH], "hawaii")


def test_a_count_of_resident_groups_says_up_to_how_many_registers_it_holds():
    advice = wc.advise(CASES / "spin-barrier.yaml", CASES / "spin-barrier-device.yaml")
    safe = wc.predict(advice[0].trace, advice.baseline.machine)
    for text in (advice.baseline.reason, advice[0].steps[0].text, safe.assumptions[-1]):
        assert all(words in text for words in ("112 work-groups", "unknown", "up to 32 VGPRs"))


@pytest.mark.parametrize("groups", [440, 100])
def test_each_stated_limit_is_the_last_that_is_safe(groups):
    limits = spin(groups).to_dict()["spinners"][0]["launch_holds_up_to"]
    assert {"vgprs", "lds_bytes"} <= limits.keys()
    assert spin(groups, **limits).status == "ok"
    assert "unknown" not in spin(groups, **{"sgprs": 8, **limits}).assumptions[-1]
    for name, most in limits.items():
        assert spin(groups, **{name: most + 1}).status == "deadlock"


def test_a_persistent_kernel_says_up_to_how_many_registers_it_fits():
    rows = [kernel(1000, work_items=2**20, group_size=256), FINISH] * 3
    merged = wc.edit(pd.DataFrame(rows), {"launch_loop": "persistent"}, "hawaii")
    assert "up to 24 VGPRs" in merged.metadata.notes[-1]


def test_launches_that_differ_only_in_duration_share_a_sentence_and_a_fix():
    def timed(groups):
        call = row("kernel", work_items=groups * 256, group_size=256, group_wait="all")
        return pd.DataFrame([*(call | {"solo_ns": 50_000 + ns} for ns in range(5)), FINISH])

    assert [each["launches"] for each in wc.predict(timed(10), "hawaii").to_dict()["spinners"]] == [
        5
    ]
    assert [step.ids for step in wc.advise(timed(1000), "hawaii")[0].steps] == [(0, 1, 2, 3, 4)]
