"""A plain pyopencl program that runs the kernels of varied.cl and prints their median times.

python varied.py ten REPEATS
python varied.py stream ELEMENTS
"""

import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
program = cl.Program(context, Path(__file__).with_suffix(".cl").read_text()).build()
random = np.random.default_rng(7)


def upload(array):
    return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)


def floats(count):
    return upload(random.random(count, np.float32))


def run(name, whole, group, *arguments, repeats=1):
    kernel = cl.Kernel(program, name)
    values = [np.int32(each) if isinstance(each, int) else each for each in arguments]
    events = [kernel(queue, whole, group, *values) for _ in range(repeats)]
    queue.finish()
    times_ns = [event.profile.end - event.profile.start for event in events]
    print(f"{name},{np.median(times_ns):.0f},{min(times_ns)},{max(times_ns)}")


def ten(repeats):
    def case(*arguments):
        run(*arguments, repeats=repeats)

    side, n, rows, items = 8192, 1024, 1 << 20, 1 << 20
    cells, tile, line = side * side, (16, 16), (256,)
    a, b, out = floats((side + 32) ** 2), floats(cells), floats(cells)
    case("reduce", (items,), line, a, out, cl.LocalMemory(1024), cells)
    case("stencil", (side, side), (32, 8), a, out, side)
    case("naive_product", (n, n), tile, a, b, out, n)
    case("tiled_product", (n, n), tile, a, b, out, n)
    case("transpose", (side, side), tile, a, out, side)
    case("nbody", (items // 2,), line, a, out, 1024)
    starts = np.concatenate([[0], random.integers(8, 23, rows).cumsum()]).astype(np.int32)
    near = np.repeat(np.arange(rows), np.diff(starts)) + random.integers(-2000, 2000, starts[-1])
    columns = upload((near % rows).astype(np.int32))
    case("sparse_product", (rows,), line, upload(starts), columns, a, b, out)
    words, bins = random.integers(0, 1 << 32, cells, np.uint32), np.zeros(256, np.uint32)
    case("histogram", (items // 4,), line, upload(words), upload(bins), cells)
    case("option_price", (cells // 2,), line, a, b, out)
    case("convolve", (side // 2, side // 2), (32, 8), a, floats(49), out, side // 2)


def stream(elements):
    a, b, c = (upload(np.full(elements, value)) for value in (1.0, 2.0, 0.0))
    for name, *arrays in [("copy", a, c), ("mul", b, c), ("add", a, b, c), ("triad", a, b, c)]:
        run(name, (elements,), None, *arrays)


print("name,median_ns,least_ns,most_ns")
{"ten": ten, "stream": stream}[sys.argv[1]](int(sys.argv[2]))
