"""One pass over the table, which keeps only the best rows."""

import heapq
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc

from imgattr_dist.learning.data.dataset import is_measured
from imgattr_dist.search.similarity import Likeness
from imgattr_dist.storage.commit import Part
from imgattr_dist.storage.parts import from_column
from imgattr_dist.storage.store import Snapshot, overlapped

_PARTS_AT_ONCE = 3


@dataclass(frozen=True)
class Match:
    image: str
    score: float


def best_matches(snapshot: Snapshot, likeness: Likeness, count: int, skip: str | None) -> tuple[list[Match], int]:
    """The best images but `skip`, with ties broken by name, and how many could be scored."""

    def best_of(part: Part) -> tuple[list[Match], int]:
        (table,) = snapshot.scan(["image", "status", "families", *likeness.columns], [part])
        scores = likeness.score(table)
        usable = is_measured(table, likeness.families) & ~np.isnan(scores)
        rows = np.flatnonzero(usable & pc.not_equal(table["image"], skip or "").to_numpy())
        bar = np.partition(scores[rows], -count)[-count] if len(rows) > count else -np.inf
        kept = rows[scores[rows] >= bar]
        return list(map(Match, table["image"].take(kept).to_pylist(), scores[kept].tolist())), len(rows)

    best: list[Match] = []
    searched = 0
    for matches, scored in overlapped(best_of, [part for part in snapshot.commit.parts if part.rows], _PARTS_AT_ONCE):
        best = heapq.nsmallest(count, best + matches, key=lambda match: (-match.score, match.image))
        searched += scored
    return best, searched


def stored_row(snapshot: Snapshot, image: str) -> dict[str, Any] | None:
    """Everything that the table holds of one image, with NaN for null attributes."""
    parts = [part for part in snapshot.commit.parts if part.rows]
    parts.sort(key=lambda part: not image.startswith(f"{part.category}/"))
    for part, names in zip(parts, snapshot.scan(["image"], parts), strict=True):
        if (position := pc.index(names["image"], image).as_py()) >= 0:
            row = snapshot.read(None, [part]).slice(position, 1)
            columns = [column for family in snapshot.commit.families for column in family.columns]
            facts = {name: row[name][0].as_py() for name in ("status", "families", "content_hash")}
            return facts | {column.name: from_column(row[column.name], column)[0] for column in columns}
    return None
