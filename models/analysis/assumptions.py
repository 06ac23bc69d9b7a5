"""The guesses on which one result rests, and what becomes of its spinning kernels."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from wavecast.models.analysis.history import History
from wavecast.models.analysis.submission import CODE_KEY, Outcome, has_guessed_code, in_words
from wavecast.models.engine.cpu import Simulation
from wavecast.models.engine.residency import spinner
from wavecast.models.engine.state import Verdict
from wavecast.models.hardware.machine import Machine
from wavecast.traces.table.ops import Op
from wavecast.traces.table.trace import Array, Trace

LINUX_RINGS = 2

_FEATURES = {
    Verdict.NO_SVM_ATOMICS: ("svm_atomics", "That the device lacks SVM atomics"),
    Verdict.NO_DEVICE_ENQUEUE: ("device_enqueue", "That the device lacks device-side enqueue"),
    Verdict.NO_GDS_COUNTERS: ("gds_counters", "That the device lacks GDS counters"),
    Verdict.NO_DOUBLES: ("f64_rate", "That the device lacks double precision"),
}


def assumptions(history: History, simulation: Simulation) -> list[str]:
    verdict, machine = Verdict(history.summary["verdict"]), history.machine
    if verdict > Verdict.DEADLOCK:
        settings, rules = [_FEATURES[verdict]] if verdict in _FEATURES else [], []
    else:
        settings, rules = list(_settings_used(history)), list(_rules_used(history, simulation))
    return [
        *(
            f"{what} is {machine.origin(key)} ({key} = {_shown(machine.get(key))})."
            for name, what in settings
            if machine.is_assumed(key := f"device.{name}")
        ),
        *rules,
    ]


def left_to_driver(history: History, others: list[Outcome]) -> Iterator[str]:
    """Say where the result depends on what the driver submits although nobody asked it to."""
    trace, machine = history.trace, history.machine
    if others:
        rows = np.flatnonzero(has_guessed_code(history.program.kinds)[history.kind])
        yield (
            "Whether the driver submits before a flush depends on the size of the code, which is "
            f"unknown for {trace.label(int(rows[0]))}{_and_more(rows)} and guessed to be "
            f"{machine.get(CODE_KEY):,} bytes ({CODE_KEY}): {in_words(others)}."
        )
    if trace.has("wait_for") and history.summary["verdict"] <= Verdict.DEADLOCK:
        yield from _missing_flushes(trace)


def _missing_flushes(trace: Trace) -> Iterator[str]:
    # Importing the edits takes time, which most predictions can save.
    from wavecast.models.analysis.flushes import unflushed_producers

    consumers, producers = unflushed_producers(trace)
    if len(consumers):
        consumer, producer = int(consumers[0]), int(producers[0])
        yield (
            f"The OpenCL standard wants a flush of queue {trace.values('queue')[producer]} after "
            f"{trace.label(producer)}, since {trace.label(consumer)} waits for it in another "
            f"queue{_and_more(consumers, ' such waits')}. AMD's driver makes up for the missing "
            "flush; on other drivers the program can hang."
        )


def _and_more(rows: Array, what: str = "") -> str:
    return f" (and {len(rows) - 1:,} more{what})" if len(rows) > 1 else ""


def _shown(value: float) -> str:
    return str(value).lower() if isinstance(value, bool) else f"{value:g}"


def _settings_used(history: History) -> Iterator[tuple[str, str]]:
    device = history.machine.device.values
    started = np.zeros(len(history.program.kinds), bool)
    started[history.kind[history.marks["start_ns"] >= 0]] = True
    kinds = history.program.kinds[started]
    kernels = kinds[kinds["op"] == Op.KERNEL]
    addresses = kernels["atomic_addresses"][kernels["atomics"] > 0]
    collide = (addresses > 0) & (addresses < device.atomics_per_cycle * device.atomic_cycles)
    if not collide.all():
        yield "atomics_per_cycle", "The rate of global atomics"
    if collide.any() or kernels["waits_for_all"].any():
        yield "atomic_cycles", "The time of an atomic on a contended address"
    if (kernels["gds_atomics"] > 0).any():
        yield "gds_atomics_per_cycle", "The rate of GDS counters"
    if (kernels["svm_atomics"] > 0).any():
        yield "svm_atomics", "That the device has SVM atomics"
        yield "svm_atomic_ns", "The time of an SVM atomic"
    if kernels["from_device"].any():
        yield "child_launch_ns", "The cost of a child launch"
    if _spins(kernels).any():
        yield "group_handoff_ns", "The cost of a hand-off between work-groups"
    on_bus = kernels[~(kernels["uncached"] & device.shares_host_memory)]
    if (on_bus["host_read_bytes"] > 0).any():
        yield "host_read_gb_s", "The rate at which kernels read host memory"
    if (on_bus["host_write_bytes"] > 0).any():
        yield "host_write_gb_s", "The rate at which kernels write host memory"
    if history.uses_dma.any():
        yield "link_gb_s", "The rate of copies between host and device"


def _rules_used(history: History, simulation: Simulation) -> Iterator[str]:
    fewer = _fewer_rings(history.machine)
    if fewer and _differs_with_rings(history, simulation, fewer):
        yield (
            f"The driver is taken to offer all {history.machine.get('device.compute_rings')} "
            f"rings; with the {fewer} seen under Linux the result differs "
            "(device.compute_rings)."
        )
    rows, holders, _ = history.ring_turns
    if (history.queue[rows] != history.queue[holders]).any():
        yield (
            "Queues that share a ring are assumed to take turns, a kernel at a time; "
            "no source says how they interleave."
        )
    if history.trace.has("partition"):
        yield "CU partitions are hypothetical: AMD's driver refuses fission on a GPU."
    if _spinners_meet(history):
        yield (
            "Kernels whose work-groups spin run at the same time, and are assumed to get slots "
            "oldest first; if the GPU interleaves them, they can deadlock."
        )


def _fewer_rings(machine: Machine) -> int | None:
    """Return the smaller number of rings that the driver may offer, if there is one."""
    origin = machine.origin_of("device.compute_rings")
    rings = origin.also_seen or (LINUX_RINGS if origin.is_assumed else None)
    return rings if rings and rings < machine.get("device.compute_rings") else None


def _differs_with_rings(history: History, simulation: Simulation, rings: int) -> bool:
    queues = history.queue[history.uses_ring]
    if np.count_nonzero(np.bincount(queues)) < 2 or queues.max() < rings:
        return False
    fewer = simulation.run_points({"device.compute_rings": rings}, 1)[0]
    moved_ns = abs(fewer["makespan_ns"] - history.summary["makespan_ns"])
    return bool(moved_ns >= 1 or fewer["verdict"] != history.summary["verdict"])


def _spins(kinds: Array) -> Array:
    return np.asarray(kinds["waits_for_all"] | (kinds["wait_stride"] > 0))


def _spinners_meet(history: History) -> bool:
    """Return whether two kernels that need later work-groups were ever on one partition at once."""
    kinds = history.program.kinds
    fragile = kinds["waits_for_all"] | (kinds["wait_ahead"] > 0)
    rows = np.flatnonzero(fragile[history.kind] & history.ran)
    partitions = kinds["partition"][history.kind[rows]]
    order = np.lexsort((history.marks["start_ns"][rows], partitions))
    rows, same = rows[order], np.diff(partitions[order]) == 0
    return bool((same & (history.marks["start_ns"][rows[1:]] < history.end_ns[rows[:-1]])).any())


def safe_spinners(history: History) -> list[dict[str, Any]]:
    """Describe the first of each kind of kernel that has `group_wait` and ends."""
    rows = np.flatnonzero(_spins(history.program.kinds)[history.kind] & history.ran)
    _, firsts, counts = np.unique(history.kind[rows], return_index=True, return_counts=True)
    return [
        {
            "kernel": history.trace.label(row),
            "launches": count,
            **(facts := spinner(history.program, history.state, row))._asdict(),
            "waiting_ns": round(facts.waiting_ns),
        }
        for row, count in sorted(zip(rows[firsts].tolist(), counts.tolist(), strict=True))
    ]
