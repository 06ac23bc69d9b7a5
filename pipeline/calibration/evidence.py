"""The measurements in runs, and a candidate machine's errors against them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from wavecast.models.analysis import diagnosis
from wavecast.models.engine.cpu import Simulation
from wavecast.models.engine.summaries import has_makespan
from wavecast.models.hardware.machine import SETTING_KEYS, Machine
from wavecast.models.lowering import lower, rules_of
from wavecast.models.lowering.program import Kind, Program
from wavecast.models.options import TraceOptions
from wavecast.models.replay.program import program_of
from wavecast.models.replay.times_alone import contended
from wavecast.models.scenario import Recorded, scenario_of
from wavecast.traces.base.errors import InputError
from wavecast.traces.table import masks
from wavecast.traces.table.ops import LAST_TRANSFER, Op
from wavecast.traces.table.schema import COLUMNS
from wavecast.traces.table.spans import first_column, measured_span
from wavecast.traces.table.trace import Array, Trace, where_known

MEASURES = ("duration", "call", "makespan", "end")
CANNOT_RUN = 10.0
"""The error given to every measurement of a run that a candidate machine cannot run."""
AS_MEASURED = {"keeps_kernels": True, "keeps_transfers": True}
"""The runs were measured on the candidate itself, so their durations are not rescaled."""

_COST_COLUMNS = [name for name in Kind.dtype.names or () if name in COLUMNS]


@dataclass(frozen=True)
class Timeline:
    """A run's program, its makespan, and the ends of its commands."""

    program: Program
    opening: str
    """The column whose earliest time is 0."""
    span_ns: float
    rows: Array
    ends_ns: Array

    def errors(self, base: Machine, points: Mapping[str, Any], count: int) -> Array:
        """Return each point's error in the makespan and in each end, as shares of the makespan."""
        summaries, times = Simulation(self.program, base).run_timed(points, count)
        ends_ns, spans_ns = times.end_ns[:, self.rows], summaries["makespan_ns"]
        if self.opening != "call_start_ns":
            firsts = getattr(times, self.opening)
            ends_ns = ends_ns - firsts[:, self.rows].min(axis=1, keepdims=True)
            spans_ns = ends_ns.max(axis=1)
        errors_ns = np.column_stack([spans_ns - self.span_ns, ends_ns - self.ends_ns])
        return np.where(has_makespan(summaries)[:, None], errors_ns / self.span_ns, CANNOT_RUN)


def _points_of(machines: Sequence[Machine]) -> dict[str, Any]:
    """Return the machines as points on the first of them."""
    columns = zip(SETTING_KEYS, np.array([each.numbers for each in machines]).T, strict=True)
    return {key: values for key, values in columns if (values != values[0]).any()} | AS_MEASURED


@dataclass(frozen=True)
class Measured:
    """One run. Of its metadata, only the device's name is read."""

    device: str | None
    bare: Trace
    """Its calls, without the durations that the model can work out."""
    alone_ns: Array
    call_ns: Array
    """For each of those calls: what was measured, or 0."""
    timeline: Timeline | None

    @classmethod
    def of(cls, trace: Trace, base: Machine) -> "Measured":
        modelled = masks.can_be_modelled(trace)
        alone = trace.known("solo_ns") | ~contended(trace, base)
        # A duration that includes contention would count it twice, so the model supplies one.
        program = program_of(trace, as_measured=bool((modelled | alone).all()))
        shown = _without_durations(program, modelled & ~alone)
        timeline = _timeline(trace, _checked_program(shown, base))
        rows = np.flatnonzero((trace.ops <= LAST_TRANSFER) | (trace.ops == Op.FLUSH))
        alone_ns = program.values("solo_ns")[rows] * (modelled & alone)[rows]
        if timeline is None and not alone_ns.any():
            raise InputError(
                f"{trace.origin.name} has no measurements to fit to; give queued_ns and end_ns, "
                "or solo_ns beside bytes, flops or dram_bytes"
            )
        call_ns = program.values("call_ns")[rows] * ~trace.values("blocking")[rows]
        # The first call of each op also warms the driver up, or loads the kernels' code.
        call_ns[np.unique(trace.ops[rows], return_index=True)[1]] = 0
        bare = _without_durations(program, modelled).take(rows)
        return cls(trace.recorded_on, bare, alone_ns, call_ns, timeline)


