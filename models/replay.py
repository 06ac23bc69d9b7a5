"""From a run to the program behind it. A prediction never reads the answer."""

import numpy as np

from wavecast.traces.ops import LAST_TRANSFER, Op
from wavecast.traces.schema import TIMES
from wavecast.traces.table import Array, Trace, where_known


def program_of(trace: Trace) -> Trace:
    """Return the trace without its timeline, keeping durations and the host's own time."""
    if not any(name in trace.columns for name in TIMES):
        return trace
    return trace.remember("program", lambda: _without_timeline(trace))


def _without_timeline(trace: Trace) -> Trace:
    timed_calls = trace.known("call_start_ns") & trace.known("call_end_ns")
    inside_ns = trace.values("call_end_ns") - trace.values("call_start_ns")
    ran = trace.known("start_ns") & trace.known("end_ns")
    ran_ns = trace.values("end_ns") - trace.values("start_ns")
    is_host = trace.ops == Op.HOST
    waits = np.diff(trace.waits.offsets) > 0
    blocks = trace.values("blocking") | np.isin(trace.ops, (Op.FINISH, Op.WAIT)) | is_host
    trace = _filled(trace, "solo_ns", ran_ns, ran & ((trace.ops <= LAST_TRANSFER) | is_host))
    trace = _filled(trace, "solo_ns", inside_ns, timed_calls & is_host & ~waits)
    trace = _filled(trace, "call_ns", inside_ns, timed_calls & ~blocks)
    trace = _filled(trace, "lead_ns", _time_between_calls(trace, timed_calls), timed_calls)
    return trace.with_columns(**dict.fromkeys(TIMES))


def _filled(trace: Trace, name: str, values: Array, known: Array) -> Trace:
    """Return the trace with *values* where they are *known* and the column has none."""
    if not known.any():
        return trace
    given = trace.known(name)
    merged = where_known(np.where(given, trace.values(name), values), given | known)
    return trace.with_columns(**{name: merged})


def _time_between_calls(trace: Trace, timed: Array) -> Array:
    """Return the host's time before each call, since its thread's last call or since time 0."""
    lead_ns = np.zeros(len(trace), np.int64)
    if not timed.any():
        return lead_ns
    threads, starts = trace.values("thread"), trace.values("call_start_ns")
    rows = np.flatnonzero(timed)
    rows = rows[np.argsort(threads[rows], kind="stable")]
    previous_ns = np.roll(trace.values("call_end_ns")[rows], 1)
    previous_ns[np.diff(threads[rows], prepend=-1) != 0] = starts[rows].min()
    lead_ns[rows] = np.maximum(starts[rows] - previous_ns, 0)
    return lead_ns
