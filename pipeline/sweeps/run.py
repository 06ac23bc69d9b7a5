"""Running a study into a folder, or resuming it there."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator, Mapping
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict, Unpack, overload
from uuid import uuid4

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from wavecast.models.scenario import scenario_of
from wavecast.sweeps import fingerprints, local, pacing
from wavecast.sweeps.folder import DATASETS, NOTES, UNFINISHED, DesignRange, Folder
from wavecast.sweeps.inputs import store_inputs
from wavecast.sweeps.locks import locked
from wavecast.sweeps.merging import finish_merges, merge_small_parts
from wavecast.sweeps.outcomes import MOST_NOTES
from wavecast.sweeps.plan import Plan, read_plan
from wavecast.sweeps.results import Results
from wavecast.sweeps.space import Choices
from wavecast.sweeps.study import StudyLike
from wavecast.sweeps.tables import with_baselines
from wavecast.sweeps.tasks import EncodedPart, Job, backend_named, compute_part
from wavecast.traces.base.errors import InputError, quote
from wavecast.traces.base.files import PathLike

if TYPE_CHECKING:
    from distributed import Client

PACE_BUDGET_S = 0.2
PACED_TRACES = 8
SHORT_S = 2.0
"""So little work makes only a few tasks, and so needs no exact count of the cores."""
PROCESSES_WORTH_S = 4.0
"""A sweep with less work than this stays on threads, since a process takes seconds to start."""
GROUPING_WORTH_S = 0.5
"""One with less runs its points one by one, and so needs no more code to be compiled."""
NOTES_LOST = f"{NOTES} was lost, so guesses behind the points from before then may not be listed."


class Estimate(NamedTuple):
    """What a dry run finds. Time and disk are scaled up from a small sample."""

    points: int
    """The points that meet the constraints on the design, and so are run."""
    exact: bool
    """Whether `points` is a count, rather than estimated from a sample."""
    unconstrained_points: int
    core_seconds: float
    cores: int
    """The cores of this machine."""
    bytes: int
    result_constraints: tuple[str, ...] = ()
    """The constraints that only a run can check. `points` counts those that miss them too."""

    @property
    def seconds(self) -> float:
        return self.core_seconds / self.cores


class _Options(TypedDict, total=False):
    overrides: Mapping[str, Any] | None
    scheduler: str | None
    backend: str
    batch_size: int | None
    progress: bool
    processes: bool


class _Execution(NamedTuple):
    """Where and how the tasks run. None of this changes the results."""

    client: Client | None
    scheduler: str | None
    backend: str
    batch_size: int | None
    progress: bool
    processes: bool

    @property
    def is_local(self) -> bool:
        return self.client is None and self.scheduler is None


@overload
def sweep(
    study: StudyLike, out: PathLike, client: Client | None = None, **options: Unpack[_Options]
) -> Results: ...
@overload
def sweep(
    study: StudyLike,
    out: PathLike | None = None,
    client: Client | None = None,
    *,
    dry_run: Literal[True],
    **options: Unpack[_Options],
) -> Estimate: ...
def sweep(
    study: StudyLike,
    out: PathLike | None = None,
    client: Client | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    scheduler: str | None = None,
    backend: str = "cpu",
    batch_size: int | None = None,
    progress: bool = False,
    processes: bool = False,
    dry_run: bool = False,
) -> Results | Estimate:
    """Predict every point of *study*, a file or a mapping, into the folder or URL *out*.

    Tasks run on *client*, on the *scheduler* at an address or in a file, or else on this
    machine. *overrides* replaces parameters or other keys of the study. The same call resumes
    an unfinished sweep; a folder that holds anything else is refused. *processes* lets a local
    sweep of many shapes or edits use processes; the script then needs a `__main__` guard.
    A *dry_run* writes nothing and returns an Estimate.
    """
    if batch_size is not None and batch_size < 1:
        raise InputError(f"the batch size must be at least 1, not {batch_size}")
    backend_named(backend)
    if dry_run:
        return _estimate(prepare(study, overrides), backend)
    if not out:
        raise InputError("a sweep needs a folder for its results: give --out, or --dry-run")
    plan, folder = prepare(study, overrides), Folder(out)
    execution = _Execution(client, scheduler, backend, batch_size, progress, processes)
    backend_named(backend, here=execution.is_local)
    folder.refuse_foreign_files()
    with locked(folder):
        folder.open_for(fingerprints.describe(plan))
        finish_merges(folder)
        folder.tidy()
        folder.verify(part.file_in(name) for name in folder.datasets for part in folder.parts(name))
        store_inputs(folder, plan)
        notes = _notes_so_far(folder)
        if gaps := folder.gaps(folder.parts()):
            folder.mark_unfinished()
            _fill(folder, plan, gaps, notes, execution)
        if UNFINISHED in folder.names():
            merge_small_parts(folder)
            folder.remove(UNFINISHED)
    return Results(folder)


def prepare(study: StudyLike, overrides: Mapping[str, Any] | None) -> Plan:
    """Return the study's plan, once each trace has shown that it can be lowered."""
    plan = read_plan(study, overrides)
    if not pacing.keeps_a_point(plan):
        name = "study" if isinstance(study, Mapping) else study
        conditions = " and ".join(quote(each.text) for each in plan.formulas.on_designs)
        raise InputError(
            f"{name}: the constraints exclude every point: "
            f"none of the {plan.points:,} meets {conditions}"
        )
    devices = plan.space.parameters.get("device")
    for trace in plan.traces:
        for machine in devices.values if isinstance(devices, Choices) else [None]:
            scenario_of(trace.recorded, machine, trace.options).simulation()
    return with_baselines(plan)


