"""Which rows launch which kernels."""

import numpy as np
import pyarrow.compute as pc

from wavecast.traces.table.ops import Op
from wavecast.traces.table.trace import Array, Trace


def kernels_of(trace: Trace) -> tuple[list[str], Array]:
    """Return the kernel names in order of first launch, and each row's index in them, or -1."""
    encoded = pc.if_else(trace.ops == Op.KERNEL, trace.column("name"), None).dictionary_encode()
    return encoded.dictionary.to_pylist(), np.asarray(encoded.indices.fill_null(-1), np.int64)
