"""One pass over the table, which keeps only the best rows."""

import heapq
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.learning.data.attributes import is_measured
from imgattr_dist.search.similarity import Similarity
from imgattr_dist.storage.commit import Part
from imgattr_dist.storage.store import Snapshot, overlapped

_PARTS_AT_ONCE = 3


@dataclass(frozen=True)
class Match:
    image: str
    score: float


def best_matches(snapshot: Snapshot, similarity: Similarity, count: int, skip: str | None) -> tuple[list[Match], int]:
    """The best images but `skip`, with ties broken by name, and how many could be scored."""

    def best_of(part: Part) -> tuple[list[Match], int]:
        (table,) = snapshot.scan(["image", "status", "families", *similarity.columns], [part])
        scores = similarity.score(table)
        usable = is_measured(table, similarity.families) & ~np.isnan(scores)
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


def stored_row(snapshot: Snapshot, image: str) -> pa.Table | None:
    """The table's row of one image, if it has one."""
    parts = [part for part in snapshot.commit.parts if part.rows]
    parts.sort(key=lambda part: not image.startswith(f"{part.category}/"))
    for part, names in zip(parts, snapshot.scan(["image"], parts), strict=True):
        if (position := pc.index(names["image"], image).as_py()) >= 0:
            return snapshot.read(None, [part]).slice(position, 1)
    return None
