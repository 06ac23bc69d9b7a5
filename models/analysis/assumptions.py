"""The guesses on which one result rests."""

from collections.abc import Iterator

import numpy as np

from wavecast.models.analysis.flushes import unflushed_producers
from wavecast.models.analysis.spinning import spins
from wavecast.models.analysis.submission import CODE_KEY, Outcome, has_guessed_code, in_words
from wavecast.models.engine.cpu import Simulation
from wavecast.models.engine.result import Result
from wavecast.models.engine.state import Verdict
from wavecast.models.hardware.machine import Machine
from wavecast.traces.table.ops import LAST_LAUNCH, Op
from wavecast.traces.table.trace import Array, Trace

LINUX_RINGS = 2

_SETTINGS = {
    "atomics_per_cycle": "The rate of global atomics",
    "atomic_cycles": "The time of an atomic on a contended address",
    "gds_atomics_per_cycle": "The rate of GDS counters",
    "svm_atomics": "That the device has SVM atomics",
    "svm_atomic_ns": "The time of an SVM atomic",
    "child_launch_ns": "The cost of a child launch",
    "group_handoff_ns": "The cost of a hand-off between work-groups",
    "host_read_gb_s": "The rate at which kernels read host memory",
    "host_write_gb_s": "The rate at which kernels write host memory",
    "link_gb_s": "The rate of copies between host and device",
    "blit_drag": "How much a transfer that runs as a kernel slows other kernels",
    "host_gflops": "The CPU's arithmetic rate",
    "host_memory_gb_s": "The CPU's memory bandwidth",
}
# What only a described kernel's time rests on, and the fields of its kind that bring each in.
_DESCRIBED_SETTINGS = {
    "instruction_cycles": "work_items",
    "l1_latency_cycles": "load_waits",
    "l2_latency_cycles": "l2_waits",
    "dram_latency_ns": "dram_waits",
    "local_latency_cycles": "local_waits",
    "barrier_cycles": "barriers",
    "channel_bytes_per_cycle": "l2_traffic_bytes",
    "scattered_efficiency": "scattered_share",
    "conflict_bytes_per_cycle": "dram_hot_share",
    "code_bytes_per_cycle": "run_code_bytes",
    "l2_kept_share": "dram_bytes",
}
_FEATURES = {
    Verdict.NO_SVM: ("svm", "That the device lacks shared virtual memory"),
    Verdict.NO_SVM_ATOMICS: ("svm_atomics", "That the device lacks SVM atomics"),
    Verdict.NO_DEVICE_ENQUEUE: ("device_enqueue", "That the device lacks device-side enqueue"),
    Verdict.NO_GDS_COUNTERS: ("gds_counters", "That the device lacks GDS counters"),
    Verdict.NO_DOUBLES: ("f64_rate", "That the device lacks double precision"),
}


def assumptions(trace: Trace, simulation: Simulation, result: Result) -> list[str]:
    machine = simulation.machine
    settings = [
        f"{what} is {machine.origin(key)} ({key} = {_shown(machine.get(key))})."
        for key, what in settings_that_matter(simulation, result).items()
    ]
    if not result.has_times:
        return settings
    return [*settings, *_described_settings(simulation), *_rules_used(trace, simulation, result)]


def _described_settings(simulation: Simulation) -> Iterator[str]:
    """Name them in one sentence, since nearly every described kernel has several."""
    kinds, machine = simulation.program.kinds, simulation.machine
    modelled = kinds["is_described"] & (kinds["solo_ns"] < 0)
    used = [name for name, field in _DESCRIBED_SETTINGS.items() if kinds[field][modelled].any()]
    if keys := list(filter(machine.is_assumed, (f"device.{name}" for name in used))):
        listed = ", ".join(f"{key} = {_shown(machine.get(key))}" for key in keys)
        yield f"Described kernels' times rest on assumed settings: {listed}."


def settings_that_matter(simulation: Simulation, result: Result) -> dict[str, str]:
    """Return the assumed settings on which a result depends, and what to call each.

    The driver's small latencies enter every result, and are left out.
    """
    used = [_FEATURES[result.verdict]] if result.verdict in _FEATURES else []
    if result.has_times:
        used = [(name, _SETTINGS[name]) for name in _settings_used(simulation, result)]
    named = {f"device.{name}": what for name, what in used}
    return {key: what for key, what in named.items() if simulation.machine.is_assumed(key)}


def left_to_driver(
    trace: Trace, simulation: Simulation, result: Result, others: list[Outcome]
) -> Iterator[str]:
    """Say where the result depends on what the driver submits although nobody asked it to."""
    if others:
        program = simulation.program
        rows = np.flatnonzero(has_guessed_code(program.kinds)[program.rows["kind"]])
        yield (
            "Whether the driver submits before a flush depends on the size of the code, which is "
            f"unknown for {trace.label(int(rows[0]))}{_and_more(rows)} and guessed to be "
            f"{simulation.machine.get(CODE_KEY):,} bytes ({CODE_KEY}): {in_words(others)}."
        )
    if trace.has("wait_for") and result.has_times:
        yield from _missing_flushes(trace)


