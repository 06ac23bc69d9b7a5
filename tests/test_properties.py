"""What must hold for any program, on seeded random ones that use every op and every rule."""

from collections import defaultdict
from itertools import combinations
from random import Random

import numpy as np
import pandas as pd
import pytest

import wavecast as wc
from wavecast.models.machine import SETTING_KEYS, preset_names
from wavecast.traces.ops import HOST_MEMORY_NAMES, OP_NAMES

from helpers import row, spans

LAUNCHES = ("kernel", "copy", "fill")
TRANSFERS = ("write", "read", "map", "unmap")
COMMANDS = (*LAUNCHES, *TRANSFERS, "marker", "barrier")
SEEDS = range(120)
ROUNDING_NS = 1


def random_machine(random):
    machine = wc.load_machine(random.choice(preset_names("devices")))
    if random.random() < 0.3:
        return machine
    switches = [key for key in SETTING_KEYS if isinstance(machine.get(key), bool)]
    changes = {key: random.random() < 0.5 for key in switches}
    if random.random() < 0.3:
        changes |= {key: 0 for key in SETTING_KEYS if key.endswith("_ns")}
    return machine.overridden(
        {
            **changes,
            "device.compute_units": random.choice([1, 2, 3, 7, 44]),
            "device.compute_rings": random.choice([1, 2, 8]),
            "device.dma_engines": random.choice([1, 2, 3]),
            "runtime.hazard_list_entries": random.choice([0, 3, 256]),
            "runtime.profiling": random.choice([None, True, False]),
        }
    )


def random_kernel(random):
    size = random.choice([1, 64, 100, 128, 256])
    shape = {
        "work_items": size * int(2 ** random.uniform(0, 15)),
        "group_size": size,
        "vgprs": random.choice([8, 40, 60]),
        "lds_bytes": random.choice([0, 1000, 20_000]),
    }
    work = {
        "solo_ns": random.choice([0, 1, *(int(10 ** random.uniform(3, 7)) for _ in range(8))]),
        "flops": 10 ** random.uniform(3, 9),
        "dram_bytes": 10 ** random.uniform(3, 8),
    }
    known = [key for key in shape if random.random() < 0.8]
    known += random.sample(list(work), random.randint(1, 3))
    return {key: (shape | work)[key] for key in known}


def random_work(random, op, known_share):
    if op == "kernel":
        work = random_kernel(random)
    else:
        work = {"bytes": random.choice([0, 100, 10**5, 10**6, 4 * 10**7])}
    if op in TRANSFERS:
        work["host_memory"] = random.choice([*HOST_MEMORY_NAMES, "pinned"])
    if random.random() < known_share:
        for side in ("reads", "writes"):
            work[side] = random.sample("abcdefgh", random.choice([0, 1, 1, 2]))
    return work


def random_program(random, length, flushes):
    """Return rows that could run one after another, so that they cannot deadlock.

    With *flushes*, the program flushes an event's queue before waiting for it, as OpenCL asks.
    """
    queues, threads = random.choice([1, 2, 3, 9]), random.choice([1, 1, 2, 3])
    known_share, waiting_share = random.choice([0, 0.7, 1]), random.choice([0, 0.2, 0.6])
    loose = [random.random() < 0.2 for _ in range(queues)]
    profiled = [random.random() < 0.2 for _ in range(queues)]
    weights = [random.choice([4, 12, 100]) if op == "kernel" else 1 for op in OP_NAMES]
    rows, events = [], []
    while len(rows) < length:
        op = random.choices(OP_NAMES, weights)[0] if events else "kernel"
        queue, thread = random.randrange(queues), random.randrange(threads)
        call = row(op, queue=queue, thread=thread, lead_ns=random.choice([0, 0, 0, 20_000]))
        if events and (op == "wait" or random.random() < waiting_share):
            call["wait_for"] = random.sample(events, min(len(events), random.randint(1, 3)))
        if flushes and "wait_for" in call:
            rows.append(row("flush", thread=thread, wait_for=call["wait_for"]))
        if op in COMMANDS:
            call |= {"out_of_order": loose[queue], "profiled": profiled[queue]}
            call["blocking"] = random.random() < 0.05
            events.append(len(rows))
        if op in LAUNCHES + TRANSFERS:
            call |= random_work(random, op, known_share)
        elif op == "host":
            call |= {"solo_ns": random.randint(0, 10**6), "dram_bytes": random.choice([0, 1e6])}
            if random.random() < 0.5:
                call["signals"] = len(rows)
                events.append(len(rows))
                rows.append(row("marker", user_event=True, thread=random.randrange(threads)))
        rows.append(call)
    return rows + [row("finish", queue=queue) for queue in range(queues)]


def random_case(seed):
    random = Random(seed)
    machine = random_machine(random)
    flushes = machine.get("runtime.lazy") and not machine.get("runtime.waits_flush_producer")
    rows = random_program(random, random.choice([5, 40, 80]), flushes)
    return rows, wc.predict(pd.DataFrame(rows), machine)


@pytest.fixture(scope="module")
def cases():
    return [(seed, *random_case(seed)) for seed in SEEDS]


def is_command(call):
    return call["op"] in COMMANDS and not call.get("user_event")


def must_follow(earlier, later, machine):
    """Return whether OpenCL's result depends on the order of two commands of a queue."""
    if earlier["op"] == "barrier":
        return True
    loose = later["out_of_order"] and machine.get("runtime.honours_out_of_order")
    if later["op"] in ("marker", "barrier"):
        return not (loose and later.get("wait_for"))
    if loose or earlier["op"] == "marker":
        return False
    if "reads" not in earlier or "reads" not in later:
        return True
    return any(
        set(one["writes"]) & {*other["reads"], *other["writes"]}
        for one, other in ((earlier, later), (later, earlier))
    )


