"""Studies: their spaces, expressions and edits, and the dry run."""

import gc
import pickle
import random

import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc

import wavecast as wc
from wavecast.models.engine.cpu import Simulation
from wavecast.sweeps import pacing
from wavecast.sweeps.designs import Designs
from wavecast.sweeps.fingerprints import without_prose
from wavecast.sweeps.folder import DesignRange
from wavecast.sweeps.plan import read_plan
from wavecast.sweeps.run import prepare
from wavecast.sweeps.tables import evaluate
from wavecast.sweeps.tasks import SharedPlan

from helpers import run_cli

PIPELINE = {"pattern": "chunked"}
CLOCK, UNITS, MEMORY = "device.clock_mhz", "device.compute_units", "device.memory_gb_s"
BILLION = f"""
workload: {{pattern: chunked}}
parameters:
  device: hawaii
  {CLOCK}: {{min: 1, max: 1000, steps: 1000}}
  {MEMORY}: {{min: 1, max: 1000, steps: 1000}}
  {UNITS}: {{min: 1, max: 1000, step: 1}}
"""


def study(parameters, **more):
    return {"workload": PIPELINE, "parameters": {"device": "hawaii", **parameters}, **more}


def rows(written, dataset="points"):
    plan = prepare(written, None)
    return evaluate(plan, 0, plan.space.size, Simulation.run_points)[dataset].to_pandas()


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ([800, "1 GHz"], [800, 1000]),
        ({"min": 0.1, "max": 0.5, "steps": 5}, [0.1, 0.2, 0.3, 0.4, 0.5]),
        ({"min": 600, "max": 1000, "step": 150}, [600, 750, 900]),
        ({"min": 10, "max": 1000, "steps": 3, "log": True}, [10, 100, 1000]),
    ],
)
def test_lists_and_ranges(written, values):
    assert list(rows(study({CLOCK: written}))[CLOCK]) == values


def test_multiples_are_of_each_chips_own_value():
    table = rows(study({"device": ["tahiti", "hawaii"], UNITS: ["0.5x", "2x"]}))
    assert list(table[UNITS]) == [16, 64, 22, 88]
    assert list(table[f"{UNITS}.factor"]) == [0.5, 2, 0.5, 2]


def test_parameters_move_together_and_constraints_keep_the_numbers():
    parameters = {UNITS: [8, 16, 32], MEMORY: [80, 160, 320], CLOCK: [500, 1000]}
    limit = f"{UNITS} * {CLOCK} <= 16000 and device in ['hawaii']"
    table = rows(study(parameters, together=[[UNITS, MEMORY]], constraints=limit))
    assert list(table["point"]) == [0, 1, 2, 3, 4]
    assert list(table[MEMORY]) == list(10 * table[UNITS])


def test_sobol_is_scipys():
    unit = {"min": 1, "max": 2}
    plan = read_plan(study({CLOCK: unit, MEMORY: unit}, method="sobol", samples=10**9, seed=7))
    draws = plan.space.draw(np.arange(4096))
    expected = 1 + qmc.Sobol(3, rng=7).random(4096)[:, 1:]
    assert np.column_stack([draws[CLOCK], draws[MEMORY]]) == pytest.approx(expected, abs=1e-11)


def test_random_points_depend_on_their_number_and_seed_alone():
    def units(numbers, seed):
        written = study({UNITS: {"min": 1, "max": 4}}, method="random", samples=10**9, seed=seed)
        return read_plan(written).space.draw(numbers)[UNITS]

    first = units(np.arange(8000), 1)
    assert np.bincount(first)[1:] == pytest.approx([2000] * 4, rel=0.08)
    assert list(units(np.arange(50, 90), 1)) == list(first[50:90])
    assert list(units(np.arange(50, 90), 2)) != list(first[50:90])


def test_baseline_derived_columns_and_the_geometric_mean():
    written = {
        "trace": ["example:pipeline", "example:calls"],
        "recorded_on": "hawaii",
        "parameters": {"device": "hawaii", UNITS: [11, 44, 0]},
        "baseline": {UNITS: 11},
        "derived": {"cost": f"100 + 5 * {UNITS}", "value": "speedup / cost"},
        "aggregate": "geomean",
    }
    table, means = rows(written), rows(written, "aggregate")
    times = table["makespan_ns"].to_numpy().reshape(3, 2)
    assert list(table["speedup"][:4]) == pytest.approx([1, 1, *(times[0] / times[1])])
    assert list(table["value"][:4]) == pytest.approx(
        list(table["speedup"][:4] / [155, 155, 320, 320])
    )
    assert list(means["makespan_ns"][:2]) == pytest.approx(np.sqrt(times[:2].prod(axis=1)))
    assert list(means["status"]) == ["ok", "ok", "invalid"]


