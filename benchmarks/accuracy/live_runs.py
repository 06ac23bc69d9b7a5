"""Make the measurements behind live.py on the OpenCL device at hand."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import wavecast as wc
from wavecast.live import calibrate_live
from wavecast.live.devices import build
from wavecast.live.measurement import RUNS, measure_on
from wavecast.live.rig import Rig
from wavecast.models.replay.program import program_of
from wavecast.models.replay.retarget import with_source
from wavecast.traces.base.files import replacing
from wavecast.traces.capture.opencl import opencl
from wavecast.traces.table.ops import Op

MIB = 2**20
SOURCE = """
kernel void iterate(global const float *in, global float *out, int steps) {
    float x = in[get_global_id(0)], z = 0;
    for (int step = 0; step < steps; step++) z = z * z * 0.25f + x;
    out[get_global_id(0)] = z;
}
"""


class Serial(NamedTuple):
    """Upload, kernel and download for each chunk, and the queues over which to deal them."""

    chunks: int
    chunk_bytes: int
    steps: int
    queues: int

    @property
    def name(self) -> str:
        return f"{self.chunks}x{self.chunk_bytes // MIB}MiB-{self.steps}steps-{self.queues}q"


PROGRAMS = (
    Serial(8, 16 * MIB, 100, 2),
    Serial(8, 16 * MIB, 1000, 2),
    Serial(8, 16 * MIB, 1000, 4),
    Serial(8, 16 * MIB, 4000, 3),
    Serial(4, 64 * MIB, 500, 2),
    Serial(6, 32 * MIB, 2000, 3),
    Serial(16, 8 * MIB, 300, 4),
    Serial(16, 8 * MIB, 2000, 8),
    Serial(32, 4 * MIB, 1000, 2),
    Serial(32, 4 * MIB, 3000, 4),
)


def record_serial(program: Serial, context: Any) -> wc.Trace:
    """Record a real pyopencl program on one queue, and return its second pass."""
    cl, size = opencl(), program.chunk_bytes
    with wc.record() as recording:
        queue = cl.CommandQueue(context)
        kernel = build(context, SOURCE).iterate
        pinned = [cl.Buffer(context, cl.mem_flags.ALLOC_HOST_PTR, size) for _ in range(2)]
        flags = cl.map_flags.READ | cl.map_flags.WRITE
        source, target = (
            cl.enqueue_map_buffer(queue, each, flags, 0, size // 4, np.float32)[0]
            for each in pinned
        )
        source[:] = 0.5
        buffers = [cl.Buffer(context, 0, size) for _ in range(2 * program.chunks)]
        events = []
        for _ in range(2):
            for inputs, outputs in zip(buffers[::2], buffers[1::2], strict=True):
                events += [
                    cl.enqueue_copy(queue, inputs, source, is_blocking=False),
                    kernel(queue, (size // 4,), (256,), inputs, outputs, np.int32(program.steps)),
                    cl.enqueue_copy(queue, target, outputs, is_blocking=False),
                ]
            cl.wait_for_events(events[2 - 3 * program.chunks :: 3])
    trace = wc.read_trace(recording)
    calls = np.flatnonzero(np.isin(trace.ops, (Op.WRITE, Op.KERNEL, Op.READ, Op.WAIT)))
    return trace.take(calls[-3 * program.chunks - 1 :])


def dealt(serial: wc.Trace, queues: int, machine: wc.Machine) -> wc.Trace:
    """Return the program with its chunks dealt over *queues*; only that column changes."""
    numbers = np.arange(len(serial)) // 3 % queues * serial.is_command
    return with_source(program_of(serial).with_columns(queue=numbers), machine)


def held_out_workloads(each: int = 15) -> Iterator[tuple[str, wc.Trace]]:
    """Yield seeded workloads that last a few milliseconds on an H100."""
    rng = np.random.default_rng(4)

    def between(low: float, high: float) -> int:
        return round(float(np.exp(rng.uniform(np.log(low), np.log(high)))))

    def chunks() -> dict:
        return {
            "chunks": between(2, 16),
            "upload_bytes": between(32, 256) * MIB,
            "download_bytes": between(32, 256) * MIB,
            "work_items": 2 ** between(18, 24),
            "flops": between(1e10, 2e11),
            "dram_bytes": between(2e8, 8e9),
        }

    def concurrent() -> dict:
        items = 256 * between(4, 4096)
        scale = min(items, 100_000)
        work = {"flops": scale * between(1e5, 4e5), "dram_bytes": scale * between(1e3, 2e4)}
        return {"kernels": between(8, 32), "queues": between(2, 12), "work_items": items, **work}

    for number in range(each):
        families = {
            "chunked": chunks()
            | {"queues": between(2, 6), "order": ("depth", "breadth")[number % 2]},
            "staged": chunks(),
            "concurrent": concurrent(),
            "random": {
                "seed": number,
                "commands": between(20, 50),
                "queues": between(2, 6),
                "transfer_bytes": 64 * MIB,
                "work_items": 2**20,
                "flops": 4e10,
                "dram_bytes": 2e9,
                "spread": 30,
            },
        }
        for pattern, settings in families.items():
            yield f"{pattern}-{number:02}", wc.workload(pattern=pattern, **settings)


def store(runs: dict[str, wc.Trace], path: Path) -> None:
    tables = [
        run.to_arrow().append_column("program", pa.repeat(name, len(run)))
        for name, run in runs.items()
    ]
    table = pa.concat_tables(tables, promote_options="default").replace_schema_metadata()
    with replacing(path) as scratch:
        pq.write_table(table, scratch, compression="zstd")


def run_serial(out: Path) -> dict[str, wc.Trace]:
    context, serial = Rig().context, {}
    for program in PROGRAMS:
        serial[program.name] = record_serial(program, context)
        print(f"{program.name}: recorded")
    store(serial, out / "h100-loop-serial.parquet")
    return serial


def run_variants(serial: dict[str, wc.Trace], out: Path) -> None:
    machine = calibrate_live(out=out / "h100-live.yaml").machine
    rig, variants = Rig(), {}
    for program in PROGRAMS:
        variant = dealt(serial[program.name], program.queues, machine)
        variants[program.name] = measure_on(rig, variant, RUNS, machine).trace
    store(variants, out / "h100-loop-dealt.parquet")


def run_held_out(out: Path) -> None:
    rig, runs = Rig(), {}
    for name, workload in held_out_workloads():
        measured = measure_on(rig, workload, RUNS)
        print(f"{name}: {measured.makespan_ns:,} ns, spread {measured.noise:.1%}")
        runs[name] = measured.trace
    store(runs, out / "h100-held-out.parquet")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("loop", "held-out"))
    parser.add_argument("out", type=Path, help="the folder to write to")
    arguments = parser.parse_args()
    if arguments.part == "loop":
        run_variants(run_serial(arguments.out), arguments.out)
    else:
        run_held_out(arguments.out)
