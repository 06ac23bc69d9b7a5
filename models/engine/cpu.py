"""Running a lowered program on the CPU, for one machine or a batch of design points."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wavecast.models.compiled.compiler import EntryPoint
from wavecast.models.compiled.records import NUMBERS_DTYPE, Record
from wavecast.models.engine import state as records
from wavecast.models.engine.costs import note_source
from wavecast.models.engine.points import Batch, run_batch
from wavecast.models.engine.state import UNREACHED, Blame, Cost, Mark, State, Summary
from wavecast.models.engine.summaries import has_makespan
from wavecast.models.hardware.machine import SETTING_KEYS, Machine
from wavecast.models.lowering import lower, rules_of
from wavecast.models.lowering.program import MILESTONES, Program
from wavecast.traces.table.trace import Array, Trace

POINT_KEYS = (*SETTING_KEYS, "bias", "spread")

_run_batch = EntryPoint(run_batch)
_note_source = EntryPoint(note_source)


class Run(NamedTuple):
    """One point's result, with the engine's state as it was at the end."""

    summary: Any
    state: Any

    @property
    def stamps(self) -> Array:
        """Each row's time at each Milestone; negative where it was not reached."""
        stamps: Array = self.state.stamps[:-1].reshape(-1, MILESTONES)
        return stamps

    @property
    def makespan_ns(self) -> int | None:
        ends = has_makespan(self.state.summary)[0]
        return int(self.summary["makespan_ns"] + 0.5) if ends else None


@dataclass(frozen=True)
class Simulation:
    """A program on a machine. Points differ from the machine only in numbers."""

    program: Any
    machine: Machine

    @classmethod
    def of(cls, trace: Trace, machine: Machine, source: Machine) -> "Simulation":
        """Lower *trace*, whose durations hold on *source*, or find it lowered already."""
        rules = rules_of(machine)

        def lowered() -> Program:
            program = lower(trace, rules)
            set_source(program, source)
            return program

        key = (rules, source.device.values.numbers if trace.has("solo_ns") else None)
        return cls(trace.remember(key, lowered), machine)

    def batch(self, points: Mapping[str, Any], count: int) -> Any:
        """Return *count* points; *points* has one value, or one for each, under any POINT_KEYS."""
        values = np.empty((count, len(points)))
        for axis, column in enumerate(points.values()):
            values[:, axis] = column
        swept = np.array([POINT_KEYS.index(key) for key in points], np.int64)
        return Batch(numbers_of(self.machine), swept, values.reshape(-1), Summary.table(count))

    def run_points(self, points: Mapping[str, Any], count: int) -> Array:
        """Return a Summary for each point. The values must be valid for the machine."""
        batch = self.batch(points, count)
        _run_batch(self.program, self.allocate(points), batch, 0, 1)
        summaries: Array = batch.summaries
        return summaries

    def run(self, point: Mapping[str, float] | None = None, blame: bool = False) -> Run:
        """Run one point and keep its timeline, and with *blame* what slowed each row."""
        batch, state = self.batch(point or {}, 1), self.allocate(point or {}, timeline=True)
        if blame:
            state = state._replace(blames=Blame.table(len(state.marks)))
        _run_batch(self.program, state, batch, 0, 1)
        return Run(batch.summaries[0], state)

    def capacities(
        self, points: Mapping[str, Any], at_once: int = 0
    ) -> dict[str, tuple[type[Record], int]]:
        """Return the record and the length of each of State's tables, enough for every point.

        There is room for *at_once* kernels or transfers, even if the queues allow fewer.
        """

        def most(name: str) -> int:
            key = f"device.{name}"
            return int(np.max(points[key]) if key in points else self.machine.get(key))

        queues, launches = self.program.outline[0][["queues", "kernels_at_once"]].item()
        actors, cus = len(self.program.scripts), most("compute_units")
        groups = cus * max(most("groups_per_cu"), most("single_wave_groups_per_cu"))
        kernels = max(1, at_once, min(launches, groups + queues))
        return {
            "loop": (records.Loop, 1),
            "chip": (records.Chip, 1),
            "summary": (Summary, 1),
            "actors": (records.Actor, actors),
            "workers": (records.Worker, queues),
            "timers": (records.Timer, actors + 1),
            "rings": (records.Port, min(queues, most("compute_rings"))),
            "engines": (records.Port, min(max(queues, 2), most("dma_engines"))),
            "flows": (records.Flow, max(at_once, actors - queues)),
            "kernels": (records.Kernel, kernels),
            "zones": (records.Zone, cus),
            # In a zone, a kernel has the pool of its earlier work-groups and its last ones.
            "cohorts": (records.Cohort, min(groups, 2 * kernels * cus)),
            "costs": (Cost, len(self.program.kinds)),
        }

    def allocate(self, points: Mapping[str, Any], timeline: bool = False, at_once: int = 0) -> Any:
        rows, capacities = len(self.program.rows), self.capacities(points, at_once)
        tables = {name: record.table(size) for name, (record, size) in capacities.items()}
        return State(
            numbers=np.zeros(1, NUMBERS_DTYPE),
            stamps=np.empty(rows * MILESTONES + 1),
            marks=Mark.filled(rows * timeline, UNREACHED),
            blames=Blame.table(0),
            **tables,
        )


def set_source(program: Any, source: Machine) -> None:
    """Mark a lowered program's durations as measured on *source*."""
    _note_source(program.kinds, Cost.table(1), numbers_of(source))


def numbers_of(machine: Machine) -> Array:
    return np.array([*machine.numbers, 0, 0], np.float64).view(NUMBERS_DTYPE)
