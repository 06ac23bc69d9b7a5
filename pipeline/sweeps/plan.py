"""A study with every file read and every key checked: all that a worker needs."""

import glob
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from wavecast.models.analysis.timeline import contexts_of
from wavecast.models.hardware.machine import Machine, load_machine, load_runtime, suggest_key
from wavecast.models.options import TraceOptions
from wavecast.models.replay.host import setup_ns, without_recording_machine
from wavecast.models.replay.retarget import has_durations, no_source_error
from wavecast.models.scenario import Recorded
from wavecast.preparation import read_program
from wavecast.sweeps.columns import MEASURED_RESULTS, NUMERIC_RESULTS
from wavecast.sweeps.formulas import Formulas, read_formulas
from wavecast.sweeps.parameters import SETTINGS, Domain, read_parameter, read_space
from wavecast.sweeps.space import Parameter, Space
from wavecast.sweeps.study import MOST_POINTS, Study, StudyLike, read_study
from wavecast.traces.base.documents import Place, read_yaml
from wavecast.traces.base.errors import quote
from wavecast.traces.base.files import locate
from wavecast.traces.reading import is_workload, read_trace
from wavecast.traces.table.spans import Span, measured_span
from wavecast.traces.table.trace import Trace
from wavecast.traces.workloads import Workload, read_workload


@dataclass(frozen=True)
class StudyTrace:
    """One of the study's traces, or its workload."""

    name: str
    program: Trace
    """For a workload, the program that its own parameters generate."""
    workload: Workload | None
    options: TraceOptions
    source: Machine | None
    measured: Span | None
    baseline_ns: float | None = None

    @property
    def recorded(self) -> Recorded:
        return Recorded(self.program, self.source)


@dataclass(frozen=True)
class Plan:
    """Point *p* is trace `p % len(traces)` under design `p // len(traces)`."""

    study: Study
    traces: list[StudyTrace]
    space: Space
    formulas: Formulas
    baseline: dict[str, Parameter] | None
    variants: dict[Any, Any] = field(default_factory=dict, compare=False)
    """The traces that a worker has generated or edited lately."""
    notes: set[str] = field(default_factory=set, compare=False)
    """What was guessed or assumed for the points that this process has run."""

    @property
    def points(self) -> int:
        return self.space.size * len(self.traces)

    @cached_property
    def context_columns(self) -> dict[str, int]:
        return _context_columns(self.traces)


def read_plan(source: StudyLike, changes: Mapping[str, Any] | None = None) -> Plan:
    """Return the plan for a study. Raise InputError for any fault that all points would share."""
    study, place, folder = read_study(source, changes or {})
    traces = _read_traces(study, place, folder)
    domains = _domains(traces, folder)
    named = [*study.parameters, *(study.baseline or {})]
    if not domains.keys() >= set(named):
        domains |= _edit_domains(named)
    for section in ("parameters", "baseline"):
        for key in getattr(study, section) or {}:
            if key not in domains:
                raise place.at(section, key).error(_unknown_key(key, domains))
    space = read_space(study, domains, place)
    if space.size * len(traces) > MOST_POINTS:
        points = f"{space.size * len(traces):,} points"
        raise place.error(f"{points} is past the limit of a billion points in a sweep")
    for trace in traces:
        _check_source(trace, space, place)
    formulas = read_formulas(study, space, _result_columns(study, traces), place)
    baseline = _read_baseline(study, space, domains, place.at("baseline"))
    return Plan(study, traces, space, formulas, baseline)


def _context_columns(traces: list[StudyTrace]) -> dict[str, int]:
    """Return the context of each finish-time column. A single context gets no column."""
    found = [contexts_of(trace.program) for trace in traces]
    contexts = sorted({context for each in found if len(each) > 1 for context in each})
    return {f"context_{context}_finish_ns": context for context in contexts}


def _unknown_key(key: str, domains: Mapping[str, Domain]) -> str:
    if key == "trace":
        return "list the traces under `trace`, at the top of the study"
    if key.startswith("workload.") and not any(each.startswith("workload.") for each in domains):
        hint = "; to split a trace, use `edit.chunks`" * (key == "workload.chunks")
        return (
            f"unknown key; it needs every trace of the study to be a workload with parameters{hint}"
        )
    return f"unknown key; {suggest_key(key, tuple(domains))}"


def _read_traces(study: Study, place: Place, folder: Path) -> list[StudyTrace]:
    sources: dict[str, Path | Workload] = {}
    for pattern in [*study.trace, *([study.workload] if isinstance(study.workload, str) else [])]:
        with place.at("trace").blamed():
            sources |= _matching_files(pattern, folder)
    if isinstance(study.workload, dict):
        sources["workload"] = Workload(study.workload, place.at("workload"))
    if not sources:
        raise place.error("a study needs `trace` or `workload`")
    with place.at("recorded_on").blamed():
        recorded_on = load_machine(study.recorded_on, folder) if study.recorded_on else None
    annotations = locate(study.annotations, folder) if study.annotations else None
    kernels = folder / study.kernels if study.kernels else None
    if kernels and any(
        key.startswith("workload.") for key in [*study.parameters, *(study.baseline or {})]
    ):
        raise place.at("kernels").error("sources are described once, so `workload.` cannot vary")
    loaded = {"recorded_on": recorded_on, "annotations": annotations, "kernels": kernels}
    options = TraceOptions.among(dict(study) | loaded)
    devices = study.parameters.get("device")
    devices = devices[0] if isinstance(devices, list | tuple) and len(devices) == 1 else devices
    with place.at("parameters", "device").blamed():
        only = load_machine(devices, folder) if isinstance(devices, str | Path) else None
    traces = [_read_trace(name, source, options, only) for name, source in sources.items()]
    return traces if devices is None or only else [*map(_on_equal_footing, traces)]


