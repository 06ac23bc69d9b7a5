"""Making a program's calls on a device, and timing them."""

import gc
import threading
from collections import defaultdict
from time import perf_counter_ns, sleep
from typing import Any, NamedTuple

import numpy as np

from wavecast.live.commands import Commands
from wavecast.live.rig import Enqueue, Rig
from wavecast.traces.table import masks
from wavecast.traces.table.ops import OP_NAMES, Op
from wavecast.traces.table.schema import CALL_TIMES, DEVICE_TIMES
from wavecast.traces.table.trace import Array, Trace, where_known

SLEEP_SLACK_NS = 200_000
"""How late a sleeping thread may wake."""


class PlayedCall(NamedTuple):
    row: int
    op: str
    queue: Any
    enqueue: Enqueue | None
    waits: list[int]
    """Rows whose events it waits for."""
    flushes: list[Any]
    after: list[int]
    """Rows of other threads that must have been called first."""
    lead_ns: int
    busy_ns: int
    blocks: bool
    sets: list[int]
    """Rows whose user events it completes."""


class Player:
    def __init__(self, rig: Rig, program: Trace, commands: Commands) -> None:
        self.rig, self.program, self.commands = rig, program, commands
        numbers, implicit = program.values("queue"), program.values("implicit")
        # An implicit transfer is outside the program's queues, so it gets one of its own.
        numbers = np.where(implicit, numbers.max() + 1, numbers)
        loose = set(numbers[masks.is_out_of_order(program) & ~implicit].tolist())
        self.queues = [rig.queue(number, number in loose) for number in range(numbers.max() + 1)]
        self.user_rows = set(np.flatnonzero(program.values("user_event")).tolist())
        self.scripts = self._scripts(numbers.tolist())

    def run(self) -> Trace:
        """Run the program once, and return it with the run's timeline."""
        self.commands.map_ahead()
        run = _Playback(self)
        collects = gc.isenabled()
        gc.disable()
        try:
            run.play()
        finally:
            # Nothing may be left waiting, or releasing its event would hang.
            run.release_waiters()
            if collects:
                gc.enable()
            for submit in ("flush", "finish"):
                for queue in self.queues:
                    getattr(queue, submit)()
            self.commands.unmap_rest()
        return self._timed(np.array(run.call_times), run.events)

    def _scripts(self, queues: list[int]) -> list[list[PlayedCall]]:
        program, scripts = self.program, defaultdict(list)
        threads = program.thread_numbers.tolist()
        leads, solos = (program.values(name).tolist() for name in ("lead_ns", "solo_ns"))
        blocks = program.values("blocking") | program.values("implicit")
        signals = program.rows_of(program.column("signals")).tolist()
        offsets, items = program.waits
        waits = [items[offsets[row] : offsets[row + 1]].tolist() for row in range(len(program))]
        for row, targets in enumerate(waits):
            # Another thread's host work becomes a user event. This thread's has already ended.
            hosts = {each for each in targets if program.ops[each] == Op.HOST}
            self.user_rows |= {each for each in hosts if threads[each] != threads[row]}
            waits[row] = [each for each in targets if each not in hosts or each in self.user_rows]
        last_in_queue: dict[int, int] = {}
        for row, code in enumerate(program.ops):
            op, enqueue = OP_NAMES[code], self.commands.enqueues.get(row)
            earlier: list[int | None] = [each for each in waits[row] if program.is_command[each]]
            flushes = [row, *earlier] if op == "flush" else []
            if enqueue or op in ("flush", "finish"):
                earlier.append(last_in_queue.get(queues[row]))
            if enqueue:
                last_in_queue[queues[row]] = row
            if op == "unmap":
                earlier.append(self.commands.mappings[row].map_row)
            call = PlayedCall(
                row=row,
                op=op,
                queue=self.queues[queues[row]],
                enqueue=enqueue,
                waits=waits[row],
                flushes=[self.queues[queues[each]] for each in flushes if each is not None],
                after=[e for e in earlier if e is not None and threads[e] != threads[row]],
                lead_ns=leads[row],
                busy_ns=solos[row] if op == "host" else 0,
                blocks=bool(blocks[row]),
                sets=[
                    each for each in (row, signals[row]) if op == "host" and each in self.user_rows
                ],
            )
            scripts[threads[row]].append(call)
        return list(scripts.values())

    def _timed(self, calls: Array, events: list[Any]) -> Trace:
        calls = calls - calls[:, 0].min()
        stamps = np.zeros((len(calls), len(DEVICE_TIMES)), np.int64)
        for row in self.commands.enqueues:
            profile = events[row].profile
            stamps[row] = profile.queued, profile.submit, profile.start, profile.end
        # Some drivers leave a marker's times at 0.
        known = stamps.all(axis=1) & (stamps[:, 2] <= stamps[:, 3])
        if known.any():
            # A command is queued during its call, which bounds the offset between the clocks.
            margins = calls[known] - stamps[known, :1]
            stamps += (int(margins[:, 0].max()) + int(margins[:, 1].min())) // 2
        return self.program.with_columns(
            lead_ns=None,
            call_ns=None,
            **dict(zip(CALL_TIMES, calls.T, strict=True)),
            **{name: where_known(stamps[:, at], known) for at, name in enumerate(DEVICE_TIMES)},
        )


