"""A task: what runs on a thread of this machine, or on a Dask worker."""

import math
import pickle
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa

from wavecast.models.engine import cuda
from wavecast.models.engine.cpu import Backend, Simulation
from wavecast.sweeps.fingerprints import release
from wavecast.sweeps.folder import DesignRange
from wavecast.sweeps.plan import Plan
from wavecast.sweeps.tables import evaluate
from wavecast.traces.base.checksums import sealed_parquet
from wavecast.traces.base.errors import InputError, quote

TASKS_PER_THREAD = 2
"""How many are in flight, so that a thread never waits for its next."""
ROWS_LOOKED_AT = 1024

abandoned: set[str] = set()
"""The names of this process's interrupted jobs. Their tasks stop before the next slice."""


class Job(NamedTuple):
    """The settings that all tasks of one sweep share."""

    name: str
    release: str
    backend: str
    slice_size: int
    """How many designs a task evaluates at once, which bounds its memory."""
    is_long: bool = False
    """It is worth compiling the engine for vector registers."""


class EncodedPart(NamedTuple):
    """A finished batch: a Parquet file for each dataset, encoded on the worker."""

    batch: DesignRange
    files: dict[str, bytes]
    notes: set[str]


class SharedPlan:
    """A plan that Dask can copy between workers while tasks are using it.

    Tasks fill the plan's caches, so pickling the live plan could fail. Only the bytes are copied.
    """

    def __init__(self, pickled: bytes) -> None:
        self.pickled = pickled

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return SharedPlan, (self.pickled,)

    @cached_property
    def plan(self) -> Plan:
        plan: Plan = pickle.loads(self.pickled)
        return plan


def backend_named(name: str, here: bool = False, is_long: bool = False) -> Backend:
    """With *here*, check that it works in this process: a cluster's client needs no GPU."""
    if name == "cpu":
        return Simulation.run_grouped if is_long else Simulation.run_points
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


def run_task(job: Job, shared: SharedPlan, batch: DesignRange) -> EncodedPart | None:
    check_release(job.release, release(), "a worker")
    return compute_part(job, shared.plan, batch)


def compute_part(job: Job, plan: Plan, batch: DesignRange) -> EncodedPart | None:
    backend, slices = backend_named(job.backend, is_long=job.is_long), []
    # Slices are equal, since the points of a small one are less alike and so run more slowly.
    size = math.ceil(batch.size / math.ceil(batch.size / job.slice_size))
    for start in range(batch.start, batch.stop, size):
        if job.name in abandoned:
            return None
        slices.append(evaluate(plan, start, min(start + size, batch.stop), backend))
    tables = {name: pa.concat_tables([each[name] for each in slices]) for name in slices[0]}
    files = {name: to_parquet(table, batch.file_in(name)) for name, table in tables.items()}
    return EncodedPart(batch, files, plan.notes.copy())


def to_parquet(table: pa.Table, file: str = "") -> bytes:
    """Encode a table. The checksum covers *file*, its path within the sweep's folder."""
    # Results and sampled numbers rarely repeat, and dictionaries of them would dominate the time.
    results = ("point", "design", "makespan", "overlap", "speedup")
    repeating = [
        name
        for name in table.column_names
        if not name.startswith(results)
        and not name.endswith("_utilisation")
        and _repeats(table[name])
    ]
    # In every part, shares and sampled numbers span their range, so their bounds skip nothing.
    bounded = [*repeating, *(n for n in table.column_names if table[n].type == pa.int64())]
    return sealed_parquet(table, file, use_dictionary=repeating, write_statistics=bounded)


def _repeats(column: pa.ChunkedArray) -> bool:
    start = column[:ROWS_LOOKED_AT]
    return column.type != pa.float64() or len(start.unique()) < len(start)
