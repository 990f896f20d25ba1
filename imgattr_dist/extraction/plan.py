"""Which objects must be read, and for which families. Pure: tables in, tasks out."""

import random
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from imgattr_dist.attributes.family import Family
from imgattr_dist.extraction.goal import Goal
from imgattr_dist.extraction.tasks import MeasureTask, Recipe
from imgattr_dist.storage.parts import NOT_AN_IMAGE, NOT_MEASURABLE, OK, UNREADABLE, is_kept

# Reading, decoding and hashing one photo, on top of what its families cost.
READ_COST_MS = 5
_TASK_MS = (1_500, 15_000)
_TASK_IMAGES = (8, 512)
_WITNESSES = 4


@dataclass(frozen=True)
class Plan:
    """One element for each row of `listing`. Positions are -1 where there is no such row.

    `stored_at` is the object's row in the table's index and `staged_at` the staged row that does its work.
    `needs` has a bit for each of the goal's wanted families that takes reading the object; `derives` says that a
    derived one is all that is missing.
    """

    listing: pa.Table
    stored_at: NDArray[np.int64]
    staged_at: NDArray[np.int64]
    needs: NDArray[np.int64]
    derives: NDArray[np.bool_]

    @property
    def to_read(self) -> NDArray[np.bool_]:
        return (self.needs != 0) & (self.staged_at < 0)


def make_plan(goal: Goal, listing: pa.Table, index: pa.Table, staged: pa.Table) -> Plan:
    """`index` and `staged` have the index columns of the stored rows and of the rows in staged pieces."""
    measured = _bits(goal, [family.name for family in goal.wanted if family.measure])
    derived = _bits(goal, [family.name for family in goal.wanted if family.derive])
    outdated = measured | derived if goal.rebuild else _bits(goal, goal.stale)

    stored_at = positions(listing["image"], index["image"])
    stored = rows_at(index, stored_at)
    unchanged, ok = equal(stored["token"], listing["token"]), equal(stored["status"], OK)
    try_again = equal(stored["status"], UNREADABLE) | equal(stored["status"], NOT_MEASURABLE) | is_kept(stored)
    missing = np.where(unchanged & ~try_again, ~_held(goal, stored) | outdated, -1)
    settled = unchanged & ~ok & ~try_again & (not goal.retry_failed)
    missing[settled] = 0
    needs = missing & measured

    listed_at = positions(staged["image"], listing["image"])
    listed_token = listing["token"].take(pa.array(listed_at, mask=listed_at < 0))
    their_needs = np.append(needs, 0)[listed_at]
    enough = (their_needs & ~_held(goal, staged) == 0) | ~equal(staged["status"], OK)
    usable = np.flatnonzero(equal(staged["token"], listed_token) & (their_needs != 0) & enough)
    staged_at = np.full(len(listing), -1)
    staged_at[listed_at[usable]] = usable
    return Plan(listing, stored_at, staged_at, needs, (missing & derived != 0) & (needs == 0))


def work_of(goal: Goal, plan: Plan, rows: NDArray[np.bool_]) -> Iterator[tuple[list[Family], pa.Table]]:
    """Some rows of the listing, in sets that need the same families."""
    for needs in np.unique(plan.needs[rows]):
        families = [family for bit, family in enumerate(goal.wanted) if needs >> bit & 1]
        yield families, plan.listing.filter(rows & (plan.needs == needs))


def cost_ms(families: Sequence[Family]) -> float:
    return READ_COST_MS + sum(family.cost_ms for family in families)


def measure_tasks(
    recipe: Recipe,
    families: Sequence[Family],
    listing: pa.Table,
    source: str,
    staging: str | None,
    slots: int,
    witnesses: Sequence[str],
) -> Iterator[MeasureTask]:
    """Tasks of at most some seconds each, shrinking towards the end so that all workers finish together."""
    fewest, most = (int(np.clip(ms / cost_ms(families), *_TASK_IMAGES)) for ms in _TASK_MS)
    # Every task has a fixed cost, which only a small job should pay for more of them.
    fewest, start = max(_TASK_IMAGES[0], min(fewest, len(listing) // (8 * slots))), 0
    while start < len(listing):
        size = max(fewest, min(most, (len(listing) - start) // (2 * slots)))
        rows = listing.slice(start, size)
        names = tuple(family.name for family in families)
        yield MeasureTask(
            recipe, source, rows["image"].to_pylist(), rows["bytes"].to_pylist(), names, staging, witnesses
        )
        start += size


def draw_witnesses(images: pa.ChunkedArray) -> list[str]:
    """A few at random, so that a bad draw cannot stop every run."""
    return images.take(random.sample(range(len(images)), min(_WITNESSES, len(images)))).to_pylist() if images else []


def outcomes(table: pa.Table) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which rows are measured images, and which are broken ones. The rest are not images."""
    ok = equal(table["status"], OK)
    return ok, ~ok & ~not_images(table)


def not_images(table: pa.Table) -> NDArray[np.bool_]:
    return equal(table["status"], NOT_AN_IMAGE)


def positions(values: pa.ChunkedArray, among: pa.ChunkedArray | pa.Array) -> NDArray[np.int64]:
    return pc.index_in(values, among).fill_null(-1).to_numpy().astype(np.int64)


def is_among(images: pa.ChunkedArray, names: Collection[str]) -> NDArray[np.bool_]:
    return positions(images, pa.array(list(names), pa.string())) >= 0


def rows_at(table: pa.Table, rows: NDArray[np.int64]) -> pa.Table:
    """A row of nulls for position -1."""
    return table.take(pa.array(rows, mask=rows < 0))


def equal(left: pa.ChunkedArray, right: pa.ChunkedArray | str) -> NDArray[np.bool_]:
    return pc.equal(left, right).fill_null(False).to_numpy().astype(bool)


def _bits(goal: Goal, names: Sequence[str] | frozenset[str]) -> int:
    return sum(1 << bit for bit, family in enumerate(goal.wanted) if family.name in names)


def _held(goal: Goal, table: pa.Table) -> NDArray[np.int64]:
    kinds = pc.unique(table["families"])
    bits = np.array([_bits(goal, (names or "").split(",")) for names in kinds.to_pylist()], np.int64)
    return bits[positions(table["families"], kinds)]
