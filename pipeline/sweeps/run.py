"""Running a study into a folder, or resuming it there."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from wavecast.models.simulation import Simulation
from wavecast.models.sources import carried, source_for
from wavecast.sweeps import fingerprints, pacing
from wavecast.sweeps.folder import DATASETS, UNFINISHED, Folder, Span
from wavecast.sweeps.locks import locked
from wavecast.sweeps.plan import Plan, read_plan
from wavecast.sweeps.results import Results
from wavecast.sweeps.study import StudyLike
from wavecast.sweeps.tables import with_baselines
from wavecast.sweeps.tasks import Job, backend_named
from wavecast.traces.errors import InputError
from wavecast.traces.files import PathLike

if TYPE_CHECKING:
    from distributed import Client

PACE_BUDGET_S = 0.2


def sweep(
    study: StudyLike,
    out: PathLike,
    client: Client | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    scheduler: str | None = None,
    backend: str = "cpu",
    batch_size: int | None = None,
    progress: bool = False,
) -> Results:
    """Predict every point of *study*, a file or a mapping, into the folder or URL *out*.

    Tasks run on *client*, on the *scheduler* at an address or in a file, or else on this
    machine. *overrides* replaces parameters or other keys of the study. The same call resumes
    an unfinished sweep; a folder that holds anything else is refused.
    """
    if batch_size is not None and batch_size < 1:
        raise InputError(f"the batch size must be at least 1, not {batch_size}")
    (plan, notes), folder = prepare(study, overrides), Folder(out)
    backend_named(backend)
    folder.refuse_foreign_files()
    with locked(folder):
        folder.open_for(fingerprints.describe(plan))
        gaps = folder.missing(plan.space.size)
        if gaps:
            folder.mark_unfinished()
            _fill(folder, plan, gaps, client, scheduler, backend, batch_size, progress)
        folder.remove(UNFINISHED)
    return Results(folder, notes)


def prepare(study: StudyLike, overrides: Mapping[str, Any] | None) -> tuple[Plan, tuple[str, ...]]:
    """Return the study's plan and its notes, once each trace has shown that it can be lowered."""
    plan = read_plan(study, overrides)
    notes: list[str] = []
    for subject in plan.subjects:
        for machine in plan.machines if "device" in plan.space.parameters else [subject.source]:
            assert machine is not None
            source = source_for(subject.source, machine)
            program = carried(subject.program, source, machine, plan.study.rescale_cpu)
            Simulation.of(program, machine, source)
            notes += program.metadata.notes
    return with_baselines(plan), tuple(dict.fromkeys(notes))


def _fill(
    folder: Folder,
    plan: Plan,
    gaps: list[Span],
    client: Client | None,
    scheduler: str | None,
    backend: str,
    batch_size: int | None,
    progress: bool,
) -> None:
    from wavecast.sweeps import cluster

    pace, subjects = pacing.measure_pace(plan, PACE_BUDGET_S), len(plan.subjects)
    job = Job(uuid4().hex[:12], fingerprints.release(), backend, pace.slice_size)
    left = sum(gap.size for gap in gaps)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=Console(stderr=True), disable=not progress)
    with cluster.connected(client, scheduler) as dask_client, bar:
        size = pace.task_size(left, cluster.threads(dask_client))
        size = size if batch_size is None else max(1, batch_size // subjects)
        done = bar.add_task("points", total=plan.points, completed=plan.points - left * subjects)
        with closing(cluster.run_spans(dask_client, job, plan, pacing.cut(gaps, size))) as parts:
            for part in parts:
                for dataset in filter(part.files.__contains__, DATASETS):
                    folder.write(part.files[dataset], dataset, part.span.file_name)
                bar.advance(done, part.span.size * subjects)
