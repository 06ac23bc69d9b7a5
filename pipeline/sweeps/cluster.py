"""Getting a Dask client, and keeping a bounded number of tasks on it."""

import logging
import pickle
import warnings
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import dask
from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker, LocalCluster, as_completed
from distributed.comm import inproc

from wavecast.sweeps import tasks
from wavecast.sweeps.fingerprints import release
from wavecast.sweeps.folder import Span
from wavecast.sweeps.plan import Plan
from wavecast.sweeps.tasks import Job, Part
from wavecast.traces.errors import InputError, SweepError

CONNECT_TIMEOUT_S = 10
TASKS_PER_THREAD = 2


@contextmanager
def connected(client: Client | None, scheduler: str | None) -> Iterator[Client]:
    """Yield the caller's client, one for a scheduler's address or file, or a local one."""
    if client is not None:
        _check_workers(client)
        yield client
    elif scheduler is not None:
        with _connect(scheduler) as remote:
            _check_workers(remote)
            yield remote
    else:
        with _local_cluster() as cluster, Client(cluster, set_as_default=False) as local:
            yield local


@contextmanager
def _local_cluster() -> Iterator[LocalCluster]:
    """The engine releases the GIL, so threads use every core.

    They also start at once, need no main guard in a script, cannot outlive a killed sweep,
    and take no tasks from a socket.
    """
    # In-process addresses carry an IP address as a mere label; Dask would look up the outward one.
    inproc.global_manager._ip = inproc.global_manager._ip or "127.0.0.1"
    quiet = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.limit": "1h"}
    with (
        dask.config.set(quiet),
        LocalCluster(
            n_workers=1,
            threads_per_worker=CPU_COUNT,
            processes=False,
            # None would still open Dask's HTTP server, on every interface.
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=None,
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


def _connect(scheduler: str) -> Client:
    is_file = Path(scheduler).is_file() or scheduler.endswith(".json")
    if is_file and not Path(scheduler).is_file():
        raise InputError(f"{scheduler}: there is no such scheduler file")
    try:
        where = {"scheduler_file" if is_file else "address": scheduler}
        return Client(**where, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError, TimeoutError) as error:
        raise InputError(f"{scheduler}: cannot reach a Dask scheduler: {error}") from None


def _check_workers(client: Client) -> None:
    def installed() -> str:
        # A nested function travels by value, so it runs where wavecast is missing too.
        try:
            from wavecast.sweeps import fingerprints
        except ImportError:
            return "missing"
        return fingerprints.release()

    for worker, found in client.run(installed, on_error="ignore").items():
        tasks.check_release(release(), found, f"worker {worker}")


def threads(client: Client) -> int:
    return max(1, sum(client.nthreads().values()))


def run_spans(
    client: Client, job: Job, plan: Plan, spans: Iterable[Span]
) -> Generator[Part, None, None]:
    """Yield each span's part as it is done. The plan travels once to each worker."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(tasks.load_plan, job, pickle.dumps(plan), key=f"plan-{job.name}")
    running: dict[Future, Span] = {}
    waiting, done = iter(spans), as_completed(loop=client.loop)
    try:
        while True:
            # Asked each time, since workers come and go.
            room = TASKS_PER_THREAD * threads(client) - len(running)
            for span in islice(waiting, max(room, 0)):
                key = f"designs-{job.name}-{span.start}-{span.stop}"
                future = client.submit(tasks.run_span, job, shared, span, key=key)
                running[future] = span
                done.add(future)
            if not running:
                return
            for future in done.next_batch():
                yield _result(future, running.pop(future), len(plan.subjects))
    except OSError as error:
        raise SweepError(f"lost the scheduler: {error}") from None
    finally:
        if running:
            tasks.abandoned.add(job.name)
        for future in (*running, shared):
            future.release()


def _result(future: Future, span: Span, subjects: int) -> Part:
    points = f"points {span.start * subjects:,} to {span.stop * subjects - 1:,}"
    try:
        part: Part = future.result()
    except KilledWorker:
        raise SweepError(
            f"the batch of {points} ({future.key}) killed every worker that ran it"
        ) from None
    except CancelledError as error:
        raise SweepError(f"the batch of {points} was cancelled: {error}") from None
    future.release()
    return part
