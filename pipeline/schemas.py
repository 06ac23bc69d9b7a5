"""JSON Schemas of the files that people write, for editors to check and complete them.

They come from the same models that read the files, widened to the forms that those accept.
"""

from typing import Any

from pydantic import BaseModel

from wavecast.models.edits import Edits
from wavecast.models.hardware.machine import preset_names
from wavecast.models.hardware.settings import Device, Runtime
from wavecast.sweeps.parameters import WrittenRange
from wavecast.sweeps.study import Study
from wavecast.traces.annotations import Annotations
from wavecast.traces.base.errors import InputError, quote, suggest
from wavecast.traces.base.units import units_of
from wavecast.traces.table.schema import AMOUNT, CHOICES, COLUMNS, FLAG, TIMES, WHOLE
from wavecast.traces.workloads.calls import CallList
from wavecast.traces.workloads.patterns import PATTERNS

Schema = dict[str, Any]

TEXT: Schema = {"type": "string"}
NOTHING: Schema = {"type": "null"}
_NUMBER = r"[-+]?[0-9.][0-9.,_' ]*([eE][-+]?[0-9]+)?"


def schema(kind: str) -> Schema:
    """Return the schema of a `study`, `workload`, `device`, `runtime` or `annotations` file."""
    makers = {
        "study": _study,
        "workload": lambda: _either(_workload(), _object({"workload": _workload()}, "workload")),
        "device": _device,
        "runtime": _runtime,
        "annotations": _annotations,
    }
    if kind not in makers:
        raise InputError(f"there is no schema {quote(kind)}; {suggest(kind, makers)}")
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": f"wavecast {kind}"}
    calls = {"definitions": {"calls": _calls()}} if kind in ("study", "workload") else {}
    return {**head, **makers[kind](), **calls}


def _either(*choices: Schema) -> Schema:
    return {"anyOf": list(choices)}


def _object(properties: dict[str, Schema], *required: str) -> Schema:
    closed = {"type": "object", "properties": properties, "additionalProperties": False}
    return {**closed, "required": list(required)} if required else closed


def _one_or_more(item: Schema) -> Schema:
    return _either(item, {"type": "array", "items": item})


def _as(described: Schema, form: Schema) -> Schema:
    """Return *form* with the description of a key."""
    return {**{k: v for k, v in described.items() if k in ("description", "default")}, **form}


def _any_case(*words: str) -> str:
    """Return a pattern for the words. A schema's patterns have no flag to ignore case."""
    spelt = (
        "".join(f"[{c}{c.upper()}{'µ' * (c == 'μ')}]" if c.isalpha() else c for c in word)
        for word in words
    )
    return f"({'|'.join(spelt)})"


def _words(*words: str) -> Schema:
    return _either({"enum": list(words)}, {**TEXT, "pattern": rf"^\s*{_any_case(*words)}\s*$"})


def _quantity(key: str, *more: str) -> Schema:
    return {**TEXT, "pattern": rf"^\s*{_NUMBER}\s*{_any_case(*units_of(key), *more)}?\s*$"}


def _fields(model: type[BaseModel]) -> dict[str, Schema]:
    """Return a model's keys, with numbers that may also be text such as `64 MiB`."""
    whole = model.model_json_schema()

    def widen(key: str, node: Schema) -> Schema:
        if "$ref" in node:
            return _as(node, widen(key, whole["$defs"][node["$ref"].rpartition("/")[2]]))
        node = {name: value for name, value in node.items() if name != "title"}
        if node.get("type") in ("integer", "number") and "const" not in node:
            bounds: Schema = {name: node[name] for name in ("minimum", "maximum") if name in node}
            return _as(node, _either({"type": "number", **bounds}, _quantity(key)))
        if "anyOf" in node:
            node["anyOf"] = [widen(key, choice) for choice in node["anyOf"]]
        if "properties" in node:
            node["properties"] = {k: widen(k, each) for k, each in node["properties"].items()}
        if isinstance(node.get("additionalProperties"), dict):
            node["additionalProperties"] = widen(key, node["additionalProperties"])
        return node

    return {key: widen(key, node) for key, node in whole["properties"].items()}


def _named(kind: str, description: str) -> Schema:
    return {**TEXT, "examples": preset_names(kind), "description": description}


