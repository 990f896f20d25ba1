"""Local binary patterns (Ojala, Pietikäinen and Mäenpää 2002): which of a pixel's 8 neighbours are as bright as it."""

import cv2
import numpy as np

from imgattr_dist.compiled import Bytes, compiled
from imgattr_dist.imaging.picture import Picture, shared_view

# The bins of scikit-image's `nri_uniform`: no neighbour, each arc of 1 to 7 in its 8 turns, all 8, and the rest.
PATTERNS = 59
ALL_BRIGHT, IRREGULAR = 57, 58

# The bilinear weights, in 1 / 2**16, of the two sides and of the corner for a point one pixel away diagonally.
_SIDE, _CORNER = np.int32(13573), np.int32(32768)


def arc_bins(length: int) -> range:
    """The bins of the patterns whose bright neighbours form one arc of this length, 1 to 7."""
    return range(8 * length - 7, 8 * length + 1)


def _bins_of_codes() -> Bytes:
    bins = np.full(256, IRREGULAR, np.uint8)
    bins[0], bins[255] = 0, ALL_BRIGHT
    for length in range(1, 8):
        arc = (1 << length) - 1
        for turn, number in enumerate(arc_bins(length)):
            bins[(arc >> turn | arc << 8 - turn) & 255] = number
    return bins


_BINS = _bins_of_codes()


@shared_view
def patterns(picture: Picture) -> Bytes:
    """Each pixel's bin. Pixels on the frame take themselves for the neighbours outside it."""
    codes = np.empty_like(picture.grey_bytes)
    _encode(cv2.copyMakeBorder(picture.grey_bytes, 1, 1, 1, 1, cv2.BORDER_REPLICATE), codes)
    return cv2.LUT(codes, _BINS)


@compiled
def _encode(padded: Bytes, codes: Bytes) -> None:
    def diagonal(side: int, other_side: int, corner: int) -> np.bool_:
        return np.int32(_SIDE * (side + other_side) + _CORNER * corner) >= 0

    for y in range(codes.shape[0]):
        above, level, below = padded[y], padded[y + 1], padded[y + 2]
        for x in range(codes.shape[1]):
            centre = np.int32(level[x + 1])
            east, north = level[x + 2] - centre, above[x + 1] - centre
            west, south = level[x] - centre, below[x + 1] - centre
            codes[y, x] = (
                (east >= 0)
                | diagonal(north, east, above[x + 2] - centre) << 1
                | (north >= 0) << 2
                | diagonal(north, west, above[x] - centre) << 3
                | (west >= 0) << 4
                | diagonal(south, west, below[x] - centre) << 5
                | (south >= 0) << 6
                | diagonal(south, east, below[x + 2] - centre) << 7
            )
