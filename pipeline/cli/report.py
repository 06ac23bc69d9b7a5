"""`wavecast report`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from wavecast.cli.options import (
    device_option,
    predicting,
)
from wavecast.cli.terminal import say
from wavecast.traces.base.errors import InputError


@predicting
def report(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="X [MEASURED...]",
            help="A trace, a saved prediction or comparison, or a sweep's folder.",
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A page (.html), .svg, .pdf, .png, or Perfetto's .json."),
    ] = None,
    devices: Annotated[list[str] | None, device_option("Repeat it to compare chips.")] = None,
    *,
    options: dict[str, Any],
    lanes: Annotated[
        str, typer.Option(metavar="queue|resource", help="A picture's lanes; a page has both.")
    ] = "queue",
) -> None:
    """Write a page or picture of a trace, comparison or sweep, or print a sweep's summary."""
    if out is None:
        _show_sweep(paths, bool(devices) or any(options.values()))
        return
    from wavecast import reports

    reports.report(
        paths[0], out, measured=paths[1:] or None, device=devices, lanes=lanes, **options
    )
    say(f"Wrote {out}")


def _show_sweep(paths: list[str], has_options: bool) -> None:
    from wavecast.cli.sweep import show_results
    from wavecast.comparison.datasets import opened
    from wavecast.sweeps.results import Results

    results = opened(paths)
    if has_options or not isinstance(results, Results):
        raise InputError(f"{paths[0]}: give --out report.html; only a sweep's folder is printed")
    show_results(results)
