"""Edits to what kernels do and where they run."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from wavecast.models.analysis import order
from wavecast.models.edits import parts
from wavecast.models.edits.rows import declined, flushed_after, put, with_new_rows
from wavecast.models.edits.splitting import kernel_names
from wavecast.models.hardware.machine import Machine
from wavecast.models.lowering.features import MOST_PARTITIONS
from wavecast.traces.base.errors import InputError, quote, suggest
from wavecast.traces.table.buffers import knows_buffers
from wavecast.traces.table.checks import MOST_WHOLE
from wavecast.traces.table.kernels import kernels_of
from wavecast.traces.table.masks import in_queue, is_out_of_order
from wavecast.traces.table.ops import LAST_LAUNCH, Op
from wavecast.traces.table.schema import TOTALS
from wavecast.traces.table.searches import marked
from wavecast.traces.table.trace import Array, Trace
from wavecast.traces.table.waits import waiting_also

GPU_ONLY = (
    *("work_items", "group_size", "vgprs", "sgprs", "lds_bytes", "code_bytes"),
    *("profile", "solo_ns"),
)
CALL_COLUMNS = ("blocking", "lead_ns", "call_ns", "profiled", "partition", "partition_share")


def scale(trace: Trace, factors: Mapping[str, float | None]) -> Trace:
    """Multiply the duration and the work of each named kernel."""
    names, owners = kernels_of(trace)
    launched = set(names)
    for name in (name for name in factors if name not in launched):
        cause = f"no kernel is named {quote(name)}; {suggest(name, names)}"
        raise InputError(f"{trace.origin.name}, edit scale: {cause}")
    changed = {name: factor for name, factor in factors.items() if factor not in (None, 1)}
    if not changed:
        return trace
    by_row = np.array([*(changed.get(name, 1) for name in names), 1], float)[owners]
    chosen = by_row != 1
    for column in filter(trace.has, TOTALS):
        trace = put(trace, chosen & trace.known(column), **{column: trace.values(column) * by_row})
    solo_ns = np.minimum(np.rint(trace.values("solo_ns") * by_row), MOST_WHOLE)
    trace = put(trace, chosen & trace.known("solo_ns"), solo_ns=solo_ns.astype(np.int64))
    return trace.with_notes(
        *(f"Assumes that kernel {quote(k)} does {v:g} times its work." for k, v in changed.items())
    )


def partition(trace: Trace, count: int | None) -> Trace:
    """Assign the contexts, or else the queues, to *count* equal sets of CUs, or to one each."""
    launches, owners = trace.ops <= LAST_LAUNCH, trace.values("context")
    if len(np.unique(owners[launches])) < 2:
        owners = trace.values("queue")
    found = np.unique(owners[launches])
    count = count or len(found)
    if len(found) < max(count, 2) or count > MOST_PARTITIONS:
        cause = (
            f"kernels run in {len(found)} of the contexts or queues; partitions need at least "
            f"one each, and there can be 2 to {MOST_PARTITIONS} (add the edit `queues`)"
        )
        raise declined(trace, "partition", cause)
    if (trace.known("group_wait") & launches).any():
        cause = (
            "work-groups that spin may not all fit in a partition; give `partition` in the trace"
        )
        raise declined(trace, "partition", cause)
    trace = trace.with_columns(partition=None, partition_share=None)
    return put(trace, launches, partition=np.searchsorted(found, owners) % count).with_notes(
        "Assumes that the CUs can be partitioned, which is hypothetical: AMD's driver refuses it.",
    )


def share_with_cpu(
    trace: Trace, share: float, machine: Machine | None, source: Machine | None
) -> Trace:
    """Give the last work-groups of each kernel to a `host` row that runs beside it."""
    # Only the amounts depend on the share, so a sweep over shares lays out the rows once.
    trace, on_cpu, on_gpu, total = trace.remember("cpu_share", lambda: _duplicated(trace))
    edge = np.clip(np.rint(total * (1 - share)), 1, total - 1)
    start, end = (np.where(on_cpu, *ends).astype(np.int64) for ends in ((edge, 0), (total, edge)))
    trace = parts.cut(trace, on_cpu | on_gpu, start, end, source)
    trace = put(trace, on_cpu, op="host", **dict.fromkeys(GPU_ONLY + CALL_COLUMNS))
    return _with_other_instructions(trace, on_cpu, machine)


class _Duplicated(NamedTuple):
    """A program in which each shared kernel has a whole copy, which will become the CPU's part."""

    trace: Trace
    on_cpu: Array
    on_gpu: Array
    units: Array


def _duplicated(trace: Trace) -> _Duplicated:
    if cause := order.obstacle(trace):
        raise declined(trace, "cpu_share", f"the program has {cause}; share it in its source")
    work = sum(trace.values(name) for name in ("flops", "flops_f64", "dram_bytes"))
    chosen = (trace.ops == Op.KERNEL) & (work > 0) & (parts.units(trace) > 1)
    chosen &= ~trace.known("group_wait") & ~is_out_of_order(trace)
    if not chosen.any():
        cause = (
            "no kernel of several work-groups in an in-order queue gives `flops` or `dram_bytes`"
        )
        raise declined(trace, "cpu_share", cause)
    rows, names = np.flatnonzero(chosen), kernel_names(trace, chosen)
    trace, new = with_new_rows(trace, rows + 1, rows, copies=True)
    on_cpu = new >= 0
    kernels = np.flatnonzero(on_cpu) - 1
    # The CPU's part needs whatever the kernel needed.
    before = order.last_in_queue(trace, in_queue(trace) & ~on_cpu)[kernels]
    trace = waiting_also(trace, kernels[before >= 0] + 1, before[before >= 0])
    # The host now waits earlier than it did, so flush what it waits for, in other queues too.
    awaited = (kernels, before[before >= 0], order.waits_across_queues(trace)[1])
    flushed = flushed_after(trace, marked(len(trace), np.concatenate(awaited)))
    on_cpu, on_gpu = (np.isin(flushed.ids, trace.ids[each]) for each in (kernels + 1, kernels))
    # Later edits assume that a host row with no buffers touches no kernel's data, so name one.
    flushed = put(flushed, on_cpu & ~knows_buffers(flushed), reads=None, writes=["data"])
    note = (
        f"Assumes that {names} can be split, and that the CPU reaches the data with no transfer "
        "and works at device.host_gflops and device.host_memory_gb_s."
    )
    return _Duplicated(flushed.with_notes(note), on_cpu, on_gpu, parts.units(flushed))


def _with_other_instructions(trace: Trace, on_cpu: Array, machine: Machine | None) -> Trace:
    """Give a duration to the host rows with `alu_ops`, which the engine ignores on the host."""
    counted = on_cpu & (trace.values("alu_ops") > 0)
    if not counted.any():
        return trace
    if machine is None:
        raise declined(trace, "cpu_share", "the CPU's time depends on the device; name one")
    device = machine.device.values
    flops = trace.values("flops") + 2 * (trace.values("flops_f64") + trace.values("alu_ops"))
    memory_ns = trace.values("dram_bytes") / device.host_memory_gb_s
    solo_ns = np.rint(np.maximum(flops / device.host_gflops, memory_ns)).astype(np.int64)
    return put(trace, counted, solo_ns=solo_ns)
