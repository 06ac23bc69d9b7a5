"""What must be the same for two runs of a sweep to share a folder."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from wavecast import __version__, models, sweeps, traces
from wavecast.models.machine import Machine, Sheet
from wavecast.sweeps.plan import Plan, Subject
from wavecast.sweeps.space import Choices
from wavecast.traces.table import Trace


@cache
def release() -> str:
    """Return the version, with a hash of the source that decides a sweep's rows."""
    digest = hashlib.sha256()
    for package in (traces, models, sweeps):
        for path in sorted(Path(str(package.__file__)).parent.rglob("*.py")):
            digest.update(path.read_text("utf-8").encode())
    return f"{__version__}+{digest.hexdigest()[:12]}"


def describe(plan: Plan) -> dict[str, Any]:
    """Return the resolved study as JSON's types: the same only if the rows will be."""
    study = plan.study.model_dump()
    study["family"] = plan.study.family and plan.study.family.pattern
    # The order of parameters numbers the points, and a list keeps it.
    study["parameters"] = list(study["parameters"].items())
    named = [*plan.space.parameters.values(), *(plan.baseline or {}).values()]
    things = [value for each in named if isinstance(each, Choices) for value in each.values]
    described = {
        "model": release(),
        "study": study,
        "traces": [_describe_subject(subject) for subject in plan.subjects],
        "devices": [_describe_machine(thing) for thing in things if isinstance(thing, Machine)],
        "runtimes": [_describe_sheet(thing) for thing in things if isinstance(thing, Sheet)],
    }
    plain: dict[str, Any] = json.loads(json.dumps(described, default=_plain))
    return plain


def _plain(value: Any) -> Any:
    return (
        value.tolist()
        if hasattr(value, "tolist")
        else list(value)
        if isinstance(value, range)
        else str(value)
    )


def _describe_subject(subject: Subject) -> dict[str, Any]:
    return {
        "name": subject.name,
        "sha256": _hash_rows(subject.program),
        "measured": subject.measured,
        "workload": subject.workload and subject.workload.settings,
        "recorded_on": subject.source and _describe_machine(subject.source),
    }


def _describe_machine(machine: Machine) -> dict[str, Any]:
    return {**_describe_sheet(machine.device), "runtime": _describe_sheet(machine.runtime)}


def _describe_sheet(sheet: Sheet[Any]) -> dict[str, Any]:
    return {"name": sheet.name, **sheet.values.model_dump()}


def _hash_rows(trace: Trace) -> str:
    """Hash the values, not Arrow's buffers, whose padding and null slots hold anything."""
    digest = hashlib.sha256()
    for name in sorted(filter(trace.has, trace.columns)):
        values = trace.columns[name]
        digest.update(name.encode() + trace.known(name).tobytes())
        if pa.types.is_list(values.type):
            offsets, values = trace.lists(name)
            digest.update(offsets.tobytes())
        values = values.drop_null()
        if pa.types.is_large_string(values.type):
            encoded = values.dictionary_encode()
            digest.update(json.dumps(encoded.dictionary.to_pylist()).encode())
            values = encoded.indices
        digest.update(values.to_numpy(zero_copy_only=False).tobytes())
    return digest.hexdigest()
