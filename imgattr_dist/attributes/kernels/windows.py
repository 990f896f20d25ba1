"""Means of costly window statistics, taken at a few thousand evenly spread pixels."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from imgattr_dist.compiled import Bytes, Integers, Plane, compiled

_ENTROPY_SAMPLES, _COARSENESS_SAMPLES = 3000, 6000
_REACH = 4
_COUNTS = np.arange((2 * _REACH + 1) ** 2 + 1, dtype=np.float64)
_N_LOG_N = _COUNTS * np.log2(np.maximum(_COUNTS, 1))
_GAIN = np.diff(_N_LOG_N)
_WIDEST = 32
_ROUNDING = 1e-9


def local_entropy(levels: Bytes) -> float:
    """The mean entropy, in bits, of the 9x9 windows, which are cut off at the frame."""
    points = _spread_points(levels.shape, _ENTROPY_SAMPLES)
    mean = _entropy_sum(levels, points, np.empty(256, np.uint8), _GAIN, _N_LOG_N) / points.shape[1]
    return mean if mean > _ROUNDING else 0.0


def coarseness(grey: Plane) -> float:
    """Tamura's coarseness: the mean side, 2 to 32 pixels, of the boxes that differ most across a pixel."""
    padded = cv2.copyMakeBorder(grey, *[_WIDEST // 2] * 4, cv2.BORDER_REFLECT)
    points = _spread_points(grey.shape, _COARSENESS_SAMPLES)
    rows, columns = (np.arange(-_WIDEST // 2, side + _WIDEST // 2, dtype=np.int32) % side for side in grey.shape)
    return _best_side_sum(cv2.integral(padded, sdepth=cv2.CV_64F), points, rows, columns) / points.shape[1]


def _spread_points(shape: tuple[int, ...], count: int) -> Integers:
    """The rows and the columns of `count` pixels, or of all where there are no more."""
    if shape[0] * shape[1] <= count:
        return np.indices(shape, np.int32).reshape(2, -1)
    return (_lattice(count) * np.array(shape)[:, None]).astype(np.int32)


@cache
def _lattice(count: int) -> NDArray[np.float64]:
    """Golden-ratio steps favour no row or column, so they do not beat against JPEG blocks or ruled graphics."""
    steps = np.arange(count) + 0.5
    return np.array([steps / count, steps * (5**0.5 - 1) / 2 % 1])


@compiled
def _entropy_sum(
    levels: Bytes, points: Integers, seen: Bytes, gain: NDArray[np.float64], n_log_n: NDArray[np.float64]
) -> float:
    total = 0.0
    for point in range(points.shape[1]):
        y, x = points[0, point], points[1, point]
        top, bottom = max(y - _REACH, 0), min(y + _REACH + 1, levels.shape[0])
        left, right = max(x - _REACH, 0), min(x + _REACH + 1, levels.shape[1])
        for level in range(256):
            seen[level] = 0
        sameness = 0.0
        for row in range(top, bottom):
            for column in range(left, right):
                level = levels[row, np.uint32(column)]
                sameness += gain[seen[level]]
                seen[level] += 1
        area = (bottom - top) * (right - left)
        total += (n_log_n[area] - sameness) / area
    return total


@compiled
def _best_side_sum(integral: NDArray[np.float64], points: Integers, rows: Integers, columns: Integers) -> int:
    """`rows` and `columns` wrap the positions from -16 on: a box that leaves one side enters at the other."""

    def box(row: int, column: int, half: int) -> float:
        top, left = np.uint32(row + _WIDEST // 2 - half), np.uint32(column + _WIDEST // 2 - half)
        bottom, right = np.uint32(top + 2 * half), np.uint32(left + 2 * half)
        return integral[bottom, right] - integral[bottom, left] - integral[top, right] + integral[top, left]

    total = 0
    for point in range(points.shape[1]):
        y, x = points[0, point], points[1, point]
        best_gap, best_side = 0.0, 2
        for scale in range(5):
            half = 1 << scale
            before, after = _WIDEST // 2 - half, _WIDEST // 2 + half
            down = abs(box(rows[y + before], x, half) - box(rows[y + after], x, half))
            across = abs(box(y, columns[x + before], half) - box(y, columns[x + after], half))
            gap = max(down, across) / (4 * half * half)
            best_side = 2 * half if gap > best_gap + _ROUNDING else best_side
            best_gap = max(gap, best_gap)
        total += best_side
    return total
