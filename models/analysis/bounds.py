"""How short a run could be."""

from dataclasses import replace

import numpy as np

from wavecast.models.analysis.history import History
from wavecast.models.engine.cpu import Simulation
from wavecast.traces.table.ops import LAST_LAUNCH, LAST_TRANSFER, Op


def free_transfers_ns(simulation: Simulation, makespan_ns: int) -> int:
    """Return the makespan if the same calls moved their data in no time."""
    kinds = simulation.program.kinds.copy()
    transfers = (kinds["op"] > LAST_LAUNCH) & (kinds["op"] <= LAST_TRANSFER)
    if not transfers.any():
        return makespan_ns
    kinds["solo_ns"][transfers] = 0
    free = replace(simulation, program=simulation.program._replace(kinds=kinds))
    # An instant transfer can reorder kernels for the worse, but it could always be delayed.
    return min(makespan_ns, int(free.run_points({}, 1)[0]["makespan_ns"] + 0.5))


def least_times_ns(history: History) -> dict[str, float]:
    """Return how long each resource needs for its work, in whatever order that comes."""
    costs, summary = history.state.costs, history.summary
    counts = np.bincount(history.kind[history.ran], minlength=len(costs))
    groups = counts * costs["groups"]
    dma_ns = (counts * costs["solo_ns"])[costs["uses_dma"]].sum()
    return {
        **{name: summary[f"{name}_ns"] for name in ("alu", "dram", "upload", "download")},
        "atomics": max(groups @ costs["atomic_ns"], groups @ costs["gds_ns"]),
        "bus": groups @ costs["bus_ns"],
        "dma": dma_ns / history.machine.get("device.dma_engines"),
        "host": _busiest_thread_ns(history),
        "longest command": _longest_ns(history),
    }


def _busiest_thread_ns(history: History) -> float:
    if history.program.outline[0]["threads"] == 1:
        return float(history.summary["host_ns"])
    rows = history.program.rows
    own_ns = np.where(rows["call_ns"] >= 0, rows["call_ns"], history.cost("call_ns"))
    own_ns += rows["lead_ns"] + history.cost("solo_ns") * (history.trace.ops == Op.HOST)
    _, threads = np.unique(history.trace.values("thread"), return_inverse=True)
    return float(np.bincount(threads, own_ns).max())


def _longest_ns(history: History) -> float:
    alone_ns = np.minimum(history.cost("solo_ns"), history.end_ns - history.marks["start_ns"])
    return float(alone_ns.max(where=history.ran & history.trace.is_command, initial=0))
