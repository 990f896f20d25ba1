"""How much detail the Daubechies-2 wavelet finds at each scale."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from imgattr_dist.attributes.kernels.hsv import hsv
from imgattr_dist.attributes.kernels.summaries import middle
from imgattr_dist.compiled import Integers, Plane, compiled
from imgattr_dist.imaging.picture import Picture, shared_view

LEVELS = 3

_TAPS = (np.array([1, 3, 3, 1]) + np.sqrt(3) * np.array([1, 1, -1, -1])) / np.sqrt(32)
_LOW = tuple(_TAPS.astype(np.float32))
# The high-pass filter as weights on the three differences of neighbours: exactly 0 on flat ground.
_HIGH = tuple(np.cumsum(_TAPS[::-1] * [1, -1, 1, -1])[:3].astype(np.float32))


class Detail(NamedTuple):
    """The mean absolute coefficient of each level, finest first, and the middle quarter's share of the finest."""

    levels: list[float]
    middle_share: float


@shared_view
def hsv_detail(picture: Picture) -> list[Detail]:
    return [detail(plane) for plane in hsv(picture)]


def detail(plane: Plane) -> Detail:
    """Over `LEVELS` halvings, with mirrored borders; all 0 for a flat plane."""
    sizes = []
    for _ in range(LEVELS):
        plane, size = _halve(plane)
        sizes.append(size)
    means = [cv2.mean(size)[0] for size in sizes]
    centre = middle(sizes[0], 4)
    share = cv2.mean(centre)[0] * centre.size / (means[0] * sizes[0].size + 1e-9)
    return Detail([mean / 3 for mean in means], share)


def _halve(plane: Plane) -> tuple[Plane, Plane]:
    """The next level's plane, and the summed absolute coefficients of this level's three detail bands."""
    rows, columns = plane.shape
    coarse, size = np.empty((2, (rows + 3) // 2, (columns + 3) // 2), np.float32)
    low, high = np.empty((2, columns + 5), np.float32)
    _transform(plane, _mirrored(rows), _mirrored(columns), low, high, coarse, size)
    return coarse, size


@cache
def _mirrored(length: int) -> Integers:
    """The indices that stand for positions -2 to length + 2."""
    positions = np.arange(-2, length + 3, dtype=np.int32) % (2 * length)
    return np.minimum(positions, 2 * length - 1 - positions)


@compiled
def _transform(
    plane: Plane, rows: Integers, columns: Integers, low: Plane, high: Plane, coarse: Plane, size: Plane
) -> None:
    def smooth(a: float, b: float, c: float, d: float) -> np.float32:
        return _LOW[0] * a + _LOW[1] * b + _LOW[2] * c + _LOW[3] * d

    def change(a: float, b: float, c: float, d: float) -> np.float32:
        return _HIGH[0] * (a - b) + _HIGH[1] * (b - c) + _HIGH[2] * (c - d)

    width = plane.shape[1]
    for y in range(coarse.shape[0]):
        first, second, third, fourth = rows[2 * y], rows[2 * y + 1], rows[2 * y + 2], rows[2 * y + 3]
        for x in range(width):
            a, b, c, d = plane[first, x], plane[second, x], plane[third, x], plane[fourth, x]
            low[x + 2], high[x + 2] = smooth(a, b, c, d), change(a, b, c, d)
        for margin in range(5):
            x = margin if margin < 2 else width + margin
            low[x], high[x] = low[columns[x] + 2], high[columns[x] + 2]
        for x in range(coarse.shape[1]):
            left = np.int64(np.uint32(x)) * 2  # Known not to be negative, or the loop would not be vectorised.
            a, b, c, d = low[left], low[left + 1], low[left + 2], low[left + 3]
            e, f, g, h = high[left], high[left + 1], high[left + 2], high[left + 3]
            coarse[y, x] = smooth(a, b, c, d)
            size[y, x] = abs(change(a, b, c, d)) + abs(smooth(e, f, g, h)) + abs(change(e, f, g, h))
