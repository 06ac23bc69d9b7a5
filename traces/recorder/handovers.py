"""How threads and processes wait for each other, and so which of their time is their own work.

A thread that joins a worker sleeps for as long as the worker's commands run. As host time, that
would be the recording device's time on every device. So it becomes a wait for those commands.
Python's hooks say where threads start and join. Elsewhere that is inferred from who slept when.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wavecast.traces.recorder.declared import KINDS
from wavecast.traces.recorder.history import NONE, History, latest
from wavecast.traces.table.trace import Array

START, JOIN, CALLBACK = "thread start", "thread join", "callback"
MOST_WAKING_NS = 20_000_000
"""On a busy machine, it may take this long to wake a thread after a callback or a join."""
_WORKING = ("clEnqueue", "clFlush", "clFinish", "clWaitFor", "clGetEventInfo", "clSetUserEvent")


class Wait(NamedTuple):
    """A wait for *commands* that goes just before the call *row*, on its thread."""

    row: int
    name: str
    at_ns: int
    commands: list[int]


@dataclass(eq=False)
class _Thread:
    rows: Array
    first_ns: int
    last_ns: int
    last_working_row: int
    process: int
    system_id: int
    process_id: int
    parent_process_id: int
    is_drivers: bool
    """It was first seen in a callback."""
    waits_ns: Array
    awaited: Array
    """When each of its own waits ended, and a command that it was for."""
    inherited: list[Wait] = field(default_factory=list)
    heard_ns: dict["_Thread", int] = field(default_factory=dict)
    """By thread, the time up to which this one has followed its waits."""

    @property
    def is_main(self) -> bool:
        return self.system_id == self.process_id


class _Link(NamedTuple):
    """The call *row* came after all that *other* had waited for at *until_ns*."""

    row: int
    name: str
    other: _Thread
    until_ns: int


def host_work(history: History) -> tuple[Array, list[Wait]]:
    """Return the program's own work before each call, and the waits that threads imply."""
    busy_ns, asleep_ns = history.calls["busy_ns"].copy(), history.calls["asleep_ns"].copy()
    if len(history.thread_records) < 2:
        return busy_ns + asleep_ns, []
    threads = _Threads(history)
    starts, joins = list(threads.starts()), [*threads.python_joins(), *threads.inferred_joins()]
    waits = threads.follow([*starts, *joins]) + threads.callbacks()
    asleep_ns -= _time_in_driver(history, threads.gaps_from_ns)
    wakings = [(link.row, link.until_ns) for link in joins]
    wakings += [(wait.row, wait.at_ns) for wait in waits if wait.name == CALLBACK]
    for row, at_ns in wakings:
        asleep_ns[row] = min(asleep_ns[row], history.start_ns[row] - at_ns - MOST_WAKING_NS)
    work_ns = busy_ns + asleep_ns.clip(0)
    # A thread begins after its starter's work. A joiner sleeps through the rest of its worker's.
    for row, done_ns in threads.work_since_last_wait(work_ns, starts):
        work_ns[row] = max(work_ns[row], done_ns)
    own_ns = work_ns.copy()
    for row, done_ns in threads.work_since_last_wait(own_ns, joins):
        slept_ns = min(done_ns, history.calls["asleep_ns"][row])
        work_ns[row] = max(work_ns[row], own_ns[row] + slept_ns)
    return work_ns, sorted(waits)


def _time_in_driver(history: History, gaps_from_ns: Array) -> Array:
    """Return for how much of the gap before each call some other thread was in an OpenCL call."""
    starts_ns = history.start_ns
    reach_ns = np.maximum.accumulate(np.maximum(history.end_ns, starts_ns))
    covered_ns = np.minimum(reach_ns, np.append(starts_ns[1:], reach_ns[-1])) - starts_ns
    before_ns = np.cumsum(covered_ns) - covered_ns
    rows = np.searchsorted(starts_ns, gaps_from_ns, "right") - 1
    at_gap_ns = before_ns[rows] + np.minimum(gaps_from_ns - starts_ns[rows], covered_ns[rows])
    return np.asarray((before_ns - at_gap_ns).clip(0))


