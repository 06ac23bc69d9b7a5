"""What the tests of `wavecast.record()` blocks run, and how they read the result."""

import numpy as np
import pytest

cl = pytest.importorskip("pyopencl")

SOURCE = """
kernel void add(global const float *a, constant float *b, global float *c, float k) {
    c[get_global_id(0)] = a[get_global_id(0)] + b[0] * k;
}
kernel void tile(global float *a, local float *given) {
    volatile local float own[32];
    own[get_local_id(0)] = given[get_local_id(0)] = a[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    a[get_global_id(0)] = own[1] + given[2];
}
"""
ONE, COMPLETE = np.float32(1), 0


def buffers(context, count, flags=0):
    return [cl.Buffer(context, cl.mem_flags.READ_WRITE | flags, 256) for _ in range(count)]


def rows(recording, *columns):
    """Return columns of every row but those of set-up, with `wait_for` as positions among them."""
    table = recording.trace.to_arrow().to_pylist()
    kept = [row for row in table if not row.get("setup")]
    positions = {row["id"]: position for position, row in enumerate(kept)}
    for row in kept:
        row["wait_for"] = [positions[target] for target in row["wait_for"] or []]
        row["signals"] = positions.get(row.get("signals"))
    found = [tuple(row.get(name) for name in columns) for row in kept]
    return found if len(columns) > 1 else [value for (value,) in found]
