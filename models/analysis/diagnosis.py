"""Why a program did not run to its end."""

from functools import cached_property

import numpy as np

from wavecast.models.compiled.records import NONE
from wavecast.models.engine.cpu import Run, Simulation
from wavecast.models.engine.residency import spinning
from wavecast.models.engine.state import Verdict
from wavecast.models.lowering.program import MILESTONES, Action, Milestone
from wavecast.traces.table.ops import LAST_LAUNCH, LAST_TRANSFER, Op
from wavecast.traces.table.trace import Trace

MOST_LINKS_SHOWN = 12


def reason(trace: Trace, simulation: Simulation, run: Run) -> str | None:
    """Return the reason for a status other than `ok`."""
    verdict = Verdict(run.summary["verdict"])
    if verdict == Verdict.OK:
        return None
    if verdict == Verdict.INCOMPLETE:
        return _Standstill(trace, simulation, run).left_over()
    if verdict == Verdict.DEADLOCK:
        return _Standstill(trace, simulation, run).cycle()
    return refusal(trace, simulation, verdict, int(run.summary["culprit"]))


def refusal(trace: Trace, simulation: Simulation, verdict: Verdict, kind: int) -> str:
    """Return why the device refuses the program, in words that hold for any value of its limits."""
    outline = simulation.program.outline[0]
    if verdict == Verdict.TOO_MANY_QUEUES:
        return (
            f"{outline['own_queues']} queues are more than the driver allows (runtime.max_queues)"
        )
    if verdict == Verdict.TOO_MANY_PARTITIONS:
        return f"{len(simulation.program.partitions)} partitions are more than there are CUs"
    if verdict == Verdict.OUT_OF_RANGE:
        return "the times are out of range: past 285 years, or too far apart to add up"
    if kind == NONE:
        size = f"{outline['footprint_bytes']:,.0f} bytes"
        return f"buffers of {size} are in use at once, past the global memory (device.memory_bytes)"
    facts = simulation.program.kinds[kind]
    causes = {
        Verdict.GROUP_TOO_LARGE: f"has work-groups of {facts['group_size']:,.0f} items, more than "
        "the device allows (device.max_group_size)",
        Verdict.TOO_MUCH_LDS: f"needs {facts['lds_bytes']:,.0f} bytes of local memory, more than "
        "a work-group may have (device.max_lds_bytes)",
        Verdict.TOO_MANY_REGISTERS: "needs more registers than a compute unit has for one "
        "work-group (device.vgprs_per_simd, device.sgprs_per_simd)",
        Verdict.TOO_MUCH_MEMORY: f"moves {facts['bytes']:,.0f} bytes, more than the global memory "
        "(device.memory_bytes)",
        Verdict.NO_DOUBLES: "uses double precision, which the device lacks (device.f64_rate)",
        Verdict.NO_DEVICE_ENQUEUE: "is launched by a kernel, which needs OpenCL 2.0's device-side "
        "enqueue; the device lacks it (device.device_enqueue)",
        Verdict.NO_SVM: "uses shared virtual memory, which the device lacks (device.svm)",
        Verdict.NO_SVM_ATOMICS: "uses SVM atomics, which the device lacks (device.svm_atomics)",
        Verdict.NO_GDS_COUNTERS: "uses GDS counters, which the device lacks (device.gds_counters)",
    }
    row = int((simulation.program.rows["kind"] == kind).argmax())
    return f"{trace.label(row)} {causes[verdict]}"


