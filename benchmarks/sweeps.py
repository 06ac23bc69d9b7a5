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
import pandas as pd

import wavecast as wc
from wavecast.models.engine.cpu import Simulation
from wavecast.sweeps.plan import read_plan
from wavecast.sweeps.tasks import backend_named
from wavecast.traces.base.errors import InputError

import peers
from peers import RANGES

CPUS = sorted(os.sched_getaffinity(0))
TINY = peers.pipeline_settings(chunks=3)
SCRATCH = TemporaryDirectory()
Study = dict[str, Any]
Program = Path | dict[str, Any]
"""A trace's file, or a workload."""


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


@cache
def distinct_pipeline() -> Path:
    path = Path(SCRATCH.name, "distinct.parquet")
    peers.distinct_pipeline().save(path)
    return path


def study_of(program: Program, points: int) -> Study:
    """Return *points* random designs, times the scale, all of which share one lowering."""
    ranges = {key: {"min": low, "max": high} for key, (low, high) in RANGES.items()}
    return {
        **({"trace": str(program)} if isinstance(program, Path) else {"workload": program}),
        "method": "random",
        "samples": max(1000, int(points * arguments().scale)),
        "parameters": {"device": peers.DEVICE, **ranges},
    }


def traces_of(study: Study) -> list[wc.Trace]:
    if "workload" in study:
        return [wc.workload(**study["workload"])]
    pattern = Path(study["trace"])
    return [wc.read_trace(path) for path in pattern.parent.glob(pattern.name)]


def run_sweep(
    name: str, study: Study, cores: int, *options: str, python: str = sys.executable
) -> Sweep:
    with TemporaryDirectory() as folder, TemporaryFile("w+") as log:
        path, out = Path(folder, "study.yaml"), Path(folder, "out")
        path.write_text(json.dumps(study))
        pinned = ["taskset", "-c", ",".join(map(str, CPUS[:cores])), python]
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
    commands = round(points * np.mean([trace.is_command.sum() for trace in traces_of(study)]))
    sweep = Sweep(points, commands, wall_s, cpu_s, usage.ru_maxrss * 1024, len(sizes), sum(sizes))
    print(
        f"  {name}: {points:,} points on {cores} cores in {wall_s:.2f} s ({cpu_s:.2f} s of CPU), "
        f"{points / wall_s:,.0f} points/s, {sweep.rate / 1e6:,.1f} M commands/s, "
        f"{sweep.peak_bytes / 1e6:,.0f} MB of memory, "
        f"{sweep.files:,} files, {sweep.bytes / points:.0f} bytes a point"
    )
    return sweep


def engine_rate(study: Study, threads: int, count: int, backend: str = "cpu") -> float:
    """Return the commands a second of the engine alone, on runs of points from all over."""
    space, machine = read_plan(study).space, wc.load_machine(peers.DEVICE)
    trace, count = traces_of(study)[0], min(count, space.size)
    simulation, run = Simulation.of(trace, machine, machine), backend_named(backend)
    starts = np.linspace(0, space.size - count, 8 * threads).astype(int)
    draws = [space.draw(np.arange(start, start + count)) for start in starts]
    batches = [{key: draw[key] for key in RANGES} for draw in draws]
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda batch: run(simulation, batch, count), batches[:threads]))
        started_s = time.perf_counter()
        list(pool.map(lambda batch: run(simulation, batch, count), batches))
        rate = len(batches) * count * trace.is_command.sum() / (time.perf_counter() - started_s)
    print(f"  the {backend} engine alone, {threads} threads: {rate / 1e6:,.1f} M commands/s")
    return rate


def judge(what: str, value: float, target: float, at_most: bool = False) -> None:
    met = value <= target if at_most else value >= target
    bound = "at most" if at_most else "at least"
    print(f"  => {what}: {value:,.2f} (target {bound} {target:,g}: {'met' if met else 'missed'})")


def against_simgrid(name: str, study: Study, target: float, turns: int = 1) -> None:
    commands = peers.commands_of(traces_of(study)[0])
    timings = peers.best_of(peers.fastest_simgrid(commands, Path(SCRATCH.name)), rounds=10)
    rate = max(run_sweep(name, study, 2).rate for _ in range(turns))
    for formulation, timing in timings.items():
        print(f"  {formulation}: {timing.rate / 1e6:.2f} M commands/s")
        judge(f"times {formulation}", rate / timing.rate, target)


def distinct() -> None:
    """100,000 points of 1,000 distinct commands on 2 cores, against SimGrid from C++ on one."""
    against_simgrid("pipeline", study_of(distinct_pipeline(), 100_000), 30)
    against_simgrid("random", study_of(peers.RANDOM, 100_000), 30)


def solver() -> None:
    """20,000 points of 3,000 iterations on 2 cores, against SimGrid from C++ on one."""
    against_simgrid("solver", study_of(peers.SOLVER, 20_000), 500, turns=3)


def short() -> None:
    """A million points of 8 concurrent kernels, and of --atp, against --baseline, on 2 cores."""
    baseline = arguments().baseline
    for name, program in {"concurrent": peers.CONCURRENT, ".atp": arguments().atp}.items():
        if not program:
            continue
        study = study_of(program, 1_000_000)
        sweep = run_sweep(name, study, 2)
        if baseline:
            run_sweep("warming up the baseline", {**study, "samples": 1000}, 2, python=baseline)
            before = run_sweep(f"{name}, baseline", study, 2, python=baseline)
            judge("times the baseline", before.wall_s / sweep.wall_s, 3)


