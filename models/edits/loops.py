"""Moving a loop of launches onto the device."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavecast.models.analysis import order
from wavecast.models.analysis.spinning import limits_in_words, unknown_in_words
from wavecast.models.edits import parts
from wavecast.models.edits.rows import declined, flushed_after, name_lists, put, without
from wavecast.models.edits.splitting import kernel_names
from wavecast.models.edits.waits import drop_waits
from wavecast.models.engine.residency import occupancy_of, unknown_limits
from wavecast.models.engine.roofline import barrier_ns
from wavecast.models.hardware.machine import Machine
from wavecast.models.kernels.profiles import profiles_of
from wavecast.traces.table import masks
from wavecast.traces.table.buffers import buffer_uses, knows_buffers
from wavecast.traces.table.masks import is_out_of_order
from wavecast.traces.table.ops import Op
from wavecast.traces.table.schema import TEXT, TOTALS
from wavecast.traces.table.searches import distinct, last_marked, marked, next_marked, shifted
from wavecast.traces.table.trace import Array, Trace
from wavecast.traces.table.waits import with_waits

RESOURCES = ("vgprs", "sgprs", "lds_bytes")
PROBE_LENGTH = 1e12


def move_launch_loops(
    trace: Trace, how: str, machine: Machine | None, source: Machine | None
) -> Trace:
    if cause := order.obstacle(trace):
        raise declined(trace, "launch_loop", f"the program has {cause}; move it in its source")
    if how == "device" and trace.metadata.api != "opencl":
        cause = "HIP has no dynamic parallelism, and CUDA's is not modelled; try `persistent`"
        raise declined(trace, "launch_loop", cause)
    trace, repeats = continuing_launches(trace, how)
    if not repeats.any():
        cause = "no two kernels follow each other in an in-order queue with no host work between"
        raise declined(trace, "launch_loop", cause)
    heads, names = np.append(repeats[1:], False) & ~repeats, kernel_names(trace, repeats)
    if how == "device":
        # A child waits for nothing but its parent, which must therefore wait for all of its data.
        trace = _with_all_buffers(trace, repeats, heads)
        trace = flushed_after(put(trace, repeats, from_device=True, call_ns=None), heads)
        return trace.with_notes(f"Assumes that the launches of {names} need nothing from the host.")
    if machine is None or source is None:
        raise declined(trace, "launch_loop", "a persistent kernel must fit a device; name one")
    trace, heads = (
        without(_merged(trace, repeats, heads, machine, source), repeats),
        heads[~repeats],
    )
    return flushed_after(trace, heads).with_notes(
        f"Assumes that {names} can loop over its work and its launches within one kernel, with "
        "the same registers, and needs nothing from the host meanwhile.",
        *_fitting_notes(trace, heads, machine),
    )


def continuing_launches(trace: Trace, how: str) -> tuple[Trace, Array]:
    """Return the program with each loop's launches in adjacent rows, and all but their first."""
    trace = drop_waits(trace)
    repeats = _repeats(trace, same_shape=how == "persistent")
    # Only flushes stand between the launches of a loop.
    inner = (trace.ops == Op.FLUSH) & np.append(repeats, False)[next_marked(trace.ops != Op.FLUSH)]
    return without(trace, inner), repeats[~inner]


def _repeats(trace: Trace, same_shape: bool) -> Array:
    """Return the kernels that continue a loop of launches: all but the first of each loop."""
    queues, owners, events = trace.values("queue"), trace.waits.owners(), trace.waits.items
    plain = (trace.ops == Op.KERNEL) & ~is_out_of_order(trace) & ~trace.known("group_wait")
    # A persistent kernel is sized for the whole device, and would deadlock in a partition.
    plain &= ~trace.values("blocking") & ~(trace.known("partition") & same_shape)
    before = shifted(last_marked(trace.ops != Op.FLUSH), -1)
    pauses = np.cumsum(order.follows_host_work(trace) | _flushes_another(trace, before))
    repeats = plain & plain[before] & (before >= 0) & (pauses == pauses[before])
    alike = [queues, trace.values("partition")]
    shape = [parts.group_sizes(trace), trace.known("solo_ns"), trace.known("profile")]
    for values in alike + shape * same_shape:
        repeats &= values == values[before]
    outside = (queues[owners] != queues[events]) & trace.is_command[events]
    return np.asarray(repeats & ~marked(len(trace), owners[outside]))


def _flushes_another(trace: Trace, before: Array) -> Array:
    queues = trace.values("queue")
    return np.asarray((trace.ops == Op.FLUSH) & (queues != queues[before]))


def _over_loop(repeats: Array, join: np.ufunc, values: Array) -> Array:
    """Return, for each row, the *values* of its whole loop reduced with *join*."""
    return np.asarray(join.reduceat(values, np.flatnonzero(~repeats))[np.cumsum(~repeats) - 1])


