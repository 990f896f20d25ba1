"""Rates, identifiers, periods and controls that vary among an image's rows, as they are read."""

import numpy as np
import pandas as pd
import pytest

from imgattr_dist.errors import InputError
from imgattr_dist.learning.data import labels as reading
from imgattr_dist.learning.data.controls import Baseline
from imgattr_dist.options import TrainOptions
from tests.support.clicks import labels_in
from tests.support.stores import image_names

IMAGES = image_names(200)


@pytest.fixture
def random():
    return np.random.default_rng(1)


def read(columns, target="y", **options):
    sheet = pd.DataFrame(columns)
    sheet["image"] = np.resize(IMAGES, len(sheet)) if "image" not in sheet else np.array(IMAGES)[sheet.image]
    return labels_in(TrainOptions("store", sheet, "run", target=target, **options), IMAGES)


def test_a_rate_is_its_sums_divided_and_weighs_as_its_denominator():
    sheet = {"image": [0, 0, 1, 2, 3], "Clicks": [90, 50, 0, 3, None], "views": [900, 100, 10, 0, 5]}
    labels = read(sheet, "clicks / views")
    assert labels.observed[:, 0] == pytest.approx([0.14, 0]) and labels.weights.tolist() == [1000, 10]
    assert labels.left_out[0].count == 2
    assert read({"clicks": [2, None], "views": [10, 10]}, "clicks/views").observed[:, 0].tolist() == [0.2, 0]
    assert read({"km/h": [3, 4], "km": 1, "h": 1}, "km/h").observed[:, 0].tolist() == [3, 4]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "y/shown"}, "no column 'shown'"),
        ({"target": "y/y"}, "two different columns"),
        ({"target": "y/n", "weight": "id"}, "leave out --weight"),
        ({"target": None}, "either --target"),
        ({"pairs": "a,b"}, "either --target"),
        ({"target": None, "pairs": "a,a"}, "two different columns"),
        ({"target": None, "pairs": "a,b", "time": "n"}, "takes no --within"),
        ({"within": "y"}, "cannot be both"),
        ({"within": "blank"}, "has one in 'blank'"),
        ({"controls": "id"}, "200 values for 200 labels"),
        ({"time": "n"}, "needs two periods"),
        ({"category_column": "kind"}, "no column 'kind'"),
    ],
)
def test_options_that_cannot_work_name_the_cause(options, message):
    with pytest.raises(InputError, match=message):
        read({"y": range(200), "n": 5, "id": range(200), "blank": ""}, **options)


@pytest.mark.parametrize(
    ("name", "is_levels"),
    [
        ("zip", True),
        ("sellerId", True),
        ("long", True),
        ("jumpy", True),
        ("age", False),
        ("items_in_store", False),
        ("price", False),
    ],
)
def test_identifiers_are_told_from_quantities(random, name, is_levels):
    numbers = random.permutation(50)[np.arange(200) // 4]
    target = random.normal(size=200) + (2 * random.normal(size=50)[numbers] if name == "jumpy" else numbers / 20)
    column = {"long": 734_001 + numbers, "price": 100_000 + 5000 * numbers}.get(name, numbers)
    assert bool(read({"y": target, name: column}, controls=name).controls.factors) == is_levels


def test_numbers_that_recur_only_for_relisted_items_stay_a_quantity(random):
    items = np.arange(200) % 170
    sheet = {"y": random.normal(size=200)[items], "sqft": random.integers(700, 9000, 200)[items]}
    assert not read(sheet, controls="sqft").controls.factors


@pytest.mark.parametrize("is_rate", [True, False])
def test_a_control_is_taken_out_of_rows_before_they_are_averaged(random, is_rate):
    merit, images, december = random.uniform(1, 3, 200), np.tile(np.arange(200), 2), np.repeat([0, 1], 200)
    # The better an image, the more of its impressions fall in December.
    views = np.where(december, merit[images], 4 - merit[images])
    values = merit[images] * (1 + december) / 100 if is_rate else merit[images] + december - 2
    labels = read({"y": values, "n": views, "month": np.array(["Nov", "Dec"])[december]}, weight="n", controls="month")
    apart = labels.observed[:, 0] / merit if is_rate else labels.observed[:, 0] - merit
    assert np.ptp(apart) < 1e-4 and not labels.controls


def test_days_that_no_image_bridges_are_still_held_equal(random):
    images, later = np.repeat(np.arange(200), 5), np.arange(200) >= 100
    days = np.tile(np.arange(5), 200) + 5 * later[images]
    labels = read(
        {"image": images, "y": days + random.normal(0, 0.1, 1000) - 5, "day": [f"d{day}" for day in days]},
        controls="day",
    )
    assert Baseline(labels.controls, np.ones(200)).residuals(labels.observed).std() < 0.06


def test_an_identifier_of_many_levels_leaves_a_quantity_held_equal(random):
    images, prices = np.repeat(np.arange(200), 30), random.uniform(10, 90, 200)
    sheet = {
        "image": images,
        "y": prices[images] - 50,
        "price": prices[images],
        "user_id": random.integers(1200, size=6000),
    }
    labels = read(sheet, controls=["price", "user_id"])
    assert Baseline(labels.controls, np.ones(200)).residuals(labels.observed).std() < 1e-3


@pytest.mark.parametrize(
    ("times", "start"),
    [
        (pd.date_range("2026-10-01", "2026-12-31"), "2026-12-04"),
        (pd.date_range("2026-12-10", "2026-12-31").strftime("%d.%m.%Y"), "2026-12-25"),
        (["2026-12-30 08:00", "2026-12-31 09:00", "2026-12-31 23:00"], "2026-12-31"),
        (["2026-01", "2026-02", "2026-03"], "2026-03-01"),
        ([2024, 2026, 2025], "when 2026"),
    ],
)
def test_the_latest_period(times, start):
    labels = read({"y": range(400), "when": np.resize(np.array(times), 400)}, time="when")
    assert labels.question.latest_start == start and 0 < labels.latest.mean() < 1


def test_an_image_has_a_label_in_each_of_its_sets_up_to_a_limit(monkeypatch):
    sheet = {"image": [0, 0, 0, 1, 2], "y": [1, 3, 7, 5, 9], "test": ["a", "A", "b", "b", None]}
    labels = read(sheet, within="test")
    assert (labels.images.tolist(), labels.observed[:, 0].tolist()) == ([0, 0, 1], [2, 7, 5])
    assert str(labels.left_out[0]) == "1 rows have no test, such as row 5"
    monkeypatch.setattr(reading, "MAX_REPEATS", 0)
    with pytest.raises(InputError, match="2 images have 3 labels"):
        read(sheet, within="test")


def test_a_category_column_that_is_the_target_or_empty_is_no_category():
    assert read({"category": ["a", "b"]}, "category").categories is None
    assert read({"y": [1, 2], "category": ""}).categories is None
    assert read({"y": [1, 2, 3], "Category": ["Shoes", "shoes", ""]}).categories.tolist()[1:] in (
        ["Shoes", "uncategorised"],
        ["shoes", "uncategorised"],
    )
