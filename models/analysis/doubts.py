"""What widens a prediction's range most, and what would narrow it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wavecast.models.analysis.samples import distance_of, effects
from wavecast.models.analysis.submission import CODE_KEY, Outcome, in_words
from wavecast.models.analysis.topics import KERNELS, TOPICS
from wavecast.models.engine.cpu import Simulation
from wavecast.models.hardware.machine import Machine
from wavecast.traces.table.ops import LAST_LAUNCH
from wavecast.traces.table.trace import Array

MOST_DOUBTS = 3
LEAST_OF_LARGEST = 0.25
"""A topic is named if it moves the result by this share of what the largest does."""

OLDER_REMEDY = (
    "describe the program again: the older kind of description has only arithmetic and traffic, "
    "and its times are usually several times too short"
)


class Doubt(NamedTuple):
    """One reason for a range."""

    cause: str
    remedy: str
    effect_ns: int | None = None
    """How far it alone moves the result: the mean of both ways. None if it is not sampled."""


def special_doubts(simulation: Simulation, others: list[Outcome]) -> Iterator[Doubt]:
    """Yield the reasons that are not sampled, and that the range holds whole."""
    if others:
        assumed = simulation.machine.get(CODE_KEY)
        yield Doubt(
            "a guessed code size, which decides when the driver submits",
            "flush after enqueueing, or give the kernels' code_bytes: their code is guessed to "
            f"be {assumed:,} bytes, and {in_words(others)}",
        )
    if simulation.program.outline["replay_error"][0]:
        yield Doubt(
            "times alone that are worked out from commands that ran together",
            "measure the commands one at a time, and give those times as solo_ns",
        )


def sampled_doubts(
    simulation: Simulation, source: Machine, samples_ns: Array, estimate_ns: float, api: str
) -> Iterator[Doubt]:
    """Yield the topics that move the samples most, the largest first."""
    sizes_ns = np.abs(effects(samples_ns, estimate_ns))
    for index in np.argsort(-sizes_ns, kind="stable")[:MOST_DOUBTS].tolist():
        topic, size_ns = TOPICS[index], round(sizes_ns[index])
        if size_ns >= max(LEAST_OF_LARGEST * sizes_ns.max(), 1):
            own = Doubt(topic.cause, topic.remedy_for(api))
            found = [own] if topic is not KERNELS else list(_kernel_doubts(simulation, source))
            if found:
                cause = " and ".join(each.cause for each in found)
                yield Doubt(cause, "; ".join(each.remedy for each in found), size_ns)


def _kernel_doubts(simulation: Simulation, source: Machine) -> Iterator[Doubt]:
    kinds = np.asarray(simulation.program.kinds)
    launches = kinds["op"] <= LAST_LAUNCH
    measured, untimed = launches & (kinds["solo_ns"] >= 0), launches & (kinds["solo_ns"] < 0)
    described, older = untimed & kinds["is_described"], untimed & kinds["has_older_description"]
    if measured.any() and distance_of(simulation.machine, source, {}).any():
        yield Doubt(f"durations that come from {source.name}", _narrowing(kinds, measured))
    if described.any():
        yield Doubt(
            "kernels' times that are worked out from their source",
            "run the program on a GPU, so that its trace also has the kernels' measured durations",
        )
    if older.any():
        yield Doubt("descriptions of an older kind", OLDER_REMEDY)
    stated = untimed & ~described & ~older
    low, high = kinds["dram_low_share"][stated], kinds["dram_high_share"][stated]
    if (((low >= 0) & (low < 1)) | (high > 1)).any():
        yield Doubt(
            "the kernels' DRAM traffic",
            "annotate dram_bytes: how much of the traffic the cache saves is not known",
        )
    elif stated.any():
        yield Doubt(
            "kernels' times that are worked out from their stated work",
            "give their measured solo_ns",
        )


def _narrowing(kinds: Array, measured: Array) -> str:
    """Say what would narrow the range that the rescaling of the *measured* kinds causes."""
    work = ("flops", "flops_f64", "alu_ops", "dram_bytes", "cache_bytes", "local_bytes")
    if not np.any([kinds[column] > 0 for column in work], axis=0)[measured].all():
        return "give the kernels' flops and dram_bytes, or measure on a device more like this one"
    if (kinds["source_ns"] < (kinds["solo_ns"] - kinds["source_overhead_ns"]) / 2)[measured].any():
        return (
            "the stated work explains under half of some durations; "
            "add alu_ops, cache_bytes or local_bytes, or measure on a device more like this one"
        )
    return "measure on a device more like this one"
