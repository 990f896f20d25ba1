"""Local entropy, wavelet detail, Tamura's features, co-occurrence statistics and Gabor energy."""

import cv2
import numpy as np

from imgattr_dist.attributes.family import Column, Family, each_picture
from imgattr_dist.attributes.kernels.cooccurrence import cooccurrence
from imgattr_dist.attributes.kernels.edges import DIRECTIONS, direction_bins
from imgattr_dist.attributes.kernels.gabor import gabor_energy
from imgattr_dist.attributes.kernels.hsv import CHANNEL_NAMES, hsv
from imgattr_dist.attributes.kernels.summaries import counts, entropy
from imgattr_dist.attributes.kernels.wavelet import hsv_detail
from imgattr_dist.attributes.kernels.windows import coarseness, local_entropy
from imgattr_dist.compiled import Plane
from imgattr_dist.imaging.picture import Picture, shared_view

_GRAINS = {1: "fine", 2: "mid-scale", 3: "coarse"}
# Hue jumps where it wraps round at red and where there is hardly any, which swamps its real changes.
_DETAIL = {"h": "texture in red or grey areas", "s": "saturation detail", "v": "brightness detail"}
# Label, description and unit, for a channel cut into 8 levels.
_COOCCURRENCE = {
    "contrast": ("abrupt change in {}", "The mean squared step in {} (of 8 levels) between neighbours.", "0 to 49"),
    "correlation": (
        "continuity of {}",
        "The correlation of {} (in 8 levels) between neighbouring pixels; 1 for a flat image.",
        "-1 to 1",
    ),
    "asm": (
        "uniformity of {}",
        "The chance that two pairs of neighbouring pixels have the same {} (in 8 levels); 1 for a flat image.",
        "0 to 1",
    ),
    "homogeneity": (
        "smoothness of {}",
        "How alike neighbouring pixels are in {} (in 8 levels); 1 for a flat image.",
        "0 to 1",
    ),
}

COLUMNS = (
    Column(
        "grey_entropy",
        "local variety of tones",
        "The mean entropy of the grey levels in 9x9-pixel windows; 0 for a flat image.",
        "bits",
    ),
    *(
        Column(
            f"wavelet_{key}{level}",
            f"{grain} {_DETAIL[key]}",
            f"How much {channel} changes over about {2**level} pixels: the mean size of its wavelet coefficients.",
            "0 or more",
        )
        for key, channel in CHANNEL_NAMES.items()
        for level, grain in _GRAINS.items()
    ),
    *(
        Column(
            f"wavelet_{key}",
            _DETAIL[key],
            f"The sum of fine, mid-scale and coarse {channel} detail.",
            "0 or more",
        )
        for key, channel in CHANNEL_NAMES.items()
    ),
    Column(
        "coarseness",
        "broad, soft shapes",
        "The typical size, from 2 to 32, of the patches that make up the texture (Tamura); flat areas count as 2.",
        "pixels",
    ),
    Column(
        "tamura_contrast",
        "separation of dark and light tones",
        "The spread of grey levels, higher when they split into dark and light (Tamura); 0 for a flat image.",
        "0 to 0.5",
    ),
    Column(
        "directionality",
        "alignment of edges",
        "How far edges share a direction: 1 when all are parallel, 0 when none is favoured or there are no edges.",
        "0 to 1",
    ),
    *(
        Column(
            f"glcm_{key}_{statistic}",
            "texture in red areas" if (key, statistic) == ("h", "contrast") else label.format(channel),
            description.format(channel),
            unit,
        )
        for key, channel in CHANNEL_NAMES.items()
        for statistic, (label, description, unit) in _COOCCURRENCE.items()
    ),
    Column(
        "gist",
        "overall texture",
        "The mean strength of stripes and edges over 4 sizes and 8 directions (Gabor filters).",
        "0 or more",
    ),
)


def family() -> Family:
    description = "Fine and coarse detail, smoothness, contrast and direction of texture."
    return Family("texture", "1", description, COLUMNS, each_picture(measure), cost_ms=5)


@shared_view
def measure(picture: Picture) -> dict[str, float]:
    values = {
        "grey_entropy": local_entropy(picture.grey_bytes),
        "coarseness": coarseness(picture.grey),
        "tamura_contrast": _tamura_contrast(picture.grey),
        "directionality": _directionality(picture.grey),
        "gist": gabor_energy(picture.grey),
    }
    for key, plane, detail in zip(CHANNEL_NAMES, hsv(picture), hsv_detail(picture), strict=True):
        values |= {f"wavelet_{key}{level}": size for level, size in zip(_GRAINS, detail.levels, strict=True)}
        values[f"wavelet_{key}"] = sum(detail.levels)
        values |= {f"glcm_{key}_{statistic}": value for statistic, value in cooccurrence(plane).items()}
    return {column.name: values[column.name] for column in COLUMNS}


def _tamura_contrast(grey: Plane) -> float:
    """The standard deviation over the fourth root of the kurtosis."""
    squares = grey - np.float32(cv2.mean(grey)[0])
    np.square(squares, out=squares)
    variance, fourth_moment = cv2.mean(squares)[0], cv2.norm(squares, cv2.NORM_L2SQR) / grey.size
    return variance / fourth_moment**0.25 if fourth_moment else 0.0


def _directionality(grey: Plane) -> float:
    directions = counts(direction_bins(grey, threshold=12 / 255), DIRECTIONS)
    return 1 - entropy(directions) / np.log(DIRECTIONS) if directions.any() else 0.0
