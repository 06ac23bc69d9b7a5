"""The kernel report: its figures, its limiters and its words."""

import json

import numpy as np
import pytest

import wavecast as wc
from wavecast.models.analysis import kernels
from wavecast.models.analysis.cures import CURES

from described_rows import CONFLICTS, FLAWED, ITEMS, WAITING, described, program
from helpers import kernel, predict_rows, row, run_cli


def report(*rows, device="tahiti", **options):
    (only,) = wc.predict(program(*rows), device, **options).kernel_reports
    return only


def stated(**columns):
    return row("kernel", **{"work_items": ITEMS, "group_size": 256, **columns})


def test_rates_are_over_all_the_launches_of_a_name():
    rows = [stated(name="a", dram_bytes=size, flops=size) for size in (1e8, 1e8, 3e8)]
    table = predict_rows([*rows, stated(name="b", flops=1e8, vgprs=128), row("finish")]).kernels
    assert list(table.name) == ["a", "b"]
    assert list(table.launches) == [3, 1]
    assert list(table.gflops) == pytest.approx([100, 1000], rel=0.01)
    assert list(table.gb_s) == pytest.approx([100, np.nan], rel=0.01, nan_ok=True)
    assert list(table.occupancy) == pytest.approx([1, 0.2])
    assert list(table.limiter) == ["DRAM", "arithmetic"]
    assert list(table.high_ns / table.solo_ns) == pytest.approx([1.15] * 2, rel=1e-3)


@pytest.mark.parametrize(
    ("limiter", "launch"),
    [
        ("DRAM", described()),
        ("arithmetic", described({"flops": 4000})),
        ("L2", described({"l2_traffic_bytes": 1024})),
        ("L1", described({"cache_bytes": 4096})),
        ("local memory", described({"local_bytes": 8192})),
        ("atomics", FLAWED["contended_atomics"]),
        ("bus", described(host_read_bytes=1e8)),
        ("latency", described(WAITING)),
        ("dispatch", stated(flops=ITEMS, group_size=64)),
        ("launch overhead", described(work_items=256)),
        ("launch overhead", described(WAITING, {"run_code_bytes": 60_000}, work_items=256)),
        ("local memory", stated(local_bytes=1e10, flops=1e6)),
        ("latency", stated(flops=1e9, work_items=64, group_size=64)),
        ("unexplained", stated(flops=1e6, solo_ns=10**6)),
        (None, kernel(10**6)),
    ],
)
def test_the_limiter_is_the_largest_demand(limiter, launch):
    assert report(launch).limiter == limiter


@pytest.mark.parametrize("flaw", CURES)
def test_each_flaw_is_found_and_priced_as_its_edit_turns_out(flaw):
    before, after = report(FLAWED[flaw]), report(FLAWED[flaw], edits={"cure": flaw})
    best = before.remedies[0]
    assert best.flaw == flaw
    assert before.finding.startswith(best.words)
    assert best.saved_share == pytest.approx(1 - after.solo_ns / before.solo_ns, abs=1e-3)


def test_the_words_say_what_to_change():
    words = "addresses 16 KiB apart fall on one channel; pad the rows"
    assert report(FLAWED["channel_conflicts"]).finding == words
    column = described({"dram_bytes": 512}, CONFLICTS | {"lines_per_request": 16})
    assert words in report(column).finding
    assert "poorly coalesced" in report(column).finding


def test_a_flaw_that_costs_little_is_not_named_and_a_kernel_at_the_limit_says_so():
    found = report(described({"local_bytes": 32}, {"bank_conflicts": 4}))
    assert not found.remedies
    assert found.finding.startswith("at the chip's limit")


def test_traffic_is_that_of_the_devices_cache():
    launch = FLAWED["cache_misses"]
    for l2_bytes, multiple in (("768 KiB", 1), ("64 MiB", 0.1)):
        found = report(launch, overrides={"device.l2_bytes": l2_bytes})
        assert found.gb_s * found.solo_ns == pytest.approx(multiple * launch["dram_bytes"])


@pytest.mark.parametrize("overrides", [{"device.l2_bytes": "64 MiB"}, {"device.l2_kept_share": 1}])
def test_annotated_traffic_holds_with_any_cache(overrides):
    notes = {"kernels": {"k": {"per_item": {"dram_bytes": 0.5}}}}
    found = report(FLAWED["cache_misses"], overrides=overrides, annotations=notes)
    assert found.gb_s * found.solo_ns == pytest.approx(ITEMS / 2)
    assert found.low_ns < found.solo_ns < found.high_ns


@pytest.mark.parametrize("launch", [described(WAITING), described(solo_ns=10**6), kernel(10**6)])
def test_the_range_of_a_lone_kernel_is_that_of_its_program(launch):
    predicted = wc.predict(program(launch), "hawaii", recorded_on="tahiti")
    (found,) = predicted.kernel_reports
    assert found.low_ns < found.solo_ns < found.high_ns
    # The program's also holds the host's costs and the assumed settings.
    width_ns = predicted.makespan_high_ns - predicted.makespan_low_ns
    assert 0.95 < width_ns / (found.high_ns - found.low_ns) < 1.4


def test_a_described_kernel_is_unsure_until_it_is_measured():
    predicted = wc.predict(program(described()), "tahiti")
    assert "worked out from their source" in predicted.range_cause
    assert any("device.dram_latency_ns" in each for each in predicted.assumptions)
    measured = wc.predict(program(described(solo_ns=10**6)), "tahiti")
    assert "source" not in measured.range_cause
    assert measured.assumptions == []
    assert "explains only" not in report(described(solo_ns=200_000)).finding


def test_an_older_description_asks_to_be_made_again_and_has_a_high_end_to_match():
    predicted = wc.predict(program(stated(flops=1e10, work_from="source")), "tahiti")
    (found,) = predicted.kernel_reports
    assert "describe the program again" in predicted.to_narrow
    assert "describe it again" in found.finding
    assert found.solo_ns < found.high_ns / 10


def test_a_rare_long_launch_decides_the_words():
    rows = [described(work_items=256 * count) for count in range(1, 13)]
    assert "pad the rows" in report(*rows, FLAWED["channel_conflicts"]).finding


def test_a_prediction_makes_no_report_until_it_is_read(monkeypatch):
    monkeypatch.delattr(kernels, "kernel_reports")
    assert wc.predict(program(described()), "tahiti").makespan_high_ns


def test_programs_with_no_kernel_or_no_times_have_a_table():
    assert wc.predict(program(row("write", bytes=100)), "tahiti").kernels.empty
    refused = report(described(group_size=4096))
    assert (refused.launches, refused.limiter, refused.finding) == (1, None, None)


def test_the_terminal_json_and_page_show_the_report_and_names_stay_text(tmp_path):
    path, name = tmp_path / "app.csv", "<b>lud</b>"
    wc.edit(program(described(profile=CONFLICTS, name=name)), {}).save(path)
    printed = run_cli("predict", path, "-d", "tahiti").stdout
    assert f"{name}: addresses 16 KiB apart" in printed
    assert "GFLOP/s" in printed
    (listed,) = json.loads(run_cli("predict", path, "-d", "tahiti", "--json").stdout)["kernels"]
    assert listed == report(described(profile=CONFLICTS, name=name)).to_dict()
    page = wc.report(path, tmp_path / "app.html", device="tahiti").read_text("utf-8")
    assert "&lt;b&gt;lud&lt;/b&gt;: addresses 16 KiB apart" in page
    assert name not in page
