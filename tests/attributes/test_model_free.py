"""What holds for every family that needs no model."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from imgattr_dist.attributes import clutter
from imgattr_dist.attributes.family import Family, each_picture
from imgattr_dist.attributes.registry import BUILT_IN, build_families
from imgattr_dist.threads import ONE_THREAD_ENVIRONMENT
from tests.support.pictures import MODEL_FREE, photo, picture, speckle

FAMILIES = [*build_families(MODEL_FREE), Family("clutter", "", "", clutter.COLUMNS, each_picture(clutter.measure))]
SHAPES = [(1, 1), (1, 2), (2, 1), (3, 3), (1, 512), (512, 2), (5, 17), (33, 31), (512, 35)]


def odd_pictures():
    flat = [np.full((*shape, 3), level) for shape in ((1, 1), (40, 50)) for level in (0, 255, (250, 3, 90))]
    lone_pixel = np.pad([[255]], 20)
    return [picture(pixels) for pixels in (*(speckle((*shape, 3)) for shape in SHAPES), *flat, lone_pixel)]


each_family = pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)


@pytest.mark.slow
@each_family
@pytest.mark.filterwarnings("error")
def test_odd_pictures_give_the_declared_columns_and_finite_values_or_documented_nulls(family):
    pictures = odd_pictures()
    measured = family.measure(pictures)
    assert list(measured) == [column.name for column in family.columns]
    for column in family.columns:
        found = measured[column.name]
        assert found.shape == ((len(pictures), column.length) if column.length else (len(pictures),))
        assert (np.isfinite(found) | (np.isnan(found) & ("null" in column.description))).all(), column.name
        if column.unit == "0 to 1" or column.unit.startswith("share"):
            assert ((found > -1e-6) & (found < 1 + 1e-6)).all(), column.name


def test_no_family_spoils_the_views_that_it_shares():
    shared = picture(photo())
    for family in FAMILIES:
        family.measure([shared])
    for family in FAMILIES:
        np.testing.assert_equal(family.measure([shared]), family.measure([picture(photo())]))


def test_names_are_unique_across_all_families_whatever_their_case():
    names = [column.name.lower() for family in build_families(BUILT_IN) for column in family.columns]
    assert len(set(names)) == len(names)


def test_sizes_are_the_published_ones():
    sizes = {family.name: len(family.columns) for family in FAMILIES}
    assert [sizes[name] for name in ("compression", "gist", "elements", "principles")] == [329, 512, 48, 165]


@each_family
def test_columns_are_explained(family):
    assert len({column.label for column in family.columns}) == len(family.columns)
    assert all(column.unit and column.description.endswith(".") for column in family.columns)


@pytest.mark.slow
def test_kernels_stay_in_bounds_and_need_no_cache_folder():
    # With this locator alone and no folder named, numba has nowhere to write, as in a read-only install.
    settings = {
        "NUMBA_BOUNDSCHECK": "1",
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": "",
    }
    script = (
        "from tests.attributes.test_model_free import FAMILIES, odd_pictures\n"
        "print(sum(len(family.measure(odd_pictures())) for family in FAMILIES))"
    )
    root = Path(__file__).parents[2]
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | ONE_THREAD_ENVIRONMENT | settings,
        cwd=root,
        capture_output=True,
        text=True,
    )
    assert done.stdout.strip() == str(sum(len(family.columns) for family in FAMILIES)), done.stderr
