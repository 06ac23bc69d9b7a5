"""The rows of a sweep's datasets, for a range of designs."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavecast.models.analysis.timeline import finish_ns_by_context, timeline_of
from wavecast.models.engine.cpu import Backend, Simulation
from wavecast.models.engine.state import Verdict
from wavecast.sweeps.columns import MEETS, METADATA, RESULT_FIELDS
from wavecast.sweeps.designs import Designs
from wavecast.sweeps.formulas import all_hold
from wavecast.sweeps.outcomes import run_designs, scenario_at
from wavecast.sweeps.plan import Plan, StudyTrace
from wavecast.traces.base.errors import InputError
from wavecast.traces.table.schema import COLUMNS
from wavecast.traces.table.spans import Span
from wavecast.traces.table.trace import Array, where_known

_TIMELINE_SCHEMA = pa.schema({"point": pa.int64(), **COLUMNS}, metadata=METADATA)


def evaluate(plan: Plan, start: int, stop: int, backend: Backend) -> dict[str, pa.Table]:
    """Return the rows of `points`, and of `aggregate` and `timelines` if the study wants them."""
    return evaluate_each(plan, np.arange(start, stop), backend)


def evaluate_each(plan: Plan, numbers: Array, backend: Backend) -> dict[str, pa.Table]:
    """Do the same for any designs, numbered in rising order."""
    draws = plan.space.draw(numbers)
    points, timelines = [], []
    for index, trace in enumerate(plan.traces):
        designs = Designs(trace, plan.space.parameters, draws, len(numbers))
        kept = allowed(plan, designs)
        designs = designs if len(kept) == designs.count else designs.take(kept)
        points.append(_points(plan, designs, numbers[kept] * len(plan.traces) + index, backend))
        if plan.study.timelines:
            timelines += _timelines(plan, designs, points[-1])
    tables = {
        "points": points[0] if len(points) == 1 else pa.concat_tables(points).sort_by("point")
    }
    if plan.study.aggregate:
        tables["aggregate"] = _aggregate(plan, tables["points"])
    if plan.study.timelines:
        tables["timelines"] = pa.concat_tables(
            [_TIMELINE_SCHEMA.empty_table(), *timelines]
        ).sort_by("point")
    return tables


def allowed(plan: Plan, designs: Designs) -> Array:
    """Return which of the designs meet every constraint that needs no result."""
    return np.flatnonzero(plan.formulas.allows(designs.lookup, designs.count))


def with_baselines(plan: Plan) -> Plan:
    """Return the plan with each trace's makespan at the baseline."""
    if plan.baseline is None:
        return plan
    draws = {key: each.at_step(np.zeros(1, np.int64)) for key, each in plan.baseline.items()}

    def measured(trace: StudyTrace) -> StudyTrace:
        designs = Designs(trace, plan.baseline or {}, draws, 1)
        row = pa.table(run_designs(plan, designs, Simulation.run_points).to_columns()).to_pylist()[
            0
        ]
        if row["status"] != "ok":
            raise InputError(f"the baseline is {row['status']} for {trace.name}: {row['reason']}")
        return replace(trace, baseline_ns=row["makespan_ns"])

    return replace(plan, traces=[measured(trace) for trace in plan.traces])


def _points(plan: Plan, designs: Designs, numbers: Array, backend: Backend) -> pa.Table:
    columns = {"point": pa.array(numbers), **designs.to_columns()}
    outcomes = run_designs(plan, designs, backend)
    found = outcomes.to_columns() | _context_finishes(plan, designs, outcomes.summaries)
    if any(trace.measured for trace in plan.traces):
        found |= _errors(designs.trace.measured, outcomes.summaries)
    if designs.trace.baseline_ns is not None:
        speedups = designs.trace.baseline_ns / np.maximum(_floats(found["makespan_ns"]), 1)
        found["speedup"] = where_known(speedups, np.asarray(pc.equal(found["status"], "ok")))

    def lookup(name: str) -> Any:
        if name == "bottleneck":
            return np.asarray(found[name].fill_null(""))
        return _floats(found[name]) if name in found else designs.lookup(name)

    for name, expression in plan.formulas.derived.items():
        values = np.array(expression.evaluate(lookup, designs.count))
        found[name] = where_known(values, np.isfinite(values))
    if plan.formulas.on_results:
        is_ok = np.asarray(pc.equal(found["status"], "ok"))
        found[MEETS] = pa.array(is_ok & all_hold(plan.formulas.on_results, lookup, designs.count))
    return pa.table(columns | found, metadata=METADATA)


