"""Copies of one picture: resized, saved again, mirrored or lightly cropped."""

from functools import partial

import numpy as np
import pyarrow as pa
from scipy import fft

from imgattr_dist.arrays import Floats, Integers, Mask
from imgattr_dist.attributes.quality import MINIATURE_LENGTH
from imgattr_dist.duplicates.alignment import are_copies, planes_of
from imgattr_dist.duplicates.neighbours import components, in_chunks, nearest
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
    count, edges = len(miniatures), []
    described = in_chunks(lambda start, stop: _described(miniatures[start:stop]), count)
    vectors, mirror_images, contrast = map(np.concatenate, zip(*described, strict=True))
    rows = np.flatnonzero(contrast >= _LEAST_CONTRAST)
    for _ in range(_ROUNDS):
        own = vectors[rows]
        for mirrored, queries in ((False, own), (True, mirror_images[rows])):
            left, right = _distinct_pairs(*nearest(own, queries, _CANDIDATES)[:2])
            left, right = rows[left], rows[right]
            same = np.concatenate(in_chunks(partial(_checked, miniatures, left, right, mirrored), len(left)))
            edges.append((left[same], right[same]))
        groups = components(count, edges)
        # A large group's members are each other's nearest, and hide the rest of it. One stands for them next time.
        crowded = np.bincount(groups[rows], minlength=count)[groups[rows]] > _CANDIDATES
        if not crowded.any():
            break
        rows = np.union1d(rows[~crowded], rows[np.unique(groups[rows], return_index=True)[1]])
    return groups


def _distinct_pairs(left: Integers, right: Integers) -> tuple[Integers, Integers]:
    codes = np.unique(np.minimum(left, right).astype(np.int64) << 32 | np.maximum(left, right))
    return codes >> 32, codes & 0xFFFFFFFF


def _checked(miniatures: np.ndarray, left: Integers, right: Integers, mirrored: bool, start: int, stop: int) -> Mask:
    batches = np.array_split(np.arange(start, stop), 1 + (stop - start) // _PAIRS_AT_ONCE)
    return np.concatenate([are_copies(miniatures[left[b]], miniatures[right[b]], mirrored=mirrored) for b in batches])


def _described(miniatures: np.ndarray) -> tuple[Floats, Floats, Floats]:
    """Short vectors that a light crop changes little, the same of the mirror images, and each one's contrast."""
    grey, colour = planes_of(miniatures)
    planes = [(grey, 5, 1), (colour[:, 0], 3, 3), (colour[:, 1], 3, 3)]
    layouts, signs, tones = [], [], []
    for plane, frequencies, weight in planes:
        side = plane.shape[1]
        down, across = np.nonzero(np.add.outer(range(side), range(side)) <= frequencies)
        layouts.append(fft.dctn(plane, axes=(1, 2), norm="ortho")[:, down, across] * (weight / side))
        signs.append((-1) ** across)
        ordered = np.sort(plane.reshape(len(plane), side * side))
        tones.append(ordered[:, np.linspace(0, side * side - 1, 2 * frequencies + 1).astype(int)[1::2]] * weight * TW)
    slopes = [np.abs(np.diff(grey, axis=axis)).mean((1, 2))[:, None] * SW for axis in (1, 2)]
    layout = np.hstack(layouts)
    vectors, mirror_images = (np.hstack([own, *tones, *slopes]) for own in (layout, layout * np.concatenate(signs)))
    return vectors.astype(np.float16), mirror_images.astype(np.float16), grey.std((1, 2))


TW, SW = 0.4, 2
