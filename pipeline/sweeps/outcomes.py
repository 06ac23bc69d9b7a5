"""Running a batch of designs on the engine, a lowering at a time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from wavecast.models import diagnosis, results
from wavecast.models.engine.state import Summary, Verdict
from wavecast.models.lowering import RULE_KEYS
from wavecast.models.simulation import Simulation
from wavecast.sweeps.columns import RESULT_FIELDS
from wavecast.sweeps.designs import Designs
from wavecast.sweeps.plan import Plan
from wavecast.traces.errors import InputError
from wavecast.traces.table import Array, Trace, where_known

Backend = Callable[[Simulation, Mapping[str, Any], int], Array]
"""Runs a number of points of a simulation and returns their summaries."""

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
        makespan_ns = np.where(ends, self.summaries["makespan_ns"], 0)
        times = {
            "makespan_ns": makespan_ns,
            "makespan_low_ns": np.fmin(self.low_ns, makespan_ns),
            "makespan_high_ns": np.fmax(self.high_ns, makespan_ns),
        }
        numbers = {
            **{name: (values + 0.5).astype(np.int64) for name, values in times.items()},
            "overlap": results.overlap(self.summaries),
            "concurrent_kernels": self.summaries["most_kernels"],
            **{f"{name}_utilisation": share for name, share in busy.items()},
        }
        columns = {name: where_known(values, ends) for name, values in numbers.items()}
        bottlenecks = where_known(results.bottleneck_codes(busy), ends)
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
            trace, simulation = simulation_of(plan, designs, int(group[0]))
        except InputError as error:
            outcomes.explain(group, str(error))
            continue
        points = {key: values[group] for key, values in designs.settings.items()}
        summaries = outcomes.summaries[group] = backend(simulation, points, len(group))
        if summaries["verdict"].any():
            _explain_failures(trace, simulation, designs, group, outcomes)
    return outcomes


def program_of_design(plan: Plan, designs: Designs, design: int) -> Trace:
    """Return the subject's trace with one design's workload parameters."""
    subject, changed = designs.subject, designs.values_under("workload.", design)
    if not changed or subject.workload is None:
        return subject.program
    key = (subject.name, repr(changed))
    trace: Trace | None = plan.variants.get(key)
    if trace is None:
        trace = subject.workload.with_parameters(changed).generate()
        if len(plan.variants) * max(len(trace), 4000) > MOST_VARIANT_ROWS:
            plan.variants.clear()
        plan.variants[key] = trace
    return trace


def simulation_of(plan: Plan, designs: Designs, design: int) -> tuple[Trace, Simulation]:
    trace, machine = program_of_design(plan, designs, design), designs.machine(design, RULE_KEYS)
    return trace, Simulation.of(trace, machine, designs.subject.source or machine)


def _explain_failures(
    trace: Trace, simulation: Simulation, designs: Designs, group: Array, outcomes: Outcomes
) -> None:
    """Give a reason to each design that is not `ok`, running one of each kind of failure again."""
    summaries = outcomes.summaries[group]
    failures = summaries["verdict"].astype(np.int64) << 32 | summaries["culprit"].astype(np.uint32)
    for failure in np.unique(failures[summaries["verdict"] != Verdict.OK]):
        alike = group[failures == failure]
        run = simulation.run({key: values[alike[0]] for key, values in designs.settings.items()})
        outcomes.explain(alike, diagnosis.reason(trace, simulation, run))
