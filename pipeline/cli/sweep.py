"""`wavecast sweep`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wavecast.cli.interrupts import resumable
from wavecast.cli.options import JsonOption, assignments
from wavecast.cli.predict import show_outcome
from wavecast.cli.terminal import say, show_json, show_notes, show_table
from wavecast.cli.tune import show_tuning
from wavecast.formatting import TextTable
from wavecast.traces.base.errors import InputError
from wavecast.traces.base.files import destination

if TYPE_CHECKING:
    import pandas as pd

    from wavecast.sweeps.results import Results
    from wavecast.sweeps.run import Estimate

POINTS_SHOWN = 5
MOST_TRACES_SHOWN = 10
MOST_POINTS_ANALYSED = 250_000
"""The Pareto front and influences read every point again, so above this only `report` has them."""


def sweep(
    study: Annotated[str, typer.Argument(metavar="STUDY.yaml", help="A study, or example:NAME.")],
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="A new folder, or an fsspec URL.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Replace a parameter or a key of the study."
        ),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS|FILE", help="A Dask scheduler; by default local.")
    ] = None,
    backend: Annotated[
        str, typer.Option(metavar="cpu|gpu", help="What the workers run on.")
    ] = "cpu",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only give the count, time and disk.")
    ] = False,
    point: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Given a sweep's folder for the study, rerun this point; --out is its timeline.",
        ),
    ] = None,
    batch_size: Annotated[int | None, typer.Option(help="Points in a task.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Predict every point of a study into a Parquet dataset. The same command resumes it."""
    from wavecast.sweeps import run

    if point is not None:
        if settings or dry_run:
            raise InputError("--point reruns a point as it was, so it takes no --set or --dry-run")
        return _rerun(study, point, out, as_json)
    overrides = assignments(settings)
    if dry_run:
        estimate = run.sweep(study, overrides=overrides, backend=backend, dry_run=True)
        if as_json:
            return show_json({**estimate._asdict(), "seconds": estimate.seconds})
        return _show_estimate(estimate, backend)
    with resumable():
        results = run.sweep(
            study,
            out or "",
            overrides=overrides,
            scheduler=scheduler,
            backend=backend,
            batch_size=batch_size,
            progress=True,
            processes=True,
        )
    if as_json:
        return show_json(results.to_dict())
    return show_results(results, brief=len(results) > MOST_POINTS_ANALYSED)


def _rerun(folder: str, point: int, out: str | None, as_json: bool) -> None:
    from wavecast.sweeps.results import load_results

    results = load_results(folder)
    predicted = results.predict(point)
    if out is not None:
        if destination(out).is_relative_to(Path(results.folder.root).resolve()):
            raise InputError(f"{out}: this is inside the sweep's folder; write it elsewhere")
        predicted.save(out)
    show_outcome({predicted.device: predicted}, as_json)


def _show_estimate(estimate: Estimate, backend: str) -> None:
    from rich.filesize import decimal

    dropped = estimate.points != estimate.unconstrained_points or not estimate.exact
    of = f" of {estimate.unconstrained_points:,} meet the constraints" if dropped else ""
    cores = f"{estimate.cores} cores" + (
        " and a GPU, by an assumed rate" if backend == "gpu" else ""
    )
    say(f"points  {'' if estimate.exact else 'about '}{estimate.points:,}{of}")
    say(f"time    about {_long(estimate.seconds)} on this machine's {cores}, after start-up")
    say(f"work    about {_long(estimate.core_seconds)} of one core")
    say(f"disk    about {decimal(estimate.bytes)}")


def _long(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.1f} s"


def show_results(results: Results, brief: bool = False) -> None:
    """Print the statuses and best points and, unless *brief*, the Pareto front and influences."""
    from wavecast.sweeps.folder import TUNING
    from wavecast.tuning.ranking import Tuning

    if TUNING in results.manifest:
        show_tuning(Tuning(results.folder))
        return
    counts = ", ".join(f"{number:,} {status}" for status, number in results.statuses.items())
    say(f"{len(results):,} points in {results.folder.url.rstrip('/')}/points: {counts or 'none'}")
    if not results.finished:
        say("The sweep is unfinished, so better points may be missing.", "bold red")
    _show_reasons(results)
    if "ok" in results.statuses:
        _show_by_trace("Best for", results.best(POINTS_SHOWN), results, POINTS_SHOWN)
        _show_ties(results)
        if results.manifest["study"]["aggregate"]:
            best = results.best(POINTS_SHOWN, "aggregate")
            _show_points("Best over all traces (geometric mean)", best, results)
        if not brief:
            _show_analysis(results)
        if all(trace["measured"] for trace in results.manifest["traces"]):
            _show_accuracy(results)
    show_notes(results.notes)


def _show_ties(results: Results) -> None:
    for trace, (best, *tied) in list(results.ties(POINTS_SHOWN).items())[:MOST_TRACES_SHOWN]:
        if tied:
            listed = f"point{'s' * (len(tied) > 1)} {', '.join(map(str, tied))}"
            say(f"For {trace}, point {best} cannot be told apart from {listed}.", "yellow")


def _show_reasons(results: Results) -> None:
    """Print the first point with each status other than `ok`, and its reason."""
    wanted = results.statuses.keys() - {"ok"}
    tables = results.tables(["point", "status", "reason"])
    while wanted and (table := next(tables, None)) is not None:
        for row in table.drop_null().to_pandas().drop_duplicates("status").itertuples():
            if row.status in wanted:
                wanted.remove(row.status)
                say(f"Point {row.point} is {row.status}: {row.reason}")


def _show_by_trace(title: str, points: pd.DataFrame, results: Results, most: int) -> None:
    traces = list(points.groupby("trace", sort=False))
    for trace, rows in traces[:MOST_TRACES_SHOWN]:
        shown = rows.iloc[sorted({i * (len(rows) - 1) // (most - 1) for i in range(most)})]
        part = f" ({len(shown)} of {len(rows):,} points)" if len(shown) < len(rows) else ""
        _show_points(f"{title} {trace}{part}", shown, results)
    if len(traces) > MOST_TRACES_SHOWN:
        say()
        say(f"and {len(traces) - MOST_TRACES_SHOWN:,} more traces")


def _show_analysis(results: Results) -> None:
    if len(results.objectives) > 1:
        _show_by_trace("Pareto front for", results.pareto(), results, 2 * POINTS_SHOWN)
    shares = results.influence()
    if len(shares):
        shown = shares[shares["trace"].isin(shares["trace"].unique()[:MOST_TRACES_SHOWN])]
        title = "Influence: each parameter's own share of the variance of log makespan"
        show_table(TextTable.of(shown), title)


def _show_accuracy(results: Results) -> None:
    table = results.accuracy()
    closest = table.groupby("design")["mean_error"].mean().nsmallest(POINTS_SHOWN).index
    shown = table[table["design"].isin(closest)].sort_values("mean_error").head(4 * POINTS_SHOWN)
    table = shown.dropna(axis=1, how="all")
    show_table(TextTable.of(table), "Against the measured runs, closest first")


def _show_points(title: str, points: pd.DataFrame, results: Results) -> None:
    derived = results.manifest["study"]["derived"]
    wanted = [
        *(points.columns[0], "device", *results.parameters, "makespan_ns", "speedup"),
        *(*derived, *results.objectives, "overlap", "bottleneck"),
    ]
    show_table(TextTable.of(points.filter(list(dict.fromkeys(wanted))), verbatim=derived), title)
