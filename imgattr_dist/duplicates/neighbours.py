"""Nearest neighbours, by Faiss: exact for thousands of rows, and through an inverted index beyond."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from joblib import cpu_count
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from imgattr_dist.arrays import Floats, Integers, sample_rows

_EXACT_ROWS = 10_000
_CHUNK_ROWS = 8192
_TRAINING_ROWS_A_LIST = 40
# Bounds a query's work where very many rows are nearly equal, and so share a list.
_MOST_COMPARED = 20_000


class Pairs(NamedTuple):
    """Pairs of rows, one at each position of the three arrays."""

    left: Integers
    right: Integers
    squared_distance: Floats


class Neighbours:
    """An index of `vectors`. More `probes` miss fewer."""

    def __init__(self, vectors: np.ndarray, probes: int = 8) -> None:
        self._index = _index_of(vectors, probes)

    def nearest(self, queries: np.ndarray, count: int, reach: float = np.inf) -> Pairs:
        """For each query, the `count` nearest vectors within the squared distance `reach`. `left` numbers the queries.

        A query stands for the vector in the same row, which is therefore left out.
        """

        def search(start: int, stop: int) -> Pairs:
            distances, found = self._index.search(queries[start:stop].astype(np.float32), count + 1)
            own = np.broadcast_to(np.arange(start, stop)[:, None], found.shape)
            kept = (found >= 0) & (found != own) & (distances <= reach)
            return Pairs(own[kept].astype(np.int32), found[kept].astype(np.int32), distances[kept])

        return Pairs(*map(np.concatenate, zip(*in_chunks(search, len(queries)), strict=True)))


def _index_of(vectors: np.ndarray, probes: int) -> Any:
    faiss = _faiss()
    count, length = vectors.shape
    if count <= _EXACT_ROWS:
        index = faiss.IndexFlatL2(length)
    else:
        lists = min(2 * int(count**0.5), count // _TRAINING_ROWS_A_LIST)
        index = faiss.index_factory(length, f"IVF{lists},SQfp16")
        index.by_residual = False
        index.nprobe = probes
        index.max_codes = _MOST_COMPARED
        index.train(vectors[sample_rows(count, lists * _TRAINING_ROWS_A_LIST, seed=0)].astype(np.float32))
    for start in range(0, count, _CHUNK_ROWS):
        index.add(vectors[start : start + _CHUNK_ROWS].astype(np.float32))
    return index


def _faiss() -> Any:
    """Kept to the calling thread: on macOS, its own threads crash beside another copy of OpenMP."""
    import faiss

    faiss.omp_set_num_threads(1)
    return faiss


def in_chunks(work: Callable[[int, int], Any], count: int) -> list[Any]:
    """`work(start, stop)` for each stretch of `count` rows, and at least once, on every core."""
    with ThreadPoolExecutor(cpu_count(), initializer=_faiss) as pool:
        starts = range(0, max(1, count), _CHUNK_ROWS)
        return list(pool.map(lambda start: work(start, min(count, start + _CHUNK_ROWS)), starts))


def chained(rows: Integers, codes: Integers) -> tuple[Integers, Integers]:
    """Edges that join the rows that share a code."""
    _, first, own = np.unique(codes, return_index=True, return_inverse=True)
    return rows, rows[first[own]]


def components(count: int, edges: Sequence[tuple[Integers, Integers]]) -> Integers:
    """A number for each of `count` rows, shared by those that a chain of edges joins."""
    left, right = (np.concatenate([np.empty(0, int), *(edge[side] for edge in edges)]) for side in (0, 1))
    graph = sparse.coo_array((np.ones(len(left), bool), (left, right)), (count, count))
    return connected_components(graph, directed=False)[1]
