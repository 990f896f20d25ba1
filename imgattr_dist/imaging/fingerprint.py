"""A perceptual hash, for finding near-duplicates."""

import cv2
import numpy as np

from imgattr_dist.imaging.picture import Picture

# Mirroring left to right flips the sign of the odd horizontal frequencies, which is this mask of bits.
MIRROR_MASK = 0x5555555555555555
_FLAT = 1.0


def perceptual_hash(picture: Picture) -> str | None:
    """The signs of the 8x8 lowest cosine coefficients of brightness, as 16 hex digits.

    None for a picture so plain (one colour, a gradient, stripes) that most signs would be rounding noise.
    """
    small = cv2.resize(cv2.cvtColor(picture.rgb, cv2.COLOR_RGB2GRAY), (32, 32), interpolation=cv2.INTER_AREA)
    coefficients = cv2.dct(small.astype(np.float32))[:8, :8]
    if np.count_nonzero(np.abs(coefficients) > _FLAT) < 24:
        return None
    return np.packbits(coefficients > 0).tobytes().hex()
