"""Hue, saturation and value, and the name of each pixel's colour."""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from imgattr_dist.attributes.kernels.summaries import counts
from imgattr_dist.compiled import Bytes, Plane, compiled
from imgattr_dist.imaging.picture import Picture, shared_view

COLOUR_NAMES = ("black", "white", "grey", "pink", "brown", "red", "orange", "yellow", "green", "blue", "purple")
BLACK, WHITE, GREY, PINK, BROWN, RED, ORANGE, YELLOW, GREEN, BLUE, PURPLE = map(np.uint8, range(len(COLOUR_NAMES)))
CHANNEL_NAMES = {"h": "hue", "s": "saturation", "v": "brightness"}


class Hsv(NamedTuple):
    """Each in 0..1, and each the nearest float to its exact fraction. A grey pixel has hue 0."""

    hue: Plane
    saturation: Plane
    value: Plane


@shared_view
def hsv(picture: Picture) -> Hsv:
    planes = Hsv(*np.empty((3, *picture.rgb.shape[:2]), np.float32))
    red, green, blue = map(np.ravel, picture.planes)
    _convert(red, green, blue, *map(np.ravel, planes))
    return planes


@shared_view
def colour_shares(picture: Picture) -> NDArray[np.float64]:
    """The share of pixels with each of `COLOUR_NAMES`."""
    names = np.empty(picture.rgb.shape[:2], np.uint8)
    hue, saturation, value = map(np.ravel, hsv(picture))
    _name_colours(hue, saturation, value, names.ravel())
    return counts(names, len(COLOUR_NAMES)) / names.size


def mean_direction(hue_counts: NDArray[np.float64]) -> complex:
    """The mean of the hues as unit vectors, from a histogram that goes once round the circle."""
    angles = np.linspace(0, 2 * np.pi, len(hue_counts), endpoint=False)
    return complex(hue_counts @ np.cos(angles), hue_counts @ np.sin(angles)) / hue_counts.sum()


@compiled
def _convert(red: Bytes, green: Bytes, blue: Bytes, hue: Plane, saturation: Plane, value: Plane) -> None:
    for i in range(red.size):
        r, g, b = f32(red[i]), f32(green[i]), f32(blue[i])
        top, bottom = (r, g) if r > g else (g, r)
        top = b if b > top else top
        span = top - (b if b < bottom else bottom)
        if r == top:
            sixths = g - b + (f32(6) * span if g < b else f32(0))
        elif g == top:
            sixths = b - r + f32(2) * span
        else:
            sixths = r - g + f32(4) * span
        hue[i] = sixths / (f32(6) * span if span > 0 else f32(1))
        saturation[i] = span / (top if top > 0 else f32(1))
        value[i] = top / f32(255)


@compiled
def _name_colours(hue: Plane, saturation: Plane, value: Plane, names: Bytes) -> None:
    # Later rules override earlier ones. Selecting rather than branching lets the loop run eight pixels at a time.
    for i in range(hue.size):
        h, s, v = hue[i], saturation[i], value[i]
        faint = s * v < f32(0.1)
        name = PINK if (h >= f32(310 / 360)) & (v >= f32(0.65)) else PURPLE
        name = BLUE if h < f32(255 / 360) else name
        name = GREEN if h < f32(170 / 360) else name
        name = BROWN if h < f32(55 / 360) else name
        name = YELLOW if (h < f32(70 / 360)) & (v >= f32(0.6)) else name
        warm = BROWN if (v < f32(0.7)) | (s < f32(0.4)) else ORANGE
        name = warm if h < f32(45 / 360) else name
        reddish = BROWN if (v < f32(0.6)) & (s < f32(0.6)) else RED
        reddish = PINK if (s < f32(0.5)) & (v > f32(0.6)) else reddish
        name = reddish if (h < f32(15 / 360)) | (h >= f32(345 / 360)) else name
        dull = WHITE if v > f32(0.85) else GREY
        name = dull if (s < f32(0.12)) | faint else name
        names[i] = BLACK if (v < f32(0.15)) | ((v < f32(0.25)) & faint) else name
