"""Predictions of one trace on several devices."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from wavecast.cli.terminal import say, show_table
from wavecast.formatting import TextTable, duration

if TYPE_CHECKING:
    from wavecast.prediction import Prediction

HEADINGS = ("device", "runtime", "status", "makespan", "range", "speedup", "overlap", "bottleneck")


def show_side_by_side(predictions: Mapping[str, Prediction]) -> None:
    """Print a row for each device, with its speedup over the first that finishes."""
    first_ns = next((each.makespan_ns for each in predictions.values() if each.makespan_ns), 0)
    rows = [(name, *_figures(each, first_ns)) for name, each in predictions.items()]
    show_table(TextTable(HEADINGS, rows, ("makespan", "range", "speedup", "overlap")))
    devices_of_note: dict[str, list[str]] = {}
    for name, predicted in predictions.items():
        if predicted.reason:
            say(f"{name}: {predicted.reason}", "red")
        for note in predicted.notes:
            devices_of_note.setdefault(note, []).append(name)
    for note, names in devices_of_note.items():
        where = f" for {', '.join(names)}" if len(names) < len(predictions) else ""
        say(f"Note{where}: {note}", "dim")


def _figures(predicted: Prediction, first_ns: int) -> tuple[str, ...]:
    state = (predicted.machine.runtime.name, predicted.status)
    if predicted.makespan_ns is None:
        return (*state, *"-----")
    low_ns, high_ns = predicted.makespan_low_ns, predicted.makespan_high_ns
    return (
        *state,
        duration(predicted.makespan_ns),
        "-" if low_ns == high_ns else f"{duration(low_ns)} to {duration(high_ns)}",
        f"{first_ns / predicted.makespan_ns:.2f}x" if predicted.makespan_ns else "-",
        f"{predicted.overlap:.0%}",
        predicted.bottleneck,
    )
