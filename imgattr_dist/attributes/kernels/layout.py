"""Where things lie in the frame: symmetry, visual weight, saliency and empty space."""

import cv2
import numpy as np
from numpy.typing import NDArray

from imgattr_dist.attributes.kernels.edges import edge_map, gradient
from imgattr_dist.attributes.kernels.saliency import spectral_residual
from imgattr_dist.attributes.kernels.summaries import ratio
from imgattr_dist.attributes.kernels.thumbnails import SIDE, thumbnail
from imgattr_dist.compiled import Plane
from imgattr_dist.imaging.picture import Picture

_JUST_NOTICEABLE = 2.3  # A distance in Lab.
_SALIENCY_SIDE = 64
_FADE = np.minimum(1, 4 * np.hanning(_SALIENCY_SIDE + 2)[1:-1] ** 0.5).astype(np.float32)
_PLAIN_PATCH = np.ones((11, 11), np.uint8)


def symmetry(picture: Picture) -> dict[str, float]:
    """The correlation of the colours with their mirror image, which does not depend on contrast."""
    lab = thumbnail(picture).lab
    spread = 2 * SIDE**2 * np.sum(cv2.meanStdDev(lab)[1] ** 2)
    return {
        f"symmetry_{name}": 1 - ratio(cv2.norm(lab, cv2.flip(lab, axis), cv2.NORM_L2SQR), spread)
        for name, axis in (("left_right", 1), ("top_bottom", 0))
    }


def balance(picture: Picture) -> dict[str, float]:
    """A pixel's weight is how far its colour is from the background's, taken as the median along the frame."""
    lab = thumbnail(picture).lab
    background = np.median(np.concatenate([lab[0], lab[-1], lab[:, 0], lab[:, -1]]), axis=0)
    distance = np.sqrt(sum((plane - level) ** 2 for plane, level in zip(cv2.split(lab), background, strict=True)))
    weight = np.maximum(distance - _JUST_NOTICEABLE, 0)
    x, y, _ = _centre_and_spread(weight)
    left, right = weight.sum(axis=0).reshape(2, -1).sum(axis=1)
    top, bottom = weight.sum(axis=1).reshape(2, -1).sum(axis=1)
    return {
        "balance_left_right": 1 - ratio(abs(left - right), left + right),
        "balance_top_bottom": 1 - ratio(abs(top - bottom), top + bottom),
        "mass_x": x,
        "mass_y": y,
        "mass_offset": np.hypot(x - 0.5, y - 0.5),
    }


def attention(picture: Picture) -> dict[str, float]:
    """The focal point is the centre of what is at least half as salient as the peak."""
    saliency = saliency_map(picture)
    x, y, _ = _centre_and_spread(np.maximum(saliency - saliency.max() / 2, 0))
    return {
        "saliency_x": x,
        "saliency_y": y,
        "saliency_spread": _centre_and_spread(saliency)[2],
        "saliency_centre_distance": np.hypot(x - 0.5, y - 0.5),
        "saliency_thirds_distance": np.hypot(abs(x - 0.5) - 1 / 6, abs(y - 0.5) - 1 / 6),
    }


def saliency_map(picture: Picture) -> Plane:
    """The Lab planes' spectral residuals, weighted by their variances so that a colourless plane adds no noise."""
    total = np.zeros((_SALIENCY_SIDE, _SALIENCY_SIDE), np.float32)
    for plane in cv2.split(cv2.resize(thumbnail(picture).lab, total.shape, interpolation=cv2.INTER_AREA)):
        # Fading to the frame keeps the transform from seeing an edge where opposite sides meet.
        faded = (plane - np.median(plane)) * _FADE * _FADE[:, None]
        total += faded.var() * spectral_residual(faded)
    return total


def negative_space(picture: Picture) -> float:
    """The share of the frame covered by patches, a twelfth of it across, with no edge and no visible colour step."""
    steps = np.sqrt(sum(dx * dx + dy * dy for dx, dy in map(gradient, cv2.split(thumbnail(picture).lab))))
    # Fine texture averages out in the thumbnail, but still has edges at full size.
    edges = cv2.resize(cv2.dilate(edge_map(picture), np.ones((3, 3), np.uint8)), (SIDE, SIDE))
    plain = ((steps < _JUST_NOTICEABLE) & (edges == 0)).astype(np.uint8)
    return float(cv2.morphologyEx(plain, cv2.MORPH_OPEN, _PLAIN_PATCH).mean())


def _centre_and_spread(weight: NDArray) -> tuple[float, float, float]:
    """The centre of a square map and the root mean square distance from it, in sides. No weight counts as even."""
    moments = cv2.moments(weight if weight.any() else np.ones_like(weight))
    side, total = len(weight), moments["m00"]
    spread = (max(moments["mu20"] + moments["mu02"], 0) / total) ** 0.5
    return (moments["m10"] / total + 0.5) / side, (moments["m01"] / total + 0.5) / side, spread / side
