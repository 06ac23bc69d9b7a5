"""The engine's speed on one core, beside SimGrid and SimPy: `python benchmarks/engine.py`."""

import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import wavecast as wc
from wavecast.models.engine.cpu import Simulation
from wavecast.models.engine.state import Verdict

import peers
from peers import Timing

TARGETS = {"SimGrid": 15, "SimPy": 50}
POINTS = 200
ROUNDS = 15
LONG_CHUNKS = 333_333
LONG_ROUNDS = 5


def time_engine(trace: wc.Trace, points: int, lowering: bool = False) -> Timing:
    """Time a batch of points, with or without lowering the trace first."""
    machine = wc.load_machine(peers.DEVICE)
    if lowering:
        # A trace remembers its lowered program; a copy does not.
        trace = wc.Trace(trace.columns, trace.metadata)
    else:
        Simulation.of(trace, machine, machine)
    started_s = time.process_time()
    summaries = Simulation.of(trace, machine, machine).run_points({}, points)
    cpu_s = time.process_time() - started_s
    if (summaries["verdict"] != Verdict.OK).any():
        raise SystemExit(f"The pipeline did not run: {wc.predict(trace, machine).reason}")
    return Timing(summaries["makespan_ns"][0], cpu_s / points, int(trace.is_command.sum()))


def describe(trace: wc.Trace) -> None:
    prediction = wc.predict(trace, peers.DEVICE)
    busy = ", ".join(f"{name} {share:.0%}" for name, share in prediction.utilisation.items())
    print(f"{trace.is_command.sum():,} commands, {peers.QUEUES} queues, {peers.DEVICE}")
    print(f"Overlap {prediction.overlap:.0%}; busy: {busy}")


def compare_with_peers(trace: wc.Trace) -> None:
    with TemporaryDirectory() as folder:
        contenders = {
            "wavecast": partial(time_engine, trace, POINTS),
            **peers.fastest_simgrid(Path(folder)),
            "SimPy": peers.time_simpy,
        }
        timings = peers.best_of(contenders, ROUNDS)
    print(f"\n{f'CPU time, best of {ROUNDS}':32}{'makespan ms':>12}{'commands/s':>13}  wavecast is")
    for name, timing in timings.items():
        line = f"{name:32}{timing.makespan_ns / 1e6:12.2f}{timing.rate:13,.0f}"
        if target := TARGETS.get(name.split()[0]):
            ratio = timings["wavecast"].rate / timing.rate
            line += f"  {ratio:.1f}x (target {target}x: {'met' if ratio >= target else 'missed'})"
        print(line)


def compare_lengths(short: wc.Trace) -> None:
    long = peers.pipeline(LONG_CHUNKS)
    contenders = {
        # As many commands in all as the long trace, so that noise has the same time to strike.
        "batch, engine alone": partial(time_engine, short, LONG_CHUNKS // peers.CHUNKS),
        "one point, engine alone": partial(time_engine, long, 1),
        "one point, with lowering": partial(time_engine, long, 1, lowering=True),
        "one short point, with lowering": partial(time_engine, short, 1, lowering=True),
    }
    timings = peers.best_of(contenders, LONG_ROUNDS)
    print(f"\n{f'CPU time, best of {LONG_ROUNDS}':32}{'commands':>12}{'commands/s':>13}  of batch")
    for name, timing in timings.items():
        ratio = timing.rate / timings["batch, engine alone"].rate
        print(f"{name:32}{timing.commands:12,}{timing.rate:13,.0f}  {ratio:.2f}x")


def main() -> None:
    trace = peers.pipeline()
    describe(trace)
    compare_with_peers(trace)
    compare_lengths(trace)


if __name__ == "__main__":
    main()
