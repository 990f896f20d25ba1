"""Bicubic shrinking that gives Pillow's very bytes, in under a third of its time for a camera's JPEG."""

from functools import lru_cache
from itertools import count

import cv2
import numpy as np
from PIL import Image

from imgattr_dist.compiled import Bytes, Integers, compiled

# An image is brought to at least this many times its final size by cheaper means, and only then filtered.
SHRINK_GAP = 2

_WEIGHT_BITS = 22
_LEAST_SIDE = 256
# Loading the compiled loop takes as long as it saves on this many photos.
_LEFT_TO_PILLOW = 30
_photos_seen = count()


def shrunk(image: Image.Image, size: tuple[int, int], extent: tuple[float, float]) -> Image.Image:
    """`extent` is the picture's width and height within `image`, whose last pixels it may cover only in part."""
    if not _is_like_a_photo(image, size, extent) or next(_photos_seen) < _LEFT_TO_PILLOW:
        return image.resize(size, Image.Resampling.BICUBIC, box=(0, 0, *extent), reducing_gap=SHRINK_GAP)
    pixels = np.asarray(image)
    for length, new_length in zip(extent, size, strict=True):
        pixels = _with_fewer_rows(cv2.transpose(pixels), length, new_length)
    return Image.fromarray(pixels)


def _is_like_a_photo(image: Image.Image, size: tuple[int, int], extent: tuple[float, float]) -> bool:
    """Pillow takes other steps for an image that is very large or very tall."""
    scales = np.divide(extent, size)
    columns_lost, rows_lost = np.subtract(image.size, size)
    is_usual_size = min(image.size) >= _LEAST_SIDE and 1 < scales.min() <= scales.max() < 2 * SHRINK_GAP
    return image.mode == "RGB" and is_usual_size and rows_lost < 1.9 * columns_lost


def _with_fewer_rows(pixels: Bytes, extent: float, rows: int) -> Bytes:
    """Whole rows are weighted at once, which the processor does many values at a time."""
    flat = pixels.reshape(len(pixels), -1)
    result = np.empty((rows, flat.shape[1]), np.uint8)
    _weigh_rows(flat, *_taps(len(pixels), extent, rows), np.empty(flat.shape[1], np.int32), result)
    return result.reshape(rows, -1, 3)


@lru_cache(maxsize=64)
def _taps(old_rows: int, extent: float, rows: int) -> tuple[Integers, Integers]:
    """For each new row, the old rows that it is made of, in fours, and their weights as fixed-point numbers."""
    scale = extent / rows
    centres = (np.arange(rows)[:, None] + 0.5) * scale
    first, end = ((centres + reach * scale + 0.5).astype(int).clip(0, old_rows) for reach in (-2, 2))
    sources = first + np.arange(4 * np.ceil((end - first).max() / 4), dtype=int)
    # Keys' cubic with a = -0.5. Pillow's order of operations is kept, so that the rounding is its own.
    x = np.abs((sources - centres + 0.5) * (1 / scale))
    weights = np.select([x < 1, x < 2], [(1.5 * x - 2.5) * x * x + 1, (((x - 5) * x + 8) * x - 4) * -0.5])
    weights *= sources < end
    weights /= weights.cumsum(axis=1)[:, -1:]
    fixed = weights * 2**_WEIGHT_BITS + np.copysign(0.5, weights)
    return sources.clip(max=old_rows - 1).astype(np.int32), fixed.astype(np.int32)


@compiled
def _weigh_rows(old: Bytes, sources: Integers, weights: Integers, sums: Integers, new: Bytes) -> None:
    for row in range(len(new)):
        sums[:] = 1 << (_WEIGHT_BITS - 1)
        at, by, result = sources[row], weights[row], new[row]
        for tap in range(0, len(at), 4):
            a, b, c, d = old[at[tap]], old[at[tap + 1]], old[at[tap + 2]], old[at[tap + 3]]
            of_a, of_b, of_c, of_d = by[tap], by[tap + 1], by[tap + 2], by[tap + 3]
            for i in range(len(sums)):
                sums[i] += a[i] * of_a + b[i] * of_b + c[i] * of_c + d[i] * of_d
        for i in range(len(sums)):
            result[i] = min(max(sums[i] >> _WEIGHT_BITS, 0), 255)
