import cv2
import numpy as np
import pytest
from pytest import approx
from scipy import ndimage

from imgattr_dist.attributes import clutter
from imgattr_dist.attributes.kernels.subbands import steerable_bands
from tests.support.pictures import disc, photo, picture, speckle, stripes


def measured(pixels):
    return clutter.measure(picture(pixels))


def test_a_flat_picture_has_the_documented_values():
    floors = 1e-4**0.5 / 0.2088 + 1e-3**0.5 / 0.0269
    found = {name: value for name, value in measured(np.full((70, 90, 3), (9, 99, 199))).items() if value}
    assert found == approx({"congestion": floors, "fractal_dimension": 2}, rel=1e-3)


@pytest.mark.parametrize("name", ["congestion", "subband_entropy", "surface_gradient", "beltrami_flow"])
def test_more_objects_are_more_clutter(name):
    random = np.random.default_rng(0)
    discs = [disc(*random.random(2), 0.04, random.integers(0, 200, 3).tolist(), side=128) for _ in range(60)]
    few, some, many = (measured(np.min(discs[:count], axis=0))[name] for count in (2, 15, 60))
    assert few < some < many


def test_congestion_on_coarse_grids_is_near_that_on_all_pixels():
    def spread(planes, sigma, floor):
        planes = np.dstack(planes).astype(float)
        mean = ndimage.gaussian_filter(planes, sigma, axes=(0, 1))
        products = ndimage.gaussian_filter(planes[..., None] * planes[..., None, :], sigma, axes=(0, 1))
        covariance = products - mean[..., None] * mean[..., None, :] + floor * np.eye(planes.shape[2])
        return abs(np.linalg.det(covariance)) ** (0.5 / planes.shape[2])

    lab, levels = picture(photo()).lab / 100, []
    for _ in range(3):
        light = lab[..., 0]
        slope = np.gradient(light, axis=1) + 1j * np.gradient(light, axis=0)
        doubled = slope**2 / (abs(slope) ** 2 + 0.01)
        contrast = abs(ndimage.gaussian_filter(light, 0.71) - ndimage.gaussian_filter(light, 1.14))
        maps = spread([lab], 3, 1e-4), spread([contrast], 3, 0), spread([doubled.real, doubled.imag], 14, 1e-3)
        levels.append(cv2.resize(np.dstack(maps), (241, 160)))
        lab = cv2.pyrDown(lab)
    expected = (np.max(levels, axis=0) / [0.2088, 0.0660, 0.0269]).sum(axis=2).mean()
    assert measured(photo())["congestion"] == approx(expected, rel=0.03)


@pytest.mark.parametrize(("scale", "angle"), [(0, 0), (1, 1), (2, 2), (1, 3)])
def test_a_wave_falls_in_the_pyramids_band_of_its_size_and_direction(scale, angle):
    bands = list(steerable_bands(picture(stripes(4 << scale, 45 * angle)).grey))
    assert len(bands) == 14
    assert np.argmax([band.std() for band in bands]) == 1 + 4 * scale + angle


def test_a_ramp():
    ramp = measured(np.tile(np.arange(256), (30, 1)))
    assert ramp["surface_gradient"] == approx(1 / np.hypot(1, 255 / 4), rel=0.01)
    assert ramp["beltrami_flow"] < 0.002  # A tilted plane is a minimal surface.
    assert ramp["fractal_dimension"] == approx(2, abs=0.02)
    assert ramp["grey_patch"] == ramp["colour_patch"] == 0


def test_white_noise_is_roughest_and_its_patches_take_every_shape():
    noise = measured(speckle((300, 300, 3)))
    assert noise["fractal_dimension"] == approx(3, abs=0.01)
    # Centring takes one dimension from each plane.
    assert (noise["grey_patch"], noise["colour_patch"]) == approx(np.log([8, 24]) / np.log([9, 27]), abs=0.01)
