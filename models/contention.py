"""Correcting durations that were measured beside other commands to times alone."""

import numpy as np

from wavecast.models.engine.program import Milestone
from wavecast.models.engine.state import Verdict
from wavecast.models.machine import Machine
from wavecast.models.simulation import Simulation
from wavecast.traces.ops import Op
from wavecast.traces.table import Array, Trace, where_known

CLOCK_TOLERANCE_NS = 2000
"""Profilers move each command onto the host's clock separately, which blurs their edges."""
MOST_PASSES = 24
CLOSE_ENOUGH = 0.002


def overlapped(starts: Array, ends: Array, ran: Array) -> Array:
    """Return which of the commands that *ran* did so beside another."""
    rows = np.flatnonzero(ran & (ends - starts > CLOCK_TOLERANCE_NS))
    rows = rows[np.argsort(starts[rows], kind="stable")]
    beside = np.zeros(len(ran), bool)
    later_starts = starts[rows[1:]] + CLOCK_TOLERANCE_NS
    beside[rows[1:]] = later_starts < np.maximum.accumulate(ends[rows])[:-1]
    beside[rows[:-1]] |= later_starts < ends[rows[:-1]]
    return beside


def times_alone(program: Trace, contended: Array, machine: Machine) -> Trace:
    """Return the program with the times alone under which the model gives the measured durations.

    Only durations are matched. The schedule is the model's own, never the recorded one.
    """
    known, measured_ns = program.known("solo_ns"), program.values("solo_ns")[contended]
    solo_ns, best, least_error = program.values("solo_ns").copy(), program, np.inf
    # A kernel that a crash cut short may lie outside the window that is to be predicted.
    unfinished = (program.ops == Op.KERNEL) & ~(
        program.known("flops") | program.known("dram_bytes")
    )
    for _ in range(MOST_PASSES):
        attempt = program.with_columns(solo_ns=where_known(solo_ns.copy(), known | unfinished))
        run = Simulation.of(attempt, machine, machine).run()
        if run.summary["verdict"] != Verdict.OK:
            break
        ends_ns = run.stamps[contended, Milestone.ENDED]
        excess_ns = ends_ns - run.state.marks["start_ns"][contended] - measured_ns
        error = np.abs(excess_ns).sum() / measured_ns.sum()
        if error < least_error:
            best = program.with_columns(solo_ns=where_known(solo_ns.copy(), known))
            least_error = error
        if error < CLOSE_ENOUGH:
            break
        # Commands that share a resource each lengthen the others, so a full step would overshoot.
        stepped_ns = np.maximum(solo_ns[contended] - 0.6 * excess_ns, 0.5 * solo_ns[contended])
        solo_ns[contended] = np.clip(np.round(stepped_ns), 1, measured_ns)
    return best
