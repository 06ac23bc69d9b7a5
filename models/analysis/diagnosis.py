"""Why a program did not run to its end."""

import numpy as np

from wavecast.models.analysis.spinning import why_it_hangs
from wavecast.models.compiled.records import NONE
from wavecast.models.engine.cpu import Simulation
from wavecast.models.engine.result import Result
from wavecast.models.engine.state import Verdict
from wavecast.traces.table.ops import Op
from wavecast.traces.table.trace import Trace

MOST_LINKS_SHOWN = 12


def reason(trace: Trace, simulation: Simulation, result: Result) -> str | None:
    """Return the reason for a status other than `ok`."""
    if result.verdict == Verdict.OK:
        return None
    if result.verdict == Verdict.INCOMPLETE:
        return _Waits(trace, simulation, result).left_over()
    if result.verdict == Verdict.DEADLOCK:
        return _Waits(trace, simulation, result).cycle()
    return refusal(trace, simulation, result.verdict, int(result.summaries["culprit"][0]))


def refusal(trace: Trace, simulation: Simulation, verdict: Verdict, kind: int) -> str:
    """Return why the device refuses the program, in words that hold for any value of its limits."""
    outline = np.asarray(simulation.program.outline)[0]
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
    facts = np.asarray(simulation.program.kinds)[kind]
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


class _Waits:
    """A run that can go no further, read as a chain of who waits for whom."""

    def __init__(self, trace: Trace, simulation: Simulation, result: Result) -> None:
        self.trace, self.rows, self.result = trace, simulation.program.rows, result
        self.times, self.blocked = result.times, result.standstill
        self.unended = self.times.end_ns < 0

    def left_over(self) -> str:
        rows = np.flatnonzero(self.trace.is_command & self.unended)
        # An unmap or a marker that is merely left over is not what went wrong.
        first = rows[np.argmax(self.trace.ops[rows] < Op.UNMAP)]
        count = "1 command never runs" if len(rows) == 1 else f"{len(rows):,} commands never run"
        return f"{count}: {self._chain(int(first))}"

    def cycle(self) -> str:
        running = (self.times.start_ns >= 0) & self.unended
        return self._chain(min(self.blocked.calls, default=int(running.argmax())))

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
        calls = self.blocked.calls
        if self.times.queued_ns[row] < 0:
            threads = self.trace.values("thread")
            blocked = (call for call in calls if threads[call] == threads[row])
            return "is not called until the thread returns from", next(blocked)
        if row in calls and not (self.trace.is_command[row] and self.unended[row]):
            return "waits for", calls[row]
        if self.trace.values("user_event")[row]:
            return self._setter(row)
        if self.times.submitted_ns[row] >= 0 or self.trace.values("from_device")[row]:
            return self._held_on_device(row)
        if (queue := int(self.rows["queue"][row])) in self.blocked.workers:
            return "is not submitted until", self.blocked.workers[queue]
        return f"is never submitted, since nothing flushes queue {queue} after it", NONE

    def _setter(self, row: int) -> tuple[str, int]:
        sets = self.trace.known("signals") & (self.trace.values("signals") == self.trace.ids[row])
        if not sets.any():
            return "is a user event that nothing sets", NONE
        return "is a user event, set by", int(sets.argmax())

    def _held_on_device(self, row: int) -> tuple[str, int]:
        if row == self.blocked.slot_holder:
            return why_it_hangs(self.result.spinner(row)), NONE
        if self.times.ready_ns[row] >= 0:
            return "waits for the slots or the ring of", self.blocked.slot_holder
        if row in self.blocked.commands:
            return "waits for", self.blocked.commands[row]
        dispatchers = self.rows["dispatcher"]
        return "follows", int(((dispatchers == dispatchers[row]) & self.unended).argmax())
