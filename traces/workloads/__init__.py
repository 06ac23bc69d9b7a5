"""Synthetic workloads: a list of calls or a parameterised pattern, described in YAML."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from wavecast.traces.base.documents import Place, read_yaml
from wavecast.traces.base.errors import quote, suggest
from wavecast.traces.table.trace import Origin, Trace
from wavecast.traces.workloads.calls import CallList
from wavecast.traces.workloads.patterns import PATTERNS, Pattern


@dataclass(frozen=True)
class Workload:
    """A description that can generate its trace, with any of its parameters changed."""

    settings: Mapping[str, Any]
    place: Place

    def parameters(self) -> list[str]:
        """Return the names that a sweep can set as `workload.NAME`."""
        described = self.describe()
        if isinstance(described, CallList):
            return list(described.parameters)
        return list(type(described).model_fields)

    def with_parameters(self, changed: Mapping[str, Any]) -> "Workload":
        if "pattern" in self.settings:
            return replace(self, settings={**self.settings, **changed})
        parameters = {**self.settings.get("parameters", {}), **changed}
        return replace(self, settings={**self.settings, "parameters": parameters})

    def describe(self) -> Pattern | CallList:
        """Return the checked description."""
        if "pattern" not in self.settings:
            if "calls" not in self.settings:
                raise self.place.error("a workload needs `pattern` or `calls`")
            return self.place.check(CallList, self.settings)
        settings = dict(self.settings)
        name = str(settings.pop("pattern")).strip().lower()
        if name not in PATTERNS:
            cause = f"unknown pattern {quote(name)}; {suggest(name, PATTERNS)}"
            raise self.place.at("pattern").error(cause)
        return self.place.check(PATTERNS[name], settings)

    def generate(self) -> Trace:
        described = self.describe()
        if isinstance(described, CallList):
            return described.generate(self.place)
        with self.place.blamed():
            return replace(described.generate(), origin=Origin(self.place.name))


def read_workload(path: Path) -> Workload:
    """Return the workload in a file, which may stand under the key `workload`."""
    settings, place = read_yaml(path)
    if settings.keys() == {"workload"} and isinstance(settings["workload"], dict):
        return Workload(settings["workload"], place.at("workload"))
    if "parameters" in settings and ("trace" in settings or "workload" in settings):
        raise place.error("this is a study, not a workload; run it with `wavecast sweep`")
    return Workload(settings, place)


def workload(**settings: Any) -> Trace:
    """Return a synthetic trace: `workload(pattern="chunked", chunks=8)`, or with `calls=[...]`."""
    return Workload(settings, Place("workload")).generate()
