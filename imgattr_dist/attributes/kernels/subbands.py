"""Subband entropy (Rosenholtz, Li and Nakano 2007): how costly a picture's steerable pyramid would be to code."""

from collections.abc import Iterator
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from imgattr_dist.attributes.kernels.summaries import entropy, histogram
from imgattr_dist.compiled import Plane

_SCALES, _ANGLES = 3, 4
_CHROMA_WEIGHT = 1 / 16
_MARGIN, _SIZE_STEP = 8, 32
# In Lab / 100: a plane or a band with a smaller range holds only rounding error.
_FLAT_PLANE, _FLAT_BAND = 0.005, 1e-5


def subband_entropy(lab: list[Plane]) -> float:
    """In nats. The chroma planes carry a ninth of the weight, and are taken at half size."""
    chroma = sum(_plane_entropy(cv2.pyrDown(plane)) for plane in lab[1:])
    return (_plane_entropy(lab[0]) + _CHROMA_WEIGHT * chroma) / (1 + 2 * _CHROMA_WEIGHT)


def steerable_bands(plane: Plane) -> Iterator[Plane]:
    """The high-pass rest, four angles at each of three scales, and the low-pass rest.

    The mirrored margin keeps opposite sides from meeting in an edge; its few sizes let pictures share filters.
    """
    below, right = (_MARGIN + -(side + 2 * _MARGIN) % _SIZE_STEP for side in plane.shape)
    padded = cv2.copyMakeBorder(plane, _MARGIN, below, _MARGIN, right, cv2.BORDER_REFLECT)
    spectrum = fft.rfft2(padded, norm="forward")

    def band(gains: NDArray | int, scale: int) -> Plane:
        rows, columns = (slice(_MARGIN >> scale, (_MARGIN >> scale) + max(1, side >> scale)) for side in plane.shape)
        return fft.irfft2(spectrum * gains, norm="forward", overwrite_x=True)[rows, columns]

    for scale in range(_SCALES):
        high, oriented, low = _filters(*spectrum.shape)
        if scale == 0:
            yield band(high, scale)
            spectrum *= np.sqrt(1 - high**2)
        yield from (band(gains, scale) for gains in oriented)
        quarter = len(spectrum) // 4
        kept = np.r_[:quarter, -quarter:0], slice(spectrum.shape[1] // 2 + 1)
        spectrum = spectrum[kept] * low[kept]
    yield band(1, _SCALES)


def _plane_entropy(plane: Plane) -> float:
    if np.ptp(plane) < _FLAT_PLANE:
        return 0.0
    return float(np.mean([_band_entropy(band) for band in steerable_bands(plane)]))


def _band_entropy(band: Plane) -> float:
    low, high = cv2.minMaxLoc(band)[:2]
    return entropy(histogram(band, round(band.size**0.5), low, high)) if high - low > _FLAT_BAND else 0.0


@lru_cache(maxsize=24)
def _filters(rows: int, columns: int) -> tuple[Plane, NDArray[np.complex64], Plane]:
    """Gains for a half spectrum of this shape: raised cosines of one octave, and cubed cosines of the angle."""
    down = fft.fftfreq(rows, 0.5).astype(np.float32)[:, None]
    across = np.linspace(0, 1, columns, dtype=np.float32)
    radius = np.maximum(np.sqrt(down**2 + across**2), 1e-6)
    high, band = (np.sin(np.pi / 2 * np.clip(np.log2(radius) + octaves, 0, 1)) for octaves in (1, 2))
    angles = np.arange(_ANGLES, dtype=np.float32)[:, None, None] * np.pi / _ANGLES
    cosines = (across * np.cos(angles) + down * np.sin(angles)) / radius
    return high, 1j * (band * cosines * cosines * cosines), np.sqrt(1 - band**2)
