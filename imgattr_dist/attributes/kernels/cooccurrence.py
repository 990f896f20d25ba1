"""Haralick's statistics of which levels lie next to which."""

import cv2
import numpy as np

from imgattr_dist.compiled import Bytes, Integers, Plane, compiled

_LEVELS = np.arange(8.0)
_SQUARED_GAP = np.subtract.outer(_LEVELS, _LEVELS) ** 2


def cooccurrence(plane: Plane) -> dict[str, float]:
    """Four statistics of a 0..1 plane cut into 8 levels, each averaged over the directions that have neighbours."""
    pairs = np.zeros((4, 8, 8), np.int32)
    _count_pairs(cv2.convertScaleAbs(plane, alpha=255) >> 5, np.zeros(8**4, np.int32), pairs)
    if plane.size == 1:
        pairs[0, 0, 0] = 1  # A lone pixel counts as flat.
    pairs = pairs[pairs.any(axis=(1, 2))]
    joint = (pairs + pairs.transpose(0, 2, 1)) / (2 * pairs.sum(axis=(1, 2), keepdims=True))
    margin = joint.sum(axis=2)
    variance = (margin * (_LEVELS - (margin @ _LEVELS)[:, None]) ** 2).sum(axis=1)
    contrast = (joint * _SQUARED_GAP).sum(axis=(1, 2))
    return {
        "contrast": contrast.mean(),
        "correlation": 1 - (contrast / np.maximum(2 * variance, 1e-30)).mean(),
        "asm": (joint**2).sum() / len(joint),
        "homogeneity": (joint / (1 + _SQUARED_GAP)).sum() / len(joint),
    }


@compiled
def _count_pairs(levels: Bytes, squares: Integers, pairs: Integers) -> None:
    """One histogram of 2x2 squares holds all four directions, for a quarter of the counting."""
    rows, columns = levels.shape
    for y in range(rows - 1):
        left = levels[y, 0] * 8 + levels[y + 1, 0]
        for x in range(columns - 1):
            right = levels[y, x + 1] * 8 + levels[y + 1, x + 1]
            squares[np.uint16(left * 64 + right)] += 1
            left = right
        pairs[1, levels[y, columns - 1], levels[y + 1, columns - 1]] += 1
    for x in range(columns - 1):
        pairs[0, levels[rows - 1, x], levels[rows - 1, x + 1]] += 1
    for code in range(squares.size):
        top_left, bottom_left, top_right, bottom_right = code >> 9, code >> 6 & 7, code >> 3 & 7, code & 7
        pairs[0, top_left, top_right] += squares[code]
        pairs[1, top_left, bottom_left] += squares[code]
        pairs[2, top_left, bottom_right] += squares[code]
        pairs[3, bottom_left, top_right] += squares[code]
