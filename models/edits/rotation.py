"""Double buffering: letting a loop rotate through several sets of buffers."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavecast.models.analysis import order
from wavecast.models.edits.lives import Lives, lives_of
from wavecast.models.edits.queues import SEPARATE_MEMORY, latest_of_each
from wavecast.models.edits.rows import flushed_after, name_lists, with_buffers
from wavecast.models.edits.waits import drop_waits, make_nonblocking
from wavecast.traces.base.errors import quote
from wavecast.traces.table.buffers import BufferUses, buffer_uses, knows_buffers
from wavecast.traces.table.masks import in_queue, is_out_of_order, is_transfer
from wavecast.traces.table.ops import LAST_TRANSFER, Op
from wavecast.traces.table.schema import TEXT
from wavecast.traces.table.searches import marked
from wavecast.traces.table.trace import Array, Lists, Trace, first_use_numbers
from wavecast.traces.table.waits import waiting_also, with_waits

SET_MARK = "@"
"""The second set of the buffer `in` is `in@1`."""
MOST_NAMES_SHOWN = 3


def rotate_buffers(trace: Trace, count: int) -> Trace:
    """Give each buffer that a loop refills *count* sets, and drop the waits that nothing needs."""
    if cause := _obstacle(trace):
        return trace.with_notes(f"The buffers are left as they are: {cause}.")
    uses = buffer_uses(trace)
    lives = lives_of(trace, uses)
    sets = lives.numbers % _set_counts(trace, uses, lives, count)[uses.buffers]
    if not sets.any():
        return trace
    is_rotated = marked(len(uses.names), uses.buffers[sets > 0])
    renewing = trace.ids[uses.rows[lives.begins & (lives.numbers > 0) & is_rotated[uses.buffers]]]
    edited = make_nonblocking(drop_waits(_renamed(trace, uses, sets)))
    notes = [_rotated_note(uses, lives, sets), SEPARATE_MEMORY]
    notes += _kept_notes(trace, uses, ~lives.is_refilled)
    return _with_needed_waits(edited, np.isin(edited.ids, renewing)).with_notes(*notes)


def can_rotate(trace: Trace) -> bool:
    """Return whether the edit is worth trying: some transferred buffer is refilled."""
    uses = buffer_uses(trace)
    moved = uses.buffers[is_transfer(trace)[uses.rows]]
    return bool(len(moved) and lives_of(trace, uses).is_refilled[moved].any())


def _obstacle(trace: Trace) -> str | None:
    if cause := order.obstacle(trace):
        return f"the program has {cause}"
    if ((trace.ops <= LAST_TRANSFER) & ~knows_buffers(trace)).any():
        return "some commands do not say which buffers they use"
    return None if can_rotate(trace) else "no loop transfers a buffer that each pass overwrites"


def _set_counts(trace: Trace, uses: BufferUses, lives: Lives, count: int) -> Array:
    """Return how many sets each buffer gets. Those that take turns already share *count*."""
    first, last = np.zeros((2, len(uses.names)), np.int64)
    first[uses.buffers[::-1]], last[uses.buffers] = uses.rows[::-1], uses.rows
    kinds = first_use_numbers(trace.column("name").fill_null("")).astype(int) * len(Op) + trace.ops
    places = np.arange(len(uses.rows)) - np.searchsorted(uses.rows, uses.rows)
    slots = kinds[uses.rows] * (places.max() + 1) + places
    chosen, span = lives.is_refilled[uses.buffers], slots.max() + 1
    roles: dict[int, list[int]] = defaultdict(list)
    for key in np.unique((uses.buffers * span + slots)[chosen]).tolist():
        roles[key // span].append(key % span)
    # Buffers take turns if the same commands use them in the same way, during the same time.
    turns: dict[tuple[int, ...], list[list[int]]] = defaultdict(list)
    for buffer in sorted(roles, key=first.__getitem__):
        groups = turns[tuple(roles[buffer])]
        if not groups or first[buffer] > last[groups[-1][0]]:
            groups.append([])
        groups[-1].append(buffer)
    counts = np.ones(len(uses.names), np.int64)
    for group in (group for groups in turns.values() for group in groups):
        counts[group] = np.maximum((count + np.arange(len(group))[::-1]) // len(group), 1)
    return counts


def _renamed(trace: Trace, uses: BufferUses, sets: Array) -> Trace:
    mark, span = SET_MARK, int(sets.max()) + 1
    while pc.any(pc.match_substring(uses.names, mark)).as_py():
        mark += SET_MARK
    keys, codes = np.unique(uses.buffers * span + sets, return_inverse=True)
    old = uses.names.take(keys // span).to_pylist()
    new = [f"{name}{mark}{n}" if n else name for name, n in zip(old, keys % span, strict=True)]
    names = pa.array(new, TEXT)
    trace = with_buffers(trace, uses.rows, uses.written, codes, names)
    if trace.has("arguments"):
        offsets, passed = trace.lists("arguments")
        rows, width = Lists(offsets, offsets).owners(), len(uses.names) + 1
        wanted = rows * width + np.asarray(pc.index_in(passed, uses.names).fill_null(width - 1))
        found = pc.index_in(pa.array(wanted), pa.array(uses.rows * width + uses.buffers))
        passed = pc.coalesce(names.take(codes).take(found), passed)
        trace = trace.with_columns(arguments=name_lists(rows, passed, trace.known("arguments")))
    sizes = trace.metadata.buffers
    added = {copy: sizes[name] for name, copy in zip(old, new, strict=True) if name in sizes}
    return trace.with_metadata(buffers=sizes | added)


def _with_needed_waits(trace: Trace, renews: Array) -> Trace:
    """Let a command that *renews* a buffer wait for its own set's users, not for the last pass."""
    queued, queues, size = in_queue(trace), trace.values("queue"), len(trace)
    if is_out_of_order(trace).any() or trace.known("group_wait").any():
        return trace
    owners, events = trace.waits.owners(), trace.waits.items
    # The host's next wait must still cover the command that is no longer waited for.
    calls, commands = order.host_waits(trace)
    awaited = np.full(size + 1, -1)
    np.maximum.at(awaited, calls[queued[commands]], commands[queued[commands]])
    following = np.append(np.unique(calls), size)
    following = following[np.searchsorted(following, owners)]
    heirs = awaited[following]
    dropped = renews[owners] & queued[events] & ((heirs > events) | (following == size))
    if not dropped.any():
        return trace
    trace = with_waits(trace, owners[~dropped], events[~dropped])
    shared, sent = order.buffer_hazards(trace), order.results_sent(trace)
    covered = dropped & (heirs >= 0)
    later = np.concatenate([shared.later, sent[0], heirs[covered]])
    earlier = np.concatenate([shared.earlier, sent[1], events[covered]])
    needed = queued[later] & queued[earlier] & (queues[later] != queues[earlier])
    needed &= order.seen_at(trace)[earlier] >= later
    later, earlier = later[needed], earlier[needed]
    latest = latest_of_each(later * (queues.max() + 1) + queues[earlier], earlier)
    edited = waiting_also(trace, later[latest], earlier[latest])
    return flushed_after(edited, marked(size, earlier[latest]))


