"""A plain pyopencl program that runs the kernels of varied.cl and prints their median times.

python varied.py ten REPEATS
python varied.py stream ELEMENTS
"""

import sys

import numpy as np
import pyopencl as cl
from launching import build, floats, random, summary, times_ns, upload

program = build(__file__)


def run(name, *launch, repeats=1):
    print(f"{name},{summary(times_ns(program, name, *launch, repeats=repeats))}")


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
