"""How to launch each set's kernels, and their work as an author would count it: roughly."""

from collections.abc import Callable
from typing import NamedTuple

FLOATS = 1 << 28
"""The length of the input, and of the output."""
WORK = ("flops", "flops_f64", "alu_ops", "dram_bytes")


class Launch(NamedTuple):
    """Work is given for each work-item and unit of the kernel's argument `n`."""

    group_size: int
    most: Callable[[int], int]
    """The largest `n` for so many work-items."""
    flops: float
    dram_bytes: float
    alu_ops: float = 0
    flops_f64: float = 0


def walks(floats: float) -> Callable[[int], int]:
    """For a kernel whose items go through this many floats for each unit of `n`."""
    return lambda items: int((FLOATS - (1 << 18)) // (items * floats))


def up_to(n: int) -> Callable[[int], int]:
    return lambda _: n


SETS = {
    "first": {
        "saxpy": Launch(256, walks(2), 2, 12, 6),
        "reduce": Launch(256, walks(1), 1, 4, 4),
        "stencil5": Launch(128, walks(1), 5, 8, 8),
        "tiled_product": Launch(
            256, lambda items: min(4096, (1 << 23) // (items // 1024 + 16)), 32, 0, 40
        ),
        "transpose": Launch(256, walks(1), 0, 12, 10),
        "nbody": Launch(128, up_to(1 << 16), 128 * 20, 0, 256),
        "histogram": Launch(256, walks(1), 1, 4, 6),
        "option_price": Launch(64, walks(2), 120, 12, 20),
    },
    "second": {
        "gemv_rows": Launch(128, walks(1), 2, 4, 3),
        "gemm": Launch(256, lambda items: min(2000, (1 << 23) // (items // 256 + 64)), 512, 0, 150),
        "transpose_tile": Launch(256, walks(4), 0, 32, 30),
        "stencil_3d": Launch(128, lambda items: walks(1)(items) - 1, 8, 8, 8),
        "jacobi": Launch(256, walks(4), 0, 24, 10, 12),
        "median_filter": Launch(64, walks(1), 20, 8, 120),
        "scan": Launch(512, walks(1), 9, 8, 60),
        "fft_pass": Launch(128, walks(4), 50, 32, 12),
        "softmax": Launch(256, walks(1), 30, 8, 10),
        "gather": Launch(256, walks(1), 1, 40, 5),
        "count_keys": Launch(128, walks(1), 1, 4, 5),
        "mandelbrot": Launch(64, up_to(1 << 22), 8, 0, 2),
        "monte_carlo": Launch(128, up_to(1 << 20), 90, 0, 16),
        "binary_search": Launch(256, walks(1), 60, 8, 120),
    },
    "third": {
        "blend": Launch(512, walks(8), 12, 48, 6),
        "sobel": Launch(256, walks(0.25), 8, 2, 28),
        "sparse_product": Launch(128, walks(2), 3, 8, 7),
        "kmeans_assign": Launch(256, up_to(1 << 18), 48, 0, 20),
        "hash_keys": Launch(64, up_to(1 << 22), 0, 0, 10),
        "bitonic_sort": Launch(256, walks(1), 36, 8, 250),
        "fir_filter": Launch(128, walks(1), 62, 8, 35),
        "move_particles": Launch(64, walks(9), 14, 72, 20),
        "scatter": Launch(256, walks(1), 1, 8, 5),
        "pendulum": Launch(128, up_to(1 << 20), 0, 0, 2, 14),
        "naive_product": Launch(
            256, lambda items: min(1 << 16, (1 << 27) // (items // 1024 + 1)), 2, 0, 4
        ),
        "radix_count": Launch(128, walks(1), 0, 4, 8),
    },
    "fourth": {
        "dot_product": Launch(128, walks(2), 2, 8, 5),
        "to_grey": Launch(256, walks(3), 45, 16, 6),
        "resample": Launch(256, walks(1), 16, 8, 14),
        "diffuse": Launch(256, walks(1), 32, 8, 50),
        "cheapest_path": Launch(128, walks(1), 3, 4, 10),
        "coulomb": Launch(128, up_to(1 << 20), 12, 0, 2),
        "cipher": Launch(64, up_to(1 << 22), 0, 0, 13),
        "lattice": Launch(128, walks(5), 35, 40, 20),
        "random_walk": Launch(64, up_to(1 << 16), 0, 4, 6),
        "compact": Launch(512, walks(1), 1, 4.5, 6),
        "integrate": Launch(256, up_to(1 << 20), 0, 0, 2, 30),
        "dense_layer": Launch(256, walks(32), 2048, 128, 300),
    },
}
