"""Write docs/reference.md from the commands and docstrings: `python benchmarks/reference.py`."""

import ast
import inspect
import re
from itertools import pairwise
from pathlib import Path

import typer

import wavecast as wc
from wavecast.advice import Advice, Suggestion
from wavecast.calibration import Calibration
from wavecast.cli import app
from wavecast.comparison.regression import Gate
from wavecast.describing import KernelDescription
from wavecast.figures.figure import Figure
from wavecast.formatting import TextTable
from wavecast.live.calibration import LiveCalibration
from wavecast.live.measurement import Measurement
from wavecast.models.hardware.settings import Device, Runtime
from wavecast.recording import Recording
from wavecast.sweeps.run import Estimate

PAGE = Path(__file__).resolve().parent.parent / "docs" / "reference.md"
RETURNED = [
    *(Advice, Suggestion, Calibration, LiveCalibration, Measurement),
    *(Gate, Estimate, Figure, KernelDescription, Recording),
]
# The page leaves out internal members. A class in ONLY shows just the members listed there.
ONLY = {
    wc.Trace: {"metadata", "recorded_on", "to_pandas", "to_arrow", "save"},
    wc.Machine: {"name", "get", "origin", "overridden"},
}
INTERNAL = {"simulation", "run", "explanation", "kernel_reports", "parts", "folder", "chart"}
INTERNAL |= {"view", "panel", "ranked_rows"}

START = """# Reference

[Commands](#commands), [exit codes](#exit-codes), [Python functions](#python-functions),
[Python classes](#python-classes), [device settings](#device-settings) and
[runtime settings](#runtime-settings). `python benchmarks/reference.py` writes this page."""
COMMANDS = """## Commands

`wavecast --version` gives the version, and `wavecast COMMAND --help` the text below.
`example:NAME` stands for a file that ships with wavecast; `wavecast examples` lists them."""
EXIT_CODES = """## Exit codes

| Code | Meaning |
|---|---|
| 0 | Success. A sweep that finishes exits 0, whatever the statuses of its points. |
| 1 | A [status](model.md#statuses) other than `ok`, a failed limit, or a sweep that broke off. |
| 2 | Bad input. The message names the file, the place and the cause. |
| 141 | The reader of standard output, such as `head`, stopped early. |

`wavecast record` passes on [the exit code of its program](recording.md#a-whole-program)."""
FUNCTIONS = """## Python functions

These follow `import wavecast as wc`. A trace may be a path, `example:NAME`, a DataFrame, an Arrow
table, a `Trace` or a `Prediction`. A device may be a preset's name, a path or a `Machine`."""
CLASSES = """## Python classes

The functions above make these. Those without `wc.` are only ever results."""
SETTINGS = """## {title} settings

{meaning} Each is a key of a [{kind} file](formats.md#device-and-runtime-files), and is
`{kind}.KEY` in `--set`, `overrides` and a study. `wavecast devices NAME` gives the values."""


def table(header, rows):
    return TextTable(header, list(rows)).to_markdown()


def commands():
    for name, command in typer.main.get_command(app).commands.items():
        yield f"### `wavecast {name}`\n\n{command.help}"
        if command.params:
            yield table(["Argument", "Meaning"], map(argument, command.params))


def argument(given):
    if given.param_type_name == "argument":
        words = [given.metavar or given.name.upper()]
    else:
        value = "" if given.is_flag else given.metavar or "VALUE"
        words = [f"{flag} {value}".strip() for flag in given.opts]
    meaning = given.help or "One of these."
    if given.param_type_name == "option":
        meaning += " Required." * given.required + " Can be repeated." * (
            given.multiple and "Repeat" not in meaning
        )
    if given.default:
        meaning += f" Default: {given.default}."
    return ", ".join(f"`{word}`" for word in words), meaning


def call(function):
    """Return a function's name and arguments, without their types."""
    given = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in given if each.name != "self"]
    text = re.sub(r"\w+Path\(('.*?')\)", r"\1", str(inspect.Signature(bare)))
    return function.__name__ + text


def members(kind):
    """Yield the name, heading and docstring of each field, property and method of a class."""
    body = ast.parse(inspect.getsource(kind)).body[0].body
    for node, after in pairwise([*body, None]):
        if isinstance(node, ast.AnnAssign):
            text = after.value.value if isinstance(after, ast.Expr) else ""
            yield node.target.id, node.target.id, text
        elif isinstance(node, ast.FunctionDef):
            member = getattr(kind, node.name)
            heading = call(member) if inspect.isroutine(member) and callable(member) else node.name
            yield node.name, heading, ast.get_docstring(node) or ""


def described(kind):
    prefix = "wc." * (kind.__name__ in wc.__all__)
    yield f"### `{prefix}{kind.__name__}`"
    if text := ast.get_docstring(ast.parse(inspect.getsource(kind)).body[0]):
        yield text
    shown = [
        (f"`{heading}`", text)
        for name, heading, text in members(kind)
        if name in ONLY.get(kind, [name]) and name not in INTERNAL and not name.startswith("_")
    ]
    if explained := [row for row in shown if row[1]]:
        yield table(["Member", "Meaning"], explained)
    if plain := [heading for heading, text in shown if not text]:
        yield f"It {'also ' * bool(explained)}has {', '.join(plain)}."


def settings(kind):
    title = kind.__name__
    yield SETTINGS.format(title=title, kind=title.lower(), meaning=kind.__doc__)
    yield table(["Key", "Meaning"], [(f"`{name}`", text) for name, _, text in members(kind)])


def reference():
    public = [getattr(wc, name) for name in wc.__all__]
    parts = [START, COMMANDS, *commands(), EXIT_CODES, FUNCTIONS]
    for function in filter(inspect.isfunction, public):
        parts += [f"### `wc.{function.__name__}`", f"`{call(function)}`", inspect.getdoc(function)]
    parts.append(CLASSES)
    for kind in [*filter(inspect.isclass, public), *RETURNED]:
        parts += described(kind)
    return "\n\n".join([*parts, *settings(Device), *settings(Runtime)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
