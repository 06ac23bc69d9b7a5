"""`wavecast calibrate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wavecast.cli.options import JsonOption, SetOption, assignments
from wavecast.cli.terminal import say, show_json, show_table
from wavecast.formatting import setting

if TYPE_CHECKING:
    from wavecast.calibration import Calibration

LABELS = {
    "duration": "time alone, from work",
    "call": "host time of a call",
    "makespan": "makespan",
    "end": "command ends",
}


def calibrate(
    traces: Annotated[
        list[str], typer.Argument(metavar="TRACE...", help="Measured runs, or folders of them.")
    ],
    base: Annotated[str, typer.Option(metavar="NAME|FILE", help="The device to start from.")],
    out: Annotated[Path, typer.Option(metavar="DEVICE.yaml", help="The device file to write.")],
    fit: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="A number to fit; by default, rates and overheads."),
    ] = None,
    settings: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fit a device's numbers to measured runs."""
    from wavecast import calibration

    result = calibration.calibrate(traces, base, fit, assignments(settings), out=out)
    if as_json:
        show_json(result.to_dict())
    else:
        show_calibration(result)
        say(f"Wrote {out}")


def show_calibration(result: Calibration) -> None:
    rows = [(k, setting(result.base.get(k)), setting(v)) for k, v in result.fitted.items()]
    if rows:
        show_table(("setting", "base", "fitted"), rows, ("base", "fitted"))
    for key, cause in result.undetermined.items():
        say(f"{key} is not determined, and stays {setting(result.base.get(key))}: {cause}")
    for title, errors in (("held out", result.held_out), ("fitted to", result.training)):
        if errors:
            rows = [
                (LABELS[m], f"{e['before']:.2%}", f"{e['after']:.2%}") for m, e in errors.items()
            ]
            say()
            show_table(
                (f"mean error on runs {title}", "before", "after"), rows, ("before", "after")
            )
    say()
    for note in result.notes:
        say(f"Note: {note}")
