"""What must not change a prediction, and what wavecast may never make, on seeded random cases."""

from random import Random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import wavecast as wc
from wavecast.models.replay.program import program_of
from wavecast.traces.table.schema import TIMES

from helpers import ROOT, SHARED, needs_shared, row, spans
from random_cases import random_case

CHIPS = ("tahiti", "pitcairn", "hawaii", "kaveri")
WORK = ("flops", "dram_bytes", "cache_bytes", "local_bytes")


def item_work(random):
    """Return the work of one work-item, of one to three kinds."""
    names = random.sample(WORK, random.choice([1, 1, 2, 3]))
    return {name: 10 ** random.uniform(4, 6) for name in names}


def launch(items, work, **columns):
    totals = {name: amount * items for name, amount in work.items()}
    return row("kernel", work_items=items, **totals, **columns)


def check_one_more_item(seed):
    random = Random(seed)
    device, work = random.choice([*CHIPS, "h100"]), item_work(random)
    size = random.choice([None, 1, 64, 100, 256])
    shape = {"group_size": size, "vgprs": random.choice([None, 84])}
    cus = wc.load_machine(device).get("device.compute_units")
    edges = [1, 32, 64, 256, *(n * cus * (size or 256) for n in (1, 3, 4, 10, 16, 40, 80))]
    counts = [items + more for items in edges for more in (0, 1)]
    rows = [launch(items, work, blocking=True, **shape) for items in counts]
    times_ns = wc.predict(pd.DataFrame(rows), device).to_trace().values("solo_ns")
    assert (times_ns[1::2] >= times_ns[::2]).all()


@pytest.mark.parametrize("seed", range(60))
def test_one_more_work_item_never_makes_a_kernel_faster(seed):
    check_one_more_item(seed)


