"""What one run of the engine gives. Nothing outside the engine reads its state but through this."""

from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wavecast.models.compiled.compiler import EntryPoint, with_attributes
from wavecast.models.engine import summaries
from wavecast.models.engine.critical_path import Activity, Segment, Walk, Walker, walk_back
from wavecast.models.engine.limits import Limits, note_limits
from wavecast.models.engine.residency import Spinner, spinner
from wavecast.models.engine.standstill import Standstill, standstill_of
from wavecast.models.engine.state import UNREACHED, Cost, State, Verdict, Wait
from wavecast.models.lowering.program import (
    FEW_ROWS,
    MILESTONES,
    Milestone,
    Program,
    are_quick_to_cost,
)
from wavecast.traces.table.ops import LAST_LAUNCH
from wavecast.traces.table.trace import Array

SHARED_RESOURCES = ("slots", "alu", "dram", "atomics", "link")

_walk_back = EntryPoint(walk_back)
_note_limits = EntryPoint(note_limits)


class Detail(IntEnum):
    """How much a run records. Each level includes those before it."""

    SUMMARY = 0
    TIMES = 1
    CAUSES = 2
    """What released each row, which gives the critical path."""
    DELAYS = 3
    """Why each command waited, and what slowed it."""


class Times(NamedTuple):
    """For each row, in nanoseconds from the first call. Negative where it did not get so far."""

    call_start_ns: Array
    call_end_ns: Array
    queued_ns: Array
    recorded_ns: Array
    """The queue's worker has added the command to its batch."""
    submitted_ns: Array
    ready_ns: Array
    """It waits for nothing more but a ring, a DMA engine or slots."""
    start_ns: Array
    end_ns: Array


def times_of(marks: Array, stamps: Array) -> Times:
    """Return one point's times or, if the tables have a row for each point, all of theirs."""
    stamps = stamps[..., : marks.shape[-1] * MILESTONES].reshape(*marks.shape, MILESTONES)
    return Times(
        queued_ns=stamps[..., Milestone.CALLED],
        submitted_ns=stamps[..., Milestone.SUBMITTED],
        end_ns=stamps[..., Milestone.ENDED],
        **{name: marks[name] for name in marks.dtype.names or ()},
    )


def rounded(times_ns: Array) -> Array:
    return np.asarray((times_ns + 0.5).astype(np.int64))