def _merged(trace: Trace, repeats: Array, heads: Array, machine: Machine, source: Machine) -> Trace:
    """Give the first launch of each loop the work, buffers and events of all."""
    edited, head_of, over_loop = trace, last_marked(~repeats), partial(_over_loop, repeats)
    for join, names in ((np.add, TOTALS), (np.maximum, RESOURCES)):
        for name in filter(trace.has, names):
            known = heads & over_loop(np.logical_or, trace.known(name))
            edited = put(edited, known, **{name: over_loop(join, trace.values(name))})
    barriers = over_loop(np.add, repeats.astype(np.int64))
    groups = np.minimum(
        over_loop(np.maximum, parts.units(trace)), _resident(edited, heads, machine)
    )
    items = groups * parts.group_sizes(trace)
    edited = put(edited, heads, group_wait="all", group_barriers=barriers, work_items=items)
    edited = _with_every_step(trace, edited, head_of, heads, machine)
    device: Any = source.device.values
    working_ns = np.maximum(trace.values("solo_ns") - device.kernel_overhead_ns, 0)
    working_ns = working_ns * _stretch(trace, edited, head_of, heads, source)
    waiting_ns = barriers * barrier_ns(groups, device)  # type: ignore[arg-type]
    solo_ns = np.rint(over_loop(np.add, working_ns) + waiting_ns + device.kernel_overhead_ns)
    edited = put(edited, heads & trace.known("solo_ns"), solo_ns=solo_ns.astype(np.int64))
    edited = put(edited, heads, global_size=None, local_size=None)
    later, earlier = head_of[trace.waits.owners()], head_of[trace.waits.items]
    edited = with_waits(edited, later[later != earlier], earlier[later != earlier])
    return _with_all_buffers(edited, repeats, heads)


def _with_every_step(
    loops: Trace, merged: Trace, head_of: Array, heads: Array, machine: Machine
) -> Trace:
    """Make a described persistent kernel work for at least as long as its launches did.

    It has the first launch's profile, and the work of all spread evenly. But between barriers each
    step takes its own time, however few work-groups it has and whatever slows them.
    """
    chosen = heads & loops.known("profile") & (loops.values("work_items") > 0)
    if not chosen.any():
        return merged
    rows, firsts = np.flatnonzero(chosen[head_of]), np.flatnonzero(chosen)
    steps_ns = np.bincount(head_of[rows], parts.model_ns(loops, rows, machine)[0])[firsts]
    # With a work-group so long that nothing else counts, the model gives the mean one's time.
    probe = _with_longest_groups(merged, firsts, np.full(len(firsts), PROBE_LENGTH))
    mean_ns = parts.model_ns(probe, firsts, machine)[0] / PROBE_LENGTH
    return _with_longest_groups(merged, firsts, steps_ns / np.maximum(mean_ns, 1e-3))


def _with_longest_groups(trace: Trace, rows: Array, multiples: Array) -> Trace:
    profiles, numbers = profiles_of(trace)
    texts = [
        profiles[number].model_copy(update={"longest_group": float(f"{multiple:.4g}")}).to_text()
        for number, multiple in zip(numbers[rows], multiples, strict=True)
    ]
    where = pa.array(marked(len(trace), rows))
    profile = pc.replace_with_mask(trace.column("profile"), where, pa.array(texts, TEXT))
    return trace.with_columns(profile=profile)


def _stretch(loops: Trace, merged: Trace, head_of: Array, heads: Array, source: Machine) -> Array:
    """Return how much longer each launch takes on *source* with only the resident work-groups."""
    rows, stretch = np.flatnonzero(heads[head_of] & loops.known("solo_ns")), np.ones(len(loops))
    if len(rows):
        firsts = head_of[rows]
        old_ns, old_unit_ns = parts.model_ns(loops, rows, source)
        new_ns, new_unit_ns = parts.model_ns(merged, firsts, source)
        by_work = new_ns / np.maximum(np.bincount(firsts, old_ns)[firsts], 1e-9)
        by_shape = new_unit_ns / old_unit_ns
        stretch[rows] = np.maximum(np.where(masks.has_work(merged)[firsts], by_work, by_shape), 1)
    return stretch


def _resident(trace: Trace, heads: Array, machine: Machine) -> Array:
    """Return how many work-groups of each first launch the device holds at once."""
    columns = [parts.group_sizes(trace), *(trace.values(name, -1) for name in RESOURCES)]
    shapes, which = np.unique([each[heads] for each in columns], axis=1, return_inverse=True)
    device, resident = machine.device.values, np.ones(len(trace), np.int64)
    fits = np.array([occupancy_of(device, *shape).groups_per_cu for shape in shapes.T.tolist()])
    resident[heads] = np.maximum(fits[which.ravel()], 1) * device.compute_units
    return resident


def _fitting_notes(trace: Trace, heads: Array, machine: Machine) -> list[str]:
    """Note how many registers and how much LDS the persistent kernels may use, if unknown."""
    device, limits = machine.device.values, dict[str, int]()
    per_cu = -(-parts.units(trace) // device.compute_units)
    columns = [per_cu, parts.group_sizes(trace), *(trace.values(name, -1) for name in RESOURCES)]
    for shape in np.unique([each[heads] for each in columns], axis=1).T.tolist():
        for name, most in unknown_limits(device, *shape).items():
            limits[name] = min(most, limits.get(name, most))
    note = (
        f"Assumes that the persistent kernel, whose use of {unknown_in_words(limits)} is unknown, "
        f"needs only {limits_in_words(limits)}; with more it deadlocks."
    )
    return [note] * bool(limits)


def _with_all_buffers(trace: Trace, repeats: Array, heads: Array) -> Trace:
    """Make the first launch of each loop use the buffers of all, or unknown ones if any does."""
    head_of, known = (
        last_marked(~repeats),
        _over_loop(repeats, np.logical_and, knows_buffers(trace)),
    )
    uses, columns = buffer_uses(trace), {}
    count = max(len(uses.names), 1)
    for name, side in (("reads", ~uses.written), ("writes", uses.written)):
        keys = distinct(head_of[uses.rows[side]] * count + uses.buffers[side])
        keys = keys[known[keys // count]]
        columns[name] = name_lists(keys // count, uses.names.take(keys % count), known)
    return put(trace, heads, **columns)
