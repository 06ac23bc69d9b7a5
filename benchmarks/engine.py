"""The engine's speed on one core, beside SimGrid and SimPy: `python benchmarks/engine.py`."""

import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import wavecast as wc
from wavecast.models.engine.cpu import Backend, Simulation
from wavecast.models.engine.state import Verdict
from wavecast.sweeps.pacing import MOST_SLICE_ROWS

import peers
from peers import Timing

POINTS = 200
ROUNDS = 15
LONG_CHUNKS = 333_333
LONG_ROUNDS = 5
GROUPED_COMMANDS = 1_500_000


def time_engine(
    trace: wc.Trace, count: int, lowering: bool = False, run: Backend = Simulation.run_points
) -> Timing:
    """Time a batch of random designs, with or without lowering the trace first."""
    machine, random = wc.load_machine(peers.DEVICE), np.random.default_rng(0)
    points = {key: random.uniform(*ends, count).round() for key, ends in peers.RANGES.items()}
    if lowering:
        # A trace remembers its lowered program; a copy does not.
        trace = wc.Trace(trace.columns, trace.metadata)
    else:
        Simulation.of(trace, machine, machine)
    started_s = time.process_time()
    simulation = Simulation.of(trace, machine, machine)
    summaries = run(simulation, points, count)
    cpu_s = time.process_time() - started_s
    if (summaries["verdict"] != Verdict.OK).any():
        raise SystemExit(f"The program did not run: {wc.predict(trace, machine).reason}")
    # The peers simulate the preset itself, so that is the makespan to set beside theirs.
    makespan_ns = simulation.run_points({}, 1)["makespan_ns"][0]
    return Timing(makespan_ns, cpu_s / count, int(trace.is_command.sum()))


def compare_with_peers(title: str, trace: wc.Trace, folder: Path) -> None:
    commands = peers.commands_of(trace)
    contenders = {
        "wavecast": partial(time_engine, trace, POINTS),
        **peers.fastest_simgrid(commands, folder),
        "SimPy": partial(peers.time_simpy, commands),
    }
    timings = peers.best_of(contenders, ROUNDS)
    heading = f"{title}, {len(commands):,} commands"
    print(f"\n{heading:36}{'makespan ms':>12}{'commands/s':>15}  wavecast is")
    for name, timing in timings.items():
        ratio = timings["wavecast"].rate / timing.rate
        print(f"{name:36}{timing.makespan_ns / 1e6:12.2f}{timing.rate:15,.0f}  {ratio:,.1f}x")


def compare_lengths(short: wc.Trace) -> None:
    long = peers.distinct_pipeline(LONG_CHUNKS)
    contenders = {
        # As many commands in all as the long trace, so that noise has the same time to strike.
        "batch, engine alone": partial(time_engine, short, LONG_CHUNKS // peers.CHUNKS),
        "one point, engine alone": partial(time_engine, long, 1),
        "one point, with lowering": partial(time_engine, long, 1, lowering=True),
        "one short point, with lowering": partial(time_engine, short, 1, lowering=True),
    }
    timings = peers.best_of(contenders, LONG_ROUNDS)
    print(f"\n{f'CPU time, best of {LONG_ROUNDS}':36}{'commands':>12}{'commands/s':>15}  of batch")
    for name, timing in timings.items():
        ratio = timing.rate / timings["batch, engine alone"].rate
        print(f"{name:36}{timing.commands:12,}{timing.rate:15,.0f}  {ratio:.2f}x")


def compare_grouping(programs: dict[str, wc.Trace]) -> None:
    """Time slices of a long sweep with their points in vector registers, and one by one."""
    print(f"\n{'In vector registers':36}{'points':>12}{'commands/s':>15}  of one by one")
    for title, trace in programs.items():
        count = min(GROUPED_COMMANDS // int(trace.is_command.sum()), MOST_SLICE_ROWS)
        contenders = {
            name: partial(time_engine, trace, count, run=run)
            for name, run in (("apart", Simulation.run_points), ("grouped", Simulation.run_grouped))
        }
        apart, grouped = peers.best_of(contenders, LONG_ROUNDS).values()
        print(f"{title:36}{count:12,}{grouped.rate:15,.0f}  {grouped.rate / apart.rate:.2f}x")


def main() -> None:
    programs = {
        "distinct": peers.distinct_pipeline(),
        "random": wc.workload(**peers.RANDOM),
        "solver": wc.workload(**peers.SOLVER),
    }
    print(f"CPU time on {peers.DEVICE}, best of {ROUNDS}")
    with TemporaryDirectory() as folder:
        for title, trace in programs.items():
            compare_with_peers(title, trace, Path(folder))
    compare_lengths(programs["distinct"])
    del programs["solver"]
    concurrent = wc.workload(**peers.CONCURRENT)
    compare_grouping(programs | {"serial": peers.serial_pipeline(), "concurrent": concurrent})


if __name__ == "__main__":
    main()
