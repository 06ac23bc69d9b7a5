"""How large a sweep is and how long it will take, and so how to cut it into tasks."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from wavecast.models.engine.cpu import Simulation
from wavecast.sweeps.designs import Designs
from wavecast.sweeps.folder import DesignRange
from wavecast.sweeps.plan import Plan
from wavecast.sweeps.tables import allowed, evaluate, evaluate_each
from wavecast.sweeps.tasks import to_parquet
from wavecast.traces.table.trace import Array

TASKS_PER_THREAD = 16
SHORTEST_TASK_S = 0.25
SHARED_TASK_S = 0.025
"""Less work than this is not worth a thread and a file of its own."""
LONGEST_TASK_S = 15.0
SLICE_S = 0.5
MOST_TASK_ROWS = 65_536
MOST_SLICE_ROWS = 32_768
GPU_ROWS = 524_288
"""Rows in a task on a GPU. It runs one thread per point, so small tasks leave it mostly idle."""
GPU_CORES = 50
"""Assumed: a GPU runs the engine as fast as this many cores, as an H200 does on random points."""
DESIGNS_AT_ONCE = 2**18
SAMPLED_ONE_IN = 600
"""A sample stops growing once each of its three runs has this share of the designs."""
LEAST_SHARE = 0.05
"""Tasks are sized as if the constraints kept at least this share, since kept points cluster."""


class Census(NamedTuple):
    """The points that meet the constraints: counted, or estimated from a sample."""

    points: int
    exact: bool
    examples: list[int]
    """The first, middle and last of the designs that meet them."""


class Pace(NamedTuple):
    """What a point costs on one core of this machine, from a sample."""

    seconds: float
    rows: float
    sample: Sequence[pa.Table]
    """The rows that were timed. Those of `points` come first."""
    points_per_design: float
    lowers_often: bool
    """Whether the program is lowered again every few points. Lowering holds the GIL."""
    on_gpu: bool

    def task_size(self, designs: int, threads: int) -> int:
        """Return how many designs a task gets. Short tasks balance load, and a stop loses less."""
        if self.on_gpu:
            return self.slice_size
        even_s = self.work_s(designs) / (threads * TASKS_PER_THREAD)
        most = self._designs_in(min(max(even_s, SHORTEST_TASK_S), LONGEST_TASK_S), MOST_TASK_ROWS)
        # With as many tasks for each thread, none is idle while the last one runs.
        busy = max(1, min(threads, int(self.work_s(designs) / SHARED_TASK_S)))
        return math.ceil(designs / (busy * math.ceil(designs / most / busy)))

    @property
    def slice_size(self) -> int:
        if self.on_gpu:
            return self._designs_in(LONGEST_TASK_S, GPU_ROWS)
        return min(self._designs_in(SLICE_S, MOST_SLICE_ROWS), MOST_SLICE_ROWS)

    @property
    def bytes(self) -> float:
        encoded = sum(len(to_parquet(each)) - len(to_parquet(each[:1])) for each in self.sample)
        return encoded / max(len(self.sample[0]) - 1, 1)

    def work_s(self, designs: int) -> float:
        return designs * self.points_per_design * self.seconds

    def _designs_in(self, seconds: float, rows: int) -> int:
        return max(1, int(min(seconds / self.seconds, rows / self.rows) / self.points_per_design))


def take_census(plan: Plan, most_points: int) -> Census:
    """Check the constraints on every point, or on a random *most_points* of them."""
    size, most = plan.space.size, max(1, most_points // len(plan.traces))
    if not plan.formulas.on_designs:
        return Census(plan.points, True, [0, size // 2, size - 1])
    exact = size <= most
    numbers = np.arange(size) if exact else np.sort(np.random.default_rng(0).choice(size, most))
    kept = _meeting_constraints(plan, numbers)
    points, found = len(kept), np.unique(kept)
    examples = found[[0, len(found) // 2, -1]].tolist() if points else [0]
    return Census(round(points * size / len(numbers)), exact, examples)


def keeps_a_point(plan: Plan) -> bool:
    """Return whether any point meets the constraints. A sample nearly always finds one."""
    census = take_census(plan, 2**14)
    if census.points or census.exact:
        return census.points > 0
    batches = cut([DesignRange(0, plan.space.size)], DESIGNS_AT_ONCE)
    return any(len(_meeting_constraints(plan, np.arange(*batch))) for batch in batches)


def _meeting_constraints(plan: Plan, numbers: Array) -> Array:
    """Return each of the numbered designs once for every trace with which it meets them."""
    drawn = plan.space.parameters, plan.space.draw(numbers), len(numbers)
    return np.concatenate([numbers[allowed(plan, Designs(each, *drawn))] for each in plan.traces])


class _TimedEngine:
    """The CPU backend, counting its time and the lowered programs that it is given."""

    def __init__(self) -> None:
        self.seconds, self.lowerings = 0.0, 0

    def __call__(self, simulation: Simulation, points: Mapping[str, Any], count: int) -> Array:
        before = time.thread_time()
        summaries = simulation.run_points(points, count)
        self.seconds += time.thread_time() - before
        self.lowerings += "bias" not in points
        return summaries


def measure_pace(
    plan: Plan, census: Census, backend: str, budget_s: float, most_traces: int | None = None
) -> Pace:
    """Time growing samples from across the space for about *budget_s*, always on the CPU.

    With *most_traces*, so many stand for all: the longest, and others of every length.
    """
    points_per_design = len(plan.traces) * max(census.points / plan.points, LEAST_SHARE)
    if most_traces:
        by_length = sorted(plan.traces, key=lambda trace: -len(trace.program))
        plan = replace(plan, traces=by_length[:: math.ceil(len(by_length) / most_traces)])
    # The first run loads the compiled code.
    evaluate(plan, census.examples[0], census.examples[0] + 1, Simulation.run_points)
    size, started = min(2, plan.space.size), time.thread_time()
    enough = min(plan.space.size, max(plan.space.size // SAMPLED_ONE_IN, 512), 2**13)
    while True:
        starts = {min(example, plan.space.size - size) for example in census.examples}
        numbers = np.unique([np.arange(start, start + size) for start in starts])
        plan.variants.clear()
        engine, before = _TimedEngine(), time.thread_time()
        sample = evaluate_each(plan, numbers, engine)
        seconds = time.thread_time() - before
        # Two designs are too few to show how often a lowering is shared.
        allowed_s = budget_s / 4 if size > 2 else 5 * budget_s
        if time.thread_time() - started > allowed_s or size >= enough:
            break
        size = min(size * (16 if 16 * seconds < budget_s / 4 else 4), enough)
    if backend == "gpu":
        seconds -= engine.seconds * (1 - 1 / GPU_CORES)
    points = max(1, len(sample["points"]))
    return Pace(
        seconds=max(seconds, 1e-6) / points,
        rows=max(1, sum(map(len, sample.values())) / points),
        sample=list(sample.values()),
        points_per_design=points_per_design,
        lowers_often=engine.lowerings > max(len(starts) * len(plan.traces), points / 16),
        on_gpu=backend == "gpu",
    )


def cut(gaps: Iterable[DesignRange], size: int) -> Iterator[DesignRange]:
    for gap in gaps:
        for start in range(gap.start, gap.stop, size):
            yield DesignRange(start, min(start + size, gap.stop))
