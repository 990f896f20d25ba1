"""Feature congestion (Rosenholtz, Li and Nakano 2007): how much colour, contrast and orientation vary locally."""

from itertools import combinations_with_replacement

import cv2
import numpy as np
from numpy.typing import NDArray

from imgattr_dist.attributes.kernels.edges import gradient
from imgattr_dist.attributes.kernels.summaries import blurred
from imgattr_dist.compiled import Plane

_LEVELS = 3
_DIVISORS = (0.2088, 0.0660, 0.0269)
_WINDOW, _ORIENTATION_WINDOW = 3, 14
_CENTRE, _SURROUND = 0.71, 1.14
_COLOUR_FLOOR, _ORIENTATION_FLOOR, _GRADIENT_FLOOR = 1e-4, 1e-3, 0.01


def congestion(lab: list[Plane]) -> float:
    """The mean of three clutter maps, each the largest over a Gaussian pyramid of Lab / 100."""
    levels = []
    for _ in range(_LEVELS):
        levels.append((_colour(lab), _contrast(lab[0]), _orientation(lab[0])))
        lab = [cv2.pyrDown(plane) for plane in lab]
    total = 0.0
    for maps, divisor in zip(zip(*levels, strict=True), _DIVISORS, strict=True):
        total += np.max([cv2.resize(level, maps[0].shape[::-1]) for level in maps], axis=0).mean() / divisor
    return float(total)


def _colour(lab: list[Plane]) -> NDArray:
    ll, la, lb, aa, ab, bb = _local_covariance(lab, _WINDOW, _COLOUR_FLOOR)
    determinant = ll * (aa * bb - ab * ab) - la * (la * bb - ab * lb) + lb * (la * ab - aa * lb)
    return np.maximum(determinant, _COLOUR_FLOOR**3).astype(np.float32) ** (1 / 6)


def _contrast(lightness: Plane) -> NDArray:
    contrast = cv2.absdiff(blurred(lightness, _CENTRE), blurred(lightness, _SURROUND))
    (variance,) = _local_covariance([contrast], _WINDOW, 0)
    return np.sqrt(np.maximum(variance, 0))


def _orientation(lightness: Plane) -> NDArray:
    dx, dy = gradient(lightness)
    energy = dx * dx + dy * dy + _GRADIENT_FLOOR
    doubled_angle = [(dx * dx - dy * dy) / energy, 2 * dx * dy / energy]
    uu, uv, vv = _local_covariance(doubled_angle, _ORIENTATION_WINDOW, _ORIENTATION_FLOOR)
    return (uu * vv - uv * uv) ** 0.25


def _local_covariance(planes: list[Plane], sigma: float, floor: float) -> list[NDArray[np.float64]]:
    """The upper triangle, row by row, with `floor` added to the diagonal."""
    means = [_local_mean(plane, sigma) for plane in planes]
    return [
        _local_mean(planes[i] * planes[j], sigma) - means[i] * means[j] + floor * (i == j)
        for i, j in combinations_with_replacement(range(len(planes)), 2)
    ]


def _local_mean(plane: Plane, sigma: float) -> NDArray[np.float64]:
    """A Gaussian mean, on a grid as coarse as its smoothness allows. Each halving blurs by sigma 1."""
    while sigma > 2:
        plane, sigma = cv2.pyrDown(plane), (sigma**2 - 1) ** 0.5 / 2
    return blurred(plane, sigma).astype(np.float64)
