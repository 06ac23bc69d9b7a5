"""Taking set-up out of runs, where the other side of a comparison has none."""

import numpy as np

from wavecast.traces.table import masks
from wavecast.traces.table.schema import TIMES
from wavecast.traces.table.trace import Trace, where_known


def without_setup_rows(run: Trace) -> Trace:
    """Drop the set-up rows. Which calls are slow enough to get one differs from run to run."""
    return run.take(np.flatnonzero(~run.values("setup"))) if run.has("setup") else run


def without_setup_time(run: Trace) -> Trace:
    """Return a measured run with the time cut out in which it did nothing but set-up."""
    setup = run.values("setup") & run.known("call_start_ns") & run.known("call_end_ns")
    if not setup.any():
        return run
    ran = masks.ran_on_device(run)
    setups = run.values("call_start_ns")[setup], run.values("call_end_ns")[setup]
    commands = run.values("start_ns")[ran], run.values("end_ns")[ran]
    edges_ns = np.unique(np.concatenate([*setups, *commands]))
    in_setup, in_command = (
        np.searchsorted(np.sort(starts), edges_ns, "right")
        > np.searchsorted(np.sort(ends), edges_ns, "right")
        for starts, ends in (setups, commands)
    )
    is_cut = in_setup & ~in_command
    cut_ns = np.append(0, np.cumsum(np.diff(edges_ns) * is_cut[:-1]))
    columns = {}
    for name in filter(run.has, TIMES):
        times_ns = run.values(name)
        edge = np.maximum(np.searchsorted(edges_ns, times_ns, "right") - 1, 0)
        within_ns = np.maximum(times_ns - edges_ns[edge], 0) * is_cut[edge]
        columns[name] = where_known(times_ns - cut_ns[edge] - within_ns, run.known(name))
    return run.with_columns(**columns)
