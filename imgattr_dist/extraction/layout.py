"""Which parts a new snapshot keeps, and which it writes. Pure: a plan in, tasks out."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from imgattr_dist.extraction.goal import Goal
from imgattr_dist.extraction.listing import UNCATEGORISED, categories_of
from imgattr_dist.extraction.plan import Plan
from imgattr_dist.extraction.tasks import AssembleTask
from imgattr_dist.storage.commit import Part
from imgattr_dist.storage.parts import digest, partition_of

PART_ROWS = 8192
# A category's parts that are under half full are merged once there are this many.
SMALL_PARTS = 8


@dataclass(frozen=True)
class Layout:
    """`rows` (image, token, category, old part, piece) go to new parts. `widened` parts only gain empty columns."""

    kept: list[Part]
    widened: list[Part]
    rows: pa.Table
    changed: bool


def make_layout(
    goal: Goal,
    plan: Plan,
    index: pa.Table,
    staged: pa.Table,
    in_scope: list[Part],
    out_of_scope: list[Part],
    depth: int,
    *,
    regroup: bool,
) -> Layout:
    """The column `file` of `index` holds positions in `in_scope`, and that of `staged` the keys of pieces."""
    fresh = plan.staged_at >= 0
    part_of = np.append(index["file"].to_numpy(), -1)[plan.stored_at].astype(np.int64)
    untouched = (part_of >= 0) & ~fresh & ~plan.derives
    sizes = np.array([part.rows + part.skipped for part in in_scope], np.int64)
    dirty = np.bincount(part_of[untouched], minlength=len(in_scope)) != sizes
    dirty |= regroup or goal.schema_changed or bool(goal.stale)

    categories = categories_of(plan.listing["image"], depth)
    growing = set(pc.unique(categories.filter(fresh)).to_pylist())
    dirty |= _crowded(in_scope, dirty, growing)

    rewritten = fresh | np.append(dirty, False)[part_of]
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
    kept, widened = (clean, out_of_scope) if goal.schema_changed else (clean + out_of_scope, [])
    return Layout(kept, widened, rows, changed=bool(len(rows) or dirty.any()))


def _crowded(parts: list[Part], dirty: NDArray[np.bool_], growing: set[str]) -> NDArray[np.bool_]:
    small = np.array([part.category in growing and part.rows < PART_ROWS // 2 for part in parts], bool) & ~dirty
    counts = Counter(part.category for part, is_small in zip(parts, small, strict=True) if is_small)
    return small & np.array([counts[part.category] + 1 >= SMALL_PARTS for part in parts], bool)


def assemble_tasks(
    goal: Goal, layout: Layout, in_scope: list[Part], store: str, old_folder: str, folder: str
) -> Iterator[AssembleTask]:
    def task(category: str, inputs: object, old: list[Part], **rows: object) -> AssembleTask:
        name = digest(inputs, [(family.name, family.version) for family in goal.families])
        file, keys = f"{partition_of(category)}/{name}.parquet", [f"{old_folder}/{part.file}" for part in old]
        return AssembleTask(goal.recipe, store, folder, file, category, goal.families, goal.stale, keys, **rows)  # type: ignore[arg-type]

    for part in layout.widened:
        yield task(part.category, part.file, [part])
    for rows in _part_sized(layout.rows):
        images = rows["image"].to_pylist()
        fresh = {image: piece for image, piece in zip(images, rows["piece"].to_pylist(), strict=True) if piece}
        old = [in_scope[position] for position in pc.unique(rows["old"]).drop_null().to_pylist()]
        inputs = (images, rows["token"].to_pylist())
        yield task(rows["category"][0].as_py(), inputs, old, images=sorted(images), fresh=fresh)
    if not (layout.kept or layout.widened or len(layout.rows)):
        yield task(UNCATEGORISED, [], [])  # Readers need one file to learn the schema from.


def _part_sized(rows: pa.Table) -> Iterator[pa.Table]:
    start = 0
    for count in pc.value_counts(rows["category"]).field("counts").to_pylist():
        edges = np.linspace(start, start + count, -(-count // PART_ROWS) + 1).astype(int)
        yield from (rows.slice(low, high - low) for low, high in pairwise(edges))
        start += count