def _without_durations(program: Trace, marks: Array) -> Trace:
    """*marks* are on the run's rows, after which its program may have flushes and finishes."""
    kept = program.known("solo_ns") & ~np.pad(marks, (0, len(program) - len(marks)))
    return program.with_columns(solo_ns=where_known(program.values("solo_ns"), kept))


def _checked_program(trace: Trace, base: Machine) -> Program:
    # The run was measured on the device being fitted, whatever the trace calls that.
    simulation = scenario_of(Recorded(trace, base), base, TraceOptions()).simulation()
    result = simulation.run()
    if result.makespan_ns is None:
        reason = diagnosis.reason(trace, simulation, result)
        raise InputError(f"{trace.origin.name} cannot run on {base.name}: {reason}")
    return simulation.program


def _timeline(trace: Trace, program: Program) -> Timeline | None:
    rows = np.flatnonzero(trace.known("end_ns") & trace.is_command)
    span = measured_span(trace)
    if span is None or not len(rows) or span.length_ns <= 0:
        return None
    ends_ns = trace.values("end_ns")[rows] - span.origin_ns
    opening = "call_start_ns" if span.has_calls else first_column(trace)
    return Timeline(program, opening, span.length_ns, rows, ends_ns)


def _one_of_each_kind(calls: Trace, base: Machine) -> tuple[Program, Array]:
    """Return a program without repeats, and the row in it that costs what each of *calls* does."""
    kinds = lower(calls, rules_of(base)).rows["kind"]
    _, firsts, rows = np.unique(kinds, return_index=True, return_inverse=True)
    return lower(calls.take(firsts), rules_of(base)), rows


class Evidence:
    """Runs taken together. Each measure of each run weighs the same, however many rows it has."""

    def __init__(self, runs: Sequence[Measured], base: Machine) -> None:
        self._timelines = [run.timeline for run in runs if run.timeline]
        self._alone_ns = np.concatenate([run.alone_ns for run in runs])
        self._call_ns = np.concatenate([run.call_ns for run in runs])
        columns = {
            name: pa.concat_arrays([run.bare.column(name) for run in runs])
            for name in _COST_COLUMNS
        }
        self._bare: Program | None = None
        if len(self._alone_ns):
            self._bare, self._bare_rows = _one_of_each_kind(Trace(columns), base)
        self.rows_per_run = sum(len(run.bare) for run in runs) // len(runs)
        sizes = [("duration", int(np.count_nonzero(run.alone_ns))) for run in runs]
        sizes += [("call", int(np.count_nonzero(run.call_ns))) for run in runs]
        for timeline in self._timelines:
            sizes += [("makespan", 1), ("end", len(timeline.rows))]
        counts = np.array([count for _, count in sizes])
        self.groups = np.repeat(np.arange(len(sizes)), counts)
        self.measures = np.array([measure for measure, _ in sizes])[self.groups]
        self.weights = 1 / counts[self.groups]

    def errors(self, machines: Sequence[Machine]) -> Array:
        """Return each machine's errors: log ratios for times alone and calls, and then shares."""
        points = _points_of(machines)
        timelines = (each.errors(machines[0], points, len(machines)) for each in self._timelines)
        return np.hstack([self.cost_errors(machines), *timelines])

    def cost_errors(self, machines: Sequence[Machine]) -> Array:
        """Return the first part of the errors, which needs no run to be replayed."""
        return np.array([self._cost_errors(each) for each in machines])

    def _cost_errors(self, machine: Machine) -> Array:
        if self._bare is None:
            return np.empty(0)
        result = Simulation(self._bare, machine).run(AS_MEASURED)
        modelled_ns = np.append(result.solo_ns[self._bare_rows], result.call_ns[self._bare_rows])
        measured_ns = np.append(self._alone_ns, self._call_ns)
        known = measured_ns > 0
        return np.asarray(np.log(np.maximum(modelled_ns[known], 1) / measured_ns[known]))

    def run_errors(self, machine: Machine) -> dict[str, list[float]]:
        """Return each run's mean absolute error under each of MEASURES."""
        (errors,) = self.errors([machine])
        shares = np.where(np.isin(self.measures, ("duration", "call")), np.expm1(errors), errors)
        means = np.bincount(self.groups, np.abs(shares) * self.weights)
        return {m: means[np.unique(self.groups[self.measures == m])].tolist() for m in MEASURES}
