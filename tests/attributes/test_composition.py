"""Each name in the composition family is true of pictures made to have that quality."""

import cv2
import numpy as np
import pytest
from pytest import approx
from scipy import stats
from skimage import color

from tests.support.pictures import disc, photo, speckle, stripes, values


def composition(pixels):
    return values("composition", pixels)


def rising(name, pictures):
    return (np.diff([composition(pixels)[name] for pixels in pictures]) > 0).all()


def test_symmetry_is_of_the_named_axis_and_ignores_contrast():
    half = photo("astronaut")
    across, down = composition(np.hstack([half, half[:, ::-1]])), composition(np.vstack([half, half[::-1]]))
    assert across["symmetry_left_right"] > 0.99 > 0.5 > across["symmetry_top_bottom"]
    assert down["symmetry_top_bottom"] > 0.99 > 0.5 > down["symmetry_left_right"]
    assert composition(half / 4 + 96)["symmetry_left_right"] == approx(
        composition(half)["symmetry_left_right"], abs=0.05
    )


@pytest.mark.parametrize("inverted", [False, True])
def test_weight_lies_on_the_object_whatever_the_background(inverted):
    measured = composition(255 - disc(0.8, 0.3) if inverted else disc(0.8, 0.3))
    assert (measured["mass_x"], measured["mass_y"]) == approx((0.8, 0.3), abs=0.01)
    assert measured["mass_offset"] == approx(np.hypot(0.3, 0.2), abs=0.01)
    assert measured["balance_left_right"] == measured["balance_top_bottom"] == 0


def test_an_equal_object_opposite_restores_balance():
    measured = composition(np.minimum(disc(0.2, 0.3), disc(0.7, 0.2)))
    assert measured["balance_left_right"] > 0.97
    assert measured["balance_top_bottom"] == 0


@pytest.mark.parametrize(("x", "y", "to_thirds"), [(1 / 3, 2 / 3, 0), (2 / 3, 1 / 3, 0), (0.5, 0.5, 2**0.5 / 6)])
@pytest.mark.parametrize("ground", ["white", "striped"])
def test_the_focal_point_is_the_odd_one_out(x, y, to_thirds, ground):
    pixels = disc(x, y, radius=0.05)
    if ground == "striped":
        pixels = np.where(pixels == 255, stripes(16)[..., None] / 2 + 100, pixels)
    measured = composition(pixels)
    assert (measured["saliency_x"], measured["saliency_y"]) == approx((x, y), abs=0.03)
    assert measured["saliency_thirds_distance"] == approx(to_thirds, abs=0.03)
    assert measured["saliency_centre_distance"] == approx(np.hypot(x - 0.5, y - 0.5), abs=0.03)


def test_scattered_objects_spread_the_saliency():
    scattered = np.min([disc(x, y) for x, y in ((0.2, 0.2), (0.8, 0.3), (0.4, 0.8))], axis=0)
    assert rising("saliency_spread", [disc(0.5, 0.5), scattered])


def test_negative_space_is_the_plain_share_and_fine_texture_is_not_plain():
    pixels = np.linspace(150, 220, 512)[:, None].repeat(512, axis=1)
    pixels[:, :128] = speckle((512, 128))
    assert composition(pixels)["negative_space"] == approx(0.75, abs=0.03)


@pytest.mark.parametrize("slope", [0, -2, -3])
def test_fourier_slope_recovers_a_planted_one(slope):
    frequency = np.hypot.outer(np.fft.fftfreq(300), np.fft.fftfreq(400)) + 1e-3
    field = np.fft.ifft2(np.fft.fft2(speckle((300, 400)) - 127.5) * frequency ** (slope / 2)).real
    assert composition(128 + 30 * stats.zscore(field, axis=None))["fourier_slope"] == approx(slope, abs=0.15)


def test_orientation_entropy_counts_directions():
    crossed = np.hstack([stripes(16), stripes(16, 90)])
    entropies = [composition(pixels)["orientation_entropy"] for pixels in (stripes(16), crossed, disc(0.5, 0.5, 0.4))]
    assert entropies == approx([0, np.log(2) / np.log(16), 1], abs=0.05)


def test_self_similarity_is_high_when_every_part_is_alike():
    assert composition(stripes(16))["self_similarity"] == approx(1)
    assert composition(np.hstack([stripes(16), stripes(16, 90)]))["self_similarity"] == approx(0.5, abs=0.03)


def test_sharpness_falls_with_blur_and_not_with_contrast():
    sharp = photo("astronaut")
    assert rising("sharpness", [*(cv2.GaussianBlur(sharp, (0, 0), sigma) for sigma in (4, 2, 1, 0.5)), sharp])
    assert composition(sharp / 3)["sharpness"] == approx(composition(sharp)["sharpness"], abs=0.01)


@pytest.mark.parametrize("sigma", [2, 10])
def test_noise_recovers_what_was_added_to_a_pattern(sigma):
    noisy = stripes(40, 30) / 2 + 64 + np.random.default_rng(0).normal(0, sigma, (256, 256))
    assert composition(noisy)["noise"] == approx(sigma, rel=0.08)


def test_clipping():
    measured = composition([[0, 5, 6, 128, 128, 128, 249, 250, 252, 255]])
    assert (measured["clipped_shadows"], measured["clipped_highlights"]) == approx((0.2, 0.3))


def test_colour_moments():
    rgb = photo("coffee")
    measured = composition(rgb)
    for space, planes, tolerance in (("rgb", rgb.astype(float), 1e-3), ("lab", color.rgb2lab(rgb), 1)):
        for key, plane in zip(space, planes.reshape(-1, 3).T, strict=True):
            moments = [measured[f"{space}_{key}_{moment}"] for moment in ("mean", "sd", "skew")]
            assert moments == approx([plane.mean(), plane.std(), np.cbrt(stats.moment(plane, 3))], abs=tolerance)


def test_micro_texture():
    specks = np.zeros((60, 60))
    specks[1::3, 1::3] = 255
    assert (composition(specks)["lbp_spots"], composition(specks)["lbp_flat"]) == approx((1 / 9, 8 / 9))
    down, across = np.indices((60, 60))
    assert composition(down + 3 * across)["lbp_edges"] > 0.9
    assert composition(speckle((60, 60)))["lbp_irregular"] > 0.25 > composition(down)["lbp_irregular"]
    ridge = 4 * across - 8 * abs(down - 3) + 30
    assert composition(ridge[:7, :50])["lbp_corners"] > composition(4 * across)["lbp_corners"] + 0.1
    assert rising("lbp_entropy", [down * 0, specks, photo()])