class _Threads:
    def __init__(self, history: History) -> None:
        self.history = history
        self.is_working = np.zeros(len(history), bool)
        self.is_working[history.rows(*_WORKING)] = True
        self.gaps_from_ns = history.start_ns.copy()
        waits, commands = history.awaited
        order = np.argsort(history.end_ns[waits], kind="stable")
        waits, commands = waits[order], commands[order]
        own_waits = _groups(history.threads[waits])
        self.all: dict[int, _Thread] = {}
        for identity, rows in _groups(history.threads).items():
            own = own_waits.get(identity, rows[:0])
            self.all[identity] = self._thread(rows, history.end_ns[waits[own]], commands[own])
        self.in_order = sorted(self.all.values(), key=lambda each: each.first_ns)
        self.by_system_id: dict[int, list[_Thread]] = defaultdict(list)
        for thread in self.in_order:
            self.by_system_id[thread.system_id].append(thread)

    def _thread(self, rows: Array, waits_ns: Array, awaited: Array) -> _Thread:
        history = self.history
        ends_ns = np.maximum(history.end_ns[rows], history.start_ns[rows])
        self.gaps_from_ns[rows[1:]] = np.minimum(ends_ns[:-1], history.start_ns[rows[1:]])
        process, system_id, process_id, parent_id = history.calls["numbers"][rows[0], :4].tolist()
        return _Thread(
            rows,
            first_ns=int(history.start_ns[rows[0]]),
            last_ns=int(ends_ns.max()),
            last_working_row=int(rows[self.is_working[rows]].max(initial=NONE)),
            process=process,
            system_id=system_id,
            process_id=process_id,
            parent_process_id=parent_id,
            is_drivers=KINDS["CALLBACK"] in history.kinds[rows[:2]],
            waits_ns=waits_ns,
            awaited=awaited,
        )

    def of(self, row: int) -> _Thread:
        return self.all[int(self.history.threads[row])]

    def _known_as(self, system_id: int, at_ns: int) -> _Thread | None:
        earlier = [each for each in self.by_system_id[system_id] if each.first_ns < at_ns]
        return earlier[-1] if earlier else None

    def _elder(self, thread: _Thread) -> _Thread | None:
        """Return the main thread of this one's process, or else of the parent process."""
        elder_id = thread.parent_process_id if thread.is_main else thread.process_id
        return self._known_as(elder_id, thread.first_ns)

    def _call_after(self, thread: _Thread, row: int) -> int | None:
        """Return the thread's first call after any call *row*, unless its work is over by then."""
        if row >= thread.last_working_row:
            return None
        return int(thread.rows[np.searchsorted(thread.rows, row, "right")])

    def _next_call(self, thread: _Thread, at_ns: int) -> int | None:
        """Return the call of the thread whose gap holds a time."""
        row = self._call_after(thread, int(np.searchsorted(self.history.start_ns, at_ns)) - 1)
        return row if row is not None and self.gaps_from_ns[row] <= at_ns else None

    @cached_property
    def _python_starts(self) -> dict[_Thread, int]:
        history, starts = self.history, {}
        for row in history.rows("THREAD_START").tolist():
            starter = self.of(row)
            for thread in self.by_system_id[int(history.calls["object"][row])]:
                if thread.process == starter.process and thread.last_ns >= self.gaps_from_ns[row]:
                    starts[thread] = row
                    break
        return starts

    def starts(self) -> Iterator[_Link]:
        """A thread follows the one that started it. A process also follows those that ended."""
        ended_before: dict[_Thread, set[_Thread]] = {}
        working = [each for each in self.in_order if each.last_working_row != NONE]
        for thread in self.in_order:
            row, first_ns = int(thread.rows[0]), thread.first_ns
            if thread in self._python_starts:
                start = self._python_starts[thread]
                at_ns = min(int(self.history.start_ns[start]), first_ns)
                yield _Link(row, START, self.of(start), at_ns)
                continue
            if not thread.is_drivers and (elder := self._elder(thread)):
                yield _Link(row, START, elder, first_ns)
            if thread.is_main:
                ended = ended_before[thread] = {each for each in working if each.last_ns < first_ns}
                last = max(ended & ended_before.keys(), key=lambda x: x.first_ns, default=None)
                for other in ended - (ended_before[last] if last else set()):
                    yield _Link(row, START, other, first_ns)

    def python_joins(self) -> Iterator[_Link]:
        history = self.history
        for row in history.rows("THREAD_JOIN").tolist():
            at_ns = int(history.start_ns[row])
            if other := self._known_as(int(history.calls["object"][row]), at_ns):
                yield _Link(row, JOIN, other, at_ns)
        given, taken = history.rows("RESULT_SET"), history.rows("RESULT_TAKEN")
        futures = [
            history.addresses(history.value("object", rows), rows) for rows in (given, taken)
        ]
        found = latest(futures[0], history.start_ns[given], futures[1], history.start_ns[taken])
        for row, giver in zip(taken[found >= 0], given[found[found >= 0]], strict=True):
            yield _Link(int(row), JOIN, self.of(giver), int(history.start_ns[giver]))

    def inferred_joins(self) -> Iterator[_Link]:
        """A thread is joined by its elder, if that slept when it ended or waited all its life."""
        for thread in self.in_order:
            if thread in self._python_starts or thread.is_drivers:
                continue
            elder = self._elder(thread)
            if elder and (row := self._next_call(elder, thread.last_ns)) is not None:
                slept = self.history.calls["asleep_ns"][row] > 0
                if slept or self.gaps_from_ns[row] < thread.first_ns:
                    yield _Link(row, JOIN, thread, thread.last_ns)

    def follow(self, links: list[_Link]) -> list[Wait]:
        """Return the waits that the links amount to, one for each call."""
        by_row, waits = defaultdict(list), []
        for link in links:
            by_row[link.row].append(link)
        for row in sorted(by_row):
            thread, name = self.of(row), by_row[row][0].name
            news = [pair for link in by_row[row] for pair in self._news(thread, link)]
            if not news:
                continue
            last_of_queue = {self.history.queues[each]: each for each in sorted(c for _, c in news)}
            at_ns = max(time_ns for time_ns, _ in news)
            at_ns = at_ns if name == START else max(at_ns, int(self.gaps_from_ns[row]))
            wait = Wait(row, name, at_ns, sorted(last_of_queue.values()))
            thread.inherited.append(wait)
            if name != START or thread.last_working_row != NONE:
                waits.append(wait)
        return waits

    def _news(self, thread: _Thread, link: _Link) -> list[tuple[int, int]]:
        """Return the other's waits that *thread* has yet to follow, as (end, command)."""
        other = link.other
        # What a worker knew from the start, it knew from the thread that joins it.
        since_ns = thread.heard_ns.get(other, other.first_ns if link.name == JOIN else 0)
        if other is thread or link.until_ns <= since_ns:
            return []
        thread.heard_ns[other] = link.until_ns
        new = slice(*np.searchsorted(other.waits_ns, [since_ns, link.until_ns], "right"))
        waits_ns, commands = other.waits_ns[new][::-1], other.awaited[new][::-1]
        last = np.unique(self.history.queues[commands], return_index=True)[1]
        news = list(zip(waits_ns[last].tolist(), commands[last].tolist(), strict=True))
        for wait in reversed(other.inherited):
            if wait.at_ns <= since_ns:
                break
            if wait.at_ns <= link.until_ns:
                news += [(wait.at_ns, command) for command in wait.commands]
        return news

    def callbacks(self) -> list[Wait]:
        """A callback's command is awaited by the calls made in it, and by a setter that slept.

        A thread that sleeps for one callback waits for the others too, even if they come at once.
        """
        history, fired = self.history, self.history.rows("CALLBACK")
        fired = fired[history.value("flags", fired) != 0]
        setters = history.at_numbers(history.value("object", fired))
        on_queue = (setters != NONE) & (history.queues[history.named_events[setters]] != NONE)
        slept_for, at_once, inside = [], [], []
        for row, setter in zip(fired[on_queue].tolist(), setters[on_queue].tolist(), strict=True):
            thread, at_ns = self.of(setter), int(history.end_ns[row])
            commands = [int(history.named_events[setter])]
            woken, after = self._next_call(thread, at_ns), self._call_after(thread, row)
            if woken is not None and history.calls["asleep_ns"][woken] > 0:
                slept_for.append(Wait(woken, CALLBACK, at_ns, commands))
            elif after is not None and self._call_after(thread, setter) in (row, after):
                at_once.append(Wait(after, CALLBACK, int(self.gaps_from_ns[after]), commands))
            first = self._call_after(self.of(row), row) if self.of(row).is_drivers else None
            if first is not None and history.kinds[first] != KINDS["CALLBACK"]:
                inside.append(Wait(first, CALLBACK, at_ns, commands))
        sleepers = {self.of(wait.row) for wait in slept_for}
        waits: dict[int, Wait] = {}
        for wait in [*slept_for, *(w for w in at_once if self.of(w.row) in sleepers), *inside]:
            earlier = waits[wait.row].commands if wait.row in waits else []
            waits[wait.row] = wait._replace(commands=[*earlier, *wait.commands])
        return list(waits.values())

    def work_since_last_wait(self, work_ns: Array, links: list[_Link]) -> Iterator[tuple[int, int]]:
        """Yield each link's call, and the work that the other thread did after its last wait."""
        curves: dict[_Thread, tuple[Array, Array]] = {}
        for row, _, other, until_ns in links:
            if other not in curves:
                rows, total_ns = other.rows, np.cumsum(work_ns[other.rows])
                times_ns = np.stack([self.gaps_from_ns[rows], self.history.start_ns[rows]], 1)
                done_ns = np.stack([total_ns - work_ns[rows], total_ns], 1)
                curves[other] = (times_ns.ravel().astype(float), done_ns.ravel().astype(float))
            inherited_ns = (wait.at_ns for wait in reversed(other.inherited))
            followed_ns = next((at_ns for at_ns in inherited_ns if at_ns <= until_ns), 0)
            own_ns = other.waits_ns[: np.searchsorted(other.waits_ns, until_ns, "right")][-1:]
            since_ns = max([followed_ns, *own_ns])
            before_ns, after_ns = np.interp([since_ns, until_ns], *curves[other], left=0)
            yield row, int(after_ns - before_ns)


def _groups(keys: Array) -> dict[int, Array]:
    """Return the positions of each key."""
    order = np.argsort(keys, kind="stable")
    distinct, firsts = np.unique(keys[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, firsts[1:]), strict=False))
