"""The one task body, which every engine runs, and the search for an image that kills its worker."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from imgattr_dist.engines import Engine, WorkerDied
from imgattr_dist.errors import InputError, JobError
from imgattr_dist.extraction.assembling import assemble_part
from imgattr_dist.extraction.measuring import measure_images
from imgattr_dist.extraction.misreading import review_images
from imgattr_dist.extraction.tasks import AssembleTask, Failure, Measured, MeasureTask, ReviewTask
from imgattr_dist.threads import one_thread

log = logging.getLogger(__name__)

Task = MeasureTask | ReviewTask | AssembleTask | Callable[[], Any]


def run_task(task: Task) -> Any:
    """Expected failures are returned, so that they reach the user as one line and no engine tries them again."""
    try:
        with one_thread():
            if callable(task):
                return task()
            if isinstance(task, MeasureTask):
                return measure_images(task)
            if isinstance(task, ReviewTask):
                return review_images(task)
            return assemble_part(task)
    except (InputError, JobError, FileNotFoundError) as error:
        return type(error)(str(error))
    except MemoryError:
        return JobError("a worker ran out of memory; give each more, or start fewer with --workers")


def run_tasks(engine: Engine, tasks: Iterable[Task]) -> Iterator[Any]:
    """Results in no order. A task that has to be split gives several."""
    waiting = iter(tasks)
    died: list[Task] = []

    def until_a_death() -> Iterator[Task]:
        while not died and (task := next(waiting, None)):
            yield task

    while True:
        yield from _results(engine, until_a_death(), died)
        if not died:
            return
        # With nothing else running, a death is the task's own.
        while died:
            yield from _run_suspect(engine, died.pop())


def _run_suspect(engine: Engine, task: Task) -> Iterator[Any]:
    """Run again a task whose worker died. An image is blamed only if it kills twice, and a witness does not."""
    if not isinstance(task, MeasureTask):
        yield _run_alone(engine, [task], "one task keeps killing its worker")
        return
    controls = [replace(task, images=[image], sizes=[0], staging=None) for image in task.witnesses]
    _run_alone(engine, controls, "workers keep dying, whatever the image")
    log.warning("workers died on a task of %d images; trying them one by one", len(task.images))
    singles = [replace(task, images=[image], sizes=[size]) for image, size in zip(task.images, task.sizes, strict=True)]
    died: list[Any] = []
    yield from _results(engine, singles, died)
    for single in died:
        died_again: list[Task] = []
        yield from _results(engine, [single], died_again)
        if died_again:
            log.warning("%s kills the worker that measures it", single.images[0])
            cause = "measuring it killed the worker each time, perhaps for lack of memory"
            yield Measured(failed={single.images[0]: Failure("crashed", cause)})


def _run_alone(engine: Engine, tasks: Iterable[Task], problem: str) -> Any:
    """The result of the first of these that its worker survives."""
    for task in tasks:
        if results := list(_results(engine, [task], [])):
            return results[0]
    raise JobError(f"{problem}; the likeliest cause is a lack of memory")


def _results(engine: Engine, tasks: Iterable[Task], died: list[Task]) -> Iterator[Any]:
    """The tasks whose worker died are added to `died`."""
    for result in engine.map_unordered(run_task, tasks):
        if isinstance(result, Exception):
            raise result
        if isinstance(result, WorkerDied):
            died.append(result.task)
        else:
            yield result
