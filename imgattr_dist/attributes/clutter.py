"""Clutter, and the cues that tell photographs from graphics. The `content` family includes these columns."""

import cv2
import numpy as np
from numpy.typing import NDArray

from imgattr_dist.attributes.family import Column
from imgattr_dist.attributes.kernels.congestion import congestion
from imgattr_dist.attributes.kernels.edges import difference, gradient, magnitude
from imgattr_dist.attributes.kernels.subbands import subband_entropy
from imgattr_dist.attributes.kernels.summaries import entropy, line_fit, mean_gaps
from imgattr_dist.compiled import Bytes, Plane
from imgattr_dist.imaging.picture import Picture

_HALF_SATURATION = 0.25
_STRONGEST_PATCHES = 0.2
_LAGS = (1, 2, 4, 8)

COLUMNS = (
    Column(
        "congestion",
        "visual clutter",
        "How much colour, contrast and edge direction vary within small areas (feature congestion); 1.22 when flat.",
        "1.22 or more",
    ),
    Column(
        "subband_entropy",
        "density of visual information",
        "How unpredictable the detail is over several sizes and directions; 0 for a flat image.",
        "nats",
    ),
    Column(
        "surface_gradient",
        "change in shading",
        "The mean steepness of brightness changes, with the steepest edges damped; 0 for a flat image.",
        "0 to 1",
    ),
    Column(
        "beltrami_flow",
        "plain, softly shaded surface",
        "How much an edge-preserving smoothing (Beltrami flow) would change the image: most where it is nearly even, "
        "but 0 for a flat one.",
        "8-bit levels",
    ),
    *(
        Column(
            f"{kind}_patch",
            label,
            f"How many different shapes the most contrasting 3x3-pixel {shown} patches take; 0 when there are none.",
            "0 to 1",
        )
        for kind, shown, label in (
            ("grey", "light-dark", "variety of tiny light-dark patterns"),
            ("colour", "colour", "faint colour grain"),
        )
    ),
    Column(
        "fractal_dimension",
        "fine grain relative to broad shapes",
        "Near 3 when neighbouring pixels differ as much as those 8 apart, near 2 when smooth; 2 for a flat image.",
        "about 2 to 3",
    ),
)


def measure(picture: Picture) -> dict[str, float]:
    lab = [plane / 100 for plane in cv2.split(picture.lab)]
    steepness = magnitude(*gradient(picture.grey))
    return {
        "congestion": congestion(lab),
        "subband_entropy": subband_entropy(lab),
        "surface_gradient": cv2.mean(steepness / np.sqrt(steepness**2 + _HALF_SATURATION**2))[0],
        "beltrami_flow": sum(map(_beltrami_flow, picture.planes)) / 3,
        "grey_patch": _patch_entropy(picture.grey[None]),
        "colour_patch": _patch_entropy(np.array(picture.planes)),
        "fractal_dimension": _fractal_dimension(picture.grey),
    }


def _beltrami_flow(levels: Bytes) -> float:
    dx, dy = gradient(levels)
    stretch = np.sqrt(1 + dx * dx + dy * dy)
    flow = (difference(dx / stretch, axis=1) + difference(dy / stretch, axis=0)) / stretch
    return cv2.norm(flow, cv2.NORM_L1) / flow.size


def _patch_entropy(planes: NDArray) -> float:
    """The entropy of the principal variances of the strongest 3x3 patches, centred by plane and scaled to length 1."""
    rows, columns = (side // 3 * 3 for side in planes.shape[1:])
    patches = np.array([planes[:, y:rows:3, x:columns:3] for y in range(3) for x in range(3)], np.float32)
    patches -= patches[0].copy()  # Makes flat patches exactly 0.
    patches -= patches.mean(axis=0)
    patches = patches.reshape(9 * len(planes), -1)
    lengths = np.sqrt(np.einsum("ij,ij->j", patches, patches))
    if not lengths.any():
        return 0.0
    strong = lengths >= np.quantile(lengths[lengths > 0], 1 - _STRONGEST_PATCHES)
    variances = np.linalg.eigvalsh(np.cov(patches[:, strong] / lengths[strong], bias=True))
    return entropy(variances[variances > 1e-9]) / np.log(len(patches))


def _fractal_dimension(grey: Plane) -> float:
    """3 less the rate at which grey differences grow with distance."""
    gaps = {lag: np.mean(found) for lag in _LAGS if any(found := mean_gaps(grey, lag, cv2.NORM_L1))}
    return 3 - line_fit(np.log(list(gaps)), np.log(list(gaps.values())))[0] if gaps else 2.0
