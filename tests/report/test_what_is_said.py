"""The sentences of a run's report, on sheets whose truth is known."""

import shutil
from collections import Counter

import numpy as np
import pytest
from bs4 import BeautifulSoup
from PIL import Image
from scipy.stats import entropy

from imgattr_dist import similar, train
from imgattr_dist.insights.wording import levels
from imgattr_dist.learning.data.targets import Classes
from imgattr_dist.report import thumbnails
from imgattr_dist.report.plots import Axis
from imgattr_dist.storage.store import Store
from tests.support.data import blotches, encoded
from tests.support.pages import LONG, RUNS, Made, words
from tests.support.stores import made_store, write_sheet

TERMS = ["deviation", "q", "group", "groups", "fold", "folds", "divergence", "correlation", "driver"]
TERMS += ["NDCG@10", "DCFA"]


def learned(folder, values, options=(), **columns):
    if not (folder / "store").exists():
        made_store(folder / "store", values, pictures=folder / "images")
    images = Store(folder / "store").current().read(["image"])["image"].to_pylist()
    sheet = write_sheet(folder / "labels.csv", image=images, **columns)
    train(folder / "store", sheet, folder / "run", **{"target": "y", "models": "lasso", "folds": 3} | dict(options))
    return Made(folder / "run/report.html", None)


@pytest.fixture
def x():
    return np.random.default_rng(0).normal(size=(150, 4))


@pytest.mark.parametrize("kind", [*RUNS, "recommendation"])
def test_no_term_is_used_before_it_is_explained(made, kind):
    page, explained = made(kind).soup(), set()
    for text in page.find_all(string=True):
        if text.parent.name == "dfn":
            explained.add(text.lower().split()[-1].removesuffix("s"))
        elif text.parent.name != "code":
            used = {word.strip(".,;:()“”").lower() for word in text.split()}
            assert not {term.lower().removesuffix("s") for term in TERMS if term.lower() in used} - explained, text


def test_the_first_screen_says_what_can_be_changed_and_takes_no_side(made):
    higher, lower = words(made("score").soup().select(".answers dd")[2]).split("; images")
    assert "with more x0" in higher and "with medium x1" in higher and "have higher" in higher and "dog" not in higher
    assert lower.startswith(" with more x2 (in bags) have lower") and "the direction that you want" in lower
    assert "choose among the images of one listing" in words(made("within").soup().select_one(".answers"))


def test_an_attribute_that_moves_oppositely_is_said_to(made):
    cluster = made("score").soup().select_one(".finding:has(li)")
    assert {code.text for code in cluster.select("code")} == {"x0", "x4"}
    assert words(cluster.select_one(".relation")).startswith("It moves opposite to x")


def test_votes_are_told_by_outcome_in_points_and_every_worst_miss_is_shown(made):
    page, predictions = made("votes").soup(), made("votes").csv("predictions")
    assert page.h1.text == "What goes with the votes" and "lower is better" in page.select_one("#method").text
    assert len(page.select("#short-list h4")) > 1 and len(page.select("#findings summary")) == 3
    assert all("points" in figures.text for figures in page.select(".figures"))
    assert "findings, of" in page.select_one("#findings p").text
    shares = (predictions.filter(regex=f"^{side}_(?!class)") for side in ("observed", "predicted"))
    worst = predictions.image[np.argsort(-entropy(*shares, axis=1))[:8]]
    assert [image["alt"] for image in page.select("#misses img")] == list(worst)


def test_two_classes_are_told_by_the_one_that_the_other_denies_with_their_whole_names(made):
    page = made("classes").soup()
    assert f"a higher chance that status is “{LONG} sold”" in page.select_one(".top").text
    assert {name.text for name in page.select("#classes tbody th")} == {f"{LONG} sold", f"{LONG} unsold"}


@pytest.mark.parametrize(
    ("names", "told"),
    [("sold unsold", 0), ("no yes", 1), ("not_clicked clicked", 1), ("bad good", 1), ("cat dog", 1), ("hit flop", 0)],
)
def test_which_of_two_classes_is_told(names, told):
    assert Classes("y", names.split()).stated_outcomes == [told]


def test_with_no_evidence_no_attribute_is_singled_out(made):
    page = made("noise").soup()
    assert "There is no evidence" in page.select_one(".answers").text and "Do not choose" in page.text
    assert not page.select(".fifths, .picture, #findings, .up, .down")
    assert [chart["alt"] for chart in page.select(".chart")] == ["Predicted against the label"]
    assert [code.text for code in page.select("#attributes code")] == [f"x{column}" for column in range(30)]


def test_an_axis_is_never_so_narrow_that_noise_looks_steep():
    assert Axis.over([50, 54], least_span=20) == (42, 62)


