"""`wavecast report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wavecast.cli.options import (
    AnnotationsOption,
    KernelsOption,
    RecordedOnOption,
    RescaleCpuOption,
    SetOption,
    WindowOption,
    assignments,
)
from wavecast.cli.terminal import say
from wavecast.traces.base.errors import InputError

if TYPE_CHECKING:
    from wavecast.comparison.requests import Options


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
    devices: Annotated[
        list[str] | None,
        typer.Option("--device", "-d", metavar="NAME|FILE", help="Repeat it to compare chips."),
    ] = None,
    settings: SetOption = None,
    recorded_on: RecordedOnOption = None,
    annotations: AnnotationsOption = None,
    kernels: KernelsOption = None,
    window: WindowOption = None,
    rescale_cpu: RescaleCpuOption = False,
    lanes: Annotated[
        str, typer.Option(metavar="queue|resource", help="A picture's lanes; a page has both.")
    ] = "queue",
) -> None:
    """Write a page or picture of a trace, comparison or sweep, or print a sweep's summary."""
    how: Options = {
        "overrides": assignments(settings),
        "recorded_on": recorded_on,
        "annotations": annotations,
        "kernels": kernels,
        "window": window,
        "rescale_cpu": rescale_cpu,
    }
    if out is None:
        _show_sweep(paths, bool(devices) or any(how.values()))
        return
    from wavecast import reports

    reports.report(paths[0], out, measured=paths[1:] or None, device=devices, lanes=lanes, **how)
    say(f"Wrote {out}")


def _show_sweep(paths: list[str], has_options: bool) -> None:
    from wavecast.cli.sweep import show_results
    from wavecast.comparison.datasets import opened
    from wavecast.sweeps.results import Results

    results = opened(paths)
    if has_options or not isinstance(results, Results):
        raise InputError(f"{paths[0]}: give --out report.html; only a sweep's folder is printed")
    show_results(results)
