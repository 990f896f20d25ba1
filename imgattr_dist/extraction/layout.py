"""Which parts a new snapshot keeps, and which it writes."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from imgattr_dist.extraction.staging import Staging
from imgattr_dist.extraction.survey import Survey
from imgattr_dist.extraction.tasks import AssembleTask, FailedRow, FamilyVersions
from imgattr_dist.imaging.decode import MENDS
from imgattr_dist.storage.commit import Part
from imgattr_dist.storage.parts import NOT_AN_IMAGE, UNCATEGORISED, digest, partition_of

PART_ROWS = 8192
# A category's parts that are under half full are merged once there are this many.
SMALL_PARTS = 8
# Fewer new files that are not images, such as a job's own summary, are cheaper to look at again than a snapshot is.
_WORTH_REMEMBERING = 1000

# Every row of the new snapshot that the run looks at. An `is_touched` one is not as its old part has it.
_NEXT = """
CREATE VIEW next AS
SELECT image, token, modified, category, part, before, false AS is_touched FROM settled
UNION ALL BY NAME
SELECT image, token, modified, category, part, before, piece, misread, keeps_values, bytes,
       if(records_failure, failure, NULL) AS failure, if(records_failure, cause, NULL) AS cause,
       piece IS NOT NULL OR records_failure OR derives OR is_moved OR is_retimed AS is_touched
FROM judged
"""
_UNTOUCHED = f"""
SELECT part, count(*), count(*) FILTER (before <> '{NOT_AN_IMAGE}') FROM next
WHERE part IS NOT NULL AND NOT is_touched GROUP BY ALL
"""
_REWRITTEN = "next WHERE is_touched OR part IN (FROM dirty)"


@dataclass(frozen=True)
class Layout:
    """`widened` parts only gain empty columns. `changed` says that this is worth a snapshot."""

    kept: list[Part]
    widened: list[Part]
    changed: bool


def make_layout(survey: Survey) -> Layout:
    """This also fills the table `dirty` with the parts whose rows go to new ones."""
    scratch, goal, stored = survey.scratch, survey.goal, survey.stored
    scratch.run(_NEXT)
    untouched, untouched_images = np.zeros((2, len(stored.in_scope)), np.int64)
    for number, rows, images in scratch.run(_UNTOUCHED):
        untouched[number], untouched_images[number] = rows, images
    sizes = np.array([part.rows + part.skipped for part in stored.in_scope], np.int64)
    rewrite_all = goal.schema_changed or bool(goal.stale)
    dirty = (untouched != sizes) | rewrite_all
    growing = dict(scratch.run("SELECT category, count(*) FROM plan WHERE piece IS NOT NULL GROUP BY ALL"))
    dirty |= _crowded(stored.in_scope, dirty, set(growing))
    scratch.run("CREATE TABLE dirty AS SELECT unnest($parts::INT[])", parts=np.flatnonzero(dirty).tolist())

    images_touched = untouched_images.sum() < sum(part.rows for part in stored.in_scope)
    images_added = scratch.count(f"judged WHERE records_failure OR outcome <> '{NOT_AN_IMAGE}'")
    changed = bool(rewrite_all or images_touched or images_added or sum(growing.values()) >= _WORTH_REMEMBERING)
    clean = [part for part, is_dirty, size in zip(stored.in_scope, dirty, sizes, strict=True) if size and not is_dirty]
    clean = [part.model_copy(update={"mends": MENDS}) for part in clean]
    if goal.schema_changed:
        return Layout(kept=clean, widened=stored.out_of_scope, changed=changed)
    return Layout(kept=clean + stored.out_of_scope, widened=[], changed=changed)


def _crowded(parts: list[Part], dirty: NDArray[np.bool_], growing: set[str]) -> NDArray[np.bool_]:
    """The small parts of each growing category that, with its new one, would have `SMALL_PARTS` of them."""
    small = np.array([part.category in growing and part.rows < PART_ROWS // 2 for part in parts], bool) & ~dirty
    counts = Counter(part.category for part, is_small in zip(parts, small, strict=True) if is_small)
    return small & np.array([counts[part.category] + 1 >= SMALL_PARTS for part in parts], bool)


def assemble_tasks(
    survey: Survey, layout: Layout, staging: Staging, versions: FamilyVersions, folder: str
) -> Iterator[AssembleTask]:
    """A task for each part that the new snapshot in `folder` cannot copy from the old one."""
    goal, stored = survey.goal, survey.stored

    def task(category: str, inputs: object, old: list[Part], mends: int = MENDS) -> AssembleTask:
        name = digest(inputs, [(family.name, family.version) for family in goal.families])
        file = f"{partition_of(category)}/{name}.parquet"
        checksums = {stored.key(part): part.checksum for part in old}
        return AssembleTask(
            versions, stored.store.url, folder, file, category, goal.families, goal.stale, checksums, mends
        )

    for part in layout.widened:
        yield task(part.category, part.file, [part], part.mends)
    is_empty = not (layout.kept or layout.widened)
    for category, rows in _part_sized(survey):
        is_empty = False
        rows = rows.sort_by("image")
        images = rows["image"].to_pylist()
        old = [stored.in_scope[number] for number in pc.unique(rows["part"]).drop_null().to_pylist()]
        keys = {piece: staging.key(piece) for piece in pc.unique(rows["piece"]).drop_null().to_pylist()}
        yield replace(
            task(category, (images, rows["token"].to_pylist()), old),
            images=images,
            modified=rows["modified"].to_pylist(),
            fresh={image: keys[piece] for image, piece in zip(images, rows["piece"].to_pylist(), strict=True) if piece},
            failed={row["image"]: _failed_row(row) for row in rows.filter(rows["failure"].is_valid()).to_pylist()},
            misread=frozenset(rows["image"].filter(rows["misread"]).to_pylist()),
        )
    if is_empty:
        yield task(UNCATEGORISED, [], [])  # Readers need one file to learn the schema from.


def _failed_row(row: dict) -> FailedRow:
    if row["keeps_values"]:
        return FailedRow(row["failure"], row["cause"])
    return FailedRow(row["failure"], row["cause"], row["token"] or "", row["bytes"])


def _part_sized(survey: Survey) -> Iterator[tuple[str, pa.Table]]:
    """The rows to be written, by category, in even lots of at most `PART_ROWS`."""
    counts = survey.scratch.run(f"SELECT category, count(*) FROM {_REWRITTEN} GROUP BY ALL ORDER BY category")
    # By old part, so that each is read by one task or two.
    columns = "* EXCLUDE (category, before, is_touched)"
    rows = survey.scratch.stream(f"SELECT {columns} FROM {_REWRITTEN} ORDER BY category, part, image")
    for category, count in counts:
        parts = math.ceil(count / PART_ROWS)
        edges = np.linspace(0, count, parts + 1).astype(int)
        yield from ((category, rows.take(size)) for size in np.diff(edges).tolist())
