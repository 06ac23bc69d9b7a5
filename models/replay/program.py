"""Turning a measured run into its program: durations stay, and start times are dropped."""

from functools import partial

import numpy as np

from wavecast.models.engine.cpu import Simulation
from wavecast.models.engine.result import rounded
from wavecast.models.hardware.machine import Machine
from wavecast.models.replay.overheads import measured_overheads, shows_runtimes_time
from wavecast.models.replay.retarget import misfit_note, recorded_machine
from wavecast.models.replay.streams import with_null_stream_waits
from wavecast.models.replay.times_alone import contended, times_alone
from wavecast.models.replay.waiting_calls import with_runtimes_time
from wavecast.models.replay.windows import finished
from wavecast.traces.capture.calls import time_between_calls
from wavecast.traces.table import masks
from wavecast.traces.table.ops import LAST_TRANSFER, Op
from wavecast.traces.table.schema import TIMES
from wavecast.traces.table.trace import Array, Trace, where_known

NEGLIGIBLE_ERROR = 0.005


def program_of(trace: Trace, source: Machine | None = None, as_measured: bool = False) -> Trace:
    """Return the trace without its timeline.

    What stays is the host's own time, each command's time alone, and a few overheads in the
    metadata. *source* is where it ran, if the trace does not say. With *as_measured*, durations
    keep what other commands added to them, which saves most of the work.
    """
    if trace.has("null_stream") or trace.has("blocking_stream"):
        trace = trace.remember("null stream", partial(with_null_stream_waits, trace))
    if not any(name in trace.columns for name in TIMES):
        return trace
    key = ("program", source and source.numbers, as_measured)
    return trace.remember(
        key, lambda: _program(trace, source or recorded_machine(trace), as_measured)
    )


def _program(run: Trace, source: Machine | None, as_measured: bool) -> Trace:
    program = _without_timeline(run)
    if source and run.recorded_on:
        overheads = measured_overheads(run, source.runtime.values) | run.metadata.runtime
        program = program.with_metadata(runtime=overheads)
        source = source.overridden({f"runtime.{key}": value for key, value in overheads.items()})
    if source and shows_runtimes_time(run, runtime := source.runtime.values):
        program = with_runtimes_time(program, run, runtime, _holding_caller(program, source))
    if _lists_only_commands(run):
        note = "The run lists no flush or wait, so each queue is taken to be finished at the end."
        program = finished(program, run.ids).with_notes(note)
    if source is None or as_measured:
        return program
    beside = contended(run, source)
    if not (beside & ~run.known("solo_ns")).any():
        return program
    return _without_contention(program, run, beside, source)


def _holding_caller(program: Trace, source: Machine) -> Array:
    """Return the transfers for which the runtime makes the caller wait, unasked."""
    holds = masks.is_transfer(program) & ~program.values("blocking")
    holds &= source.runtime.values.direct_dispatch
    if holds.any():
        # The engine has the rule, and needs to see nothing but these.
        own = {name: program.column(name) for name in ("op", "bytes", "host_memory", "blit")}
        transfers = Trace(own).with_columns(solo_ns=program.values("solo_ns"))
        transfers = transfers.take(np.flatnonzero(holds))
        holds[holds] = Simulation.of(transfers, source, source).run().holds_worker
    return holds


def _runnable(program: Trace) -> Trace:
    """A kernel that a crash cut short may lie outside the window that is to be predicted."""
    unfinished = (program.ops <= LAST_TRANSFER) & ~masks.can_be_modelled(program)
    timed = program.known("solo_ns") | unfinished
    return program.with_columns(solo_ns=where_known(program.values("solo_ns"), timed))


def _without_contention(program: Trace, run: Trace, beside: Array, source: Machine) -> Trace:
    known, runnable = program.known("solo_ns"), _runnable(program)
    corrected, misfit = runnable, 0.0
    # Where the program's order lets nothing overlap, the measured overlap is a fault of the clocks.
    if _can_overlap(runnable, source):
        corrected, misfit = times_alone(runnable, run, beside, source)
    program = program.with_columns(solo_ns=where_known(corrected.values("solo_ns"), known))
    error = round(misfit + _span_error(corrected, run, source), 4)
    if error < NEGLIGIBLE_ERROR:
        return program
    return program.with_metadata(replay_error=error).with_notes(misfit_note(error))


def _can_overlap(program: Trace, source: Machine) -> bool:
    result = Simulation.of(program, source, source).run()
    replay = program.with_columns(
        start_ns=where_known(rounded(result.times.start_ns), result.ran),
        end_ns=where_known(rounded(result.times.end_ns), result.ran),
    )
    return not result.has_times or bool(contended(replay, source).any())


def _span_error(program: Trace, run: Trace, source: Machine) -> float:
    """Return by what share the replay misses the time from the first start to the last end."""
    times = Simulation.of(program, source, source).run().times
    starts_ns, ends_ns = times.start_ns, times.end_ns
    rows = np.flatnonzero(masks.ran_on_device(run) & (ends_ns[: len(run)] >= 0))
    if not len(rows):
        return 0.0
    measured_ns = run.values("end_ns")[rows].max() - run.values("start_ns")[rows].min()
    replayed_ns = ends_ns[rows].max() - starts_ns[rows].min()
    return float(abs(measured_ns - replayed_ns) / max(min(measured_ns, replayed_ns), 1))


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
