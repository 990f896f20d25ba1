"""Copies of one picture: resized, saved again, mirrored or lightly cropped."""

from functools import partial

import numpy as np
import pyarrow as pa
from scipy import fft

from imgattr_dist.arrays import Floats, Integers, Mask
from imgattr_dist.attributes.quality import MINIATURE_LENGTH
from imgattr_dist.duplicates.alignment import are_copies, planes_of, reframed
from imgattr_dist.duplicates.neighbours import Neighbours, components, in_chunks
from imgattr_dist.storage.parts import half_vectors

_CANDIDATES = 4
_ROUNDS = 4
# In grey levels. A miniature with less contrast shows too little to know a picture by.
_LEAST_CONTRAST = 2
_PAIRS_AT_ONCE = 512


def miniatures_of(stored: pa.ChunkedArray) -> np.ndarray:
    """The table's column as rows of bytes, all 0 where there is none."""
    return np.nan_to_num(half_vectors(stored, MINIATURE_LENGTH).astype(np.float32)).astype(np.uint8)


def find_copies(miniatures: np.ndarray) -> Integers:
    """A group number for each miniature. Rows of zeros, like all plain ones, are alone in their groups."""
    count = len(miniatures)
    edges = []
    described = in_chunks(lambda start, stop: _described(miniatures[start:stop]), count)
    vectors, mirror_images, contrast = map(np.concatenate, zip(*described, strict=True))
    rows = np.flatnonzero(contrast >= _LEAST_CONTRAST)
    asked = len(rows)
    for _ in range(_ROUNDS):
        neighbours = Neighbours(vectors[rows])
        for mirrored, queries in ((False, vectors), (True, mirror_images)):
            nearest = neighbours.nearest(queries[rows[:asked]], _CANDIDATES)
            left, right = _distinct_pairs(nearest.left, nearest.right)
            left, right = rows[left], rows[right]
            same = np.concatenate(in_chunks(partial(_checked, miniatures, left, right, mirrored), len(left)))
            edges.append((left[same], right[same]))
        groups = components(count, edges)
        # A large group's members are each other's nearest, and hide the rest of it. One of them asks again for all.
        _, first, sizes = np.unique(groups[rows], return_index=True, return_counts=True)
        if sizes.max(initial=0) <= _CANDIDATES:
            break
        is_large = np.bincount(groups)[groups[rows[first]]] > _CANDIDATES
        rows = np.concatenate([rows[first[is_large]], rows[first[~is_large]]])
        asked = int(is_large.sum())
    return groups


def _distinct_pairs(left: Integers, right: Integers) -> tuple[Integers, Integers]:
    """Each pair once, with its lower row on the left."""
    codes = np.unique(np.minimum(left, right).astype(np.int64) << 32 | np.maximum(left, right))
    return codes >> 32, codes & 0xFFFFFFFF


def _checked(miniatures: np.ndarray, left: Integers, right: Integers, mirrored: bool, start: int, stop: int) -> Mask:
    batches = np.array_split(np.arange(start, stop), 1 + (stop - start) // _PAIRS_AT_ONCE)
    return np.concatenate([are_copies(miniatures[left[b]], miniatures[right[b]], mirrored=mirrored) for b in batches])


def _described(miniatures: np.ndarray) -> tuple[Floats, Floats, Floats]:
    """Short vectors that a light crop changes little, the same of the mirror images, and each one's contrast."""
    grey, colour = planes_of(miniatures)
    contrast = grey.std((1, 2))
    grey, colour = reframed(grey, colour)
    layouts, signs, tones = [], [], []
    # The numbers come to 56: Faiss is several times faster with a multiple of 8.
    for plane, frequencies, quantiles, weight in ((grey, 5, 7, 1), (colour[:, 0], 3, 3, 3), (colour[:, 1], 3, 3, 3)):
        side = plane.shape[1]
        down, across = np.nonzero(np.add.outer(range(side), range(side)) <= frequencies)
        layouts.append(fft.dctn(plane, axes=(1, 2), norm="ortho")[:, down, across] * (weight / side))
        signs.append((-1) ** across)
        ranks = ((np.arange(quantiles) + 0.5) / quantiles * side**2).astype(int)
        tones.append(np.sort(plane.reshape(len(plane), side**2))[:, ranks] * (weight / 5))
    slopes = [2 * np.abs(np.diff(grey, axis=axis)).mean((1, 2))[:, None] for axis in (1, 2)]
    layout = np.hstack(layouts)
    vectors, mirror_images = (np.hstack([own, *tones, *slopes]) for own in (layout, layout * np.concatenate(signs)))
    return vectors.astype(np.float16), mirror_images.astype(np.float16), contrast
