"""`wavecast calibrate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wavecast.cli.measure import OpenCLOption
from wavecast.cli.options import JsonOption, SetOption, assignments
from wavecast.cli.terminal import say, show_json, show_notes, show_table
from wavecast.formatting import TextTable, duration, percent, setting
from wavecast.traces.base.errors import InputError

if TYPE_CHECKING:
    from wavecast.calibration import Calibration
    from wavecast.live import LiveCalibration

LABELS = {
    "duration": "time alone, from work",
    "call": "host time of a call",
    "makespan": "makespan",
    "end": "command ends",
}


def calibrate(
    out: Annotated[Path, typer.Option(metavar="DEVICE.yaml", help="The device file to write.")],
    traces: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TRACE]...", help="Measured runs, or folders of them."),
    ] = None,
    base: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="The device to start from.")
    ] = None,
    fit: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="A number to fit; by default, rates and overheads."),
    ] = None,
    settings: SetOption = None,
    live: Annotated[
        bool, typer.Option("--live", help="Run micro-benchmarks on an OpenCL device instead.")
    ] = False,
    opencl: OpenCLOption = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="With --live: rougher, in seconds.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Fit a device's numbers to measured runs, or measure them on the device."""
    from wavecast import calibration
    from wavecast.live import calibrate_live

    result: Calibration | LiveCalibration
    if live and (traces or fit):
        raise InputError("--live runs its own benchmarks, so it takes no TRACE and no --fit")
    if live:
        result = calibrate_live(base, assignments(settings), out=out, opencl=opencl, quick=quick)
    elif opencl or quick:
        raise InputError("--opencl and --quick go with --live")
    elif not traces or base is None:
        raise InputError("give measured runs and --base, or --live")
    else:
        result = calibration.calibrate(traces, base, fit, assignments(settings), out=out)
    if as_json:
        show_json(result.to_dict())
        return
    if isinstance(result, calibration.Calibration):
        show_calibration(result)
    else:
        show_live(result)
    say(f"Wrote {out}")


def show_live(result: LiveCalibration) -> None:
    say(f"{result.device}, starting from {result.base.name}")
    rows = [(k, setting(v), result.machine.origin(k)) for k, v in result.measured.items()]
    show_table(TextTable(("setting", "value", "origin"), rows, ("value",)))
    paths: dict[str, list[str]] = {}
    for each in result.transfers:
        path = f"{each['op']}, {each['host_memory']}"
        paths.setdefault(path, []).append(duration(each["solo_ns"]))
    sizes = list(dict.fromkeys(f"{each['bytes']:,} B" for each in result.transfers))
    say()
    show_table(TextTable(("transfer", *sizes), [[k, *times] for k, times in paths.items()], sizes))
    say()
    say(f"Note: {len(result.assumed)} settings are assumed; `wavecast devices FILE` shows which.")


def show_calibration(result: Calibration) -> None:
    rows = [(k, setting(result.base.get(k)), setting(v)) for k, v in result.fitted.items()]
    if rows:
        show_table(TextTable(("setting", "base", "fitted"), rows, ("base", "fitted")))
    for key, cause in result.undetermined.items():
        say(f"{key} is not determined, and stays {setting(result.base.get(key))}: {cause}")
    for title, errors in (("held out", result.held_out), ("fitted to", result.training)):
        if errors:
            when = ("before", "after")
            shares = [(LABELS[m], *(percent(e[key]) for key in when)) for m, e in errors.items()]
            say()
            show_table(TextTable((f"mean error on runs {title}", *when), shares, when))
    say()
    show_notes(result.notes)