def _on_equal_footing(trace: StudyTrace) -> StudyTrace:
    """Leave the recording machine out on its own device too, or that one would be ranked last."""
    program, measured = without_recording_machine(trace.program), trace.measured
    if measured and measured.has_calls:
        measured = measured._replace(length_ns=measured.length_ns - setup_ns(program))
    return replace(trace, program=program, measured=measured)


def _matching_files(pattern: str, folder: Path) -> dict[str, Path]:
    if not glob.has_magic(pattern) or (folder / pattern).exists():
        return {pattern: locate(pattern, folder)}
    names = sorted(glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207 (absolute too)
    if not names:
        raise ValueError(f"no file matches {quote(pattern)} from the folder {folder}")
    return {name: folder / name for name in names}


def _read_trace(
    name: str, given: Path | Workload, options: TraceOptions, only: Machine | None
) -> StudyTrace:
    if isinstance(given, Path) and is_workload(given):
        given = read_workload(given)
    workload = given if isinstance(given, Workload) else None
    table = given.generate() if isinstance(given, Workload) else read_trace(given)
    program, source = read_program(table, options, only)
    measured = measured_span(table) if options.window is None else None
    return _without_files(StudyTrace(name, program, workload, options, source, measured))


def _without_files(trace: StudyTrace) -> StudyTrace:
    """Replace paths by their contents: workers may lack the files, and no row may show a path."""
    program, workload = trace.program, trace.workload
    options = trace.options.changed(kernels=None)
    program = replace(program, origin=replace(program.origin, name=trace.name))
    workload = workload and replace(workload, place=Place(trace.name))
    if isinstance(options.annotations, Path):
        options = options.changed(annotations=read_yaml(options.annotations)[0])
    if str(program.recorded_on).lower().endswith((".yaml", ".yml")):
        program = program.with_metadata(recorded_on=None)
        options = options.changed(recorded_on=trace.source)
        if workload is not None:
            workload = replace(workload, settings={**workload.settings, "recorded_on": None})
    return replace(trace, program=program, workload=workload, options=options)


def _check_source(trace: StudyTrace, space: Space, place: Place) -> None:
    if trace.source is not None:
        return
    if "device" not in space.parameters:
        raise place.at("parameters").error(f"{trace.name} names no device, so list `device` here")
    if has_durations(trace.program) or "workload.kernel_ns" in space.parameters:
        raise place.error(str(no_source_error(trace.program)))


def _domains(traces: list[StudyTrace], folder: Path) -> dict[str, Domain]:
    def named(load: Any, name: Any) -> tuple[Any, str]:
        loaded = load(name, folder)
        return loaded, loaded.name

    domains = {
        "device": Domain(str, partial(named, load_machine)),
        "runtime": Domain(str, partial(named, load_runtime)),
        **{key: Domain(setting.annotation) for key, setting in SETTINGS.items()},
    }
    kinds = [_parameter_types(trace.workload) for trace in traces]
    shared = [name for name in kinds[0] if all(name in each for each in kinds)]
    return domains | {f"workload.{name}": Domain(_plain_type(kinds[0][name])) for name in shared}


def _edit_domains(named: list[str]) -> dict[str, Domain]:
    # Importing the edits takes time, which most sweeps can save.
    from wavecast.models.edits import Edits

    kinds = {key: _plain_type(each.annotation) for key, each in Edits.model_fields.items()}
    return {
        f"edit.{key}": Domain(kind if kind in (int, float) else None)
        for key, kind in kinds.items()
        if key != "scale"
    } | {key: Domain(float) for key in named if key.startswith("edit.scale.")}


def _parameter_types(workload: Workload | None) -> dict[str, Any]:
    if workload is None:
        return {}
    fields = type(workload.describe()).model_fields if "pattern" in workload.settings else {}
    return {name: fields[name].annotation if fields else None for name in workload.parameters()}


def _plain_type(annotation: Any) -> Any:
    """Strip bounds and None from a type, so that a value out of range gives an `invalid` row."""
    inner = get_args(annotation)
    if (
        inner
        and not any(get_origin(each) is Literal for each in inner)
        and _plain_type(inner[0]) in (int, float)
    ):
        return _plain_type(inner[0])
    return annotation


def _result_columns(study: Study, traces: list[StudyTrace]) -> list[str]:
    results = [*NUMERIC_RESULTS, *(["speedup"] if study.baseline is not None else [])]
    results += MEASURED_RESULTS if any(trace.measured for trace in traces) else []
    return [*results, *_context_columns(traces)]


def _read_baseline(
    study: Study, space: Space, domains: Mapping[str, Domain], place: Place
) -> dict[str, Parameter] | None:
    """Return the baseline's parameters: those it names, and the study's that never vary."""
    if study.baseline is None:
        return None
    named = {
        key: read_parameter(key, value, domains[key], place.at(key))
        for key, value in study.baseline.items()
    }
    for key, parameter in named.items():
        if parameter.steps != 1:
            raise place.at(key).error("a baseline is one point, so give one value")
    chosen = {key: each for key, each in space.parameters.items() if each.steps == 1} | named
    if "device" in space.parameters and "device" not in chosen:
        raise place.error("say which `device` the baseline has")
    return chosen
