"""Tasks on Dask: a local cluster of processes, or the scheduler at an address."""

import logging
import math
import pickle
import sys
import time
import types
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from itertools import islice
from multiprocessing import resource_tracker
from typing import Any

import dask
from distributed import Client, Future, KilledWorker, LocalCluster, wait
from distributed.comm import CommClosedError
from distributed.utils import silence_logging_cmgr

from imgattr_dist.engines import Result, Task, WorkerDied
from imgattr_dist.engines.interrupts import interrupts_held_back
from imgattr_dist.engines.waiting import LOOK_EVERY_SECONDS, WorkerWatch
from imgattr_dist.errors import InputError, JobError

# By default a worker pauses at this share of its memory limit, and one that holds models never resumes.
_PAUSES_AT = 0.8
_LOST = (CancelledError, CommClosedError, ConnectionError, TimeoutError)
_LOCAL_CONFIG = {
    # Workers hold no results, so there is nothing to spill, and pausing one would only stall the run.
    **{f"distributed.worker.memory.{level}": False for level in ("target", "spill", "pause")},
    # A second death is reason enough to look for the image that causes it.
    "distributed.scheduler.allowed-failures": 1,
    # Dask would close the nanny of a worker that is restarting once more when this runs out.
    "distributed.deploy.lost-worker-timeout": "30d",
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.tick.interval": "500ms",
}


class _Call:
    """Unpickling it makes the call. So the scheduler sees only bytes, and needs no imgattr."""

    def __init__(self, function: Callable[[Task], Any], task: Task) -> None:
        self._call = function, (task,)

    def __reduce__(self) -> tuple:
        return self._call


class DaskEngine:
    """`worker_mb` is the memory that a worker needs."""

    def __init__(self, client: Client, worker_mb: int) -> None:
        self._client, self._worker_mb = client, worker_mb
        self._watch, self._looked, self._slots = WorkerWatch(), 0.0, 1
        self._problem: str | None = None
        self._look()

    @property
    def slots(self) -> int:
        """At least 1, since an adaptive cluster starts workers only for tasks that wait."""
        if time.monotonic() - self._looked >= LOOK_EVERY_SECONDS:
            self._look()
        return self._slots

    def map_unordered(
        self, function: Callable[[Task], Result], tasks: Iterable[Task]
    ) -> Iterator[Result | WorkerDied[Task]]:
        waiting = iter(tasks)
        running: dict[Future, Task] = {}
        try:
            while True:
                for task in islice(waiting, max(0, 2 * self.slots - len(running))):
                    call, key = pickle.dumps(_Call(function, task)), f"imgattr-{uuid.uuid4().hex}"
                    with self._connected():
                        running[self._client.submit(pickle.loads, call, key=key)] = task
                if not running:
                    return
                with self._connected():
                    results = [_result(future, running.pop(future)) for future in self._finished(set(running))]
                self._watch.see(None if results else self._problem)
                yield from results
        finally:
            for future in running:
                future.release()

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # A client that has lost its scheduler fails in many ways, depending on the moment.
            if self._client.status == "running" and not isinstance(error, _LOST):
                raise
            raise JobError("lost the Dask scheduler; finished work is kept for the next run") from error

    def _finished(self, running: set[Future]) -> set[Future]:
        try:
            with self._client.as_current():
                return wait(running, LOOK_EVERY_SECONDS, "FIRST_COMPLETED").done
        except TimeoutError:
            return set()

    def _look(self) -> None:
        """Dask itself would wait for ever on workers that are gone, or paused."""
        with self._connected():
            workers = self._client.scheduler_info(n_workers=-1)["workers"]
        for address, worker in workers.items():
            _check_memory(address, worker, self._worker_mb)
        self._looked, self._slots = time.monotonic(), max(1, sum(worker["nthreads"] for worker in workers.values()))
        cluster = f"the Dask scheduler at {self._client.scheduler.address}"
        self._problem = None if workers else f"{cluster} has no workers"
        if workers and all(worker["status"] == "paused" for worker in workers.values()):
            self._problem = f"every worker of {cluster} has paused for lack of memory: raise their --memory-limit"


def _check_memory(address: str, worker: dict[str, Any], worker_mb: int) -> None:
    limit, needed = (worker["memory_limit"] or 0) / 2**30, worker_mb / 2**10 / _PAUSES_AT
    if 0 < limit < needed:
        problem = f"the Dask worker at {address} has a memory limit of {limit:.1f} GiB, and would pause for good"
        raise InputError(
            f"{problem}. Start workers with --memory-limit {math.ceil(needed)}GiB or more for these families"
        )


def _result(future: Future, task: Task) -> Any:
    try:
        return future.result()
    except KilledWorker:
        return WorkerDied(task)
    except (ImportError, AttributeError) as error:
        if isinstance(error, AttributeError) and "Can't get attribute" not in str(error):  # How pickle says it.
            raise
        raise JobError(
            f"a Dask worker cannot run a task ({error}): install the same imgattr on every worker"
        ) from error


@contextmanager
def open_dask(workers: int, address: str | None, worker_mb: int) -> Iterator[DaskEngine]:
    with ExitStack() as stack:
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
        resource_tracker.ensure_running()  # Its start would let Ctrl-C through to the workers again.
        with interrupts_held_back():
            target = address or stack.enter_context(_local_cluster(workers))
        try:
            client = stack.enter_context(Client(target, set_as_default=False, timeout=15))
        except OSError as error:
            raise JobError(f"cannot reach a Dask scheduler at {address}") from error
        except ValueError as error:
            raise InputError(f"{address} is not a Dask address such as tcp://HOST:8786") from error
        # Local workers never pause.
        yield DaskEngine(client, worker_mb if address else 0)


@contextmanager
def _local_cluster(workers: int) -> Iterator[LocalCluster]:
    with (
        dask.config.set(_LOCAL_CONFIG),
        _main_script_hidden(),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


@contextmanager
def _main_script_hidden() -> Iterator[None]:
    """New workers import the main script, which would run a user's unguarded script again in each of them."""
    main = sys.modules["__main__"]
    sys.modules["__main__"] = types.ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main
