"""Tasks on Dask: a local cluster of processes, or the scheduler at an address."""

import logging
import sys
import types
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
from imgattr_dist.errors import InputError, JobError

_WORKER_WAIT_SECONDS = 300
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


class DaskEngine:
    def __init__(self, client: Client) -> None:
        self._client = client

    @property
    def slots(self) -> int:
        with self._connected():
            return max(1, sum(self._client.nthreads().values()))

    def map_unordered(
        self, function: Callable[[Task], Result], tasks: Iterable[Task]
    ) -> Iterator[Result | WorkerDied[Task]]:
        waiting = iter(tasks)
        running: dict[Future, Task] = {}
        try:
            while True:
                for task in islice(waiting, max(0, 2 * self.slots - len(running))):
                    with self._connected():
                        # Hidden in a closure, the task is not searched for Dask collections, key by key.
                        running[self._client.submit(lambda task=task: function(task), pure=False)] = task
                if not running:
                    return
                with self._connected():
                    results = [_result(future, running.pop(future)) for future in self._finished(set(running))]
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
            raise JobError(
                "lost the Dask scheduler or all its workers; finished work is kept for the next run"
            ) from error

    def _finished(self, running: set[Future]) -> set[Future]:
        try:
            with self._client.as_current():
                return wait(running, _WORKER_WAIT_SECONDS, "FIRST_COMPLETED").done
        except TimeoutError:
            # Dask itself would wait for ever on a cluster that has lost its last worker.
            self._client.wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
            return set()


def _result(future: Future, task: Task) -> Any:
    try:
        return future.result()
    except KilledWorker:
        return WorkerDied(task)


@contextmanager
def open_dask(workers: int, address: str | None) -> Iterator[DaskEngine]:
    with ExitStack() as stack:
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
        resource_tracker.ensure_running()  # Its start would let Ctrl-C through to the workers again.
        with interrupts_held_back():
            target = address or stack.enter_context(_local_cluster(workers))
        try:
            client = stack.enter_context(Client(target, set_as_default=False, timeout=15))
            client.wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
        except TimeoutError as error:
            raise JobError(f"no worker joined the Dask scheduler at {address}") from error
        except OSError as error:
            raise JobError(f"cannot reach a Dask scheduler at {address}") from error
        except ValueError as error:
            raise InputError(f"{address} is not a Dask address such as tcp://HOST:8786") from error
        yield DaskEngine(client)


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
