"""A kernel that takes any shape and does a given amount of work."""

from typing import NamedTuple

import numpy as np

MOVE_BYTES = 32
"""A move reads a float4 and writes one."""
CHAINS = 8
"""Independent multiply-adds per loop iteration, enough to hide their latency."""
BUFFERS = 4
"""The kernel has this many input and this many output buffers. It touches the first of each."""
MOST_COUNT = 2**31

SOURCE = """
#define SPIN(a, b, trips) for (uint k = 0; k < (trips); k++) { \\
    a = mad(a, 0.999f, 0.1f); b = mad(b, 0.999f, 0.1f); }
#define MOVE(j, trips) { a += in[(j) & mask]; SPIN(a, b, trips) out[(j) & mask] = a; }
#ifdef DOUBLES
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

kernel void stand_in(
    global const float4 *in, global const int *r1, global const int *r2, global const int *r3,
    global float4 *out, global int *w1, global int *w2, global int *w3, local float *scratch,
    uint mask, uint steps, uint extra, uint trips_per_step, uint trips, uint singles, uint doubles)
{
    uint item = get_global_id(0), items = get_global_size(0), lane = get_local_id(0);
    float4 a = (float)item + (float4)(0, 1, 2, 3), b = a + 4.0f;
    for (uint step = 0; step < steps; step++) MOVE(step * items + item, trips_per_step)
    if (lane < extra) MOVE(steps * items + (uint)get_group_id(0) * extra + lane, 0)
    SPIN(a, b, trips)
    for (uint k = 0; k < singles; k++) a.x = mad(a.x, 0.999f, 0.1f);
#ifdef DOUBLES
    double4 c = convert_double4(a);
    for (uint k = 0; k < doubles; k++) c = mad(c, 0.999, 0.1);
    a = convert_float4(c);
#endif
    a += b;
    // No sum is negative, but the compiler cannot know, and so keeps the work.
    if (a.x + a.y + a.z + a.w == -1.0f) { scratch[lane] = a.x; out[0] = scratch[0]; }
}
"""


class StandIn(NamedTuple):
    """A launch's shape and its total work. `work_items` is a multiple of `group_size`."""

    work_items: int
    group_size: int
    lds_bytes: int = 0
    flops: float = 0
    dram_bytes: float = 0
    flops_f64: float = 0

    def counts(self) -> tuple[int, ...]:
        """Return the kernel's loop counts, from `steps` on. All work-groups do the same."""
        groups = self.work_items // self.group_size
        steps, extra = divmod(round(self.dram_bytes / MOVE_BYTES / groups), self.group_size)
        trips, singles = divmod(round(self.flops / 2 / self.work_items), CHAINS)
        per_step, trips = divmod(trips, steps) if steps else (0, trips)
        return steps, extra, per_step, trips, singles, round(self.flops_f64 / 8 / self.work_items)

    def span_bytes(self, most_bytes: int) -> int:
        """Return the size of its buffers. This and *most_bytes* are powers of two."""
        return min(1 << (max(int(self.dram_bytes / 2), 16) - 1).bit_length(), most_bytes)

    def scalars(self, most_bytes: int) -> list[np.uint32]:
        return [np.uint32(each) for each in (self.span_bytes(most_bytes) // 16 - 1, *self.counts())]
