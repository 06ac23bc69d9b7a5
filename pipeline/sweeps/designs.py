"""A batch of designs for one trace. A design is one value for each of a study's parameters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from wavecast.models.hardware.chips import TARGET_KEY
from wavecast.models.hardware.machine import SETTING_KEYS, Machine
from wavecast.models.hardware.settings import as_number
from wavecast.models.lowering import RINGS_KEY, RULE_KEYS
from wavecast.sweeps.columns import FACTOR_SUFFIX
from wavecast.sweeps.parameters import SETTINGS
from wavecast.sweeps.plan import StudyTrace
from wavecast.sweeps.space import Choices, Parameter
from wavecast.traces.table.trace import Array


def split_alike(items: Array, keys: list[Array]) -> list[Array]:
    """Group the *items* that are equal in every key, keeping their order within each group."""
    keys = [key for key in keys if (key != key[:1]).any()]
    if not keys:
        return [items] if len(items) else []
    order = np.lexsort(keys)
    changes = np.logical_or.reduce([np.diff(key[order]) != 0 for key in keys])
    return np.split(items[order], np.flatnonzero(changes) + 1)


@dataclass(frozen=True)
class Designs:
    trace: StudyTrace
    parameters: Mapping[str, Parameter]
    draws: Mapping[str, Array]
    count: int

    def take(self, chosen: Array) -> "Designs":
        draws = {key: draw[chosen] for key, draw in self.draws.items()}
        return Designs(self.trace, self.parameters, draws, len(chosen))

    @cached_property
    def machines(self) -> tuple[list[Machine], Array]:
        """Every pair of device and runtime, before overrides, and each design's index into them."""
        devices, runtimes = (self.parameters.get(key) for key in ("device", "runtime"))
        choices: Any = devices.values if isinstance(devices, Choices) else [self.trace.source]
        api = self.trace.recorded.program.metadata.api
        machines: list[Machine] = [each.for_api(api) for each in choices]
        index = self.draws.get("device", np.zeros(self.count, np.int64))
        if isinstance(runtimes, Choices):
            machines = [each.under(one) for each in machines for one in runtimes.values]
            index = index * runtimes.steps + self.draws["runtime"]
        return machines, index

    def lookup(self, key: str) -> Array:
        """Return each design's value of a parameter or setting: numbers as floats, or text."""
        machines, index = self.machines
        if key in SETTINGS:
            return self._setting(key)
        if key in self.parameters:
            column = self.parameters[key].to_arrow(self.draws[key])
            if column.type == pa.string():
                return np.asarray(column.fill_null(""))
            return np.asarray(column.cast(pa.float64(), safe=False).fill_null(0))
        names = {
            "trace": [self.trace.name for _ in machines],
            "device": [machine.name for machine in machines],
            "runtime": [machine.runtime.name for machine in machines],
        }
        return np.asarray(np.array(names[key], object)[index])

    def _setting(self, key: str) -> Array:
        parameter = self.parameters.get(key)
        if parameter is not None and key == TARGET_KEY:
            return np.array([as_number(parameter.value(draw)) for draw in self.draws[key]])
        if parameter is not None and not parameter.relative:
            numbers = parameter.numbers(self.draws[key])
            return np.nan_to_num(numbers, nan=-1) if isinstance(parameter, Choices) else numbers
        machines, index = self.machines
        own: Array = np.array([each.numbers[SETTING_KEYS.index(key)] for each in machines])[index]
        if parameter is None:
            return own
        scaled = own * parameter.numbers(self.draws[key])
        return np.floor(scaled + 0.5) if SETTINGS[key].annotation is int else scaled

    @cached_property
    def settings(self) -> dict[str, Array]:
        return {key: self._setting(key) for key in self.parameters if key in SETTINGS}

    def settings_of(self, designs: Array | int) -> dict[str, Any]:
        """Return the swept settings of one design or of several, as the engine takes them."""
        return {key: values[designs] for key, values in self.settings.items()}

    def out_of_range(self) -> Iterator[tuple[Array, str]]:
        """Yield which designs break each bound of a setting, and the reason."""
        for key, values in self.settings.items():
            for bound in SETTINGS[key].metadata:
                if hasattr(bound, "ge"):
                    yield values < bound.ge, f"{key} must be at least {bound.ge:g}"
                if hasattr(bound, "le"):
                    yield values > bound.le, f"{key} must be at most {bound.le:g}"

    @cached_property
    def structural_keys(self) -> tuple[str, ...]:
        """The settings whose change needs a new lowering. Some edits are fitted to the chip."""
        if "edit.launch_loop" in self.parameters or "edit.cure" in self.parameters:
            return SETTING_KEYS
        keys = (*RULE_KEYS, TARGET_KEY)
        if self._setting("runtime.rings_by_use").any():
            keys += (RINGS_KEY,)
        host = ("device.host_gflops", "device.host_memory_gb_s")
        return keys + host if "edit.cpu_share" in self.parameters else keys

    def groups(self, chosen: Array) -> list[Array]:
        """Split the *chosen* designs into those that can share one lowering."""
        keys = [
            self.settings[key] if key in SETTINGS else draw
            for key, draw in self.draws.items()
            if key not in SETTINGS or key in self.structural_keys
        ]
        return split_alike(chosen, [key[chosen] for key in keys])

    def values_under(self, prefix: str, design: int) -> dict[str, Any]:
        """Return one design's `workload.` or `edit.` parameters, without the prefix."""
        return {
            key.removeprefix(prefix): parameter.value(self.draws[key][design])
            for key, parameter in self.parameters.items()
            if key.startswith(prefix)
        }

    def machine(self, design: int) -> Machine:
        """Return one design's device and runtime, before any override."""
        machines, index = self.machines
        return machines[int(index[design])]

    def overrides(self, design: int, keys: tuple[str, ...] = SETTING_KEYS) -> dict[str, Any]:
        """Return one design's swept settings among *keys*."""
        values = {key: each[design].item() for key, each in self.settings.items() if key in keys}
        if values.get("runtime.profiling") == -1:
            values["runtime.profiling"] = None
        if TARGET_KEY in values:
            values[TARGET_KEY] = self.parameters[TARGET_KEY].value(self.draws[TARGET_KEY][design])
        return values

    def to_columns(self) -> dict[str, pa.Array]:
        """Return the dataset's columns that describe the designs."""
        machines, index = self.machines
        columns = {
            "trace": pa.repeat(self.trace.name, self.count),
            "device": pa.array([machine.name for machine in machines]).take(pa.array(index)),
        }
        for key, parameter in self.parameters.items():
            columns[key] = parameter.to_arrow(self.draws[key])
            if parameter.relative:
                columns[key + FACTOR_SUFFIX] = columns[key]
                whole = SETTINGS[key].annotation is int
                columns[key] = pa.array(self.settings[key].astype(np.int64 if whole else float))
        return columns
