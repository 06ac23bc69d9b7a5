"""How sure a prediction is: its makespan with each guess at its low, then high, end."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from wavecast.models.analysis.submission import (
    CODE_KEY,
    Backend,
    Outcome,
    in_words,
    other_outcomes,
    some_points,
)
from wavecast.models.engine.cpu import Simulation
from wavecast.models.engine.summaries import has_makespan
from wavecast.models.hardware.machine import Machine
from wavecast.traces.table.ops import LAST_LAUNCH
from wavecast.traces.table.trace import Array

__all__ = ["Backend", "Doubt", "doubts", "makespan_range", "spread_of"]

SPREAD = 0.36
"""How far the ends lie outside pure arithmetic and pure traffic. Fitted: see docs/accuracy.md."""
FULL_DISTANCE = 0.5
"""The boards of that fit are this far apart. Nearer devices get their share of the spread."""

OLDER_REMEDY = (
    "describe the program again: the older kind of description has only arithmetic and traffic, "
    "and its times are usually several times too short"
)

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
    others: list[Outcome] | None = None,
) -> tuple[Array, Array]:
    """Return the low and high makespans of *points*, whose estimates are *summaries*.

    Durations hold on *source*. Only points whose ends can differ from the estimate are run.
    *others* are the points' `other_outcomes`, if the caller has them already.
    """
    low_ns, high_ns = _range_of_durations(simulation, source, points, summaries, backend)
    if others is None:
        others = other_outcomes(simulation, points, summaries, backend)
    for code_bytes, places, ends in others:
        both_end = has_makespan(ends) & has_makespan(summaries[places])
        rows = places[both_end]
        chosen = {**some_points(points, rows), CODE_KEY: code_bytes}
        ends_ns = _range_of_durations(simulation, source, chosen, ends[both_end], backend)
        low_ns[rows] = np.minimum(low_ns[rows], ends_ns[0])
        high_ns[rows] = np.maximum(high_ns[rows], ends_ns[1])
    widening = 1 + simulation.program.outline["replay_error"][0]
    return low_ns / widening, high_ns * widening


def _range_of_durations(
    simulation: Simulation,
    source: Machine,
    points: Mapping[str, Any],
    summaries: Array,
    backend: Backend,
) -> tuple[Array, Array]:
    """Return the makespans with every unsure kernel at its low, then high, end."""
    estimate_ns = summaries["makespan_ns"]
    low_ns, high_ns = estimate_ns.copy(), estimate_ns.copy()
    unsure, distance = _unsure_points(simulation, source, points, summaries)
    if not len(unsure):
        return low_ns, high_ns
    chosen = some_points(points, unsure)
    chosen["spread"] = _spread(distance)
    for bias in (-1, 1):
        ends = backend(simulation, {**chosen, "bias": bias}, len(unsure))
        # Shorter kernels can make a longer schedule, so either run may give either end.
        end_ns = np.where(has_makespan(ends), ends["makespan_ns"], estimate_ns[unsure])
        low_ns[unsure] = np.minimum(low_ns[unsure], end_ns)
        high_ns[unsure] = np.maximum(high_ns[unsure], end_ns)
    return low_ns, high_ns


def spread_of(machine: Machine, source: Machine) -> float:
    """Return the spread of durations that are rescaled from *source* to *machine*."""
    return float(_spread(_distance(machine, source, {}))[0])


def _spread(distance: Array) -> Array:
    return np.asarray(SPREAD * np.minimum(distance / FULL_DISTANCE, 1))


def _unsure_points(
    simulation: Simulation, source: Machine, points: Mapping[str, Any], summaries: Array
) -> tuple[Array, Array]:
    """Return the points at which some kernel's duration is unsure, and their distances."""
    is_modelled = any(_model_doubts(simulation))
    if not is_modelled and not len(_measured_launches(simulation)):
        return np.zeros(0, np.int64), np.zeros(0)
    distance = np.broadcast_to(_distance(simulation.machine, source, points), len(summaries))
    unsure = np.flatnonzero(((distance > 0) | is_modelled) & has_makespan(summaries))
    return unsure, distance[unsure]


class Doubt(NamedTuple):
    """One reason for a range."""

    cause: str
    remedy: str


def doubts(
    simulation: Simulation, source: Machine, summaries: Array, others: list[Outcome]
) -> Iterator[Doubt]:
    """Yield the reasons for the range of one prediction."""
    if others:
        assumed = simulation.machine.get(CODE_KEY)
        yield Doubt(
            "a guessed code size decides when the driver submits",
            "flush after enqueueing, or give the kernels' code_bytes: their code is guessed to "
            f"be {assumed:,} bytes, and {in_words(others)}",
        )
    if simulation.program.outline["replay_error"][0]:
        yield Doubt(
            "times alone are worked out from commands that ran together",
            "measure the commands one at a time, and give those times as solo_ns",
        )
    unsure, distance = _unsure_points(simulation, source, {}, summaries)
    if distance.any() and len(_measured_launches(simulation)):
        yield Doubt(f"durations come from {source.name}", _narrowing(simulation))
    if len(unsure):
        yield from _model_doubts(simulation)


def _model_doubts(simulation: Simulation) -> Iterator[Doubt]:
    """Yield why the times of kernels that have no duration are unsure, on any device."""
    kinds = simulation.program.kinds
    untimed, is_older = kinds["solo_ns"] < 0, kinds["has_older_description"]
    if (untimed & kinds["is_described"]).any():
        yield Doubt(
            "kernels' times are worked out from their source",
            "record with --describe on a GPU, which adds the kernels' measured durations",
        )
    if (untimed & kinds["has_profile"] & ~kinds["is_described"]).any():
        yield Doubt(
            "kernels' times are worked out from counters", "describe them from their source"
        )
    if (untimed & is_older).any():
        yield Doubt("kernels have descriptions of an older kind", OLDER_REMEDY)
    low, high = kinds["dram_low_share"], kinds["dram_high_share"]
    is_unsure = ((low >= 0) & (low < 1)) | (high > 1)
    if (untimed & is_unsure & ~is_older & ~kinds["has_profile"]).any():
        yield Doubt(
            "the kernels' DRAM traffic is unsure",
            "annotate dram_bytes: how much of the traffic the cache saves is not known",
        )


def _narrowing(simulation: Simulation) -> str:
    """Say what would narrow the range that rescaled durations cause."""
    kinds = _measured_launches(simulation)
    work = ("flops", "flops_f64", "alu_ops", "dram_bytes", "cache_bytes", "local_bytes")
    if not np.any([kinds[column] > 0 for column in work], axis=0).all():
        return "give the kernels' flops and dram_bytes, or measure on a device more like this one"
    if (kinds["source_ns"] < (kinds["solo_ns"] - kinds["source_overhead_ns"]) / 2).any():
        return (
            "the stated work explains under half of some durations; "
            "add alu_ops, cache_bytes or local_bytes, or measure on a device more like this one"
        )
    return "measure on a device more like this one"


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
