"""The order that a program relies on: between commands, and between them and the host."""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from wavecast.traces.table.buffers import buffer_uses
from wavecast.traces.table.masks import in_queue, is_transfer
from wavecast.traces.table.ops import LAST_TRANSFER, Op
from wavecast.traces.table.schema import RECENT_DOWNLOADS
from wavecast.traces.table.searches import last_marked, last_of_group, next_marked, shifted
from wavecast.traces.table.trace import Array, Trace

HOST_WORK_NS = 50_000
"""A gap between calls this long counts as work that may touch the host's data."""
PYTHON_GAP_NS = 250_000
"""Python's own time from a long wait to the next call stays under this."""
HOST_PASS_GB_S = 20
"""No pass of the host over downloaded data is taken to be quicker."""


class Hazards(NamedTuple):
    """Pairs of rows that share a buffer which one of them writes. They imply all other pairs."""

    later: Array
    earlier: Array
    consumes: Array
    """The later row reads what the earlier one wrote."""


def hazards(rows: Array, buffers: Array, written: Array) -> Hazards:
    """Return the hazards among uses that are in the order of their rows, reads first."""
    order = np.argsort(buffers, kind="stable")
    rows, buffers, written = rows[order], np.append(buffers[order], -1), written[order]
    before, after = shifted(last_marked(written), -1)[: len(rows)], next_marked(written)
    follows = np.flatnonzero(buffers[before] == buffers[:-1])
    leads = np.flatnonzero((buffers[after] == buffers[:-1]) & ~written)
    later = np.append(rows[follows], rows[after[leads]])
    earlier = np.append(rows[before[follows]], rows[leads])
    consumes = np.append(~written[follows], np.zeros(len(leads), bool))
    apart = later != earlier
    return Hazards(later[apart], earlier[apart], consumes[apart])


def buffer_hazards(trace: Trace, with_host: bool = False) -> Hazards:
    return trace.remember(("hazards", with_host), lambda: _buffer_hazards(trace, with_host))


def _buffer_hazards(trace: Trace, with_host: bool) -> Hazards:
    uses = buffer_uses(trace)
    ops = trace.ops[uses.rows]
    # The host may write to whatever it maps.
    written = uses.written | (ops == Op.MAP) | (ops == Op.UNMAP)
    chosen = (ops <= LAST_TRANSFER) | with_host
    return hazards(uses.rows[chosen], uses.buffers[chosen], written[chosen])


def obstacle(trace: Trace) -> str | None:
    """Return why the rows cannot simply be run one after another in order, if they cannot."""
    causes = {
        "waits between streams that the profiler did not record": trace.metadata.waits_unknown,
        "several threads": np.ptp(trace.values("thread")) > 0,
        "user events": trace.values("user_event").any(),
        "child kernels": trace.values("from_device").any(),
    }
    return next((cause for cause, found in causes.items() if found), None)


def last_in_queue(trace: Trace, marks: Array) -> Array:
    """Return for each row the latest earlier one that is marked and of its queue, or -1."""
    return last_of_group(trace.values("queue"), marks)


def waits_across_queues(trace: Trace) -> tuple[Array, Array]:
    """Return each command that waits for one of another queue, and that one."""
    queues, queued = trace.values("queue"), in_queue(trace)
    owners, events = trace.waits.owners(), trace.waits.items
    crossing = queued[owners] & queued[events] & (queues[owners] != queues[events])
    return owners[crossing], events[crossing]


def host_waits(trace: Trace) -> tuple[Array, Array]:
    """Return each call in which the host waits for a command, and that command."""
    owners, events = trace.waits.owners(), trace.waits.items
    listed = (trace.ops[owners] > Op.FLUSH) & trace.is_command[events]
    blocking = np.flatnonzero(trace.values("blocking") & trace.is_command)
    last = last_in_queue(trace, in_queue(trace))
    finishes = np.flatnonzero((trace.ops == Op.FINISH) & (last >= 0))
    calls = np.concatenate([owners[listed], blocking, finishes])
    return calls, np.concatenate([events[listed], blocking, last[finishes]])


def seen_at(trace: Trace) -> Array:
    """Return the call by which the host knows that each command has ended, if queues keep order.

    Where no call shows it, that is the number of rows.
    """
    return seen_through(trace, *host_waits(trace))


def seen_through(trace: Trace, calls: Array, commands: Array) -> Array:
    """As `seen_at`, if *calls* are those in which the host waits for *commands*."""
    size = len(trace)
    own = np.full(size, size)
    np.minimum.at(own, commands, calls)
    queued, queues = in_queue(trace), trace.values("queue")
    order = np.argsort(queues, kind="stable")[::-1]
    # Offsets by queue restart the running minimum at each queue.
    offsets, seen = queues[order] * (size + 1), np.empty(size, np.int64)
    seen[order] = np.minimum.accumulate(np.where(queued, own, size)[order] + offsets) - offsets
    return np.where(queued, seen, own)


def follows_host_work(trace: Trace) -> Array:
    """In Python, a gap must also be long enough for a pass over the data last transferred."""
    lead_ns = trace.values("lead_ns")
    works = lead_ns >= HOST_WORK_NS
    rows = np.flatnonzero(works & (lead_ns < PYTHON_GAP_NS) & trace.known("call_site"))
    if len(rows):
        in_python = np.asarray(pc.match_substring(trace.column("call_site").take(rows), ".py:"))
        moves, sizes = is_transfer(trace), np.append(trace.values("bytes"), 0)
        moved = sizes[shifted(last_marked(moves), -1)[rows]]
        moved = np.where(moves[rows], np.minimum(moved, sizes[rows]), moved)
        works[rows[in_python & (lead_ns[rows] * HOST_PASS_GB_S < moved)]] = False
    return np.asarray(works)


def results_sent(trace: Trace) -> tuple[Array, Array]:
    """Return each upload that sends a result back, with each download that it may come from."""
    uploads = np.flatnonzero(trace.values("sends_result") & in_queue(trace))
    downloads = np.flatnonzero((trace.ops == Op.READ) & in_queue(trace))
    places = np.searchsorted(downloads, uploads)[:, None] - np.arange(1, RECENT_DOWNLOADS + 1)
    return uploads[np.nonzero(places >= 0)[0]], downloads[places[places >= 0]]
