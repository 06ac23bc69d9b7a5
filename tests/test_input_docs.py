"""The pages on formats and workloads: their examples run, and they leave nothing out."""

import re
import shlex
from pathlib import Path

import pytest

from wavecast.traces.schema import COLUMNS
from wavecast.traces.workloads.patterns import PATTERNS

from helpers import ROOT, run_cli

PARAMETERS = [name for pattern in PATTERNS.values() for name in pattern.model_fields]


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


@pytest.mark.parametrize("name", ["formats.md", "workloads.md"])
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for language, text in re.findall(r"```(\w+)\n(.*?)```", page(name), re.DOTALL):
        if language in ("csv", "yaml"):
            Path(text.splitlines()[0].removeprefix("# ")).write_text(text, "utf-8")
        elif language == "python":
            exec(text, {})
        elif language == "sh":
            for line in text.splitlines():
                outcome = run_cli(*shlex.split(line)[1:])
                assert outcome.code == 0, outcome


@pytest.mark.parametrize(
    ("name", "keys"), [("formats.md", COLUMNS), ("workloads.md", [*PATTERNS, *PARAMETERS])]
)
def test_every_column_and_parameter_is_described(name, keys):
    assert [key for key in keys if f"`{key}`" not in page(name)] == []
