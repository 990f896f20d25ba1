"""Engines: each only maps a function over tasks."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

# What a worker needs before it loads any model, and its decoder, which is another process.
_BARE_WORKER_MB, _DECODER_MB = 400, 200

Task = TypeVar("Task")
Result = TypeVar("Result")


@dataclass(frozen=True)
class WorkerDied(Generic[Task]):
    """Stands for the result of a task whose worker died at every try. The fault may be a neighbouring task's."""

    task: Task


class Engine(Protocol):
    @property
    def slots(self) -> int:
        """How many tasks run at once."""

    def map_unordered(
        self, function: Callable[[Task], Result], tasks: Iterable[Task]
    ) -> Iterator[Result | WorkerDied[Task]]:
        """Results as they finish. Tasks are drawn lazily, and one may run more than once."""


class InlineEngine:
    slots = 1

    def map_unordered(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        return map(function, tasks)


def default_engine() -> str:
    """Dask, unless `spark-submit` started this process."""
    return "spark" if "PYSPARK_GATEWAY_PORT" in os.environ else "dask"


def local_workers(model_mb: int) -> int:
    """As many workers as this machine's, or this container's, cores and memory allow."""
    from dask.system import CPU_COUNT
    from distributed.system import MEMORY_LIMIT

    return max(1, min(CPU_COUNT, int(0.8 * MEMORY_LIMIT / 2**20 // (_BARE_WORKER_MB + _DECODER_MB + model_mb))))


def open_engine(name: str, workers: int, address: str | None, model_mb: int = 0) -> AbstractContextManager[Engine]:
    """`model_mb` is what the job's models take on each worker."""
    if name == "dask":
        from imgattr_dist.engines.dask import open_dask

        return open_dask(workers, address, _BARE_WORKER_MB + model_mb)
    if name == "spark":
        from imgattr_dist.engines.spark import open_spark

        return open_spark(workers, address)
    return nullcontext(InlineEngine())
