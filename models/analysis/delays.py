"""Why each command started late, and why it ran slowly."""

import numpy as np

from wavecast.models.engine.result import SHARED_RESOURCES, Result, rounded
from wavecast.traces.table.ops import LAST_LAUNCH, LAST_TRANSFER, Op
from wavecast.traces.table.trace import Array, Trace


def waits(program: Trace, result: Result) -> tuple[Array, dict[str, Array]]:
    """Return the commands that ran, and their waiting times."""
    rows = np.flatnonzero(result.ran & program.is_command)
    columns = {f"{cause.name.lower()}_ns": ns for cause, ns in result.waits_ns(rows).items()}
    return rows, {**columns, "wait_ns": np.sum(list(columns.values()), axis=0)}


def slowdowns(program: Trace, result: Result) -> tuple[Array, dict[str, Array]]:
    """Return the rows that did work, and how much longer than alone each resource made it."""
    ops = program.ops
    rows = np.flatnonzero(result.ran & ((ops <= LAST_TRANSFER) | (ops == Op.HOST)))
    solo_ns = rounded(result.solo_ns[rows])
    running_ns = rounded(result.times.end_ns[rows]) - rounded(result.running_from_ns(rows))
    excess_ns = running_ns - solo_ns
    weights = result.contention_weights(rows)
    # What no scarce resource explains is a kernel's layout on the CUs, or rounding.
    weights[0] += (weights.sum(axis=0) <= 0) & (ops[rows] <= LAST_LAUNCH)
    weights[-1] += weights.sum(axis=0) <= 0
    # Rounding the running sums makes the parts add up.
    edges = np.cumsum(weights, axis=0)
    parts = np.diff(np.rint(edges / edges[-1] * excess_ns).astype(np.int64), axis=0, prepend=0)
    columns = {f"{name}_ns": part for name, part in zip(SHARED_RESOURCES, parts, strict=True)}
    return rows, {"solo_ns": solo_ns, "running_ns": running_ns, **columns, "slowdown_ns": excess_ns}
