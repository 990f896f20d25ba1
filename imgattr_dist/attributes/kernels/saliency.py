"""What stands out in a picture, by the spectral residual (Hou and Zhang 2007)."""

import cv2
import numpy as np
from scipy import fft

from imgattr_dist.attributes.kernels.summaries import blurred
from imgattr_dist.compiled import Plane

# Drawn shapes have exact zeros in their spectra, whose logarithms would swamp the rest.
_FLOOR = 0.01
_FLAT = 1e-5


def spectral_residual(plane: Plane, sigma: float = 3) -> Plane:
    """A map that sums to 1, or is all 0 for a flat plane."""
    if np.ptp(plane) < _FLAT:
        return np.zeros_like(plane)
    spectrum = fft.fft2(plane)
    amplitude = np.abs(spectrum)
    logarithm = np.pad(np.log(amplitude + _FLOOR * amplitude.mean()), 1, mode="wrap")
    usual = np.exp(cv2.blur(logarithm, (3, 3))[1:-1, 1:-1])
    saliency = blurred(np.abs(fft.ifft2(spectrum / usual)) ** 2, sigma)
    return saliency / saliency.sum()
