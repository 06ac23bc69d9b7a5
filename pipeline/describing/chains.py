"""The chain of instructions and waits that a work-group's longest wave goes through."""

import numpy as np

from wavecast.describing.sampling import Sample, ratio
from wavecast.describing.waits import Batch
from wavecast.traces.table.trace import Array

INSTRUCTIONS_PER_WAIT = 50
"""Roughly what a wait for memory is worth. It only serves to compare waves and work-groups."""


def chain(sample: Sample, l2_chances: Array, dram_chances: Array) -> dict[str, float]:
    """Return the launch's chain. The chances are each site's, of waiting for L2 and for DRAM."""
    wave, code = _LongestWaves(sample), sample.prepared.code
    loads, stores, waits = wave.passes(code.memory_batches)
    l2_loads = wave.misses(l2_chances, loads)
    # A store is done when L2 has it, so a wait that covers one is never short.
    mixed = loads + stores - waits
    l2_waits = l2_loads + stores - mixed * np.minimum(l2_loads / np.maximum(loads, 1), 1)
    counts = {
        "chain_ops": wave.further_instructions(),
        "load_waits": waits,
        "l2_waits": l2_waits,
        "dram_waits": wave.misses(dram_chances, loads),
        "local_waits": wave.passes(code.local_batches)[2],
        "barriers": wave.code_runs @ code.counts("barriers"),
    }
    weights, sizes = sample.weights / sample.groups, code.counts("instructions")
    run_share = weights @ (sample.code_runs.max(axis=1) > 0) @ sizes / sizes.sum()
    lengths = wave.code_runs @ wave.lengths
    return {name: weights @ each * sample.items for name, each in counts.items()} | {
        "run_code_bytes": round(run_share * sample.prepared.resources.code_bytes),
        "longest_group": ratio(lengths.max(), weights @ lengths),
    }


class _LongestWaves:
    """One wave for each sampled work-group. The methods return a number for each."""

    def __init__(self, sample: Sample) -> None:
        self.sample, code = sample, sample.prepared.code
        self.instructions = code.time(sample.prepared.family.chain) + code.counts("doubles")
        waits = np.bincount([each.closed for each in code.memory_batches], None, len(code.blocks))
        self.lengths = self.instructions + INSTRUCTIONS_PER_WAIT * waits
        runs = sample.code_runs, sample.block_runs
        if code.counts("barriers").any():
            # A barrier waits for the slowest wave, which need not be the same one each time.
            self.code_runs, self.block_runs = (each.max(axis=1) for each in runs)
        else:
            longest = np.arange(len(runs[0])), (runs[0] @ self.lengths).argmax(axis=1)
            self.code_runs, self.block_runs = (each[longest] for each in runs)

    def further_instructions(self) -> Array:
        """The launch's arithmetic already counts the mean wave's time in its busiest unit."""
        code, mean_runs = self.sample.prepared.code, self.sample.code_runs.mean(axis=1)
        times = [mean_runs @ code.time(unit) for unit in self.sample.prepared.family.units]
        counted = np.max(times, axis=0) + mean_runs @ code.counts("doubles")
        return np.asarray(np.maximum(self.code_runs @ self.instructions - counted, 0))

    def passes(self, batches: list[Batch]) -> Array:
        """Return how often it waits for loads, for stores, and for either."""
        totals, runs = np.zeros((3, len(self.code_runs))), self.code_runs
        for batch in batches:
            for kind, blocks in enumerate((batch.loads, batch.stores, batch.loads + batch.stores)):
                issued = runs[:, blocks].max(axis=1, initial=0)
                totals[kind] += np.minimum(issued, runs[:, batch.closed])
        return totals

    def misses(self, chances: Array, load_waits: Array) -> Array:
        """Return how many of its waits for loads miss, if each site does with this chance."""
        steps = self.sample.prepared.steps
        made = self._over(steps.vector_loads, np.ones(len(chances)))
        share = self._over(steps.vector_loads, chances) / np.maximum(made, 1)
        return np.asarray(load_waits * share + self._over(steps.scalar_loads, chances))

    def _over(self, steps: list[Array], chances: Array) -> Array:
        runs = self.block_runs[:, [self.sample.sites["block"][sites[0]] for sites in steps]]
        return np.asarray(runs @ np.array([_any_of(chances[sites]) for sites in steps]))


def _any_of(chances: Array) -> float:
    """Loads of one step miss together at times, and at times each on its own."""
    chances = np.minimum(chances, 1)
    return float(chances.max() + 1 - np.prod(1 - chances)) / 2
