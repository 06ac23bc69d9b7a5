"""Getting a Dask client, and keeping a bounded number of tasks on it."""

import asyncio
import logging
import pickle
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TypeVar

import dask
from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker, LocalCluster
from distributed.comm import inproc

from wavecast.sweeps import tasks
from wavecast.sweeps.fingerprints import release
from wavecast.sweeps.folder import Span
from wavecast.sweeps.plan import Plan
from wavecast.sweeps.tasks import Job, Part
from wavecast.traces.base.errors import InputError, SweepError

CONNECT_TIMEOUT_S = 10
TASKS_PER_THREAD = 2
POLL_S = 0.5
DESERTED_S = 60.0
"""How long a sweep whose workers have all gone waits for another."""
LOST = "lost the connection to the Dask scheduler"

Awaited = TypeVar("Awaited")


@contextmanager
def connected(client: Client | None, scheduler: str | None) -> Iterator[Client]:
    """Yield the caller's client, one for a scheduler's address or file, or a local one."""
    if client is not None:
        with _watched(client):
            yield client
    elif scheduler is not None:
        with _without_dasks_log(), _connect(scheduler) as remote, _watched(remote):
            yield remote
    else:
        with _local_cluster() as cluster, Client(cluster, set_as_default=False) as local:
            yield local


@contextmanager
def _watched(client: Client) -> Iterator[None]:
    """Check the workers. Dask reports a lost scheduler in many ways, depending on the moment."""
    try:
        _check_workers(client)
        yield
    except (InputError, SweepError):
        raise
    except Exception as error:
        if isinstance(error, OSError) or client.status != "running":
            raise SweepError(LOST) from error
        raise


@contextmanager
def _without_dasks_log() -> Iterator[None]:
    """A client logs tracebacks while it tries to reconnect. Our own error gives the cause."""
    logs = map(logging.getLogger, ("distributed", "distributed.client"))
    levels = {log: log.level for log in logs}
    for each in levels:
        each.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for each, level in levels.items():
            each.setLevel(level)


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


class _Flight:
    """The tasks in flight, on a cluster whose workers come and go."""

    def __init__(self, client: Client, subjects: int) -> None:
        self.client, self.subjects = client, subjects
        self.running: dict[Future, Span] = {}
        self.done: SimpleQueue[Future] = SimpleQueue()
        self.threads, self.asked_s = 0, -POLL_S
        self.manned_s: float | None = None

    def room(self) -> int:
        self._count_threads()
        return max(TASKS_PER_THREAD * max(self.threads, 1) - len(self.running), 0)

    def add(self, future: Future, span: Span) -> None:
        self.running[future] = span
        future.add_done_callback(self.done.put)

    def next_part(self) -> Part:
        future = self._patiently(self.done.get)
        # Not `future.result()`: that never returns if the last worker dies holding the part.
        gathering = self.client.gather(future, asynchronous=True)
        fetch = asyncio.run_coroutine_threadsafe(gathering, self.client.loop.asyncio_loop)
        try:
            part: Part = self._patiently(fetch.result)
        except KilledWorker:
            # Dask blames every task that a dying worker held, so more verdicts may follow.
            time.sleep(POLL_S)
            raise self._killers() from None
        except CancelledError as error:
            if getattr(error, "reason", None) == "scheduler-connection-lost":
                raise SweepError(LOST) from None
            batch = self.running[future].points(self.subjects)
            raise SweepError(f"{batch} was cancelled: {error}") from None
        finally:
            fetch.cancel()
        del self.running[future]
        future.release()
        return part

    def _patiently(self, wait: Callable[..., Awaited]) -> Awaited:
        while True:
            with suppress(Empty, TimeoutError):
                return wait(timeout=POLL_S)
            self._count_threads()
            if not self.threads and any(each.status == "error" for each in self.running):
                raise self._killers()
            # Dask blames a task only after several deaths, which a small cluster may not reach.
            if self.manned_s is not None and self.asked_s - self.manned_s > DESERTED_S:
                first = min(self.running.values()).points(self.subjects)
                raise SweepError(
                    f"every worker has died or left, and {first} is the first unfinished"
                )

    def _count_threads(self) -> None:
        if time.monotonic() - self.asked_s >= POLL_S:
            if self.client.status != "running":
                raise SweepError(LOST)
            self.threads, self.asked_s = sum(self.client.nthreads().values()), time.monotonic()
            self.manned_s = self.asked_s if self.threads else self.manned_s

    def _killers(self) -> SweepError:
        blamed = sorted(span for each, span in self.running.items() if each.status == "error")
        batches = " or ".join(span.points(self.subjects) for span in blamed)
        return SweepError(f"{batches} killed every worker that ran it")


def run_spans(
    client: Client, job: Job, plan: Plan, spans: Iterable[Span]
) -> Generator[Part, None, None]:
    """Yield each span's part as it is done. The plan travels once to each worker."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(tasks.load_plan, job, pickle.dumps(plan), key=f"plan-{job.name}")
    waiting, flight = iter(spans), _Flight(client, len(plan.subjects))
    try:
        while True:
            for span in islice(waiting, flight.room()):
                key = f"designs-{job.name}-{span.start}-{span.stop}"
                flight.add(client.submit(tasks.run_span, job, shared, span, key=key), span)
            if not flight.running:
                return
            yield flight.next_part()
    finally:
        if flight.running:
            tasks.abandoned.add(job.name)
        for future in (*flight.running, shared):
            future.release()
