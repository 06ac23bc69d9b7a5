"""The waits that a driver adds to those in a program's wait lists."""

import numpy as np

from wavecast.models.lowering.scripts import Rules
from wavecast.traces.table.ops import Op
from wavecast.traces.table.trace import Array, Trace


def wait_lists(trace: Trace, queues: Array, rules: Rules) -> tuple[Array, Array]:
    """Return where each row's events start, and the rows of all those events."""
    offsets, events = trace.waits.offsets, np.array(trace.waits.items, np.int64)
    # A command delays no other while the want of a flush or a user event keeps it on the host.
    all_reach_gpu = rules.waits_flush_producer and not trace.has("signals")
    if not (rules.kernel_events_in_order and all_reach_gpu and len(events)):
        return offsets, events
    waiters = np.repeat(np.arange(len(trace)), np.diff(offsets))
    on_kernel = trace.is_command[waiters] & (trace.ops[events] == Op.KERNEL)
    on_kernel &= queues[waiters] != queues[events]
    more = _earlier_commands(trace, queues, waiters[on_kernel], events[on_kernel])
    waiters, events = np.concatenate([(waiters, events), *more], axis=1)
    order = np.argsort(waiters, kind="stable")
    starts = np.searchsorted(waiters[order], np.arange(len(trace) + 1))
    return starts.astype(offsets.dtype), events[order]


def _earlier_commands(trace: Trace, queues: Array, waiters: Array, kernels: Array) -> list[Array]:
    """Pair each waiter with the last command that every third queue got before its kernel."""
    pairs = []
    for queue in np.unique(queues[trace.is_command]):
        commands = np.flatnonzero(trace.is_command & (queues == queue))
        last = np.searchsorted(commands, kernels) - 1
        counts = (last >= 0) & (queues[waiters] != queue) & (queues[kernels] != queue)
        pairs.append(np.array([waiters[counts], commands[last[counts]]]))
    return pairs