class Result:
    """One point's status and times and, as far as its Detail goes, their causes."""

    def __init__(self, program: Program, state: State, detail: Detail) -> None:
        self._program, self._state, self.detail = program, state, detail
        self.summaries = np.asarray(state.summary)
        """This point as a batch of one."""
        self.verdict = Verdict(self.summaries["verdict"][0])
        self.status = summaries.STATUSES[int(summaries.status_codes(self.summaries)[0])]
        ends = summaries.has_makespan(self.summaries)[0]
        self.makespan_ns = int(self.summaries["makespan_ns"][0] + 0.5) if ends else None

    @property
    def has_times(self) -> bool:
        """False if the device refused the program, or its times went out of range."""
        return self.verdict <= Verdict.DEADLOCK

    @cached_property
    def times(self) -> Times:
        marks = self._state.marks
        if not self.has_times:
            return Times(*[np.full(len(marks), UNREACHED)] * len(Times._fields))
        if self.verdict == Verdict.DEADLOCK:
            marks["call_end_ns"][list(self.standstill.calls)] = UNREACHED
        return times_of(np.asarray(marks), np.asarray(self._state.stamps))

    @cached_property
    def ran(self) -> Array:
        """Which rows started and ended."""
        return np.asarray((self.times.start_ns >= 0) & (self.times.end_ns >= 0))

    @property
    def solo_ns(self) -> Array:
        """Each row's time alone on this point's device."""
        return self._cost("solo_ns")

    @property
    def call_ns(self) -> Array:
        """What the runtime takes for each row's call, where the trace does not say."""
        return self._cost("call_ns")

    @property
    def uses_dma(self) -> Array:
        return self._cost("uses_dma")

    @property
    def holds_worker(self) -> Array:
        return self._cost("holds_worker")

    @property
    def busy_ns(self) -> dict[str, float]:
        """How long each resource of the device needs for all its work."""
        costs, summary = self._state.costs, self.summaries[0]
        counts = np.bincount(self._program.rows["kind"][self.ran], minlength=len(costs))
        groups = counts * costs["groups"]
        dma_ns = (counts * costs["solo_ns"])[costs["uses_dma"]].sum()
        return {
            **{name: summary[f"{name}_ns"] for name in ("alu", "dram", "upload", "download")},
            "atomics": float(max(groups @ costs["atomic_ns"], groups @ costs["gds_ns"])),
            "bus": float(groups @ costs["bus_ns"]),
            "dma": dma_ns / self._state.numbers["dma_engines"][0],
        }

    @cached_property
    def standstill(self) -> Standstill:
        return standstill_of(self._program, self._state)

    def spinner(self, row: int) -> Spinner:
        """Describe a kernel whose work-groups wait for each other."""
        index = self._program.rows["kind"][[row]]
        tables = self._program.kinds[index], self._state.costs[index], self._state.numbers
        kinds, costs, numbers = map(with_attributes, tables)
        return spinner(kinds, costs, numbers[0], int(self._partition_cus[kinds[0].partition]))

    def limits(self, rows: Array, spread: float) -> Array:
        """Return the Limits of the kernels in *rows*. Durations' ranges have this *spread*."""
        kinds, limits = (
            self._program.kinds[self._program.rows["kind"][rows]],
            Limits.table(len(rows)),
        )
        numbers = np.array(self._state.numbers)
        numbers["spread"] = spread
        _note_limits.if_small(are_quick_to_cost(kinds))(kinds, limits, Cost.table(1), numbers)
        return limits

    # These need Detail.CAUSES:

    @property
    def queues_took_turns(self) -> bool:
        """Whether some command waited for a ring that another queue had."""
        return bool(self._state.loop["queues_took_turns"][0])

    def running_from_ns(self, rows: Array) -> Array:
        """Return when each of *rows* got its first slot or, if it is no launch, started."""
        slotted_ns = self._state.causes["slotted_ns"][rows]
        return np.where(slotted_ns >= 0, slotted_ns, self.times.start_ns[rows])

    def critical_totals_ns(self, is_setup: Array) -> dict[Activity, int]:
        totals_ns = np.asarray(self._walk(is_setup, 0).totals_ns).tolist()
        return dict(zip(Activity, totals_ns, strict=True))

    def critical_segments(self, is_setup: Array) -> Array:
        """Return the Segments of the critical path, from time 0 on."""
        count = int(self._walk(is_setup, 0).walker["segments"][0])
        return np.asarray(self._walk(is_setup, count).segments)[::-1]

    # These need Detail.DELAYS:

    def waits_ns(self, rows: Array) -> dict[Wait, Array]:
        """Split the time from the enqueue of each of *rows* until it runs by its causes."""
        times, delays = self.times, self._state.delays
        queued_ns, ready_ns = rounded(times.queued_ns[rows]), rounded(times.ready_ns[rows])
        # A child kernel does not go through the worker.
        by_host = ~self._kind("from_device")[rows]
        submitted_ns = np.where(by_host, rounded(times.submitted_ns[rows]), queued_ns)
        launched_ns = np.where(by_host, rounded(delays["launched_ns"][rows]), queued_ns)
        in_worker = self._logged_ns(self._program.rows["queue"][rows], queued_ns, submitted_ns)
        # A dispatcher turns to a command only once the one before it is ready.
        turn_ns = np.maximum(launched_ns, rounded(self._previous_ready_ns()[rows]))
        dispatchers = self._program.rows["dispatcher"][rows]
        in_dispatcher = self._logged_ns(dispatchers, turn_ns, np.maximum(turn_ns, ready_ns))
        waits = {cause: in_worker[cause] + in_dispatcher[cause] for cause in in_worker}
        waits[Wait.DRIVER] += launched_ns - submitted_ns
        waits[Wait.QUEUE_ORDER] += turn_ns - launched_ns
        admitted_ns = np.maximum(rounded(delays["admitted_ns"][rows]), ready_ns)
        last_ns = rounded(self.running_from_ns(rows)) - admitted_ns
        is_launch = self._kind("op")[rows] <= LAST_LAUNCH
        return waits | {
            Wait.RING: waits[Wait.RING] + admitted_ns - ready_ns,
            Wait.DMA_ENGINE: last_ns * ~is_launch,
            Wait.SLOTS: last_ns * is_launch,
        }

    def contention_weights(self, rows: Array) -> Array:
        """Return, for each of SHARED_RESOURCES, a weight for how much it slowed each of *rows*."""
        weights = [self._state.delays[f"{name}_ns"][rows] for name in SHARED_RESOURCES]
        # A launch also loses the CUs outside its partition.
        own_cus = self._partition_cus[self._kind("partition")[rows]]
        wanted_cus = np.minimum(self._cost("groups")[rows], self._partition_cus.sum())
        weights[0] = weights[0] + self.solo_ns[rows] * np.maximum(wanted_cus / own_cus - 1, 0)
        return np.array(weights, float)

    def _previous_ready_ns(self) -> Array:
        dispatchers = self._program.rows["dispatcher"]
        order, ready_ns = np.argsort(dispatchers, kind="stable"), np.zeros(len(dispatchers))
        ready_ns[order[1:]] = self.times.ready_ns[order[:-1]] * (np.diff(dispatchers[order]) == 0)
        return ready_ns

    def _logged_ns(self, actors: Array, from_ns: Array, until_ns: Array) -> dict[Wait, Array]:
        """Return how long each of *actors* was held by each cause between two times."""
        log = np.asarray(self._state.log)[: self._state.loop["log_entries"][0] + 1]
        log["actor"][-1] = len(self._state.actors)
        log = log[np.argsort(log["actor"], kind="stable")]
        starts_ns, ends_ns = rounded(log["start_ns"]), rounded(log["end_ns"])
        # Complex numbers sort by their real part and then by the other: here, by actor and time.
        times_ns = np.array([from_ns, until_ns])
        places = np.searchsorted(log["actor"] + 1j * ends_ns, actors + 1j * times_ns)
        within_ns = (times_ns - starts_ns[places]) * (log["actor"][places] == actors)
        held = {}
        for cause in (Wait.NOT_FLUSHED, Wait.QUEUE_ORDER, Wait.EVENT, Wait.DRIVER, Wait.RING):
            lengths_ns = (ends_ns - starts_ns) * (log["cause"] == cause)
            before_ns = np.cumsum(lengths_ns) - lengths_ns
            so_far_ns = before_ns[places] + within_ns * (log["cause"][places] == cause)
            held[cause] = so_far_ns[1] - so_far_ns[0]
        return held

    def _walk(self, is_setup: Array, segments: int) -> Walk:
        totals_ns = np.zeros(len(Activity), np.int64)
        walk = Walk(Walker.table(1), is_setup.copy(), totals_ns, Segment.table(segments))
        _walk_back.if_small(len(is_setup) <= FEW_ROWS)(self._program, self._state, walk)
        return walk

    @property
    def _partition_cus(self) -> Array:
        zones = np.asarray(self._state.zones)[: self._state.chip["zones"][0]]
        return np.bincount(zones["partition"], zones["cus"])

    def _cost(self, name: str) -> Array:
        return np.asarray(self._state.costs[name][self._program.rows["kind"]])

    def _kind(self, name: str) -> Array:
        return np.asarray(self._program.kinds[name][self._program.rows["kind"]])
