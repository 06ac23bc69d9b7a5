"""A plain pyopencl program that measures a GPU's latencies and rates with probes.cl.

python probes.py MHZ          the clock at which times become cycles
python probes.py MHZ small    tiny launches, to try the program on a CPU

A warp is 32 work-items. "cycles/warp" is the time that one compute unit, kept full, spends on
one warp's operation. GB/s counts the bytes asked for, not those of the sectors that hold them.
"""

import sys
from itertools import product

import numpy as np
import pyopencl as cl
from launching import build, context, queue, random, times_ns, upload

CYCLES_PER_NS = float(sys.argv[1]) / 1000
SHRINK = 256 if sys.argv[2:] == ["small"] else 1
MIB = (1 << 20) // SHRINK
UNITS = context.devices[0].max_compute_units
WARP, FULL_WARPS = 32, 64
FULL_ITEMS = UNITS * FULL_WARPS * WARP
FULL, ONE_WARP, ONE_ITEM = ((FULL_ITEMS,), (256,)), ((WARP,), (WARP,)), ((1,), (1,))
STEPS = 16  # Operations in one pass of most kernels.

program = build(__file__, "-DCHAINS=8")
one_chain = build(__file__, "-DCHAINS=1")


def filled(size_bytes):
    # Not zeros, which a memory system may move more cheaply than data.
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, size_bytes)
    cl.enqueue_fill_buffer(queue, buffer, random.random(32, np.float32), 0, size_bytes)
    return buffer


data, out = filled(2048 * MIB), filled(2048 * MIB)


def report(probe, setting, value, unit):
    print(f"{probe},{setting},{value:.5g},{unit}", flush=True)


def median_ns(*launch, repeats=7, program=program):
    return np.median(times_ns(program, *launch, repeats=repeats))


