"""Running a batch of designs on the engine. Designs that can share a lowering run together."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from wavecast.models.analysis import diagnosis
from wavecast.models.analysis.ranges import makespan_range
from wavecast.models.engine import summaries as results
from wavecast.models.engine.cpu import Backend, Simulation
from wavecast.models.engine.state import Summary, Verdict
from wavecast.models.scenario import Recorded, Scenario, scenario_of
from wavecast.preparation import read_program
from wavecast.sweeps.columns import RESULT_FIELDS
from wavecast.sweeps.designs import Designs, split_alike
from wavecast.sweeps.parameters import SETTINGS
from wavecast.sweeps.plan import Plan, StudyTrace
from wavecast.traces.base.errors import InputError
from wavecast.traces.table.trace import Array, Trace, where_known

Variant = TypeVar("Variant", Recorded, Scenario)

_RAW = np.dtype((np.void, Summary.dtype.itemsize))

MOST_NOTES = 100
MOST_VARIANT_ROWS = 2_000_000
"""A worker forgets the traces that it has generated once they add up to this many rows."""


@dataclass
class Outcomes:
    summaries: Array
    low_ns: Array
    high_ns: Array
    reason_codes: Array
    reasons: list[str | None] = field(default_factory=lambda: [None])

    def explain(self, designs: Array, reason: str | None) -> None:
        self.reason_codes[designs] = len(self.reasons)
        self.reasons.append(reason)

    def to_columns(self) -> dict[str, pa.Array]:
        ends, busy = results.has_makespan(self.summaries), results.utilisation(self.summaries)
        times = {
            "makespan_ns": self.summaries["makespan_ns"],
            "makespan_low_ns": self.low_ns,
            "makespan_high_ns": self.high_ns,
        }
        numbers = {
            "overlap": results.overlap(self.summaries),
            "concurrent_kernels": self.summaries["most_kernels"],
            **{f"{name}_utilisation": share for name, share in busy.items()},
        }
        # Arrays without a mask are quicker to make and to write.
        masked = pa.array if ends.all() else partial(where_known, known=ends)
        columns = {name: masked(values) for name, values in numbers.items()}
        for name, values in times.items():
            known = ends & ~np.isnan(values)
            columns[name] = where_known((np.where(known, values, 0) + 0.5).astype(np.int64), known)
        bottlenecks = masked(results.bottleneck_codes(busy))
        columns["bottleneck"] = pa.array(results.BOTTLENECKS).take(bottlenecks)
        columns["status"] = pa.array(results.STATUSES).take(results.status_codes(self.summaries))
        columns["reason"] = pa.array(self.reasons, pa.string()).take(self.reason_codes)
        return {name: columns[name].cast(kind, safe=False) for name, kind in RESULT_FIELDS.items()}


def run_designs(plan: Plan, designs: Designs, backend: Backend) -> Outcomes:
    """Return the outcome of each design. One that cannot be built is `invalid`, with the reason."""
    unknown = np.full(designs.count, np.nan)
    outcomes = Outcomes(
        Summary.table(designs.count), unknown, unknown.copy(), np.zeros(designs.count, np.int32)
    )
    outcomes.summaries["verdict"] = Verdict.OUT_OF_RANGE
    for wrong, reason in designs.out_of_range():
        outcomes.explain(wrong, reason)
    for group in designs.groups(np.flatnonzero(outcomes.reason_codes == 0)):
        try:
            scenario = scenario_at(plan, designs, int(group[0]))
            simulation = scenario.simulation()
        except InputError as error:
            outcomes.explain(group, str(error))
            continue
        points = designs.settings_of(group)
        summaries = backend(simulation, points, len(group))
        # NumPy copies records a field at a time, and plain bytes much faster.
        outcomes.summaries.view(_RAW)[group] = summaries.view(_RAW)
        if plan.study.ranges:
            ends_ns = makespan_range(simulation, scenario.source, points, summaries, backend)
            outcomes.low_ns[group], outcomes.high_ns[group] = ends_ns
        if summaries["verdict"].any():
            _explain_failures(scenario.program, simulation, designs, group, outcomes)
    return outcomes


def scenario_at(plan: Plan, designs: Designs, design: int) -> Scenario:
    """Return one design's scenario. Its target has only the settings that lowering depends on."""
    trace, device = designs.trace, designs.machine(design)
    changed, edits = (designs.values_under(prefix, design) for prefix in ("workload.", "edit."))
    overrides = designs.overrides(design, designs.structural_keys)

    def build() -> Scenario:
        recorded = _variant(plan, (trace.name, changed), lambda: _generated(trace, changed))
        return scenario_of(recorded, device, trace.options, overrides, edits)

    key = (
        trace.name,
        changed,
        edits,
        device.name,
        device.runtime.name,
        device.numbers,
        overrides,
    )
    scenario = _variant(plan, key, build) if edits else build()
    if len(plan.notes) < MOST_NOTES:
        plan.notes.update(scenario.notes)
    return scenario


def _generated(trace: StudyTrace, changed: Mapping[str, Any]) -> Recorded:
    if not changed or trace.workload is None:
        return trace.recorded
    generated = trace.workload.with_parameters(changed).generate()
    return read_program(generated, trace.options, trace.source)


def _variant(plan: Plan, key: object, make: Callable[[], Variant]) -> Variant:
    """Return `make()`, which generates or edits a program, or its result from a recent call."""
    variant: Variant | None = plan.variants.get(repr(key))
    if variant is None:
        variant = make()
        if len(plan.variants) * max(len(variant.program), 4000) > MOST_VARIANT_ROWS:
            plan.variants.clear()
        plan.variants[repr(key)] = variant
    return variant


def _explain_failures(
    trace: Trace, simulation: Simulation, designs: Designs, group: Array, outcomes: Outcomes
) -> None:
    """Give a reason to each design that is not `ok`, running one of each kind of failure again."""
    summaries = outcomes.summaries[group]
    failed = summaries["verdict"] != Verdict.OK
    # A deadlock's reason says how many work-groups fit on the chip, which whole numbers change.
    stuck = summaries["verdict"] == Verdict.DEADLOCK
    sizes = [
        values[group] * stuck
        for key, values in designs.settings.items()
        if SETTINGS[key].annotation is not float
    ]
    for alike in split_alike(
        group[failed],
        [each[failed] for each in (summaries["verdict"], summaries["culprit"], *sizes)],
    ):
        run = simulation.run(designs.settings_of(alike[0]))
        outcomes.explain(alike, diagnosis.reason(trace, simulation, run))
