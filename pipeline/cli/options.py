"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from wavecast.traces.base.errors import InputError, quote
from wavecast.traces.base.files import check_trace_name

FAILED = 1
"""The exit code for a status other than `ok`, or a threshold that was passed."""

TraceArgument = Annotated[
    str, typer.Argument(metavar="TRACE", help="A trace or workload file, or example:NAME.")
]
DeviceOption = Annotated[
    str | None,
    typer.Option(
        "--device", "-d", metavar="NAME|FILE", help="The device; by default the trace's own."
    ),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override device.KEY, runtime.KEY or runtime."),
]
RecordedOnOption = Annotated[
    str | None,
    typer.Option(
        "--recorded-on",
        metavar="NAME|FILE",
        help="The device on which durations hold, if the trace names none.",
    ),
]
EditOption = Annotated[
    list[str] | None,
    typer.Option("--edit", metavar="KEY=VALUE", help="Change the program first, such as queues=2."),
]
AnnotationsOption = Annotated[
    str | None,
    typer.Option(metavar="NOTES.yaml", help="What the trace lacks; see `wavecast annotate`."),
]
KernelsOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Describe the kernels from the .cl files in this folder."),
]
WindowOption = Annotated[
    str | None,
    typer.Option(metavar="PART", help="Only `commands`, `kernels`, FIRST:LAST ids, or a region."),
]
RescaleCpuOption = Annotated[
    bool, typer.Option("--rescale-cpu", help="Carry a CPU's bare durations to a GPU all the same.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def trace_output(text: str, metavar: str = "T.parquet") -> Any:
    """Return the --out option of a command that writes a trace. It is checked before the work."""

    def checked(path: Path | None) -> Path | None:
        if path is not None:
            check_trace_name(path)
        return path

    return typer.Option(metavar=metavar, help=text, callback=checked)


def assignments(texts: list[str] | None, option: str = "--set") -> dict[str, Any]:
    """Return KEY=VALUE options as a mapping, each value read as YAML."""
    from wavecast.traces.base.documents import parse_yaml

    values = {}
    for text in texts or []:
        key, equals, value = text.partition("=")
        if not equals or not value.strip():
            raise InputError(f"{option} {quote(text)}: expected KEY=VALUE")
        if key.strip() in values:
            raise InputError(f"{option}: {key.strip()} is given twice")
        values[key.strip()] = parse_yaml(value, f"{option} {key}")
    return values
