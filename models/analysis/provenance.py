"""Where each kernel's predicted time came from, and which launches suit another device."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavecast.models.hardware.machine import Machine
from wavecast.traces.table.ops import Op
from wavecast.traces.table.trace import Trace, release_arrow_memory

FROM_WORK = {"source": "described work", "annotation": "annotation", "counters": "counters"}
LOOPING_BYTES = 256
"""A work-item with this much of a buffer to itself is taken to loop over it."""
_MOST_LOOKED_AT = 1000


def time_sources(
    program: Trace, solo_ns: pa.Array, source: Machine, machine: Machine
) -> list[dict[str, Any]]:
    """Return a row for each kernel and source of its time, the longest first."""
    found = _kernel_totals(program, solo_ns)
    release_arrow_memory(len(program))
    measured = "measured here" if source.device.values == machine.device.values else "rescaled"
    return [
        {
            "name": each["name"],
            "launches": each["solo_ns_count"],
            "solo_ns": each["solo_ns_sum"],
            "time_from": (
                measured if each["measured"] else FROM_WORK.get(each["work_from"], "stated work")
            ),
            "work_from": each["work_from"],
        }
        for each in found.sort_by([("solo_ns_sum", "descending")]).to_pylist()
    ]


def _kernel_totals(program: Trace, solo_ns: pa.Array) -> pa.Table:
    rows = np.flatnonzero(program.ops == Op.KERNEL)
    table = pa.table(
        {
            "name": program.column("name").take(rows),
            "work_from": program.column("work_from").take(rows),
            "measured": program.known("solo_ns")[rows],
            "solo_ns": solo_ns.take(rows).fill_null(0),
        }
    )
    sums = [("solo_ns", "count"), ("solo_ns", "sum")]
    return table.group_by(["name", "work_from", "measured"], use_threads=False).aggregate(sums)


def with_sizing_note(program: Trace, source: Machine, target: Machine) -> Trace:
    """Add a note if a launch seems sized for the source device, and leaves *target* half idle."""
    there, here = source.device.values, target.device.values
    if there.compute_units == here.compute_units or not program.has("arguments"):
        return program
    items, size = program.values("work_items"), program.values("group_size")
    groups, slots = items // np.maximum(size, 1), here.waves_per_cu * here.wave_size
    suspect = (program.ops == Op.KERNEL) & (size > 0) & (2 * items <= here.compute_units * slots)
    suspect &= (groups % there.compute_units == 0) & (groups % here.compute_units != 0)
    rows = np.flatnonzero(suspect)[:_MOST_LOOKED_AT]
    passed = pc.take(program.column("arguments"), rows).to_pylist()
    for row, names in zip(rows.tolist(), passed, strict=True):
        largest = max((program.metadata.buffers.get(name, 0) for name in names or ()), default=0)
        if largest >= LOOPING_BYTES * items[row]:
            return program.with_notes(
                f"{program.label(row)} looks sized for another device: its {items[row]:,} "
                f"work-items fill {items[row] / (here.compute_units * slots):.0%} of "
                f"{target.name}. If the program asks the device, record with --as-device.",
            )
    return program
