"""Which parts a new snapshot keeps, and which it writes. Pure: a plan in, tasks out."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from imgattr_dist.extraction.goal import Goal
from imgattr_dist.extraction.listing import UNCATEGORISED, categories_of
from imgattr_dist.extraction.plan import Plan, flags_at, is_among, not_images
from imgattr_dist.extraction.stored import Stored
from imgattr_dist.extraction.tasks import AssembleTask, FailedRow
from imgattr_dist.imaging.decode import MENDS
from imgattr_dist.storage.commit import Part
from imgattr_dist.storage.parts import digest, partition_of

PART_ROWS = 8192
# A category's parts that are under half full are merged once there are this many.
SMALL_PARTS = 8
# Fewer new files that are not images, such as a job's own summary, are cheaper to look at again than a snapshot is.
_WORTH_REMEMBERING = 1000


@dataclass(frozen=True)
class Layout:
    """`rows` (image, token, category, old part, piece) go to new parts. `widened` parts only gain empty columns.

    `changed` says that this is worth a snapshot.
    """

    kept: list[Part]
    widened: list[Part]
    rows: pa.Table
    changed: bool


def make_layout(
    goal: Goal, plan: Plan, stored: Stored, staged: pa.Table, failed: Mapping[str, FailedRow], depth: int
) -> Layout:
    """The column `file` of `staged` holds the keys of pieces. `failed` are the failures that the table lacks."""
    index, in_scope, out_of_scope = stored.index, stored.in_scope, stored.out_of_scope
    fresh, failing = plan.staged_at >= 0, is_among(plan.listing["image"], failed)
    part_of = np.append(index["file"].to_numpy(), -1)[plan.stored_at].astype(np.int64)
    untouched = (part_of >= 0) & ~fresh & ~failing & ~plan.derives
    sizes = np.array([part.rows + part.skipped for part in in_scope], np.int64)
    dirty = np.bincount(part_of[untouched], minlength=len(in_scope)) != sizes
    regroup = bool(stored.commit and stored.commit.category_depth != depth)
    rewrite_all = regroup or goal.schema_changed or bool(goal.stale)
    dirty |= rewrite_all

    images_untouched = flags_at(~not_images(index), plan.stored_at[untouched]).sum()
    images_touched = images_untouched < sum(part.rows for part in in_scope)
    images_added = failing.any() or not not_images(staged)[plan.staged_at[fresh]].all()
    changed = bool(rewrite_all or images_touched or images_added or fresh.sum() >= _WORTH_REMEMBERING)

    categories = categories_of(plan.listing["image"], depth)
    growing = set(pc.unique(categories.filter(fresh)).to_pylist())
    dirty |= _crowded(in_scope, dirty, growing)

    rewritten = fresh | failing | flags_at(dirty, part_of)
    rows = pa.table(
        {
            "image": plan.listing["image"],
            "token": plan.listing["token"],
            "category": categories,
            "old": pa.array(part_of, mask=part_of < 0),
            "piece": staged["file"].take(pa.array(plan.staged_at, mask=~fresh)),
        }
    ).filter(rewritten)
    # By old part, so that each is read by one task or two.
    rows = rows.sort_by([("category", "ascending"), ("old", "ascending"), ("image", "ascending")])
    clean = [part for part, is_dirty, size in zip(in_scope, dirty, sizes, strict=True) if size and not is_dirty]
    clean = [part.model_copy(update={"mends": MENDS}) for part in clean]
    kept, widened = (clean, out_of_scope) if goal.schema_changed else (clean + out_of_scope, [])
    return Layout(kept, widened, rows, changed)


def _crowded(parts: list[Part], dirty: NDArray[np.bool_], growing: set[str]) -> NDArray[np.bool_]:
    small = np.array([part.category in growing and part.rows < PART_ROWS // 2 for part in parts], bool) & ~dirty
    counts = Counter(part.category for part, is_small in zip(parts, small, strict=True) if is_small)
    return small & np.array([counts[part.category] + 1 >= SMALL_PARTS for part in parts], bool)


def assemble_tasks(
    goal: Goal, layout: Layout, stored: Stored, failed: Mapping[str, FailedRow], store: str, folder: str
) -> Iterator[AssembleTask]:
    def task(category: str, inputs: object, old: list[Part], mends: int = MENDS) -> AssembleTask:
        name = digest(inputs, [(family.name, family.version) for family in goal.families])
        file, checksums = f"{partition_of(category)}/{name}.parquet", {stored.key(part): part.checksum for part in old}
        return AssembleTask(goal.versions, store, folder, file, category, goal.families, goal.stale, checksums, mends)

    for part in layout.widened:
        yield task(part.category, part.file, [part], part.mends)
    for rows in _part_sized(layout.rows):
        images = rows["image"].to_pylist()
        old = [stored.in_scope[position] for position in pc.unique(rows["old"]).drop_null().to_pylist()]
        yield replace(
            task(rows["category"][0].as_py(), (images, rows["token"].to_pylist()), old),
            images=sorted(images),
            fresh={image: piece for image, piece in zip(images, rows["piece"].to_pylist(), strict=True) if piece},
            failed={image: failed[image] for image in images if image in failed},
            misread=stored.misread.intersection(images),
        )
    if not (layout.kept or layout.widened or len(layout.rows)):
        yield task(UNCATEGORISED, [], [])  # Readers need one file to learn the schema from.


def _part_sized(rows: pa.Table) -> Iterator[pa.Table]:
    start = 0
    for count in pc.value_counts(rows["category"]).field("counts").to_pylist():
        edges = np.linspace(start, start + count, -(-count // PART_ROWS) + 1).astype(int)
        yield from (rows.slice(low, high - low) for low, high in pairwise(edges))
        start += count
