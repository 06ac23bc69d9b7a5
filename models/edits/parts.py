"""Cutting a command into parts, whose work adds up exactly, and estimating their durations."""

import numpy as np

from wavecast.models.analysis.pricing import TIMED_BY
from wavecast.models.edits.rows import put
from wavecast.models.engine.cpu import Simulation
from wavecast.models.engine.roofline import UNKNOWN_GROUP_SIZE
from wavecast.models.hardware.machine import Machine
from wavecast.traces.table import masks
from wavecast.traces.table.ops import Op
from wavecast.traces.table.schema import TOTALS
from wavecast.traces.table.trace import Array, Trace

UNKNOWN_UNITS = 2**20


def group_sizes(trace: Trace) -> Array:
    return trace.values("group_size", UNKNOWN_GROUP_SIZE)


def units(trace: Trace) -> Array:
    """Return into how many parts each row can be cut: its work-groups, or its bytes."""
    groups = -(-trace.values("work_items") // np.maximum(group_sizes(trace), 1))
    counts = np.where(trace.ops == Op.KERNEL, groups, trace.values("bytes", -1))
    return np.where(counts > 0, counts, UNKNOWN_UNITS * ~trace.known("bytes"))


def cut(trace: Trace, where: Array, start: Array, end: Array, source: Machine | None) -> Trace:
    """Reduce each marked row to its part from *start* to *end*, both counted in `units`."""
    total, is_kernel = np.maximum(units(trace), 1), trace.ops == Op.KERNEL
    low, high, edited = start / total, end / total, trace
    for name in (*TOTALS, "bytes"):
        if trace.has(name):
            values = trace.values(name)
            part = np.where(end == total, values, np.rint(values * high)) - np.rint(values * low)
            edited = put(edited, where & trace.known(name), **{name: part.astype(values.dtype)})
    size = group_sizes(trace)
    items = np.minimum(end * size, trace.values("work_items")) - start * size
    edited = put(edited, where & is_kernel & trace.known("work_items"), work_items=items)
    edited = put(edited, where, global_size=None, local_size=None)
    measured = where & trace.known("solo_ns")
    if not measured.any():
        return edited
    share, solo_ns, fixed_ns = high - low, trace.values("solo_ns"), np.zeros(len(trace))
    if source is not None:
        device = source.device.values
        fixed_ns += np.where(is_kernel, device.kernel_overhead_ns, device.transfer_setup_ns)
        share = _time_shares(trace, edited, measured & is_kernel, share, source)
    fixed_ns = np.minimum(fixed_ns, solo_ns)
    part_ns = np.rint(fixed_ns + (solo_ns - fixed_ns) * share).astype(np.int64)
    return put(edited, measured, solo_ns=part_ns)


def _time_shares(whole: Trace, part: Trace, kernels: Array, share: Array, source: Machine) -> Array:
    """Return each part's share of the time. One too small to fill the GPU takes longer."""
    if not kernels.any():
        return share
    rows, share = np.flatnonzero(kernels), share.copy()
    (whole_ns, whole_unit_ns), (part_ns, part_unit_ns) = (
        model_ns(each, rows, source) for each in (whole, part)
    )
    by_work, by_shape = part_ns / np.maximum(whole_ns, 1e-9), part_unit_ns / whole_unit_ns
    modelled = np.where(masks.has_work(whole)[rows], by_work, share[rows] * by_shape)
    share[rows] = np.clip(modelled, share[rows], 1)
    return share


def model_ns(trace: Trace, rows: Array, source: Machine) -> tuple[Array, Array]:
    """Return the model's time for each kernel, and for a unit of ALU work at its launch size."""
    kept = ("op", "profile", *TIMED_BY)
    columns = {name: trace.columns[name] for name in kept if trace.has(name)}
    # Lowering works out the model's time for any row that has a duration.
    kernels = Trace(columns).take(rows).with_columns(solo_ns=np.ones(len(rows), np.int64))
    program = Simulation.of(kernels, source, source).program
    kinds = program.rows["kind"]
    return program.kinds["source_ns"][kinds], program.kinds["source_alu_bound_ns"][kinds]
