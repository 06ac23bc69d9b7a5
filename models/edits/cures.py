"""The edit that takes one flaw out of every kernel that it slows."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavecast.models.analysis.cures import Flaw
from wavecast.models.analysis.pricing import WORTHWHILE_SHARE, Priced, priced_cures, times_ns
from wavecast.models.edits.rows import declined, put
from wavecast.models.edits.splitting import kernel_names
from wavecast.models.engine.cpu import Simulation
from wavecast.models.hardware.machine import Machine
from wavecast.models.kernels.profiles import with_registers_of
from wavecast.traces.table.masks import has_work
from wavecast.traces.table.ops import Op
from wavecast.traces.table.schema import rows_to_columns
from wavecast.traces.table.trace import Array, Trace


def cure(trace: Trace, flaw: Flaw, machine: Machine | None, source: Machine | None) -> Trace:
    if machine is None or source is None:
        raise declined(trace, "cure", "what slows a kernel depends on the device; name one")
    trace = with_registers_of(trace, machine)
    cures, places = cures_of(trace, flaw, machine, source)
    if not cures:
        cause = (
            f"curing {flaw} saves no launch {WORTHWHILE_SHARE:.0%} of its time on {machine.name}"
        )
        raise declined(trace, "cure", cause)
    changes = [each.launch.columns(each.cure.changes) for each in cures]
    for columns, solo_ns in zip(changes, _durations_ns(cures, source), strict=True):
        columns["solo_ns"] = solo_ns
    cured, indices = places >= 0, pa.array(places, mask=places < 0)
    edited = trace.with_columns(
        **{
            name: pc.coalesce(values.take(indices), trace.column(name))
            for name, values in rows_to_columns(changes).items()
        }
    )
    reshaped = np.array([bool(each.keys() & {"work_items", "group_size"}) for each in changes])
    edited = put(edited, cured & reshaped[places], global_size=None, local_size=None)
    return edited.with_notes(
        f"Assumes of {kernel_names(trace, cured)} that {cures[0].cure.assumes}. "
        "The saving is the most that the change can give."
    )


def cures_of(
    trace: Trace, flaw: Flaw, machine: Machine, source: Machine
) -> tuple[list[Priced], Array]:
    """Return the cure of each distinct launch that has the flaw, and each row's index or -1."""

    def priced() -> tuple[list[Priced], Array]:
        simulation = Simulation.of(trace, machine, source)
        kinds, rows = simulation.program.rows["kind"], np.flatnonzero(trace.ops == Op.KERNEL)
        rows = rows[has_work(trace)[rows]]
        firsts = rows[np.unique(kinds[rows], return_index=True)[1]]
        cures = priced_cures(trace, simulation, firsts, [flaw])
        places = np.full(len(simulation.program.kinds), -1)
        places[kinds[[each.row for each in cures]]] = np.arange(len(cures))
        return cures, places[kinds]

    return trace.remember((flaw, machine.numbers, source.numbers), priced)


def _durations_ns(cures: list[Priced], source: Machine) -> list[Any]:
    """Shorten measured durations by the model's ratio, on the device that measured them."""
    measured_ns = np.array([each.launch.kind.solo_ns for each in cures])
    if (measured_ns < 0).all():
        return [None] * len(cures)
    before_ns, after_ns = times_ns(cures, source)
    fixed_ns = np.minimum(measured_ns, source.device.values.kernel_overhead_ns)
    cured_ns = np.rint(fixed_ns + (measured_ns - fixed_ns) * after_ns / before_ns).astype(np.int64)
    return list(np.where(measured_ns >= 0, cured_ns, None))
