"""The gist, elements and principles families."""

import cv2
import numpy as np
import pytest
from pytest import approx

from tests.support.pictures import disc, photo, picture, speckle, stripes, values


def group(measured, prefix):
    return [value for name, value in measured.items() if name.startswith(prefix)]


def test_gist_equals_full_transforms():
    pixels = photo("astronaut", (256, 256))
    cycles = np.fft.fftfreq(256, 1 / 256)
    low = 2 ** -((np.hypot.outer(cycles, cycles) / 4) ** 2)
    logs = np.log(1 + 255.0 * picture(pixels).grey)
    detail = logs - np.fft.ifft2(np.fft.fft2(logs) * low).real
    whitened = detail / (0.2 + abs(np.fft.ifft2(np.fft.fft2(detail**2) * low)) ** 0.5)
    spectrum = np.fft.fft2(np.pad(whitened, 32, "symmetric"))
    frequency = np.fft.fftfreq(320) + 1j * np.fft.fftfreq(320)[:, None]
    expected = []
    for scale, step in np.ndindex(4, 8):
        turn = np.angle(frequency * np.exp(-1j * np.pi * step / 8))
        gains = np.exp(-3.5 * (abs(frequency) * 1.85**scale / 0.3 - 1) ** 2 - 2 * np.pi * turn**2)
        expected.append(abs(np.fft.ifft2(spectrum * gains))[32:-32, 32:-32].reshape(4, 64, 4, 64).mean(axis=(1, 3)))
    errors = np.array(group(values("gist", pixels), "gist")) / np.ravel(expected) - 1
    assert np.abs(errors).mean() < 0.015
    assert np.abs(errors).max() < 0.1


def test_gist_names_the_size_direction_and_place_of_a_texture():
    pixels = np.full((256, 256), 128.0)
    pixels[64:128, 192:] = stripes(1.85 / 0.3, degrees=45, side=64)
    measured = values("gist", pixels)
    assert max(measured, key=measured.get) == "gist_s1_a2_r1_c3"


def test_elements_repeat_the_pixel_attributes():
    pixel = values("colour", photo()) | values("texture", photo())
    elements = {name.removeprefix("elements_"): value for name, value in values("elements", photo()).items()}
    assert len(elements.items() & pixel.items()) == 40


@pytest.mark.parametrize(("degrees", "kind", "tilt"), [(0, "static", 0), (90, "static", 0), (45, "slanted", 45)])
def test_one_straight_edge(degrees, kind, tilt):
    down, across = np.indices((200, 200)) - 100
    distance = across * np.sin(np.radians(degrees)) + down * np.cos(np.radians(degrees))
    measured = values("elements", 128 + 100 * np.tanh(distance - 0.2))
    assert measured[f"elements_{kind}_length"] >= 0.95 * (1 if tilt else 0.5**0.5)
    assert measured["elements_slanted_share"] == (kind == "slanted")
    assert measured["elements_line_tilt"] == approx(tilt, abs=1)


def test_no_lines_give_zeros():
    assert list(values("elements", np.zeros((50, 50))).values())[-8:] == [0] * 8


def test_principles_have_the_published_sizes_and_their_histograms_sum_to_1():
    measured = values("principles", photo())
    names = ("balance", "emphasis", "harmony", "variety", "gradation", "movement")
    assert [len(group(measured, name)) for name in names] == [60, 18, 2, 60, 9, 16]
    for prefix in ("balance_sector", "variety_h_", "variety_s_", "variety_v_", "movement_dir", "movement_length"):
        assert sum(group(measured, prefix)) == approx(1)


@pytest.mark.parametrize(
    ("name", "move"),
    [
        ("mirror_vertical", np.fliplr),
        ("mirror_horizontal", np.flipud),
        ("mirror_falling", np.transpose),
        ("mirror_rising", lambda plane: np.rot90(plane, 2).T),
        ("turn_180", lambda plane: np.rot90(plane, 2)),
    ],
)
def test_balance_finds_only_the_symmetry_that_is_there(name, move):
    plane = speckle((128, 128))
    measured = values("principles", np.maximum(plane, move(plane)))
    assert [key for key, value in measured.items() if "balance_v" in key and value > 0.99] == [f"balance_v_{name}"]


def test_emphasis_and_sectors_point_at_the_object():
    thirds, centre = (values("principles", disc(x, y, radius=0.04)) for x, y in ((2 / 3, 1 / 3), (0.5, 0.5)))
    assert thirds["emphasis_thirds"] > 2 * centre["emphasis_thirds"]
    assert centre["emphasis_centre"] > 2 * thirds["emphasis_centre"]
    assert sum(thirds[f"balance_sector_{start}"] for start in (30, 40, 50)) > 0.95


@pytest.mark.parametrize(
    ("other", "expected"), [((255, 128, 0), (1, 1)), ((0, 255, 255), (0.5, 1)), ((0, 255, 0), (0.5, 0.5))]
)
def test_harmony_of_red_with_orange_cyan_and_green(other, expected):
    measured = values("principles", np.array([[(255, 0, 0)] * 256 + [other] * 256] * 256))
    assert group(measured, "harmony") == approx(expected)
    assert measured["variety_colours"] == 2


def test_a_gradient_is_gradual_and_stripes_are_not():
    ramp, ribbed = (values("principles", pixels) for pixels in (np.tile(np.arange(256), (256, 1)), stripes(8)))
    assert ramp["gradation_l_smoothness"] > 0.85 > 0.1 > ribbed["gradation_l_smoothness"]


def test_the_gaze_follows_a_row_of_dots():
    pixels = np.full((256, 256), 255, np.uint8)
    for x, shade in zip(range(20, 256, 43), (0, 90, 30, 120, 60, 10), strict=True):
        cv2.circle(pixels, (x, 128), 4, shade, -1)
    measured = values("principles", pixels)
    assert measured["movement_direction_left"] + measured["movement_direction_right"] >= 5 / 9
