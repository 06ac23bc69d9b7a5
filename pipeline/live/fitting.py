"""Adapting a program to a real device: checking that it can run, and choosing stand-in kernels."""

from dataclasses import dataclass

import numpy as np

from wavecast.live.rig import Rig
from wavecast.live.stand_ins import MOST_COUNT, StandIn
from wavecast.models.engine.roofline import UNKNOWN_GROUP_SIZE
from wavecast.models.hardware.machine import Machine
from wavecast.models.replay.retarget import with_source
from wavecast.prediction import predict
from wavecast.traces.base.errors import InputError
from wavecast.traces.table.checks import refuse
from wavecast.traces.table.ops import LAST_TRANSFER, Op
from wavecast.traces.table.schema import CHAIN_COLUMNS, WORK_COLUMNS
from wavecast.traces.table.trace import Array, Trace, where_known

MOST_ROWS = 1_000_000
"""A run keeps every command's OpenCL event until it ends, so its length is limited."""
UNKNOWN_GROUPS_PER_CU = 128
LEFT_OUT = ("vgprs", "sgprs", "code_bytes", "cache_bytes", "local_bytes", "group_wait")
DESCRIPTION = ("profile", "l2_traffic_bytes", "global_bytes", *CHAIN_COLUMNS)


@dataclass(frozen=True)
class Fitted:
    """A program with every size filled in, and with only what the stand-ins reproduce."""

    program: Trace
    launches: dict[int, StandIn]
    notes: list[str]


def fit(program: Trace, rig: Rig, machine: Machine) -> Fitted:
    """Raise InputError, before anything runs, if the program would hang or does not fit."""
    if len(program) > MOST_ROWS:
        raise InputError(f"{program.origin.name}: at most {MOST_ROWS:,} rows can be measured")
    modelled, notes = _modelled(program, machine)
    is_host, is_kernel = program.ops == Op.HOST, program.ops == Op.KERNEL
    sizes = _sizes(program, rig, machine, notes)
    launches = _launches(program, rig, notes)
    if (is_host & ~program.known("solo_ns") & (modelled.values("solo_ns") > 0)).any():
        notes.append("Host work given in flops or bytes is a wait of its predicted length.")
    if left_out := [name for name in LEFT_OUT if program.has(name)]:
        notes.append(f"Stand-in kernels do not reproduce {', '.join(left_out)}.")
    if program.values("out_of_order").any() and not rig.has_out_of_order:
        notes.append("The device has no out-of-order queues, so all ran in order.")
        program = program.with_columns(out_of_order=None)
    if program.has("profile"):
        notes.append(
            "Stand-ins have a described kernel's arithmetic and DRAM traffic, but not its waits "
            "or its access patterns, and may be much faster."
        )
    columns = dict.fromkeys((*LEFT_OUT, *DESCRIPTION, "alu_ops", "work_from"))
    for index, name in enumerate(StandIn._fields):
        values = program.values(name).copy()
        values[is_kernel] = [launch[index] for launch in launches.values()]
        columns[name] = where_known(values, program.known(name) | (is_kernel & (values > 0)))
    columns["bytes"] = where_known(sizes, program.known("bytes") | (sizes > 0))
    columns["solo_ns"] = where_known(modelled.values("solo_ns"), is_host)
    return Fitted(program.with_columns(**columns), launches, notes)


def _modelled(program: Trace, machine: Machine) -> tuple[Trace, list[str]]:
    """Return the predicted timeline, if the model says that the program ends."""
    program = with_source(program, machine).with_metadata(device_type="gpu")
    prediction, notes = predict(program, machine), []
    if prediction.status == "incomplete":
        prediction = predict(program, machine, {"runtime.lazy": False})
        notes.append("The program leaves commands unsubmitted; they ran after its last call.")
    if prediction.status != "ok":
        outcome = "would deadlock" if prediction.status == "deadlock" else "cannot run"
        raise InputError(
            f"{program.origin.name} {outcome} on {machine.name}, so it was not started: "
            f"{prediction.reason}"
        )
    return prediction.to_trace(), notes


def _sizes(program: Trace, rig: Rig, machine: Machine, notes: list[str]) -> Array:
    moves = (program.ops > Op.KERNEL) & (program.ops <= LAST_TRANSFER)
    unsized = moves & ~program.known("bytes") & (program.ops < Op.MAP)
    sizes = program.values("bytes").copy()
    if unsized.any():
        dram_gb_s = machine.get("device.memory_gb_s") * machine.get("device.memory_efficiency")
        rates = [dram_gb_s / 2, dram_gb_s], machine.get("device.link_gb_s")
        gb_s = np.select([program.ops == Op.COPY, program.ops == Op.FILL], *rates)
        sizes[unsized] = np.minimum(program.values("solo_ns") * gb_s, 2.0**62)[unsized]
        notes.append("Transfers with only a duration got the size that it suggests.")
    most = rig.device.max_mem_alloc_size
    cause = f"more than the largest buffer that {rig.name} allows, {most:,} bytes"
    refuse(program, moves & (sizes > most), "bytes", lambda _: f"is {cause}")
    return sizes


def _launches(program: Trace, rig: Rig, notes: list[str]) -> dict[int, StandIn]:
    rows = np.flatnonzero(program.ops == Op.KERNEL).tolist()
    work = {name: program.values(name) for name in WORK_COLUMNS}
    flops = work["flops"] + 2 * work["alu_ops"]
    items, groups, lds = (program.values(name) for name in StandIn._fields[:3])
    launches = {}
    for row in rows:
        shape = _shape(int(items[row]), int(groups[row]), rig)
        amounts = (float(each[row]) for each in (flops, work["dram_bytes"], work["flops_f64"]))
        launch = launches[row] = StandIn(*shape, int(lds[row]), *amounts)
        if max(launch.work_items // 2, *launch.counts()) >= MOST_COUNT:
            cause = "has more work-items, or more work in each, than a stand-in can count"
            raise InputError(f"{program.origin.name}: {program.label(row)} {cause}")
    targets = program.values("solo_ns")
    bare = [row for row in rows if targets[row] and not any(launches[row][3:])]
    tuned: dict[tuple[StandIn, int], StandIn] = {}
    for row in bare:
        # Durations within 1% of each other share a stand-in, which bounds the tuning.
        key = launches[row], round(100 * np.log(targets[row]))
        launches[row] = tuned[key] = tuned.get(key) or rig.tuned(key[0], int(targets[row]))
    if bare:
        notes.append(
            f"Kernels with only a duration ({len(bare):,}) ran as arithmetic tuned to last as long."
        )
    return launches


def _shape(work_items: int, group_size: int, rig: Rig) -> tuple[int, int]:
    usual = min(int(UNKNOWN_GROUP_SIZE), rig.device.max_work_group_size)
    size = group_size or min(usual, work_items or usual)
    groups = -(-work_items // size) or UNKNOWN_GROUPS_PER_CU * rig.device.max_compute_units
    return groups * size, size
