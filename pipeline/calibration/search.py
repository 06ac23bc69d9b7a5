"""Finding the numbers with the least robust error."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from wavecast.calibration.evidence import Evidence
from wavecast.calibration.parameters import Parameter
from wavecast.models.machine import Machine
from wavecast.traces.table import Array

Values = dict[str, float]

NOISE = 0.02
"""Errors beyond this count by their size, not their square."""
STEP = 0.04
"""Differences are this wide, since the model has small jumps."""
MOST_STEPS = 15
SCAN = np.linspace(-2, 2, 17)


@dataclass(frozen=True)
class Problem:
    evidence: Evidence
    base: Machine

    def errors(self, values: Mapping[str, float]) -> Array:
        return self.evidence.errors(self.base.overridden(values))

    def loss(self, errors: Array) -> float:
        weights = self.evidence.weights[: len(errors)]
        return float(weights @ np.hypot(1, errors / NOISE))

    def change(self, parameter: Parameter, values: Values, errors: Array, step: float) -> Array:
        """Return the slope of the errors over one step, or zeros at the end of the range."""
        value = values.get(parameter.key, parameter.base)
        moved = parameter.moved(value, step)
        distance = parameter.position(moved) - parameter.position(value)
        if abs(distance) < 1e-4:
            return np.zeros(len(errors))
        return np.asarray((self.errors({**values, parameter.key: moved}) - errors) / distance)


def search(problem: Problem, parameters: Sequence[Parameter]) -> Values:
    values = {parameter.key: parameter.base for parameter in parameters}
    for parameter in parameters:
        values = _scan(problem, parameter, values)
    smooth = [parameter for parameter in parameters if not parameter.is_whole]
    whole = [parameter for parameter in parameters if parameter.is_whole]
    values = _descend(problem, smooth, values)
    for parameter in whole:
        values = _count(problem, parameter, values)
    return _descend(problem, smooth, values) if whole else values


def _scan(problem: Problem, parameter: Parameter, values: Values) -> Values:
    """Look far and wide, since a roofline has no slope in a rate that does not bind yet."""

    def loss(point: Values) -> float:
        return problem.loss(problem.evidence.cost_errors(problem.base.overridden(point)))

    # Overheads have a slope everywhere, and a jump would let them stand in for a rate.
    if parameter.key.endswith("_ns") and not parameter.key.endswith("_call_ns"):
        return values
    points = [{**values, parameter.key: parameter.value(1 + step)} for step in SCAN]
    return min([values, *points], key=loss)


def _count(problem: Problem, parameter: Parameter, values: Values) -> Values:
    """Try whole numbers, in ever finer steps around the best so far."""
    for width in (2, 0.25, 0.04):
        here = values[parameter.key]
        tried = {parameter.moved(here, step) for step in np.linspace(-width, width, 32)}
        nearest_first = sorted(tried | {here}, key=lambda value: abs(value - parameter.base))
        points = [{**values, parameter.key: value} for value in nearest_first]
        values = min(points, key=lambda point: problem.loss(problem.errors(point)))
    return values


def _descend(problem: Problem, parameters: Sequence[Parameter], values: Values) -> Values:
    if not parameters:
        return values

    def point(positions: Array) -> Values:
        pairs = zip(parameters, positions.tolist(), strict=True)
        return {**values, **{each.key: each.value(position) for each, position in pairs}}

    def slopes(positions: Array) -> Array:
        here = point(positions)
        errors = problem.errors(here)
        steps = [
            STEP if each.moved(here[each.key], STEP) < each.most else -STEP for each in parameters
        ]
        pairs = zip(parameters, steps, strict=True)
        return np.column_stack([problem.change(each, here, errors, step) for each, step in pairs])

    def soft_l1(squares: Array) -> Array:
        # No second derivative: reweighted least squares takes long steps from far away.
        root = np.sqrt(1 + squares)
        return np.asarray(np.array([2 * (root - 1), 1 / root, 0 * root]) * problem.evidence.weights)

    lows, highs, start = np.array(
        [
            [each.position(v) for v in (each.least, each.most, values[each.key])]
            for each in parameters
        ]
    ).T
    found = least_squares(
        lambda positions: problem.errors(point(positions)),
        start,
        slopes,
        bounds=(lows, highs),
        method="dogbox",
        loss=soft_l1,
        f_scale=NOISE,
        ftol=3e-3,
        xtol=1e-4,
        gtol=1e-14,
        max_nfev=MOST_STEPS,
    )
    return point(found.x)
