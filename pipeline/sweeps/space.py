"""The points of a study. Each is computed from its number, so no list of them is ever built."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from wavecast.traces.table.trace import Array

SOBOL_BITS = 30
_POWERS_OF_TEN = 10.0 ** np.arange(23)


@dataclass(frozen=True)
class Choices:
    """A parameter that takes listed values. Its *draw* for a design is an index into them."""

    key: str
    values: Sequence[Any]
    column: pa.Array
    """The values as the dataset shows them."""
    relative: bool = False
    """Whether the values are factors on each device's own value, as in `0.5x`."""

    @property
    def steps(self) -> int:
        return len(self.values)

    @property
    def type(self) -> pa.DataType:
        return self.column.type

    def at_step(self, steps: Array) -> Array:
        return steps

    def at_fraction(self, fractions: Array) -> Array:
        return (fractions * self.steps).astype(np.int64)

    def value(self, draw: float) -> Any:
        return self.values[int(draw)]

    def numbers(self, draws: Array) -> Array:
        return np.array(self.values, np.float64)[draws]

    def to_arrow(self, draws: Array) -> pa.Array:
        return self.column.take(pa.array(draws))


@dataclass(frozen=True)
class Range:
    """A parameter that runs from one number to another. Its *draw* for a design is the value."""

    key: str
    low: float
    high: float
    steps: int | None
    log: bool
    whole: bool
    relative: bool = False

    @property
    def type(self) -> pa.DataType:
        return pa.int64() if self.whole else pa.float64()

    def at_step(self, steps: Array) -> Array:
        assert self.steps is not None
        return self._between(steps / max(self.steps - 1, 1), 0)

    def at_fraction(self, fractions: Array) -> Array:
        if self.steps is not None:
            return self.at_step((fractions * self.steps).astype(np.int64))
        # The margin makes the first and last integers as likely as the others.
        return self._between(fractions, 0.5 if self.whole else 0)

    def _between(self, fractions: Array, margin: float) -> Array:
        low, high = self.low - margin, self.high + margin
        values = low * (high / low) ** fractions if self.log else low + (high - low) * fractions
        if self.whole:
            return np.clip(np.floor(values + 0.5), self.low, self.high).astype(np.int64)
        # Round to twelve digits, so that 0.1 to 0.5 in five steps gives exactly 0.3.
        decimals = 11 - np.floor(np.log10(np.abs(values) + 1e-300)).astype(np.int64)
        scale = _POWERS_OF_TEN.take(decimals, mode="clip")
        return np.asarray(np.round(values * scale) / scale)

    def value(self, draw: float) -> Any:
        return int(draw) if self.whole else float(draw)

    def numbers(self, draws: Array) -> Array:
        return draws.astype(np.float64)

    def to_arrow(self, draws: Array) -> pa.Array:
        return pa.array(draws, self.type)


Parameter = Choices | Range
Axis = Sequence[Parameter]
"""Parameters that vary in step, as listed under `together`."""


@dataclass(frozen=True)
class Space:
    """The designs of a study, numbered from 0. In a grid the last axis varies fastest."""

    axes: Sequence[Axis]
    size: int
    method: str = "grid"
    seed: int = 0
    sobol: Array | None = None

    @classmethod
    def grid(cls, axes: Sequence[Axis]) -> "Space":
        return cls(axes, math.prod(axis[0].steps or 1 for axis in axes))

    @classmethod
    def sampled(cls, axes: Sequence[Axis], method: str, samples: int, seed: int) -> "Space":
        sobol = _sobol_generators(len(axes), samples, seed) if method == "sobol" else None
        return cls(axes, samples, method, seed, sobol)

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {parameter.key: parameter for axis in self.axes for parameter in axis}

    def draw(self, designs: Array) -> dict[str, Array]:
        """Return each parameter's draw for each of the *designs*."""
        draws: dict[str, Array] = {}
        stride = self.size
        for index, axis in enumerate(self.axes):
            if self.method == "grid":
                stride //= axis[0].steps or 1
                steps = designs // stride % (axis[0].steps or 1)
                draws |= {parameter.key: parameter.at_step(steps) for parameter in axis}
            else:
                fractions = self._fractions(designs, index)
                draws |= {parameter.key: parameter.at_fraction(fractions) for parameter in axis}
        return draws

    def _fractions(self, designs: Array, axis: int) -> Array:
        if self.sobol is None:
            return _hashed_fractions(designs, self.seed, axis)
        gray, digits = designs ^ (designs >> 1), np.full(len(designs), self.sobol[0, axis])
        for bit, direction in enumerate(self.sobol[1:, axis]):
            digits ^= (gray >> bit & 1) * direction
        return np.asarray(digits / 2**SOBOL_BITS)


def _hashed_fractions(designs: Array, seed: int, axis: int) -> Array:
    """Return uniform numbers that depend on the design alone: SplitMix64 of its number."""
    start = np.random.SeedSequence([seed, axis]).generate_state(1, np.uint64)
    bits = designs.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + start
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits ^= bits >> shift
        bits *= np.uint64(factor)
    bits ^= bits >> 31
    # A signed integer becomes a float far sooner.
    return np.asarray((bits >> 11).view(np.int64) * 2.0**-53)


def _sobol_generators(axes: int, samples: int, seed: int) -> Array:
    """Return point 0 of SciPy's scrambled sequence, then each Gray-code bit's direction number."""
    from scipy.stats import qmc

    engine = qmc.Sobol(max(axes, 1), bits=SOBOL_BITS, rng=seed)
    points = [engine.random(1)]
    for bit in range((samples - 1).bit_length()):
        # On to point 2**(bit + 1) - 1, whose Gray code has only this bit set.
        points.append(engine.fast_forward(2**bit - 1).random(1))
    generators: Array = (np.vstack(points) * 2**SOBOL_BITS).astype(np.int64)
    generators[1:] ^= generators[0]
    return generators