def _missing_flushes(trace: Trace) -> Iterator[str]:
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


def _settings_used(simulation: Simulation, result: Result) -> list[str]:
    device, program = simulation.machine.device.values, simulation.program
    started = np.zeros(len(program.kinds), bool)
    started[program.rows["kind"][result.times.start_ns >= 0]] = True
    kinds = np.asarray(program.kinds)
    kernels = started & (kinds["op"] == Op.KERNEL)
    host_work = started & (kinds["op"] == Op.HOST) & (kinds["solo_ns"] < 0)
    atomic, addresses = kernels & (kinds["atomics"] > 0), kinds["atomic_addresses"]
    collide = (addresses > 0) & (addresses < device.atomics_per_cycle * device.atomic_cycles)
    collide |= kinds["is_described"]
    on_bus = kernels & ~(kinds["uncached"] & device.shares_host_memory)
    users = {
        "atomics_per_cycle": atomic & ~collide,
        "atomic_cycles": (atomic & collide) | (kernels & kinds["waits_for_all"]),
        "gds_atomics_per_cycle": kernels & (kinds["gds_atomics"] > 0),
        "svm_atomics": kernels & (kinds["svm_atomics"] > 0),
        "svm_atomic_ns": kernels & (kinds["svm_atomics"] > 0),
        "child_launch_ns": kernels & kinds["from_device"],
        "group_handoff_ns": kernels & spins(kinds),
        "host_read_gb_s": on_bus & (kinds["host_read_bytes"] > 0),
        "host_write_gb_s": on_bus & (kinds["host_write_bytes"] > 0),
        "link_gb_s": result.uses_dma & result.ran,
        "blit_drag": started & kinds["is_blit"] & (result.summaries["overlap_ns"][0] > 0),
        "host_gflops": host_work & (kinds["flops"] > 0),
        "host_memory_gb_s": host_work & (kinds["dram_bytes"] > 0),
    }
    return [name for name, rows in users.items() if rows.any()]


def _rules_used(trace: Trace, simulation: Simulation, result: Result) -> Iterator[str]:
    fewer = _fewer_rings(simulation.machine)
    if fewer and _differs_with_rings(trace, simulation, result, fewer):
        yield (
            f"The driver is taken to offer all {simulation.machine.get('device.compute_rings')} "
            f"rings; with the {fewer} seen under Linux the result differs "
            "(device.compute_rings)."
        )
    if trace.metadata.api != "opencl" and _is_before_rocm(simulation.machine):
        yield "This chip has no HIP runtime, so running the program on it is hypothetical."
    if result.queues_took_turns:
        yield (
            "Queues that share a ring are assumed to take turns, a kernel at a time; "
            "no source says how they interleave."
        )
    if trace.has("partition"):
        yield "CU partitions are hypothetical: AMD's driver refuses fission on a GPU."
    if _spinners_meet(simulation, result):
        yield (
            "Kernels whose work-groups spin run at the same time, and are assumed to get slots "
            "oldest first; if the GPU interleaves them, they can deadlock."
        )


def _is_before_rocm(machine: Machine) -> bool:
    return not machine.is_placeholder and not {"_rocm", "h100"} & set(machine.presets)


def _fewer_rings(machine: Machine) -> int | None:
    """Return the smaller number of rings that the driver may offer, if there is one."""
    origin = machine.origin_of("device.compute_rings")
    rings = origin.also_seen or (LINUX_RINGS if origin.is_assumed else None)
    return rings if rings and rings < machine.get("device.compute_rings") else None


def _differs_with_rings(trace: Trace, simulation: Simulation, result: Result, rings: int) -> bool:
    rows, kinds = simulation.program.rows, simulation.program.kinds
    uses_ring = (trace.ops <= LAST_LAUNCH) | (result.uses_dma & kinds["holds_ring"][rows["kind"]])
    queues = rows["queue"][uses_ring & result.ran]
    if np.count_nonzero(np.bincount(queues)) < 2 or queues.max() < rings:
        return False
    fewer = simulation.run_points({"device.compute_rings": rings}, 1)[0]
    moved_ns = abs(fewer["makespan_ns"] - result.summaries["makespan_ns"][0])
    return bool(moved_ns >= 1 or fewer["verdict"] != result.verdict)


def _spinners_meet(simulation: Simulation, result: Result) -> bool:
    """Return whether two kernels that need later work-groups were ever on one partition at once."""
    kinds, kind, times = simulation.program.kinds, simulation.program.rows["kind"], result.times
    fragile = kinds["waits_for_all"] | (kinds["wait_ahead"] > 0)
    rows = np.flatnonzero(fragile[kind] & result.ran)
    partitions = kinds["partition"][kind[rows]]
    order = np.lexsort((times.start_ns[rows], partitions))
    rows, same = rows[order], np.diff(partitions[order]) == 0
    return bool((same & (times.start_ns[rows[1:]] < times.end_ns[rows[:-1]])).any())
