"""No edit loses a dependency or any work, on random programs."""

import random
from contextlib import suppress
from itertools import combinations

import pandas as pd
import pytest

import wavecast as wc
from wavecast.models.edits import Declined
from wavecast.traces.validation import check

from helpers import round_machine

EDITS = [
    *({"queues": count} for count in (1, 2, 3)),
    {"stages": True},
    {"drop_waits": True, "nonblocking": True, "chunks": 2, "stages": True},
    {"flush": True},
    {"nonblocking": True},
    {"drop_waits": True},
    {"host_memory": "pinned"},
    {"host_memory": "zero_copy"},
    {"chunks": 3},
    {"launch_loop": "device"},
    {"launch_loop": "persistent"},
    {"cpu_share": 0.25},
    {"queues": 2, "partition": 2},
    {"drop_waits": True, "nonblocking": True, "queues": 3},
    {"drop_waits": True, "nonblocking": True, "chunks": 2, "queues": 2, "flush": True},
]
COMMANDS = ("kernel", "write", "read", "marker", "map", "unmap")
MACHINES = [round_machine(runtime) for runtime in ("catalyst", "eager")]


def random_program(seed):
    draw, rows, events = random.Random(seed), [], []
    queues, unknown = draw.choice([1, 1, 2, 3]), draw.choice([0, 0, 0.2, 1])
    ops = ["kernel"] * 5 + ["write", "read"] * 3 + ["marker", "flush", "finish", "wait", "host"]
    for number in range(24):
        op = draw.choice(ops) if events else "write"
        row = {"id": 3 * number, "op": op, "queue": draw.randrange(queues)}
        row["lead_ns"] = draw.choice([0, 100, 2000])
        if op == "kernel":
            row |= {"work_items": draw.randrange(800, 90000), "flops": draw.randrange(1, 10**8)}
            buffers = {"reads": draw.sample("abcde", 2), "writes": draw.sample("abcde", 1)}
        elif op in ("write", "read"):
            row |= {"bytes": draw.randrange(1000, 10**6), "blocking": draw.random() < 0.4}
            sides = ("writes", "reads") if op == "write" else ("reads", "writes")
            buffers = dict(zip(sides, (draw.sample("abcde", 1), []), strict=True))
        elif op == "host":
            row["solo_ns"] = 5000
        if op in ("kernel", "write", "read") and draw.random() >= unknown:
            row |= buffers
        if op == "wait" or (op in COMMANDS and events and draw.random() < 0.2):
            row["wait_for"] = [draw.choice(events)]
        if op in COMMANDS:
            events.append(row["id"])
        rows.append(row)
    rows += [{"id": 100 + queue, "op": "finish", "queue": queue} for queue in range(queues)]
    return wc.read_trace(pd.DataFrame(rows))


def happens_before(rows):
    """Return, by OpenCL's rules, the ids that have ended when each row's work starts."""
    before, host, last = {}, set(), {}
    for row in rows:
        own, waits = row["id"], (row["wait_for"] or []) * (row["op"] != "flush")
        if row["op"] in (*COMMANDS, "finish") and row["queue"] in last:
            waits = [*waits, last[row["queue"]]]
        before[own] = host.union(waits, *(before[event] for event in waits))
        if row["op"] in COMMANDS:
            last[row["queue"]] = own
        if row["blocking"] or row["op"] in ("finish", "wait", "host"):
            host = before[own] | {own}
    return {**before, "end": host}


def conflict(first, second):
    if "host" in (first["op"], second["op"]):
        return "kernel" not in (first["op"], second["op"])
    if first["reads"] is None or second["reads"] is None:
        return True
    shared = {*first["reads"], *first["writes"]} & {*second["reads"], *second["writes"]}
    return bool(shared & {*first["writes"], *second["writes"]})


def edited_programs(edits):
    for seed in range(30):
        program = random_program(seed)
        with suppress(Declined):
            yield program, wc.edit(program, edits, MACHINES[0])


@pytest.mark.parametrize("edits", EDITS, ids=str)
def test_an_edit_keeps_dependencies_and_work_and_still_ends(edits):
    changed = 0
    for program, edited in edited_programs(edits):
        changed += edited.columns is not program.columns
        check(edited)
        for name in ("flops", "bytes", "lead_ns"):
            assert edited.values(name).sum() == program.values(name).sum()
        if not {"persistent", 0.25} & set(edits.values()):
            assert edited.values("work_items").sum() == program.values("work_items").sum()
        assert_same_order(*(each.to_arrow().to_pylist() for each in (program, edited)))
        assert [wc.predict(edited, machine).status for machine in MACHINES] == ["ok", "ok"]
    assert changed >= 3


def assert_same_order(old_rows, new_rows):
    old, new = happens_before(old_rows), happens_before(new_rows)
    working = [row for row in old_rows if row["op"] in ("kernel", "write", "read", "host")]
    heir, kept = {}, None
    for row in working:
        # A launch that was merged lives on in the one before it.
        assert row["id"] in new or row["op"] == "kernel"
        heir[row["id"]] = kept = row["id"] if row["id"] in new else kept
    for first, second in combinations(working, 2):
        earlier, later = heir[first["id"]], heir[second["id"]]
        if first["id"] in old[second["id"]] and conflict(first, second) and earlier != later:
            assert earlier in new[later], (first, second)
    assert all(row["id"] in new["end"] for row in new_rows if row["op"] in COMMANDS)
    named = [row for row in new_rows if row["id"] not in old and row["op"] in COMMANDS]
    for part in named:
        for row in new_rows[: new_rows.index(part)]:
            if row in named and row["queue"] != part["queue"] and conflict(row, part):
                assert row["id"] in new[part["id"]] or not single_queue(old_rows)


def single_queue(rows):
    return len({row["queue"] for row in rows}) == 1
