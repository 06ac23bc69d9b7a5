"""A plain pyopencl program that runs the kernels of unseen.cl and prints their median times.

python unseen.py REPEATS

A case is named KERNEL-VARIANT, and cases are printed in the order of their launches.
"""

import sys

import numpy as np
import pyopencl as cl
from launching import build, floats, random, summary, times_ns, upload

K, M = 1 << 10, 1 << 20
REPEATS = int(sys.argv[1])

program = build(__file__)

# Kernels write only to out and spare, and read there only what the same launch wrote.
a, b = floats(48 * M), floats(16 * M)
out, spare = upload(np.zeros(48 * M, np.float32)), upload(np.zeros(16 * M, np.float32))
noise = upload(random.integers(0, 1 << 32, 16 * M, np.uint32))


def case(name, *launch):
    times = times_ns(program, name.partition("-")[0], *launch, repeats=REPEATS)
    print(f"{name},{summary(times)}")


def cylinder(width, height):
    """Which cells of a channel are solid."""
    y, x = np.ogrid[:height, :width]
    return upload((np.hypot(x - width / 4, y - height / 2) < height / 6).astype(np.uint8))


def crystal(side, count):
    """Atoms near the points of a lattice, and for each its nearest neighbours, in any order."""
    points = np.indices((side,) * 3, np.int32).reshape(3, -1)
    steps = np.indices((7,) * 3).reshape(3, -1).T - 3
    steps = steps[np.argsort((steps**2).sum(axis=1), kind="stable")[1 : count + 1]]
    lists = [np.ravel_multi_index(points + step[:, None], (side,) * 3, "wrap") for step in steps]
    position = random.normal(0, 0.1, (side**3, 4)).astype(np.float32)
    position[:, :3] += points.T
    return upload(position), upload(random.permuted(np.array(lists, np.int32), axis=0))


def simulation():
    for name, size, group in [("small", (1600, 800), (32, 4)), ("large", (3072, 1536), (256, 1))]:
        case(f"lattice_boltzmann-{name}", size, group, a, cylinder(*size), out, 1.7)
    for name, side, count, size in [("dense", 40, 200, 64), ("large", 64, 56, 256)]:
        case(f"lennard_jones-{name}", (side**3,), (size,), *crystal(side, count), out, count, 6.25)
    right = upload(random.random(8 * M))
    for name, systems, n, size in [("long", 4000, 1000, 32), ("many", 128_000, 64, 128)]:
        case(f"tridiagonal-{name}", (systems,), (size,), right, spare, out, n, np.float64(0.4))
    board = upload((random.random(36_000_000, np.float32) < 0.3).astype(np.uint8))
    case("life-3200", (3200, 3200), (8, 8), board, out)
    case("life-6000", (6000, 6000), (40, 10), board, out)


def pictures():
    for name, size, group, count, radius in [
        ("few", (1920, 1080), (16, 8), 32, 1.2),
        ("many", (640, 480), (8, 8), 600, 0.3),
    ]:
        spheres = random.uniform((-8, -5, 12, radius / 2), (8, 5, 24, radius), (count, 4))
        case(f"trace_spheres-{name}", size, group, upload(spheres.astype(np.float32)), out, count)
    for n, count, group in [(256, 720, (16, 16)), (1024, 360, (32, 8))]:
        angles = np.linspace(0, np.pi, count, endpoint=False, dtype=np.float32)
        directions = upload(np.column_stack([np.cos(angles), np.sin(angles)]))
        case(f"back_project-{n}", (n, n), group, b, directions, out, count, 3 * n // 2)
    basis = np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8) / 2
    basis[0] /= np.sqrt(2)
    case("dct_blocks-4k", (3840, 2160), (8, 8), noise, upload(basis.astype(np.float32)), out)
    case("nv12_to_rgba-8k", (3840, 2160), (32, 8), noise, out)
    case("resize-up", (7680, 4320), (16, 16), noise, out, 1920, 1080)
    case("resize-down", (4000, 3000), (32, 2), a, out, 8000, 6000)


def signals():
    case("fir-plain", (4 * M,), (256,), a, b, out, 63, 1)
    case("fir-decimating", (500_000,), (160,), a, b, out, 255, 10)
    for name, rows, width, size in [("768", 16 * K, 768, 64), ("12288", 3000, 12288, 512)]:
        sums = cl.LocalMemory(8 * size)
        case(f"layer_norm-{name}", (rows * size,), (size,), a, b, out, sums, width)
    case("max_pool-112", (48 * 64 * 56 * 56,), (512,), a, out, 112)
    case("max_pool-14", (128 * 832 * 7 * 7,), (128,), a, out, 14)


def records():
    keys = upload(random.integers(0, 1 << 32, 256, np.uint32))
    case("sha256-short", (M,), (256,), noise, keys, out, 1)
    case("sha256-long", (8 * K,), (64,), noise, keys, out, 64)
    case("aes_rounds-128", (4 * M,), (256,), noise, keys, keys, out, 10)
    case("aes_rounds-256", (600_000,), (96,), noise, keys, keys, out, 14)
    for name, words, longest, length, size in [
        ("words", M, 16, 10, 256),
        ("reads", 20 * K, 150, 60, 64),
    ]:
        starts = np.concatenate([[0], random.integers(3, longest, words).cumsum()]).astype(np.int32)
        text, query = (upload(random.integers(97, 123, n, np.uint8)) for n in (starts[-1], length))
        case(f"edit_distance-{name}", (words,), (size,), text, upload(starts), query, out, length)
    case("compact-few", (16 * M,), (1024,), b, out, spare, 0.05, 1)
    case("compact-most", (256 * K,), (128,), b, out, spare, 0.8, 64)


print("name,median_ns,least_ns,most_ns")
for family in (simulation, pictures, signals, records):
    family()
