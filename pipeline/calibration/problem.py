"""The errors as a function of the numbers being fitted. Each point is worked out once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, compress
from operator import attrgetter

import numpy as np

from wavecast.calibration.evidence import Evidence
from wavecast.calibration.parameters import Parameter
from wavecast.models.analysis.threads import FEW_ROWS, mapped
from wavecast.models.hardware.machine import Machine
from wavecast.traces.table.trace import Array

Values = dict[str, float]
Changes = frozenset[tuple[str, float]]

NOISE = 0.02
"""The loss is quadratic in errors below this, and linear above it."""
STEP = 0.04
"""The step of the finite differences. It is wide because the model has small jumps."""
MOST_KEPT_ERRORS = 10_000_000
_ENDS = attrgetter("most"), attrgetter("least")


class Problem:
    """What a search minimises: the errors of *evidence* that *measure* gives for machines."""

    def __init__(
        self, evidence: Evidence, base: Machine, measure: Callable[[Sequence[Machine]], Array]
    ) -> None:
        self.evidence, self._base, self._measure = evidence, base, measure
        # A search comes back to many points, and so does the next one, with fewer numbers.
        self._kept: dict[Changes, Array] = {}

    def errors(self, values: Values) -> Array:
        return self.errors_at([values])[0]

    def errors_at(self, points: Iterable[Values]) -> list[Array]:
        wanted = [self._changes(values) for values in points]
        new = [changes for changes in dict.fromkeys(wanted) if changes not in self._kept]
        self._kept.update(zip(new, self._measured(new), strict=True))
        found = [self._kept[changes] for changes in wanted]
        while len(self._kept) * len(self.evidence.weights) > MOST_KEPT_ERRORS:
            del self._kept[next(iter(self._kept))]
        return found

    def _changes(self, values: Values) -> Changes:
        return frozenset(each for each in values.items() if each[1] != self._base.get(each[0]))

    def _measured(self, points: Sequence[Changes]) -> Iterator[Array]:
        """A call of the engine takes longer than a short run, so those go in batches."""
        machines = [self._base.overridden(dict(changes)) for changes in points]
        rows = self.evidence.rows_per_run
        size = len(machines) + 1 if rows <= FEW_ROWS else 1
        batches = [machines[first : first + size] for first in range(0, len(machines), size)]
        return chain.from_iterable(mapped(self._measure, batches, rows))

    def losses(self, points: Iterable[Values]) -> list[float]:
        return [
            float(self.evidence.weights[: len(errors)] @ (np.hypot(1, errors / NOISE) - 1))
            for errors in self.errors_at(points)
        ]

    def loss(self, values: Values) -> float:
        return self.losses([values])[0]

    def sides(self, parameters: Sequence[Parameter], values: Values) -> list[list[Array]]:
        """Return each number's forward and backward slopes, but for one that a bound blocks."""
        errors, steps = self.errors(values), [_steps(each, values[each.key]) for each in parameters]
        pairs = zip(parameters, steps, strict=True)
        moved = iter(self.errors_at(values | {p.key: v} for p, own in pairs for v, _ in own))
        return [[(next(moved) - errors) / distance for _, distance in own] for own in steps]

    def acting(self, parameters: Sequence[Parameter], values: Values) -> set[Parameter]:
        """Return the numbers that change any error at either end of their range."""
        errors = self.errors(values)
        found: set[Parameter] = set()

        def changing(ends: Sequence[Values]) -> list[bool]:
            return [(each != errors).any() for each in self.errors_at(values | e for e in ends)]

        if not any(changing([{p.key: end(p) for p in parameters} for end in _ENDS])):
            return found
        for end in _ENDS:
            left = [each for each in parameters if each not in found]
            found |= set(compress(left, changing([{each.key: end(each)} for each in left])))
        return found


def _steps(parameter: Parameter, value: float) -> list[tuple[float, float]]:
    """Return the values a step up and a step down, each with how far its position moves."""
    moved = [parameter.moved(value, step) for step in (STEP, -STEP)]
    steps = [(each, parameter.position(each) - parameter.position(value)) for each in moved]
    return [
        (each, far) for each, far in steps if abs(far) > (0 if parameter.is_whole else STEP / 4)
    ]


def slope_of(sides: list[Array]) -> Array:
    """Return the gentler slope where two agree in sign, else 0: a jump is on one side only."""
    return np.asarray(np.clip(0, np.minimum(sides[0], sides[-1]), np.maximum(sides[0], sides[-1])))
