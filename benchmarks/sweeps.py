"""Whole `wavecast sweep` commands against their targets: `python benchmarks/sweeps.py [ROW...]`.

Times are by the wall clock, with start-up, Parquet and the closing summary, and with the
compiled model already on disk. Cores are chosen by affinity, so this needs Linux.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, NamedTuple

import numpy as np

import wavecast as wc
from wavecast.models.engine.cpu import Simulation
from wavecast.sweeps.plan import read_plan
from wavecast.sweeps.tasks import backend_named
from wavecast.traces.base.errors import InputError

import peers

CPUS = sorted(os.sched_getaffinity(0))
RANGES = {
    "device.compute_units": (8, 64),
    "device.clock_mhz": (600.0, 1400.0),
    "device.memory_gb_s": (100.0, 640.0),
    "device.link_gb_s": (4.0, 16.0),
    "runtime.launch_ns": (1000.0, 20_000.0),
}
Study = dict[str, Any]


class Sweep(NamedTuple):
    """What one command took, and what it wrote."""

    points: int
    commands: int
    wall_s: float
    cpu_s: float
    peak_bytes: int
    files: int
    bytes: int

    @property
    def rate(self) -> float:
        """Commands a second."""
        return self.commands / self.wall_s


def study_of(points: int, method: str = "random", chunks: int = peers.CHUNKS) -> Study:
    """Return about *points* designs for the shared pipeline, all of which share one lowering."""
    steps = {"steps": round(points ** (1 / len(RANGES)))} if method == "grid" else {}
    ranges = {key: {"min": low, "max": high, **steps} for key, (low, high) in RANGES.items()}
    return {
        "workload": peers.pipeline_settings(chunks),
        "method": method,
        "samples": None if steps else points,
        "parameters": {"device": peers.DEVICE, **ranges},
    }


def run_sweep(name: str, study: Study, cores: int, *options: str) -> Sweep:
    with TemporaryDirectory() as folder, TemporaryFile("w+") as log:
        path, out = Path(folder, "study.yaml"), Path(folder, "out")
        path.write_text(json.dumps(study))
        pinned = ["taskset", "-c", ",".join(map(str, CPUS[:cores])), sys.executable]
        command = [*pinned, "-m", "wavecast", "sweep", str(path), "--out", str(out), *options]
        started_s = time.perf_counter()
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        wall_s, process.returncode = time.perf_counter() - started_s, status
        if status:
            log.seek(0)
            raise SystemExit(f"{name} failed:\n{log.read()}")
        statuses = wc.load_results(out).statuses
        sizes = [part.stat().st_size for part in (out / "points").glob("*.parquet")]
    if list(statuses) != ["ok"]:
        raise SystemExit(f"{name}: not every point ran: {statuses}")
    points, cpu_s = statuses["ok"], usage.ru_utime + usage.ru_stime
    commands = points * 3 * study["workload"]["chunks"]
    sweep = Sweep(points, commands, wall_s, cpu_s, usage.ru_maxrss * 1024, len(sizes), sum(sizes))
    print(
        f"  {name}: {points:,} points on {cores} cores in {wall_s:.1f} s ({cpu_s:.1f} s of CPU), "
        f"{sweep.rate / 1e6:,.1f} M commands/s, {sweep.peak_bytes / 1e6:,.0f} MB of memory, "
        f"{sweep.files:,} files, {sweep.bytes / points:.0f} bytes a point"
    )
    return sweep


def engine_rate(study: Study, threads: int, count: int, backend: str = "cpu") -> float:
    """Return the commands a second of the engine alone, on runs of points from all over."""
    space, machine = read_plan(study).space, wc.load_machine(peers.DEVICE)
    simulation, run = Simulation.of(peers.pipeline(), machine, machine), backend_named(backend)
    starts = np.linspace(0, space.size - count, 8 * threads).astype(int)
    draws = [space.draw(np.arange(start, start + count)) for start in starts]
    batches = [{key: draw[key] for key in RANGES} for draw in draws]
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda batch: run(simulation, batch, count), batches[:threads]))
        started_s = time.perf_counter()
        list(pool.map(lambda batch: run(simulation, batch, count), batches))
        rate = len(batches) * count * 3 * peers.CHUNKS / (time.perf_counter() - started_s)
    print(f"  the {backend} engine alone, {threads} threads: {rate / 1e6:,.1f} M commands/s")
    return rate


def judge(what: str, value: float, target: float, at_most: bool = False) -> None:
    met = value <= target if at_most else value >= target
    bound = "at most" if at_most else "at least"
    print(f"  => {what}: {value:,.2f} (target {bound} {target:,g}: {'met' if met else 'missed'})")


def scaled(points: int) -> int:
    return max(1000, int(points * arguments().scale))


def against_simgrid() -> None:
    """100,000 points on 2 cores, against SimGrid from C++ on one."""
    with TemporaryDirectory() as folder:
        timings = peers.best_of(peers.fastest_simgrid(Path(folder)), rounds=10)
    sweep = run_sweep("sweep", study_of(scaled(100_000)), 2)
    for name, timing in timings.items():
        print(f"  {name}: {timing.rate / 1e6:.2f} M commands/s")
        judge("times SimGrid", sweep.rate / timing.rate, 25)


def against_engine() -> None:
    """1 million points on 2 cores, against the engine alone before and after."""
    study = study_of(scaled(1_000_000))
    before = engine_rate(study, 2, 2000)
    sweep = run_sweep("sweep", study, 2)
    judge("share of the engine", 2 * sweep.rate / (before + engine_rate(study, 2, 2000)), 0.85)


@cache
def on_all_cores(method: str) -> Sweep:
    return run_sweep(method, study_of(scaled(4_000_000), method), min(16, len(CPUS)))


def many_cores() -> None:
    """16 cores against one."""
    if len(CPUS) < 16:
        print(f"  skipped: this machine has {len(CPUS)} cores")
        return
    study = study_of(scaled(250_000))
    one = run_sweep("random", study, 1)
    judge("times one core", on_all_cores("random").rate / one.rate, 12)
    alone = [engine_rate(study, threads, 1000) for threads in (1, 16)]
    print(f"  the engine alone gains {alone[1] / alone[0]:.1f} times")


def on_gpu() -> None:
    """100 million points on the GPU. A warp's points are alike in a grid, and not at random."""
    for method in ("grid", "random"):
        study = study_of(scaled(100_000_000), method)
        try:
            engine_rate(study, 4, min(2**17, scaled(100_000_000) // 2), "gpu")
        except InputError as error:
            print(f"  skipped: {error}")
            return
        sweep = run_sweep(f"{method}, GPU", study, min(16, len(CPUS)), "--backend", "gpu")
        judge("M commands/s", sweep.rate / 1e6, 2000)
        judge("times the cores", sweep.rate / on_all_cores(method).rate, 10)


def memory() -> None:
    """10 million points of 9 commands, against 1 million. The process holds the worker too."""
    few, many = (
        run_sweep("sweep", study_of(scaled(points), chunks=3), 2) for points in (10**6, 10**7)
    )
    judge("GB", many.peak_bytes / 1e9, 1, at_most=True)
    judge("times the smaller sweep's", many.peak_bytes / few.peak_bytes, 1.2, at_most=True)


def lowering() -> None:
    """A new workload or edit at every point, against a sweep of numbers."""
    numeric = run_sweep("numbers", study_of(scaled(100_000)), 2)
    for key, low, high in (("workload.flops", 1e11, 4e11), ("edit.cpu_share", 0.01, 0.2)):
        study = study_of(scaled(5000))
        study["parameters"][key] = {"min": low, "max": high}
        judge("times slower", numeric.rate / run_sweep(key, study, 2).rate, 20, at_most=True)


def limits() -> None:
    """What one scheduler and one client sustain: many tiny tasks, then few large ones."""
    tiny = [
        run_sweep("10 points a task", study_of(points, chunks=3), 2, "--batch-size", "10")
        for points in (1000, 21_000)
    ]
    # Small parts are merged at the end, so the files do not count the tasks.
    tasks_s = (tiny[1].points - tiny[0].points) / 10 / (tiny[1].wall_s - tiny[0].wall_s)
    print(f"  => {tasks_s:,.0f} tasks and files a second, with the worker in the same process")
    large = run_sweep("large tasks", study_of(scaled(4_000_000), chunks=3), min(16, len(CPUS)))
    print(
        f"  => {large.points / large.wall_s:,.0f} points and "
        f"{large.bytes / large.wall_s / 1e6:,.0f} MB a second through the client"
    )


ROWS: dict[str, Callable[[], None]] = {
    "simgrid": against_simgrid,
    "engine": against_engine,
    "cores": many_cores,
    "gpu": on_gpu,
    "memory": memory,
    "lowering": lowering,
    "limits": limits,
}


@cache
def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)}; by default all")
    parser.add_argument("--scale", type=float, default=1, help="a factor on the points, for trials")
    parsed = parser.parse_args()
    if unknown := set(parsed.rows) - set(ROWS):
        parser.error(f"unknown row {min(unknown)}; expected any of {', '.join(ROWS)}")
    return parsed


def main() -> None:
    names = arguments().rows or list(ROWS)
    run_sweep("warming up", study_of(1000), min(2, len(CPUS)))
    for name in names:
        print(f"\n{name}: {ROWS[name].__doc__}", flush=True)
        ROWS[name]()


if __name__ == "__main__":
    main()
