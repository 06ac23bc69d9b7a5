"""What recording adds to a call: `python benchmarks/recording.py`. Exits 1 past the target.

Each case runs in turn without and with the recorder, which journals to a file. The figure is the
calling thread's CPU time, so it leaves out the device's work and includes reading the timestamps.
"""

import sys
import tempfile
from itertools import cycle
from statistics import median
from time import thread_time_ns

import numpy as np
import pyopencl as cl

from wavecast.live.devices import choose_device
from wavecast.traces.recorder.hooks import intercepting
from wavecast.traces.recorder.writer import JournalFile

TARGET_US = 5.0
CALLS, ROUNDS = 1000, 15
SOURCE = "kernel void add(global const float *a, global const float *b, global float *c, int n) {}"


def cases(context):
    """Return, by name, how many calls a step makes and the step."""
    a, b, c = (cl.Buffer(context, cl.mem_flags.READ_WRITE, 256) for _ in range(3))
    add, n = cl.Program(context, SOURCE).build("-cl-kernel-arg-info").add, np.int32(64)
    shapes = cycle([(64,), (128,)])
    host = np.zeros(64, np.float32)
    return {
        "kernel, 4 arguments": (1, lambda queue: add(queue, (64,), (64,), a, b, c, n)),
        "kernel, new shape": (1, lambda queue: add(queue, next(shapes), (64,), a, b, c, n)),
        "kernel and wait": (2, lambda queue: add(queue, (64,), (64,), a, b, c, n).wait()),
        "blocking read": (1, lambda queue: cl.enqueue_copy(queue, host, a)),
        "write, event dropped": (
            2,
            lambda queue: cl.enqueue_copy(queue, a, host, is_blocking=False),
        ),
        "copy": (1, lambda queue: cl.enqueue_copy(queue, a, b)),
        "marker": (1, cl.enqueue_marker),
        "flush": (1, lambda queue: queue.flush()),
        "finish": (1, lambda queue: queue.finish()),
    }


def step_us(context, step):
    queue = cl.CommandQueue(context)
    step(queue)
    queue.finish()
    start_ns = thread_time_ns()
    for _ in range(CALLS):
        step(queue)
    queue.finish()
    return (thread_time_ns() - start_ns) / CALLS / 1e3


def recorded_step_us(context, step):
    with tempfile.NamedTemporaryFile() as file, intercepting(JournalFile(file.name).write):
        return step_us(context, step)


def main():
    _, device = choose_device()
    context, worst_us = cl.Context([device]), 0.0
    print(f"{device.name}\n{'us a call':24}{'plain':>8}{'recorded':>10}{'added':>8}")
    for name, (calls, step) in cases(context).items():
        pairs = [(step_us(context, step), recorded_step_us(context, step)) for _ in range(ROUNDS)]
        plain_us, recorded_us = (median(times) / calls for times in zip(*pairs, strict=True))
        worst_us = max(worst_us, recorded_us - plain_us)
        print(f"{name:24}{plain_us:8.1f}{recorded_us:10.1f}{recorded_us - plain_us:8.1f}")
    return int(worst_us > TARGET_US)


if __name__ == "__main__":
    sys.exit(main())
