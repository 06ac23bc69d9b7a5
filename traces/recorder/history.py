"""A journal's calls in the order of time, with handles resolved to the calls that made them."""

from functools import cached_property

import numpy as np

from wavecast.traces.recorder.declared import KINDS, MARKS, PLACES
from wavecast.traces.recorder.records import Records
from wavecast.traces.table.trace import Array, Lists

NONE = -1
FAILED = 0
"""The kind of a call that returned an error. Only the work before it counts."""
_ADDRESS_BITS = np.uint64(47)


def latest(keys: Array, times_ns: Array, wanted: Array, at_ns: Array) -> Array:
    """Return for each of *wanted* the index of the latest equal key up to its time, or NONE."""
    if not (len(keys) and len(wanted)):
        return np.full(len(wanted), NONE)
    both = np.concatenate([keys, wanted])
    order = np.lexsort((np.concatenate([times_ns, at_ns]), both))
    is_key = order < len(keys)
    before = order[np.maximum.accumulate(np.where(is_key, np.arange(len(order)), 0))]
    found = np.empty(len(both), np.int64)
    found[order] = np.where((before < len(keys)) & (both[before] == both[order]), before, NONE)
    return found[len(keys) :]


class History:
    """Every record that has a thread and a time. A call is known by its index here."""

    def __init__(self, records: Records) -> None:
        untimed = [0, *(KINDS[kind] for kind in ("DATA", "DEVICE", "RAN"))]
        numbers = np.flatnonzero(~np.isin(records.kinds, untimed))
        self.records = records
        self.numbers = numbers[np.argsort(records.all["start_ns"][numbers], kind="stable")]
        self.calls = records.all[self.numbers]
        self.start_ns, self.end_ns = self.calls["start_ns"].copy(), self.calls["end_ns"].copy()
        self.returned = self.end_ns > 0
        self.kinds = np.where(self.calls["status"] == 0, self.calls["kind"], FAILED)
        self.threads = self.calls["thread"].astype(np.int64)
        met = self.rows("THREAD", exact=True)
        self.thread_records = met[np.argsort(self.threads[met])]
        records.refuse(self.numbers[~np.isin(self.threads, self.threads[met])])
        own = self.thread_records[np.searchsorted(self.threads[self.thread_records], self.threads)]
        self.processes = self.calls["numbers"][own, 0]
        self.in_python = self.calls["numbers"][own, 4] != 0

    def __len__(self) -> int:
        return len(self.numbers)

    def rows(self, *names: str, exact: bool = False) -> Array:
        """Return the calls whose kind starts with, or is, one of *names*."""
        chosen = names if exact else [name for name in KINDS if name.startswith(names)]
        return np.flatnonzero(np.isin(self.kinds, [KINDS[name] for name in chosen]))

    def value(self, name: str, rows: Array) -> Array:
        """Return a field of `record`, or a place in its `numbers`."""
        field = self.calls["numbers"][:, PLACES[name]] if name in PLACES else self.calls[name]
        return np.asarray(field[rows])

    def marked(self, mark: str, rows: Array) -> Array:
        """Return those of *rows* that have a mark."""
        return np.asarray(rows[self.value("marks", rows) == MARKS[mark]])

    def at_numbers(self, numbers: Array) -> Array:
        """Return the calls that have these numbers in the journal, or NONE."""
        rows = np.full(len(self.records.all) + 1, NONE)
        rows[self.numbers] = np.arange(len(self))
        return np.asarray(rows[np.minimum(numbers, len(self.records.all))])

    def addresses(self, words: Array, rows: Array) -> Array:
        """Return the addresses that *rows* used, made different from any other process's."""
        return np.where(words != 0, words ^ (self.processes[rows] << _ADDRESS_BITS), np.uint64(0))

    def makers(self, kinds: tuple[str, ...], field: str, words: Array, users: Array) -> Array:
        """Return the call that made each handle, or NONE.

        A handle means a new object only once the call that makes it has returned. Until then
        another thread may still be using the old one.
        """
        makers = self.rows(*kinds)
        makers = makers[self.returned[makers] & (self.value(field, makers) != 0)]
        made = self.addresses(self.value(field, makers), makers)
        found = latest(
            made, self.end_ns[makers], self.addresses(words, users), self.start_ns[users]
        )
        return np.asarray(np.append(makers, NONE)[found])

    def event_makers(self, words: Array, users: Array) -> Array:
        return self.makers(("clEnqueue", "clCreateUserEvent"), "event", words, users)

    @cached_property
    def commands(self) -> Array:
        return self.rows("clEnqueue")

    @cached_property
    def queues(self) -> Array:
        """For each call, the call that made its queue, or NONE. Index NONE gives NONE too."""
        queues, users = np.full(len(self) + 1, NONE), np.flatnonzero(self.calls["queue"])
        makers = ("clCreateCommandQueue",)
        queues[users] = self.makers(makers, "queue", self.value("queue", users), users)
        queues[self.rows(*makers)] = self.rows(*makers)
        return queues

    @cached_property
    def wait_lists(self) -> Lists:
        """For each call, the calls that made the events in its wait list, or NONE."""
        events = self.records.lists("WAIT_FOR", self.numbers, np.uintp)
        words = events.items.astype(np.uint64)
        return Lists(events.offsets, self.event_makers(words, events.owners()))

    @cached_property
    def named_events(self) -> Array:
        """For a query, a callback or the setting of a user event, the call that made its event."""
        users = self.rows("clGetEventInfo", "clSetEventCallback", "clSetUserEventStatus")
        makers = np.full(len(self), NONE)
        makers[users] = self.event_makers(self.value("event", users), users)
        return makers

    def latest_on_queue(self, among: Array, times_ns: Array, users: Array, at_ns: Array) -> Array:
        """Return the last of the calls *among* that is on the queue of each of *users*, or NONE."""
        found = latest(self.queues[among], times_ns, self.queues[users], at_ns)
        return np.asarray(np.append(among, NONE)[found])

    @cached_property
    def awaited(self) -> tuple[Array, Array]:
        """Pairs of a call, and a command that the program knew to be complete when it returned."""
        commands = self.commands[self.returned[self.commands]]
        blocking = commands[self.value("blocking", commands)]
        polls, finishes = self.rows("clGetEventInfo"), self.rows("clFinish")
        polls = polls[self.value("flags", polls) != 0]
        finished = self.latest_on_queue(
            commands, self.end_ns[commands], finishes, self.start_ns[finishes]
        )
        owners = self.wait_lists.owners()
        listed = self.kinds[owners] == KINDS["clWaitForEvents"]
        calls = np.concatenate([blocking, polls, finishes, owners[listed]])
        targets = [blocking, self.named_events[polls], finished, self.wait_lists.items[listed]]
        ended = np.concatenate(targets)
        kept = self.returned[calls] & (self.queues[ended] != NONE)
        return calls[kept], ended[kept]

    def knew_complete(self, users: Array, commands: Array) -> Array:
        """Return whether the program had waited for each command before the call in *users*."""
        known_ns, (calls, ended) = np.full(len(self) + 1, np.iinfo(np.int64).max), self.awaited
        np.minimum.at(known_ns, ended, self.end_ns[calls])
        finishes, at_ns = self.rows("clFinish"), self.start_ns[users]
        finishes = finishes[self.returned[finishes]]
        finish = self.latest_on_queue(finishes, self.end_ns[finishes], commands, at_ns)
        return np.asarray((known_ns[commands] <= at_ns) | (finish > commands) | (commands == NONE))
