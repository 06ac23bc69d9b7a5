"""Seeded random programs and machines that use every op and every rule."""

from random import Random

import pandas as pd

import wavecast as wc
from wavecast.models.hardware.machine import SETTING_KEYS, preset_names
from wavecast.traces.table.ops import HOST_MEMORY_NAMES, OP_NAMES

from helpers import row

LAUNCHES = ("kernel", "copy", "fill")
TRANSFERS = ("write", "read", "map", "unmap")
COMMANDS = (*LAUNCHES, *TRANSFERS, "marker", "barrier")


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
