"""Finding, for many rows at once, the next call that concerns the same queue."""

import numpy as np

from wavecast.traces.table import Array


def first_of_queue(
    size: int, calls: Array, call_queues: Array, starts: Array, queues: Array
) -> Array:
    """Return for each of *starts* the first of *calls* from that row on that is of its queue.

    Where there is none, return *size*, the number of rows.
    """
    span = np.int64(size + 1)
    keys = np.append(np.sort(call_queues.astype(np.int64) * span + calls), np.iinfo(np.int64).max)
    found = keys[np.searchsorted(keys, queues.astype(np.int64) * span + starts)]
    return np.asarray(np.where(found // span == queues, found % span, size))
