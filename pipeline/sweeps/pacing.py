"""How long a sweep will take, and so how to cut it into tasks."""

import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from wavecast.models.simulation import Simulation
from wavecast.sweeps.folder import Span
from wavecast.sweeps.plan import Plan
from wavecast.sweeps.tables import evaluate
from wavecast.sweeps.tasks import to_parquet

TASKS_PER_THREAD = 16
SHORTEST_TASK_S = 0.25
LONGEST_TASK_S = 15.0
SLICE_S = 0.5
MOST_TASK_ROWS = 250_000
MOST_SLICE_ROWS = 65_536


class Pace(NamedTuple):
    """What a design costs on one core of this machine, from a sample."""

    seconds: float
    rows: float
    bytes: float
    points: float

    def task_size(self, designs: int, threads: int) -> int:
        """Return the designs in a task: short enough to balance the threads and to lose little."""
        even_s = designs * self.seconds / (threads * TASKS_PER_THREAD)
        task_s = min(max(even_s, SHORTEST_TASK_S), LONGEST_TASK_S)
        return max(1, int(min(task_s / self.seconds, MOST_TASK_ROWS / max(self.rows, 1))))

    @property
    def slice_size(self) -> int:
        return max(1, int(min(SLICE_S / self.seconds, MOST_SLICE_ROWS / max(self.rows, 1))))


def measure_pace(plan: Plan, budget_s: float) -> Pace:
    """Run ever longer spans from all over the space for about *budget_s*."""
    # The first run loads the compiled code.
    evaluate(plan, 0, 1, Simulation.run_points)
    size, started = 1, time.perf_counter()
    while True:
        starts = sorted({(plan.space.size - size) * third // 2 for third in range(3)})
        before = time.thread_time()
        samples = [evaluate(plan, start, start + size, Simulation.run_points) for start in starts]
        seconds, designs = time.thread_time() - before, size * len(starts)
        if time.perf_counter() - started > budget_s / 4 or size >= min(plan.space.size, 2**14):
            break
        size = min(4 * size, plan.space.size)
    tables = [table for sample in samples for table in sample.values()]
    encoded = sum(len(to_parquet(table)) - len(to_parquet(table[:1])) for table in tables)
    return Pace(
        seconds=max(seconds, 1e-6) / designs,
        rows=sum(map(len, tables)) / designs,
        bytes=encoded / max(designs - len(starts), 1),
        points=sum(len(sample["points"]) for sample in samples) / designs,
    )


def cut(gaps: Iterable[Span], size: int) -> Iterator[Span]:
    for gap in gaps:
        for start in range(gap.start, gap.stop, size):
            yield Span(start, min(start + size, gap.stop))
