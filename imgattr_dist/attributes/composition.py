"""Layout, technical quality, colour moments and micro-texture."""

import cv2
import numpy as np
from numpy.typing import NDArray

from imgattr_dist.attributes.family import Column, Family, each_picture
from imgattr_dist.attributes.kernels import layout, structure
from imgattr_dist.attributes.kernels.patterns import ALL_BRIGHT, IRREGULAR, PATTERNS, arc_bins, patterns
from imgattr_dist.attributes.kernels.summaries import counts, entropy, shares
from imgattr_dist.imaging.picture import Picture

_CLIPPED = 5  # Grey levels from black or white: JPEG scatters a clipped area over about that many.
_LAB_STRIDE = 3
_WEIGHT = "visual weight (difference from the background colour)"
_FRAME, _PIXELS = "share of the frame", "share of pixels"

_LAYOUT = (
    *(
        Column(
            f"symmetry_{first}_{second}",
            f"{first}-{second} symmetry",
            f"The correlation of the {first} half's colours with the mirrored {second} half's; 1 for a flat image.",
            "-1 to 1",
        )
        for first, second in (("left", "right"), ("top", "bottom"))
    ),
    *(
        Column(
            f"balance_{first}_{second}",
            f"{first}-{second} balance",
            f"1 when the {first} and {second} halves have equal {_WEIGHT}, 0 when one has it all.",
            "0 to 1",
        )
        for first, second in (("left", "right"), ("top", "bottom"))
    ),
    Column("mass_x", "visual weight to the right", f"The centre of {_WEIGHT}, from the left; 0.5 if flat.", _FRAME),
    Column("mass_y", "visual weight low down", f"The centre of {_WEIGHT}, from the top; 0.5 if flat.", _FRAME),
    Column("mass_offset", "off-centre visual weight", f"How far the centre of {_WEIGHT} is from the middle.", _FRAME),
    *(
        Column(f"saliency_{name}", label, f"{description}; a flat image is evenly salient.", _FRAME)
        for name, label, description in (
            ("x", "focal interest to the right", "The centre of what stands out most, from the left"),
            ("y", "focal interest low down", "The centre of what stands out most, from the top"),
            ("spread", "scatter of eye-catching detail", "How widely the things that stand out are spread"),
            ("centre_distance", "off-centre focal interest", "How far what stands out most is from the middle"),
            (
                "thirds_distance",
                "distance of the focal point from the rule of thirds",
                "How far what stands out most is from the nearest of the four thirds points",
            ),
        )
    ),
    Column("negative_space", "empty space", "How much of the image is large plain areas, of any colour.", _FRAME),
)
_STRUCTURE = (
    Column(
        "fourier_slope",
        "fine detail relative to broad shapes",
        "The slope of the power spectrum: 0 for noise, -2 to -3 for most photos, lower when blurred; null for a flat "
        f"image or one with a side under {structure.SMALLEST_SPECTRUM} pixels.",
        "log power per log frequency",
    ),
    Column(
        "orientation_entropy",
        "variety of edge directions",
        "1 when edges run equally in all directions, 0 when in only one or when there are none.",
        "0 to 1",
    ),
    Column(
        "self_similarity",
        "likeness of the parts to the whole",
        "How far the cells of an 8x8 grid have the whole image's mix of edge directions; a plain cell counts as 0.",
        "0 to 1",
    ),
    Column(
        "sharpness",
        "sharpness",
        "How much of the edges' strength a slight blur would remove, whatever their contrast; 0 for a flat image.",
        "0 to 1",
    ),
    Column(
        "noise",
        "grain or fine texture",
        "The typical pixel-sized speckle, which includes fine texture.",
        "8-bit levels",
    ),
    Column("clipped_highlights", "pure white", "Blown highlights or a white backdrop: grey 250 and up.", _PIXELS),
    Column("clipped_shadows", "pure black", "Blocked shadows or a black backdrop: grey 5 and under.", _PIXELS),
)
_RGB = {"rgb_r": "the red channel", "rgb_g": "the green channel", "rgb_b": "the blue channel"}
# Channel -> what it is, and what there is more of when its mean and when its skew are high.
_CHANNELS = {
    **{key: (channel, f"brightness in {channel}", f"bright peaks in {channel}") for key, channel in _RGB.items()},
    "lab_l": ("lightness", "lightness", "light accents on a darker ground"),
    "lab_a": ("the green-red axis", "red rather than green tint", "red rather than green accents"),
    "lab_b": ("the blue-yellow axis", "yellow rather than blue tint", "yellow rather than blue accents"),
}
_MOMENTS = tuple(
    Column(f"{key}_{moment}", label, f"The {statistic} of {channel}.", "Lab units" if "lab" in key else "8-bit levels")
    for key, (channel, mean, skew) in _CHANNELS.items()
    for moment, label, statistic in (
        ("mean", mean, "mean"),
        ("sd", f"variation in {channel}", "standard deviation"),
        ("skew", skew, "skew (cube root of the third central moment)"),
    )
)
# Name -> the bins of local binary patterns that it sums, its label, and those pixels in words.
_MICRO_TEXTURE = {
    "flat": ([ALL_BRIGHT], "perfectly even areas", "with no darker neighbour: on even ground, or dark specks"),
    "spots": ([0], "pixel-level grain", "that are brighter than all eight neighbours"),
    "edges": (arc_bins(4), "gradual shading", "with exactly half their neighbours darker, all to one side"),
    "corners": (
        [number for length in (1, 2, 6, 7) for number in arc_bins(length)],
        "tiny corners and line ends",
        "whose darker or brighter neighbours form one narrow wedge",
    ),
    "irregular": ([IRREGULAR], "irregular micro-texture", "whose darker and brighter neighbours alternate"),
}

