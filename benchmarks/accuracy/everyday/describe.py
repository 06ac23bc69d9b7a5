"""Launch each kernel of some stored programs once, on any device, to have it described.

wavecast record --skip-kernels --as-device h100 --out FILE -- -m MODULE LAUNCHES.csv

MODULE is this one. LAUNCHES.csv has the columns name, work_items, group_size and n.
"""

import csv
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

from benchmarks.accuracy.everyday.launches import FLOATS, SETS
from benchmarks.accuracy.launching import build, context, queue, random, upload


def main(path: str) -> None:
    kernels = {}
    for kernel_set, names in SETS.items():
        program = build(Path(__file__).with_name(kernel_set))
        kernels |= {name: cl.Kernel(program, name) for name in names}
    noise = np.tile(random.random(FLOATS // 16, np.float32), 16)
    buffers = upload(noise), cl.Buffer(context, cl.mem_flags.READ_WRITE, noise.nbytes)
    with Path(path).open() as file:
        for row in csv.DictReader(file):
            sizes = (int(row["work_items"]),), (int(row["group_size"]),)
            kernels[row["name"]](queue, *sizes, *buffers, np.int32(row["n"]))
            queue.finish()


if __name__ == "__main__":
    main(*sys.argv[1:])
