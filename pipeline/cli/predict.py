"""`wavecast predict`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wavecast.cli.options import (
    FAILED,
    DeviceOption,
    JsonOption,
    RecordedOnOption,
    SetOption,
    TraceArgument,
    assignments,
)
from wavecast.cli.terminal import say, show_json
from wavecast.formatting import duration
from wavecast.traces.files import locate, protect_inputs

if TYPE_CHECKING:
    from wavecast.prediction import Prediction


def predict(
    trace: TraceArgument,
    device: DeviceOption = None,
    settings: SetOption = None,
    recorded_on: RecordedOnOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="T.parquet", help="Write the predicted timeline.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Predict how a trace runs on a device."""
    from wavecast import prediction

    overrides = assignments(settings)
    predicted = prediction.predict(trace, device, overrides, recorded_on=recorded_on)
    if out is not None:
        protect_inputs(out, [locate(trace), *predicted.machine.files, *predicted.source.files])
        predicted.save(out)
    if as_json:
        show_json(predicted.to_dict())
    else:
        show_prediction(predicted)
    if predicted.status != "ok":
        raise typer.Exit(FAILED)


def show_prediction(predicted: Prediction) -> None:
    from wavecast.cli.gantt import draw

    machine, style = predicted.machine, "bold" if predicted.status == "ok" else "bold red"
    say(f"{machine.name} under {machine.runtime.name}: {predicted.status}", style)
    if predicted.reason:
        say(predicted.reason)
    if predicted.makespan_ns is not None:
        _show_figures(predicted)
    say()
    draw(predicted.to_trace())
    for note in predicted.notes:
        say(f"Note: {note}", "dim")


def _show_figures(predicted: Prediction) -> None:
    busy = ", ".join(f"{name} {share:.0%}" for name, share in predicted.utilisation.items())
    say(f"makespan     {duration(predicted.makespan_ns)}")
    if predicted.to_narrow:
        low, high = duration(predicted.makespan_low_ns), duration(predicted.makespan_high_ns)
        say(f"range        {low} to {high}, as durations come from {predicted.source.name}")
        say(f"to narrow    {predicted.to_narrow}")
    say(f"bottleneck   {predicted.bottleneck}")
    say(f"overlap      {predicted.overlap:.0%} of kernels or transfers, whichever take less time")
    say(f"kernels      at most {predicted.concurrent_kernels} at once")
    say(f"utilisation  {busy}")