class _Playback:
    """The state of one run."""

    def __init__(self, player: Player) -> None:
        self.cl, self.scripts, rows = player.rig.cl, player.scripts, len(player.program)
        self.unset = {row: self.cl.UserEvent(player.rig.context) for row in player.user_rows}
        self.events = [self.unset.get(row) for row in range(rows)]
        awaited = (row for script in self.scripts for call in script for row in call.after)
        self.called = {row: threading.Event() for row in awaited}
        self.call_times = [(0, 0)] * rows
        self.errors: list[Exception] = []

    def play(self) -> None:
        first, *others = self.scripts
        start = threading.Barrier(len(self.scripts))
        threads = [
            threading.Thread(target=self._play, args=(script, start), daemon=True)
            for script in others
        ]
        for thread in threads:
            thread.start()
        self._play(first, start)
        for thread in threads:
            thread.join()
        if self.errors:
            raise self.errors[0]

    def release_waiters(self) -> None:
        for row in list(self.unset):
            self._set(row)
        for flag in self.called.values():
            flag.set()

    def _set(self, row: int) -> None:
        if (event := self.unset.pop(row, None)) is not None:
            event.set_status(self.cl.command_execution_status.COMPLETE)

    def _play(self, script: list[PlayedCall], start: threading.Barrier) -> None:
        start.wait()
        end_ns = perf_counter_ns()
        try:
            for call in script:
                if call.lead_ns:
                    self._pass_time(end_ns + call.lead_ns)
                for row in call.after:
                    self.called[row].wait()
                start_ns = perf_counter_ns()
                self._make(call)
                end_ns = perf_counter_ns()
                self.call_times[call.row] = start_ns, end_ns
        except Exception as error:
            self.errors.append(error)
            self.release_waiters()

    def _make(self, call: PlayedCall) -> None:
        waits = [self.events[row] for row in call.waits] if call.waits else None
        if call.enqueue:
            event = self.events[call.row] = call.enqueue(call.queue, waits)
            if call.row in self.called:
                self.called[call.row].set()
            if call.blocks:
                event.wait()
        elif call.op == "flush":
            for queue in call.flushes:
                queue.flush()
        elif call.op != "marker":
            self._hold_host(call, waits)

    def _hold_host(self, call: PlayedCall, waits: list[Any] | None) -> None:
        if waits:
            self.cl.wait_for_events(waits)
        if call.op == "finish":
            call.queue.finish()
        elif call.op == "host":
            self._pass_time(perf_counter_ns() + call.busy_ns)
            for row in call.sets:
                self._set(row)

    def _pass_time(self, until_ns: int) -> None:
        # Spinning holds the GIL, which would stop the program's other threads.
        if len(self.scripts) > 1 and (nap_ns := until_ns - perf_counter_ns() - SLEEP_SLACK_NS) > 0:
            sleep(nap_ns / 1e9)
        while perf_counter_ns() < until_ns:
            pass
