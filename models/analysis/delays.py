"""Why each command started late, and why it ran slowly."""

import numpy as np

from wavecast.models.analysis.history import History, rounded
from wavecast.models.analysis.scripts import WAITS, Wait
from wavecast.models.lowering.program import Milestone
from wavecast.traces.table.ops import LAST_TRANSFER, Op
from wavecast.traces.table.trace import Array

RESOURCES = ("slots", "alu", "dram", "atomics", "link")


def waits(history: History) -> tuple[Array, dict[str, Array]]:
    """Return the commands that ran, and their waiting times."""
    replay = history.replay(with_waits=True)
    by_cause = replay.waits.reshape(-1, WAITS)
    commands = history.ran & history.trace.is_command
    by_host = np.flatnonzero(commands & ~history.trace.values("from_device"))
    _add_workers_spells(history, replay.spells[: replay.clock[0]["spells"]], by_host, by_cause)
    turns, _, got_ns = history.ring_turns
    by_cause[turns, Wait.RING] = rounded(got_ns) - rounded(history.marks["ready_ns"][turns])
    rows = np.flatnonzero(commands)
    by_cause = by_cause[rows]
    ready_ns, slotted_ns = history.marks["ready_ns"][rows], history.first_slot_ns(rows)
    last_ns = rounded(slotted_ns) - rounded(ready_ns) - by_cause[:, Wait.RING]
    by_cause[:, Wait.SLOTS] = last_ns * history.is_launch[rows]
    by_cause[:, Wait.DMA_ENGINE] = last_ns * ~history.is_launch[rows]
    columns = {f"{cause.name.lower()}_ns": by_cause[:, cause] for cause in Wait}
    return rows, {**columns, "wait_ns": by_cause.sum(axis=1)}


def _add_workers_spells(history: History, spells: Array, rows: Array, by_cause: Array) -> None:
    """Charge each command with whatever its worker did between its enqueue and its submission."""
    rows = rows[np.argsort(history.queue[rows], kind="stable")]
    queues = np.arange(1, len(history.state.workers))
    for commands, own in zip(
        np.split(rows, np.searchsorted(history.queue[rows], queues)),
        np.split(spells, np.searchsorted(spells["queue"], queues)),
        strict=True,
    ):
        if not len(own):
            continue
        edges_ns = np.concatenate([[0], rounded(own["end_ns"])])
        times_ns = rounded(history.stamps[commands, : Milestone.SUBMITTED + 1])
        places = np.searchsorted(edges_ns[1:-1], times_ns)
        for cause in range(Wait.DRIVER + 1):
            counts = own["cause"] == cause
            spent_ns = np.concatenate([[0], np.cumsum(np.diff(edges_ns) * counts)])
            until_ns = spent_ns[places] + (times_ns - edges_ns[places]) * counts[places]
            by_cause[commands, cause] += until_ns[:, 1] - until_ns[:, 0]


def slowdowns(history: History) -> tuple[Array, dict[str, Array]]:
    """Return the rows that did work, and how much longer than alone each resource made it."""
    ops = history.trace.ops
    rows = np.flatnonzero(history.ran & ((ops <= LAST_TRANSFER) | (ops == Op.HOST)))
    solo_ns = rounded(history.cost("solo_ns", rows))
    running_ns = rounded(history.end_ns[rows]) - rounded(history.first_slot_ns(rows))
    excess_ns = running_ns - solo_ns
    weights = np.array([history.state.blames[f"{name}_ns"][rows] for name in RESOURCES], float)
    weights[0] += _partition_loss_ns(history, rows)
    # What no scarce resource explains is a kernel's layout on the CUs, or rounding.
    weights[0] += (weights.sum(axis=0) <= 0) & history.is_launch[rows]
    weights[-1] += weights.sum(axis=0) <= 0
    # Rounding the running sums makes the parts add up.
    edges = np.cumsum(weights, axis=0)
    parts = np.diff(np.rint(edges / edges[-1] * excess_ns).astype(np.int64), axis=0, prepend=0)
    columns = {f"{name}_ns": part for name, part in zip(RESOURCES, parts, strict=True)}
    return rows, {"solo_ns": solo_ns, "running_ns": running_ns, **columns, "slowdown_ns": excess_ns}


def _partition_loss_ns(history: History, rows: Array) -> Array:
    """Return about what it costs each launch to have only its partition's CUs."""
    zones = history.state.zones[: history.state.chip[0]["zones"]]
    cus = np.bincount(zones["partition"], zones["cus"])
    own = cus[history.program.kinds["partition"][history.kind[rows]]]
    wanted = np.minimum(history.cost("groups", rows), history.machine.get("device.compute_units"))
    return np.asarray(history.cost("solo_ns", rows) * np.maximum(wanted / own - 1, 0))
