"""The few overheads that a replay takes from a whole recording. Each is a median."""

import numpy as np

from wavecast.traces.ops import LAST_TRANSFER, Op
from wavecast.traces.table import Array, Trace

GAPS_TOGETHER = 3
"""Drivers start kernels in small batches, so gaps are averaged in runs before the median."""


def measured_overheads(run: Trace, lazy: bool) -> dict[str, float]:
    """Return runtime settings for what the run's call times and device times show."""
    timed = run.known("call_start_ns") & run.known("call_end_ns")
    ran = timed & run.known("start_ns") & run.known("end_ns") & (run.ops <= LAST_TRANSFER)
    if not ran.any():
        return {}
    origin_ns = run.values("call_start_ns")[timed].min()
    called, returned, starts, ends = (
        run.values(name) - origin_ns
        for name in ("call_start_ns", "call_end_ns", "start_ns", "end_ns")
    )
    blocks = run.values("blocking") | np.isin(run.ops, (Op.FINISH, Op.WAIT))
    submits = timed & (blocks | (run.ops == Op.FLUSH))
    busy_until = np.roll(np.maximum.accumulate(np.where(ran, ends, -1)), 1)
    busy_until[0] = -1
    works = ran & (ends > starts)
    idle = works & (called >= busy_until)
    launched = np.where(blocks, called, returned)
    kernels = np.flatnonzero(idle & (run.ops == Op.KERNEL))
    flushed = launched[_next_of(submits)]
    # A lazy driver under a profiler may start every kernel before anything flushes it.
    eager = lazy and len(kernels) > 1 and bool((starts < flushed)[kernels].all())
    if lazy:
        launched = np.where((flushed > launched) & (flushed <= starts), flushed, launched)
    samples = {
        # The first launch also warms the driver up.
        "launch_ns": (starts - launched)[kernels[len(kernels) > 1 :] if len(kernels) else idle],
        "kernel_gap_ns": _kernel_gaps(run, works, returned, starts, ends),
        "wake_ns": _wakes(blocks & timed, called, returned, np.sort(ends[ran])),
    }
    found: dict[str, float] = {
        key: max(0.0, float(np.median(each))) for key, each in samples.items() if len(each)
    }
    found |= {"lazy": False} if eager else {}
    # The measured latency has the worker's time in it.
    return found | ({"record_ns": 0.0, "profiling_ns": 0.0} if "launch_ns" in found else {})


def _next_of(chosen: Array) -> Array:
    """Return, for each row, the first chosen row from it on, or else the last row."""
    rows = np.where(chosen, np.arange(len(chosen)), len(chosen) - 1)
    return np.asarray(np.minimum.accumulate(rows[::-1])[::-1])


def _kernel_gaps(run: Trace, works: Array, returned: Array, starts: Array, ends: Array) -> Array:
    """Return the gaps before kernels that were queued while the one before had yet to start."""
    rows = np.flatnonzero(works)
    rows = rows[np.argsort(run.values("queue")[rows], kind="stable")]
    before, after = rows[:-1], rows[1:]
    follows = (
        (run.values("queue")[before] == run.values("queue")[after])
        & (run.ops[before] == Op.KERNEL)
        & (run.ops[after] == Op.KERNEL)
        & (returned[after] < starts[before])
        & (np.diff(run.waits.offsets)[after] == 0)
    )
    gaps = (starts[after] - ends[before])[follows]
    if len(gaps) < GAPS_TOGETHER**2:
        return np.asarray(gaps)
    return np.convolve(gaps, np.ones(GAPS_TOGETHER) / GAPS_TOGETHER, "valid")


def _wakes(waits: Array, called: Array, returned: Array, sorted_ends: Array) -> Array:
    """Return how long after the last command that ended within it each waiting call returned."""
    latest = np.searchsorted(sorted_ends, returned[waits], side="right") - 1
    ended = sorted_ends[latest]
    return np.asarray((returned[waits] - ended)[(latest >= 0) & (ended > called[waits])])