def _notes_so_far(folder: Folder) -> set[str]:
    if NOTES not in folder.names():
        folder.keep_notes([NOTES_LOST] if folder.parts() else [])
    return set(folder.notes())


def _estimate(plan: Plan, backend: str) -> Estimate:
    census = pacing.take_census(plan, 2**20)
    pace = pacing.measure_pace(plan, census, backend, 5 * PACE_BUDGET_S)
    seconds, size = census.points * pace.seconds, round(census.points * pace.bytes)
    later = tuple(each.text for each in plan.formulas.on_results)
    return Estimate(census.points, census.exact, plan.points, seconds, local.cores(), size, later)


def _fill(
    folder: Folder, plan: Plan, gaps: list[DesignRange], notes: set[str], execution: _Execution
) -> None:
    left, traces = sum(gap.size for gap in gaps), len(plan.traces)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=Console(stderr=True), disable=not execution.progress)
    with bar, closing(_parts(plan, gaps, execution, bar.console)) as parts:
        done = bar.add_task("points", total=plan.points, completed=plan.points - left * traces)
        for part in parts:
            if not part.notes <= notes and len(notes) < MOST_NOTES:
                notes |= part.notes
                folder.keep_notes(notes)
            for dataset in filter(part.files.__contains__, DATASETS):
                folder.write(part.files[dataset], part.batch.file_in(dataset))
            bar.advance(done, part.batch.size * traces)


def _parts(
    plan: Plan, gaps: list[DesignRange], execution: _Execution, console: Console
) -> Generator[EncodedPart, None, None]:
    """Cut the gaps into tasks, and yield the part of each as it is done."""
    census, left = pacing.take_census(plan, 2**14), sum(gap.size for gap in gaps)
    pace = pacing.measure_pace(plan, census, execution.backend, PACE_BUDGET_S, PACED_TRACES)
    is_long = pace.work_s(left) > GROUPING_WORTH_S
    job = Job(uuid4().hex[:12], fingerprints.release(), execution.backend, pace.slice_size, is_long)

    def batches(threads: int) -> Iterator[DesignRange]:
        if execution.batch_size is None:
            return pacing.cut(gaps, pace.task_size(left, threads))
        return pacing.cut(gaps, max(1, execution.batch_size // len(plan.traces)))

    if execution.is_local:
        # Asking for the container's quota imports Dask, which a short sweep can do without.
        threads = (os.cpu_count() or 1) if pace.work_s(left) < SHORT_S else local.cores()
        with _local_task(
            job, plan, threads - 1 if _wants_processes(execution, pace, left) else 0
        ) as task:
            yield from local.run_batches(task, threads, job, batches(threads))
        return
    from wavecast.sweeps import cluster

    with cluster.connected(execution.client, execution.scheduler) as client:
        if execution.progress and not client.nthreads():
            console.print("Waiting for the scheduler's first worker.")
        yield from cluster.run_batches(client, job, plan, batches(cluster.threads(client)))


def _wants_processes(execution: _Execution, pace: pacing.Pace, designs: int) -> bool:
    can = execution.processes and not pace.on_gpu
    return can and pace.lowers_often and pace.work_s(designs) > PROCESSES_WORTH_S


def _local_task(job: Job, plan: Plan, helpers: int) -> AbstractContextManager[local.Task]:
    if not helpers:
        return nullcontext(partial(compute_part, job, plan))
    from wavecast.sweeps.processes import delegating

    return delegating(job, plan, helpers)
