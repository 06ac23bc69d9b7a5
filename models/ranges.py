"""How sure a prediction is: the makespan with every rescaled kernel at its low, then high, end."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from wavecast.models import results
from wavecast.models.machine import Machine
from wavecast.models.simulation import Simulation
from wavecast.traces.ops import LAST_LAUNCH
from wavecast.traces.table import Array

Backend = Callable[[Simulation, Mapping[str, Any], int], Array]

SPREAD = 0.36
"""How far the ends lie outside pure arithmetic and pure traffic. Fitted: see docs/accuracy.md."""
FULL_DISTANCE = 0.5
"""The boards of that fit are this far apart. Nearer devices get their share of the spread."""

_RATES = (
    ("compute_units",),
    ("clock_mhz",),
    ("compute_units", "clock_mhz", "simds_per_cu", "simd_lanes", "alu_efficiency"),
    ("memory_gb_s", "memory_efficiency"),
)


def makespan_range(
    simulation: Simulation,
    source: Machine,
    points: Mapping[str, Any],
    summaries: Array,
    backend: Backend = Simulation.run_points,
) -> tuple[Array, Array]:
    """Return the low and high makespans of *points*, whose estimates are *summaries*.

    Durations hold on *source*. Only points whose ends can differ from the estimate are run.
    """
    estimate_ns, count = summaries["makespan_ns"], len(summaries)
    low_ns, high_ns = estimate_ns.copy(), estimate_ns.copy()
    is_described = _has_unsure_traffic(simulation)
    if not is_described and not len(_measured_launches(simulation)):
        return low_ns, high_ns
    distance = np.broadcast_to(_distance(simulation.machine, source, points), count)
    unsure = np.flatnonzero(((distance > 0) | is_described) & results.has_makespan(summaries))
    if not len(unsure):
        return low_ns, high_ns
    chosen = {key: np.broadcast_to(values, count)[unsure] for key, values in points.items()}
    chosen["spread"] = SPREAD * np.minimum(distance[unsure] / FULL_DISTANCE, 1)
    for bias in (-1, 1):
        ends = backend(simulation, {**chosen, "bias": bias}, len(unsure))
        # Shorter kernels can make a longer schedule, so either run may give either end.
        end_ns = np.where(results.has_makespan(ends), ends["makespan_ns"], estimate_ns[unsure])
        low_ns[unsure] = np.minimum(low_ns[unsure], end_ns)
        high_ns[unsure] = np.maximum(high_ns[unsure], end_ns)
    return low_ns, high_ns


def narrowing(simulation: Simulation) -> str:
    """Say what would narrow a range."""
    kinds = _measured_launches(simulation)
    if not len(kinds):
        return "annotate dram_bytes: how much of the described traffic the cache saves is not known"
    work = ("flops", "flops_f64", "alu_ops", "dram_bytes", "cache_bytes", "local_bytes")
    if not np.any([kinds[column] > 0 for column in work], axis=0).all():
        return "give the kernels' flops and dram_bytes, or measure on a device more like this one"
    if (kinds["source_ns"] < (kinds["solo_ns"] - kinds["source_overhead_ns"]) / 2).any():
        return (
            "the stated work explains under half of some durations; "
            "add alu_ops, cache_bytes or local_bytes, or measure on a device more like this one"
        )
    return "measure on a device more like this one"


def _has_unsure_traffic(simulation: Simulation) -> bool:
    kinds = simulation.program.kinds
    low, high = kinds["dram_low_share"], kinds["dram_high_share"]
    return bool(((kinds["solo_ns"] < 0) & (((low >= 0) & (low < 1)) | (high > 1))).any())


def _measured_launches(simulation: Simulation) -> Array:
    kinds = simulation.program.kinds
    return np.asarray(kinds[(kinds["solo_ns"] >= 0) & (kinds["op"] <= LAST_LAUNCH)])


def _distance(machine: Machine, source: Machine, points: Mapping[str, Any]) -> Array:
    """Return the largest factor, less one, by which a point's rates differ from the source's."""
    distance = np.zeros(1)
    for names in _RATES:
        ratio = np.ones(1)
        for key in (f"device.{name}" for name in names):
            ratio = ratio * np.divide(points.get(key, machine.get(key)), source.get(key))
        distance = np.maximum(distance, np.maximum(ratio, 1 / ratio) - 1)
    return distance
