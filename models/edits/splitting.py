"""Splitting uploads, a kernel and downloads into chunks that can overlap."""

import numpy as np
import pyarrow as pa

from wavecast.models.analysis import order
from wavecast.models.edits import parts
from wavecast.models.edits.rows import declined, put, with_buffers, with_new_rows
from wavecast.models.hardware.machine import Machine
from wavecast.models.kernels.profiles import profiles_of
from wavecast.traces.base.errors import quote
from wavecast.traces.table.buffers import buffer_uses, knows_buffers
from wavecast.traces.table.checks import check_row_count
from wavecast.traces.table.masks import in_queue, is_out_of_order
from wavecast.traces.table.ops import LAST_TRANSFER, Op
from wavecast.traces.table.schema import TEXT
from wavecast.traces.table.searches import last_marked, marked, next_marked, shifted
from wavecast.traces.table.trace import Array, Trace
from wavecast.traces.table.waits import waiting_also, with_waits

MOST_NAMES_SHOWN = 3


def split_into_chunks(trace: Trace, count: int, source: Machine | None) -> Trace:
    """Split each kernel with the uploads just before it and the downloads just after it.

    Together these are a *stage*. The last chunk stays in the original rows, so whatever waited
    for those waits for all chunks.
    """
    if cause := order.obstacle(trace):
        raise declined(trace, "chunks", f"the program has {cause}; split it in its source")
    kernel_of = _stages(trace, count)
    rows = np.flatnonzero(kernel_of >= 0)
    if not len(rows) and (shares := _parts_share_data(trace)).any():
        cause = f"the parts of {kernel_names(trace, shares)} need each other's data"
        raise declined(trace, "chunks", cause)
    if not len(rows):
        cause = (
            "no kernel comes straight after its uploads or before its downloads in an in-order "
            f"queue, with at least {count} work-groups, and no wait between them"
        )
        raise declined(trace, "chunks", cause)
    check_row_count(len(trace) + len(rows) * (count - 1), f"{trace.origin.name}, in chunks")
    note = (
        f"Assumes that {kernel_names(trace, trace.ops == Op.KERNEL, kernel_of >= 0)} can be split: "
        "each part of the launch uses only its own part of the transferred buffers."
    )
    is_nameless = _can_name_buffers(trace)
    if is_nameless:
        trace = put(trace, kernel_of >= 0, reads=[], writes=["data"])
        trace = put(trace, (kernel_of >= 0) & (trace.ops != Op.WRITE), reads=["data"])
        trace = put(trace, (kernel_of >= 0) & (trace.ops == Op.READ), writes=[])
    first = np.full(len(trace), len(trace))
    np.minimum.at(first, kernel_of[rows], rows)
    like, chunks = np.tile(rows, count - 1), np.repeat(np.arange(count - 1), len(rows))
    edited, new = with_new_rows(trace, first[kernel_of[like]], like, copies=True)
    is_new = new >= 0
    stage, chunk = kernel_of[like[new]], np.where(is_new, chunks[new], count - 1)
    stage[~is_new] = kernel_of
    edited = put(edited, is_new, blocking=False, call_ns=None, lead_ns=None)
    edited = _with_leads_first(_with_earlier_waits(edited), is_new)
    total = parts.units(edited)
    edited = parts.cut(
        edited, stage >= 0, total * chunk // count, total * (chunk + 1) // count, source
    )
    if is_nameless:
        edited = _with_stages_in_order(edited, stage, chunk, count)
    return _with_parts_named(edited, stage, chunk, count).with_notes(note)


def _parts_share_data(trace: Trace) -> Array:
    profiles, numbers = profiles_of(trace)
    shares = np.array([*(each.parts_share_data for each in profiles), False])
    return np.asarray(shares[numbers] if profiles else np.zeros(len(trace), bool))


def _can_name_buffers(trace: Trace) -> bool:
    """Return whether the program has one queue and names no buffer, so one can be made up."""
    says = knows_buffers(trace) & (trace.ops <= LAST_TRANSFER)
    hosts = trace.ops[buffer_uses(trace).rows] == Op.HOST
    return not (says.any() or hosts.any() or np.ptp(trace.values("queue")[in_queue(trace)]))


def _with_stages_in_order(trace: Trace, stage: Array, chunk: Array, count: int) -> Trace:
    """Make each chunk wait for every chunk of the previous stage, whose results it may use."""
    rows = np.flatnonzero(stage >= 0)
    begins = np.diff(stage[rows] * count + chunk[rows], prepend=-1) != 0
    firsts, lasts = (rows[each].reshape(-1, count) for each in (begins, np.roll(begins, -1)))
    # A command that is not split keeps its order with all others, and so keeps stages apart.
    whole = np.cumsum((stage < 0) & in_queue(trace) & (trace.ops <= LAST_TRANSFER))
    meet = whole[firsts[1:, 0]] == whole[lasts[:-1, -1]]
    check_row_count(int(meet.sum()) * count**2, f"{trace.origin.name}, waits between chunks")
    later, earlier = np.repeat(firsts[1:][meet], count), np.tile(lasts[:-1][meet], count).ravel()
    return waiting_also(trace, later, earlier)