def _rotated_note(uses: BufferUses, lives: Lives, sets: Array) -> str:
    added = np.zeros(len(uses.names), np.int64)
    np.maximum.at(added, uses.buffers, sets)
    mib = added @ lives.sizes / 2**20
    at_least = "" if lives.sizes[added > 0].all() else "at least "
    memory = f" The new sets take {at_least}{mib:,.4g} MiB of device memory." if mib else ""
    return (
        f"Assumes that each pass overwrites all that it uses of {_listed(uses, added > 0)}, and "
        f"that no upload depends on an earlier pass's result.{memory}"
    )


def _kept_notes(trace: Trace, uses: BufferUses, is_kept: Array) -> list[str]:
    """Name the outputs that are downloaded in each pass, but that kernels may also read."""
    ops, count = trace.ops[uses.rows], len(uses.names)
    is_kept = is_kept & (np.bincount(uses.buffers[ops == Op.READ], minlength=count) > 1)
    is_kept &= marked(count, uses.buffers[(ops == Op.KERNEL) & ~uses.written])
    if not is_kept.any():
        return []
    ask = "If kernels only write it, create it with CL_MEM_WRITE_ONLY, and record again."
    note = f"{_listed(uses, is_kept)} may carry state from pass to pass, and keeps one set."
    return [f"{note} {ask}" if trace.has("arguments") and trace.metadata.api == "opencl" else note]


def _listed(uses: BufferUses, chosen: Array) -> str:
    names = uses.names.filter(pa.array(chosen))
    shown = ", ".join(map(quote, names[:MOST_NAMES_SHOWN].to_pylist()))
    return shown + " and others" * (len(names) > MOST_NAMES_SHOWN)
