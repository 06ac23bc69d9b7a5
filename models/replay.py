"""From a run to the program behind it. A prediction never reads the answer."""

import numpy as np

from wavecast.models.contention import overlapped, times_alone
from wavecast.models.machine import Machine
from wavecast.models.overheads import measured_overheads
from wavecast.models.sources import noted, recorded_machine
from wavecast.models.windows import finished
from wavecast.traces import masks
from wavecast.traces.calls import time_between_calls
from wavecast.traces.ops import LAST_TRANSFER, Op
from wavecast.traces.schema import TIMES
from wavecast.traces.table import Array, Trace, where_known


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
    program = _without_timeline(run)
    if _lists_only_commands(run):
        note = "The run lists no flush or wait, so each queue is taken to be finished at the end."
        program = noted(finished(program, int(run.ids.max()) + 1), note)
    if source is None:
        return program
    if run.recorded_on:
        overheads = measured_overheads(run, source.get("runtime.lazy")) | run.metadata.runtime
        program = program.with_metadata(runtime=overheads)
        source = source.overridden({f"runtime.{key}": value for key, value in overheads.items()})
    ran = masks.ran_on_device(run)
    contended = overlapped(run.values("start_ns"), run.values("end_ns"), ran) & ~run.known(
        "solo_ns"
    )
    contended = np.pad(contended, (0, len(program) - len(run)))
    return times_alone(program, contended, source) if contended.any() else program


def _lists_only_commands(run: Trace) -> bool:
    """Return whether everything was seen to run, although no row would submit it."""
    is_measured = not run.metadata.predicted and run.known("end_ns").all()
    return bool(is_measured and run.is_command.all() and not run.values("blocking").any())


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
    trace = _filled(trace, "lead_ns", time_between_calls(trace), timed_calls)
    return trace.with_columns(**dict.fromkeys(TIMES)).with_metadata(predicted=False)


def _filled(trace: Trace, name: str, values: Array, known: Array) -> Trace:
    """Return the trace with *values* where they are *known* and the column has none."""
    if not known.any():
        return trace
    given = trace.known(name)
    merged = where_known(np.where(given, trace.values(name), values), given | known)
    return trace.with_columns(**{name: merged})
