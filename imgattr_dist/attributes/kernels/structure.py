"""How detail is spread over sizes and directions, and how sharp and noisy it is."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from imgattr_dist.attributes.kernels.edges import magnitude, sobel
from imgattr_dist.attributes.kernels.summaries import entropy, line_fit, mean_gaps, ratio, shares
from imgattr_dist.compiled import Plane

SMALLEST_SPECTRUM = 32

_SPECTRUM_SIDE = 512
_BANDS = 12
_ORIENTATIONS, _CELLS = 16, 8
_FAINT = 1 / 255
_REBLUR = 5
_CURVATURE = np.array([1, -2, 1], np.float32)


def fourier_slope(grey: Plane) -> float:
    """The slope of log power on log frequency, from 1/64 to 1/4 cycles a pixel. NaN for a flat or tiny plane."""
    if min(grey.shape) < SMALLEST_SPECTRUM or grey.min() == grey.max():
        return np.nan
    windowed = (grey - np.float32(cv2.mean(grey)[0])) * cv2.createHanningWindow(grey.shape[::-1], cv2.CV_32F)
    across = fft.rfft(windowed, _SPECTRUM_SIDE, axis=1)[:, : _SPECTRUM_SIDE // 4]
    spectrum = fft.fft(across, _SPECTRUM_SIDE, axis=0).ravel()
    places, bands, log_frequency = _frequency_bands()
    power = np.bincount(bands, np.abs(spectrum[places]) ** 2) / np.bincount(bands)
    return line_fit(log_frequency, np.log(power + 1e-20))[0]


def orientations(grey: Plane) -> dict[str, float]:
    """From histograms of gradient strength by direction, in each cell of an 8x8 grid at half size."""
    dx, dy = sobel(cv2.pyrDown(grey), scale=1 / 8)
    strength, angle = magnitude(dx, dy), np.arctan2(dy, dx)
    # Bins are centred on the axes, where so many edges lie.
    bins = np.rint(angle * np.float32(_ORIENTATIONS / np.pi)).astype(np.int32) & (_ORIENTATIONS - 1)
    rows, columns = (np.arange(side, dtype=np.int32) * _CELLS // side for side in bins.shape)
    bins += (rows[:, None] * _CELLS + columns) * _ORIENTATIONS
    strength *= strength >= _FAINT
    cells = np.bincount(bins.ravel(), strength.ravel(), _CELLS**2 * _ORIENTATIONS).reshape(-1, _ORIENTATIONS)
    whole = shares(cells.sum(axis=0))
    overlaps = np.minimum(cells / np.maximum(cells.sum(axis=1, keepdims=True), _FAINT), whole).sum(axis=1)
    return {"orientation_entropy": entropy(whole) / np.log(_ORIENTATIONS), "self_similarity": overlaps.mean()}


def sharpness(grey: Plane) -> float:
    """The share of the gradient's size that a further 5-pixel blur would take away: little, if it is blurred already.

    After Crete et al. (2007). A box blur's difference of neighbours is the difference 5 pixels apart, over 5.
    """
    now, reblurred = (sum(mean_gaps(grey, lag, cv2.NORM_L2SQR)) ** 0.5 / lag for lag in (1, _REBLUR))
    return max(0, ratio(now - reblurred, now))


def noise(grey: Plane) -> float:
    """The deviation, in 8-bit levels, of white noise that would give the same median response to Immerkær's mask.

    The mask cancels straight edges and ramps, and the median ignores corners.
    """
    responses = np.abs(cv2.sepFilter2D(grey, -1, _CURVATURE, _CURVATURE)[::3, ::3])
    return round(float(np.median(responses)) * 255 / (6 * 0.6745), 4)


@cache
def _frequency_bands() -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
    """The places in the spectrum that count, the third of an octave that each lies in, and those bands' centres."""
    frequencies = fft.fftfreq(_SPECTRUM_SIDE)
    radius = np.hypot.outer(frequencies, frequencies[: _SPECTRUM_SIDE // 4]).ravel()
    places = np.flatnonzero((radius >= 1 / 64) & (radius < 1 / 4))
    bands = (np.log2(radius[places] * 64) * _BANDS / 4).astype(np.intp)
    return places, bands, np.bincount(bands, np.log(radius[places])) / np.bincount(bands)
