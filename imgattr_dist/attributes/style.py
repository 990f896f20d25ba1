"""Family `style`: pixel proxies for the 14 photographic styles of the AVA data set. It needs no model."""

import cv2
import numpy as np

from imgattr_dist.attributes.family import Column, Family, each_picture
from imgattr_dist.attributes.kernels.edges import gradient
from imgattr_dist.attributes.kernels.hsv import hsv
from imgattr_dist.attributes.kernels.summaries import mean_and_sd, middle, ratio, shares
from imgattr_dist.attributes.kernels.wavelet import hsv_detail
from imgattr_dist.compiled import Plane
from imgattr_dist.imaging.picture import Picture

_HUES = 12
_LOCAL_WINDOW = (15, 15)
_GRID = 16

# The label says what is measured, which a photo can have without being in the style.
_PROXIES = {
    "complementary_colours": ("pairing of opposite hues", "how evenly two opposite hues share the colour"),
    "duotones": ("colour held in two hues", "the share of the colour in the two commonest hues"),
    "high_dynamic_range": ("local contrast relative to overall", "brightness spread in small areas over that in all"),
    "image_grain": ("grain", "how far a typical pixel lies from the median of its neighbours"),
    "light_on_white": ("near-white area", "the share of pixels that are bright and colourless"),
    "long_exposure": ("darkness with streaks", "the share of dark pixels, times how much edges run one way"),
    "macro": ("sharp, vivid centre", "the centre's share of the sharp detail, times its saturation"),
    "motion_blur": ("one-way smearing", "how much edges run one way, times the share of soft pixels"),
    "negative_image": ("pale blue-cyan cast", "the share of the colour that is cyan or blue, times the brightness"),
    "rule_of_thirds": ("detail on a thirds point", "how near the sharp detail's centre lies to a thirds point"),
    "shallow_depth_of_field": ("focus on the centre", "the share of the finest detail in the middle quarter"),
    "silhouettes": ("near-black against bright", "twice the smaller of the dark and the bright share of pixels"),
    "soft_focus": ("softness", "the share of the detail that is not at the finest scale"),
    "vanishing_point": ("convergence of slanted lines", "the share of slanted straight edges that aim at one spot"),
}
COLUMNS = tuple(
    Column(
        f"style_{name}",
        label,
        f"A proxy for the style “{name.replace('_', ' ')}”: {how}.",
        "ratio" if name == "high_dynamic_range" else "0 to 1",
    )
    for name, (label, how) in _PROXIES.items()
)


def family() -> Family:
    description = "Pixel proxies for 14 photographic styles. A share of nothing, as in a flat image, is 0."
    return Family("style", "1", description, COLUMNS, each_picture(measure), cost_ms=23)


def measure(picture: Picture) -> dict[str, float]:
    values = {**_colour_styles(picture), **_light_and_focus_styles(picture), "vanishing_point": _convergence(picture)}
    return {f"style_{name}": values[name] for name in _PROXIES}


def _colour_styles(picture: Picture) -> dict[str, float]:
    hue, saturation, value = hsv(picture)
    chroma = saturation * value
    hues = shares(np.bincount((hue * _HUES).astype(np.intp).ravel(), chroma.ravel(), _HUES))
    bluish = ratio(chroma[(hue >= 170 / 360) & (hue <= 250 / 360)].sum(), chroma.sum())
    return {
        "complementary_colours": 2 * np.minimum(hues, np.roll(hues, _HUES // 2)).max(),
        "duotones": np.sort(hues)[-2:].sum(),
        "light_on_white": ((value > 0.85) & (saturation < 0.12)).mean(),
        "negative_image": bluish * picture.grey.mean(),
    }


def _light_and_focus_styles(picture: Picture) -> dict[str, float]:
    grey = picture.grey
    detail = hsv_detail(picture)[2]
    sharpness = np.abs(cv2.Laplacian(grey, -1))
    coherence = _coherence(grey)
    return {
        "high_dynamic_range": _local_contrast(grey),
        "image_grain": float(np.median(np.abs(grey - cv2.medianBlur(grey, 3)))),
        "long_exposure": (grey < 0.2).mean() * coherence,
        "macro": ratio(middle(sharpness, 4).sum(), sharpness.sum()) * middle(hsv(picture).saturation, 4).mean(),
        "motion_blur": coherence * (sharpness <= 0.05).mean(),
        "rule_of_thirds": _nearness_to_thirds(sharpness),
        "shallow_depth_of_field": detail.middle_share,
        "silhouettes": 2 * min((grey < 0.15).mean(), (grey > 0.6).mean()),
        "soft_focus": ratio(sum(detail.levels[1:]), sum(detail.levels)),
    }


def _local_contrast(grey: Plane) -> float:
    levels = grey - grey[0, 0]  # Makes a flat image exactly 0.
    variance = cv2.blur(levels * levels, _LOCAL_WINDOW) - cv2.blur(levels, _LOCAL_WINDOW) ** 2
    return ratio(np.sqrt(variance.clip(0)).mean(), mean_and_sd(levels)[1])


def _coherence(grey: Plane) -> float:
    """(l1 - l2) / (l1 + l2) of the structure tensor: 1 when every edge runs the same way."""
    dx, dy = gradient(grey)
    xx, yy, xy = (cv2.mean(product)[0] for product in (dx * dx, dy * dy, dx * dy))
    return ratio(np.hypot(xx - yy, 2 * xy), xx + yy)


def _nearness_to_thirds(sharpness: Plane) -> float:
    if not sharpness.any():
        return 0.0
    profiles = (shares(sharpness.sum(axis=axis)) for axis in (0, 1))
    centre = np.array([profile @ (np.arange(len(profile)) + 0.5) / len(profile) for profile in profiles])
    return float(np.exp(-np.sum((np.abs(centre - 1 / 2) - 1 / 6) ** 2) / 0.02))


def _convergence(picture: Picture) -> float:
    """The largest share, by length, of slanted segments whose lines cross one cell of a grid; 0 with under three."""
    edges = cv2.Canny((picture.grey * 255).astype(np.uint8), 50, 150)
    found = cv2.HoughLinesP(edges, 1, np.pi / 180, 50, minLineLength=40, maxLineGap=5)
    segments = np.empty((0, 4)) if found is None else found.reshape(-1, 4).astype(float)
    steps = segments[:, 2:] - segments[:, :2]
    slanted = np.abs(np.degrees(np.arctan2(*np.abs(steps).T)) - 45) < 35
    if slanted.sum() < 3:
        return 0.0
    starts, normals = segments[slanted, :2], steps[slanted, ::-1] * [1, -1]
    cell = np.array(edges.shape[::-1]) / _GRID
    middles = (np.indices((_GRID, _GRID)).reshape(2, -1).T + 0.5) * cell
    crosses = np.abs(middles @ normals.T - (starts * normals).sum(axis=1)) <= np.abs(normals) @ cell / 2
    return float((crosses @ shares(np.hypot(*normals.T))).max())