def _context_finishes(plan: Plan, designs: Designs, summaries: Array) -> dict[str, pa.Array]:
    """Run each design again for its contexts' finish times, which a summary does not hold."""
    if not plan.context_columns:
        return {}
    finishes: list[dict[int, int | None]] = [{}] * designs.count
    for group in designs.groups(np.flatnonzero(summaries["verdict"] <= Verdict.DEADLOCK)):
        scenario = scenario_at(plan, designs, int(group[0]))
        program, simulation = scenario.program, scenario.simulation()
        for design in group:
            run = simulation.run(designs.settings_of(int(design)))
            finishes[design] = finish_ns_by_context(program, run)
    return {
        name: pa.array([each.get(context) for each in finishes], pa.int64())
        for name, context in plan.context_columns.items()
    }


def _errors(measured: Span | None, summaries: Array) -> dict[str, pa.Array]:
    """Return the measured time and the error. Without call times, both span the commands only."""
    measured_ns = measured.length_ns if measured else 0
    predicted_ns = summaries["makespan_ns" if measured and measured.has_calls else "span_ns"]
    known = np.full(len(summaries), measured_ns > 0)
    errors = np.floor(predicted_ns + 0.5) / max(measured_ns, 1) - 1
    return {
        "measured_ns": where_known(np.full(len(summaries), measured_ns), known),
        "error": where_known(errors, known & (summaries["verdict"] == Verdict.OK)),
    }


def _floats(column: pa.Array | pa.ChunkedArray) -> Array:
    return np.asarray(column.cast(pa.float64(), safe=False))


def _aggregate(plan: Plan, points: pa.Table) -> pa.Table:
    """Return a row for each design: the geometric mean over its traces, if all of them are `ok`."""
    traces = len(plan.traces)
    numbers, firsts, rows = np.unique(
        np.asarray(points["point"]) // traces, return_index=True, return_inverse=True
    )
    is_ok = np.asarray(pc.equal(points["status"], "ok"))
    whole = np.bincount(rows, is_ok, len(numbers)) == traces
    results = points.column_names[points.column_names.index("status") :]
    described = points.drop_columns(["point", "trace", *results]).take(firsts)
    columns = {
        "design": pa.array(numbers),
        **{name: described[name] for name in described.column_names},
    }
    columns["status"] = pa.array(["invalid", "ok"]).take(whole.astype(np.int8))
    for name in results:
        if name == MEETS:
            columns[name] = pa.array(np.bincount(rows, _floats(points[name])) == traces)
        elif RESULT_FIELDS.get(name) != pa.string():
            # A signed error has no geometric mean, but the ratio behind it has.
            shift = 1 if name == "error" else 0
            with np.errstate(all="ignore"):
                logs = np.bincount(rows, np.log(_floats(points[name]) + shift), len(numbers))
                means = np.exp(logs / traces) - shift
            columns[name] = where_known(means, whole & np.isfinite(means))
    return pa.table(columns, metadata=METADATA)


def _timelines(plan: Plan, designs: Designs, points: pa.Table) -> list[pa.Table]:
    tables = []
    ran = pc.is_in(points["status"], pa.array(["ok", "incomplete", "deadlock"]))
    for design in np.flatnonzero(np.asarray(ran)):
        scenario = scenario_at(plan, designs, int(design))
        program, simulation = scenario.scaled_program, scenario.simulation()
        run = simulation.run(designs.settings_of(int(design)))
        timeline = timeline_of(program, simulation.machine, run)
        table = timeline.to_arrow()
        columns = [table[n] if n in table.column_names else timeline.column(n) for n in COLUMNS]
        point = pa.repeat(points["point"][int(design)], len(timeline))
        tables.append(pa.table([point, *columns], schema=_TIMELINE_SCHEMA))
    return tables
