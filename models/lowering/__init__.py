"""Lowering: from a trace to the flat arrays that the engine runs."""

from typing import Any

import numpy as np
import pyarrow as pa

from wavecast.models.compiled.compiler import EntryPoint
from wavecast.models.compiled.records import NONE
from wavecast.models.hardware.machine import SETTING_KEYS, Machine
from wavecast.models.lowering import ports
from wavecast.models.lowering.checks import write_checked_scripts
from wavecast.models.lowering.features import (
    blits,
    check_children,
    group_waits,
    host_traffic,
    partitions,
)
from wavecast.models.lowering.kinds import find_kinds
from wavecast.models.lowering.program import FEW_ROWS, Outline, Program, Row, Script, Step
from wavecast.models.lowering.scripts import BufferUse, Call, Counts, Draft, Queue, Rules
from wavecast.models.lowering.wait_lists import wait_lists
from wavecast.traces.table import masks
from wavecast.traces.table.buffers import BufferUses, buffer_uses, footprint_bytes, knows_buffers
from wavecast.traces.table.checks import check
from wavecast.traces.table.ops import LAST_LAUNCH, LAST_TRANSFER, HostMemory, Op
from wavecast.traces.table.trace import Array, Trace, release_arrow_memory

RULE_KEYS = tuple(
    next(key for key in SETTING_KEYS if key.endswith(f".{rule}")) for rule in Rules._fields
)
"""The settings whose change needs a new lowering."""
RINGS_KEY = "device.compute_rings"
"""So does this one, under `rings_by_use`."""

# Upper bounds. Pages that are never written cost no memory.
STEPS_PER_ROW = 18
STEPS_PER_WAIT = 4

_SIDE_WORK = (
    *("atomics", "gds_atomics", "svm_atomics", "host_read_bytes", "host_write_bytes"),
    *("cache_bytes", "waits_for_all", "wait_ahead"),
)

_write_checked_scripts = EntryPoint(write_checked_scripts)


def rule_keys(machine: Machine) -> tuple[str, ...]:
    return (*RULE_KEYS, RINGS_KEY) if machine.runtime.values.rings_by_use else RULE_KEYS


def rules_of(machine: Machine) -> Rules:
    values = {rule: machine.get(key) for rule, key in zip(Rules._fields, RULE_KEYS, strict=True)}
    values["profiling"] = NONE if values["profiling"] is None else int(values["profiling"])
    values["rings_by_use"] *= machine.get(RINGS_KEY)
    return Rules(**values)


def lower(trace: Trace, rules: Rules) -> Program:
    if not len(trace) or trace.values("queue").min() < 0:
        check(trace)
    if trace.has("signals"):
        # A command that waits for a user event cannot be dispatched in its call.
        rules = rules._replace(direct_dispatch=False)
    is_transfer = masks.is_transfer(trace)
    as_traced = rules.profiling == NONE
    profiled = trace.values("profiled") if as_traced else np.full(len(trace), bool(rules.profiling))
    is_blit = blits(trace, rules.transfers_as_kernels)
    holds_ring = is_transfer & profiled & rules.profiling_blocks_dma & ~is_blit
    check_children(trace)
    uses, (partition, edges) = buffer_uses(trace), partitions(trace)
    extras = {**partition, **group_waits(trace), **host_traffic(trace, uses)}
    extras |= {"is_blit": is_blit} if is_blit.any() else {}
    kinds, kind_of_row = find_kinds(
        trace, {"profiled": profiled, "holds_ring": holds_ring, **extras}
    )
    rows = _rows(trace, kinds, kind_of_row)
    calls = _calls(trace, rules)
    calls["holds_ring"] = holds_ring
    calls["op"][is_blit] = Op.COPY
    calls["may_hold_worker"] = is_transfer & (trace.host_memories != HostMemory.PINNED)
    draft: Any = _draft(trace, rules, calls, rows, uses)
    _deal_out_ports(trace, rules, draft)
    draft.outline["has_side_work"] = any(kinds[name].max() > 0 for name in _SIDE_WORK)
    del uses, extras, kind_of_row
    release_arrow_memory(len(trace))
    if not _write_checked_scripts.if_small(len(trace) <= FEW_ROWS)(draft, rules):
        # A trace that was changed in memory has not had the checks that a file gets.
        check(trace)
        raise RuntimeError(f"{trace.origin.name}: lowering made an index that is out of range")
    steps, actors = draft.counts[0]
    return Program(
        draft.outline, draft.scripts[:actors], draft.steps[:steps], draft.rows, kinds, edges
    )