def _sheet(model: type[BaseModel], kind: str, **more: Schema) -> Schema:
    origin = {"type": ["string", "null"], "description": "Documented, fitted or assumed, and how."}
    about: Schema = {"origin": origin, "also_seen": {"type": "integer", "minimum": 1}}
    settings = {
        key: _as(value, _either(value, _object({"value": value, **about}, "value")))
        for key, value in _fields(model).items()
    }
    return _object(
        {
            "format": {"const": 1},
            "extends": _named(kind, "A preset or a file, whose settings hold unless given here."),
            "name": {"type": ["string", "number"], "description": "By default, the file's stem."},
            "summary": {**TEXT, "description": "One line on what this is."},
            **more,
            **settings,
        }
    )


def _runtime() -> Schema:
    return _sheet(Runtime, "runtimes")


def _device() -> Schema:
    runtime = _named("runtimes", "The default runtime: a preset, a file, or changes to it.")
    aliases = {**_one_or_more({"type": ["string", "number"]}), "description": "Other names."}
    return _sheet(
        Device, "devices", runtime=_as(runtime, _either(runtime, _runtime())), aliases=aliases
    )


def _calls() -> Schema:
    def column(name: str) -> Schema:
        if name in CHOICES:
            return _words(*CHOICES[name])
        if COLUMNS[name] in (WHOLE, AMOUNT) and name not in ("id", "signals"):
            return _either({"type": "number"}, _quantity(name))
        if COLUMNS[name] == FLAG:
            return {"type": ["boolean", "string", "integer"]}
        return _one_or_more({"type": ["string", "number"]})

    parameter = {**TEXT, "pattern": r"^\$"}
    keys = {n: _either(column(n), parameter, NOTHING) for n in COLUMNS if n not in TIMES}
    repeat = {"repeat": _either({"type": "number"}, _quantity("repeat"), parameter)}
    loop = _object({**repeat, "calls": {"$ref": "#/definitions/calls"}}, "calls")
    call = _either(column("op"), parameter, _object({**keys, **repeat}, "op"), loop)
    return {"type": "array", "minItems": 1, "items": call}


def _workload() -> Schema:
    listed = _fields(CallList)
    listed["calls"] = _as(listed["calls"], _either({"$ref": "#/definitions/calls"}))
    patterns = (
        _object(
            {"pattern": {**_words(name), "description": model.__doc__}, **_fields(model)}, "pattern"
        )
        for name, model in PATTERNS.items()
    )
    return _either(*patterns, _object(listed, "calls"))


def _swept(value: Schema) -> Schema:
    return _as(value, _either(_one_or_more(value), _object(_fields(WrittenRange), "min", "max")))


def _parameters() -> dict[str, Schema]:
    values = {
        "device": _named("devices", "Presets or device files."),
        "runtime": _named("runtimes", "Presets or runtime files."),
    }
    for prefix, model in (("device", Device), ("runtime", Runtime)):
        for key, value in _fields(model).items():
            values[f"{prefix}.{key}"] = _as(value, _either(value, _quantity("", "x")))
    for key, value in _fields(Edits).items():
        if key != "scale":
            values[f"edit.{key}"] = _as(value, _either(value, {"type": "boolean"}))
    for pattern in PATTERNS.values():
        # A list of calls may have a parameter of the same name and of any type.
        values |= {f"workload.{key}": _as(value, {}) for key, value in _fields(pattern).items()}
    return values


def _study() -> Schema:
    keys, values = _fields(Study), _parameters()
    free: Schema = {r"^(workload|edit\.scale)\..": {}}
    swept = _object({key: _swept(value) for key, value in values.items()})
    forms = {
        "trace": _one_or_more(TEXT),
        "constraints": _one_or_more(TEXT),
        "objectives": _either(keys["objectives"], _one_or_more(TEXT)),
        "workload": _either(TEXT, _workload()),
        "parameters": {**swept, "patternProperties": free},
        "baseline": _either({**_object(values), "patternProperties": free}, NOTHING),
    }
    return _object(keys | {key: _as(keys[key], form) for key, form in forms.items()})


def _annotations() -> Schema:
    keys = _fields(Annotations)
    kernel = keys["kernels"]["additionalProperties"]
    notes = kernel["properties"]
    for key in ("read_only", "writes", "group_wait"):
        notes[key] = _as(
            notes[key], _either(_one_or_more({"type": ["string", "integer"]}), NOTHING)
        )
    # A key left blank says nothing.
    for each in (keys["kernels"], kernel, notes["per_item"]):
        each["type"] = ["object", "null"]
    return _object(keys)
