"""What runs on a Dask worker."""

import pickle
from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa

from wavecast.models.analysis.ranges import Backend
from wavecast.models.engine import cuda
from wavecast.models.engine.cpu import Simulation
from wavecast.sweeps.checksums import sealed_parquet
from wavecast.sweeps.fingerprints import release
from wavecast.sweeps.folder import Span
from wavecast.sweeps.plan import Plan
from wavecast.sweeps.tables import evaluate
from wavecast.traces.base.errors import InputError, quote

abandoned: set[str] = set()
"""Sweeps of this process that were interrupted. Their threads stop at the next slice."""
delegates: dict[str, Callable[[Span], "Part | None"]] = {}
"""Sweeps of this process whose threads hand their spans on to other processes."""


class Job(NamedTuple):
    """What every task of one sweep is told."""

    name: str
    release: str
    backend: str
    slice_size: int
    """Designs that are run at a time."""


class Part(NamedTuple):
    """A finished span: a Parquet file for each dataset, encoded where it was computed."""

    span: Span
    files: dict[str, bytes]
    notes: set[str]


def backend_named(name: str, here: bool = False) -> Backend:
    """With *here*, check that it works in this process: a cluster's client needs no GPU."""
    if name == "cpu":
        return Simulation.run_points
    if name != "gpu":
        raise InputError(f"unknown backend {quote(name)}; expected cpu or gpu")
    if here:
        cuda.card()
    return cuda.run_points


def check_release(wanted: str, found: str, where: str) -> None:
    if found != wanted:
        raise InputError(
            f"{where} has wavecast {found}, but this client has {wanted}; install the same"
        )


def load_plan(job: Job, pickled: bytes) -> Plan:
    """A task rather than scattered data, so that Dask can make it again when a worker dies."""
    check_release(job.release, release(), "a worker")
    plan: Plan = pickle.loads(pickled)
    return plan


def run_span(job: Job, plan: Plan, span: Span) -> Part | None:
    check_release(job.release, release(), "a worker")
    delegate = delegates.get(job.name)
    return delegate(span) if delegate else compute_part(job, plan, span)


def compute_part(job: Job, plan: Plan, span: Span) -> Part | None:
    backend, slices = backend_named(job.backend), []
    for start in range(span.start, span.stop, job.slice_size):
        if job.name in abandoned:
            return None
        slices.append(evaluate(plan, start, min(start + job.slice_size, span.stop), backend))
    tables = {name: pa.concat_tables([each[name] for each in slices]) for name in slices[0]}
    files = {name: to_parquet(table, span.file_in(name)) for name, table in tables.items()}
    return Part(span, files, plan.notes.copy())


def to_parquet(table: pa.Table, file: str = "") -> bytes:
    """Return a part, with the checksum that it needs as this *file* of the folder."""
    # Results hardly repeat, and a dictionary for them would cost more time than the rest.
    results = ("point", "design", "makespan", "overlap", "speedup")
    repeating = [
        name
        for name in table.column_names
        if not name.startswith(results) and not name.endswith("_utilisation")
    ]
    return sealed_parquet(table, file, use_dictionary=repeating)
