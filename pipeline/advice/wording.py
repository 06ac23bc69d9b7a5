"""Edits in the user's terms: which calls, and what to write."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from wavecast.advice.items import Change
from wavecast.advice.search import Choice, Search
from wavecast.traces.base.errors import quote
from wavecast.traces.table.masks import in_queue
from wavecast.traces.table.ops import OP_NAMES, Op
from wavecast.traces.table.trace import Array, Trace

MOST_SHOWN = 4

FLUSH = "follow with clFlush(queue), or queue.flush() in pyopencl."
PINNED_BUFFER = (
    "a buffer that is created once with CL_MEM_ALLOC_HOST_PTR and mapped with clEnqueueMapBuffer "
    "(pyopencl: mem_flags.ALLOC_HOST_PTR and enqueue_map_buffer)"
)
TITLES = {
    "profiling": "turn profiling off",
    "drop_waits": "drop needless waits",
    "nonblocking": "do not block on transfers",
    "flush": "flush after enqueueing",
    "chunks": "split into {value} chunks",
    "cpu_share": "give the CPU {value:.0%}",
    "queues": "use {value} queues",
    "stages": "use a queue for each stage",
    "pinned": "pin host memory",
    "zero_copy": "use zero-copy buffers",
    "device": "launch from the device",
    "persistent": "use one persistent kernel",
}
TEXTS = {
    "profiling": "create the queue without CL_QUEUE_PROFILING_ENABLE "
    "(pyopencl: command_queue_properties.PROFILING_ENABLE).",
    "nonblocking": "pass CL_FALSE for blocking (pyopencl: is_blocking=False), and leave the host "
    "memory alone until the next wait.",
    "flush": FLUSH,
    "chunks": "loop over {value} equal parts: write, launch and read each part, in buffers or "
    "sub-buffers (clCreateSubBuffer) of its own. Only the last part's calls may block.",
    "cpu_share": "launch {rest:.0%} of the range, flush, and compute the other {value:.0%} on the "
    "CPU meanwhile.",
    "device": "launch from the loop's first kernel with enqueue_kernel and "
    "CLK_ENQUEUE_FLAGS_WAIT_KERNEL, each after the one before (OpenCL 2.0, CL_QUEUE_ON_DEVICE). "
    "Pass that first kernel the buffers of all.",
    "persistent": "replace the loop by one launch of at most {items} work-items, which loops over "
    "the work and passes a global barrier (an atomic counter) between steps. More would deadlock.",
}


def step(title: str, trace: Trace, rows: Array, text: str) -> Change:
    return Change(title, f"{calls(trace, rows)}: {text}", tuple(trace.ids[rows].tolist()))


def calls(trace: Trace, rows: Array) -> str:
    """Return `kernel 'scan' (ids 4, 7), read (id 9)`, cut short if there are many."""
    names = trace.column("name").take(pa.array(rows)).fill_null("").dictionary_encode()
    keys = np.asarray(names.indices).astype(np.int64) * len(OP_NAMES) + trace.ops[rows]
    firsts, parts = np.sort(np.unique(keys, return_index=True)[1]), []
    for first in firsts[:MOST_SHOWN]:
        ids, name = trace.ids[rows[keys == keys[first]]], names[first].as_py()
        listed = ", ".join(map(str, ids[:MOST_SHOWN])) + _more(len(ids))
        label = f"{OP_NAMES[trace.ops[rows[first]]]}{f' {quote(name)}' if name else ''}"
        parts.append(f"{label} ({'ids' if len(ids) > 1 else 'id'} {listed})")
    return ", ".join(parts) + _more(len(firsts))


def _more(count: int) -> str:
    return f" and {count - MOST_SHOWN:,} more" if count > MOST_SHOWN else ""


def steps_of(search: Search, edits: Choice) -> list[Change]:
    """Describe each edit by what it changes in the program that the earlier ones left."""
    before, made, steps = search.baseline.program, {}, []
    for key, value in edits.items():
        made[key] = value
        after, topic = search.edited(made), value if isinstance(value, str) else key
        title = (
            "use one queue" if (key, value) == ("queues", 1) else TITLES[topic].format(value=value)
        )
        for trace, marks, text in _changes(topic, value, before, after):
            if marks.any():
                steps.append(step(title, trace, np.flatnonzero(marks), text))
        before = after
    return steps


def _changes(
    topic: str, value: Any, before: Trace, after: Trace
) -> Iterator[tuple[Trace, Array, str]]:
    """Yield a trace, the calls in it that change in one way, and that change in words."""
    places = after.rows_of(pa.array(before.ids))
    gone, is_new = places < 0, before.rows_of(pa.array(after.ids)) < 0

    def differs(*names: str) -> Array:
        changes = [before.values(n) != after.values(n)[places] for n in names]
        return np.asarray(~gone & np.logical_or.reduce(changes))

    flushed = np.append((is_new & (after.ops == Op.FLUSH))[1:], False)
    if topic in ("pinned", "zero_copy"):
        moved = before.host_memories != after.host_memories
        yield from _memory_changes(topic, before, after, moved)
    elif topic in ("queues", "stages"):
        for queue in np.unique(after.values("queue")):
            moved = in_queue(after) & (after.values("queue") == queue)
            yield after, moved, f"enqueue on in-order queue {queue}, counted in order of creation."
        finishes = is_new & (after.ops == Op.FINISH)
        yield before, (before.ops == Op.FINISH) & finishes.any(), "finish every queue here."
    elif topic == "flush":
        yield after, flushed, FLUSH
        return
    elif topic in TEXTS:
        changed = {
            "profiling": before.values("profiled") & before.is_command,
            "nonblocking": differs("blocking"),
            "device": differs("from_device"),
            "persistent": (before.ops == Op.KERNEL) & (gone | differs("group_barriers")),
        }.get(topic, differs("bytes", "work_items", "flops", "dram_bytes", "solo_ns"))
        items = after.values("work_items")[after.known("group_barriers")].max(initial=0)
        rest = 1 - value if topic == "cpu_share" else 0
        yield before, changed, TEXTS[topic].format(value=value, rest=rest, items=items)
    waits = gone & np.isin(before.ops, (Op.FINISH, Op.WAIT))
    yield (
        before,
        waits,
        "remove this clFinish, clWaitForEvents or polling loop (queue.finish(), event.wait()).",
    )
    if topic in ("queues", "stages", "drop_waits", "nonblocking"):
        yield from _new_waits(before, after)
        yield after, flushed, FLUSH


def _new_waits(before: Trace, after: Trace) -> Iterator[tuple[Trace, Array, str]]:
    owners, events = after.waits.owners(), after.waits.items
    places = before.rows_of(pa.array(after.ids))
    old = before.waits.owners() * len(before) + before.waits.items
    added = ~np.isin(places[owners] * len(before) + places[events], old)
    pairs = zip(after.ids[owners[added][:MOST_SHOWN]], after.ids[events[added]], strict=False)
    listed = ", ".join(f"{owner} for {event}" for owner, event in pairs) + _more(added.sum())
    marks = np.bincount(owners[added], minlength=len(after)) > 0
    yield after, marks, f"add to the event wait list (pyopencl: wait_for): {listed}."


def _memory_changes(
    kind: str, before: Trace, after: Trace, moved: Array
) -> Iterator[tuple[Trace, Array, str]]:
    implicit = before.values("implicit")
    if kind == "pinned":
        text = (
            f"drop CL_MEM_COPY_HOST_PTR, make the data in {PINNED_BUFFER}, "
            "and upload it from there with clEnqueueWriteBuffer."
        )
        yield before, moved & implicit, text
        yield before, moved & ~implicit, f"as the host memory, use {PINNED_BUFFER}."
        return
    mapped = before.ops != after.ops
    text = (
        "create the buffer with CL_MEM_ALLOC_HOST_PTR and no host pointer, and fill or read it in "
        "place between clEnqueueMapBuffer and clEnqueueUnmapMemObject, with no copy."
    )
    yield before, mapped, text
    yield (
        before,
        moved & ~mapped,
        "keep the call, but create its buffer with CL_MEM_ALLOC_HOST_PTR.",
    )
