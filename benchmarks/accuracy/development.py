"""A plain pyopencl program that runs the kernels of development.cl and prints their median times.

python development.py REPEATS

A case is named KERNEL-VARIANT, and cases are printed in the order of their launches. Registers are
given on NVIDIA's GPUs only, and need ptxas.
"""

import sys

import numpy as np
import pyopencl as cl
from launching import build, context, floats, nvidia_registers, random, summary, times_ns, upload

K, M = 1 << 10, 1 << 20
REPEATS = int(sys.argv[1])

program = build(__file__)
on_nvidia = "NVIDIA" in context.devices[0].platform.name
registers = nvidia_registers(program) if on_nvidia else {}

# Kernels read a, b and words, and write only to out.
a, b, out = floats(64 * M), floats(16 * M), upload(np.zeros(64 * M, np.float32))
words = upload(random.integers(0, 1 << 32, 32 * M, np.uint32))


def case(name, *launch):
    kernel = name.partition("-")[0]
    times = times_ns(program, kernel, *launch, repeats=REPEATS)
    print(f"{name},{summary(times)},{registers.get(kernel, '')}")


def per_item(size):
    """A word of local memory for each item of a group."""
    return cl.LocalMemory(4 * size)


def graph(degrees):
    """Where each node's edges start, and the nodes, anywhere in the graph, that they lead to."""
    starts = np.concatenate([[0], degrees.cumsum()]).astype(np.int32)
    return upload(starts), upload(random.integers(0, len(degrees), starts[-1], np.int32))


def linear_algebra():
    case("gemv_rows-square", (4 * K,), (64,), a, b, out, 4 * K)
    case("gemv_rows-tall", (256 * K,), (256,), a, b, out, 200)
    case("gemv_columns-square", (4 * K,), (64,), a, b, out, 4 * K)
    case("gemv_columns-wide", (256 * K,), (256,), a, b, out, 200)
    for n in (512, 2048):
        case(f"gemm-{n}", (n // 4, n // 4), (16, 16), a, b, out, n)
    for name, pitch in [("conflicts", 32), ("padded", 33)]:
        case(f"transpose_tile-{name}", (6 * K, 6 * K // 4), (32, 8), a, out, 6 * K, pitch)


def grids():
    case("stencil_3d-128", (128, 128), (16, 4), a, out, 128)
    case("stencil_3d-512", (512, 512), (64, 4), a, out, 256)
    u, source = (upload(random.random(4098 * 4098)) for _ in range(2))
    case("jacobi-2048", (2 * K, 2 * K), (8, 8), u, source, out)
    case("jacobi-4096", (4 * K, 4 * K), (128, 2), u, source, out)
    case("sobel-4k", (3840, 2160), (16, 16), words, out)
    case("sobel-8192", (8 * K, 8 * K), (256, 1), words, out)
    case("median_filter-256", (256, 256), (8, 8), a, out)
    case("median_filter-1024", (K, K), (32, 8), a, out)


def transforms():
    for size, n in [(64, 4 * M), (1024, 32 * M)]:
        case(f"scan-{size}", (n,), (size,), words, out, per_item(size))
    case("bitonic_step-near", (16 * M,), (256,), words, out, 1, 64)
    case("bitonic_step-far", (4 * M,), (512,), words, out, 64 * K, M)
    case("radix_count-long", (16 * K,), (64,), words, out, per_item(16 * 64), 1024)
    case("radix_count-short", (M,), (256,), words, out, per_item(16 * 256), 16)
    case("fft_pass-early", (4 * M,), (64,), a, out, 2)
    case("fft_pass-late", (16 * M,), (256,), a, out, 64 * K)
    for name, rows, width, size in [("narrow", 32 * K, 512, 128), ("wide", 96, 128 * K, 1024)]:
        case(f"softmax-{name}", (rows * size,), (size,), a, out, per_item(size), width)


def graphs():
    for name, rows, longest in [("short", 512 * K, 16), ("long", 32 * K, 800)]:
        matrix = graph(random.integers(1, longest, rows))
        case(f"spmv_vector-{name}", (32 * rows,), (128,), *matrix, a, b, out)
    nodes = 2 * M
    network = graph(random.geometric(1 / 8, nodes))
    levels = upload(random.choice(4, nodes, p=[0.02, 0.18, 0.4, 0.4]).astype(np.int32))
    for name, level in [("sparse", 0), ("dense", 2)]:
        case(f"bfs_step-{name}", (nodes,), (256,), *network, levels, out, level)
    case("floyd_step-2048", (2 * K, 2 * K), (8, 8), a, out, 100)
    case("floyd_step-6144", (6 * K, 6 * K), (32, 32), a, out, 100)


def lookups():
    for name, n, keys in [("small", 4 * K, 8 * M), ("large", 32 * M, M)]:
        table = upload(np.linspace(0, 1, n, dtype=np.float32))
        case(f"binary_search-{name}", (keys,), (256,), table, b, out, n)
    for kernel in ("gather", "scatter"):
        for name, n in [("small", M), ("large", 64 * M)]:
            case(f"{kernel}-{name}", (8 * M,), (256,), words, a, out, n - 1)
    for name, n in [("few", K), ("many", M)]:
        case(f"count_keys-{name}", (4 * M,), (128,), words, out, n - 1)
    case("move_particles-4m", (4 * M,), (128,), a, out, 0.01)


def arithmetic():
    case("kmeans_assign-small", (8 * K,), (64,), a, b, out, 64, 34)
    case("kmeans_assign-large", (M,), (256,), a, b, out, 16, 32)
    case("mandelbrot-deep", (256, 256), (8, 8), out, 4096)
    case("mandelbrot-large", (4 * K, 4 * K), (16, 16), out, 256)
    case("monte_carlo-long", (4 * K,), (32,), words, out, 2000)
    case("monte_carlo-many", (M,), (256,), words, out, 64)
    case("hash_keys-light", (32 * M,), (512,), words, out, 2, 1000003)
    case("hash_keys-heavy", (M,), (128,), words, out, 500, 1000003)


print("name,median_ns,least_ns,most_ns,registers")
for family in (linear_algebra, grids, transforms, graphs, lookups, arithmetic):
    family()
