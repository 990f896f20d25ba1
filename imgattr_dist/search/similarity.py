"""The ways to compare. Each scores a part of the table against one query, and higher is more alike."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from imgattr_dist.arrays import Floats, sample_rows
from imgattr_dist.attributes.grid import CELL_VALUES
from imgattr_dist.learning.data.attributes import GRID
from imgattr_dist.learning.data.phrases import EMBEDDING
from imgattr_dist.learning.data.points import RANK_WEIGHTS, RANKS, cell_of, cell_weights
from imgattr_dist.learning.fitting.scaling import Scaler
from imgattr_dist.options.types import Point
from imgattr_dist.storage.commit import StoredFamily
from imgattr_dist.storage.parts import half_vectors
from imgattr_dist.storage.store import Snapshot

_SAMPLED_PARTS = 16
_SAMPLED_ROWS = 10_000


@dataclass(frozen=True)
class Similarity:
    """`score` reads these `columns`, in rows that have these `families`."""

    families: list[str]
    columns: list[str]
    score: Callable[[pa.Table], Floats]


def cosine(vector: Floats) -> Similarity:
    """To a unit vector of the embeddings' space: an image's or a phrase's."""
    query = np.asarray(vector, np.float32)

    def score(table: pa.Table) -> Floats:
        # Unlike a matrix product, this gives equal rows equal scores wherever they lie.
        return np.einsum("ij,j->i", half_vectors(table[EMBEDDING], len(query)), query)

    return Similarity([EMBEDDING], [EMBEDDING], score)


def intersection(grid: StoredFamily, query: Mapping[str, Any], clicks: Sequence[Point], *, whole: bool) -> Similarity:
    """Histogram intersection, from 0 to 1, of the query's click-weighted cells with an image's best cell or `whole`."""
    names = np.array([column.name for column in grid.columns]).reshape(-1, CELL_VALUES)
    cells = np.array([query[name] for name in names.flat], np.float32).reshape(names.shape)
    wanted = (_click_weights(clicks, math.isqrt(len(names))) @ cells).astype(np.float32)
    # A bin that is empty in the query adds nothing, so it is never read.
    names = names[:, wanted > 0]
    wanted = wanted[wanted > 0]

    def score(table: pa.Table) -> Floats:
        shared = np.zeros((1 if whole else len(names), len(table)), np.float32)
        for columns, share in zip(names.T.tolist(), wanted, strict=True):
            found = _by_column(table, columns)
            shared += np.minimum(found.mean(0) if whole else found, share)
        return shared.max(0) / 2

    return Similarity([GRID], names.ravel().tolist(), score)


def closeness(snapshot: Snapshot, families: Sequence[StoredFamily], query: Mapping[str, Any]) -> Similarity:
    """1 / (1 + d), where d is the mean distance between attributes in standard deviations of the table."""
    names = [column.name for family in families for column in family.columns if not column.length]
    scaler = Scaler.fit(_sample(snapshot, names))
    wanted = scaler.transform(np.array([[query[name] for name in names]], np.float32))

    def score(table: pa.Table) -> Floats:
        return 1 / (1 + np.abs(scaler.transform(_by_column(table, names).T) - wanted).mean(1))

    return Similarity([family.name for family in families], names, score)


def _click_weights(clicks: Sequence[Point], size: int) -> Floats:
    x, y = np.array(clicks, float).reshape(-1, 2).T
    counts = np.zeros((1, size * size, RANKS))
    counts[0, cell_of(x, y, size), np.arange(len(clicks))] = 1
    return cell_weights(counts, RANK_WEIGHTS)[0]


def _by_column(table: pa.Table, names: Sequence[str]) -> Floats:
    return np.stack([table[name].to_numpy() for name in names])


def _sample(snapshot: Snapshot, names: Sequence[str]) -> Floats:
    """Some rows from all over the table, or all of a small one."""
    parts = snapshot.commit.parts
    share = 1.0
    if snapshot.commit.rows > _SAMPLED_ROWS:
        starts = np.cumsum([0, *(part.rows for part in parts)])
        steps = np.linspace(0, starts[-1] - 1, _SAMPLED_PARTS)
        parts = tuple(parts[i] for i in np.unique(np.searchsorted(starts, steps, side="right") - 1))
        share = _SAMPLED_ROWS / sum(part.rows for part in parts)
    found = (_by_column(table, names).T for table in snapshot.scan(names, parts))
    return np.concatenate([rows[sample_rows(len(rows), math.ceil(share * len(rows)), seed=0)] for rows in found])
