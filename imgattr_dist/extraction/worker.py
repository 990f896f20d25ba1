"""The one task body, which every engine runs."""

from collections.abc import Iterable, Iterator
from typing import Any

from imgattr_dist.engines import Engine
from imgattr_dist.errors import InputError, JobError
from imgattr_dist.extraction.assembling import assemble_part
from imgattr_dist.extraction.measuring import measure_images
from imgattr_dist.extraction.tasks import AssembleTask, Measured, MeasureTask
from imgattr_dist.storage.commit import Part
from imgattr_dist.threads import one_thread


def run_task(task: MeasureTask | AssembleTask) -> Measured | Part | Exception:
    """Expected failures are returned, so that they reach the user as one line and no engine tries them again."""
    try:
        with one_thread():
            return measure_images(task) if isinstance(task, MeasureTask) else assemble_part(task)
    except (InputError, JobError, FileNotFoundError) as error:
        return type(error)(str(error))


def run_tasks(engine: Engine, tasks: Iterable[MeasureTask | AssembleTask]) -> Iterator[Any]:
    for result in engine.map_unordered(run_task, tasks):
        if isinstance(result, Exception):
            raise result
        yield result
