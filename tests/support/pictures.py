"""Made pictures, and the values that a family gives for one."""

from functools import cache

import cv2
import numpy as np
from skimage import data

from imgattr_dist.attributes.registry import build_families
from imgattr_dist.imaging.picture import Picture

MODEL_FREE = (
    "colour",
    "shape",
    "texture",
    "composition",
    "quality",
    "compression",
    "gist",
    "elements",
    "principles",
    "grid",
    "style",
)


def picture(pixels):
    """From grey or RGB levels of any numeric type."""
    pixels = np.rint(np.clip(pixels, 0, 255)).astype(np.uint8)
    return Picture.of(pixels if pixels.ndim == 3 else np.dstack([pixels] * 3))


def values(family, pixels, **settings):
    (built,) = build_families([family], {family: settings})
    return {name: float(column[0]) for name, column in built.measure([picture(pixels)]).items()}


@cache
def photo(name="chelsea", size=(241, 160)):
    return cv2.resize(getattr(data, name)(), size, interpolation=cv2.INTER_AREA)


def speckle(shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def disc(x, y, radius=0.08, colour=(200, 30, 30), side=256):
    """A disc on white, placed by fractions of the side."""
    pixels = np.full((side, side, 3), 255, np.uint8)
    return cv2.circle(pixels, (round(x * side), round(y * side)), round(radius * side), colour, -1, cv2.LINE_AA)


def stripes(period, degrees=0, side=256):
    """A wave that runs to the right at 0 degrees, and downward at 90."""
    down, across = np.indices((side, side))
    phase = across * np.cos(np.radians(degrees)) + down * np.sin(np.radians(degrees))
    return 128 + 100 * np.sin(2 * np.pi * phase / period)
