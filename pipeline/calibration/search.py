"""Finding the numbers with the least robust error."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares

from wavecast.calibration.evidence import Evidence
from wavecast.calibration.parameters import Parameter
from wavecast.models.hardware.machine import Machine
from wavecast.traces.table.trace import Array

Values = dict[str, float]

NOISE = 0.02
"""The loss is quadratic in errors below this, and linear above it."""
STEP = 0.04
"""The step of the finite differences. It is wide because the model has small jumps."""
MOST_STEPS = 15
SCAN = np.linspace(-2, 2, 33).tolist()
HOPS = (-1.0, -0.3, -0.1, 0.1, 0.3, 1.0)


@dataclass(frozen=True)
class Problem:
    evidence: Evidence
    base: Machine
    replays: bool = True
    """If false, only times alone and call times count: those are quick and smooth."""

    def errors(self, values: Mapping[str, float]) -> Array:
        measure = self.evidence.errors if self.replays else self.evidence.cost_errors
        return measure(self.base.overridden(values))

    def loss(self, values: Values) -> float:
        errors = self.errors(values)
        return float(self.evidence.weights[: len(errors)] @ (np.hypot(1, errors / NOISE) - 1))

    def sides(self, parameter: Parameter, values: Values, errors: Array) -> list[Array]:
        """Return the errors' forward and backward slopes, leaving out one that a bound blocks."""
        value, sides = values[parameter.key], []
        for step in (STEP, -STEP):
            moved = parameter.moved(value, step)
            distance = parameter.position(moved) - parameter.position(value)
            if abs(distance) > STEP / 4 or (parameter.is_whole and distance):
                sides.append((self.errors({**values, parameter.key: moved}) - errors) / distance)
        return sides


def slope_of(sides: list[Array]) -> Array:
    """Return the gentler slope where two agree in sign, else 0: a jump is on one side only."""
    return np.asarray(np.median([sides[0], sides[-1], 0 * sides[0]], axis=0))


def search(problem: Problem, parameters: Sequence[Parameter]) -> Values:
    values = {parameter.key: parameter.base for parameter in parameters}
    smooth = [parameter for parameter in parameters if not parameter.is_whole]
    whole = [parameter for parameter in parameters if parameter.is_whole]
    costs = replace(problem, replays=False)
    values = _descend(costs, smooth, values)
    # A rate that limits no kernel yet has no gradient, so also scan a wide range of each.
    rates = [parameter for parameter in parameters if not parameter.key.endswith("_ns")]
    values = _descend(costs, smooth, _scan(costs, rates, values, SCAN, gain=0.5))
    values = _descend(problem, smooth, values)
    for parameter in whole:
        values = _count(problem, parameter, values)
    # A descent can stall at a kink, so try larger hops in the numbers that only replays determine.
    errors = costs.errors(values)
    rough = [each for each in smooth if not np.any(costs.sides(each, values, errors))]
    hopped = _scan(problem, rough, values, HOPS, gain=0.002)
    return _descend(problem, smooth, hopped) if whole or hopped != values else values


def _scan(
    problem: Problem,
    parameters: Sequence[Parameter],
    values: Values,
    steps: Sequence[float],
    gain: float,
) -> Values:
    """Move each number in turn by its best step, if that removes a share *gain* of the loss."""
    loss = problem.loss(values)
    for each in parameters:
        tried = {each.moved(values[each.key], step) for step in steps}
        least, value = min((problem.loss({**values, each.key: v}), v) for v in tried)
        if least < (1 - gain) * loss - 1e-9:
            loss, values = least, {**values, each.key: value}
    return values


def _count(problem: Problem, parameter: Parameter, values: Values) -> Values:
    """Try whole numbers, in ever finer steps around the best so far."""
    for width in (2, 0.25, 0.04):
        here = values[parameter.key]
        tried = {parameter.moved(here, step) for step in np.linspace(-width, width, 32)}
        nearest_first = sorted(tried | {here}, key=lambda value: abs(value - parameter.base))
        points = [{**values, parameter.key: value} for value in nearest_first]
        values = min(points, key=problem.loss)
    return values


def _descend(problem: Problem, parameters: Sequence[Parameter], values: Values) -> Values:
    weights = problem.evidence.weights[: len(problem.errors(values))]
    if not parameters or not len(weights):
        return values

    def point(positions: Array) -> Values:
        pairs = zip(parameters, positions.tolist(), strict=True)
        return {**values, **{each.key: each.value(position) for each, position in pairs}}

    def slopes(positions: Array) -> Array:
        here = point(positions)
        errors = problem.errors(here)
        return np.column_stack([slope_of(problem.sides(each, here, errors)) for each in parameters])

    def soft_l1(squares: Array) -> Array:
        # No second derivative: reweighted least squares takes long steps from far away.
        root = np.sqrt(1 + squares)
        return np.asarray(np.array([2 * (root - 1), 1 / root, 0 * root]) * weights)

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
        ftol=1e-3,
        xtol=1e-4 if problem.replays else 1e-6,
        gtol=1e-14,
        max_nfev=MOST_STEPS,
    )
    return point(found.x)
