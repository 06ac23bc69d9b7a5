"""`wavecast sweep`."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wavecast.cli.interrupts import resumable
from wavecast.cli.options import JsonOption, assignments
from wavecast.cli.predict import show_outcome
from wavecast.cli.results import show_results
from wavecast.cli.terminal import say, show_json
from wavecast.traces.base.errors import InputError
from wavecast.traces.base.files import destination

if TYPE_CHECKING:
    from wavecast.sweeps.run import Estimate

MOST_POINTS_ANALYSED = 250_000
"""The Pareto front and influences read every point again, so above this only `report` has them."""

RankTracesOption = Annotated[
    bool, typer.Option("--rank-traces", help="Rank a sweep's traces against each other.")
]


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
    rank_traces: RankTracesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Predict every point of a study into a Parquet dataset. The same command resumes it."""
    # NumPy would start a thread for each core, and they spin while the rest is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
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
        summary = results.to_dict()
        if rank_traces:
            summary["across_traces"] = json.loads(
                results.across_traces().to_json(orient="records", double_precision=15)
            )
        return show_json(summary)
    return show_results(results, len(results) > MOST_POINTS_ANALYSED, rank_traces)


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
    if estimate.result_constraints:
        say(
            f"        all are run, and then checked for {' and '.join(estimate.result_constraints)}"
        )
    say(f"time    about {_long(estimate.seconds)} on this machine's {cores}, after start-up")
    say(f"work    about {_long(estimate.core_seconds)} of one core")
    say(f"disk    about {decimal(estimate.bytes)}")


def _long(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.1f} s"
