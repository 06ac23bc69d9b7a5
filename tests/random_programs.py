"""Random programs, and the order that OpenCL promises among their rows."""

import random
from functools import cache

import pandas as pd

import wavecast as wc

LAUNCHES = ("kernel", "copy", "fill")
TRANSFERS = ("write", "read", "map", "unmap")
COMMANDS = (*LAUNCHES, *TRANSFERS, "marker", "barrier")
OPS = [*["kernel"] * 8, *["write", "read"] * 3, *COMMANDS[1:], "flush", "finish", "wait", "host"]
PHRASES = [
    ["write", "kernel", "read"],
    ["write", "kernel", "kernel", "read"],
    ["kernel", "kernel"],
    ["kernel", "finish", "kernel"],
    ["kernel", "flush", "kernel"],
    ["kernel", "finish", "host"],
    ["kernel", "wait", "host"],
]
ID_SCHEMES = ("absent", "sparse", "negative", "shuffled", "largest")


def random_rows(seed):
    """Return rows that refer to each other by position. Each has a name of its own."""
    draw = random.Random(seed)
    style = {
        "queues": draw.choice([1, 1, 2, 3]),
        "threads": draw.choice([1, 1, 1, 1, 2]),
        "apart": draw.random() < 0.6,
        "unknown": draw.choice([0, 0, 0.2, 1]),
        "out_of_order": draw.choice([None, None, None, 0, 1]),
        "user_events": draw.random() < 0.15,
        "children": draw.random() < 0.1,
        "blocking": draw.choice([0, 0.1, 0.5]),
        "wait_lists": draw.choice([0, 0.15, 0.4]),
    }
    # In a long program, one wait often does the job of another that was lost.
    rows, length = [], draw.choice([6, 10, 20])
    while len(rows) < length:
        thread, queue = draw.randrange(style["threads"]), draw.randrange(style["queues"])
        place = {"thread": thread, "queue": queue + style["queues"] * thread * style["apart"]}
        for op in draw.choice(PHRASES) if draw.random() < 0.4 else [draw.choice(OPS)]:
            _add_call(rows, {"op": op, **place}, style, draw)
    last = {row["queue"]: row["thread"] for row in rows if row["op"] in COMMANDS}
    rows += [{"op": "finish", "queue": queue, "thread": last[queue]} for queue in sorted(last)]
    return [{**row, "name": f"row {number}"} for number, row in enumerate(rows)]


def _add_call(rows, row, style, draw):
    op, owner = row["op"], row["thread"] * style["apart"]
    events = [
        number
        for number, earlier in enumerate(rows)
        if earlier["op"] in (*COMMANDS, "host") and earlier["thread"] * style["apart"] == owner
    ]
    row |= _work(op, draw) | {"lead_ns": draw.choice([0, 100, 2000] * 6 + [60_000])}
    if draw.random() >= style["unknown"]:
        row |= _buffers(op, [f"{name}{owner}" for name in "abcde"], draw)
    if op == "wait" and not events:
        return
    if op == "wait" or (events and draw.random() < style["wait_lists"]):
        row["wait_for"] = draw.sample(events, min(len(events), draw.choice([1, 1, 2])))
    if op in COMMANDS:
        row["blocking"] = draw.random() < style["blocking"] * (1 if op in TRANSFERS else 0.2)
        row["out_of_order"] = row["queue"] == style["out_of_order"]
    if op == "write" and draw.random() < 0.1:
        rows.append(row | {"implicit": True, "blocking": True, "wait_for": None})
    elif op in COMMANDS and style["user_events"] and draw.random() < 0.3:
        event, thread = len(rows), {"thread": row["thread"], "queue": row["queue"]}
        rows.append({"op": "marker", "user_event": True, **thread})
        rows.append(row | {"wait_for": [event], "blocking": False})
        rows.append({"op": "host", "solo_ns": 5000, "signals": event, **thread})
    elif op == "kernel" and style["children"] and draw.random() < 0.3:
        child = {"from_device": True, "wait_for": None, "lead_ns": 0}
        rows += [row | {"blocking": False}, row | child]
    else:
        rows.append(row)


