"""Experiments on what two kernels do to each other on an NVIDIA GPU. Prints a CSV file.

python -m benchmarks.accuracy.everyday.probes

A row is a newcomer that starts beside an older kernel. `most` is how many of its work-groups ran
on its fullest CU, `waited` when it got its first slot, as a share of the older kernel's time, and
`slowdown` its time from then on, over its time alone. Each is the median of five runs.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from benchmarks.accuracy.everyday.bench import PROFILED
from benchmarks.accuracy.everyday.launches import FLOATS
from benchmarks.accuracy.launching import build, context, floats

CUS = context.devices[0].max_compute_units
QUEUES = [cl.CommandQueue(context, properties=PROFILED) for _ in range(2)]
BUFFERS = [[floats(FLOATS) for _ in range(3)] for _ in QUEUES]
"""For each queue: the input, the output and the log."""


class Probe(NamedTuple):
    name: str
    groups: int
    group_size: int
    n: int
    lds_bytes: int = 0
    footprint_mib: int = 1024


@cache
def kernel(name: str, lds_bytes: int) -> cl.Kernel:
    return cl.Kernel(build(__file__, f"-DLOCAL_BYTES={lds_bytes}"), name)


def run(*probes: Probe) -> list[np.ndarray]:
    """Launch each on its own queue. Return the CU, start and end of each one's work-groups."""
    kernels = [kernel(probe.name, probe.lds_bytes) for probe in probes]
    for probe, launch, queue, (a, c, log) in zip(probes, kernels, QUEUES, BUFFERS, strict=False):
        sizes = (probe.groups * probe.group_size,), (probe.group_size,)
        launch(
            queue, *sizes, a, c, np.int32(probe.n), np.int32((probe.footprint_mib << 18) - 1), log
        )
    cl.wait_for_events([cl.enqueue_marker(queue) for queue in QUEUES])
    logs = [np.empty((probe.groups, 3), np.int64) for probe in probes]
    for log, queue, buffers in zip(logs, QUEUES, BUFFERS, strict=False):
        cl.enqueue_copy(queue, log, buffers[2])
    return [log.T for log in logs]


def span_ns(log: np.ndarray) -> float:
    return float(log[2].max() - log[1].min())


def lasting(probe: Probe, wanted_ns: float) -> Probe:
    for _ in range(3):
        probe = probe._replace(n=max(1, int(probe.n * wanted_ns / span_ns(*run(probe)))))
    return probe


def meet(experiment: str, older: Probe, newcomer: Probe) -> None:
    alone_ns = min(span_ns(*run(newcomer)) for _ in range(3))
    results = [
        (np.bincount(new[0]).max(), (new[1].min() - old[1].min()) / span_ns(old), span_ns(new))
        for old, new in (run(older, newcomer) for _ in range(5))
    ]
    most, waited, beside_ns = np.median(results, axis=0)
    found = f"{most:.0f},{waited:.2f},{beside_ns / alone_ns:.2f}"
    print(experiment, *older, *newcomer, found, sep=",")


def full_chip() -> None:
    """A small kernel behind one that fills the chip once, or many times."""
    for name, size, rounds in product(
        ("arithmetic", "copying", "reading"), (64, 256), (1, 2.5, 12)
    ):
        older = lasting(Probe(name, int(CUS * 2048 // size * rounds), size, 4), 6e5)
        for groups, group_size in product((16, 64, CUS, 400), (64, 256)):
            meet("full chip", older, Probe("arithmetic", groups, group_size, 200_000))


def local_memory() -> None:
    """A small kernel beside one that leaves most of every CU free."""
    sizes = (0, 256, 512, 1024, 2048, 3072, 4096, 6144, 8192, 12288, 16384, 32768)
    for old_size, old_bytes in product((128, 256), sizes):
        older = lasting(Probe("arithmetic", CUS, old_size, 1000, old_bytes), 6e5)
        for size, new_bytes in product((128, 256), sizes):
            meet("local memory", older, Probe("arithmetic", 32, size, 20_000, new_bytes))


def second_level_cache() -> None:
    """A kernel that reads the same data again and again, beside one that streams."""
    for groups in (16, 66, CUS, 2 * CUS, 4 * CUS):
        older = lasting(Probe("copying", groups, 256, 4), 1.2e7)
        for footprint_mib in (1, 4, 16, 32, 1024):
            meet("cache", older, Probe("reading", 32, 256, 4000, 0, footprint_mib))


if __name__ == "__main__":
    older = [f"older_{field}" for field in Probe._fields]
    print("experiment", *older, *Probe._fields, "most", "waited", "slowdown", sep=",")
    full_chip()
    local_memory()
    second_level_cache()
