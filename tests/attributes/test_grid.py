import numpy as np
import pytest
from pytest import approx
from skimage import feature

from imgattr_dist.attributes import grid
from imgattr_dist.attributes.kernels.patterns import patterns
from imgattr_dist.errors import InputError
from tests.support.pictures import photo, picture, speckle, values


def test_patterns_are_scikit_images_inside_the_frame():
    levels = speckle((90, 70))
    expected = feature.local_binary_pattern(levels, 8, 1, "nri_uniform")
    assert len(np.unique(expected)) == 59
    assert np.mean(patterns(picture(levels))[1:-1, 1:-1] == expected[1:-1, 1:-1]) > 0.999


def test_cells_go_row_by_row_with_colours_first():
    pixels = np.zeros((9, 12, 3))
    pixels[:3, 4:8] = (0, 0, 255)  # Hue 5, saturation 2, value 2.
    pixels[6:, :4] = (128, 64, 80)  # 345 degrees is hue 0; saturation 1, value 1.
    measured = values("grid", pixels)
    assert list(measured) == [f"grid_{cell}_{value}" for cell in range(9) for value in range(131)]
    assert measured["grid_1_53"] == measured["grid_6_4"] == measured["grid_8_0"] == 1
    assert measured[f"grid_8_{72 + 57}"] == 1  # No neighbour is darker.


def test_equal_cells_average_to_the_whole_and_each_histogram_sums_to_1():
    whole, cells = (grid.cell_histograms(picture(photo(size=(120, 80))), size) for size in (1, 4))
    assert cells.mean(axis=0) == approx(whole[0])
    assert cells[:, :72].sum(axis=1) == approx(1)
    assert cells[:, 72:].sum(axis=1) == approx(1)


def test_size_is_a_setting_and_part_of_the_revision():
    assert len(values("grid", photo(), size="2")) == 4 * 131
    assert grid.family("2").settings == {"size": "2"}
    assert grid.family("2").revision != grid.family().revision


@pytest.mark.parametrize("size", ["0", "9", "2.5", "three", ""])
def test_a_wrong_size_is_refused(size):
    with pytest.raises(InputError, match="whole number from 1 to 8"):
        grid.family(size)