def kernel_names(trace: Trace, *marks: Array) -> str:
    """Name the rows that have all of *marks*, for a note."""
    chosen = trace.column("name").filter(pa.array(np.logical_and.reduce(marks)))
    names = [
        quote(name) for name in chosen.drop_null().unique()[: MOST_NAMES_SHOWN + 1].to_pylist()
    ]
    more = " and others" if len(names) > MOST_NAMES_SHOWN else ""
    return f"kernel {', '.join(names[:MOST_NAMES_SHOWN])}{more}" if names else "each kernel"


def _stages(trace: Trace, count: int) -> Array:
    """Return the kernel with which each row is split, or -1."""
    size, ops, queues = len(trace), trace.ops, trace.values("queue")
    usable = in_queue(trace) & ~is_out_of_order(trace) & ~trace.known("group_wait")
    usable &= (parts.units(trace) >= count) & ~_parts_share_data(trace)
    if (knows := knows_buffers(trace))[ops <= LAST_TRANSFER].any():
        usable &= knows
    idle = ((ops == Op.FLUSH) | (ops == Op.FINISH)) & (np.diff(trace.waits.offsets) == 0)
    breaks = (np.diff(queues, prepend=-1) != 0) | order.follows_host_work(trace)
    stretch, kernels = np.cumsum(breaks), usable & (ops == Op.KERNEL)
    kernel_of = np.where(kernels, np.arange(size), -1)
    for op, nearest in ((Op.WRITE, next_marked), (Op.READ, last_marked)):
        transfers = usable & (ops == op)
        found = np.clip(nearest(~(transfers | idle)), 0, size - 1)
        joins = transfers & kernels[found] & (stretch[found] == stretch)
        kernel_of[joins] = found[joins]
    _leave_out_unrelated(trace, kernel_of)
    has_transfer = marked(size + 1, kernel_of[~kernels])
    return np.where(has_transfer[kernel_of], kernel_of, -1)


def _leave_out_unrelated(trace: Trace, kernel_of: Array) -> None:
    """End a stage at a transfer of a buffer that its kernel does not use."""
    uses, size = buffer_uses(trace), len(trace)
    keys, own = kernel_of[uses.rows] * len(uses.names) + uses.buffers, uses.rows
    unrelated = own[(kernel_of[own] >= 0) & ~np.isin(keys, keys[kernel_of[own] == own])]
    kernels, rows = kernel_of[unrelated], np.arange(size)
    low, high = np.full(size + 1, -1), np.full(size + 1, size)
    np.maximum.at(low, kernels[unrelated < kernels], unrelated[unrelated < kernels])
    np.minimum.at(high, kernels[unrelated > kernels], unrelated[unrelated > kernels])
    kernel_of[(rows <= low[kernel_of]) | (rows >= high[kernel_of])] = -1


def _with_earlier_waits(trace: Trace) -> Trace:
    """Drop the copies' waits for rows of their own stage, which the queue's order replaces."""
    owners, events = trace.waits.owners(), trace.waits.items
    earlier = events < owners
    return trace if earlier.all() else with_waits(trace, owners[earlier], events[earlier])


def _with_leads_first(trace: Trace, is_new: Array) -> Trace:
    """Keep the host's work before a stage ahead of its first chunk."""
    if not trace.has("lead_ns"):
        return trace
    after_new, lead_ns = shifted(is_new, False), trace.values("lead_ns").copy()
    first, original = is_new & ~after_new, ~is_new & after_new
    lead_ns[first], lead_ns[original] = lead_ns[original], 0
    return put(trace, first | original, lead_ns=lead_ns)


def _with_parts_named(trace: Trace, stage: Array, chunk: Array, count: int) -> Trace:
    """Name the parts of each split buffer. A row that uses all of it names every part."""
    uses = buffer_uses(trace)
    keys = stage[uses.rows] * len(uses.names) + uses.buffers
    moved = (stage[uses.rows] >= 0) & (trace.ops[uses.rows] != Op.KERNEL)
    is_split, is_part = marked(len(uses.names), uses.buffers[moved]), np.isin(keys, keys[moved])
    copies = np.where(is_split[uses.buffers] & ~is_part, count, 1)
    check_row_count(int(copies.sum()), f"{trace.origin.name}, buffer names in chunks")
    each = np.repeat(np.arange(len(copies)), copies)
    nth = np.arange(len(each)) - (np.cumsum(copies) - copies)[each]
    part = np.where(is_part[each], chunk[uses.rows[each]], nth)
    codes = uses.buffers[each] * (count + 1) + np.where(is_split[uses.buffers[each]], part + 1, 0)
    return with_buffers(
        trace, uses.rows[each], uses.written[each], codes, _part_names(uses.names, count)
    )


def _part_names(names: pa.Array, count: int) -> pa.Array:
    """Return each name, followed by those of its parts."""
    buffers, parts = np.divmod(np.arange(len(names) * (count + 1)), count + 1)
    suffixes = pa.array(["", *(f"#{part}" for part in range(count))], TEXT).take(parts)
    return pa.compute.binary_join_element_wise(names.take(buffers), suffixes, pa.scalar("", TEXT))