def test_the_study_opens_with_what_content_adds(made):
    assert words(made("studied").soup().select_one(".answers dd")).startswith("Yes. Without content attributes")
    metrics = made("studied").metrics
    without, with_content = (arm["accuracy"] for arm in metrics["study"].values())
    assert metrics["content_gain"]["accuracy"] == pytest.approx(with_content - without)


def test_too_few_groups_are_given_as_the_reason_for_no_driver(tmp_path):
    random, product = np.random.default_rng(0), np.arange(600) // 10
    x = random.normal(size=(600, 300)) + np.outer(product < 6, np.ones(300)) * 0.2
    page = learned(tmp_path, x, {"group": "product", "models": "ridge"}, y=(product < 6) * 1, product=product).soup()
    assert "whose y is not 0 come from only 6 groups" in page.select_one("#no-driver").text


def test_a_plot_follows_the_planted_curve_and_the_fifths_the_predictions(tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=(900, 2))
    run = learned(tmp_path, x, y=10 - x[:, 0] ** 2 + x[:, 1] + random.normal(0, 0.3, 900))
    curve = run.csv("curves").query("attribute == 'x0' and abs(value) < 1.8")
    assert curve.target.to_numpy() == pytest.approx(10 - curve.value**2, abs=0.3) and len(curve) > 15
    ranked = run.csv("predictions").sort_values("predicted").observed.to_numpy()
    assert run.metrics["fifths"]["y"] == pytest.approx(ranked.reshape(5, -1).mean(1), abs=0.1)


def test_the_fifths_are_real_means_that_owe_nothing_to_a_rich_category(tmp_path):
    random, is_rich = np.random.default_rng(0), np.arange(1000) >= 500
    x = random.normal(size=(1000, 2))
    sales = np.exp(0.5 * x[:, 0] + 3 * is_rich + random.normal(0, 0.2, 1000))
    fifths = learned(tmp_path, x, y=sales, category=is_rich * 1).metrics["fifths"]["y"]
    halves = [half[np.argsort(own)] for half, own in zip(np.split(sales, 2), np.split(x[:, 0], 2), strict=True)]
    assert fifths == pytest.approx(np.reshape(halves, (2, 5, -1)).mean((0, 2)), rel=0.08)


def test_a_curve_that_turns_back_at_both_ends_is_not_told_as_more(tmp_path):
    random = np.random.default_rng(0)
    x = np.column_stack([random.choice([-3, -0.5, 0.5, 3], 900, p=[0.06, 0.44, 0.44, 0.06]), random.normal(size=900)])
    x[:, 0] += random.normal(0, 0.1, 900)
    run = learned(tmp_path, x, y=10 + np.sin(x[:, 0] * np.pi / 3) + random.normal(0, 0.3, 900))
    assert "than those around" in run.csv("drivers").sentence[0]
    assert run.csv("curves").query("part != 'dot' and 1 < abs(value) < 2.5").empty


def test_close_levels_get_the_digits_that_tell_them_apart():
    assert levels([2000.42, 1999.61], in_shares=False) == ["2,000.4", "1,999.6"]
    assert levels([0, 0.004, 0.05], in_shares=True) == ["0.0%", "0.4%", "5.0%"]


def test_a_replaced_file_is_not_shown_as_evidence_and_moved_ones_are_explained(tmp_path, x):
    first = learned(tmp_path, x, y=x[:, 0]).soup().select_one(".fitting img")["alt"]
    (tmp_path / "images" / first).write_bytes(encoded(blotches(999), "JPEG"))
    page = learned(tmp_path, x, y=x[:, 0]).soup()
    assert first not in [image["alt"] for image in page.select("img")]
    assert words(page.select_one(".absent")) == f"{first} (changed since it was measured)"
    assert words(page.select_one(".note")).startswith("1 file changed after being measured")
    similar(tmp_path / "store", first, top=3, page=tmp_path / "like.html")
    assert BeautifulSoup((tmp_path / "like.html").read_text(), "html.parser").select(".query .absent")

    shutil.move(tmp_path / "images", tmp_path / "elsewhere")
    page = learned(tmp_path, x, y=x[:, 0]).soup()
    assert not page.select(".picture") and f"could not be read from {tmp_path}/images" in page.select_one(".note").text


def test_pictures_shrink_until_the_page_can_be_sent(folder):
    noise = np.random.default_rng(0).integers(0, 256, (600, 800, 3), np.uint8)
    folder.put("a/noise.png", encoded(Image.fromarray(noise)))
    folder.extract()
    snapshot = Store(folder.store).current()
    once, often = (thumbnails.load_thumbnails(snapshot, Counter({"a/noise.png": uses})) for uses in (1, 150))
    assert 150 * len(once.urls["a/noise.png"]) > 8e6 > 150 * len(often.urls["a/noise.png"]) > 1e6
