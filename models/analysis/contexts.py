"""When each OpenCL context's work ends."""

import numpy as np

from wavecast.models.engine.cpu import Run
from wavecast.models.engine.state import Verdict
from wavecast.models.lowering.program import Milestone
from wavecast.traces.table.ops import LAST_TRANSFER
from wavecast.traces.table.trace import Trace


def contexts_of(trace: Trace) -> list[int]:
    """Return the contexts that have a launch or a transfer. An unknown context is 0."""
    return [int(each) for each in np.unique(trace.values("context")[trace.ops <= LAST_TRANSFER])]


def finish_ns_by_context(trace: Trace, run: Run) -> dict[int, int | None]:
    """Return the end of each context's last launch or transfer, or None if one never ends."""
    finishes: dict[int, int | None] = dict.fromkeys(contexts_of(trace))
    if run.summary["verdict"] > Verdict.DEADLOCK:
        return finishes
    ended_ns = run.stamps[:, Milestone.ENDED]
    contexts, works = trace.values("context"), trace.ops <= LAST_TRANSFER
    if run.summary["verdict"] == Verdict.OK:
        works &= ended_ns >= 0
    for context in finishes:
        own_ns = ended_ns[(contexts == context) & works]
        finishes[context] = int(own_ns.max(initial=0) + 0.5) if (own_ns >= 0).all() else None
    return finishes