def check_ends(rows, prediction):
    assert (prediction.status, prediction.reason) == ("ok", None)
    timeline = prediction.timeline
    assert prediction.makespan_ns == timeline[["call_end_ns", "end_ns"]].max().max()


def check_stages(rows, prediction):
    stages = ("call_start_ns", "queued_ns", "submit_ns", "start_ns", "end_ns")
    for call, times in zip(rows, spans(prediction, stages), strict=True):
        assert not is_command(call) or list(times) == sorted(times)


def check_waits(rows, prediction):
    times, calls = spans(prediction), spans(prediction, ("call_start_ns", "call_end_ns"))
    ends = {index: span[1] for index, span in enumerate(times) if span}
    ends |= {call["signals"]: ends[index] for index, call in enumerate(rows) if "signals" in call}
    free_ns, queue_ns = defaultdict(int), defaultdict(int)
    for index, call in enumerate(rows):
        awaited_ns = max((ends[event] for event in call.get("wait_for", [])), default=0)
        assert calls[index][0] >= free_ns[call.get("thread", 0)]
        returned_ns = free_ns[call.get("thread", 0)] = calls[index][1]
        if is_command(call):
            assert times[index][0] >= awaited_ns
            assert not call["blocking"] or returned_ns >= ends[index]
            queue_ns[call["queue"]] = max(queue_ns[call["queue"]], ends[index])
        elif call["op"] != "flush":
            assert returned_ns >= awaited_ns
            assert call["op"] != "finish" or returned_ns >= queue_ns[call["queue"]]


def check_queue_order(rows, prediction):
    timed = [pair for pair in zip(rows, spans(prediction), strict=True) if is_command(pair[0])]
    for (earlier, (_, end_ns)), (later, (start_ns, _)) in combinations(timed, 2):
        if earlier["queue"] == later["queue"] and must_follow(earlier, later, prediction.machine):
            assert start_ns >= end_ns, (earlier, later)


def port_of(call, machine):
    """Return the ring or the DMA engine that a row uses, if any."""
    if call["op"] in LAUNCHES:
        return "ring", call["queue"] % machine.get("device.compute_rings")
    if call["op"] not in TRANSFERS or call["host_memory"] == "zero_copy" or not call["bytes"]:
        return None
    by_direction = machine.get("device.dma_by_direction")
    number = call["op"] in ("read", "map") if by_direction else call["queue"]
    return "dma", number % machine.get("device.dma_engines")


def check_ports(rows, prediction):
    users = defaultdict(list)
    for call, span in zip(rows, spans(prediction), strict=True):
        if port := port_of(call, prediction.machine):
            users[port].append((call["queue"], *span))
    for (kind, _), uses in users.items():
        for one, other in combinations(uses, 2):
            overlap = min(one[2], other[2]) > max(one[1], other[1])
            assert not overlap or (kind == "ring" and one[0] == other[0])


def check_capacities(rows, prediction):
    summary = prediction.run.summary
    within = {"alu": "kernel", "slots": "kernel", "upload": "transfer", "download": "transfer"}
    for resource in ("dram", "dma", "kernel", "transfer", "host", *within):
        limit_ns = summary[f"{within.get(resource, 'makespan')}_ns"]
        assert summary[f"{resource}_ns"] <= limit_ns * (1 + 1e-4) + ROUNDING_NS, resource


def check_transfers_are_never_faster_than_alone(rows, prediction):
    timeline = prediction.timeline[prediction.timeline["op"].isin([*TRANSFERS, "host"])]
    assert (timeline["end_ns"] - timeline["start_ns"] >= timeline["solo_ns"] - ROUNDING_NS).all()


def check_batches(rows, prediction, count=4):
    random = np.random.default_rng(len(rows))
    points = {
        "device.compute_units": random.integers(1, 50, count),
        "device.compute_rings": random.integers(1, 9, count),
        "device.dma_engines": random.integers(1, 4, count),
        "device.max_group_size": random.choice([128, 256, 256, 256], count),
        "device.clock_mhz": random.uniform(300, 1500, count),
        "device.greedy_waves": random.integers(0, 3, count),
        "runtime.lazy": random.integers(0, 2, count),
    }
    simulation = prediction.simulation
    together = simulation.run_points(points, count).tolist()
    backwards = simulation.run_points({key: each[::-1] for key, each in points.items()}, count)
    assert backwards.tolist()[::-1] == together
    for point in range(count):
        alone = simulation.run({key: each[point] for key, each in points.items()})
        assert alone.summary.item() == together[point]


CHECKS = [
    check_ends,
    check_stages,
    check_waits,
    check_queue_order,
    check_ports,
    check_capacities,
    check_transfers_are_never_faster_than_alone,
    check_batches,
]


@pytest.mark.parametrize("check", CHECKS)
def test_random_programs(cases, check):
    for seed, rows, prediction in cases:
        print("seed", seed)
        check(rows, prediction)


def test_the_programs_use_every_op_and_preset(cases):
    assert {call["op"] for _, rows, _ in cases for call in rows} == set(OP_NAMES)
    assert {prediction.device for *_, prediction in cases} == set(preset_names("devices"))


def check_lone_kernels(seed):
    random = Random(seed)
    rows = [row("kernel", blocking=True, **random_kernel(random)) for _ in range(10)]
    timeline = wc.predict(pd.DataFrame(rows), random_machine(random)).timeline
    # Start and end are rounded separately.
    assert (timeline["end_ns"] - timeline["start_ns"] - timeline["solo_ns"]).abs().max() <= 1


@pytest.mark.parametrize("seed", range(20))
def test_a_lone_kernel_takes_its_time_alone(seed):
    check_lone_kernels(seed)