def _rows(trace: Trace, kinds: Array, kind_of_row: Array) -> Array:
    rows = Row.table(len(trace))
    rows["kind"] = kind_of_row
    for name in ("op", "partition", "holds_ring"):
        rows[name] = kinds[name][kind_of_row]
    rows["next_in_queue"] = rows["dispatcher"] = NONE
    rows["lead_ns"], rows["call_ns"] = trace.values("lead_ns"), trace.values("call_ns", -1)
    rows["queue"] = trace.values("queue") * masks.names_queue(trace)
    if trace.has("implicit"):
        rows["queue"][trace.values("implicit") & trace.is_command] = rows["queue"].max() + 1
    return rows


def _calls(trace: Trace, rules: Rules) -> Array:
    calls = Call.table(len(trace))
    calls["op"], calls["is_command"] = trace.ops, trace.is_command
    calls["blocking"], calls["knows_buffers"] = trace.values("blocking"), knows_buffers(trace)
    calls["from_device"] = trace.values("from_device")
    calls["previous"] = calls["previous_launch"] = calls["batch_end"] = NONE
    calls["previous_in_ring"] = NONE
    calls["signals"] = trace.rows_of(trace.columns["signals"]) if trace.has("signals") else NONE
    if trace.has("thread"):
        calls["thread"] = trace.thread_numbers
    if rules.honours_out_of_order and trace.has("out_of_order"):
        calls["out_of_order"] = masks.is_out_of_order(trace)
    return calls


def _draft(trace: Trace, rules: Rules, calls: Array, rows: Array, uses: BufferUses) -> Draft:
    queues, threads = int(rows["queue"].max()) + 1, int(calls["thread"].max()) + 1
    outline = Outline.table(1)
    outline["queues"], outline["threads"] = queues, threads
    outline["own_queues"] = queues - (trace.values("implicit") & trace.is_command).any()
    outline["replay_error"] = trace.metadata.replay_error
    outline["footprint_bytes"] = footprint_bytes(trace, uses)
    actors = 4 * queues + threads + int(calls["out_of_order"].sum())
    entries, pairs = _use_entries(uses, rows["queue"], queues)
    wait_offsets, waits = wait_lists(trace, rows["queue"], rules)
    return Draft(
        calls=calls,
        wait_offsets=wait_offsets,
        waits=waits,
        use_offsets=np.searchsorted(uses.rows, np.arange(len(trace) + 1)),
        uses=entries,
        queues=Queue.filled(queues, NONE),
        buffers=BufferUse.filled(pairs, NONE),
        counts=Counts.table(1),
        last_steps=np.empty(actors, np.int32),
        outline=outline,
        scripts=Script.table(actors),
        steps=np.empty(STEPS_PER_ROW * len(trace) + STEPS_PER_WAIT * len(waits), Step.dtype),
        rows=rows,
    )


def _deal_out_ports(trace: Trace, rules: Rules, draft: Any) -> None:
    queues, ops, workers = (
        draft.rows["queue"],
        draft.calls["op"],
        draft.scripts[: len(draft.queues)],
    )
    if len(workers) > 1:
        workers["copying_order"] = ports.copying_order(ops, trace.values("bytes", -1), queues)
    if not rules.rings_by_use:
        return
    workers["ring"] = rings = ports.rings_by_use(trace, queues, rules.rings_by_use)
    draft.outline["rings"] = rings.max() + 1
    if rules.rings_keep_order and rules.direct_dispatch:
        is_packet = trace.is_command & ((ops <= LAST_LAUNCH) | (ops > LAST_TRANSFER))
        previous = ports.previous_in_ring(is_packet, rings[queues], np.bincount(rings) > 1)
        draft.calls["previous_in_ring"] = np.where(is_packet | (ops == Op.FINISH), previous, NONE)


def _use_entries(uses: BufferUses, queue_of_row: Array, queues: int) -> tuple[Array, int]:
    """Number each pair of a buffer and a queue, since hazards are tracked queue by queue."""
    queue_of_use, usual_queues = queue_of_row[uses.rows], np.zeros(len(uses.names), np.int32)
    usual_queues[uses.buffers] = queue_of_use
    # A buffer's own number serves for one of its queues, which spares most uses the hashing.
    other = np.flatnonzero(usual_queues[uses.buffers] != queue_of_use)
    pairs = pa.array(uses.buffers[other] * queues + queue_of_use[other]).dictionary_encode()
    numbers = uses.buffers.copy()
    numbers[other] = len(uses.names) + np.asarray(pairs.indices)
    return 2 * numbers + uses.written, len(uses.names) + len(pairs.dictionary)
