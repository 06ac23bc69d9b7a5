"""Speed and memory through each interface that users call. Name checks to run only those."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import wavecast as wc
from wavecast.models.engine.cpu import Simulation

Line = tuple[str, float, float, str]
"""What was measured, the figure, the most that it should be, and the figure's unit."""

EDITS = {
    "queues": 4,
    "flush": True,
    "nonblocking": True,
    "host_memory": "pinned",
    "drop_waits": True,
    "chunks": 2,
    "launch_loop": "device",
    "partition": "each",
    "cpu_share": 0.25,
    "scale.step": 0.5,
}


def best_s(*functions: Callable[[], object], repeats: int) -> list[float]:
    """Return each function's least wall time. They take turns, so that noise falls on all."""
    times = np.zeros((repeats, len(functions)))
    for repeat, index in np.ndindex(times.shape):
        started = time.perf_counter()
        functions[index]()
        times[repeat, index] = time.perf_counter() - started
    return list(times.min(axis=0))


def python(*arguments: object) -> float:
    """Run Python and return its peak memory in GB."""
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"failed: {arguments}")
    return usage.ru_maxrss * 1024 / 1e9


def start_up(folder: Path) -> Iterator[Line]:
    trace = folder / "small.parquet"
    wc.workload(pattern="chunked").save(trace)
    ours, imports = best_s(
        lambda: python("-m", "wavecast", "predict", trace, "--device", "hawaii"),
        lambda: python("-c", "import pandas, pyarrow, numba"),
        repeats=7,
    )
    yield "`wavecast predict`, small trace, over importing the libraries", ours / imports, 2.3, "x"


def small_calls(_: Path) -> Iterator[Line]:
    trace, clocks = wc.workload(pattern="random", commands=100), iter(range(500, 10**6))
    frame = wc.predict(trace, "hawaii").timeline
    columns = {name: frame[name].to_numpy(object, na_value=None).tolist() for name in frame}
    arrays = {name: frame[name].array for name in frame}
    ours, from_lists, from_arrays = best_s(
        lambda: wc.predict(trace, "hawaii", {"device.clock_mhz": next(clocks)}).timeline,
        lambda: pd.DataFrame(columns),
        lambda: pd.DataFrame(arrays),
        repeats=300,
    )
    yield "`wc.predict`, 100 commands, over a DataFrame from lists", ours / from_lists, 3, "x"
    yield "the same, over a DataFrame from its finished columns", ours / from_arrays, 3, "x"


def long_program(rows: int) -> wc.Trace:
    """Return a loop on which every edit has something to do."""
    kernel = {"op": "kernel", "work_items": 2**16, "flops": 1e8, "dram_bytes": "1 MiB"}
    loop = [
        {"op": "write", "bytes": "1 MiB", "writes": "in", "blocking": True},
        {**kernel, "name": "load", "reads": "in", "writes": "out"},
        {"op": "read", "bytes": "1 MiB", "reads": "out", "blocking": True},
        {**kernel, "name": "step", "queue": 1, "reads": "x", "writes": "x", "repeat": 6},
        {"op": "finish", "queue": 1},
    ]
    return wc.workload(calls=[{"repeat": rows // 10, "calls": loop}])


def _tasks(rows: int, folder: Path) -> dict[str, Callable[[], object]]:
    program = long_program(rows)
    run, path = wc.predict(program, "hawaii").to_trace(), folder / f"{rows}.csv"
    other = wc.predict(program, "tahiti").to_trace()
    run.save(path)

    # A trace remembers what was worked out from it, so each task gets a fresh one.
    def fresh() -> wc.Trace:
        return program.with_columns()

    return {
        "predict": lambda: wc.predict(fresh(), "hawaii").timeline,
        "replay": lambda: wc.predict(run.with_columns(solo_ns=None)).makespan_ns,
        "compare": lambda: wc.compare(other.with_columns(), run.with_columns()).to_dict(),
        "import of a CSV": lambda: wc.read_trace(path),
        "critical path": lambda: wc.predict(fresh(), "hawaii").critical_path,
        **{
            f"edit {key}": lambda key=key: wc.edit(fresh(), {key: EDITS[key]}, "hawaii")
            for key in EDITS
        },
    }


def _peak_bytes(task: Callable[[], object]) -> int:
    """Return the peak of Python's and NumPy's memory, and Arrow's for what the task returns."""
    import pyarrow as pa

    before = pa.total_allocated_bytes()
    tracemalloc.start()
    result = task()
    peak = tracemalloc.get_traced_memory()[1] + pa.total_allocated_bytes() - before
    tracemalloc.stop()
    del result
    return peak


def scaling(folder: Path) -> Iterator[Line]:
    small, large = _tasks(100_000, folder), _tasks(1_000_000, folder)
    for name in small:
        small_s, large_s = best_s(small[name], large[name], repeats=3)
        yield f"{name}, 100,000 to a million rows ({large_s:.2f} s)", large_s / small_s, 15, "x"
        yield "  its memory", _peak_bytes(large[name]) / _peak_bytes(small[name]), 12, "x"


def ten_million(folder: Path) -> Iterator[Line]:
    trace = folder / "large.parquet"
    make = f"wc.workload(pattern='chunked', chunks=3_333_333, queues=4).save({str(trace)!r})"
    python("-c", f"import wavecast as wc; {make}")
    started = time.perf_counter()
    peak_gb = python("-m", "wavecast", "predict", trace, "--device", "hawaii")
    yield (
        f"`wavecast predict`, 10 million rows ({time.perf_counter() - started:.0f} s)",
        peak_gb,
        4,
        " GB",
    )


def many_queues(_: Path) -> Iterator[Line]:
    def engine(queues: int, rings: int) -> Callable[[], object]:
        machine = wc.load_machine("hawaii").overridden({"device.compute_rings": rings})
        trace = wc.workload(pattern="concurrent", kernels=6400, queues=queues, flops=1e9)
        simulation = Simulation.of(trace, machine, machine)
        assert simulation.run().summaries["most_kernels"][0] == min(queues, rings)
        return lambda: simulation.run_points({}, 10)

    few, eight, all_ = best_s(engine(4, 8), engine(64, 8), engine(64, 64), repeats=7)
    yield "64 queues over 4, 8 kernels in flight", eight / few, 4, "x"
    yield "64 queues over 4, 64 kernels in flight", all_ / few, 10, "x"


CHECKS = {
    each.__name__: each for each in (start_up, small_calls, many_queues, ten_million, scaling)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", metavar="|".join(CHECKS))
    with tempfile.TemporaryDirectory() as folder:
        for name in parser.parse_args().checks or CHECKS:
            for label, figure, most, unit in CHECKS[name](Path(folder)):
                verdict = "met" if figure <= most else "MISSED"
                print(f"{label:66}{figure:6.2f}{unit} (target {most}{unit}: {verdict})", flush=True)


if __name__ == "__main__":
    main()