def measured() -> None:
    """100 programs measured on an H100, by 6 designs, with and without times alone."""
    rows = pd.read_parquet(Path(__file__).parent.parent / "tests/data/h100-resampled.parquet")
    parameters = {"device.memory_gb_s": ["1x", "0.5x"], "runtime.launch_ns": [2000, 4000, 8000]}
    contended = rows.assign(solo_ns=rows.solo_ns.where(rows.op == "host"))
    for name, table in {"with solo_ns": rows, "without": contended}.items():
        for number, (_, program) in zip(range(100), table.groupby("program"), strict=False):
            trace = wc.read_trace(program.drop(columns="program"))
            trace.save(Path(SCRATCH.name, f"measured-{number}.csv"))
        study = {"trace": f"{SCRATCH.name}/measured-*.csv", "recorded_on": "h100"}
        sweeps = [run_sweep(name, study | {"parameters": parameters}, 2) for _ in range(2)]
        judge("seconds", min(each.wall_s for each in sweeps), 5.5, at_most=True)


@cache
def on_all_cores() -> Sweep:
    return run_sweep("cores", study_of(distinct_pipeline(), 2_000_000), min(16, len(CPUS)))


def many_cores() -> None:
    """16 cores against one."""
    if len(CPUS) < 16:
        print(f"  skipped: this machine has {len(CPUS)} cores")
        return
    study = study_of(distinct_pipeline(), 125_000)
    one = run_sweep("one core", study, 1)
    judge("times one core", on_all_cores().rate / one.rate, 12)
    alone = [engine_rate(study, threads, 1000) for threads in (1, 16)]
    print(f"  the engine alone gains {alone[1] / alone[0]:.1f} times")


def on_gpu() -> None:
    """20 million points of the distinct pipeline on the GPU, and a tenth of them on the cores."""
    study = study_of(distinct_pipeline(), 20_000_000)
    try:
        engine_rate(study, 4, min(2**17, study["samples"] // 32), "gpu")
    except InputError as error:
        print(f"  skipped: {error}")
        return
    sweep = run_sweep("GPU", study, min(16, len(CPUS)), "--backend", "gpu")
    judge("M commands/s", sweep.rate / 1e6, 600)
    judge("times the cores", sweep.rate / on_all_cores().rate, 10)


def memory() -> None:
    """10 million points of 9 commands, against 1 million."""
    few, many = (run_sweep("sweep", study_of(TINY, points), 2) for points in (10**6, 10**7))
    judge("GB", many.peak_bytes / 1e9, 1, at_most=True)
    judge("times the smaller sweep's", many.peak_bytes / few.peak_bytes, 1.2, at_most=True)


def lowering() -> None:
    """A new workload or edit at every point, against a sweep of numbers."""
    numeric = run_sweep("numbers", study_of(peers.pipeline_settings(), 100_000), 2)
    for key, low, high in (("workload.flops", 1e11, 4e11), ("edit.cpu_share", 0.01, 0.2)):
        study = study_of(peers.pipeline_settings(), 5000)
        study["parameters"][key] = {"min": low, "max": high}
        judge("times slower", numeric.rate / run_sweep(key, study, 2).rate, 20, at_most=True)


def limits() -> None:
    """What one client sustains: many tiny tasks, then few large ones."""
    tiny = [
        run_sweep(
            "10 points a task", study_of(TINY, 0) | {"samples": points}, 2, "--batch-size", "10"
        )
        for points in (1000, 21_000)
    ]
    # Small parts are merged at the end, so the files do not count the tasks.
    tasks_s = (tiny[1].points - tiny[0].points) / 10 / (tiny[1].wall_s - tiny[0].wall_s)
    print(f"  => {tasks_s:,.0f} tasks and files a second, with the workers in the same process")
    large = run_sweep("large tasks", study_of(TINY, 4_000_000), min(16, len(CPUS)))
    print(
        f"  => {large.points / large.wall_s:,.0f} points and "
        f"{large.bytes / large.wall_s / 1e6:,.0f} MB a second through the client"
    )


ROWS: dict[str, Callable[[], None]] = {
    "distinct": distinct,
    "solver": solver,
    "short": short,
    "measured": measured,
    "gpu": on_gpu,
    "cores": many_cores,
    "memory": memory,
    "lowering": lowering,
    "limits": limits,
}


@cache
def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)}; by default all")
    parser.add_argument("--scale", type=float, default=1, help="a factor on the points, for trials")
    parser.add_argument("--atp", type=lambda name: Path(name).resolve(), help="a short trace")
    parser.add_argument("--baseline", help="the Python of an install of commit 2f047d3")
    parsed = parser.parse_args()
    if unknown := set(parsed.rows) - set(ROWS):
        parser.error(f"unknown row {min(unknown)}; expected any of {', '.join(ROWS)}")
    return parsed


def main() -> None:
    names = arguments().rows or list(ROWS)
    # A long sweep compiles the engine for vector registers too.
    run_sweep("warming up", study_of(distinct_pipeline(), 0) | {"samples": 10_000}, len(CPUS))
    with SCRATCH:
        for name in names:
            print(f"\n{name}: {ROWS[name].__doc__}", flush=True)
            ROWS[name]()


if __name__ == "__main__":
    main()
