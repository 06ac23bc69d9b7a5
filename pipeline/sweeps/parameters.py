"""Reading a study's `parameters` into the axes of a space."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter
from pydantic.fields import FieldInfo

from wavecast.models.hardware.settings import Device, Runtime
from wavecast.sweeps.space import Axis, Choices, Parameter, Range, Space
from wavecast.sweeps.study import Study
from wavecast.traces.base.documents import Place, Settings
from wavecast.traces.base.errors import quote, suggest
from wavecast.traces.base.units import Positive, parse_amount, parse_whole, units_of

SETTINGS: dict[str, FieldInfo] = {
    **{f"device.{key}": field for key, field in Device.model_fields.items()},
    **{f"runtime.{key}": field for key, field in Runtime.model_fields.items()},
}


class WrittenRange(Settings):
    min: float | str
    max: float | str
    steps: Positive | None = None
    step: float | str | None = None
    log: bool = False


@dataclass(frozen=True)
class Domain:
    """The values that one parameter of a study accepts."""

    kind: Any
    """`int`, `float`, another type for pydantic to check, or None for anything."""
    load: Callable[[Any], tuple[Any, str]] | None = None
    """For `device` and `runtime`: loads one by name, and returns it with the name to show."""

    def read(self, key: str, value: Any) -> Any:
        if self.kind in (int, float):
            is_off = value is None or (value is False and key.startswith("edit."))
            if is_off and key not in SETTINGS:
                return None
            return (parse_whole if self.kind is int else parse_amount)(value, units_of(key))
        return value if self.kind is None else TypeAdapter(self.kind).validate_python(value)


def read_space(study: Study, domains: Mapping[str, Domain], place: Place) -> Space:
    parameters = {
        key: read_parameter(key, written, domains[key], place.at("parameters", key))
        for key, written in study.parameters.items()
    }
    axes = _join(parameters, study.together, place.at("together"))
    if study.method != "grid":
        if study.samples is None:
            raise place.at("method").error(f"{study.method} needs `samples`")
        return Space.sampled(axes, study.method, study.samples, study.seed)
    if study.samples is not None:
        raise place.at("samples").error("a grid takes every point; set `method` to random or sobol")
    for key, parameter in parameters.items():
        if parameter.steps is None:
            raise place.at("parameters", key).error("a range in a grid needs `steps` or `step`")
    return Space.grid(axes)


def read_parameter(key: str, written: Any, domain: Domain, place: Place) -> Parameter:
    if isinstance(written, Mapping):
        bounds = place.check(WrittenRange, written)
        with place.blamed():
            return _read_range(key, bounds, domain)
    is_list = isinstance(written, list | tuple | range | np.ndarray)
    values = np.array(written, object).tolist() if is_list else [written]
    with place.blamed():
        if not values:
            raise ValueError("the list is empty")
        return _read_choices(key, values, domain)


def _are_multiples(key: str, values: Sequence[Any], domain: Domain) -> bool:
    marked = [isinstance(value, str) and value.strip().endswith("x") for value in values]
    if not any(marked) or key not in SETTINGS or domain.kind not in (int, float):
        return False
    if not all(marked):
        raise ValueError("give all values as multiples, such as 0.5x, or none")
    return True


def _multiple(value: Any) -> float:
    return parse_amount(str(value).strip().removesuffix("x"))


def _read_choices(key: str, written: Sequence[Any], domain: Domain) -> Choices:
    if domain.load is not None:
        things, names = zip(*map(domain.load, written), strict=True)
        # Two files may have one name, and the column has to tell them apart.
        shown = names if len(set(names)) == len(names) else list(map(str, written))
        return Choices(key, things, pa.array(shown, pa.string()))
    if _are_multiples(key, written, domain):
        factors = [_multiple(value) for value in written]
        return Choices(key, factors, pa.array(factors), relative=True)
    values = [domain.read(key, value) for value in written]
    try:
        column = pa.array(values, pa.bool_() if domain.kind in (bool, bool | None) else None)
    except (pa.ArrowException, OverflowError):
        column = pa.nulls(len(values))
    if pa.types.is_null(column.type) or pa.types.is_nested(column.type):
        column = pa.array([None if value is None else str(value) for value in values], pa.string())
    return Choices(key, values, column)


def _read_range(key: str, written: WrittenRange, domain: Domain) -> Range:
    if domain.kind not in (int, float, None) or domain.load is not None:
        raise ValueError("this is not a number, so list its values")
    ends = [written.min, written.max, *([] if written.step is None else [written.step])]
    relative = _are_multiples(key, ends, domain)
    low, high, *step = [
        _multiple(end) if relative else parse_amount(end, units_of(key)) for end in ends
    ]
    all_whole = all(number.is_integer() for number in (low, high, *step))
    whole = not relative and (domain.kind is int or (domain.kind is None and all_whole))
    if not low <= high < 2**63 or low <= -(2**63):
        raise ValueError(
            f"min {quote(written.min)} is above max {quote(written.max)}, or too large"
        )
    if written.log and low <= 0:
        raise ValueError("a log range needs a min above 0")
    steps = written.steps
    if step:
        if steps is not None or written.log or step[0] <= 0:
            raise ValueError("`step` is a positive distance, in place of `steps` and without `log`")
        if (high - low) / step[0] > 2**53:
            raise ValueError("`step` is too small for this range")
        steps = math.floor((high - low) / step[0] + 1e-9) + 1
        high = low + (steps - 1) * step[0]
    if whole and not (float(low).is_integer() and float(high).is_integer()):
        raise ValueError("this takes whole numbers")
    if whole and steps is not None and steps > high - low + 1:
        if domain.kind is int:
            raise ValueError(f"there are not {steps:,} whole numbers from min to max")
        whole = False
    return Range(key, low, high, steps, written.log, whole, relative)


def _join(parameters: dict[str, Parameter], groups: list[list[str]], place: Place) -> list[Axis]:
    leaders: dict[str, str] = {}
    for index, group in enumerate(groups):
        for key in group:
            if key not in parameters or key in leaders:
                hint = "it is in two groups" if key in leaders else suggest(key, parameters)
                raise place.at(index).error(f"{quote(key)} is not a free parameter; {hint}")
            leaders[key] = group[0]
        if len({parameters[key].steps for key in group}) > 1:
            counts = ", ".join(f"{key} has {parameters[key].steps}" for key in group)
            raise place.at(index).error(f"these need equally many values, but {counts}")
    axes: dict[str, list[Parameter]] = {}
    for key, parameter in parameters.items():
        axes.setdefault(leaders.get(key, key), []).append(parameter)
    return list(axes.values())
