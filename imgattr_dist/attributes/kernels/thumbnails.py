"""Square versions of a picture, for attributes of layout that do not depend on its shape."""

import cv2

from imgattr_dist.compiled import Bytes
from imgattr_dist.imaging.picture import Picture, shared_view

SIDE = 128


def stretched(pixels: Bytes, side: int) -> Bytes:
    """Pixels on a square: averaged when both sides shrink, else interpolated."""
    shrinks = min(pixels.shape[:2]) >= side
    return cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


@shared_view
def thumbnail(picture: Picture) -> Picture:
    """The picture on a square of `SIDE`, by way of twice that: exact halving is OpenCV's fast path."""
    doubled = cv2.resize(picture.rgb, (2 * SIDE, 2 * SIDE), interpolation=cv2.INTER_LINEAR)
    return Picture.of(stretched(doubled, SIDE))
