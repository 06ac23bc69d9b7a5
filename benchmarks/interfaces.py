"""Speed and memory through each interface that users call. Name checks to run only those."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import shapes

import wavecast as wc
from wavecast.models.engine.cpu import Simulation
from wavecast.traces.annotations.template import template_text
from wavecast.traces.reading import TraceLike

Line = tuple[str, float, float, str]
"""What was measured, the figure, the most that it should be, and the figure's unit."""

Tasks = dict[str, Callable[[], object]]

EDITS = {
    "queues": 4,
    "flush": True,
    "nonblocking": True,
    "host_memory": "pinned",
    "drop_waits": True,
    "buffers": 3,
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


def command_s(*arguments: object, repeats: int = 2) -> float:
    return best_s(lambda: python("-m", "wavecast", *arguments), repeats=repeats)[0]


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


def _tasks(rows: int, folder: Path) -> Tasks:
    program = shapes.long_program(rows)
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


def _folder_of(run_of: Callable[[int], TraceLike], folder: Path) -> Path:
    for number in range(100):
        wc.read_trace(run_of(number)).save(folder / f"{number}.parquet")
    return folder


def calibrating(folder: Path) -> Iterator[Line]:
    wc.read_trace(shapes.overlapping_run(0)).save(run := folder / "overlapping.parquet")
    took_s = command_s("calibrate", run, "--base", "hawaii", "--out", folder / "fitted.yaml")
    yield "`wavecast calibrate`, 1,800 overlapping kernels", took_s, 8.2, " s"
    runs = _folder_of(shapes.short_run, folder / "to-fit")
    took_s = command_s("calibrate", runs, "--base", "h100", "--out", folder / "h.yaml", repeats=1)
    yield "`wavecast calibrate`, 100 short H100 runs", took_s, 8.2, " s"


def comparing(folder: Path) -> Iterator[Line]:
    for name, label, device, run_of in (
        ("short", "short H100 runs", "h100", shapes.short_run),
        ("long", "runs of 1,800 overlapping kernels", "tahiti", shapes.overlapping_run),
    ):
        other = shutil.copytree(_folder_of(run_of, folder / name), folder / f"{name}-again")
        took_s = command_s("compare", folder / name, other, "--device", device)
        yield f"`wavecast compare`, two folders of 100 {label}", took_s, 4.3, " s"


def crowds(folder: Path) -> Iterator[Line]:
    wc.read_trace(shapes.crowded_run()).save(run := folder / "crowded.parquet")
    took_s = command_s("predict", run, "--device", "tahiti", repeats=1)
    yield "`wavecast predict`, a run with hundreds of kernels at once", took_s, 10, " s"
    took_s = command_s("calibrate", run, "--base", "hawaii", "--out", folder / "c.yaml", repeats=1)
    yield "`wavecast calibrate`, the same", took_s, 30, " s"


def advising(folder: Path) -> Iterator[Line]:
    for label, program, most_s in (
        ("36 threads with a queue each", shapes.threads_with_queues(36), 6),
        ("a loop of 20,000 rows", shapes.long_program(20_000), 6),
        ("20,000 rows with 13,000 buffers", shapes.many_buffers(6666), 15),
    ):
        program.save(path := folder / f"{label}.parquet")
        yield f"`wavecast advise`, {label}", command_s("advise", path, "-d", "hawaii"), most_s, " s"


def _tasks_with_names(count: int, folder: Path) -> Tasks:
    program = shapes.many_names(count)
    program.save(path := folder / f"names-{count}.parquet")
    names = program.column("name").drop_null().to_pylist()
    notes = {"kernels": {name: {"per_item": {"flops": 10}} for name in names}}
    return {
        "annotate": lambda: wc.annotate(program, notes),
        "a template": lambda: template_text(program),
        "edit scale": lambda: wc.edit(program, {"scale": dict.fromkeys(names, 0.5)}, "hawaii"),
        "a figure": lambda: wc.plot(path, device="hawaii"),
    }


def many_names(folder: Path) -> Iterator[Line]:
    small, large = _tasks_with_names(2000, folder), _tasks_with_names(20_000, folder)
    for name in small:
        small_s, large_s = best_s(small[name], large[name], repeats=3)
        yield f"{name}, 2,000 to 20,000 kernel names ({large_s:.2f} s)", large_s / small_s, 15, "x"


def reports(folder: Path) -> Iterator[Line]:
    for label, program in (
        ("200,000 random commands", wc.workload(pattern="random", commands=200_000)),
        ("20,000 wait lists of 30", shapes.long_wait_lists(20_000)),
    ):
        program.save(path := folder / f"{label}.csv")
        yield f"reading a CSV, {label}", best_s(partial(wc.read_trace, path), repeats=3)[0], 1, " s"
        for form in ("html", "svg", "json"):
            took_s = command_s("report", path, "-d", "hawaii", "--out", folder / f"report.{form}")
            yield f"  `wavecast report`, .{form}", took_s, 10, " s"


def running(folder: Path) -> Iterator[Line]:
    """These need pyopencl, an OpenCL device and clang."""
    (script := folder / "loop.py").write_text(shapes.OPENCL_LOOP)
    own_s = best_s(lambda: python(script, 2000, 64), repeats=2)[0]
    run = folder / "recorded.parquet"
    for flags in ([], ["--describe"]):
        took_s = command_s("record", *flags, "--out", run, "--", script, 2000, 64)
        yield (
            f"`wavecast {' '.join(['record', *flags])}` adds, to 6,000 commands",
            took_s - own_s,
            2,
            " s",
        )
    yield (
        "`wavecast measure` of those, over the program",
        command_s("measure", run) / own_s,
        10,
        "x",
    )
    tune = (
        "tune",
        "--param",
        "WIDTH=32,64,128,256",
        "--as-device",
        "hawaii",
        "--out",
        folder / "t",
    )
    took_s = command_s(*tune, "--", script, 2000, "{WIDTH}", repeats=1)
    yield "`wavecast tune` adds, to each of 4 variants", took_s / 4 - own_s, 2, " s"


CHECKS = {
    each.__name__: each
    for each in (
        start_up,
        small_calls,
        many_queues,
        calibrating,
        comparing,
        crowds,
        advising,
        many_names,
        reports,
        running,
        ten_million,
        scaling,
    )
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
