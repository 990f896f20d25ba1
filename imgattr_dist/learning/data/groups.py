"""Groups of images that must stay together in a fold: those that the user links, and near-duplicates."""

from collections.abc import Sequence

import numpy as np

from imgattr_dist.arrays import Floats, Integers
from imgattr_dist.duplicates.copies import find_copies
from imgattr_dist.duplicates.neighbours import Neighbours, Pairs, chained, components
from imgattr_dist.imaging.fingerprint import MIRROR_MASK

# (most differing hash bits, least embedding cosine), from loose to strict.
_LIKENESS = ((8, 0.95), (6, 0.96), (4, 0.97), (2, 0.985), (0, 0.995))
# Likeness chains: products on white are each a little like the next. A chain this long is not one photo,
# so the limits tighten for its images, and for no others.
_LARGEST_SHARE = 0.25
# Each image keeps its few best matches, so that pairs stay few.
_MATCHES = 16


def find_groups(
    links: Sequence[tuple[Integers, Integers]],
    hashes: Sequence[str | None],
    embeddings: Floats | None,
    miniatures: np.ndarray | None = None,
) -> Integers:
    """A group number for each image. Each link pairs rows with codes, and rows that share a code share a group.

    The audit's duplicates are joined, and so are images that are only much alike: those would leak between folds too.
    """
    count = len(hashes)
    hashed = np.array([row for row, text in enumerate(hashes) if text], int)
    values = np.array([int(text, 16) for text in hashes if text], np.uint64)
    distinct, first, copy_of = np.unique(values, return_index=True, return_inverse=True)
    certain = [chained(rows, codes) for rows, codes in [*links, (hashed, copy_of)] if len(rows)]
    copies, originals = chained(np.arange(count), np.arange(count) if miniatures is None else find_copies(miniatures))
    left, right, bits = _close_hashes(distinct)
    similar = _close_embeddings(np.empty((0, 1)) if embeddings is None else embeddings)

    left = np.concatenate([hashed[first[left]], similar.left, copies])
    right = np.concatenate([hashed[first[right]], similar.right, originals])
    # The strictest limit that each pair passes, as a position in _LIKENESS, or -1.
    by_hash = sum(bits <= most_bits for most_bits, _ in _LIKENESS) - 1
    by_embedding = sum(1 - similar.squared_distance / 2 >= least_cosine for _, least_cosine in _LIKENESS) - 1
    # Copies give way last: a shop of one shirt with many slogans is all copies.
    closeness = np.concatenate([by_hash, by_embedding, np.full(count, len(_LIKENESS) - 2)])

    known = components(count, certain)
    in_known_group = np.bincount(known)[known] > 1
    limit = np.zeros(len(left), int)
    strictest = len(_LIKENESS) - 1
    groups = components(count, [*certain, (left[closeness >= 0], right[closeness >= 0])])
    # Pairs that join two groups go first, so that single images stay with their twins if they can.
    joins_groups = in_known_group[left] & in_known_group[right]
    for may_go in [joins_groups] * strictest + [True] * strictest:
        overgrown = _added_by_likeness(groups, known) > _LARGEST_SHARE * count
        if not overgrown.any():
            break
        limit[may_go & overgrown[left] & (limit < strictest)] += 1
        kept = closeness >= limit
        groups = components(count, [*certain, (left[kept], right[kept])])
    return groups


def small_sets(rows: Integers, sets: Integers, largest_share: float) -> tuple[Integers, Integers]:
    """The link for the sets that can stay whole in a fold. One photo that is in every test chains them all together."""
    chains = components(rows.max() + 1, [chained(rows, sets)])
    is_small = (np.bincount(chains)[chains] <= largest_share * len(chains))[rows]
    return rows[is_small], sets[is_small]


def _added_by_likeness(groups: Integers, known: Integers) -> Integers:
    """For each row, how many rows its group has beyond the largest of the `known` groups in it."""
    largest = np.zeros(groups.max() + 1, int)
    np.maximum.at(largest, groups, np.bincount(known)[known])
    return (np.bincount(groups) - largest)[groups]


def _close_hashes(hashes: np.ndarray) -> Pairs:
    """Mirrored or not. Between rows of bits, the squared distance is the number that differ."""
    plain = np.unpackbits(hashes.view(np.uint8)).reshape(-1, 64)
    mirrored = np.unpackbits((hashes ^ np.uint64(MIRROR_MASK)).view(np.uint8)).reshape(-1, 64)
    neighbours = Neighbours(plain, probes=32)
    found = [neighbours.nearest(queries, _MATCHES, _LIKENESS[0][0]) for queries in (plain, mirrored)]
    return Pairs(*map(np.concatenate, zip(*found, strict=True)))


def _close_embeddings(embeddings: Floats) -> Pairs:
    """Edits and other shots of one scene. Between unit vectors, the squared distance is 2 less twice the cosine."""
    rows = np.flatnonzero(np.isfinite(embeddings[:, 0]))
    known = embeddings if len(rows) == len(embeddings) else embeddings[rows]
    left, right, distances = Neighbours(known, probes=4).nearest(known, _MATCHES, 2 - 2 * _LIKENESS[0][1])
    return Pairs(rows[left], rows[right], distances)
