"""Edits and sweeps of described kernels."""

import pytest

import wavecast as wc
from wavecast.models.edits import Declined

from described_rows import CONFLICTS, FLAWED, WAITING, described, program
from helpers import row


def kernels_ns(rows, device="tahiti", **edits):
    return wc.predict(program(*rows), device, edits=edits).kernels.solo_ns.sum()


@pytest.mark.parametrize("launch", [described(WAITING), FLAWED["channel_conflicts"]])
def test_scaling_and_splitting_keep_what_slows_a_kernel(launch):
    whole_ns, rows = kernels_ns([launch]), [row("write", bytes=1000), launch]
    assert kernels_ns(rows, scale={"k": 2}) == pytest.approx(2 * whole_ns, rel=0.05)
    assert kernels_ns(rows, chunks=2) == pytest.approx(whole_ns, rel=0.1)
    shared_ns = kernels_ns(rows, "kaveri", cpu_share=0.5)
    assert shared_ns == pytest.approx(kernels_ns(rows, "kaveri") / 2, rel=0.05)


@pytest.mark.parametrize(
    "rows",
    [
        [described(), FLAWED["channel_conflicts"]],
        [described(WAITING, work_items=256 * count) for count in (1, 2, 3, 40)],
    ],
)
def test_a_persistent_kernel_saves_only_what_the_launches_cost(rows):
    overheads_ns = len(rows) * wc.load_machine("tahiti").get("device.kernel_overhead_ns")
    assert kernels_ns(rows, launch_loop="persistent") >= kernels_ns(rows) - overheads_ns


def test_a_cure_changes_only_the_launches_that_it_helps():
    hidden = described({"flops": 10**5}, CONFLICTS)
    frame = program(FLAWED["channel_conflicts"], hidden, described())
    profiles = wc.edit(frame, {"cure": "channel_conflicts"}, "tahiti").to_pandas().profile
    assert list(profiles[:3]) == ["{}", hidden["profile"], "{}"]


def test_a_cure_shortens_a_measured_duration_by_the_models_ratio():
    launch, edits = FLAWED["channel_conflicts"], {"cure": "channel_conflicts"}
    ratio = kernels_ns([launch], **edits) / kernels_ns([launch])
    assert kernels_ns([{**launch, "solo_ns": 10**7}], **edits) == pytest.approx(
        1e7 * ratio, rel=0.05
    )


def test_a_cure_for_a_flaw_that_no_kernel_has_is_declined():
    with pytest.raises(Declined, match="saves no launch"):
        kernels_ns([described()], cure="scratch")


def test_a_sweep_takes_cures_and_caches_and_gives_the_predictions_range(tmp_path):
    path = tmp_path / "app.parquet"
    wc.edit(program(FLAWED["channel_conflicts"], FLAWED["cache_misses"]), {}).save(path)
    parameters = {"edit.cure": [None, "channel_conflicts"], "device.l2_bytes": [2**19, 2**26]}
    study = {"trace": str(path), "parameters": {"device": "tahiti", **parameters}, "ranges": True}
    points = wc.sweep(study, tmp_path / "out").to_pandas()
    assert points.makespan_ns.nunique() == 4
    for point in points.fillna({"edit.cure": ""}).to_dict("records"):
        settings = {key: point[key] or None for key in parameters}
        predicted = wc.predict(path, "tahiti", settings)
        assert point["makespan_high_ns"] == pytest.approx(predicted.makespan_high_ns, abs=1)
