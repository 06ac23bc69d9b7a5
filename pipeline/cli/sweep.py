"""`wavecast sweep`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from wavecast.cli.options import assignments
from wavecast.cli.terminal import say, show_table
from wavecast.formatting import duration, setting

if TYPE_CHECKING:
    import pandas as pd

    from wavecast.sweeps.results import Results

MOST_TRACES_SHOWN = 10


def sweep(
    study: Annotated[str, typer.Argument(metavar="STUDY.yaml", help="A study, or example:NAME.")],
    out: Annotated[str, typer.Option(metavar="DIR", help="A new folder, or an fsspec URL.")],
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Replace a parameter or a key of the study."
        ),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS|FILE", help="A Dask scheduler; by default local.")
    ] = None,
    batch_size: Annotated[int | None, typer.Option(help="Points in a task.")] = None,
) -> None:
    """Predict every point of a study into a Parquet dataset. The same command resumes it."""
    from wavecast.sweeps import run

    results = run.sweep(
        study,
        out,
        overrides=assignments(settings),
        scheduler=scheduler,
        batch_size=batch_size,
        progress=True,
    )
    show_results(results)


def show_results(results: Results, count: int = 5) -> None:
    counts = ", ".join(f"{number:,} {status}" for status, number in results.statuses.items())
    say(f"{len(results):,} points in {results.folder.url.rstrip('/')}/points: {counts or 'none'}")
    traces = list(results.best(count).groupby("trace", sort=False))
    for trace, best in traces[:MOST_TRACES_SHOWN]:
        show_points(f"Best for {trace}", best, results)
    if len(traces) > MOST_TRACES_SHOWN:
        say(f"\nand {len(traces) - MOST_TRACES_SHOWN:,} more traces")
    if results.manifest["study"]["aggregate"]:
        show_points(
            "Best over all traces (geometric mean)", results.best(count, "aggregate"), results
        )
    if _all_measured(results):
        _show_accuracy(results, count)
    for note in results.notes:
        say(f"Note: {note}", "dim")


def _all_measured(results: Results) -> bool:
    return all(trace["measured"] for trace in results.manifest["traces"])


def _show_accuracy(results: Results, count: int) -> None:
    table = results.accuracy()
    closest = table.groupby("design")["mean_error"].mean().nsmallest(count).index
    shown = table[table["design"].isin(closest)].sort_values("mean_error").head(4 * count)
    _show_frame("Against the measured runs, closest first", shown.dropna(axis=1, how="all"))


def show_points(title: str, points: pd.DataFrame, results: Results) -> None:
    wanted = [
        *(points.columns[0], "device", *results.parameters, "makespan_ns", "speedup"),
        *(*results.manifest["study"]["derived"], *results.objectives, "overlap", "bottleneck"),
    ]
    _show_frame(title, points[[name for name in dict.fromkeys(wanted) if name in points]])


def _show_frame(title: str, frame: pd.DataFrame) -> None:
    rows = [[_cell(name, row[name]) for name in frame.columns] for row in frame.to_dict("records")]
    headings = {name: name.removesuffix("_ns") for name in frame.columns}
    numeric = [heading for name, heading in headings.items() if frame[name].dtype.kind in "if"]
    say()
    say(title, "bold")
    show_table(list(headings.values()), rows, right=numeric)


def _cell(name: str, value: Any) -> str:
    if name.endswith("_ns"):
        return duration(value)
    if name.endswith("error") or name == "time_lost":
        return f"{value:.1%}"
    if name == "overlap" or name.endswith("_utilisation"):
        return f"{value:.0%}"
    return f"{value:.5g}" if isinstance(value, float) else setting(value)
