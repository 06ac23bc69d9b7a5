"""`wavecast tune`."""

from __future__ import annotations

import shlex
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from wavecast.cli.interrupts import resumable
from wavecast.cli.options import (
    FAILED,
    JsonOption,
    OnlyDeviceOption,
    SetOption,
    SkipKernelsOption,
    assignments,
    device_option,
)
from wavecast.cli.terminal import say, show_json, show_notes, show_table, tell
from wavecast.formatting import TextTable, duration
from wavecast.traces.base.errors import InputError, quote

if TYPE_CHECKING:
    from wavecast.tuning.ranking import Row, Tuning

MOST_RANKS_SHOWN = 30
FIGURE_NAMES = {"kernel_ns": "kernel time", "makespan_ns": "makespan"}


def tune(
    command: Annotated[
        list[str],
        typer.Argument(
            metavar="-- PROGRAM|SCRIPT|-m MODULE [ARGS]...",
            help="As for `record`. {NAME} in any word stands for a parameter's value.",
        ),
    ],
    parameters: Annotated[
        list[str],
        typer.Option("--param", metavar="NAME=1,2,4", help="A parameter and its values."),
    ],
    out: Annotated[str, typer.Option(metavar="DIR", help="A new folder, or one to resume.")],
    devices: Annotated[
        list[str] | None, device_option("Repeat it for more chips; by default the four.")
    ] = None,
    by: Annotated[
        str, typer.Option(metavar="makespan|kernels", help="The time that ranks the variants.")
    ] = "makespan",
    settings: SetOption = None,
    window: Annotated[
        str | None, typer.Option(metavar="PART", help="Rank by this part, as in `predict`.")
    ] = None,
    host_time: Annotated[
        float, typer.Option(metavar="FACTOR", help="Scale the host's own time; 0 leaves it out.")
    ] = 0,
    as_device: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="Record each variant only once, as this device."),
    ] = None,
    skip_kernels: SkipKernelsOption = False,
    only_device: OnlyDeviceOption = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="A run that takes longer fails.")
    ] = 600,
    as_json: JsonOption = False,
) -> None:
    """Record each variant of a program, and rank the variants for each chip."""
    from wavecast.tuning import run

    with resumable(), _signals_as_interrupts():
        tuning = run.tune(
            command,
            _parsed(parameters),
            devices or None,
            out=out,
            by=by,
            overrides=assignments(settings),
            window=window,
            host_time=host_time,
            as_device=as_device,
            skip_kernels=skip_kernels,
            only_device=only_device,
            timeout_s=timeout,
            progress=lambda line: tell(f"wavecast: {line}"),
        )
    if as_json:
        show_json(tuning.to_dict())
    else:
        show_tuning(tuning)
    if {row["device"] for row in tuning.ranked_rows() if row["rank"]} != set(tuning.devices):
        raise typer.Exit(FAILED)


def _parsed(texts: list[str]) -> dict[str, list[str]]:
    parameters = {}
    for text in texts:
        name, equals, listed = map(str.strip, text.partition("="))
        if not equals:
            raise InputError(f"--param {quote(text)}: expected NAME=VALUE,VALUE,...")
        if name in parameters:
            raise InputError(f"--param: {name} is given twice; put commas between its values")
        values = shlex.shlex(listed, posix=True)
        values.whitespace, values.whitespace_split = ",", True
        values.commenters = values.escape = ""
        try:
            parameters[name] = [value.strip() for value in values]
        except ValueError:
            raise InputError(f"--param {quote(text)}: a quotation mark is not closed") from None
    return parameters


@contextmanager
def _signals_as_interrupts() -> Iterator[None]:
    """Let `kill` end the running variant too, and remove the copies of its buffers."""
    with ExitStack() as handlers:
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)
                handlers.callback(signal.signal, number, signal.SIG_DFL)
        yield


def show_tuning(tuning: Tuning) -> None:
    """Print each chip's ranking and best variant, and why the others are not ranked."""
    rows, figure = tuning.ranked_rows(), next(iter(tuning.objectives))
    ranked = {
        device: [row for row in rows if row["device"] == device and row["rank"]]
        for device in tuning.devices
    }
    say(f"{tuning.manifest['designs']:,} variants in {tuning.folder.url}")
    if not tuning.finished:
        say("The tuning is unfinished, so better variants may be missing.", "bold red")
    if any(ranked.values()):
        host_time = tuning.manifest["study"]["host_time"]
        host = "with the host's time, which varies" if host_time else "without the host's own time"
        title = f"Ranked by {FIGURE_NAMES[figure]}, {host}"
        show_table(_ranking_table(ranked, tuning.parameters, figure), title)
    say()
    for device, own in ranked.items():
        say(f"{device}: {_verdict(own, tuning.parameters)}", "bold")
    _show_failures([row for row in rows if not row["rank"]], tuning)
    show_notes(tuning.notes)


def _ranking_table(ranked: dict[str, list[Row]], parameters: list[str], figure: str) -> TextTable:
    from wavecast.tuning.ranking import range_ns

    lines = [
        (
            row["device"],
            f"{'~' * (row['near_best'] and row is not own[0])}{row['rank']}",
            *(row[name] for name in parameters),
            duration(row["kernel_ns"]),
            " to ".join(map(duration, range_ns(row, "kernel_ns"))),
            f"{row['kernel_ns'] / max(own[0]['kernel_ns'], 1):.2f}x",
            duration(row["makespan_ns"]),
            # Transfers that all variants make can hide the difference in the makespans' digits.
            duration(row[figure] - own[0][figure]),
        )
        for own in ranked.values()
        for row in own[:MOST_RANKS_SHOWN]
    ]
    times = ("kernel time", "its range", "of the first's", "makespan", "behind by")
    numbers = ("rank", *parameters, *times)
    left_out = sum(map(len, ranked.values())) - len(lines)
    return TextTable(("device", *numbers), lines, numbers, left_out)


def _label(row: Row, parameters: list[str]) -> str:
    from wavecast.tuning.variants import label_of

    return label_of({name: row[name] for name in parameters})


def _verdict(ranked: list[Row], parameters: list[str]) -> str:
    if not ranked:
        return "no variant can be ranked"
    best, rivals = _label(ranked[0], parameters), sum(row["near_best"] for row in ranked[1:])
    if not rivals:
        return f"{best} is best"
    return f"{best} comes first, but the {rivals:,} marked ~ may be faster; measure to choose"


def _show_failures(rows: list[Row], tuning: Tuning) -> None:
    """Print a line for each variant and cause, with the chips that it holds for."""
    alike: dict[tuple[str, str, str], list[Row]] = {}
    for row in sorted(rows, key=lambda row: row["point"]):
        key = _label(row, tuning.parameters), row["status"], row["reason"]
        alike.setdefault(key, []).append(row)
    if alike:
        say()
        say("Not ranked", "bold")
    for (label, status, reason), group in alike.items():
        chips = ", ".join(row["device"] for row in group)
        where = "" if len(group) == len(tuning.devices) else f" on {chips}"
        log = f" [{tuning.folder.url.rstrip('/')}/{group[0]['log']}]" if group[0]["log"] else ""
        say(f"{label}{where}: {status}: {reason}{log}")
