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
from imgattr_dist.extraction.tasks import FamilyVersions, MeasureTask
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
    stored_at = positions(listing["image"], index["image"])
    missing = _missing_families(goal, listing, rows_at(index, stored_at))
    needs = missing & _bits(goal, [family.name for family in goal.wanted if family.measure])
    to_derive = missing & _bits(goal, [family.name for family in goal.wanted if family.derive])
    only_derives = (to_derive != 0) & (needs == 0)
    return Plan(listing, stored_at, _staged_rows(goal, listing, needs, staged), needs, only_derives)


def _missing_families(goal: Goal, listing: pa.Table, stored: pa.Table) -> NDArray[np.int64]:
    """For each listed object, the bits of the families that its `stored` row lacks or has out of date."""
    everything = _bits(goal, [family.name for family in goal.wanted])
    outdated = everything if goal.rebuild else _bits(goal, goal.stale)
    try_again = equal(stored["status"], UNREADABLE) | equal(stored["status"], NOT_MEASURABLE) | is_kept(stored)
    row_stands = equal(stored["token"], listing["token"]) & ~try_again
    missing = np.where(row_stands, ~_held(goal, stored) | outdated, everything)
    if not goal.retry_failed:
        missing[row_stands & ~equal(stored["status"], OK)] = 0
    return missing


def _staged_rows(goal: Goal, listing: pa.Table, needs: NDArray[np.int64], staged: pa.Table) -> NDArray[np.int64]:
    """For each listed object, a staged row of this very version that has all it needs or says why not; else -1."""
    listed_at = positions(staged["image"], listing["image"])
    same_version = equal(staged["token"], rows_at(listing.select(["token"]), listed_at)["token"])
    needed = np.append(needs, 0)[listed_at]
    lacking, failed = needed & ~_held(goal, staged), ~equal(staged["status"], OK)
    usable = np.flatnonzero(same_version & (needed != 0) & ((lacking == 0) | failed))
    staged_at = np.full(len(listing), -1)
    staged_at[listed_at[usable]] = usable
    return staged_at


def work_of(goal: Goal, plan: Plan, rows: NDArray[np.bool_]) -> Iterator[tuple[list[Family], pa.Table]]:
    """Some rows of the listing, in sets that need the same families."""
    for needs in np.unique(plan.needs[rows]):
        families = [family for bit, family in enumerate(goal.wanted) if needs >> bit & 1]
        yield families, plan.listing.filter(rows & (plan.needs == needs))


def cost_ms(families: Sequence[Family]) -> float:
    return READ_COST_MS + sum(family.cost_ms for family in families)


def measure_tasks(
    versions: FamilyVersions,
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
            versions, source, rows["image"].to_pylist(), rows["bytes"].to_pylist(), names, staging, witnesses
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


def flags_at(flags: NDArray[np.bool_], rows: NDArray[np.int64]) -> NDArray[np.bool_]:
    """False for position -1."""
    return np.append(flags, False)[rows]


def equal(left: pa.ChunkedArray, right: pa.ChunkedArray | str) -> NDArray[np.bool_]:
    return pc.equal(left, right).fill_null(False).to_numpy().astype(bool)


def _bits(goal: Goal, names: Sequence[str] | frozenset[str]) -> int:
    return sum(1 << bit for bit, family in enumerate(goal.wanted) if family.name in names)


def _held(goal: Goal, table: pa.Table) -> NDArray[np.int64]:
    kinds = pc.unique(table["families"])
    bits = np.array([_bits(goal, (names or "").split(",")) for names in kinds.to_pylist()], np.int64)
    return bits[positions(table["families"], kinds)]
