import json

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from helpers import ROOT, run_cli

KINDS = ("study", "workload", "device", "runtime", "annotations")


@pytest.fixture(scope="module")
def schemas():
    return {kind: json.loads(run_cli("schema", kind).stdout) for kind in KINDS}


def faults(schema, text):
    data = YAML(typ="safe").load(text)
    return [error.message for error in Draft7Validator(schema).iter_errors(data)]


@pytest.mark.parametrize("kind", KINDS)
def test_each_is_a_json_schema(schemas, kind):
    assert Draft7Validator(Draft7Validator.META_SCHEMA).is_valid(schemas[kind])


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*/*.yaml")), ids=lambda path: path.stem)
def test_every_shipped_file_validates(schemas, path):
    text = path.read_text()
    keys = YAML(typ="safe").load(text).keys()
    kind = {"devices": "device", "runtimes": "runtime"}.get(path.parent.name)
    kind = kind or ("annotations" if "kernels" in keys and "pattern" not in keys else None)
    kind = kind or ("workload" if keys & {"pattern", "calls"} else "study")
    assert faults(schemas[kind], text) == []


@pytest.mark.parametrize(
    ("kind", "text", "right", "typo"),
    [
        ("device", "{extends: hawaii, memory_bytes: 64 MiB}", "memory_bytes", "memory_byte"),
        ("device", "{clock_mhz: {value: 1.1 GHz, origin: guess}}", "GHz", "GiB"),
        ("device", "{clock_mhz: {value: 900, origin: guess}}", "origin", "orign"),
        ("device", "{runtime: {extends: eager, launch_ns: 5 µs}}", "launch_ns", "lunch_ns"),
        ("runtime", "{extends: catalyst, lazy: false}", "false", "flase"),
        ("workload", "{pattern: Chunked, work_items: '1,048,576'}", "Chunked", "chuncked"),
        ("workload", "{pattern: chunked, flops: 80 GFLOP}", "flops", "flop"),
        ("workload", "{calls: [{repeat: $n, calls: [{op: read}, flush]}]}", "flush", "flash"),
        ("workload", "{workload: {calls: [{op: write, bytes: 1e9}]}}", "bytes", "size"),
        ("study", "{trace: a.csv, parameters: {device.clock_mhz: [0.5x]}}", "clock_", "clok_"),
        ("study", "{parameters: {runtime.wake_ns: {min: 1 us, max: 9 us}}}", "max", "mux"),
        ("study", "{parameters: {edit.queues: [1, 2], edit.scale.fft: 2}}", "queues", "queue"),
        ("study", "{workload: {pattern: solver}, objectives: [cost]}", "objectives", "objective"),
        ("study", "{method: sobol, samples: 1e4, parameters: {workload.n: 3}}", "sobol", "sobel"),
        ("annotations", "{kernels: {a: , b: {read_only: 0, per_item: {flops: 2}}}}", "flops", "f"),
    ],
)
def test_what_people_write_validates_and_a_typo_does_not(schemas, kind, text, right, typo):
    assert faults(schemas[kind], text) == []
    assert faults(schemas[kind], text.replace(right, typo))


def test_parameters_are_described_for_completion(schemas):
    keys = schemas["study"]["properties"]["parameters"]["properties"]
    assert keys["device.clock_mhz"]["description"] == "Engine clock."
    assert all(keys[key]["description"] for key in keys if not key.startswith("workload."))


def test_an_unknown_kind_is_bad_input():
    outcome = run_cli("schema", "devise")
    assert outcome.code == 2
    assert "device" in outcome.stderr
