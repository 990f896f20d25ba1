"""Groups of images that must stay together in a fold: those that the user links, and near-duplicates."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from imgattr_dist.arrays import Floats, Integers, codes_of
from imgattr_dist.imaging.fingerprint import MIRROR_MASK

# (most differing hash bits, least embedding cosine), from loose to strict.
_LIKENESS = ((8, 0.95), (6, 0.96), (4, 0.97), (2, 0.985), (0, 0.995))
# Likeness chains: products on white are each a little like the next. A chain this long is not one photo,
# so the limits tighten for its images, and for no others.
_LARGEST_SHARE = 0.25
_CHUNK_BITS = (22, 21, 21)
# Bounds the work where very many hashes share a chunk; their other chunks still find the close ones.
_BUCKET_ROWS = 64
_BLOCK_ROWS = 4096

# (rows, other rows, how alike)
Pairs = tuple[Integers, Integers, np.ndarray]


def find_groups(
    links: Sequence[tuple[Integers, Integers]], hashes: Sequence[str | None], embeddings: Floats | None
) -> Integers:
    """A group number for each image. Each link pairs rows with codes, and rows that share a code share a group."""
    count = len(hashes)
    hashed = np.array([row for row, text in enumerate(hashes) if text], int)
    values = np.array([int(text, 16) for text in hashes if text], np.uint64)
    distinct, first, copy_of = np.unique(values, return_index=True, return_inverse=True)
    certain = [_chained(rows, codes) for rows, codes in [*links, (hashed, copy_of)] if len(rows)]
    left, right, bits = _close_hashes(distinct)
    similar = _close_embeddings(embeddings) if embeddings is not None else _joined([])

    hash_pairs = (hashed[first[left]], hashed[first[right]])
    left, right = (np.concatenate([hash_pairs[side], similar[side]]) for side in (0, 1))
    # The strictest limit that each pair passes, as a position in _LIKENESS, or -1.
    by_hash = sum(bits <= most_bits for most_bits, _ in _LIKENESS) - 1
    by_embedding = sum(similar[2] >= least_cosine for _, least_cosine in _LIKENESS) - 1
    closeness = np.concatenate([by_hash, by_embedding])

    known = _components(count, certain)
    in_known_group = np.bincount(known)[known] > 1
    limit, strictest = np.zeros(len(left), int), len(_LIKENESS) - 1
    groups = _components(count, [*certain, (left[closeness >= 0], right[closeness >= 0])])
    # Pairs that join two groups go first, so that single images stay with their twins if they can.
    for may_go in [in_known_group[left] & in_known_group[right]] * strictest + [True] * strictest:
        chained = _added_by_likeness(groups, known) > _LARGEST_SHARE * count
        if not chained.any():
            break
        limit[may_go & chained[left] & (limit < strictest)] += 1
        kept = closeness >= limit
        groups = _components(count, [*certain, (left[kept], right[kept])])
    return groups


def small_sets(rows: Integers, sets: Integers, largest_share: float) -> tuple[Integers, Integers]:
    """The link for the sets that can stay whole in a fold. One photo that is in every test chains them all together."""
    chains = _components(rows.max() + 1, [_chained(rows, sets)])
    is_small = (np.bincount(chains)[chains] <= largest_share * len(chains))[rows]
    return rows[is_small], sets[is_small]


def _added_by_likeness(groups: Integers, known: Integers) -> Integers:
    """For each row, how many rows its group has beyond the largest of the `known` groups in it."""
    largest = np.zeros(groups.max() + 1, int)
    np.maximum.at(largest, groups, np.bincount(known)[known])
    return (np.bincount(groups) - largest)[groups]


def _chained(rows: Integers, codes: Integers) -> tuple[Integers, Integers]:
    _, first = np.unique(codes, return_index=True)
    return rows, rows[first[codes_of(codes)]]


def _components(count: int, edges: Sequence[tuple[Integers, Integers]]) -> Integers:
    left, right = (np.concatenate([np.empty(0, int), *(edge[side] for edge in edges)]) for side in (0, 1))
    graph = sparse.coo_array((np.ones(len(left)), (left, right)), (count, count))
    return connected_components(graph, directed=False)[1]


def _close_hashes(hashes: np.ndarray) -> Pairs:
    """Pairs within 8 bits, mirrored or not, without comparing all with all.

    Two such hashes differ by at most 2 bits in one of three chunks, so looking those variants up finds every pair.
    """
    queries = np.concatenate([hashes, hashes ^ np.uint64(MIRROR_MASK)])
    found, shift = [], 0
    for width in _CHUNK_BITS:
        keys, asked = (((array >> np.uint64(shift)) % np.uint64(2**width)).astype(int) for array in (hashes, queries))
        order, sizes = np.argsort(keys), np.bincount(keys, minlength=2**width).astype(np.int32)
        starts = np.cumsum(sizes) - sizes
        for flipped in (chosen for flips in range(3) for chosen in combinations(range(width), flips)):
            buckets = asked ^ sum(1 << bit for bit in flipped)
            hits = np.flatnonzero(sizes[buckets])
            counts = sizes[buckets[hits]].clip(max=_BUCKET_ROWS)
            left = np.repeat(hits, counts)
            right = order[np.repeat(starts[buckets[hits]] - np.cumsum(counts) + counts, counts) + np.arange(len(left))]
            bits = np.bitwise_count(queries[left] ^ hashes[right])
            left %= max(1, len(hashes))
            close = (bits <= _LIKENESS[0][0]) & (left < right)
            found.append((left[close], right[close], bits[close]))
        shift += width
    return _joined(found)


def _close_embeddings(embeddings: Floats) -> Pairs:
    """Crops and edits, which a hash misses. Each row keeps its few best matches, so that pairs stay few."""
    random, found = np.random.default_rng(0), []
    for _ in range(1 if len(embeddings) <= _BLOCK_ROWS else 4):
        for rows in _blocks(embeddings, np.arange(len(embeddings)), random):
            block = np.nan_to_num(embeddings[rows].astype(np.float32))
            cosines = block @ block.T
            np.fill_diagonal(cosines, 0)
            active = np.flatnonzero(cosines.max(1) >= _LIKENESS[0][1])
            for best in np.argsort(-cosines[active], axis=1)[:, :16].T:
                found.append((rows[active], rows[best], cosines[active, best]))
    return _joined(found)


def _blocks(embeddings: Floats, rows: Integers, random: np.random.Generator) -> Iterator[Integers]:
    """Halve along random directions until blocks are small; close rows seldom part."""
    if len(rows) <= _BLOCK_ROWS:
        yield rows
        return
    one, other = np.nan_to_num(embeddings[random.choice(rows, 2, replace=False)].astype(np.float32))
    along = np.concatenate([embeddings[chunk] @ (one - other) for chunk in np.array_split(rows, len(rows) // 2048)])
    for half in np.array_split(rows[np.argsort(along)], 2):
        yield from _blocks(embeddings, half, random)


def _joined(found: Sequence[Pairs]) -> Pairs:
    left, right, likeness = (np.concatenate([np.empty(0, int), *(pairs[i] for pairs in found)]) for i in range(3))
    return left, right, likeness
