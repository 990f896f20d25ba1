"""Pixel heuristics for the 14 photographic styles: the alternative that `neural_style` compares `style` with."""

import cv2
import numpy as np

from imgattr_dist.attributes import shape, texture
from imgattr_dist.imaging.picture import Picture


def ratio(top, bottom):
    return top / bottom if bottom else 0.0


def coherence(grey):
    gradients = np.stack([axis.ravel() for axis in np.gradient(grey)])
    small, large = np.linalg.eigvalsh(gradients @ gradients.T)
    return ratio(large - small, large + small)


def thirds(sharpness):
    rows, columns = sharpness.shape
    y = ratio(sharpness.sum(axis=1) @ np.linspace(0, 1, rows), sharpness.sum())
    x = ratio(sharpness.sum(axis=0) @ np.linspace(0, 1, columns), sharpness.sum())
    return np.exp(-sum(min(abs(at - 1 / 3), abs(at - 2 / 3)) ** 2 for at in (x, y)) / 0.02)


def vanishing_point(grey):
    """The largest share, by length, of slanted segments whose lines cross one cell of a 16x16 grid."""
    edges = cv2.Canny((grey * 255).astype(np.uint8), 50, 150)
    found = cv2.HoughLinesP(edges, 1, np.pi / 180, 50, minLineLength=40, maxLineGap=5)
    segments = np.empty((0, 4)) if found is None else found.reshape(-1, 4).astype(float)
    steps = segments[:, 2:] - segments[:, :2]
    slanted = abs(np.degrees(np.arctan2(*abs(steps).T)) - 45) < 35
    segments, steps = segments[slanted], steps[slanted]
    if len(segments) < 3:
        return 0.0
    cell = np.array(grey.shape[::-1]) / 16
    middles = (np.indices((16, 16)).reshape(2, -1).T + 0.5) * cell
    normals = steps[:, ::-1] * [1, -1]
    crosses = abs(middles @ normals.T - (segments[:, :2] * normals).sum(axis=1)) <= abs(normals) @ cell / 2
    lengths = np.hypot(*steps.T)
    return (crosses @ lengths).max() / lengths.sum()


def proxies(rgb):
    picture = Picture.of(rgb)
    grey, (hue, saturation, value) = picture.grey, cv2.split(cv2.cvtColor(picture.unit_rgb, cv2.COLOR_RGB2HSV))
    chroma = saturation * value
    hues = np.histogram(hue, 12, (0, 360), weights=chroma)[0] / (chroma.sum() or 1)
    sharpness = abs(cv2.Laplacian(grey, -1))
    centre = tuple(slice(side // 4, side - side // 4) for side in grey.shape)
    local_sd = np.sqrt((cv2.blur(grey**2, (15, 15)) - cv2.blur(grey, (15, 15)) ** 2).clip(0))
    wavelets = texture.measure(picture)
    return {
        "complementary_colours": 2 * np.minimum(hues, np.roll(hues, 6)).max(),
        "duotones": np.sort(hues)[-2:].sum(),
        "high_dynamic_range": ratio(local_sd.mean(), grey.std()),
        "image_grain": np.median(abs(grey - cv2.medianBlur(grey, 3))),
        "light_on_white": ((value > 0.85) & (saturation < 0.12)).mean(),
        "long_exposure": (grey < 0.2).mean() * coherence(grey),
        "macro": ratio(sharpness[centre].sum(), sharpness.sum()) * saturation[centre].mean(),
        "motion_blur": coherence(grey) * (sharpness <= 0.05).mean(),
        "negative_image": ratio(chroma[(hue >= 170) & (hue <= 250)].sum(), chroma.sum()) * grey.mean(),
        "rule_of_thirds": thirds(sharpness),
        "shallow_depth_of_field": shape.measure(picture)["low_dof_v"],
        "silhouettes": 2 * min((grey < 0.15).mean(), (grey > 0.6).mean()),
        "soft_focus": 1 - ratio(wavelets["wavelet_v1"], wavelets["wavelet_v"]),
        "vanishing_point": vanishing_point(grey),
    }
