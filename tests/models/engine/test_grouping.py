"""Points that run in the lanes of vector registers get exactly the results that they get alone."""

import numpy as np
import pandas as pd
import pytest
from point_cases import random_points, random_simulation, tied_case

import wavecast as wc
from wavecast.models.compiled.lanes import LANES
from wavecast.models.engine import grouping
from wavecast.models.engine.alike import alike_together, varied_keys
from wavecast.models.engine.state import Verdict
from wavecast.sweeps import run

from helpers import ROOT, predict_rows, row

CLOCK, CUS, LINK = "device.clock_mhz", "device.compute_units", "device.link_gb_s"


@pytest.fixture(autouse=True)
def _group_small_batches(monkeypatch):
    monkeypatch.setattr(grouping, "FEWEST_POINTS", LANES)
    monkeypatch.setattr(grouping, "FEWEST_ROWS", 0)
    monkeypatch.setattr(grouping, "FEWEST_LAUNCHES", 1)


def check_equal(simulation, points, count):
    """Compare both ways of grouping with none: costs alone, and whole runs."""
    expected = simulation.run_points(points, count)
    for keys in (None, varied_keys(points)):
        simulation.groupings[varied_keys(points)] = keys
        found = simulation.run_grouped(points, count)
        for name in expected.dtype.names:
            np.testing.assert_array_equal(found[name], expected[name], err_msg=name)
    return expected


def near(points, seed):
    """Return each point with a few neighbours, so that lanes part late or not at all."""
    draw = np.random.default_rng(seed)
    points = {key: np.repeat(each, 7) if np.ndim(each) else each for key, each in points.items()}
    return points | {CLOCK: points[CLOCK] * (1 + 10 ** draw.uniform(-6, -1, len(points[CLOCK])))}


def test_random_programs_and_machines():
    seen = []
    for seed in range(60):
        simulation = random_simulation(seed)
        points = near(random_points(simulation.machine, seed, 9), seed)
        seen += list(check_equal(simulation, points, 63)["verdict"])
    assert {Verdict.OK, Verdict.DEADLOCK} <= set(seen)
    assert np.mean(np.equal(seen, Verdict.OK)) > 0.5


@pytest.mark.parametrize("seed", range(5))
def test_ties_fall_alike(seed):
    assert not check_equal(*tied_case(seed, 500), 500)["verdict"].any()


def test_points_at_the_ends_of_the_ranges():
    draw = np.random.default_rng(0)
    rates = ("clock_mhz", "memory_gb_s", "link_gb_s", "wave_bytes_per_cycle")
    points = {f"device.{name}": draw.choice([1e-6, 1, 1e12], 300) for name in rates}
    check_equal(
        tied_case(0, 1)[0], points | {"runtime.launch_ns": draw.choice([0, 1e13], 300)}, 300
    )


def test_described_kernels_with_and_without_durations():
    rows = pd.read_parquet(ROOT / "tests/data/opendwarfs-described.parquet")
    rows = rows[rows.op == "kernel"].sample(20, random_state=0)
    times = [name for name in rows if name.endswith("_ns")]
    rows = rows.drop(columns=["id", "wait_for", "reads", "writes", *times])
    rows = rows.assign(queue=np.arange(20) % 3, solo_ns=[None, 200_000] * 10)
    simulation = wc.predict(rows, "hawaii").simulation
    assert simulation.program.kinds["is_described"].any()
    check_equal(simulation, near(random_points(simulation.machine, 0, 9), 0), 63)


def test_a_refused_point_does_not_affect_its_neighbours():
    rows = [row("kernel", queue=0, flops=1e9, work_items=2**20, lds_bytes=20_000), row("finish")]
    points = {"device.max_lds_bytes": np.tile([16_384, 32_768], 10), "device.memory_bytes": 1e9}
    verdicts = check_equal(predict_rows(rows).simulation, points, 20)["verdict"]
    assert list(verdicts) == [Verdict.TOO_MUCH_LDS, Verdict.OK] * 10


def test_a_serial_program_runs_together_and_an_overlapping_one_does_not():
    draw = np.random.default_rng(0)
    points = {CLOCK: draw.uniform(600, 1400, 400), LINK: draw.uniform(4, 16, 400)}
    overlapping = wc.workload(pattern="random", commands=200, queues=4).to_pandas()
    serial = overlapping.assign(blocking=overlapping.op.isin(["kernel", "write", "read"]))
    for trace, runs_together in ((serial, True), (overlapping, False)):
        simulation = wc.predict(trace, "h100").simulation
        simulation.run_grouped(points, 400)
        assert (simulation.groupings[CLOCK, LINK] is not None) == runs_together


def test_a_long_sweep_writes_the_rows_of_a_short_one(tmp_path, monkeypatch):
    study = {
        "workload": {"pattern": "solver", "iterations": 100},
        "method": "random",
        "samples": 300,
        "ranges": True,
        "parameters": {"device": ["hawaii", "tahiti"], CLOCK: {"min": 500, "max": 1500}},
    }
    short = wc.sweep(study, tmp_path / "short").to_pandas()
    monkeypatch.setattr(run, "GROUPING_WORTH_S", 0)
    groups, run_groups = [], grouping.Groups.run
    monkeypatch.setattr(grouping.Groups, "run", lambda *given: groups.append(run_groups(*given)))
    long = wc.sweep(study, tmp_path / "long").to_pandas()
    assert groups
    pd.testing.assert_frame_equal(short, long, check_exact=True)


def test_points_are_ordered_so_that_neighbours_are_alike():
    random = np.random.default_rng(0)
    units, clocks = random.integers(8, 12, 4096) * 1.0, random.uniform(600, 1200, 4096)
    order = alike_together({CUS: units, CLOCK: clocks}, 4096, (CLOCK,), 32)
    assert sorted(order) == list(range(4096))
    assert (np.diff(units[order]) >= 0).all()
    assert np.median(np.ptp(clocks[order].reshape(-1, 32), axis=1)) < 50
