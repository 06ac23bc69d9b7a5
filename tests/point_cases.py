"""Programs with many design points, on which every way of running a batch must agree."""

from functools import partial
from random import Random

import numpy as np
import pandas as pd

import wavecast as wc
from wavecast.models.hardware.machine import SETTING_KEYS
from wavecast.models.lowering import RULE_KEYS

from helpers import kernel, predict_rows, row, transfer
from random_cases import LAUNCHES, random_machine, random_program


def random_features(random):
    features = [
        {"atomics": 10 ** random.uniform(1, 6), "atomic_addresses": random.choice([1, 64])},
        {"gds_atomics": 10 ** random.uniform(1, 6)},
        {"svm_atomics": 100},
        {"host_read_bytes": 1e6, "host_write_bytes": 1e5, "uncached": random.random() < 0.5},
        {"cache_bytes": 1e7, "local_bytes": 1e7, "flops_f64": 1e6, "alu_ops": 1e7},
        {"group_wait": random.choice(["all", "-1", "-1 -8", "+4"]), "work_items": 2048},
    ]
    return random.choice(features) if random.random() < 0.3 else {}


def random_simulation(seed):
    random = Random(seed)
    machine = random_machine(random)
    rows = random_program(random, random.choice([5, 40, 80]), flushes=random.random() < 0.8)
    if seed % 2:
        rows = [each | random_features(random) if each["op"] == "kernel" else each for each in rows]
        rows += [kernel(500), kernel(500, from_device=True), row("finish", queue=0)]
        for each in rows if seed % 4 == 1 else []:
            each |= {"partition": each["queue"] % 2} if each["op"] in LAUNCHES else {}
        features = ("gds_counters", "svm_atomics", "device_enqueue")
        machine = machine.overridden({f"device.{name}": True for name in features})
    return wc.predict(pd.DataFrame(rows), machine).simulation


def random_points(machine, seed, count):
    draw = np.random.default_rng(seed)
    rates = [key for key in SETTING_KEYS if key.endswith(("_ns", "_gb_s", "_mhz"))]
    return {
        **{
            key: machine.get(key) * 2 ** draw.uniform(-2, 2, count)
            for key in rates
            if key not in RULE_KEYS
        },
        "device.compute_units": draw.integers(1, 65, count),
        "device.compute_rings": draw.integers(1, 9, count),
        "device.dma_engines": draw.integers(1, 4, count),
        "bias": draw.integers(-1, 2, count),
        "spread": 0.2,
    }


def tied_case(seed, count):
    """Equal commands on many queues, at rates that make times equal but for their rounding."""
    random, draw = Random(seed), np.random.default_rng(seed)
    commands = [
        partial(transfer, "write", 300),
        partial(transfer, "read", 100),
        partial(kernel, 100),
        lambda queue: row("kernel", queue=queue, flops=3e5, dram_bytes=3e4, work_items=256 * 30),
        lambda queue: row("kernel", queue=queue, flops=1e5, work_items=256 * 70),
    ]
    script = random.choices(commands, k=20)
    rows = [command(queue) for command in script for queue in range(random.choice([3, 6, 7]))]
    points = {
        "device.compute_units": draw.integers(1, 13, count),
        "device.link_gb_s": 10 * draw.integers(1, 8, count) / 3,
        "device.memory_gb_s": 100 * draw.integers(1, 8, count) / 3,
        "device.clock_mhz": 1953.125 * draw.integers(1, 8, count) / 3,
    }
    return predict_rows(rows).simulation, points