class _Standstill:
    """The engine's last state, read as who waits for whom."""

    def __init__(self, trace: Trace, simulation: Simulation, run: Run) -> None:
        self.trace, self.program, self.state = trace, simulation.program, run.state
        self.reached = run.stamps >= 0
        self.queues = int(self.program.outline[0]["queues"])
        self.first_lane = self.queues + int(self.program.outline[0]["threads"])

    def left_over(self) -> str:
        rows = np.flatnonzero(self.trace.is_command & ~self.reached[:, Milestone.ENDED])
        # An unmap or a marker that is merely left over is not what went wrong.
        first = rows[np.argmax(self.trace.ops[rows] < Op.UNMAP)]
        count = "1 command never runs" if len(rows) == 1 else f"{len(rows):,} commands never run"
        return f"{count}: {self._chain(int(first))}"

    def cycle(self) -> str:
        running = (self.state.marks["start_ns"] >= 0) & ~self.reached[:, Milestone.ENDED]
        return self._chain(
            min(self._blocked_calls) if self._blocked_calls else int(running.argmax())
        )

    def _chain(self, row: int) -> str:
        links: dict[int, str] = {}
        while row != NONE and row not in links:
            cause, following = self._cause(row)
            target = "" if following == NONE else f" {self.trace.label(following)}"
            links[row] = f"{self.trace.label(row)} {cause}{target}"
            row = following
        shown = list(links.values())
        if len(shown) > MOST_LINKS_SHOWN:
            shown[6:-5] = [f"and so on through {len(shown) - 11:,} more"]
        return "; ".join(shown)

    def _cause(self, row: int) -> tuple[str, int]:
        """Return why *row* stands still, and the row that it waits for, if any."""
        if not self.reached[row, Milestone.CALLED]:
            threads = self.trace.values("thread")
            blocked = (call for call in self._blocked_calls if threads[call] == threads[row])
            return "is not called until the thread returns from", next(blocked)
        if row in self._blocked_calls and not self.trace.is_command[row]:
            return "waits for", self._awaited(self._blocked_calls[row])
        if self.trace.values("user_event")[row]:
            return self._setter(row)
        if self.reached[row, Milestone.ENDED]:
            return "waits for", self._awaited(self._blocked_calls[row])
        if not (self.reached[row, Milestone.SUBMITTED] or self.trace.values("from_device")[row]):
            queue = int(self.program.rows[row]["queue"])
            if self.state.actors[queue]["step"] == NONE:
                return f"is never submitted, since nothing flushes queue {queue} after it", NONE
            return "is not submitted until", self._awaited(queue)
        return self._held_on_device(row)

    def _setter(self, row: int) -> tuple[str, int]:
        sets = self.trace.known("signals") & (self.trace.values("signals") == self.trace.ids[row])
        if not sets.any():
            return "is a user event that nothing sets", NONE
        return "is a user event, set by", int(sets.argmax())

    def _held_on_device(self, row: int) -> tuple[str, int]:
        marks = self.state.marks
        if marks["ready_ns"][row] >= 0:
            holder = int(self.state.kernels[self.state.chip[0]["first_waiting"]]["row"])
            if holder != row:
                return "waits for the slots or the ring of", holder
            return spinning(self.program, self.state, row), NONE
        if row in self._lane_heads:
            return "waits for", self._awaited(self._lane_heads[row])
        lanes = np.digitize(self.trace.ops, [LAST_LAUNCH, LAST_TRANSFER], right=True)
        queues = self.program.rows["queue"]
        same_lane = self.trace.is_command & (queues == queues[row]) & (lanes == lanes[row])
        return "follows", int((same_lane & ~self.reached[:, Milestone.ENDED]).argmax())

    def _awaited(self, actor: int) -> int:
        stamp = self.program.steps[self.state.actors[actor]["step"]]["stamp"]
        row, milestone = divmod(int(stamp), MILESTONES)
        if milestone == Milestone.FLUSHED:
            return self._flusher(row)
        if milestone == Milestone.RETIRED:
            return int(self.state.workers[self.program.rows[row]["queue"]]["unretired"])
        return row

    def _flusher(self, batch_end: int) -> int:
        """Return the first row that waits for the batch, and would submit it if it got that far."""
        owners, events = self.trace.waits.owners(), self.trace.waits.items
        queues = self.program.rows["queue"]
        waits = (queues[events] == queues[batch_end]) & self.trace.is_command[events]
        return int(owners[waits & (owners > batch_end)][0])

    @cached_property
    def _blocked_calls(self) -> dict[int, int]:
        return self._next_rows(range(self.queues, self.first_lane))

    @cached_property
    def _lane_heads(self) -> dict[int, int]:
        return self._next_rows(range(self.first_lane, len(self.program.scripts)))

    def _next_rows(self, actors: range) -> dict[int, int]:
        """Map the row of each blocked actor's next action to that actor."""
        rows = {}
        for actor in actors:
            step = self.state.actors[actor]["step"]
            passed_over = (Action.NOTHING, Action.FLUSH)
            while step != NONE and self.program.steps[step]["action"] in passed_over:
                step = self.program.steps[step]["next"]
            if step != NONE:
                rows[int(self.program.steps[step]["row"])] = actor
        return rows
