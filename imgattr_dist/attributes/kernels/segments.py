"""Felzenszwalb and Huttenlocher's graph segmentation, reduced to counting the segments."""

import cv2
import numpy as np
from numpy.typing import NDArray

from imgattr_dist.attributes.kernels.compiled import Bytes, Integers, Plane, compiled

_STEPS_PER_LEVEL = 8
_STEPS = 442 * _STEPS_PER_LEVEL  # Black is 441.7 levels from white.


def region_count(rgb: Bytes) -> int:
    rows, columns = rgb.shape[:2]
    small = cv2.resize(rgb, (max(1, round(columns / 3)), max(1, round(rows / 3))), interpolation=cv2.INTER_AREA)
    return segment_count(small.astype(np.float32), 50, 6)


def segment_count(rgb: Plane, scale: float, min_size: int) -> int:
    """How many segments RGB in 0..255 falls into, with each pixel linked to its eight neighbours."""
    rows, columns = rgb.shape[:2]
    pixels = rows * columns
    steps = np.full((4, rows, columns), _STEPS, np.uint16)
    _weigh_links(np.ascontiguousarray(rgb.transpose(2, 0, 1)), steps)
    order = np.argsort(steps.ravel(), kind="stable")
    return _merge(
        steps.ravel(),
        order,
        np.array([1, columns, columns + 1, columns - 1], np.int32),
        np.arange(pixels, dtype=np.int32),
        np.ones(pixels, np.int32),
        np.full(pixels, scale * _STEPS_PER_LEVEL, np.float32),
        min_size,
    )


@compiled
def _weigh_links(rgb: Plane, steps: NDArray[np.uint16]) -> None:
    _, rows, columns = rgb.shape
    for link in range(4):
        down, right, left = int(link > 0), int(link % 2 == 0), int(link == 3)
        for y in range(rows - down):
            for x in range(columns - right - left):
                square = np.float32(0)
                for channel in range(3):
                    gap = rgb[channel, y, x + left] - rgb[channel, y + down, x + right]
                    square += gap * gap
                steps[link, y, x + left] = np.int32(np.sqrt(square) * np.float32(_STEPS_PER_LEVEL))


@compiled
def _merge(steps, order, offsets, parent, size, limit, min_size) -> int:
    pixels = parent.size
    count, scale = pixels, limit[0]
    links = order.size
    for sweep in range(2):
        kept = 0
        for k in range(links):
            link = order[k]
            step = steps[link]
            if step == _STEPS:
                break
            a = link % pixels
            b = a + offsets[link // pixels]
            while parent[a] != a:
                parent[a] = parent[parent[a]]
                a = parent[a]
            while parent[b] != b:
                parent[b] = parent[parent[b]]
                b = parent[b]
            if a == b:
                continue
            small = min(size[a], size[b]) < min_size
            if small if sweep else step < min(limit[a], limit[b]):
                if size[a] < size[b]:
                    a, b = b, a
                parent[b] = a
                size[a] += size[b]
                limit[a] = step + scale / size[a]
                count -= 1
            elif small:
                order[kept] = link
                kept += 1
        links = kept
    return count
