"""Running a sample of a launch's work-groups, and scaling how often things ran to all of them."""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np

from wavecast.describing.assembly import Code, read_code
from wavecast.describing.compiling import Compiled, Resources
from wavecast.describing.families import Family
from wavecast.describing.steps import Steps, steps_of
from wavecast.interpreter import Kernel, Run, run_groups, translate
from wavecast.traces.base.errors import InputError
from wavecast.traces.capture.launches import Launch
from wavecast.traces.table.trace import Array

MOST_GROUPS = 48
ENOUGH_INSTRUCTIONS = 1_000_000
"""Once its waves have run this many instructions, the sample takes no more whole work-groups."""
FEW_GROUPS = 8
MOST_INSTRUCTIONS = 16_000_000
"""A sample of a few work-groups goes on to this many instructions, unless they are alike."""
LOGGED_STEPS = 4096
"""Addresses are logged this far into whole work-groups. Their instructions are all counted."""

# Irrational strides spread the samples evenly, and cannot fall in step with a periodic pattern.
_STRIDES = np.sqrt([5, 2, 3]) / [2, 1, 1] - [0.5, 1, 1]


class Prepared(NamedTuple):
    """A kernel, ready to be run and counted."""

    kernel: Kernel
    code: Code
    resources: Resources
    steps: Steps
    family: Family

    @classmethod
    def of(cls, program: Compiled, name: str, family: Family) -> "Prepared":
        if name not in program.kernels:
            raise InputError("its source does not define it when compiled for GCN")
        kernel, code = translate(program.late_code, name), read_code(program.assembly, name, family)
        return cls(kernel, code, program.kernels[name], steps_of(kernel, code), family)


def places(grid: tuple[int, ...]) -> Array:
    """Return work-groups from all over a launch: its middle one, its first, its last and others."""
    shares = (0.5 + np.outer(np.arange(4 * MOST_GROUPS), _STRIDES[: len(grid)])) % 1
    spread = np.ravel_multi_index(tuple((shares * grid).astype(int).T[::-1]), grid[::-1]).tolist()
    chosen = dict.fromkeys([spread[0], 0, prod(grid) - 1, *spread])
    return np.array(list(chosen)[:MOST_GROUPS])


@dataclass(frozen=True)
class Sample:
    """Work-groups from all over a launch, run to their ends. `total` means the whole launch's."""

    launch: Launch
    prepared: Prepared

    def run(self, groups: Array, steps: int, stops: bool, most_instructions: int) -> Run:
        family = self.prepared.family
        return run_groups(
            self.prepared.kernel,
            self.launch,
            groups,
            wave_size=family.wave_size,
            line_bytes=family.geometry.sector_bytes,
            request_bytes=family.geometry.request_bytes,
            starts_step=self.prepared.steps.starts,
            logged_steps=steps,
            stops=stops,
            most_instructions=most_instructions,
        )

    @cached_property
    def whole(self) -> Run:
        chosen = places(self.launch.grid)
        run = self.run(chosen, LOGGED_STEPS, False, ENOUGH_INSTRUCTIONS)
        # The middle, the first and the last work-group show whether more of them are needed.
        for groups in (chosen[:3], chosen):
            is_short = run.groups < min(len(groups), FEW_GROUPS)
            is_in_doubt = run.groups < 3 or not _are_alike(run)
            if is_short and is_in_doubt and run.instructions < MOST_INSTRUCTIONS:
                run = self.run(groups, LOGGED_STEPS, False, MOST_INSTRUCTIONS)
        return run

    @property
    def groups(self) -> int:
        return prod(self.launch.grid)

    @property
    def items(self) -> int:
        return prod(self.launch.global_size)

    @property
    def waves(self) -> int:
        """In a work-group."""
        return int(self.whole.block_runs.shape[1])

    @property
    def sites(self) -> Array:
        return self.prepared.kernel.sites

    @cached_property
    def weights(self) -> Array:
        """For how many work-groups each sampled one stands. The first and last are often unlike."""
        chosen = places(self.launch.grid)[: self.whole.groups]
        is_end = np.isin(chosen, (0, self.groups - 1))
        if is_end.all():
            return np.full(len(chosen), self.groups / len(chosen))
        return np.where(is_end, 1, (self.groups - is_end.sum()) / (~is_end).sum())

    @cached_property
    def block_runs(self) -> Array:
        """By work-group, wave and block of LLVM's code."""
        return np.asarray(self.whole.block_runs, float)

    @cached_property
    def code_runs(self) -> Array:
        """By work-group, wave and block of the assembly."""
        return self.prepared.code.runs(self.prepared.kernel.blocks, self.block_runs)

    @cached_property
    def total_block_runs(self) -> Array:
        return np.asarray(self.weights @ self.block_runs.sum(axis=1))

    @cached_property
    def lanes(self) -> Array:
        """The mean number of lanes that work in each of LLVM's blocks."""
        return np.asarray(self.whole.block_lanes / np.maximum(self.block_runs.sum(axis=(0, 1)), 1))

    @cached_property
    def site_runs(self) -> Array:
        """How often the sampled waves ran each site."""
        return np.asarray(self.block_runs.sum(axis=(0, 1))[self.sites["block"]])

    @cached_property
    def total_site_runs(self) -> Array:
        return np.asarray(self.total_block_runs[self.sites["block"]])

    @property
    def total_site_cycles(self) -> Array:
        return np.asarray(
            self.whole.site_cycles * self.total_site_runs / np.maximum(self.site_runs, 1)
        )

    @property
    def total_site_items(self) -> Array:
        return np.asarray(self.total_site_runs * self.lanes[self.sites["block"]])

    def total(self, amounts: Array | str) -> float:
        """Add up an amount for each block of the assembly, or one of its counts, over all waves."""
        each = self.prepared.code.counts(amounts) if isinstance(amounts, str) else amounts
        return float(self.weights @ self.code_runs.sum(axis=1) @ each)


def _are_alike(run: Run) -> bool:
    lengths = run.block_runs.sum(axis=(1, 2))
    return bool(lengths.max() <= 2 * lengths.min())


def ratio(part: float, whole: float) -> float:
    return part / whole if whole > 0 else 1.0