def _work(op, draw):
    if op == "kernel":
        return {"work_items": draw.randrange(800, 9000), "flops": draw.randrange(1, 10**8)}
    if op in ("copy", "fill"):
        return {"bytes": draw.randrange(1000, 10**6)}
    if op in TRANSFERS:
        memory = draw.choice(["pageable", "pinned", "pinned"])
        return {"bytes": draw.randrange(1000, 10**6), "host_memory": memory}
    return {"solo_ns": 5000} if op == "host" else {}


def _buffers(op, names, draw):
    if op == "host":
        counts = draw.choice([None, None, (0, 0), (1, 0), (0, 1)])
    else:
        counts = {"kernel": (2, 1), "copy": (1, 1), "read": (1, 0), "map": (1, 0)}.get(op)
        counts = (0, 1) if op in ("write", "fill", "unmap") else counts
    if counts is None:
        return {}
    return {"reads": draw.sample(names, counts[0]), "writes": draw.sample(names, counts[1])}


def with_ids(rows, scheme):
    """Return the trace of *rows*, numbered by one of ID_SCHEMES."""
    count = len(rows)
    ids = {
        "absent": range(count),
        "sparse": range(7, 7 + 3 * count, 3),
        "negative": range(-1, -1 - count, -1),
        "shuffled": random.Random(count).sample(range(-3, count - 3), count),
        "largest": range(2**63 - count, 2**63),
    }[scheme]
    frame = pd.DataFrame(rows)
    frame["wait_for"] = [[ids[event] for event in row.get("wait_for") or []] for row in rows]
    signals = [ids[row["signals"]] if "signals" in row else None for row in rows]
    frame["signals"] = pd.array(signals, "Int64")
    return wc.read_trace(frame if scheme == "absent" else frame.assign(id=list(ids)))


class Promises:
    """Which rows have ended at each point of a program, by the standard's rules alone."""

    def __init__(self, trace):
        self.rows = trace.to_arrow().to_pylist()
        self.place = {row["id"]: number for number, row in enumerate(self.rows)}
        self.loose = {row["queue"] for row in self.rows if row.get("out_of_order")}
        self.at_call, self.at_start = cache(self._at_call), cache(self._at_start)

    def at_exit(self):
        lasts = {row["thread"]: number for number, row in enumerate(self.rows)}
        return set().union(*map(self._at_return, lasts.values()))

    def _at_call(self, number):
        thread = self.rows[number]["thread"]
        earlier = [each for each in range(number) if self.rows[each]["thread"] == thread]
        return self._at_return(earlier[-1]) if earlier else set()

    def _at_return(self, number):
        row = self.rows[number]
        blocks = row["blocking"] or row["op"] in ("finish", "wait", "host")
        return self.at_start(number) | {number} if blocks else self.at_call(number)

    def _at_start(self, number):
        row = self.rows[number]
        if row.get("from_device"):
            # A child knows nothing of the host's calls and events, only of who launched it.
            awaited, known = self._queued_before(number, "kernel")[-1:], set()
        else:
            awaited, known = self._awaited(number), self.at_call(number)
        return known.union(awaited, *map(self.at_start, awaited))

    def _awaited(self, number):
        row = self.rows[number]
        if row.get("user_event"):
            return [n for n, each in enumerate(self.rows) if each.get("signals") == row["id"]]
        listed = [self.place[event] for event in row["wait_for"] or []]
        if row["op"] == "flush":
            return []
        if row["op"] in ("wait", "host") or row.get("implicit"):
            return listed
        looks_back = row["op"] == "finish" or (row["op"] in ("marker", "barrier") and not listed)
        ops = COMMANDS if looks_back or row["queue"] not in self.loose else ("barrier",)
        return listed + self._queued_before(number, *ops)

    def _queued_before(self, number, *ops):
        return [
            each
            for each, row in enumerate(self.rows[:number])
            if row["queue"] == self.rows[number]["queue"]
            and row["op"] in ops
            and not (row.get("implicit") or row.get("user_event"))
        ]
