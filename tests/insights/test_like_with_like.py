"""Click sheets whose truth is planted, through `train`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from imgattr_dist import InputError, explain, load_model, pick, score, train
from tests.support import clicks as sheets
from tests.support.stores import image_names, made_store

ROWS, RATE = 480, "clicks/impressions"


@pytest.fixture(scope="module")
def values():
    """Twelve attributes, each with an echo."""
    causes, noise = np.random.default_rng(5).normal(size=(2, ROWS, 12))
    return np.hstack([causes, 0.7 * (causes + noise)])


@pytest.fixture(scope="module")
def store(values, tmp_path_factory):
    made_store(path := tmp_path_factory.mktemp("clicks") / "store", values)
    return path


@pytest.fixture
def learn(store, tmp_path):
    def learn(columns, target=RATE, **options):
        sheet = pd.DataFrame(columns)
        sheet = (
            sheet if {"image", "winner"} & set(sheet) else sheet.assign(image=np.resize(image_names(ROWS), len(sheet)))
        )
        options = {"models": "lasso,drivers", "folds": 3} | options
        return train(store, sheet, tmp_path / "run", target=target, **options)

    return learn


def told(run):
    return [(d.attribute, d.category or d.scope, d.shape if d.is_clear else None) for d in run.drivers]


def predictions(run, **columns):
    return pd.read_csv(f"{run.path}/predictions.csv").assign(**columns)


@pytest.mark.parametrize(("size", "first", "second"), [(6, 3, 7), (2, 10, 0)], ids=["listings", "A/B tests"])
def test_a_group_s_driver_says_both_and_its_best_photo_is_picked(learn, values, size, first, second):
    sheet = sheets.listings(np.random.default_rng(size), values[:, first], values[:, second], size)
    run = learn(sheet, group="listing")
    assert told(run) == [
        (f"x{first}", "within", "falls"),
        (f"x{first}", "between", "rises"),
        (f"x{second}", "all", "rises"),
    ]
    assert f"more x{first} have higher {RATE}, but within one listing" in run.headlines[0]
    assert [finding.effect < 0 for finding in run.findings if finding.attribute.name == f"x{first}"] == [True]
    by_group = predictions(run, truth=sheet["truth"]).groupby("group")
    assert (by_group.predicted_within.idxmax() == by_group.truth.idxmax()).mean() > 0.75
    picked = by_group.obj.observed[by_group.predicted_within.idxmax()].to_numpy()
    within, differs = run.metrics["within"], by_group["observed"].nunique() > 1
    assert within["best_picked"] == pytest.approx((picked == by_group["observed"].max())[differs].mean())
    assert within["lift"] == pytest.approx(picked.mean() / by_group["observed"].mean().mean() - 1)
    advice = explain(run.path, image_names(1)[0]).advice[0]
    assert (advice.attribute, advice.best_low) == (f"x{first}", None)


@pytest.mark.parametrize("option", ["within", "controls"])
def test_with_listings_held_equal_the_figures_are_of_that_question(learn, values, random, option):
    run = learn(sheets.listings(random, values[:, 1], values[:, 2]), **{option: "listing"})
    assert [(driver.attribute, driver.shape) for driver in run.drivers] == [("x1", "falls"), ("x2", "rises")]
    assert run.metrics["pearson"] > 0.5 and run.metrics["accuracy"] > 0.65 > run.metrics["chance"]
    weights = pd.read_csv(f"{run.path}/coefficients.csv").set_index("attribute").lasso
    assert weights["x1"] < 0 < weights["x2"]


def test_groups_that_agree_with_their_images_are_not_split(learn, values, random):
    sets = sheets.sets_alike_in(random, values[:, 4], 4)
    run = learn(
        sheets.clicks(random, 0.2 * values[:, 4] + random.normal(0, 0.2, ROWS)[sets], shoot=sets), group="shoot"
    )
    assert told(run) == [("x4", "all", "rises")] and run.metrics["within"]["best_picked"] > 0.35


def test_winners_as_words_are_compared_within_their_test(learn, values, random):
    sheet = pd.DataFrame(sheets.listings(random, values[:, 1], values[:, 2], 2))
    sheet["result"] = np.where(sheet.truth == sheet.groupby("listing").truth.transform("max"), "best", "other")
    run = learn(sheet, "result", within="listing", models="lasso,knn")
    assert run.metrics["within"]["best_picked"] > 0.75 and run.drivers[0].outcome == "best"
    with pytest.raises(InputError, match="must be linear"):
        learn(sheet, "result", within="listing", models="knn")


@pytest.mark.parametrize("answers", [(0, 1), ("bad", "good")])
def test_answers_within_listings_are_judged_within_them(learn, values, random, answers):
    sheet = pd.DataFrame(sheets.listings(random, values[:, 1], values[:, 2], 4))
    run = learn(sheet.assign(y=np.array(answers)[(sheet.truth > sheet.truth.median()) * 1]), "y", within="listing")
    assert run.metrics["auc"] > 0.7 and run.metrics["accuracy"] > run.metrics["chance"] + 0.1


@pytest.mark.parametrize("group", ["category", "listing"])
def test_listings_that_are_folders_are_groups_and_no_categories(values, random, tmp_path, group):
    sheet = pd.DataFrame(sheets.listings(random, values[:, 1], values[:, 2], 4))
    sheet["image"] = made_store(tmp_path / "store", values, categories=sheet.listing)
    run = train(tmp_path / "store", sheet, tmp_path / "run", target=RATE, group=group, models="lasso", folds=3)
    assert told(run)[:2] == [("x1", "within", "falls"), ("x1", "between", "rises")]
    assert run.metrics["within"]["best_picked"] > 0.45


def test_one_photo_in_every_test_does_not_chain_them_into_one_group(learn, values, random):
    rows = np.column_stack([np.zeros(ROWS - 1, int), np.arange(1, ROWS)]).ravel()
    tests = np.repeat(np.arange(ROWS - 1), 2)
    logs = 0.2 * values[rows, 5] + 0.1 * (rows == 0) + random.normal(0, 0.4, ROWS)[tests]
    run = learn(sheets.clicks(random, logs, test=tests, image=np.array(image_names(ROWS))[rows]), within="test")
    assert told(run) == [("x5", "within", "rises")] and run.metrics["within"]["best_picked"] > 0.65


def test_each_category_has_its_own_effect_and_its_own_scores(learn, values, random, store, caplog):
    sheet = sheets.by_category(random, values[:, 6], [1, -1, 1, 0])
    run, shapes = learn(sheet), {"bags": "falls", "lamps": None, "shoes": "rises", "toys": "rises"}
    assert told(run) == [("x6", *pair) for pair in shapes.items()] and run.metrics["drivers"] == 1
    assert pd.read_csv(f"{run.path}/drivers.csv").category.tolist() == list(shapes)
    assert run.metrics["pearson"] > 0.8 and not run.summary.drivers_miss_most

    def slope(**options):
        scores = score(run.path, store, **options).sort_by("image")["score"]
        return np.polyfit(values[:, 6], scores, 1)[0]

    assert slope(category="Bags") < 0 < slope(category="shoes") and not caplog.text.count("none of this run's")
    assert slope(category="bags") < slope(category="hats") < slope(category="toys") and "none of this" in caplog.text
    assert score(run.path, store).sort_by("image")["category"].to_pylist() == list(sheet["category"])
    rows = pd.DataFrame(values[:50]).add_prefix("x").assign(category="BAGS")
    assert np.corrcoef(load_model(run.path).predict(rows), values[:50, 6])[0, 1] < -0.8
    assert [
        explain(run.path, "all/0000000.jpg", category=name).advice[0].best_low is None for name in ("bags", "toys")
    ] == [True, False]


def test_a_listing_s_photos_are_compared_in_one_category(learn, values, random, store, caplog):
    is_home = np.arange(240) % 2
    # The store lies below a folder of the second name, which must not count.
    categories = np.array(["Shoes", store.parent.name])[is_home]
    run = learn({"image": image_names(240), "y": values[:240, 0] + 5 * is_home, "category": categories}, "y")
    # Each listing has a photo that training knew, and a new one.
    sheet = pd.DataFrame({"image": image_names(ROWS), "listing": np.arange(ROWS) % 240})
    ranks = pick(run.path, store, sheet=sheet, within="listing").sort_by("image")["rank"].to_numpy()
    assert (
        np.mean((ranks[:240] == 1) == (values[:240, 0] > values[240:, 0])) > 0.95 and "none of this" not in caplog.text
    )
    assert set(score(run.path, store).sort_by("image")["category"].to_pylist()[240:]) == {"all"}
    assert "240 images are in none of this run's categories" in caplog.text


def test_a_small_category_is_shrunk_towards_the_shared_model(learn, values, random, store):
    sheet = pd.DataFrame(sheets.by_category(random, values[:, 6], [1, 1, 2, 1]))
    few = np.argsort(values[:, 6])[[60, 240, 420]]
    sheet.loc[few, ["category", "clicks", "impressions"]] = [["hats", clicks, 1000] for clicks in (50, 40, 30)]
    scores = score(learn(sheet).path, store, category="hats").sort_by("image")["score"]
    assert np.corrcoef(scores, values[:, 6])[0, 1] > 0.8


def test_the_sheet_s_category_is_held_equal_and_is_the_baseline(learn, values):
    run = learn(sheet := sheets.category_only(np.random.default_rng(8), values[:, 8]))
    baseline = run.metrics["baselines"]["by_category"]["accuracy"]
    assert run.metrics["verdict"] == "no evidence" and abs(run.metrics["accuracy"] - baseline) < 0.02 < baseline - 0.8
    assert f"category alone gives {baseline:.0%}" in Path(run.path, "report.html").read_text()
    named = pd.DataFrame(sheet).rename(columns={"category": "kind"})
    assert [learn(named, category_column=name).metrics["verdict"] for name in (None, "kind")] == [
        "signal",
        "no evidence",
    ]


@pytest.mark.parametrize("column", ["seller_id", "Verkäufer"])
def test_a_numbered_seller_is_held_equal(learn, values, random, column):
    sheet = pd.DataFrame(sheets.seller_only(random, values[:, 9])).rename(columns={"seller_id": column})
    assert learn(sheet, controls=column).metrics["verdict"] == "no evidence"


@pytest.mark.parametrize("options", [{"time": "date"}, {"controls": "date"}])
def test_an_effect_that_turns_round_is_a_change(learn, values, random, store, options):
    run = learn(sheets.two_months(random, values[:, 0], values[:, 11], later=-1), **options)
    (change,) = pd.read_csv(f"{run.path}/changes.csv").itertuples()
    assert change.attribute == "x0" and change.after < 0 < change.before and change.q < 0.001
    assert (
        sorted(told(run)) == [("x0", "all", "falls"), ("x11", "all", "rises")]
        and "Since 2026-12-15" in run.headlines[0]
    )
    assert run.metrics["latest"]["pearson"] < 0 < run.metrics["latest"]["earlier"]["pearson"]
    assert len(predictions(run)) == run.metrics["images"] == ROWS
    assert np.corrcoef(score(run.path, store).sort_by("image")["score"], values[:, 0])[0, 1] < -0.6


def test_a_better_month_is_no_change(learn, values, random):
    run = learn(sheets.two_months(random, values[:, 0], values[:, 11], season=0.8), time="date")
    assert Path(run.path, "changes.csv").read_text().split() == ["attribute,alternatives,before,after,q"]
    assert run.metrics["changed"] == 0 and run.metrics["latest"]["pearson"] > 0.7


def test_nor_is_a_better_month_a_change_within_listings(learn, values, random):
    listings, is_later = np.tile(sheets.sets_alike_in(random, values[:, 0], 4), 2), np.repeat([0, 1], ROWS)
    logs = 0.5 * sheets.set_means(np.tile(values[:, 0], 2), listings) + 0.1 * np.tile(values[:, 0], 2) + 0.7 * is_later
    run = learn(sheets.clicks(random, logs, listing=listings, week=is_later), within="listing", time="week")
    assert run.metrics["changed"] == 0 and told(run) == [("x0", "within", "rises")]


def test_votes_are_tested_on_pairs_of_unseen_images(learn, values, random):
    first, second = random.integers(150, size=(2, 4000))
    wins, names = random.random(4000) < expit(values[first, 2] - values[second, 2]), np.array(image_names(ROWS))
    winners, losers = np.where(wins, first, second), np.where(wins, second, first)
    run = learn({"winner": names[winners], "loser": names[losers]}, None, pairs="winner,loser")
    rows = predictions(run)
    unseen = (rows.fold.to_numpy()[winners] == rows.fold.to_numpy()[losers]) & (winners != losers)
    right = rows.predicted.to_numpy()[winners] > rows.predicted.to_numpy()[losers]
    assert run.metrics["within"]["best_picked"] == pytest.approx(right[unseen].mean()) and right[unseen].mean() > 0.68
    assert told(run) == [("x2", "all", "rises")] and len(rows) == 150


def test_votes_in_separate_pairs_compare_only_those(learn, values, random):
    sheet = pd.DataFrame(sheets.listings(random, values[:, 1], values[:, 2], 2) | {"image": image_names(ROWS)})
    ends = sheet.sort_values("truth").groupby("listing").image
    run = learn({"winner": ends.last(), "loser": ends.first()}, None, pairs="winner,loser")
    assert run.metrics["within"]["sets"] == ROWS / 2 and run.metrics["within"]["best_picked"] > 0.85


@pytest.mark.parametrize("as_group", [False, True], ids=["key pattern", "group"])
def test_photos_that_share_a_label_are_learned_from_together(learn, values, random, store, as_group):
    houses, pattern = np.arange(ROWS) // 10, r"(\d+)\d\.jpg"
    prices = 10 + sheets.set_means(values[:, 3], houses) + random.normal(0, 0.1, ROWS)[houses]
    if as_group:
        run = learn({"price": prices, "house": houses}, "price", group="house")
    else:
        run = learn({"price": prices[::10], "house": houses[::10]}, "price", key="house", key_pattern=pattern)
    assert run.metrics["labels"] == 48 and run.metrics["r2"] > 0.6 and run.metrics["single"]["pearson"] < 0.4
    assert len(predictions(run)) == ROWS and predictions(run).predicted.nunique() == 48
    together = score(run.path, store, key_pattern=pattern).sort_by("image")["score"].to_numpy()
    assert np.abs(together - prices).mean() < 0.15


@pytest.mark.parametrize("answers", [(0, 1), ("no", "yes")])
def test_a_rare_answer_has_a_measure_of_its_own(learn, values, random, answers):
    sold = random.random(ROWS) < expit(1.5 * values[:, 0] - 3.3)
    run = learn({"sold": np.array(answers)[sold.astype(int)]}, "sold")
    likelihood = predictions(run).get("predicted_yes", predictions(run).predicted)
    assert run.metrics["rare_found"] == pytest.approx(sold[np.argsort(-likelihood)[:48]].sum() / sold.sum(), abs=0.03)
    assert run.metrics["rare_found"] > 0.3 and "are in the top tenth" in Path(run.path, "report.html").read_text()