def pass_cycles(*launch, passes=512, **options):
    """Cycles for one pass of a kernel's loop. Taking a difference removes the launch's cost."""
    passes = max(passes // SHRINK, 1)
    short, long = (median_ns(*launch, count, **options) for count in (passes, 2 * passes))
    return (long - short) / passes * CYCLES_PER_NS


def warp_cycles(name, *arguments, steps=STEPS, **options):
    return pass_cycles(name, *FULL, *arguments, **options) / steps / FULL_WARPS


def arithmetic():
    simple = ["int_add", "int_shift", "int_multiply", "long_multiply", "float_fma", "double_fma"]
    divides = ["int_divide", "int_divide_invariant", "long_divide", "float_divide", "double_divide"]
    functions = [f"float_{each}" for each in ("sqrt", "rsqrt", "exp", "log", "sin", "pow", "erf")]
    for name in simple + divides + functions:
        steps = 32 if name in simple else 4
        real = name.startswith(("float", "double"))
        arguments = (out, 2.5, 0.5) if real else (out, 12345.0, 77.0)
        report(name, "full", warp_cycles(name, *arguments, steps=8 * steps), "cycles/warp")
        alone = (name, *ONE_WARP, *arguments)
        report(name, "one warp; 8 chains", pass_cycles(*alone) / steps / 8, "cycles")
        if real:
            cycles = pass_cycles(*alone, program=one_chain) / steps
            report(name, "one warp; 1 chain", cycles, "cycles")


def latencies():
    """One item follows a random cycle through all the 128-byte lines of a footprint."""
    for mib in (1 / 64, 1 / 8, 3 / 16, 1 / 4, 1, 4, 16, 20, 24, 28, 32, 40, 48, 56, 64, 100, 256):
        lines = max(int(mib * MIB) // 128, 1)
        order = random.permutation(lines) * 32
        following = np.zeros(lines * 32, np.uint32)
        following[order] = np.roll(order, -1)
        passes = max(lines, MIB // 8) // STEPS
        time_ns = median_ns("chase", *ONE_ITEM, upload(following), out, passes, repeats=3)
        report("load_latency", f"{mib:g} MiB", time_ns * CYCLES_PER_NS / passes / STEPS, "cycles")
    report("local_latency", "", pass_cycles("chase_local", *ONE_ITEM, out, 33) / STEPS, "cycles")


def barriers():
    for size in (32, 64, 128, 256, 512, 1024):
        for setting, items in [("one group", size), ("full", FULL_ITEMS)]:
            cycles = pass_cycles("barriers", (items,), (size,)) / STEPS
            report("barrier", f"{size} items; {setting}", cycles, "cycles")


def near_loads():
    for kind, strides in [("float", (0, 1, 2, 4, 8, 16, 32, 33)), ("float4", (0, 1, 8))]:
        memories = [(f"l1_{kind}", data, out), (f"local_{kind}", out)]
        for (name, *buffers), stride in product(memories, strides):
            report(name, f"stride {stride}", warp_cycles(name, *buffers, stride), "cycles/warp")


def runs():
    """Runs of neighbouring bytes, within a footprint that fits L2 and within one that does not."""
    in_order = [(128, 128), (4, 32), (4, 64), (4, 128), (32, 64), (32, 128), (64, 128), (128, 256)]
    shuffled = [(4, 32), (32, 32), (64, 64), (128, 128), (256, 256), (512, 512)]
    patterns = [(*each, 0) for each in in_order] + [(*each, 1) for each in shuffled]
    for mib, verb, (run, spacing, shuffle) in product((16, 2048), ("read", "write"), patterns):
        accesses = min(64 * MIB * run // 4, 512 * MIB)
        bits = [(size // 4).bit_length() - 1 for size in (run, spacing)]
        arguments = (data, *bits, mib * MIB // STEPS // spacing - 1, shuffle)
        time_ns = median_ns(f"{verb}_runs", (accesses // STEPS,), (256,), *arguments)
        setting = f"{mib} MiB; {run} of {spacing} bytes; {'shuffled' if shuffle else 'in order'}"
        report(f"{verb}_runs", setting, 4 * accesses / time_ns, "GB/s")


def streams():
    elements = [("float", 4), ("float4", 16)]
    for verb, (kind, size), depth in product(("read", "write", "copy"), elements, (1, 4)):
        most = 1024 * MIB // size
        grids = {f"{warps} warps": UNITS * warps * WARP for warps in (8, 16, 32, 64)}
        for grid, items in (grids | {"no loop": most // depth}).items():
            n = most - most % (items * depth)
            moved = n * size * (2 if verb == "copy" else 1)
            time_ns = median_ns(f"{verb}_{kind}_{depth}", (items,), (256,), data, out, n)
            setting = f"{size} bytes; {depth} in flight; {grid}"
            report(f"stream_{verb}", setting, moved / time_ns, "GB/s")


def repeated_launches():
    """One pass over a footprint a launch, to show how much of it the last launch left in L2."""
    sizes = (1, 2, 4, 8, 16, 20, 24, 28, 32, 36, 40, 48, 56, 64, 80, 100, 200)
    for verb, mib in product(("read", "write", "copy"), sizes):
        n = mib * MIB // (32 if verb == "copy" else 16)
        launch = (f"{verb}_float4_4", (max(n // 1024, 1) * 256,), (256,), data, out, n)
        report(f"repeated_{verb}", f"{mib} MiB", median_ns(*launch, repeats=21), "ns")


def strides():
    rows, columns = 16384, 1024 // SHRINK
    for verb, width, padding in product(("read", "write"), (1, 4, 16), (0, 1, 32)):
        pitch = width * columns + padding
        time_ns = median_ns(f"{verb}_columns", (rows, columns), (256, 1), data, pitch)
        report(f"{verb}_columns", f"pitch {4 * pitch} bytes", rows * columns / time_ns, "lanes/ns")


def atomics():
    counts = (1, 32, 256, 4096, 1 << 16, 1 << 20, 1 << 24)
    cases = product(("atomic_random", "atomic_returning", "atomic_in_order"), counts)
    for name, addresses in [*cases, ("atomic_uniform", 1)]:
        cycles = pass_cycles(name, *FULL, out, (addresses - 1) // SHRINK, passes=32)
        report(name, f"{addresses} addresses", FULL_ITEMS / cycles, "lanes/cycle")
    cycles = pass_cycles("atomic_returning", *ONE_ITEM, out, 255)
    report("atomic_latency", "", cycles, "cycles")
    patterns = {"no conflict": 1, "one address": 0, "one bank": 32, "random of 256": -1}
    for name, (setting, stride) in product(("local_add", "local_inc"), patterns.items()):
        report(name, setting, warp_cycles(name, out, stride, passes=64), "cycles/warp")


def dispatch():
    report("empty_kernel", "", median_ns("empty", *ONE_WARP, out, repeats=21), "ns")
    groups = MIB // 8
    for size in (32, 64, 128, 256, 512, 1024):
        few, many = (median_ns("empty", (n * size,), (size,), out) for n in (groups, 2 * groups))
        report("empty_group", f"{size} items", (many - few) / groups * CYCLES_PER_NS, "cycles")


def scratch():
    """A step loads an element of a private array, and stores it."""
    for size, (lanes, spread) in product((16, 64, 256), [("same index", 0), ("own index", 1)]):
        name, setting = f"scratch_{size}", f"{size} floats; {lanes}"
        cycles = warp_cycles(name, out, spread, passes=32)
        report("scratch", f"{setting}; full", cycles, "cycles/warp")
        cycles = pass_cycles(name, *ONE_WARP, out, spread) / STEPS
        report("scratch", f"{setting}; one warp", cycles, "cycles")


print("probe,setting,value,unit")
pass_cycles("float_fma", *FULL, out, 2.5, 0.5, passes=4096)  # Brings the clock up from idle.
on_chip = (arithmetic, barriers, near_loads, dispatch, scratch)
for probe in (*on_chip, latencies, runs, streams, repeated_launches, strides, atomics):
    probe()
