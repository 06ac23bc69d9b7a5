"""Boolean masks that select kinds of row in a trace."""

import numpy as np
import pyarrow.compute as pc

from wavecast.traces.table.ops import LAST_LAUNCH, LAST_TRANSFER, Op
from wavecast.traces.table.schema import HOST_TRAFFIC, WORK_COLUMNS
from wavecast.traces.table.trace import Array, Trace


def is_transfer(trace: Trace) -> Array:
    return np.asarray((trace.ops > LAST_LAUNCH) & (trace.ops <= LAST_TRANSFER))


def names_queue(trace: Trace) -> Array:
    return np.asarray(trace.is_command | (trace.ops == Op.FLUSH) | (trace.ops == Op.FINISH))


def in_queue(trace: Trace) -> Array:
    """Return the commands of the program's own queues, without the driver's implicit transfers."""
    return np.asarray(trace.is_command & ~trace.values("implicit"))


def is_out_of_order(trace: Trace) -> Array:
    """Return the rows of out-of-order queues. The flag on any row holds for its whole queue."""
    queues = trace.values("queue")
    return np.isin(queues, np.unique(queues[trace.values("out_of_order")]))


def has_work(trace: Trace) -> Array:
    """Return the rows that state their work. Host traffic is only a guess, and does not count."""
    names = (name for name in WORK_COLUMNS if name not in HOST_TRAFFIC)
    return np.asarray(np.logical_or.reduce([trace.values(name) > 0 for name in names]))


def has_older_description(trace: Trace) -> Array:
    """Return the kernels that an earlier release described, by arithmetic and traffic alone."""
    if not trace.has("work_from"):
        return np.zeros(len(trace), bool)
    from_source = np.asarray(pc.equal(trace.column("work_from"), "source").fill_null(False))
    return np.asarray(from_source & (trace.ops == Op.KERNEL) & ~trace.known("profile"))


def can_be_modelled(trace: Trace) -> Array:
    """Return the launches and transfers whose time follows from their work or their size."""
    is_sized = np.where(trace.ops == Op.KERNEL, has_work(trace), trace.known("bytes"))
    return np.asarray(is_sized & (trace.ops <= LAST_TRANSFER))


def ran_on_device(trace: Trace) -> Array:
    """Return the launches and transfers that have a start and an end."""
    timed = trace.known("start_ns") & trace.known("end_ns")
    return np.asarray(timed & (trace.ops <= LAST_TRANSFER))


def orphans(trace: Trace) -> Array:
    """Return the child kernels that no earlier kernel of their queue can have launched."""
    children, queues = trace.values("from_device"), trace.values("queue")
    first_parents = np.full(queues.max() + 1, len(trace))
    parents = np.flatnonzero((trace.ops == Op.KERNEL) & ~children)
    np.minimum.at(first_parents, queues[parents], parents)
    return np.asarray(children & (np.arange(len(trace)) < first_parents[queues]))
