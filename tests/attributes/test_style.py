"""The style proxies, on made pictures whose answers are known."""

import cv2
import numpy as np
import pytest

from tests.support.pictures import photo, values


def style(pixels):
    return {name.removeprefix("style_"): value for name, value in values("style", pixels).items()}


def bands(*colours):
    return np.repeat([colours], 30, axis=1).repeat(60, axis=0)


def test_a_flat_grey_picture_has_no_style():
    assert set(style(np.full((40, 50), 100)).values()) == {0}


def test_colour_styles_worked_by_hand():
    found = style(bands((255, 0, 0), (0, 255, 255), (0, 255, 0), (255, 255, 255)))
    assert found["complementary_colours"] == pytest.approx(2 / 3)
    assert found["duotones"] == pytest.approx(2 / 3)
    assert found["light_on_white"] == 0.25
    # Cyan is a third of the colour; the bands' lumas are .2125, .7875, .7154 and 1.
    assert found["negative_image"] == pytest.approx(2.7154 / 4 / 3, rel=1e-4)


def test_a_black_band_on_white_is_a_silhouette_whose_edges_run_one_way():
    found = style(bands(255, 0, 255, 255))
    assert (found["silhouettes"], found["long_exposure"]) == pytest.approx((0.5, 0.25))
    assert found["motion_blur"] == pytest.approx(116 / 120)  # Two sharp columns at each edge.


def test_the_place_of_a_spot_decides_thirds_and_focus():
    on_thirds, centred = np.zeros((2, 90, 120, 3))
    on_thirds[58:62, 38:42] = centred[43:47, 58:62] = (255, 0, 0)
    assert style(on_thirds)["rule_of_thirds"] == pytest.approx(1)
    assert style(centred)["rule_of_thirds"] == pytest.approx(np.exp(-2 / 36 / 0.02), rel=1e-4)
    assert style(centred)["shallow_depth_of_field"] == pytest.approx(1)
    assert style(centred)["macro"] == pytest.approx(16 / (45 * 60), rel=0.05)


def test_lines_that_meet_converge_and_parallel_ones_do_not():
    meeting, parallel = np.zeros((2, 320, 320), np.uint8)
    for x in (-150, -50, 50, 270, 370, 470):
        cv2.line(meeting, (170, 90), (x, 320), 255, 2, cv2.LINE_AA)
        cv2.line(parallel, (x, 0), (x + 200, 320), 255, 2, cv2.LINE_AA)
    assert style(meeting)["vanishing_point"] > 0.9 > 0.6 > style(parallel)["vanishing_point"]


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("image_grain", lambda rgb: rgb + np.random.default_rng(0).normal(0, 15, rgb.shape)),
        ("soft_focus", lambda rgb: cv2.GaussianBlur(rgb, (0, 0), 2)),
        ("high_dynamic_range", lambda rgb: 128.0 + rgb - cv2.GaussianBlur(rgb, (0, 0), 10)),
    ],
)
def test_an_edit_raises_its_style(name, edit):
    assert style(edit(photo()))[name] > 1.05 * style(photo())[name]
