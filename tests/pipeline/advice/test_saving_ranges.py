"""A saving carries its range, and is marked if it may be nothing."""

import pandas as pd

import wavecast as wc

from helpers import row, run_cli

PAGEABLE = pd.DataFrame(
    [row("write", bytes=2**23, blocking=True), row("kernel", flops=1e9), row("finish")]
)


def pinning(**overrides):
    advice = wc.advise(PAGEABLE, "hawaii", overrides)
    return next(item for item in advice if item.title == "pin host memory")


def test_pinning_on_gcn_may_save_nothing_until_its_cost_is_known():
    unchecked, known = pinning(), pinning(**{"runtime.pin_gb_s": 5.13})
    assert unchecked.saving_low_ns < 0.1 * unchecked.saving_ns < unchecked.saving_high_ns
    assert "pinning pageable memory" in unchecked.uncertain
    assert known.uncertain is None
    assert known.saving_low_ns > 0.95 * known.saving_ns


def test_a_large_saving_is_sure_although_both_makespans_are_not():
    advice = wc.advise("example:pipeline", "hawaii")
    best, baseline = advice.best, advice.baseline
    assert best.uncertain is None
    assert 0.5 * best.saving_ns < best.saving_low_ns < best.saving_ns < best.saving_high_ns
    assert baseline.makespan_low_ns < baseline.makespan_ns < baseline.makespan_high_ns
    assert best.to_dict()["saving_low_ns"] == best.saving_low_ns


def test_a_saving_of_the_drivers_overheads_has_their_spread():
    calls = [
        row(op, **work)
        for _ in range(50)
        for op, work in (("kernel", {"flops": 1e7}), ("finish", {}))
    ]
    best = wc.advise(pd.DataFrame(calls), "hawaii").best
    assert best.saving_high_ns > 3 * best.saving_low_ns > 0


def test_the_command_says_so(tmp_path):
    wc.read_trace(PAGEABLE).save(tmp_path / "t.csv")
    shown = run_cli("advise", tmp_path / "t.csv", "-d", "hawaii").stdout
    assert "Nine times in ten" in shown
    assert "The saving may be nothing" in shown
