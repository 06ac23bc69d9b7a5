"""Programs that are large in one way or another, for `interfaces.py`."""

from pathlib import Path

import numpy as np
import pandas as pd

import wavecast as wc

KERNEL = {"op": "kernel", "work_items": 2**16, "flops": 1e8}

OPENCL_LOOP = """
import sys
import numpy as np
import pyopencl as cl

passes, width = map(int, sys.argv[1:])
context = cl.create_some_context(interactive=False)
queue, data = cl.CommandQueue(context), np.zeros(4096, np.float32)
source = "kernel void twice(global float *x) { x[get_global_id(0)] *= 2; }"
twice = cl.Program(context, source).build().twice
buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, data.nbytes)
for _ in range(passes):
    cl.enqueue_copy(queue, buffer, data, is_blocking=False)
    twice(queue, data.shape, (width,), buffer)
    cl.enqueue_copy(queue, data, buffer)
"""


def long_program(rows: int) -> wc.Trace:
    """Return a loop on which every edit has something to do."""
    kernel = {"op": "kernel", "work_items": 2**16, "flops": 1e8, "dram_bytes": "1 MiB"}
    loop = [
        {"op": "write", "bytes": "1 MiB", "writes": "in", "blocking": True},
        {**kernel, "name": "load", "reads": "in", "writes": "out"},
        {"op": "read", "bytes": "1 MiB", "reads": "out", "blocking": True},
        {**kernel, "name": "step", "queue": 1, "reads": "x", "writes": "x", "repeat": 6},
        {"op": "finish", "queue": 1},
    ]
    return wc.workload(calls=[{"repeat": rows // 10, "calls": loop}])


def short_run(number: int) -> Path:
    stored = sorted((Path(__file__).parents[1] / "tests" / "data" / "h100").glob("*.csv"))
    return stored[number % len(stored)]


def overlapping_run(seed: int) -> pd.DataFrame:
    """Return a noisy timeline of 1,800 different kernels on 8 queues, without times alone."""
    random, count = np.random.default_rng(seed), 1800
    kernels = pd.DataFrame(
        {
            "op": "kernel",
            "queue": np.arange(count) % 8,
            "work_items": 256 * (2 ** random.uniform(1, 10, count)).astype(int),
            "group_size": 256,
            "flops": 10 ** random.uniform(7, 9.5, count),
            "dram_bytes": (10 ** random.uniform(5, 7.7, count)).round(),
        }
    )
    return _slower_run(kernels, random)


def _slower_run(kernels: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    ending = pd.DataFrame({"op": ["flush"] * 8 + ["finish"] * 8, "queue": [*range(8)] * 2})
    program = pd.concat([kernels, ending], ignore_index=True)
    slower = {"device.memory_efficiency": 0.65, "device.alu_efficiency": 0.7}
    alone_ns = wc.predict(program, "hawaii", slower).timeline["solo_ns"]
    program["solo_ns"] = (alone_ns * random.lognormal(0, 0.05, len(program))).round()
    return wc.predict(program, "hawaii").timeline.drop(columns="solo_ns")


def crowded_run() -> pd.DataFrame:
    """Return a timeline of 1,800 kernels that are so small that hundreds are resident at once."""
    random, count = np.random.default_rng(0), 1800
    kernels = pd.DataFrame(
        {
            "op": "kernel",
            "queue": np.arange(count) % 8,
            "out_of_order": True,
            "reads": [[]] * count,
            "writes": [[]] * count,
            "work_items": 64 * random.integers(1, 24, count),
            "group_size": 64,
            "flops": 10 ** random.uniform(7, 8.7, count),
            "dram_bytes": (10 ** random.uniform(5, 7, count)).round(),
        }
    )
    return _slower_run(kernels, random)


def threads_with_queues(threads: int) -> wc.Trace:
    kernel = {"op": "kernel", "work_items": 2**16, "flops": 1e9, "dram_bytes": 2**22}
    transfer = {"bytes": 2**20, "blocking": True}
    calls = [
        call | {"thread": thread, "queue": thread}
        for _, thread in np.ndindex(20, threads)
        for call in (
            {"op": "write", "writes": f"in{thread}", **transfer},
            {**kernel, "reads": f"in{thread}", "writes": f"out{thread}"},
            {"op": "read", "reads": f"out{thread}", **transfer},
            {"op": "finish"},
        )
    ]
    return wc.read_trace(pd.DataFrame(calls))


def many_names(count: int) -> wc.Trace:
    """Return one launch of each of many instances of a C++ template."""
    form = "void at::native::vectorized_elementwise_kernel<4, at::native::Functor{}<float>>(int)"
    calls = [KERNEL | {"name": form.format(number)} for number in range(count)]
    return wc.read_trace(pd.DataFrame([*calls, {"op": "finish"}]))


def long_wait_lists(count: int) -> wc.Trace:
    """Return kernels on four queues, each of which waits for the 30 before it."""
    calls = [
        KERNEL | {"queue": row % 4, "wait_for": [*range(max(row - 30, 0), row)]}
        for row in range(count)
    ]
    return wc.read_trace(pd.DataFrame([*calls, {"op": "finish", "queue": (count - 1) % 4}]))


def many_buffers(passes: int) -> wc.Trace:
    """Return a loop whose kernel reads a new upload and the results of the last eight passes."""
    transfer = {"bytes": 2**16, "blocking": True}
    calls = []
    for number in range(passes):
        upload, result = f"in{number}", f"out{number}"
        earlier = [f"out{each}" for each in range(max(number - 8, 0), number)]
        calls += [
            {"op": "write", "writes": [upload], **transfer},
            KERNEL | {"reads": [upload, *earlier], "writes": [result]},
            {"op": "read", "reads": [result], **transfer},
        ]
    return wc.read_trace(pd.DataFrame(calls))
