"""Tasks on Spark: a local session, the master at an address, or the session that `spark-submit` made."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice
from typing import Any

from imgattr_dist.engines import Result, Task, default_engine
from imgattr_dist.errors import InputError, JobError
from imgattr_dist.threads import ONE_THREAD_ENVIRONMENT

try:
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkRuntimeError
    from pyspark.sql import SparkSession
except ImportError as error:
    raise InputError('Spark is not installed: run `pip install ".[spark]"` in the imgattr checkout') from error

_ATTEMPTS = 4
_MAX_JOBS = 32


class SparkEngine:
    """Runs many small jobs side by side, since one large job would give no result until its end."""

    def __init__(self, context: Any) -> None:
        self._context = context

    @property
    def slots(self) -> int:
        return self._context.defaultParallelism

    def map_unordered(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        waiting = iter(tasks)
        running: set[Future[list[Result]]] = set()
        pool = ThreadPoolExecutor(_MAX_JOBS)

        def run_job(batch: list[Task]) -> list[Result]:
            return self._context.parallelize(batch, len(batch)).map(function).collect()

        try:
            while True:
                window = 2 * self.slots
                jobs = min(window, _MAX_JOBS)
                while len(running) < jobs and (batch := list(islice(waiting, -(-window // jobs)))):
                    running.add(pool.submit(run_job, batch))
                if not running:
                    return
                done, running = wait(running, return_when=FIRST_COMPLETED)
                for job in done:
                    yield from job.result()
        except (Py4JError, ConnectionError) as error:
            raise JobError(f"a Spark job failed: {_cause(error)}") from error
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def _cause(error: Exception) -> str:
    """The line that matters in a page of Java and Python stack frames."""
    lines = re.findall(r"^[\w.]*(?:Error|Exception): .*", str(error), re.MULTILINE)
    return (lines[-1] if lines else " ".join(str(error).splitlines()[:2]))[:400]


@contextmanager
def open_spark(workers: int, address: str | None) -> Iterator[SparkEngine]:
    if session := SparkSession.getActiveSession():
        yield SparkEngine(session.sparkContext)
        return
    builder = SparkSession.builder.appName("imgattr").config("spark.ui.showConsoleProgress", "false")
    for name, value in ONE_THREAD_ENVIRONMENT.items():
        builder = builder.config(f"spark.executorEnv.{name}", value)
    # Under spark-submit, its own options choose the master and the Python.
    if default_engine() != "spark":
        builder = _configured(builder, address or f"local[{workers},{_ATTEMPTS}]")
    elif address:
        builder = builder.master(address)
    try:
        session = builder.getOrCreate()
    except (PySparkRuntimeError, Py4JError) as error:
        raise JobError(
            f"Spark did not start (it needs Java 17 or later, and a live master): {_cause(error)}"
        ) from error
    try:
        yield SparkEngine(session.sparkContext)
    finally:
        session.stop()


def _configured(builder: Any, master: str) -> Any:
    builder = builder.master(master).config("spark.log.level", "FATAL")
    if re.match(r"local|spark://(127\.0\.0\.1|localhost):", master):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        for name in ("spark.driver.host", "spark.driver.bindAddress"):
            builder = builder.config(name, "127.0.0.1")
        builder = builder.config("spark.ui.enabled", "false")
    return builder
