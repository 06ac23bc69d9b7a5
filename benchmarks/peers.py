"""The programs that the benchmarks share, and the same programs on SimGrid and SimPy.

The peers are given each command's time alone, and model only queue order, waits between commands,
the copy engines and the GPU. wavecast also models the host, the driver, the link, wave slots and
DRAM.
"""

import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Mapping
from functools import cache, partial
from itertools import product
from pathlib import Path
from shutil import which
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import simpy

import wavecast as wc

DEVICE = "hawaii"
QUEUES = 4
CHUNKS = 333
"""Three commands each, so as near to 1,000 commands as whole chunks come."""
MIB = 2**20
COMMANDS = ["write", "kernel", "read"]
RANDOM = {"pattern": "random", "commands": 1000, "queues": QUEUES}
SOLVER = {"pattern": "solver", "iterations": 3000}
CONCURRENT = {"pattern": "concurrent", "kernels": 8, "queues": 8}
RANGES = {
    "device.compute_units": (8, 64),
    "device.clock_mhz": (600.0, 1400.0),
    "device.memory_gb_s": (100.0, 640.0),
    "device.link_gb_s": (4.0, 16.0),
    "runtime.launch_ns": (1000.0, 20_000.0),
}
"""The designs, from which wavecast's points are drawn."""


class Command(NamedTuple):
    """What a peer is told."""

    queue: int
    unit: int
    """0 for the GPU, and then the copy engines."""
    solo_ns: float
    awaited: int
    """An earlier command on another queue, or -1."""


class Timing(NamedTuple):
    """One simulation of a program."""

    makespan_ns: float
    cpu_s: float
    commands: int

    @property
    def rate(self) -> float:
        """Commands a CPU second."""
        return self.commands / self.cpu_s


Contender = Callable[[], Timing]


def pipeline_settings(chunks: int = CHUNKS) -> dict[str, Any]:
    """Return the workload. A chunk keeps the GPU and the copy engines about equally busy."""
    return {
        "pattern": "chunked",
        "chunks": chunks,
        "queues": QUEUES,
        "upload_bytes": chunks * MIB,
        "download_bytes": chunks * MIB,
        "work_items": chunks * 2**18,
        "flops": chunks * 8e8,
        "dram_bytes": chunks * 16 * MIB,
    }


def distinct_pipeline(chunks: int = CHUNKS) -> wc.Trace:
    """Return the pipeline with a size, work and measured duration of its own for each command."""
    rows, random = wc.workload(**pipeline_settings(chunks)).to_pandas(), np.random.default_rng(1)
    for name, step in {"flops": 1, "dram_bytes": 1, "work_items": 256, "bytes": 1}.items():
        varied = rows[name] * random.uniform(0.5, 1.5, len(rows)) // step * step
        rows[name] = varied.astype(rows[name].dtype)
    measured_ns = wc.predict(rows, DEVICE).timeline.solo_ns * random.uniform(1, 1.5, len(rows))
    rows["solo_ns"] = measured_ns.round().astype("Int64").where(rows.op.isin(COMMANDS))
    return wc.read_trace(rows).with_metadata(recorded_on=DEVICE)


def serial_pipeline() -> wc.Trace:
    """Return the same with every call blocking, so that no two commands overlap."""
    rows = distinct_pipeline().to_pandas()
    rows["blocking"] = rows.op.isin(COMMANDS)
    return wc.read_trace(rows).with_metadata(recorded_on=DEVICE)


def commands_of(trace: wc.Trace) -> list[Command]:
    timeline = wc.predict(trace, DEVICE).timeline
    rows = timeline[timeline.op.isin(COMMANDS)]
    engines = int(wc.load_machine(DEVICE).get("device.dma_engines"))
    units = (1 + rows.queue % engines).where(rows.op != "kernel", 0)
    lines = pd.Series(range(len(rows)), rows.id)
    awaited = lines.reindex(rows.wait_for.str[0], fill_value=-1).to_numpy()
    queues = rows.queue.to_numpy()
    awaited = np.where(queues[awaited] == queues, -1, awaited)
    return list(map(Command, queues, units, rows.solo_ns, awaited))


def best_of(contenders: Mapping[str, Contender], rounds: int) -> dict[str, Timing]:
    """Return each one's fastest timing. They take turns, so a busy spell falls on them all."""
    timings = [{name: run() for name, run in contenders.items()} for _ in range(rounds)]
    return {
        name: min((timing[name] for timing in timings), key=lambda timing: timing.cpu_s)
        for name in contenders
    }


def time_simpy(commands: list[Command]) -> Timing:
    started_s, env = time.process_time(), simpy.Environment()
    units = defaultdict(partial(simpy.Resource, env))
    ended = {command.awaited: env.event() for command in commands}

    def run_queue(queue: int) -> Generator[simpy.Event, None, None]:
        for line, command in enumerate(commands):
            if command.queue != queue:
                continue
            if command.awaited >= 0:
                yield ended[command.awaited]
            with units[command.unit].request() as turn:
                yield turn
                yield env.timeout(command.solo_ns)
            if line in ended:
                ended[line].succeed()

    for queue in {command.queue for command in commands}:
        env.process(run_queue(queue))
    env.run()
    return Timing(env.now, time.process_time() - started_s, len(commands))


def fastest_simgrid(commands: list[Command], folder: Path) -> dict[str, Contender]:
    """Return the fastest formulation, then the fastest that shares engines; nothing if missing."""
    if not (program := _compiled_simgrid(folder)):
        return {}
    variants: dict[str, Contender] = {
        f"SimGrid ({form}, {update.lower()} update)": partial(
            _time_simgrid, program, commands, form, update
        )
        for form, update in product(("actors", "sleeps", "dag"), ("Lazy", "Full"))
    }
    timings = best_of(variants, rounds=3)
    ranked = sorted(timings, key=lambda name: timings[name].cpu_s)
    sharing = next(name for name in ranked if "sleeps" not in name)
    return {name: variants[name] for name in (ranked[0], sharing)}


@cache
def _compiled_simgrid(folder: Path) -> Path | None:
    probe, header = ["g++", "-E", "-x", "c++", "-"], b"#include <simgrid/version.h>\n"
    if not which("g++") or subprocess.run(probe, input=header, capture_output=True).returncode:
        print("Skipping SimGrid: install g++ and libsimgrid-dev (Debian).", file=sys.stderr)
        return None
    program, source = folder / "simgrid_pipeline", Path(__file__).with_name("simgrid_pipeline.cpp")
    subprocess.run(["g++", "-O2", "-std=c++17", source, "-o", program, "-lsimgrid"], check=True)
    return program


def _time_simgrid(program: Path, commands: list[Command], form: str, update: str) -> Timing:
    repeats = max(2, 20_000 // len(commands))
    options = [f"--cfg=cpu/optim:{update}", "--log=root.thres:warning"]
    lines = "\n".join(" ".join(map(str, command)) for command in commands)
    call = [str(program), form, str(repeats), *options]
    makespan_ns, cpu_s = map(float, subprocess.check_output(call, input=lines, text=True).split())
    return Timing(makespan_ns, cpu_s, len(commands))
