"""Felzenszwalb and Huttenlocher's graph segmentation, reduced to counting the segments."""

import cv2
import numpy as np
from numpy.typing import NDArray

from imgattr_dist.compiled import Bytes, Integers, Plane, compiled

_MOST_PIXELS = 17_000
# Stride -> the scale and the smallest segment that give about the count of 200 and 50 on all the pixels.
_SETTINGS = {1: (200, 50), 2: (190, 12), 3: (150, 6), 4: (145, 3)}
# Colour distances are sorted as 16-bit steps. Black is 442 levels from white.
_STEPS_PER_LEVEL = 128
_NO_LINK = 2**16 - 1


def region_count(rgb: Bytes) -> int:
    """The segments of the blurred picture (sigma 0.8), found on every first to fourth row and column."""
    stride = min(int(np.ceil((rgb.size / 3 / _MOST_PIXELS) ** 0.5)), max(_SETTINGS))
    # Rounding the blur to bytes is faster, but would swamp the differences between near neighbours.
    smooth = cv2.GaussianBlur(rgb if stride > 2 else rgb.astype(np.float32), (5, 5), 0.8, borderType=cv2.BORDER_REFLECT)
    return segment_count(smooth[::stride, ::stride], *_SETTINGS[stride])


def segment_count(rgb: Plane | Bytes, scale: float, min_size: int) -> int:
    """How many segments RGB in 0..255 falls into, with each pixel linked to its eight neighbours."""
    rows, columns = rgb.shape[:2]
    steps = np.full((rows, columns, 4), _NO_LINK, np.uint16)
    _weigh_links(np.ascontiguousarray(rgb, np.float32), steps)
    links = np.argsort(steps.ravel(), kind="stable")[: np.count_nonzero(steps != _NO_LINK)]
    offsets = np.array([1, columns, columns + 1, columns - 1], np.int32)
    parent, size = np.arange(rows * columns, dtype=np.uint32), np.ones(rows * columns, np.int32)
    limit = np.full(rows * columns, scale * _STEPS_PER_LEVEL, np.float32)
    return _merge(steps.ravel(), links.astype(np.uint32), offsets, parent, size, limit, min_size)


@compiled
def _weigh_links(rgb: Plane, steps: NDArray[np.uint16]) -> None:
    """The colour distances from each pixel to those right, below, below right and below left of it."""
    rows, columns, _ = rgb.shape
    for link in range(4):
        down, right, left = int(link > 0), int(link % 2 == 0), int(link == 3)
        for y in range(rows - down):
            for x in range(columns - right - left):
                here, there = np.uint32(x + left), np.uint32(x + right)
                square = np.float32(0)
                for channel in range(3):
                    gap = rgb[y, here, channel] - rgb[y + down, there, channel]
                    square += gap * gap
                steps[y, here, link] = np.int32(np.sqrt(square) * np.float32(_STEPS_PER_LEVEL))


@compiled
def _merge(
    steps: NDArray[np.uint16],
    links: NDArray[np.uint32],
    offsets: Integers,
    parent: NDArray[np.uint32],
    size: Integers,
    limit: Plane,
    min_size: int,
) -> int:
    """Join across each link that is under both segments' limits, then across those left that touch a small segment."""

    def root(pixel: np.uint32) -> np.uint32:
        top = parent[parent[pixel]]
        while parent[top] != top:
            top = parent[top]
        parent[pixel] = top
        return top

    count, scale, waiting = parent.size, limit[0], links.size
    for sweep in range(2):
        queued, waiting = waiting, 0
        for k in range(queued):
            link = links[k]
            a, b = root(np.uint32(link >> 2)), root(np.uint32((link >> 2) + offsets[link & 3]))
            if a == b:
                continue
            step, small = np.float32(steps[link]), min(size[a], size[b]) < min_size
            joins = small if sweep else step < min(limit[a], limit[b])
            if joins:
                large, other = (a, b) if size[a] >= size[b] else (b, a)
                parent[other] = large
                size[large] += size[other]
                limit[large] = step + scale / np.float32(size[large])
                count -= 1
            else:
                links[np.uint32(waiting)] = link
                waiting += small
    return count
