"""Getting a Dask client, and keeping a bounded number of tasks on it."""

import logging
import pickle
import time
import warnings
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from queue import Empty, SimpleQueue

import dask
from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker, LocalCluster
from distributed.comm import inproc

from wavecast.sweeps import tasks
from wavecast.sweeps.fingerprints import release
from wavecast.sweeps.folder import Span
from wavecast.sweeps.plan import Plan
from wavecast.sweeps.tasks import Job, Part
from wavecast.traces.errors import InputError, SweepError

CONNECT_TIMEOUT_S = 10
TASKS_PER_THREAD = 2
POLL_S = 0.5
DESERTED_S = 60.0
"""How long a sweep whose workers have all gone waits for another."""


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


class _Crew:
    """A cluster's workers, which come and go."""

    def __init__(self, client: Client) -> None:
        self.client, self.count, self.asked_s = client, 0, -POLL_S
        self.seen_s: float | None = None

    def threads(self) -> int:
        if time.monotonic() - self.asked_s >= POLL_S:
            if self.client.status != "running":
                raise SweepError("lost the scheduler")
            self.count, self.asked_s = sum(self.client.nthreads().values()), time.monotonic()
            self.seen_s = self.asked_s if self.count else self.seen_s
        return max(1, self.count)

    def check(self, batch: str) -> None:
        """Dask blames a task only after several deaths, which a small cluster may not reach."""
        if not self.count and self.seen_s is not None and self.asked_s - self.seen_s > DESERTED_S:
            raise SweepError(f"every worker has died or left, with {batch} the first unfinished")


def run_spans(
    client: Client, job: Job, plan: Plan, spans: Iterable[Span]
) -> Generator[Part, None, None]:
    """Yield each span's part as it is done. The plan travels once to each worker."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(tasks.load_plan, job, pickle.dumps(plan), key=f"plan-{job.name}")
    running: dict[Future, Span] = {}
    done: SimpleQueue[Future] = SimpleQueue()
    waiting, crew = iter(spans), _Crew(client)
    try:
        while True:
            for span in islice(waiting, max(TASKS_PER_THREAD * crew.threads() - len(running), 0)):
                key = f"designs-{job.name}-{span.start}-{span.stop}"
                future = client.submit(tasks.run_span, job, shared, span, key=key)
                running[future] = span
                future.add_done_callback(done.put)
            if not running:
                return
            try:
                future = done.get(timeout=POLL_S)
            except Empty:
                crew.check(min(running.values()).points(len(plan.subjects)))
            else:
                yield _result(future, running, len(plan.subjects))
    except OSError as error:
        raise SweepError(f"lost the scheduler: {error}") from None
    finally:
        if running:
            tasks.abandoned.add(job.name)
        for future in (*running, shared):
            future.release()


def _result(future: Future, running: dict[Future, Span], subjects: int) -> Part:
    try:
        part: Part = future.result()
    except KilledWorker:
        # Dask blames every task that a dying worker held, so the others' verdicts may follow.
        time.sleep(POLL_S)
        blamed = sorted(span for each, span in running.items() if each.status == "error")
        batches = " or ".join(span.points(subjects) for span in blamed)
        raise SweepError(f"{batches} killed every worker that ran it") from None
    except CancelledError as error:
        raise SweepError(f"{running[future].points(subjects)} was cancelled: {error}") from None
    del running[future]
    future.release()
    return part
