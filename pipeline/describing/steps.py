"""A kernel's accesses to global memory, grouped into the steps that are in flight together."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from wavecast.describing.assembly import Code
from wavecast.interpreter import Access, Kernel, Space
from wavecast.traces.table.trace import Array


class Steps(NamedTuple):
    starts: Array
    """Whether each site is the first of its step."""
    vector_loads: list[Array]
    scalar_loads: list[Array]
    """The sites of each step that loads."""


def steps_of(kernel: Kernel, code: Code) -> Steps:
    """Deal each block's loads, in order, to the batches that its assembly waits for."""
    sites, batches = kernel.sites, Counter[str | None]()
    for batch in code.memory_batches:
        batches.update({code.blocks[at].name for at in batch.loads})
    steps, is_global = Steps(np.zeros(len(sites), bool), [], []), sites["space"] != Space.LOCAL
    for block in np.unique(sites["block"][is_global]).tolist():
        own = np.flatnonzero(is_global & (sites["block"] == block))
        count, access = batches[kernel.blocks[block]], sites["access"][own]
        loads = own[(access == Access.LOAD) | ((access == Access.ATOMIC) & (count > 0))]
        parts = np.array_split(loads, np.clip(count, 1, len(loads))) if len(loads) else []
        steps.starts[[part[0] for part in parts or [own]]] = True
        (steps.vector_loads if count else steps.scalar_loads).extend(parts)
    return steps
