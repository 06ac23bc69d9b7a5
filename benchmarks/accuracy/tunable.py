"""A plain pyopencl program that runs variants of the kernels of tunable.cl and prints their times.

python tunable.py KERNEL NAME=VALUE...    launches one variant once
python tunable.py all REPEATS             measures every variant
"""

import sys
from itertools import product as combinations

import numpy as np
from launching import build, floats, summary, times_ns, upload


def zeros(count):
    return upload(np.zeros(count, np.float32))


def product(height, work):
    n = 1536
    return [], (n // work, n // work), (16, height), floats(n * n), floats(n * n), zeros(n * n), n


def reduction(group, loads, vector):
    n = 32 << 20
    items = n // loads // vector
    return [], (items,), (group,), floats(n), zeros(items // group)


def convolution(shape, rows, staged):
    n, (width, height) = 3072, map(int, shape.split("x"))
    buffers = floats((n + 6) ** 2), floats(49), zeros(n * n)
    return [f"-DWIDTH={width}", f"-DHEIGHT={height}"], (n, n // rows), (width, height), *buffers


KERNELS = {each.__name__: each for each in (product, reduction, convolution)}
"""Each returns the build's further options, the sizes of the launch and the kernel's arguments."""
PARAMETERS = {
    "product": {"HEIGHT": "2 4 8 16", "WORK": "1 2 4 6 8"},
    "reduction": {"GROUP": "64 1024", "LOADS": "1 2 8 64 512", "VECTOR": "1 4"},
    "convolution": {"SHAPE": "4x16 8x8 16x16 32x4 128x4", "ROWS": "1 4", "STAGED": "0 1"},
}


def measure(kernel, settings, repeats):
    pairs = (setting.split("=") for setting in settings)
    values = {name.lower(): int(text) if text.isdigit() else text for name, text in pairs}
    options, *launch = KERNELS[kernel](**values)
    program = build(__file__, *options, *(f"-D{each}" for each in (kernel.upper(), *settings)))
    times = times_ns(program, kernel, *launch, repeats=repeats)
    print(f"{kernel},{' '.join(settings)},{summary(times)}")


print("kernel,variant,median_ns,least_ns,most_ns")
if sys.argv[1] == "all":
    for kernel, parameters in PARAMETERS.items():
        choices = ([f"{name}={v}" for v in values.split()] for name, values in parameters.items())
        for settings in combinations(*choices):
            measure(kernel, settings, int(sys.argv[2]))
else:
    measure(sys.argv[1], sys.argv[2:], 1)
