"""Cutting the images that must be read into tasks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from imgattr_dist.attributes.family import Family
from imgattr_dist.extraction.scratch import Rows
from imgattr_dist.extraction.tasks import MeasureTask

# Reading, decoding and hashing one photo, on top of what its families cost.
READ_COST_MS = 5
_TASK_MS = (1_500, 15_000)
_TASK_IMAGES = (8, 512)


def cost_ms(families: Sequence[Family]) -> float:
    """The CPU time that one image takes, reading included."""
    return READ_COST_MS + sum(family.cost_ms for family in families)


def measure_tasks(
    blank: MeasureTask, families: Sequence[Family], rows: Rows, count: int, slots: int
) -> Iterator[MeasureTask]:
    """Fill in a `blank` task with `count` rows of `image` and `bytes`, a few at a time.

    Tasks take at most some seconds each, and shrink towards the end so that all workers finish together.
    """
    fewest, most = (int(np.clip(ms / cost_ms(families), *_TASK_IMAGES)) for ms in _TASK_MS)
    # Every task has a fixed cost, which only a small job should pay for more of them.
    fewest = max(_TASK_IMAGES[0], min(fewest, count // (8 * slots)))
    names = tuple(family.name for family in families)
    while len(lot := rows.take(max(fewest, min(most, count // (2 * slots))))):
        sizes = lot["bytes"].fill_null(0).to_pylist()
        yield replace(blank, images=lot["image"].to_pylist(), sizes=sizes, families=names)
        count -= len(lot)
