"""Family `quality`: what the audit tells faults and copies by. It alone sees an image at its own resolution."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgattr_dist.attributes.family import Column, Family, each_picture
from imgattr_dist.attributes.kernels import damage, exposure
from imgattr_dist.attributes.kernels.framing import missing_share, without_margins
from imgattr_dist.imaging.full_size import FullSize
from imgattr_dist.imaging.picture import Picture

QUALITY, MINIATURE = "quality", "quality_miniature"
# A miniature is its grey levels, then its two colour differences, each a square of this side.
GREY_SIDE, COLOUR_SIDE = 24, 6
MINIATURE_LENGTH = GREY_SIDE**2 + 2 * COLOUR_SIDE**2

_PIXELS = "share of pixels"
COLUMNS = (
    Column(
        "quality_blur",
        "blur",
        "How soft even the sharpest edges are, in the worst direction: about 0.3 in focus, and 0 with no edges. "
        "A larger image may have wider edges, by the square root of its size.",
        "0 to 1",
    ),
    Column(
        "quality_enlargement",
        "enlargement",
        "How many times the image was enlarged from a smaller one; 1 unless that is from 2.4 to 26.",
        "ratio",
    ),
    Column(
        "quality_detail",
        "pixel-fine detail",
        "The mean frequency of the edges, at full size: about 0.25 when sharp, and half that after enlarging twice.",
        "cycles a pixel",
    ),
    Column("quality_blocks", "JPEG blocks", "The mean jump at the borders of JPEG's 8-pixel blocks.", "8-bit levels"),
    Column("quality_jpeg", "JPEG quality", "The quality that a JPEG was saved with; null for other files.", "1 to 100"),
    Column("quality_highlights", "brightness of the highlights", "Where the brightest 0.1% begin.", "0 to 1"),
    Column("quality_shadows", "brightness of the shadows", "Where the darkest 0.5% end.", "0 to 1"),
    Column(
        "quality_range", "range of tones", "From the darkest 0.1% to the brightest, in the widest channel.", "0 to 1"
    ),
    Column(
        "quality_burnt",
        "burnt-out area",
        "What too much light has clipped, less what a backdrop or a white sky explains; 0 for a drawing.",
        _PIXELS,
    ),
    Column("quality_backdrop", "plain backdrop", "How much of the image's outline is of one colour.", "0 to 1"),
    Column("quality_white_outline", "white backdrop", "How much of the image's outline is white.", "0 to 1"),
    Column("quality_flat", "flat area", "Where grey changes by at most 2 levels in 5 pixels.", _PIXELS),
    Column("quality_shading", "soft shading", "Where grey changes gently, away from edges; 0 for a drawing.", _PIXELS),
    Column(
        "quality_one_ink", "evenness of the subject", "The share of all but the backdrop that has one grey.", "0 to 1"
    ),
    Column("quality_bars", "padding", "Plain bars on two sides of a photo; the tones leave them out.", _PIXELS),
    Column("quality_missing", "missing area", "The flat grey that an upload leaves when it breaks off.", _PIXELS),
    Column(MINIATURE, "miniature", "A tiny copy of the image, by which copies are found.", "levels", MINIATURE_LENGTH),
)


def family() -> Family:
    description = "Blur, enlargement, compression and exposure, at the image's own resolution."
    return Family(QUALITY, "1", description, COLUMNS, each_picture(measure), cost_ms=8, at_full_size=True)


def measure(picture: Picture) -> dict[str, ArrayLike]:
    full = picture.full_size or FullSize.of(picture.grey_bytes)
    subject, is_padded = without_margins(picture.rgb)
    bars = 1 - subject.size / picture.rgb.size if is_padded else 0
    missing = missing_share(picture.rgb)
    saved_with = picture.jpeg_quality
    # Bars that pad a photo to a square are no part of its tones.
    picture = Picture.of(subject) if is_padded else picture
    grey = picture.grey_bytes
    red, green, blue = picture.planes
    brightest = cv2.max(cv2.max(red, green), blue)
    ranges = exposure.local_range(grey, 5)
    tonal_range = max(np.ptp(exposure.levels_at(plane, 0.001, 0.999)) for plane in picture.planes)
    of_backdrop, outline = exposure.backdrop(picture, tonal_range)
    return {
        "quality_blur": damage.blur(full.close_up),
        "quality_enlargement": damage.enlargement(full.rows, full.columns),
        "quality_detail": damage.detail(full.rows, full.columns),
        "quality_blocks": (damage.blockiness(full.rows) + damage.blockiness(full.columns)) / 2,
        "quality_jpeg": saved_with or np.nan,
        "quality_highlights": exposure.levels_at(brightest, 0.999)[0],
        "quality_shadows": exposure.levels_at(grey, 0.005)[0],
        "quality_range": tonal_range,
        "quality_burnt": exposure.burnt_out(picture, brightest, of_backdrop, outline),
        "quality_backdrop": outline,
        "quality_white_outline": exposure.white_outline(picture),
        "quality_flat": exposure.share_of(ranges <= 2),
        "quality_shading": exposure.shading(ranges),
        "quality_one_ink": exposure.one_ink(grey, of_backdrop),
        "quality_bars": bars,
        "quality_missing": missing,
        MINIATURE: _shrunk(subject),
    }


def miniature(rgb: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Of the part inside any plain margins, so that a small product fills it."""
    return _shrunk(without_margins(rgb)[0])


def _shrunk(rgb: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Smoothed, so that the miniature of a cropped copy can be read off the original's."""
    rgb = cv2.pyrDown(rgb) if min(rgb.shape[:2]) > 12 * GREY_SIDE else rgb  # Only to save time.
    small = cv2.cvtColor(cv2.resize(rgb, (4 * GREY_SIDE,) * 2, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2YCrCb)
    smooth = cv2.GaussianBlur(small.astype(np.float32), (0, 0), 2)
    grey, colour = (cv2.resize(smooth, (side, side), interpolation=cv2.INTER_AREA) for side in (GREY_SIDE, COLOUR_SIDE))
    return np.concatenate([grey[..., 0], colour[..., 1], colour[..., 2]], axis=None).round().astype(np.uint8)
