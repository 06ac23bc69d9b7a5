"""The engine's stamps as the time columns of a trace."""

import numpy as np
import pyarrow as pa

from wavecast.models.engine.cpu import Run, Simulation
from wavecast.models.engine.state import Verdict
from wavecast.models.lowering.program import Milestone
from wavecast.models.replay.retarget import with_source
from wavecast.traces.table.ops import LAST_TRANSFER, Op
from wavecast.traces.table.trace import Array, Trace, where_known


def timeline_of(trace: Trace, simulation: Simulation, run: Run) -> Trace:
    """Return the trace with predicted times, and with durations that hold on the machine."""
    if run.summary["verdict"] > Verdict.DEADLOCK:
        return trace
    stamps, marks = run.stamps, run.state.marks
    # A child kernel runs with its parent, whether or not the host submits anything after that.
    submitted = (stamps[:, Milestone.SUBMITTED] >= 0) | (
        trace.is_command & (marks["start_ns"] >= 0)
    )
    latest_ns = np.where(trace.values("from_device"), marks["ready_ns"], np.inf)
    works = submitted | (trace.ops == Op.HOST)
    timed = trace.with_columns(
        solo_ns=solo_times(trace, simulation, run),
        call_start_ns=_times(marks["call_start_ns"], True),
        call_end_ns=_times(marks["call_end_ns"], _returned(trace, run)),
        queued_ns=_times(np.minimum(stamps[:, Milestone.CALLED], latest_ns), submitted),
        submit_ns=_times(np.minimum(marks["recorded_ns"], latest_ns), submitted),
        start_ns=_times(marks["start_ns"], works),
        end_ns=_times(stamps[:, Milestone.ENDED], works),
    )
    return with_source(timed, simulation.machine).with_metadata(predicted=True)


def solo_times(trace: Trace, simulation: Simulation, run: Run) -> pa.Array:
    """Return the timeline's `solo_ns` column alone."""
    if run.summary["verdict"] > Verdict.DEADLOCK:
        return trace.column("solo_ns")
    solo_ns = run.state.costs["solo_ns"][simulation.program.rows["kind"]]
    return _times(solo_ns, (trace.ops <= LAST_TRANSFER) | (trace.ops == Op.HOST))


def running_times(run: Run) -> tuple[Array, Array]:
    """Return each row's start and end without a copy; negative where there is none."""
    ends_ns = run.stamps[:, Milestone.ENDED]
    started = run.summary["verdict"] <= Verdict.DEADLOCK
    return run.state.marks["start_ns"], ends_ns if started else np.full(len(ends_ns), -1.0)


def _times(times_ns: Array, applies: Array | bool) -> pa.Array:
    return where_known(np.floor(times_ns + 0.5).astype(np.int64), (times_ns >= 0) & applies)


def _returned(trace: Trace, run: Run) -> Array | bool:
    """Return which calls returned: all but the one in which each blocked thread stands."""
    if run.summary["verdict"] != Verdict.DEADLOCK:
        return True
    _, first_rows, threads = np.unique(
        trace.values("thread"), return_index=True, return_inverse=True
    )
    actors = len(run.state.workers) + np.argsort(np.argsort(first_rows))
    called = np.flatnonzero(run.state.marks["call_start_ns"] >= 0)
    last_calls = np.zeros(len(first_rows), np.int64)
    last_calls[threads[called]] = called
    returned = np.ones(len(trace), bool)
    returned[last_calls[run.state.actors["step"][actors] >= 0]] = False
    return returned
