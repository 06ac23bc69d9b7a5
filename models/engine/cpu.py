"""Running a lowered program on the CPU, for one machine or a batch of design points."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wavecast.models.compiled.compiler import EntryPoint
from wavecast.models.compiled.records import NUMBERS_DTYPE, SAMPLE_NAMES, Record
from wavecast.models.engine import state as records
from wavecast.models.engine.costs import note_source
from wavecast.models.engine.grouping import Groupings, Groups, is_worth_grouping, run_apart
from wavecast.models.engine.points import Batch
from wavecast.models.engine.result import Detail, Result, Times, times_of
from wavecast.models.engine.state import UNREACHED, Cost, State, Summary, Verdict
from wavecast.models.hardware.machine import SETTING_KEYS, Machine
from wavecast.models.lowering import RINGS_KEY, lower, rules_of
from wavecast.models.lowering.folding import folded
from wavecast.models.lowering.program import Program, are_quick_to_cost
from wavecast.traces.table.searches import shifted
from wavecast.traces.table.trace import Array, Trace

POINT_KEYS = (*SETTING_KEYS, *SAMPLE_NAMES)
LOG_ENTRIES_PER_STEP = 4
FEWEST_FOLDED_POINTS, FEWEST_FOLDED_ROWS = 4, 200
"""With fewer, looking for loops takes longer than running them."""

_NO_EXTRAS = Cost.table(0), records.Mark.table(0), np.empty(0)
"""The tables that most batches leave empty."""

_note_source = EntryPoint(note_source)


@dataclass(frozen=True)
class Simulation:
    """A program on a machine. Points differ from the machine only in numbers."""

    program: Program
    machine: Machine
    folds: list[Program | None] = field(default_factory=list, repr=False, compare=False)
    """The program with its loops folded, once that has been looked for."""
    groupings: Groupings = field(default_factory=dict, repr=False, compare=False)
    """What earlier batches have shown about running its points together."""

    @classmethod
    def of(cls, trace: Trace, machine: Machine, source: Machine) -> "Simulation":
        """Lower *trace*, whose durations hold on *source*, or find it lowered already."""
        rules = rules_of(machine)
        # Rings that a profiler saw hold only where there are as many.
        same_rings = not trace.has("ring") or machine.get(RINGS_KEY) == source.get(RINGS_KEY)

        def lowered() -> tuple[Program, list[Program | None], Groupings]:
            program = lower(trace if same_rings else trace.with_columns(ring=None), rules)
            set_source(program, source)
            return program, [], {}

        key = (rules, same_rings, source.device.values.numbers if trace.has("solo_ns") else None)
        program, folds, groupings = trace.remember(key, lowered)
        return cls(program, machine, folds, groupings)

    def batch(self, points: Mapping[str, Any], count: int) -> Batch:
        """Return *count* points; *points* has one value, or one for each, under any POINT_KEYS."""
        values = np.empty((count, len(points)))
        for axis, column in enumerate(points.values()):
            values[:, axis] = column
        swept = np.array([POINT_KEYS.index(key) for key in points], np.int64)
        base, summaries = numbers_of(self.machine), Summary.table(count)
        return Batch(base, swept, values.reshape(-1), summaries, *_NO_EXTRAS)

    def run_points(self, points: Mapping[str, Any], count: int) -> Array:
        """Return a Summary for each point. The values must be valid for the machine."""
        return self.run_folded(Simulation.run_whole, points, count)

    def run_grouped(self, points: Mapping[str, Any], count: int) -> Array:
        """Do the same, with similar points in vector registers. This needs a compile of its own."""
        return self.run_folded(Simulation._run_in_groups, points, count)

    def run_whole(self, points: Mapping[str, Any], count: int) -> Array:
        """Do the same, one point after another, and run every lap of every loop."""
        batch = self.batch(points, count)
        run_apart(self.program, self.allocate(points), batch, 0, 1)
        return np.asarray(batch.summaries)

    def _run_in_groups(self, points: Mapping[str, Any], count: int) -> Array:
        if not is_worth_grouping(self.program, count):
            return self.run_whole(points, count)
        batch = self.batch(points, count)
        Groups(self.program, self.allocate(points), batch, points).run(self.groupings)
        return np.asarray(batch.summaries)

    def run_folded(self, run: "Backend", points: Mapping[str, Any], count: int) -> Array:
        """Let *run* do a few laps of each loop, and all of them only where they are not steady."""
        is_worthwhile = (
            count >= FEWEST_FOLDED_POINTS and len(self.program.rows) >= FEWEST_FOLDED_ROWS
        )
        if is_worthwhile and not self.folds:
            self.folds.append(self._steady_fold())
        if not is_worthwhile or self.folds[0] is None:
            return run(self, points, count)
        program = self.folds[0]._replace(kinds=self.program.kinds)
        short = Simulation(program, self.machine, groupings=self.groupings)
        summaries = run(short, points, count)
        if len(again := np.flatnonzero(summaries["verdict"] == Verdict.UNSTEADY)):
            chosen = {key: np.broadcast_to(each, count)[again] for key, each in points.items()}
            summaries[again] = run(self, chosen, len(again))
        return summaries

    def _steady_fold(self) -> Program | None:
        """A fold that fails on the machine itself would mostly waste its runs."""
        if self.program.outline["threads"][0] > 1:
            return None
        times = self.run().times
        is_idle = times.call_start_ns >= shifted(np.maximum.accumulate(times.end_ns), 0)
        if (short := folded(self.program, is_idle)) is None:
            return None
        verdict = Simulation(short, self.machine).run_whole({}, 1)["verdict"][0]
        return None if verdict == Verdict.UNSTEADY else short

    def run(
        self, point: Mapping[str, float] | None = None, detail: Detail = Detail.TIMES
    ) -> Result:
        """Run one point, and record it in so much *detail*."""
        batch, state = self.batch(point or {}, 1), self.allocate(point or {}, detail)
        run_apart(self.program, state, batch, 0, 1)
        return Result(self.program, state, detail)

    def run_timed(self, points: Mapping[str, Any], count: int) -> tuple[Array, Times]:
        """Return each point's Summary and its times, which hold if it has a makespan."""
        state = self.allocate(points, Detail.TIMES)
        marks = records.Mark.table(count * len(state.marks))
        stamps = np.empty(count * len(state.stamps))
        batch = self.batch(points, count)._replace(marks=marks, stamps=stamps)
        run_apart(self.program, state, batch, 0, 1)
        times = times_of(marks.reshape(count, -1), stamps.reshape(count, -1))
        return np.asarray(batch.summaries), times

    def capacities(
        self, points: Mapping[str, Any], at_once: int = 0
    ) -> dict[str, tuple[type[Record], int]]:
        """Return the record and the length of each of State's tables, enough for every point.

        There is room for *at_once* kernels or transfers, even if the queues allow fewer.
        """

        def most(name: str) -> int:
            key = f"device.{name}"
            return int(np.max(points[key]) if key in points else self.machine.get(key))

        outline = np.asarray(self.program.outline)
        queues, launches, rings = outline[["queues", "kernels_at_once", "rings"]].item()
        actors, cus = len(self.program.scripts), most("compute_units")
        groups = cus * max(most("groups_per_cu"), most("single_wave_groups_per_cu"))
        kernels = max(1, at_once, min(launches, groups + queues))
        return {
            "loop": (records.Loop, 1),
            "chip": (records.Chip, 1),
            "summary": (Summary, 1),
            "lap_summary": (Summary, 1),
            "actors": (records.Actor, actors),
            "workers": (records.Worker, queues),
            "timers": (records.Timer, actors + 1),
            "rings": (records.Port, rings or min(queues, most("compute_rings"))),
            "engines": (records.Port, min(max(queues, 2), most("dma_engines"))),
            "flows": (records.Flow, max(at_once, actors - queues)),
            "kernels": (records.Kernel, kernels),
            "zones": (records.Zone, cus),
            # In a zone, a kernel has the pool of its earlier work-groups and its last ones.
            "cohorts": (records.Cohort, min(groups, 2 * kernels * cus)),
            "costs": (Cost, len(self.program.kinds)),
        }

    def allocate(
        self, points: Mapping[str, Any], detail: Detail = Detail.SUMMARY, at_once: int = 0
    ) -> State:
        rows, capacities = len(self.program.rows), self.capacities(points, at_once)
        causes = records.Cause.table(rows * (detail >= Detail.CAUSES))
        causes["slotted_ns"] = UNREACHED
        log_entries = LOG_ENTRIES_PER_STEP * len(self.program.steps) + 1
        return State(
            numbers=np.zeros(1, NUMBERS_DTYPE),
            stamps=np.empty(self.program.outline["stamps"][0]),
            marks=records.Mark.filled(rows * (detail >= Detail.TIMES), UNREACHED),
            causes=causes,
            delays=records.Delay.table(rows * (detail >= Detail.DELAYS)),
            log=records.LogEntry.table(log_entries * (detail >= Detail.DELAYS)),
            **{name: record.table(size) for name, (record, size) in capacities.items()},
        )


Backend = Callable[[Simulation, Mapping[str, Any], int], Array]
"""What runs a count of points, and returns a Summary for each."""


def set_source(program: Program, source: Machine) -> None:
    """Mark a lowered program's durations as measured on *source*."""
    if (program.kinds["solo_ns"] >= 0).any():  # Otherwise this need not be loaded or compiled.
        note = _note_source.if_small(are_quick_to_cost(program.kinds))
        note(program.kinds, Cost.table(1), numbers_of(source))


def numbers_of(machine: Machine) -> Array:
    return np.array(machine.numbers + (0,) * len(SAMPLE_NAMES), np.float64).view(NUMBERS_DTYPE)
