"""`wavecast compare`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wavecast.cli.options import (
    FAILED,
    JsonOption,
    device_option,
    predicting,
)
from wavecast.cli.terminal import say, show_json, show_notes, show_table
from wavecast.formatting import TextTable, duration, percent
from wavecast.traces.base.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from wavecast.comparison import Comparison, Gate

MOST_SHOWN = 10
SIGNED = ("makespan_error", "duration_error", "slowdown")


@predicting
def compare(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="PREDICTED MEASURED...", help="Files or folders; with --baseline, NEW..."
        ),
    ],
    max_error: Annotated[
        str | None, typer.Option(metavar="5%", help="Fail if the makespan is further off.")
    ] = None,
    baseline: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD", help="Check NEW for slowdown against this. Repeat for runs."),
    ] = None,
    max_slowdown: Annotated[
        list[str] | None,
        typer.Option(metavar="5%", help="Also kernel:NAME=10% or region:NAME=3%. Default 5%."),
    ] = None,
    same_calls: Annotated[
        bool, typer.Option("--same-calls", help="With --baseline, fail on added or removed calls.")
    ] = False,
    device: Annotated[str | None, device_option("First predict PREDICTED, or OLD and NEW.")] = None,
    *,
    options: dict[str, Any],
    out: Annotated[
        Path | None, typer.Option(metavar="T.parquet", help="Write the result as a table.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Compare a prediction with measured runs, or new runs with a baseline."""
    from wavecast import comparison
    from wavecast.comparison.inputs import check_output
    from wavecast.comparison.tables import check_table_name

    _check_options(paths, baseline, max_error, max_slowdown)
    if same_calls and not baseline:
        raise InputError("--same-calls needs a baseline: compare --baseline OLD NEW")
    if out is not None:
        check_output(out)
        check_table_name(out)
    result: Comparison | Gate
    if baseline:
        result = comparison.gate(
            baseline, paths, max_slowdown or "5%", same_calls=same_calls, device=device, **options
        )
        failures = result.failures
    else:
        result = comparison.compare(paths[0], paths[1:], device=device, **options)
        failures = result.not_ok if max_error is None else result.failures(max_error)
    if out is not None:
        result.save(out)
    gated = bool(baseline or failures or max_error)
    if as_json:
        show_json(
            result.to_dict() | {"passed": not failures if gated else None, "failures": failures}
        )
    else:
        _show_gate(result) if isinstance(result, comparison.Gate) else _show(result, failures)
        for failure in failures:
            say(f"Failed: {failure}", "bold red")
        if gated and not failures:
            say("Passed", "bold green")
    if failures:
        raise typer.Exit(FAILED)


def _check_options(
    paths: list[str], baseline: list[str] | None, max_error: str | None, limits: list[str] | None
) -> None:
    if baseline and max_error is not None:
        raise InputError("--max-error is for a prediction; with --baseline, use --max-slowdown")
    if limits and not baseline:
        raise InputError("--max-slowdown needs a baseline: compare --baseline OLD NEW")
    if len(paths) < 2 and not baseline:
        raise InputError("expected PREDICTED and MEASURED, or --baseline OLD NEW")


def _show(result: Comparison, failures: list[str]) -> None:
    if "" in result.parts:
        _show_program(result)
    else:
        say(f"{len(result.parts):,} programs", "bold")
        for name in ("makespan_error", "end_error"):
            sizes = (f"{key} {percent(size)}" for key, size in result.statistics(name).items())
            say(f"{name.replace('_', ' '):16}{', '.join(sizes)}")
        worst = result.programs.iloc[:, :5]
        order = worst["makespan_error"].astype(float).abs().sort_values(ascending=False).index
        _show_frame("Worst programs", worst.loc[order])
    _show_frame("By op", result.by_op)
    _show_frame("By kernel", result.by_name)
    _show_frame("Unpaired rows", result.unpaired)
    for problem in result.problems:
        if problem not in failures:
            say(f"Warning: {problem}", "yellow")


def _show_program(result: Comparison) -> None:
    figures = result.parts[""].figures
    rows = []
    for name in ("makespan", "overlap", "kernel_utilisation", "transfer_utilisation"):
        show, unit = (duration, "_ns") if name == "makespan" else (percent, "")
        sides = [show(figures[f"{side}_{name}{unit}"]) for side in ("predicted", "measured")]
        rows.append([name.replace("_", " "), *sides, percent(figures[f"{name}_error"], "+")])
    headings = ["", "predicted", "measured", "error"]
    show_table(TextTable(headings, rows, headings[1:]))
    say(f"Mean error of ends: {percent(result.end_error)} of the makespan")
    say(f"Mean error of durations: {percent(result.duration_error)}")
    say(f"The makespan is the span of the {figures['span']}; rows pair by {figures['paired_by']}.")
    if noise := result.noise:
        band = f"{duration(noise.low_ns)} to {duration(noise.high_ns)}"
        where = "inside" if noise.covers_prediction else "outside"
        say(f"Median of {noise.runs} runs of {band}; the prediction is {where} that band.")
    if found := result.divergence:
        say(f"First divergence at {found.command}: {found.reason}.")


def _show_gate(result: Gate) -> None:
    checks = result.checks.sort_values(["passed", "slowdown"], ascending=[True, False])
    _show_frame("Checks", checks.drop(columns="passed"))
    _show_frame("Unpaired", result.unpaired)
    show_notes(result.notes)


def _show_frame(title: str, frame: pd.DataFrame) -> None:
    if len(frame):
        show_table(TextTable.of(frame, MOST_SHOWN, SIGNED), title)