@pytest.mark.parametrize(
    "edits",
    [
        {"edit.queues": [None, 1, 3], "edit.host_memory": ["pageable", "pinned"]},
        {"edit.scale.process": [0.5, 2], "edit.flush": [None, True]},
        {"edit.cpu_share": [False, 0.25], "device.simd_lanes": [8, 16]},
    ],
)
def test_edited_points_are_what_predict_gives(edits):
    table = rows(study({**edits, CLOCK: [500, 1000]}, constraints=f"{next(iter(edits))} >= 0"))
    assert set(table["status"]) == {"ok"}
    for point in table.to_dict("records"):
        changes = {key: point[key] for key in (*edits, CLOCK) if pd.notna(point[key])}
        assert (
            point["makespan_ns"]
            == wc.predict(wc.workload(**PIPELINE), "hawaii", changes).makespan_ns
        )


def test_a_declined_edit_is_a_row_with_its_reason():
    calls = {"calls": [{"op": "kernel", "flops": 1e9}, "finish"]}
    table = rows({"workload": calls, "parameters": {"device": "hawaii", "edit.chunks": [1, 4]}})
    with pytest.raises(wc.InputError) as declined:
        wc.predict(wc.workload(**calls), "hawaii", edits={"chunks": 4})
    assert list(table["status"]) == ["ok", "invalid"]
    assert table["reason"][1] == str(declined.value)


def test_each_deadlock_has_its_own_reason():
    kernel = {"op": "kernel", "flops": 1e9, "work_items": 25_600, "group_wait": "all"}
    calls = {"calls": [kernel, "finish"]}
    table = rows({"workload": calls, "parameters": {"device": "hawaii", UNITS: [2, 4, 44]}})
    expected = [wc.predict(wc.workload(**calls), "hawaii", {UNITS: n}).reason for n in (2, 4)]
    assert list(table["status"]) == ["deadlock", "deadlock", "ok"]
    assert list(table["reason"][:2]) == expected


@pytest.mark.parametrize(
    "code",
    [
        "__import__('pathlib').Path('ran').touch() == 1",
        "open('ran', 'w') == 1",
        "device.__class__.__base__ == 1",
        "(lambda: 1)() == 1",
        "[x for x in (1,)] == 1",
        "(x := 1) == 1",
        "f'{device}' == 'a'",
        "device * 10 ** 10 == 'a'",
        "-" * 990 + "device",
        "1" * 400 + " > 1",
        "1\0 > 1",
    ],
)
def test_an_expression_cannot_run_code(tmp_path, monkeypatch, code):
    monkeypatch.chdir(tmp_path)
    for place in ({"constraints": code}, {"derived": {"cost": code}}):
        with pytest.raises(wc.InputError, match=next(iter(place))):
            wc.sweep(study({}, **place), "out")
    assert not list(tmp_path.iterdir())


def test_a_dry_run_of_a_billion_points(tmp_path):
    path = tmp_path / "study.yaml"
    path.write_text(BILLION)
    outcome = run_cli("sweep", path, "--dry-run", "--out", tmp_path / "out")
    assert "points  1,000,000,000\n" in outcome.stdout
    assert list(tmp_path.iterdir()) == [path]
    quarter = wc.sweep(path, overrides={"constraints": f"{UNITS} <= 250"}, dry_run=True)
    assert (quarter.points, quarter.exact) == (pytest.approx(2.5e8, rel=0.01), False)
    past = run_cli("sweep", path, "--dry-run", "--set", "device=[tahiti, hawaii]")
    assert (past.code, "limit of a billion" in past.stderr) == (2, True)


def test_a_dry_run_gives_the_count_and_roughly_the_disk(tmp_path):
    parameters = {CLOCK: {"min": 500, "max": 1000, "steps": 200}, UNITS: range(1, 41)}
    written = study(parameters, constraints=f"{UNITS} > 10")
    estimate = wc.sweep(written, dry_run=True)
    assert (estimate.points, estimate.exact) == (
        len(wc.sweep(written, tmp_path, batch_size=8000)),
        True,
    )
    size = sum(part.stat().st_size for part in (tmp_path / "points").iterdir())
    assert size / 3 < estimate.bytes < size * 3


def test_a_gpu_gets_large_slices():
    pace = pacing.Pace(
        1e-6, rows=1, sample=(), points_per_design=2, lowers_often=False, on_gpu=True
    )
    assert 250_000 <= 2 * pace.slice_size <= 2 * pace.task_size(10**8, 16) <= 10**6


