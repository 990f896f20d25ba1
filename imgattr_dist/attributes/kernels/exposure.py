"""Tones that are used, tones that are lost, and the plain areas that a backdrop or a drawing has."""

import cv2
import numpy as np
from numpy.typing import NDArray

from imgattr_dist.compiled import Bytes
from imgattr_dist.imaging.picture import Picture

_BLACK, _PALE, _WHITE, _CLIPPED = 12, 170, 245, 250
_CELL = 16
# With this share of its outline in one colour, an image is taken to stand on a backdrop.
ON_BACKDROP = 0.6


def levels_at(plane: Bytes, *shares: float) -> NDArray[np.floating]:
    """The levels, 0 to 1, that these shares of the pixels do not exceed."""
    counts = cv2.calcHist([plane], [0], None, [256], [0, 256]).ravel().cumsum()
    return np.searchsorted(counts, np.multiply(shares, counts[-1])) / 255


def local_range(grey: Bytes, side: int) -> Bytes:
    """The brightest less the darkest level in the square of this `side` around each pixel."""
    return cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8))


def shading(ranges: Bytes) -> float:
    """The share of gently changing pixels, away from the edges, around which JPEG leaves ripples."""
    near_edge = cv2.dilate(ranges, np.ones((13, 13), np.uint8)) > 30
    return share_of((ranges > 3) & ~near_edge)


def one_ink(grey: Bytes, of_backdrop: Bytes) -> float:
    """The largest share of the subject that lies within 7 grey levels."""
    counts = cv2.calcHist([grey], [0], cv2.bitwise_not(of_backdrop), [256], [0, 256]).ravel()
    return float(np.convolve(counts, np.ones(7)).max() / max(1, counts.sum()))


def white_outline(picture: Picture) -> float:
    """The share of the outermost pixels that are white in all three channels."""
    return float(np.mean(_outline(picture.rgb).min(1) >= _WHITE))


def _outline(pixels: Bytes) -> Bytes:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def backdrop(picture: Picture, tonal_range: float) -> tuple[Bytes, float]:
    """The pixels that have the outline's usual colour, and their share of the outline."""
    colour = np.median(_outline(picture.rgb), axis=0)
    margin = max(3, 10 * tonal_range)
    alike = cv2.inRange(picture.rgb, colour - margin, colour + margin)
    return alike, float(np.mean(_outline(alike) > 0))


def burnt_out(picture: Picture, brightest: Bytes, of_backdrop: Bytes, outline: float) -> float:
    """The share of the image that too much light has clipped, less what a backdrop, a sky or a drawing explains.

    `of_backdrop` and `outline` are what `backdrop` gives.
    """
    grey = picture.grey_bytes
    red, green, blue = picture.planes
    clipped = (brightest >= _CLIPPED) & (grey >= _PALE)
    if not clipped.any():
        return 0.0
    flat = local_range(grey, 3) <= 1
    if _share_among(flat & (grey > _BLACK), ~clipped) > 0.2:
        return 0.0
    # One clipped channel counts half, as a blue sky or a red flower has that.
    middle = cv2.max(cv2.min(red, green), cv2.min(cv2.max(red, green), blue))
    twice_clipped = clipped & (middle >= _CLIPPED)
    amount = (share_of(clipped) + share_of(twice_clipped)) / 2
    # Burning eats into everything, where a white sky ends at the skyline.
    cells = [max(1, side // _CELL) for side in grey.shape[::-1]]
    by_cell = cv2.resize(clipped.astype(np.float32), cells, interpolation=cv2.INTER_AREA)
    burnt = min(amount, _share_among(by_cell > 0.05, by_cell < 0.95))
    if outline < 0.5 or np.median(_outline(grey)) < _PALE:
        return burnt
    # A white or pastel backdrop proves nothing, so the subject must be clipped, and by more than skin's red.
    of_subject = _share_among(twice_clipped & ~flat, of_backdrop == 0)
    return min(burnt, of_subject * (8 if outline < 0.9 else 2.5))


def share_of(chosen: NDArray[np.bool_]) -> float:
    return int(np.count_nonzero(chosen)) / chosen.size


def _share_among(chosen: NDArray[np.bool_], among: NDArray[np.bool_]) -> float:
    return int(np.count_nonzero(chosen & among)) / max(1, int(np.count_nonzero(among)))
