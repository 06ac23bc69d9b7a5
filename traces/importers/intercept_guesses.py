"""Guessing what the Intercept Layer does not log, from order and times. Each gets a note."""

from collections.abc import Iterable, Iterator
from heapq import heappop, heappush
from itertools import islice
from math import inf
from statistics import median_low
from typing import Any

from wavecast.traces.importers.intercept_fields import LAUNCHES, Fields

# No real handle has the top bit set.
MADE_UP_EVENT = 2**63
_LOG_RESOLUTION_NS = 1000
_CAN_BLOCK = ("clEnqueueRead", "clEnqueueWrite", "clEnqueueMap", "clEnqueueSVMMap")
_NEED_A_HANDLE = (
    *("clFlush", "clFinish", "clRetainCommandQueue", "clReleaseCommandQueue"),
    *("clCreateUserEvent", "clSetUserEventStatus", "clSetEventCallback"),
)


def end_polling(rows: list[Fields]) -> int:
    """Mark the last query of each loop on an event's status as complete, and count the loops."""
    last: dict[Any, Fields] = {}
    loops = 0
    for row in rows:
        before, last[row["thread"]] = last.get(row["thread"], {}), row
        if "complete" in row and "complete" in before and row.get("event") == before.get("event"):
            loops += not before["complete"]
            before["complete"], row["complete"] = False, True
    return loops


def place_untimed(rows: list[Fields]) -> None:
    """Guess missing queues: a map takes the next unmap's, and others the previous command's."""
    commands = [row for row in rows if row["function"].startswith("clEnqueue")]
    unmap: Fields = {}
    for row in reversed(commands):
        if "Unmap" in row["function"]:
            unmap = row
        elif "Map" in row["function"] and "queue" not in row:
            row.update({key: unmap[key] for key in ("queue", "bytes") if key in unmap})
    queue = next((row["queue"] for row in commands if "queue" in row), 1)
    for row in commands:
        queue = row.setdefault("queue", queue)


def fill_long_wait_lists(rows: list[Fields], lost: set[int], same_clock: bool) -> int:
    """Make the rows *lost* wait for each queue's latest event that had ended. Return how many."""
    by_queue: dict[int, list[Fields]] = {}
    makers: dict[int, Fields] = {}
    for index, row in enumerate(rows if lost else ()):
        if index in lost:
            # Without the JSON, the device's times cannot be compared with the host's.
            limit_ns = row.get("start_ns") or (same_clock and row.get("call_end_ns")) or inf
            row["wait_for"] = []
            for commands in by_queue.values():
                ended = (each for each in reversed(commands) if each.get("end_ns", 0) <= limit_ns)
                events = (each["event"] for each in ended if makers[each["event"]] is each)
                row["wait_for"] += islice(events, 1)
        if row["function"].startswith("clEnqueue") and row.get("event"):
            makers[row["event"]] = row
            by_queue.setdefault(row["queue"], []).append(row)
    return len(lost)


def mark_blocking(rows: Iterable[Fields]) -> int:
    """Mark the transfers whose call lasted as long as their command. Return how many."""
    count = 0
    for row in rows:
        is_timed = {"call_start_ns", "call_end_ns", "queued_ns", "end_ns"} <= row.keys()
        if is_timed and row["function"].startswith(_CAN_BLOCK):
            call_ns = row["call_end_ns"] - row["call_start_ns"] + _LOG_RESOLUTION_NS
            row["blocking"] = call_ns > row["end_ns"] - row["queued_ns"]
            count += row["blocking"]
    return count


def with_waits(rows: list[Fields]) -> Iterator[Fields]:
    """Yield *rows*, with a queue or events for each flush, finish and wait that names none.

    A flush takes the queue that has waited longest for one, a finish the queue that became empty
    last, and a wait every command that has ended. Whatever ran was flushed in the end.
    """
    unflushed: dict[int, None] = {}
    busy_until: dict[int, int] = {}
    running: list[tuple[int, int]] = []
    for index, row in enumerate(_polling_as_waits(rows)):
        function, now_ns = row["function"], row.get("call_end_ns") or 0
        if function.startswith("clEnqueue"):
            unflushed[row["queue"]] = None
            if "end_ns" in row:
                busy_until[row["queue"]] = max(row["end_ns"], busy_until.get(row["queue"], 0))
                row["event"] = row.get("event") or MADE_UP_EVENT + index
                heappush(running, (row["end_ns"], row["event"]))
        elif function == "clWaitForEvents":
            ended = []
            while running and running[0][0] <= now_ns:
                ended.append(heappop(running)[1])
            row.setdefault("wait_for", ended)
        elif function in ("clFlush", "clFinish"):
            if "queue" not in row:
                idle = (queue for queue, end_ns in busy_until.items() if end_ns <= now_ns)
                emptied = max(idle, key=busy_until.__getitem__, default=None)
                row["queue"] = emptied if function == "clFinish" else next(iter(unflushed), None)
            unflushed.pop(row["queue"], None)
            if function == "clFinish":
                busy_until.pop(row["queue"], None)
        if function not in _NEED_A_HANDLE or row.get("queue") or row.get("event"):
            yield row
    yield from ({"function": "clFlush", "queue": queue, "line": 0} for queue in unflushed)


def _polling_as_waits(rows: list[Fields]) -> Iterator[Fields]:
    """Make one wait of each run of event queries that have no arguments."""
    first: dict[Any, Fields] = {}
    kept = []
    for row in rows:
        thread = row.get("thread")
        if row["function"] != "clGetEventInfo" or "event" in row:
            first.pop(thread, None)
        elif first.setdefault(thread, row) is not row:
            first[thread].update(function="clWaitForEvents", call_end_ns=row.get("call_end_ns"))
            continue
        kept.append(row)
    return iter(kept)


def borrow_durations(rows: list[Fields]) -> int:
    """Give untimed commands of unknown size the median of similar ones. Return how many."""
    durations: dict[tuple[Any, ...], list[int]] = {}
    untimed = []
    for row in rows:
        if row["function"] in LAUNCHES or (
            row["function"].startswith("clEnqueue") and row.get("bytes") is None
        ):
            kind = (row["function"], row.get("name"))
            keys = ((*kind, *row.get("global_size", ())), kind)
            if "end_ns" not in row:
                untimed.append((row, keys))
                continue
            for key in set(keys):
                durations.setdefault(key, []).append(row["end_ns"] - row["start_ns"])
    medians = {key: median_low(each) for key, each in durations.items()}
    for row, keys in untimed:
        row["solo_ns"] = next((medians[key] for key in keys if key in medians), None)
    return sum(row["solo_ns"] is not None for row, _ in untimed)