@pytest.mark.parametrize(
    ("options", "cause"),
    [([], "give --out"), (["--dry-run", "--backend", "tpu"], "expected cpu or gpu")],
)
def test_bad_options(options, cause):
    outcome = run_cli("sweep", "example:four-chips", *options)
    assert (outcome.code, cause in outcome.stderr) == (2, True)


def test_only_the_workers_need_a_gpu(tmp_path):
    options = ["--out", tmp_path, "--backend", "gpu", "--scheduler", tmp_path / "none.json"]
    assert "no such scheduler file" in run_cli("sweep", "example:four-chips", *options).stderr


def test_the_models_hash_ignores_prose_but_not_code():
    commented = '"""A.\n\nB.\n"""\n\n# c\ndef f():\n    """D."""\n    return "#"\n'
    assert without_prose(commented) == 'def f():\n    return "#"\n'


JUNK = [
    *(None, True, -1, 0, 1.5, 1e308, 10**30, float("nan"), float("inf"), "", "x", "2x", "1e999"),
    *(
        "*",
        "(",
        "[",
        "a\0b",
        [],
        {},
        [[]],
        [None],
        [1, "a"],
        [{"a": 1}],
        {"min": 2, "max": 1},
        {1: 2},
    ),
    *({"min": 1, "max": 1e18, "step": 1e-300}, {"min": "0x", "max": "1e300x", "steps": 2}),
]


def mutated(value, chance):
    if chance.random() < 0.035:
        return chance.choice(JUNK)
    if isinstance(value, dict):
        return {key: mutated(each, chance) for key, each in value.items() if chance.random() > 0.02}
    return [mutated(each, chance) for each in value] if isinstance(value, list) else value


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_damaged_study_runs_or_is_refused():
    parameters = {
        "device": ["hawaii", "kaveri"],
        "runtime": ["eager"],
        CLOCK: {"min": 500, "max": 900, "steps": 2, "log": True},
        UNITS: ["1x", "2x"],
        "runtime.profiling": [True],
        "workload.chunks": [2],
        "workload.order": ["depth"],
        "edit.queues": [2],
        "edit.flush": [True],
    }
    whole = {
        **study(parameters, together=[[CLOCK, UNITS]], baseline={"device": "tahiti"}),
        "method": "sobol",
        "samples": 2,
        "seed": 1,
        "aggregate": "geomean",
        "family": "a",
        "constraints": ["edit.queues > 0"],
        "derived": {"cost": UNITS},
        "objectives": ["cost"],
        "trace": [],
        "recorded_on": None,
        "annotations": None,
        "window": None,
    }
    ran = 0
    for seed in range(300):
        chance = random.Random(seed)
        try:
            plan = prepare({key: mutated(each, chance) for key, each in whole.items()}, None)
        except wc.InputError:
            continue
        evaluate(plan, 0, min(plan.space.size, 2), Simulation.run_points)
        ran += 1
    assert 20 < ran < 280


def test_a_plan_is_copied_between_workers_without_what_running_tasks_change():
    shared = SharedPlan(pickle.dumps(prepare(study({"workload.chunks": [2, 3]}), None)))
    unused = pickle.dumps(shared)
    found = evaluate(shared.plan, 0, 2, Simulation.run_points)
    assert shared.plan.variants
    assert pickle.dumps(shared) == unused
    assert evaluate(pickle.loads(unused).plan, 0, 2, Simulation.run_points) == found


def test_a_batch_is_freed_without_the_garbage_collector():
    """The command line collects rarely, so a cycle would make memory grow with the points."""
    written = study({CLOCK: [500, 900]}, derived={"cost": CLOCK}, constraints=["cost < 800"])
    plan = prepare(written, None)
    gc.collect()
    gc.disable()
    try:
        evaluate(plan, 0, 2, Simulation.run_points)
        assert not any(
            type(each) is Designs and each.trace is plan.traces[0] for each in gc.get_objects()
        )
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("designs", "threads", "sizes"),
    [(1000, 4, [1000]), (60_000, 4, [30_000] * 2), (150_000, 2, [37_500] * 4)],
)
def test_threads_get_equal_tasks_if_there_is_work_enough(designs, threads, sizes):
    pace = pacing.Pace(1e-6, 1, (), points_per_design=1, lowers_often=False, on_gpu=False)
    tasks = pacing.cut([DesignRange(0, designs)], pace.task_size(designs, threads))
    assert [task.size for task in tasks] == sizes
