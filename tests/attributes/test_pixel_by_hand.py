"""The 59 pixel attributes on pictures whose answers can be worked out on paper."""

import numpy as np
import pytest
from pytest import approx

from imgattr_dist.attributes import shape
from imgattr_dist.attributes.registry import build_families
from imgattr_dist.imaging.picture import Picture
from tests.support.pictures import speckle, stripes, values


def test_there_are_59():
    assert [len(family.columns) for family in build_families(["pixel"])] == [20, 10, 29]


def test_red_beside_dark_greyish_cyan():
    # V: 1 and 0.4. S: 1 and 0.5. The hues are opposite.
    # red-green: 255, -51 -> mean 102, sd 153. yellow-blue: 127.5, -25.5 -> mean 51, sd 76.5.
    measured = values("colour", [[(255, 0, 0), (51, 102, 102)]])
    assert {name: value for name, value in measured.items() if value} == approx(
        {
            "light": 0.7,
            "value_sd": 0.3,
            "saturation_mean": 0.75,
            "saturation_sd": 0.25,
            "hue_variance": 1,
            "pleasure": 0.483 + 0.165,
            "arousal": 0.45 - 0.217,
            "dominance": 0.24 - 0.532,
            "colourfulness": 5**0.5 * (76.5 + 0.3 * 51),
            "red": 0.5,
            "blue": 0.5,
        },
        rel=1e-5,
    )


@pytest.mark.parametrize(
    ("name", "colours"),
    {
        "black": [(0, 0, 0), (38, 0, 0), (60, 50, 50)],
        "white": [(255, 255, 255), (240, 235, 220)],
        "grey": [(128, 128, 128), (216, 216, 216), (70, 60, 60)],
        "pink": [(255, 180, 190), (255, 20, 147)],
        "brown": [(139, 69, 19), (120, 70, 70), (210, 180, 140), (120, 100, 0)],
        "red": [(255, 0, 0), (128, 0, 10), (240, 59, 0), (240, 0, 60)],
        "orange": [(255, 140, 0), (240, 60, 0)],
        "yellow": [(255, 255, 0), (240, 180, 0)],
        "green": [(0, 128, 0), (120, 120, 0), (200, 240, 0)],
        "blue": [(0, 0, 255), (0, 255, 255), (0, 240, 200)],
        "purple": [(128, 0, 128), (60, 0, 240), (140, 0, 80)],
    }.items(),
)
def test_colour_names_with_hues_on_the_borders(name, colours):
    assert values("colour", [colours])[name] == 1


def test_a_flat_picture_has_the_documented_values():
    flat = np.full((300, 211, 3), (200, 120, 40))
    measured = values("shape", flat) | values("texture", flat)
    assert measured.pop("gist") < 0.005  # A Gabor filter passes a little of the mean.
    ones = [f"glcm_{key}_{statistic}" for key in "hsv" for statistic in ("correlation", "asm", "homogeneity")]
    assert {name: value for name, value in measured.items() if value} == approx(
        dict.fromkeys([*ones, "regions", "region_size"], 1)
        | {"coarseness": 2, "thirds_s": 0.8, "thirds_v": 200 / 255, "size": 511, "aspect": 211 / 300}
    )


def test_size_and_aspect_are_the_originals():
    measured = shape.measure(Picture(speckle((2, 3, 3)), 6000, 4000))
    assert (measured["size"], measured["aspect"]) == (10_000, 1.5)


def test_detail_in_the_middle_only():
    pixels = np.zeros((120, 120, 3))
    pixels[40:80, 40:80, 0] = 255
    measured = values("shape", pixels)
    assert [measured[name] for name in ("thirds_s", "thirds_v", "low_dof_s", "low_dof_v")] == approx([1] * 4)
    assert values("shape", speckle((256, 256, 3)))["low_dof_v"] == approx(0.25, abs=0.01)


def test_a_chessboard_of_single_pixels():
    # Neighbours differ by 7 levels along the axes, and are equal along the diagonals.
    measured = values("texture", np.indices((40, 40)).sum(axis=0) % 2 * 255)
    assert measured["glcm_v_contrast"] == 49 / 2
    assert measured["glcm_v_homogeneity"] == approx((1 + 1 / 50) / 2)
    assert measured["glcm_v_correlation"] == approx(0, abs=1e-6)
    assert measured["tamura_contrast"] == approx(0.5)
    assert measured["grey_entropy"] == approx(1, abs=1e-3)


@pytest.mark.parametrize("degrees", [0, 90])
def test_stripes_are_directional_and_wider_ones_coarser(degrees):
    fine, wide = (values("texture", stripes(period, degrees)) for period in (8, 64))
    assert fine["directionality"] == wide["directionality"] == 1
    assert wide["coarseness"] > 4 * fine["coarseness"]
