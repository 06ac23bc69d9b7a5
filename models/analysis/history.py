"""A finished run as arrays: each row's times, and who held what it waited for."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np

from wavecast.models.analysis.critical_path import Part, Segment, Walk, Walker, walk_back
from wavecast.models.analysis.scripts import (
    WAITS,
    Clock,
    Links,
    Replay,
    Spell,
    Wait,
    replay_scripts,
)
from wavecast.models.compiled.compiler import EntryPoint
from wavecast.models.compiled.records import NONE
from wavecast.models.engine.cpu import Run, Simulation
from wavecast.models.lowering.program import Milestone
from wavecast.traces.table.ops import LAST_LAUNCH, Op
from wavecast.traces.table.trace import Array, Trace

MOST_ROWS_INTERPRETED = 100
"""Up to here, plain Python is done before compiled code has loaded."""
SPELLS_PER_STEP = 3

_entry_point: Callable[[Any], Any] = cache(EntryPoint)


def rounded(times_ns: Array) -> Array:
    return np.asarray((times_ns + 0.5).astype(np.int64))


class History:
    def __init__(self, trace: Trace, simulation: Simulation, run: Run) -> None:
        self.trace, self.program, self.machine = trace, simulation.program, simulation.machine
        self.summary, self.state, self.makespan_ns = run.summary, run.state, run.makespan_ns
        self.marks, self.kind = run.state.marks, self.program.rows["kind"]
        self.queue = self.program.rows["queue"]
        self.stamps = run.stamps
        self.end_ns = self.stamps[:, Milestone.ENDED]
        self.is_launch = trace.ops <= LAST_LAUNCH
        self.ran = (self.end_ns >= 0) & (self.marks["start_ns"] >= 0)

    def first_slot_ns(self, rows: Array) -> Array:
        slotted_ns = self.state.blames["slotted_ns"][rows]
        return np.asarray(np.where(self.is_launch[rows], slotted_ns, self.marks["start_ns"][rows]))

    def cost(self, name: str, rows: Array | slice = slice(None)) -> Array:
        return np.asarray(self.state.costs[name][self.kind[rows]])

    @cached_property
    def uses_dma(self) -> Array:
        return np.asarray(self.ran & self.cost("uses_dma"))

    @cached_property
    def uses_ring(self) -> Array:
        holds_ring = self.program.kinds["holds_ring"][self.kind]
        return np.asarray((self.ran & self.is_launch) | (self.uses_dma & holds_ring))

    def ring(self, rows: Array) -> Array:
        return np.asarray(self.state.workers["ring"][self.queue[rows]])

    def engine(self, rows: Array) -> Array:
        if self.machine.get("device.dma_by_direction"):
            downloads = np.isin(self.trace.ops[rows], (Op.READ, Op.MAP))
            return np.asarray(downloads & (self.machine.get("device.dma_engines") > 1))
        return np.asarray(self.state.workers["engine"][self.queue[rows]])

    @cached_property
    def ring_turns(self) -> tuple[Array, Array, Array]:
        """The rows that waited for their ring, who had it, and when they got it."""
        found = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))]
        start_ns, ready_ns = self.marks["start_ns"], self.marks["ready_ns"]
        late = self.uses_ring & (start_ns > ready_ns)
        for line in self._lines(self.uses_ring, late, self.ring):
            places = np.flatnonzero(late[line[1:]])
            rows, before = line[places + 1], line[places]
            # A queue keeps its ring until all its kernels have ended.
            is_own = self.queue[before] == self.queue[rows]
            holders = np.where(is_own, before, self._last_to_end(line)[places])
            got_ns = np.clip(self.end_ns[holders], ready_ns[rows], start_ns[rows])
            got_ns = np.where(self.is_launch[rows], start_ns[rows], got_ns)
            waited = got_ns > ready_ns[rows]
            found.append((rows[waited], holders[waited], got_ns[waited]))
        rows, holders, got_ns = map(np.concatenate, zip(*found, strict=True))
        return rows, holders, got_ns

    def _holders(self) -> tuple[Array, Array]:
        """Return, for each row, who held what it waited for last, and which Wait that was."""
        holders, held = np.full(len(self.kind), NONE, np.int32), np.zeros(len(self.kind), np.int8)
        start_ns = self.marks["start_ns"]
        rows, ring_holders, got_ns = self.ring_turns
        holders[rows], held[rows] = ring_holders, Wait.RING
        late = self.uses_dma & (start_ns > self.marks["ready_ns"])
        late[rows] &= start_ns[rows] > got_ns
        for line in self._lines(self.uses_dma, late, self.engine, start_ns, self.end_ns):
            places = np.flatnonzero(late[line[1:]])
            holders[line[places + 1]], held[line[places + 1]] = line[places], Wait.DMA_ENGINE
        launches, slotted_ns = self.ran & self.is_launch, self.state.blames["slotted_ns"]
        # A slot at time 0 is stamped just after it.
        late = launches & (slotted_ns > np.maximum(start_ns, 1e-9))
        for line in self._lines(launches, late, self._partition, slotted_ns):
            places = np.flatnonzero(late[line[1:]])
            rows = line[places + 1]
            holders[rows], held[rows] = self._slot_holders(line, places), Wait.SLOTS
        return holders, held

    def _slot_holders(self, line: Array, places: Array) -> Array:
        """Prefer a kernel that ended just then; otherwise some work-groups of a running one did."""
        got_ns = self.first_slot_ns(line[places + 1])
        by_end = np.argsort(self.end_ns[line], kind="stable")
        nearest = np.searchsorted(self.end_ns[line[by_end]], got_ns)
        ending = by_end[np.minimum(nearest, len(line) - 1)]
        ended = (self.end_ns[line[ending]] == got_ns) & (ending <= places)
        before = line[places]
        running = np.where(self.end_ns[before] >= got_ns, before, self._last_to_end(line)[places])
        return np.where(ended, line[ending], running)

    def _partition(self, rows: Array) -> Array:
        return np.asarray(self.program.kinds["partition"][self.kind[rows]])

    def _lines(
        self,
        users: Array,
        late: Array,
        port_of: Callable[[Array], Array],
        *times_ns: Array,
    ) -> list[Array]:
        """Return the users of each port in the order in which it served them, if any was late.

        That is by *times_ns*, then by their starts, and then first come, first served.
        """
        if not late.any():
            return []
        rows = np.flatnonzero(users)
        rows = rows[np.argsort(port_of(rows), kind="stable")]
        lines = np.split(rows, np.flatnonzero(np.diff(port_of(rows))) + 1)
        keys = (*times_ns, self.marks["start_ns"], self.marks["ready_ns"])[::-1]
        for line in lines:
            line[:] = line[np.lexsort([each[line] for each in keys])]
        return lines

    def _last_to_end(self, line: Array) -> Array:
        """Return, for each place in a line, which row up to there ends last."""
        end_ns = self.end_ns[line]
        is_latest = end_ns == np.maximum.accumulate(end_ns)
        return np.asarray(line[np.maximum.accumulate(np.arange(len(line)) * is_latest)])

    def replay(self, with_waits: bool) -> Any:
        program, state, rows = self.program, self.state, len(self.kind)
        tables: Any = (
            *(program.outline, program.scripts, program.steps, program.rows, program.kinds),
            *(state.costs, state.stamps, state.marks, state.blames),
            state.numbers["by_index"][0].copy(),
            self.trace.is_command.copy(),
            Clock.table(1),
            Links.filled(rows, NONE),
            Spell.table(SPELLS_PER_STEP * len(program.steps) * with_waits),
            np.zeros(WAITS * rows * with_waits, np.int64),
        )
        replay = Replay(*tables)
        self._call(replay_scripts, replay)
        return replay

    def walk(self, segments: int = 0) -> Any:
        """Walk the critical path, keeping its segments if their number is given."""
        tables: Any = (
            Walker.table(1),
            *self._holders(),
            self.trace.values("setup").copy(),
            np.zeros(len(Part), np.int64),
            Segment.table(segments),
        )
        walk = Walk(*tables)
        self._call(walk_back, self.replay(with_waits=False), walk)
        return walk

    def _call(self, function: Callable[..., None], *arguments: Any) -> None:
        if len(self.kind) > MOST_ROWS_INTERPRETED:
            _entry_point(function)(*arguments)
        else:
            function(*(each._make(map(_with_attributes, each)) for each in arguments))


def _with_attributes(table: Array) -> Array:
    return table.view((np.record, table.dtype)) if table.dtype.names else table
