"""From a run to the program behind it. A prediction never reads the answer."""

import numpy as np

from wavecast.models.contention import overlapped, times_alone
from wavecast.models.machine import Machine
from wavecast.models.overheads import measured_overheads
from wavecast.models.sources import recorded_machine
from wavecast.traces.ops import LAST_TRANSFER, Op
from wavecast.traces.schema import TIMES
from wavecast.traces.table import Array, Trace, where_known

LONG_CALL_NS = 500_000


def program_of(trace: Trace, source: Machine | None = None) -> Trace:
    """Return the trace without its timeline.

    What stays is the host's own time, each command's time alone, and a few overheads in the
    metadata. *source* is where it ran, if the trace does not say.
    """
    if not any(name in trace.columns for name in TIMES):
        return trace
    key = ("program", source and source.numbers)
    return trace.remember(key, lambda: _program(trace, source or recorded_machine(trace)))


def _program(run: Trace, source: Machine | None) -> Trace:
    run = _split_long_calls(run)
    program = _without_timeline(run)
    if source is None:
        return program
    if run.recorded_on:
        overheads = measured_overheads(run, source.get("runtime.lazy")) | run.metadata.runtime
        program = program.with_metadata(runtime=overheads)
        source = source.overridden({f"runtime.{key}": value for key, value in overheads.items()})
    ran = run.known("start_ns") & run.known("end_ns") & (run.ops <= LAST_TRANSFER)
    contended = overlapped(run.values("start_ns"), run.values("end_ns"), ran) & ~run.known(
        "solo_ns"
    )
    return times_alone(program, contended, source) if contended.any() else program


def _split_long_calls(run: Trace) -> Trace:
    """End a call where its command is queued if it goes on long after; the rest is host time.

    The runtime reads the host's clock for `queued_ns`, so this says nothing about the device.
    """
    if not (run.has("queued_ns") and run.has("call_end_ns")):
        return run
    queued_ns, returned_ns = run.values("queued_ns"), run.values("call_end_ns")
    inside = run.known("queued_ns") & (queued_ns >= run.values("call_start_ns"))
    long = inside & ~run.values("blocking") & (returned_ns - queued_ns > LONG_CALL_NS)
    long[-1] = False
    ends = where_known(np.where(long, queued_ns, returned_ns), run.known("call_end_ns"))
    return run.with_columns(call_end_ns=ends)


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
    return trace.with_columns(**dict.fromkeys(TIMES)).with_metadata(predicted=False)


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