COLUMNS = (
    *_LAYOUT,
    *_STRUCTURE,
    *_MOMENTS,
    *(
        Column(f"lbp_{name}", label, f"The share of pixels {words}.", _PIXELS)
        for name, (_, label, words) in _MICRO_TEXTURE.items()
    ),
    Column(
        "lbp_entropy",
        "variety of micro-texture",
        "How evenly the 59 local binary patterns of darker and brighter neighbours occur; 0 for a flat image.",
        "0 to 1",
    ),
)


def family() -> Family:
    description = "Symmetry, balance, focal point, empty space, sharpness, noise, colour moments and micro-texture."
    return Family("composition", "1", description, COLUMNS, each_picture(measure), cost_ms=10)


def measure(picture: Picture) -> dict[str, float]:
    tones = shares(counts(picture.grey_bytes))
    micro_texture = shares(counts(patterns(picture), PATTERNS))
    return {
        **layout.symmetry(picture),
        **layout.balance(picture),
        **layout.attention(picture),
        "negative_space": layout.negative_space(picture),
        "fourier_slope": structure.fourier_slope(picture.grey),
        **structure.orientations(picture.grey),
        "sharpness": structure.sharpness(picture.grey),
        "noise": structure.noise(picture.grey),
        "clipped_highlights": tones[-_CLIPPED - 1 :].sum(),
        "clipped_shadows": tones[: _CLIPPED + 1].sum(),
        **dict(zip((column.name for column in _MOMENTS), _colour_moments(picture), strict=True)),
        **{f"lbp_{name}": micro_texture[list(bins)].sum() for name, (bins, _, _) in _MICRO_TEXTURE.items()},
        "lbp_entropy": entropy(micro_texture) / np.log(PATTERNS),
    }


def _colour_moments(picture: Picture) -> list[float]:
    """Lab is costly, so it is taken on a sample of the pixels. Averaging them instead would narrow the spread."""
    size = [-(-side // _LAB_STRIDE) for side in picture.rgb.shape[1::-1]]
    sample = Picture.of(cv2.resize(picture.rgb, size, interpolation=cv2.INTER_NEAREST_EXACT))
    rgb = [_moments(np.arange(256.0), counts(plane)) for plane in picture.planes]
    lab = [_moments(plane.ravel().astype(np.float64), None) for plane in cv2.split(sample.lab)]
    return [moment for moments in rgb + lab for moment in moments]


def _moments(values: NDArray, weights: NDArray | None) -> tuple[float, float, float]:
    mean = np.average(values, weights=weights)
    gaps = values - mean
    squares = gaps * gaps
    return mean, np.average(squares, weights=weights) ** 0.5, np.cbrt(np.average(squares * gaps, weights=weights))
