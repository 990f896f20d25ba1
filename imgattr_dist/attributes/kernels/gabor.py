"""Banks of oriented band-pass filters, applied in the Fourier domain."""

from collections.abc import Iterable
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft, sparse

from imgattr_dist.compiled import Plane

SIDE = 256
FREQUENCIES = tuple(0.3 / 1.85**scale for scale in range(4))  # Cycles a pixel.
ANGLES = tuple(step * np.pi / 8 for step in range(8))

_NEGLIGIBLE = 0.02
_ONE_OCTAVE = 3 / np.pi * np.sqrt(np.log(2) / 2)  # A Gabor filter's sigma times its frequency.
_STRIDE = 8


class FilterBank:
    """Filters whose circular responses are wanted only at every `stride`-th pixel.

    Sampling a response folds its spectrum onto a smaller square, and most of a band-pass filter is near 0. So one
    sparse product and small inverse transforms do the work of a full transform for each filter.
    """

    def __init__(self, filters: Iterable[tuple[float, NDArray]], side: int, stride: int) -> None:
        """Each filter is its centre frequency and its gains, laid out as the FFT's result."""
        self._side = small = side // stride
        frequency = np.maximum(np.hypot.outer(fft.fftfreq(side), fft.fftfreq(side)), 0.1 / side)
        blocks = []
        for centre, gains in filters:
            # Pictures' amplitudes fall as 1 / frequency, so a small gain matters more at a low one.
            rows, columns = np.nonzero(np.abs(gains) * centre > _NEGLIGIBLE * frequency)
            places = np.array([rows % small * small + columns % small, rows * side + columns], np.int32)
            weights = (gains[rows, columns] / stride**2).astype(np.complex64)
            blocks.append(sparse.csr_array((weights, tuple(places)), shape=(small**2, side**2)))
        self._fold = sparse.vstack(blocks, format="csr")

    def magnitudes(self, plane: Plane) -> Plane:
        """(filters, rows, columns)."""
        folded = self._fold @ fft.fft2(plane).ravel()
        return np.abs(fft.ifft2(folded.reshape(-1, self._side, self._side), overwrite_x=True))


def squared(plane: Plane, side: int = SIDE) -> Plane:
    """The plane stretched to a square as scikit-image does: blurred along a side that shrinks, then interpolated."""
    sigmas = (max((length / side - 1) / 2, 1e-3) for length in plane.shape)
    down, across = (cv2.getGaussianKernel(2 * round(4 * sigma) + 1, sigma) for sigma in sigmas)
    return cv2.resize(cv2.sepFilter2D(plane, -1, across, down), (side, side), interpolation=cv2.INTER_LINEAR)


def gabor_energy(grey: Plane) -> float:
    """The mean response magnitude of 32 Gabor filters of one octave."""
    return float(_gabor_bank().magnitudes(squared(grey)).mean())


@cache
def _gabor_bank() -> FilterBank:
    filters = (
        # Each angle samples other rows and columns, so that together they miss no thin line.
        (frequency, _gabor_gains(frequency, angle, shift=(step, 3 * step % _STRIDE)))
        for frequency in FREQUENCIES
        for step, angle in enumerate(ANGLES)
    )
    return FilterBank(filters, SIDE, _STRIDE)


def _gabor_gains(frequency: float, angle: float, shift: tuple[int, int]) -> NDArray[np.complex128]:
    """The spectrum of scikit-image's kernel, which is separable and cut off at three sigmas."""
    sigma = _ONE_OCTAVE / frequency
    direction = np.sin(angle), np.cos(angle)
    reach = int(np.ceil(3 * sigma * np.abs(direction).max()))
    x = np.arange(-reach, reach + 1)
    lines = np.zeros((2, SIDE), complex)
    for line, part, start in zip(lines, direction, shift, strict=True):
        line[x + start] = np.exp(-0.5 * (x / sigma) ** 2 + 2j * np.pi * frequency * part * x)
    return np.outer(*fft.fft(lines)) / (2 * np.pi * sigma**2)
