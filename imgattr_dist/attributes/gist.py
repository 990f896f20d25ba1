"""The GIST descriptor (Oliva and Torralba 2001): texture of 4 sizes and 8 directions on a 4x4 grid."""

from functools import cache
from itertools import product

import numpy as np
from scipy import fft

from imgattr_dist.attributes.family import Column, Family, each_picture
from imgattr_dist.attributes.kernels.gabor import ANGLES, FREQUENCIES, SIDE, FilterBank, squared
from imgattr_dist.attributes.kernels.summaries import cell_means
from imgattr_dist.compiled import Plane
from imgattr_dist.imaging.picture import Picture

_CELLS, _MARGIN, _STRIDE = 4, 32, 2
_SIZES = ("very fine", "fine", "mid-scale", "coarse")
# Stripes run across their filter's direction.
_STRIPES = (
    "vertical",
    "steeply rising",
    "diagonally rising",
    "gently rising",
    "horizontal",
    "gently falling",
    "diagonally falling",
    "steeply falling",
)

COLUMNS = tuple(
    Column(
        f"gist_s{scale}_a{angle}_r{row}_c{column}",
        f"{_SIZES[scale]} {_STRIPES[angle]} texture in row {row + 1}, column {column + 1}",
        f"The strength of {_STRIPES[angle]} stripes with a period of about {1 / FREQUENCIES[scale]:.0f}/{SIDE} of the "
        f"frame, in row {row + 1}, column {column + 1} of a 4x4 grid; 0 for a flat image.",
        "0 or more",
    )
    for scale, angle, row, column in product(range(len(FREQUENCIES)), range(len(ANGLES)), range(_CELLS), range(_CELLS))
)


def family() -> Family:
    description = "The scene's gist: texture of 4 sizes and 8 directions in each cell of a 4x4 grid."
    return Family("gist", "1", description, COLUMNS, each_picture(measure), cost_ms=10, memory_mb=30)


def measure(picture: Picture) -> dict[str, float]:
    responses = _bank().magnitudes(np.pad(_whitened(squared(picture.grey)), _MARGIN, mode="symmetric"))
    inside = slice(_MARGIN // _STRIDE, -_MARGIN // _STRIDE)
    means = cell_means(responses[:, inside, inside], _CELLS)
    return {column.name: mean for column, mean in zip(COLUMNS, means.ravel().tolist(), strict=True)}


def _whitened(grey: Plane) -> Plane:
    """Log brightness, less its broad changes, over its local contrast."""
    rows, columns = (np.exp2(-((cycles * SIDE / 4) ** 2)) for cycles in (fft.fftfreq(SIDE), fft.rfftfreq(SIDE)))
    gains = np.outer(rows, columns).astype(np.float32)

    def low_pass(plane: Plane) -> Plane:
        return fft.irfft2(fft.rfft2(plane) * gains)

    detail = np.log1p(255 * grey)
    detail -= low_pass(detail)
    detail /= 0.2 + np.sqrt(np.abs(low_pass(detail**2)))
    return detail


@cache
def _bank() -> FilterBank:
    side = SIDE + 2 * _MARGIN
    down, across = np.meshgrid(fft.fftfreq(side), fft.fftfreq(side), indexing="ij")
    radius, direction = np.hypot(down, across), np.arctan2(down, across)
    rings = [np.exp(-3.5 * (radius / centre - 1) ** 2) for centre in FREQUENCIES]
    wedges = [np.exp(-2 * np.pi * ((direction - angle + np.pi) % (2 * np.pi) - np.pi) ** 2) for angle in ANGLES]
    filters = ((centre, ring * wedge) for centre, ring in zip(FREQUENCIES, rings, strict=True) for wedge in wedges)
    return FilterBank(filters, side, _STRIDE)
