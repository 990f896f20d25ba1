"""Edge filters and measures of complexity for one square 8-bit plane (Machado et al. 2015)."""

import io

import cv2
import numpy as np
from PIL import Image

from imgattr_dist.attributes.kernels.edges import canny, magnitude, sobel
from imgattr_dist.attributes.kernels.fractal import Code, fractal_codes
from imgattr_dist.attributes.kernels.hsv import mean_direction
from imgattr_dist.attributes.kernels.summaries import counts, line_fit, mean_and_sd
from imgattr_dist.compiled import Bytes

JPEG_QUALITIES = {"Low": 20, "Medium": 40, "High": 60}

_BOX_SIDES = 2 ** np.arange(7)
_ROUND_THE_CIRCLE = np.minimum(np.arange(256), 256 - np.arange(256))


def filtered(levels: Bytes) -> dict[str, Bytes]:
    """The plane under each of the seven filters. H keeps horizontal edges, V vertical ones."""
    dx, dy = (np.abs(slope) for slope in sobel(levels.astype(np.float32), scale=1 / 4))
    strength = cv2.convertScaleAbs(magnitude(dx, dy))
    edges = strength * canny(np.divide(levels, 255, dtype=np.float32))
    return {
        "NoFilter": levels,
        "Sobel": strength,
        "SobelH": cv2.convertScaleAbs(dy),
        "SobelV": cv2.convertScaleAbs(dx),
        "Canny": edges,
        "CannyH": edges * (dy >= dx),
        "CannyV": edges * (dy < dx),
    }


def average(levels: Bytes, circular: bool) -> tuple[float, float]:
    """The mean and the deviation over 255; for hues, the mean angle in turns and the circular variance."""
    if circular:
        direction = mean_direction(counts(levels))
        return np.angle(direction) / (2 * np.pi) % 1, max(0, 1 - abs(direction))
    mean, sd = mean_and_sd(levels)
    return mean / 255, sd / 255


def jpeg_errors(levels: Bytes) -> list[float]:
    """At each of `JPEG_QUALITIES`, the error in grey levels times the coded bytes a pixel."""
    return [_compression_error(_jpeg_code(levels, quality), levels) for quality in JPEG_QUALITIES.values()]


def fractal_errors(levels: Bytes) -> list[float]:
    """As `jpeg_errors`, at each depth of the fractal coder."""
    return [_compression_error(code, levels) for code in fractal_codes(levels)]


def rank_fit(levels: Bytes) -> tuple[float, float]:
    """Zipf's law for the levels: log count against log rank."""
    tally = counts(levels)
    falling = np.sort(tally[tally > 0])[::-1]
    return line_fit(np.log(np.arange(len(falling)) + 1), np.log(falling))


def size_fit(levels: Bytes, circular: bool) -> tuple[float, float]:
    """Zipf's law for the steps between neighbours: log count against log size."""
    tally = counts(cv2.absdiff(levels[1:], levels[:-1])) + counts(cv2.absdiff(levels[:, 1:], levels[:, :-1]))
    if circular:
        tally = np.bincount(_ROUND_THE_CIRCLE, tally).astype(np.float64)
    sizes = np.flatnonzero(tally[1:]) + 1
    return line_fit(np.log(sizes), np.log(tally[sizes]))


def box_counting_fit(levels: Bytes) -> tuple[float, float]:
    """The fractal dimension of what lies above the mean: log occupied boxes against log (1 / side)."""
    boxes = levels > int(levels.mean())
    occupied = []
    for _ in _BOX_SIDES:
        occupied.append(np.count_nonzero(boxes))
        boxes = boxes[::2] | boxes[1::2]
        boxes = boxes[:, ::2] | boxes[:, 1::2]
    return line_fit(-np.log(_BOX_SIDES), np.log(np.maximum(occupied, 1)))


def _compression_error(code: Code, levels: Bytes) -> float:
    """A simple plane is coded both small and faithfully."""
    return code.rmse * code.bytes / levels.size


def _jpeg_code(levels: Bytes, quality: int) -> Code:
    file = io.BytesIO()
    Image.fromarray(levels).save(file, "JPEG", quality=quality)
    size = file.tell()
    with Image.open(file, formats=["JPEG"]) as decoded:
        return Code(cv2.norm(levels, np.asarray(decoded)) / levels.size**0.5, size)
