"""Working out each command's time alone from its duration while others ran beside it."""

from typing import NamedTuple

import numpy as np

from wavecast.models.compiled.compiler import EntryPoint
from wavecast.models.engine.cpu import Simulation, numbers_of, set_source
from wavecast.models.engine.retrace import Edge, Fit, retrace
from wavecast.models.hardware.machine import Machine
from wavecast.models.lowering.kinds import link_families
from wavecast.traces.table import masks
from wavecast.traces.table.ops import Op
from wavecast.traces.table.trace import Array, Trace, where_known

CLOCK_TOLERANCE_NS = 2000
"""Profilers move each command onto the host's clock separately, which blurs their edges."""
MOST_PASSES = 40
SHRINK, GROW = 0.5, 1.5
"""Placement on CUs makes the fit jumpy, so a command that overshoots takes shorter steps."""
CLOSE_ENOUGH = 1e-4
LEAST_GAIN = 0.05
MANY_COMMANDS = 300
PATIENCE_WITH_FEW, PATIENCE_WITH_MANY = 10, 6
"""The fit ends after so many passes without that gain. Among many commands, the jumps even out."""

_retrace = EntryPoint(retrace)


class TimesAlone(NamedTuple):
    program: Trace
    misfit: float
    """The share of the measured running time that these times alone do not account for."""


def contended(run: Trace, machine: Machine) -> Array:
    """Return which rows ran beside another: launches, transfers and, on an APU, host work."""
    ran = masks.ran_on_device(run)
    starts, ends = run.values("start_ns"), run.values("end_ns")
    if machine.device.values.shares_host_memory:
        timed = run.known("start_ns") & run.known("end_ns")
        ran = ran | (timed & (run.ops == Op.HOST) & (run.values("dram_bytes") > 0))
    rows = np.flatnonzero(ran & (ends - starts > CLOCK_TOLERANCE_NS))
    rows = rows[np.argsort(starts[rows], kind="stable")]
    beside = np.zeros(len(ran), bool)
    later_starts = starts[rows[1:]] + CLOCK_TOLERANCE_NS
    beside[rows[1:]] = later_starts < np.maximum.accumulate(ends[rows])[:-1]
    beside[rows[:-1]] |= later_starts < ends[rows[:-1]]
    return beside


def times_alone(program: Trace, run: Trace, beside: Array, machine: Machine) -> TimesAlone:
    """Return the program with times alone for the rows of *run* that ran *beside* others.

    A pass over the measured timeline shows how late or early each command would end. Its time
    alone is scaled to make up for that, which changes what its neighbours get, so passes repeat.
    """
    rows = np.flatnonzero(beside)
    timeline = _MeasuredCommands(program, run, rows, machine)
    unknown = ~run.known("solo_ns")[rows]
    best_ns, least_misfit = program.values("solo_ns").copy(), 1.0
    solo_ns = np.where(unknown, timeline.first_guess_ns(), best_ns[rows])
    steps, changes, misfits = np.ones(len(rows)), np.zeros(len(rows)), []
    for _ in range(MOST_PASSES):
        if (fit := timeline.fit(solo_ns)) is None:
            break
        measured_ns, modelled_ns = fit
        misfit = np.abs(modelled_ns - measured_ns)[unknown].sum() / measured_ns[unknown].sum()
        if misfit < least_misfit:
            best_ns[rows], least_misfit = solo_ns, misfit
        misfits.append(misfit)
        if misfit < CLOSE_ENOUGH or _has_stalled(misfits, len(rows)):
            break
        before, changes = changes, np.log(np.maximum(measured_ns / modelled_ns, 0.25))
        steps = np.where(before * changes < 0, steps * SHRINK, np.minimum(steps * GROW, 1))
        scaled_ns = np.round(solo_ns * np.exp(steps * changes))
        solo_ns = np.where(unknown, np.clip(scaled_ns, 1, timeline.durations_ns), solo_ns)
    corrected = program.with_columns(solo_ns=where_known(best_ns, program.known("solo_ns")))
    return TimesAlone(corrected, least_misfit)


def _has_stalled(misfits: list[float], commands: int) -> bool:
    patience = PATIENCE_WITH_MANY if commands > MANY_COMMANDS else PATIENCE_WITH_FEW
    return min(misfits) > (1 - LEAST_GAIN) * min(misfits[:-patience], default=np.inf)


class _MeasuredCommands:
    """Measured commands, each with a kind of its own so that its time alone can change."""

    def __init__(self, program: Trace, run: Trace, rows: Array, machine: Machine) -> None:
        starts_ns, ends_ns = run.values("start_ns")[rows], run.values("end_ns")[rows]
        self.durations_ns = ends_ns - starts_ns
        self._ends_ns = ends_ns - starts_ns.min()
        self._edges = _edges(starts_ns - starts_ns.min(), self._ends_ns)
        lowered = Simulation.of(program, machine, machine).program
        numbers = lowered.rows["kind"][rows]
        kinds = lowered.kinds[numbers]
        link_families(kinds, numbers - kinds["like"])
        self._program = lowered._replace(kinds=kinds)
        self._has_work = masks.can_be_modelled(program)[rows]
        at_once = int(np.cumsum(np.where(self._edges["is_end"], -1, 1)).max())
        self._state = Simulation(self._program, machine).allocate({}, at_once=at_once)
        self._state.numbers[0] = numbers_of(machine)[0]
        self._machine = machine

    def first_guess_ns(self) -> Array:
        """Return what the model makes of each command's work, or else its whole duration."""
        # Commands are costed before the first edge.
        self._retrace(np.where(self._has_work, -1, self.durations_ns), self._edges[:0])
        return np.asarray(np.clip(self._state.costs["solo_ns"], 1, self.durations_ns))

    def fit(self, solo_ns: Array) -> tuple[Array, Array] | None:
        """Return the time from each command's first slot to its measured and its modelled end."""
        if (fits := self._retrace(solo_ns, self._edges)) is None:
            return None
        times_ns = np.maximum([self._ends_ns, fits["end_ns"]] - fits["running_from_ns"], 1)
        # A kernel that got no slot before its end shows only that it is too long. However short it
        # is made, it counts as a misfit, with at least the weight of an average command.
        weight_ns = np.minimum(np.maximum(solo_ns, solo_ns.mean()), self.durations_ns)
        measured_ns, modelled_ns = np.where(
            np.isfinite(fits["end_ns"]), times_ns, np.outer([1, 1.2], weight_ns)
        )
        return measured_ns, modelled_ns

    def _retrace(self, solo_ns: Array, edges: Array) -> Array | None:
        self._program.kinds["solo_ns"] = solo_ns
        set_source(self._program, self._machine)
        fits = Fit.filled(len(solo_ns), -1)
        fits["measured_end_ns"] = self._ends_ns
        return fits if _retrace(self._program, self._state, edges, fits) else None


def _edges(starts_ns: Array, ends_ns: Array) -> Array:
    """Return the edges in order. At one instant, commands end first and then start by row."""
    edges = Edge.table(2 * len(starts_ns))
    edges["when_ns"] = np.concatenate([ends_ns, starts_ns])
    edges["command"] = np.tile(np.arange(len(starts_ns)), 2)
    edges["is_end"][: len(ends_ns)] = True
    return edges[np.argsort(edges["when_ns"], kind="stable")]