def halves_over_whole(seed, work=None):
    random = Random(seed)
    device, size = random.choice(CHIPS), random.choice([64, 64, 128, 192, 256])
    work, groups = work or item_work(random), int(2 ** random.uniform(1, 13)) + 1
    first = random.choice([groups // 2, random.randrange(1, groups)])
    shape = {"group_size": size, "vgprs": random.choice([None, 48, 84]), "reads": []}

    def span_ns(*parts):
        rows = [launch(n * size, work, writes=[str(i)], **shape) for i, n in enumerate(parts)]
        together = {"runtime.work_threshold_ns": 0, "device.kernel_overhead_ns": 0}
        return wc.predict(pd.DataFrame([*rows, row("finish")]), device, together).device_span_ns

    return span_ns(first, groups - first) / span_ns(groups)


def check_ratios(ratios):
    """Over several rounds, the second kernel's last work-groups can land on other CUs.

    Of 1,500 seeds, 99% are within 1.5% and all within 8%.
    """
    errors = np.abs(np.subtract(ratios, 1))
    assert np.quantile(errors, 0.9) < 0.005
    assert errors.max() < 0.08


@pytest.mark.parametrize("groups", [5 * 44, 10 * 44])
def test_waves_of_two_kernels_crowd_a_vector_unit_as_those_of_one_do(groups):
    def makespan_ns(parts):
        shape = {"items": 64 * groups // parts, "work": {"flops": 1e6}, "group_size": 64}
        rows = [launch(reads=[], writes=[str(part)], **shape) for part in range(parts)]
        return wc.predict(pd.DataFrame([*rows, row("finish")]), "hawaii").makespan_ns

    assert makespan_ns(2) == pytest.approx(makespan_ns(1), abs=10_000)


@pytest.mark.parametrize("name", WORK)
def test_the_same_waves_take_the_same_time_as_one_kernel_or_two(name):
    ratios = [halves_over_whole(seed, {name: 1e6}) for seed in range(40)]
    check_ratios(ratios)


def test_that_holds_for_mixed_work():
    ratios = [halves_over_whole(seed) for seed in range(80)]
    check_ratios(ratios)


def relabelled(rows, random):
    """Return the rows with other ids, threads' numbers, names and buffers' names."""
    largest = random.choice([1000, 2**63 - 1])
    ids = [largest - each for each in random.sample(range(1, 2000), len(rows) - 1)] + [largest]
    names = dict(zip("abcdefgh", random.sample("stuvwxyz", 8), strict=True))
    changes = {
        "wait_for": lambda events: [ids[each] for each in events],
        "signals": ids.__getitem__,
        "reads": lambda buffers: [names[each] for each in buffers],
        "writes": lambda buffers: [names[each] for each in buffers],
    }
    changed = [
        {key: changes[key](value) if key in changes else value for key, value in call.items()}
        | {"id": id_, "name": random.choice("pq"), "thread": 90 - 7 * call.get("thread", 0)}
        for call, id_ in zip(rows, ids, strict=True)
    ]
    return pd.DataFrame(changed, dtype=object)


@pytest.mark.parametrize("seed", range(30))
def test_ids_and_names_change_nothing(seed):
    rows, prediction = random_case(seed)
    other = relabelled(rows, Random(seed))
    assert spans(wc.predict(other, prediction.machine), TIMES) == spans(prediction, TIMES)
    windows = [
        wc.predict(each, prediction.machine, window="kernels")
        for each in (other, pd.DataFrame(rows))
    ]
    assert spans(windows[0], TIMES) == spans(windows[1], TIMES)


def check_as_a_file(trace):
    """Hold a trace to the checks that a file gets, and to those of lowering."""
    again = wc.read_trace(trace.to_arrow())
    assert again.to_arrow().equals(trace.to_arrow())
    assert wc.predict(again, "hawaii", rescale_cpu=True).to_dict()["status"]


@pytest.mark.parametrize("seed", range(40))
def test_every_trace_that_wavecast_makes_is_valid(seed):
    random, (rows, prediction) = Random(seed), random_case(seed)
    for index, call in enumerate(rows):
        if call["op"] == "kernel" and index and call["queue"] == rows[0]["queue"]:
            call["from_device"] = random.random() < 0.3
    program = wc.read_trace(pd.DataFrame(rows))
    timeline = prediction.to_trace()
    run = timeline.with_columns(solo_ns=None).with_metadata(predicted=False)
    commands = run.take(np.flatnonzero(run.is_command)).with_columns(
        id=None, wait_for=None, blocking=None
    )
    first, last = sorted(random.sample(range(len(rows)), 2))
    made = [timeline, program_of(run), program_of(commands)]
    for trace, window in ((program, f"{first}:{last}"), (run, "kernels"), (commands, "kernels")):
        cut = wc.predict(trace, prediction.machine, window=window)
        made += [cut.program, cut.to_trace()]
    for trace in made:
        check_as_a_file(trace)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"wait_for": [None, [7]]}, "which no row has"),
        ({"wait_for": [[1], None]}, "not earlier"),
        ({"queue": [0, -1]}, "negative"),
        ({"signals": [1, None]}, "signals"),
    ],
)
def test_a_bad_table_made_in_memory_never_reaches_the_engine(change, cause):
    trace = wc.read_trace(pd.DataFrame([row("kernel", solo_ns=1000)] * 2))
    bad = trace.with_columns(**{name: pa.array(values) for name, values in change.items()})
    with pytest.raises(wc.InputError, match=cause):
        wc.predict(bad, "hawaii")


def check_imported(path):
    trace = wc.read_trace(path)
    check_as_a_file(program_of(trace))
    check_as_a_file(wc.predict(trace, None if trace.recorded_on else "tahiti").to_trace())


def test_our_own_profiles_give_valid_traces():
    paths = sorted((ROOT / "tests" / "data").rglob("*.atp"))
    assert paths
    for path in paths:
        check_imported(path)


@needs_shared
@pytest.mark.parametrize(
    "pattern", ["atp-*/*.atp", "counters-*/*.csv", "*/*.clintercept_trace.json"]
)
def test_every_importer_gives_valid_traces(pattern):
    paths = sorted((SHARED / "traces").glob(pattern))
    assert paths
    for path in paths:
        check_imported(path)
