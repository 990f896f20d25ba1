"""The 59 pixel attributes against scikit-image, SciPy and PyWavelets."""

import numpy as np
import pytest
import pywt
from scipy import ndimage, signal, stats
from skimage import color, feature, filters, segmentation, transform, util

from imgattr_dist.attributes.kernels.edges import canny
from imgattr_dist.attributes.kernels.hsv import hsv
from imgattr_dist.attributes.kernels.segments import segment_count
from tests.support.pictures import photo, picture, speckle, values


@pytest.fixture(params=["chelsea", "astronaut", "tiny"])
def rgb(request):
    return speckle((37, 26, 3)) if request.param == "tiny" else photo(request.param)


def hsv_planes(rgb):
    return zip("hsv", np.moveaxis(color.rgb2hsv(rgb), 2, 0), strict=True)


def test_views_equal_scikit_images():
    rgb = speckle((200, 200, 3))
    views = picture(rgb)
    np.testing.assert_allclose(np.dstack(hsv(views)), color.rgb2hsv(rgb), atol=1e-6)
    np.testing.assert_allclose(views.grey, color.rgb2gray(rgb), atol=1e-6)
    np.testing.assert_allclose(views.lab, color.rgb2lab(rgb), atol=0.6)


def test_hue_variance_is_the_circular_variance(rgb):
    expected = stats.circvar(color.rgb2hsv(rgb)[..., 0], high=1)
    assert values("colour", rgb)["hue_variance"] == pytest.approx(expected, abs=2e-4)


def test_canny_marks_the_same_pixels(rgb):
    assert np.count_nonzero(canny(picture(rgb).grey) != feature.canny(color.rgb2gray(rgb))) <= 2


def test_segments_on_all_pixels_are_felzenszwalbs(rgb):
    expected = segmentation.felzenszwalb(rgb, scale=200, sigma=0, min_size=50).max() + 1
    assert segment_count(rgb, 200, 50) == pytest.approx(expected, rel=0.1)


def test_regions_on_a_stride_are_near_the_full_count(rgb):
    expected = segmentation.felzenszwalb(rgb, scale=200, sigma=0.8, min_size=50).max() + 1
    assert values("shape", rgb)["regions"] == pytest.approx(expected, rel=0.3)


def test_wavelets_and_depth_of_field(rgb):
    measured = values("texture", rgb) | values("shape", rgb)
    for key, plane in hsv_planes(rgb):
        _, coarse, medium, fine = map(np.abs, pywt.wavedec2(plane, "db2", level=3))
        for level, bands in enumerate((fine, medium, coarse), 1):
            assert measured[f"wavelet_{key}{level}"] == pytest.approx(bands.mean(), rel=1e-4)
        assert measured[f"wavelet_{key}"] == pytest.approx(fine.mean() + medium.mean() + coarse.mean(), rel=1e-4)
        rows, columns = (slice(side // 4, side * 3 // 4) for side in fine.shape[1:])
        assert measured[f"low_dof_{key}"] == pytest.approx(fine[:, rows, columns].sum() / fine.sum(), rel=1e-4)


def test_cooccurrence(rgb):
    measured = values("texture", rgb)
    for key, plane in hsv_planes(rgb):
        angles = np.radians([0, 45, 90, 135])
        matrix = feature.graycomatrix(util.img_as_ubyte(plane) >> 5, [1], angles, 8, symmetric=True, normed=True)
        for statistic in ("contrast", "correlation", "ASM", "homogeneity"):
            expected = feature.graycoprops(matrix, statistic).mean()
            assert measured[f"glcm_{key}_{statistic.lower()}"] == pytest.approx(expected, rel=2e-3, abs=1e-3)


def test_grey_entropy(rgb):
    expected = filters.rank.entropy(util.img_as_ubyte(color.rgb2gray(rgb)), np.ones((9, 9))).mean()
    assert values("texture", rgb)["grey_entropy"] == pytest.approx(expected, rel=0.005)


def test_tamura(rgb):
    grey, measured = color.rgb2gray(rgb), values("texture", rgb)
    gaps = []
    for half in (1, 2, 4, 8, 16):
        means = ndimage.uniform_filter(grey, 2 * half)
        gaps.append(np.abs([means - np.roll(means, 2 * half, axis) for axis in (0, 1)]))
        gaps[-1] = np.maximum(np.roll(gaps[-1][0], -half, 0), np.roll(gaps[-1][1], -half, 1))
    assert measured["coarseness"] == pytest.approx(np.mean(2 << np.argmax(np.round(gaps, 9), axis=0)), rel=0.02)

    kurtosis = stats.kurtosis(grey, axis=None, fisher=False)
    assert measured["tamura_contrast"] == pytest.approx(grey.std() / kurtosis**0.25, rel=1e-4)

    gradient = ndimage.prewitt(grey, 1) + 1j * ndimage.prewitt(grey, 0)
    strong = gradient[abs(gradient.real) + abs(gradient.imag) >= 24 / 255]
    tally = np.histogram(np.angle(strong) % np.pi, 16, (0, np.pi))[0]
    assert measured["directionality"] == pytest.approx(1 - stats.entropy(tally, base=16), abs=2e-4)


def test_gist_is_the_mean_gabor_response():
    rgb = photo("coffee", (500, 333))
    square = transform.resize(color.rgb2gray(rgb), (256, 256))
    responses = []
    for scale, step in np.ndindex(4, 8):
        kernel = filters.gabor_kernel(0.3 / 1.85**scale, step * np.pi / 8)
        responses.append(abs(signal.fftconvolve(np.pad(square, len(kernel) // 2, "wrap"), kernel, "valid")).mean())
    assert values("texture", rgb)["gist"] == pytest.approx(np.mean(responses), rel=0.015)
