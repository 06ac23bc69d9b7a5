"""The engine against a simulation of every work-group, on seeded random programs."""

from random import Random

import numpy as np
import pandas as pd
import pytest

import wavecast as wc

import oracle
from helpers import round_machine, row, spans, transfer

# Uneven, so that two commands hardly ever become ready at the same instant.
OVERHEADS = {
    "kernel_call_ns": 311.3,
    "transfer_call_ns": 277.7,
    "other_call_ns": 53.9,
    "record_ns": 401.1,
    "launch_ns": 1009.7,
    "kernel_gap_ns": 97.3,
    "event_ns": 233.9,
    "wake_ns": 503.3,
    "transfer_setup_ns": 700,
    "kernel_overhead_ns": 300,
}


def random_machine(random):
    return round_machine(
        **OVERHEADS,
        lazy=random.random() < 0.5,
        split_work_items=0,
        compute_units=random.choice([2, 3, 4, 6]),
        compute_rings=random.choice([1, 2, 8, 8]),
        dma_engines=random.choice([1, 2, 2]),
        duplex_share=random.choice([0.7, 1]),
        shares_host_memory=random.random() < 0.3,
        wave_bytes_per_cycle=random.choice([1.024, 5.12]),
        stall_exposure=random.choice([0, 0.8]),
        cache_bytes_per_cycle=1e6,
    )


def random_kernel(random, most_groups):
    size, bound = random.choice([64, 128, 256, 256]), random.choice(["alu", "dram", "both"])
    return row(
        "kernel",
        group_size=size,
        work_items=size * random.randint(1, most_groups),
        vgprs=random.choice([24, 24, 48, 84]),
        lds_bytes=random.choice([0, 0, 8192, 16384]),
        flops=0 if bound == "dram" else random.uniform(2e6, 4e7),
        dram_bytes=0 if bound == "alu" else random.uniform(2e5, 4e6),
    )


def random_program(random, most_groups, queues=4, length=24):
    rows, commands = [], []
    ops = ["kernel", "write", "read", "marker", "barrier", "flush", "finish", "wait", "host"]
    for index in range(length):
        op = random.choices(ops, [24, 7, 7, 1, 1, 6, 1, 1, 2])[0] if commands else "kernel"
        call = row(op, queue=random.randrange(queues))
        if op == "kernel":
            call |= random_kernel(random, most_groups)
        elif op in oracle.TRANSFERS:
            call |= transfer(op, random.randint(1000, 30_000), call["queue"])
            call["blocking"] = random.random() < 0.1
        elif op == "host":
            call["solo_ns"] = random.randint(100, 10_000)
        others = [each for each in commands if rows[each]["queue"] != call["queue"]]
        if op == "wait":
            call["wait_for"] = [random.choice(commands)]
        elif op in oracle.COMMANDS:
            call["wait_for"] = [random.choice(others)] if others and random.random() < 0.2 else []
            commands.append(index)
        rows.append(call)
    return rows + [row("finish", queue=queue) for queue in range(queues)]


def disagreement(seed, most_groups):
    """Return the error of the makespan and of the worst start or end, as shares of the makespan."""
    random = Random(seed)
    machine, rows = random_machine(random), random_program(random, most_groups)
    makespan_ns, expected = oracle.simulate(rows, machine)
    prediction = wc.predict(pd.DataFrame(rows), machine)
    assert prediction.status == "ok"
    times = spans(prediction)
    worst_ns = max(
        np.abs(np.subtract(times[index], span)).max() for index, span in expected.items()
    )
    return abs(prediction.makespan_ns - makespan_ns) / makespan_ns, worst_ns / makespan_ns


@pytest.mark.parametrize("seed", range(40))
def test_kernels_of_one_work_group_agree_to_rounding(seed):
    assert max(disagreement(seed, most_groups=1)) < 1e-5


@pytest.mark.parametrize(("most_groups", "worst_seed"), [(12, 753), (150, 983)])
def test_kernels_of_many_work_groups_agree_within_the_bound(most_groups, worst_seed):
    """The engine pools a kernel's earlier work-groups, so slots come free at slightly other times.

    Now and then that puts a long work-group on another CU, or lets another queue go first. On all
    of the first 1,000 seeds of each size, the makespan is within 20%, and every start and end
    within 25% of it. The makespan's error has a median under 0.1% and a 99th percentile of 6%.
    """
    errors = [disagreement(seed, most_groups) for seed in (*range(100), worst_seed)]
    makespans, times = np.transpose(errors)
    assert np.median(makespans) < 0.002
    assert makespans.mean() < 0.01
    assert np.percentile(makespans, 90) < 0.02
    assert np.percentile(times, 90) < 0.05
    assert makespans.max() < 0.2
    assert times.max() < 0.25
