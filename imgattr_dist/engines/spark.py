"""Tasks on Spark: a local session, the master at an address, or the session that `spark-submit` made."""

import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any

from imgattr_dist.engines import Result, Task, WorkerDied, default_engine
from imgattr_dist.engines.interrupts import interrupts_held_back
from imgattr_dist.engines.waiting import LOOK_EVERY_SECONDS, WorkerWatch
from imgattr_dist.errors import InputError, JobError
from imgattr_dist.threads import ONE_THREAD_ENVIRONMENT

try:
    from py4j.protocol import Py4JError
    from pyspark import SparkConf, SparkContext
    from pyspark.errors import PySparkRuntimeError
except ImportError as error:
    raise InputError('Spark is not installed: run `pip install ".[spark]"` in the imgattr checkout') from error

_ATTEMPTS = 4
_MAX_JOBS = 32
_DEATH = re.compile("Python worker exited unexpectedly|ExecutorLostFailure")
_ON_THIS_MACHINE = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    # The JVM only hands out tasks: its optimising compiler would take more from the workers' cores than it saves.
    "spark.driver.defaultJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}


class SparkEngine:
    """Runs many small jobs side by side, since one large job would give no result until its end."""

    def __init__(self, context: Any) -> None:
        self._context, self._watch = context, WorkerWatch()

    @property
    def slots(self) -> int:
        return self._context.defaultParallelism

    def map_unordered(
        self, function: Callable[[Task], Result], tasks: Iterable[Task]
    ) -> Iterator[Result | WorkerDied[Task]]:
        waiting = iter(tasks)
        running: set[Future[list[Result | WorkerDied[Task]]]] = set()
        pool = ThreadPoolExecutor(_MAX_JOBS)

        def run_job(batch: list[Task]) -> list[Result | WorkerDied[Task]]:
            try:
                return self._context.parallelize(batch, len(batch)).map(function).collect()
            except Py4JError as error:
                if not _DEATH.search(str(error)):
                    raise
                return [WorkerDied(task) for task in batch]

        try:
            while True:
                window = 2 * self.slots
                jobs = min(window, _MAX_JOBS)
                while len(running) < jobs and (batch := list(islice(waiting, -(-window // jobs)))):
                    running.add(pool.submit(run_job, batch))
                if not running:
                    return
                done, running = wait(running, LOOK_EVERY_SECONDS, FIRST_COMPLETED)
                self._watch.see(None if done else self._lack_of_executors())
                for job in done:
                    yield from job.result()
        except (Py4JError, ConnectionError) as error:
            raise JobError(f"a Spark job failed: {_cause(error)}") from error
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _lack_of_executors(self) -> str | None:
        """Spark itself would wait for ever."""
        # The driver counts as one, and runs tasks only under a local master.
        if (
            self._context.master.startswith("local")
            or len(self._context._jsc.sc().statusTracker().getExecutorInfos()) > 1
        ):
            return None
        causes = "no worker has joined, or none has the free cores and spark.executor.memory that this job asks for"
        return f"Spark at {self._context.master} has given this job no executor: {causes}"


def _cause(error: Exception) -> str:
    """The line that matters in a page of Java and Python stack frames."""
    lines = re.findall(r"^[\w.]*(?:Error|Exception): .*", str(error), re.MULTILINE)
    return (lines[-1] if lines else " ".join(str(error).splitlines()[:2]))[:400]


@contextmanager
def open_spark(workers: int, address: str | None) -> Iterator[SparkEngine]:
    """A bare context starts seconds sooner than a session, and tasks need no SQL."""
    with ExitStack() as stack:
        context = SparkContext._active_spark_context
        if context is None:
            _refuse_spark_connect(address)
            try:
                # pyspark warns about its pandas API, which is not used here.
                with interrupts_held_back(), warnings.catch_warnings(action="ignore", category=FutureWarning):
                    context = stack.enter_context(SparkContext(conf=_configuration(workers, address)))
            except (PySparkRuntimeError, Py4JError) as error:
                problem = "Spark did not start (it needs Java 17 or later, and a live master)"
                raise JobError(f"{problem}: {_cause(error)}") from error
        yield SparkEngine(context)


def _refuse_spark_connect(address: str | None) -> None:
    if (address or "").startswith("sc://") or {"SPARK_REMOTE", "SPARK_CONNECT_MODE_ENABLED"} & set(os.environ):
        raise InputError(
            "Spark Connect (sc://, SPARK_REMOTE) is not supported, as it cannot run imgattr's tasks. "
            "Unset SPARK_REMOTE and give the master as --address spark://HOST:7077, or use spark-submit"
        )


def _configuration(workers: int, address: str | None) -> SparkConf:
    settings = {"spark.app.name": "imgattr", "spark.ui.showConsoleProgress": "false"}
    settings |= {f"spark.executorEnv.{name}": value for name, value in ONE_THREAD_ENVIRONMENT.items()}
    if default_engine() == "spark":  # The options of spark-submit choose the master and the Python.
        return SparkConf().setAll([*settings.items(), *([("spark.master", address)] if address else [])])
    settings |= {"spark.master": address or f"local[{workers},{_ATTEMPTS}]", "spark.log.level": "FATAL"}
    if re.match(r"local|spark://(127\.0\.0\.1|localhost):", settings["spark.master"]):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        settings |= _ON_THIS_MACHINE
    return SparkConf().setAll(list(settings.items()))
