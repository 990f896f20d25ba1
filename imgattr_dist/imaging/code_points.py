"""Colour spaces that AVIF, HEIC and PNG name by the code points of ITU-T H.273, in place of an ICC profile."""

import io
import re
from typing import NamedTuple

import numpy as np
import pi_heif
from numpy.typing import NDArray
from PIL import Image

from imgattr_dist.imaging.formats import UnreadableImage

Light = NDArray[np.floating]

# The x and y of red, green and blue. Codes that are not here are sRGB's, or so near that viewers treat them alike.
_SRGB = ((0.64, 0.33), (0.30, 0.60), (0.15, 0.06))
_P3 = ((0.68, 0.32), (0.265, 0.69), (0.15, 0.06))
_PRIMARIES = {
    4: ((0.67, 0.33), (0.21, 0.71), (0.14, 0.08)),
    8: ((0.681, 0.319), (0.243, 0.692), (0.145, 0.049)),
    9: ((0.708, 0.292), (0.17, 0.797), (0.131, 0.046)),
    11: _P3,
    12: _P3,
}
_D65 = (0.9505, 1, 1.089)
_XYZ_PRIMARIES, _CINEMA_CURVES = 10, (9, 10, 17)
_LINEAR, _PQ, _HLG = 8, 16, 18
# The white of paper in a high-dynamic-range picture, by ITU-R BT.2408.
_WHITE_NITS = 203
# Light up to this share of white is kept as it is, and brighter light is squeezed into the rest.
_KNEE = 0.7
# PNG gives each code a byte, and the others two.
_TAG = re.compile(rb"(?:\0\0\0\x04cICP|colrnclx\0)([^\0])\0?([^\0])")


class CodePoints(NamedTuple):
    """H.273's numbers for a picture's red, green and blue, and for its curve from light to signal."""

    primaries: int
    transfer: int


def code_points_of(image: Image.Image, data: bytes) -> CodePoints | None:
    """None where an ICC profile says it as well, or the picture is sRGB. `data` is the whole file."""
    points = _declared(image, data)
    if points is None:
        return None
    if points.transfer in (_PQ, _HLG):  # A profile beside these is only a stand-in for old viewers.
        return points
    if image.info.get("icc_profile"):
        return None
    if points.primaries == _XYZ_PRIMARIES or points.transfer in _CINEMA_CURVES:
        codes = f"primaries {points.primaries}, transfer {points.transfer}"
        raise UnreadableImage("unsupported", f"a cinema colour space (H.273 {codes})")
    return points if points.primaries in _PRIMARIES or points.transfer == _LINEAR else None


def may_name_a_colour_space(data: bytes) -> bool:
    """A quick look at a file's bytes. If false, so is `code_points_of`."""
    named = (CodePoints(ord(match[1]), ord(match[2])) for match in _TAG.finditer(data))
    return any(points.primaries not in (1, 2, 5, 6) or points.transfer not in (1, 2, 6, 13) for points in named)


def to_srgb(image: Image.Image, points: CodePoints) -> Image.Image:
    """The picture as an ordinary screen shows it."""
    light = _light(np.asarray(image.convert("RGB")) / 255, points.transfer)
    matrix = np.linalg.solve(_to_xyz(_SRGB), _to_xyz(_PRIMARIES.get(points.primaries, _SRGB)))
    light = (light @ matrix.T).clip(0)
    if points.transfer in (_PQ, _HLG):
        light = _with_highlights_rolled_off(light)
    light = light.clip(0, 1)
    levels = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return Image.fromarray(np.rint(255 * levels).astype(np.uint8))


def _declared(image: Image.Image, data: bytes) -> CodePoints | None:
    if image.format == "PNG":
        chunk = _TAG.search(data, 0, data.find(b"IDAT"))
        return CodePoints(ord(chunk[1]), ord(chunk[2])) if chunk else None
    info = image.info
    if image.format == "AVIF":
        try:  # Pillow does not pass the codes on, but libheif reads the same container.
            info = pi_heif.open_heif(io.BytesIO(data)).info
        except (ValueError, EOFError, SyntaxError, RuntimeError, OSError, IndexError):
            return None
    profile = info.get("nclx_profile")
    return CodePoints(profile["color_primaries"], profile["transfer_characteristics"]) if profile else None


def _light(signal: Light, transfer: int) -> Light:
    """From a signal in 0..1 to linear light, in which white is 1. The formulas are those of ITU-R BT.2100."""
    if transfer == _PQ:
        root = signal ** (1 / 78.84375)
        nits = 10_000 * ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
        return nits / _WHITE_NITS
    if transfer == _HLG:
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        luminance = scene @ (0.2627, 0.678, 0.0593)
        return 1000 * scene * luminance[..., None] ** 0.2 / _WHITE_NITS
    if transfer == _LINEAR:
        return signal
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _to_xyz(primaries: tuple[tuple[float, float], ...]) -> Light:
    x, y = np.array(primaries).T
    directions = np.array([x, y, 1 - x - y])
    return directions * np.linalg.solve(directions, _D65)


def _with_highlights_rolled_off(light: Light) -> Light:
    """Reinhard's curve above the knee, set so that the picture's own peak becomes white. Hues stay."""
    brightest = light.max(axis=2, keepdims=True).clip(_KNEE)
    excess = (brightest - _KNEE) / (1 - _KNEE)
    peak = max(1.0, float(np.quantile(excess, 0.999)))
    squeezed = excess * (1 + excess / peak**2) / (1 + excess)
    return light * (_KNEE + (1 - _KNEE) * squeezed) / brightest
