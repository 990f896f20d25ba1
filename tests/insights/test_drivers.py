"""Drivers as `train` gives them, against planted truths."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from imgattr_dist import pick
from imgattr_dist.attributes.registry import build_families
from imgattr_dist.learning.data.attributes import attributes_of
from imgattr_dist.storage.store import Store

ROWS = 500


def echoing(random, rows=ROWS):
    """Thirty attributes that share five factors, so that every cause has echoes."""
    return random.normal(size=(rows, 5)) @ random.normal(0, 0.4, (5, 30)) + random.normal(0, 0.7, (rows, 30))


def shapes(run):
    return [(driver.attribute, driver.shape) for driver in run.drivers]


def test_causes_come_out_with_their_shape_and_size_in_one_order_everywhere(learn, random):
    x = echoing(random)
    run = learn(x, y=5 + x[:, 0] - 0.6 * x[:, 1] - 0.25 * (x[:, 2] - 0.2) ** 2 + random.normal(0, 0.4, ROWS))
    assert shapes(run) == [("x0", "rises"), ("x1", "falls"), ("x2", "peak")] and len(run.findings) > 10
    (low, high), first, peak = np.percentile(x, [10, 90], axis=0), run.drivers[0], run.drivers[2]
    assert first.low < high[0] - low[0] < first.high and first.lift is None
    assert peak.best == pytest.approx(0.2, abs=0.35) and peak.low < 0.25 * (low[2] - 0.2) ** 2 < peak.high
    assert run.headlines[2].startswith("Images with medium x2, around") and "than those around" in run.headlines[2]

    sheet, page = pd.read_csv(f"{run.path}/drivers.csv"), Path(run.path, "report.html").read_text()
    assert " ".join(sheet) == (
        "rank attribute alternatives shape best effect low high lift images category scope outcome sentence"
    )
    assert list(sheet.sentence) == run.headlines == sorted(run.headlines, key=page.index)
    metrics = json.loads(Path(run.path, "metrics.json").read_text())
    assert metrics["drivers"] == 3 and metrics["drivers_pearson"] > 0.9


def test_a_file_s_shape_is_named_with_a_caution_and_is_no_advice(learn, random):
    names = [column.name for column in build_families(["shape"])[0].columns]
    values = random.normal(size=(ROWS, len(names)))
    run = learn(None, real={"shape": values}, y=values[:, names.index("aspect")] + random.normal(0, 1, ROWS))
    assert shapes(run) == [("aspect", "rises")]
    assert run.headlines[0].endswith("This may only mark the camera or the source.")
    assert "No way of shooting a photo stood out." in Path(run.path, "report.html").read_text()


def test_covers_from_labels_that_a_listing_shares_come_with_a_warning(learn, random, tmp_path, caplog):
    listing = np.arange(120) // 3
    x = random.normal(size=(40, 2))[listing]
    run = learn(x + random.normal(0, 0.3, x.shape), y=x[:, 0], sku=listing, options={"group": "sku"})
    pick(run.path, tmp_path / "store", sheet=tmp_path / "labels.csv", within="sku")
    assert "has not learned which makes the better cover" in caplog.text


def test_of_near_twins_the_plain_name_leads(learn, random):
    names = [column.name for column in build_families(["colour"])[0].columns]
    x, light = random.normal(size=(ROWS, len(names))), names.index("light")
    x[:, names.index("dominance")] = -x[:, light] + random.normal(0, 0.1, ROWS)
    x[:, names.index("pleasure")] = x[:, light]
    (driver,) = learn(None, {"colour": x}, y=random.normal(size=ROWS) - x[:, names.index("dominance")]).drivers
    assert (driver.attribute, set(driver.alternatives)) == ("light", {"dominance", "pleasure"})


def test_a_rate_is_told_as_a_percentage_and_few_impressions_count_for_little(learn, random):
    x, views = echoing(random), random.choice([3, 20_000], ROWS)
    rates = 0.05 + 0.005 * x[:, 4]
    run = learn(x, y=random.binomial(views, rates) / views, views=views, options={"weight": "views"})
    low, high = np.percentile(rates, [10, 90])
    assert shapes(run) == [("x4", "rises")] and run.drivers[0].lift == pytest.approx((high - low) / 0.05, rel=0.1)
    said = float(run.headlines[0].partition("average ")[2].partition("% higher y")[0])
    assert said == pytest.approx(100 * (high / low - 1), rel=0.1)


def test_a_long_tail_is_told_in_its_own_units(learn, random):
    x = random.normal(size=(ROWS, 6))
    x[:, 0] = random.random(ROWS) < 0.08
    sales = np.exp(3 + np.log(2) * x[:, 0] + 0.8 * x[:, 1] + random.normal(0, 0.1, ROWS))
    _, rare = learn(x, y=sales).drivers
    assert (rare.shape, rare.images) == ("present", x[:, 0].sum())
    assert rare.effect == pytest.approx((sales / 2 ** x[:, 0]).mean(), rel=0.1)


def test_what_a_control_explains_is_no_driver(learn, random):
    x, age = echoing(random), random.normal(size=ROWS)
    x[:, 1] += 2 * age
    run = learn(x, y=x[:, 0] + 2 * age + random.normal(0, 0.5, ROWS), age=age, options={"controls": "age"})
    assert shapes(run) == [("x0", "rises")]


def test_a_driver_that_another_masks_says_so(learn, random):
    x = random.normal(size=(ROWS, 4))
    x[:, 1] += x[:, 0]
    run = learn(x, y=x[:, 1] - 0.5 * x[:, 0] + random.normal(0, 0.3, ROWS))
    assert [line.startswith("With the other drivers held equal") for line in run.headlines] == [False, True]


@pytest.mark.slow
def test_photos_that_share_a_label_still_give_their_driver(learn, random):
    house = np.arange(600) // 4
    x = echoing(random, 150)[house] + random.normal(0, 0.5, (600, 30))
    price = x[:, 3].reshape(150, 4).mean(1) + random.normal(0, 0.5, 150)
    assert shapes(learn(x, y=price[house], g=house, options={"group": "g"}))[0] == ("x3", "rises")


@pytest.mark.slow
def test_two_classes_are_told_by_the_good_one(learn, random):
    x = echoing(random)
    run = learn(x, y=np.where(random.random(ROWS) < expit(1.2 * x[:, 0]), "good", "poor"))
    assert [(driver.attribute, driver.shape, driver.outcome) for driver in run.drivers] == [("x0", "rises", "good")]
    assert "a higher chance that y is “good”" in run.headlines[0] and run.metrics["alone"]["drivers"]["auc"] > 0.7


@pytest.mark.slow
def test_each_driver_of_votes_names_its_outcome(learn, random):
    x = echoing(random)
    shares = softmax(np.column_stack([0.8 * x[:, 0], -0.5 * x[:, 1], np.zeros((ROWS, 2))]), axis=1)
    votes = dict(zip("abcd", np.array([random.multinomial(40, row) for row in shares]).T, strict=True))
    run = learn(x, **votes, options={"target": "a,b,c,d"})
    assert [(d.attribute, d.shape, d.outcome) for d in run.drivers] == [("x0", "rises", "a"), ("x1", "falls", "b")]


def test_without_a_signal_there_is_no_driver_and_every_attribute_has_a_result(learn, random):
    x = random.normal(size=(120, 4))
    x[:, 1], x[:, 2] = 7, np.arange(120) < 3
    run = learn(x, y=random.normal(size=120))
    assert run.headlines == [] and pd.read_csv(f"{run.path}/drivers.csv").empty
    assert list(pd.read_csv(f"{run.path}/attributes.csv").result) == [
        "tested, no evidence",
        "the same in all images",
        "too few images show it",
        "tested, no evidence",
    ]


def test_a_technical_measure_that_only_corrects_another_is_left_out(learn, random):
    names = [column.name for column in build_families(["texture"])[0].columns]
    x, coarse, fine = random.normal(size=(ROWS, len(names))), names.index("wavelet_s3"), names.index("wavelet_s1")
    x[:, coarse] += x[:, fine]
    run = learn(None, {"texture": x}, y=x[:, coarse] - 0.5 * x[:, fine] + random.normal(0, 0.3, ROWS))
    assert shapes(run) == [("wavelet_s3", "rises")]


def test_a_released_table_is_spoken_of_in_todays_words():
    families = Store(Path(__file__).parents[1] / "formats/1/store").current().commit.families
    stored = {column.name: column.label for family in families for column in family.columns}
    today = {attribute.name: attribute.label for attribute in attributes_of(families)}
    assert stored["hue_variance"] == "variety of hues" != today["hue_variance"] and set(today) == set(stored)


def test_a_fault_of_the_darkest_few_is_no_peak_and_is_told_as_an_extreme(learn, random):
    x = random.normal(size=(2000, 3))
    run = learn(x, y=random.normal(size=2000) - 6 * np.maximum(-1.4 - x[:, 0], 0))
    assert shapes(run) == [("x0", "rises")]
    assert run.headlines[0].startswith("Images with the very least x0 average") and " lower y" in run.headlines[0]


def test_a_count_can_peak(learn, random):
    x = random.integers(0, 5, (ROWS, 3)).astype(float)
    (driver,) = learn(x, y=random.normal(size=ROWS) - (x[:, 1] - 2) ** 2).drivers
    assert (driver.shape, driver.best, driver.effect) == ("peak", 2, pytest.approx(4, rel=0.15))


@pytest.mark.slow
def test_a_chance_stays_between_nothing_and_all(learn, random):
    x = random.normal(size=(ROWS, 3))
    (driver,) = learn(x, y=np.where(x[:, 0] > 0, "good", "bad")).drivers
    assert 0.8 < driver.low <= driver.effect <= driver.high <= 1


def test_a_measure_that_does_not_follow_its_name_is_not_stated_nor_is_its_echo(learn, random):
    names = [column.name for column in build_families(["content"])[0].columns]
    x, offset = random.normal(size=(ROWS, len(names))), names.index("subject_offset")
    x[:, names.index("congestion")] += x[:, offset]
    run = learn(None, {"content": x}, y=x[:, offset] + random.normal(0, 0.5, ROWS))
    results = pd.read_csv(f"{run.path}/attributes.csv").set_index("attribute").result
    assert not run.drivers and results["subject_offset"] == "not shown to follow its name"
