"""The chunked pipeline that the benchmarks share, and the same pipeline on SimGrid and SimPy.

The peers are given each command's time alone, and model only queue order, the copy engines and
the GPU. wavecast also models the host, the driver, the link, wave slots and DRAM.
"""

import subprocess
import sys
import time
from collections.abc import Callable, Generator, Mapping
from functools import cache, partial
from itertools import product
from pathlib import Path
from shutil import which
from typing import Any, NamedTuple

import simpy

import wavecast as wc

DEVICE = "hawaii"
QUEUES = 4
CHUNKS = 333
"""Three commands each, so as near to 1,000 commands as whole chunks come."""
MIB = 2**20


class Timing(NamedTuple):
    """One simulation of the pipeline."""

    makespan_ns: float
    cpu_s: float
    commands: int = 3 * CHUNKS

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


def pipeline(chunks: int = CHUNKS) -> wc.Trace:
    return wc.workload(**pipeline_settings(chunks))


@cache
def stages_ns() -> tuple[float, ...]:
    """Return the times of a chunk's upload, kernel and download, each alone on the device."""
    timeline = wc.predict(pipeline(1), DEVICE).timeline
    commands = timeline[timeline.op.isin(["write", "kernel", "read"])]
    return tuple(map(float, commands.end_ns - commands.start_ns))


@cache
def copy_engines() -> int:
    return int(wc.load_machine(DEVICE).get("device.dma_engines"))


def best_of(contenders: Mapping[str, Contender], rounds: int) -> dict[str, Timing]:
    """Return each one's fastest timing. They take turns, so a busy spell falls on them all."""
    timings = [{name: run() for name, run in contenders.items()} for _ in range(rounds)]
    return {
        name: min((timing[name] for timing in timings), key=lambda timing: timing.cpu_s)
        for name in contenders
    }


def time_simpy(repeats: int = 5) -> Timing:
    stages, engines = stages_ns(), copy_engines()
    started_s = time.process_time()
    makespans_ns = [_run_simpy(stages, engines) for _ in range(repeats)]
    return Timing(makespans_ns[0], (time.process_time() - started_s) / repeats)


def _run_simpy(stages: tuple[float, ...], engine_count: int) -> float:
    env = simpy.Environment()
    # Each kernel fills the GPU, so kernels take it in turn.
    gpu = simpy.Resource(env)
    engines = [simpy.Resource(env) for _ in range(engine_count)]

    def queue(number: int) -> Generator[simpy.Event, None, None]:
        engine = engines[number % engine_count]
        commands = list(zip((engine, gpu, engine), stages, strict=True))
        for _ in range(number, CHUNKS, QUEUES):
            for resource, solo_ns in commands:
                with resource.request() as turn:
                    yield turn
                    yield env.timeout(solo_ns)

    for number in range(QUEUES):
        env.process(queue(number))
    env.run()
    return env.now


def fastest_simgrid(folder: Path) -> dict[str, Contender]:
    """Compile into *folder*, and return the fastest formulation by name; nothing if missing."""
    if not _has_simgrid():
        print("Skipping SimGrid: install g++ and libsimgrid-dev (Debian).", file=sys.stderr)
        return {}
    program, source = folder / "simgrid_pipeline", Path(__file__).with_name("simgrid_pipeline.cpp")
    subprocess.run(["g++", "-O2", "-std=c++17", source, "-o", program, "-lsimgrid"], check=True)
    variants: dict[str, Contender] = {
        f"SimGrid ({form}, {update.lower()} update)": partial(_time_simgrid, program, form, update)
        for form, update in product(("actors", "dag"), ("Lazy", "Full"))
    }
    timings = best_of(variants, rounds=5)
    fastest = min(timings, key=lambda name: timings[name].cpu_s)
    return {fastest: variants[fastest]}


def _has_simgrid() -> bool:
    if not which("g++"):
        return False
    probe = ["g++", "-E", "-x", "c++", "-"]
    header = b"#include <simgrid/version.h>\n"
    return subprocess.run(probe, input=header, capture_output=True).returncode == 0


def _time_simgrid(program: Path, form: str, update: str, repeats: int = 20) -> Timing:
    arguments = [form, CHUNKS, QUEUES, copy_engines(), *stages_ns(), repeats]
    options = [f"--cfg=cpu/optim:{update}", "--log=root.thres:warning"]
    printed = subprocess.check_output([program, *map(str, arguments), *options], text=True)
    makespan_ns, cpu_s = map(float, printed.split())
    return Timing(makespan_ns, cpu_s)
