import csv
import json
from types import SimpleNamespace

import numpy as np
import pytest

from imgattr_dist import InputError, fit_recommender, recommend
from imgattr_dist.cli.main import main
from tests.support.purchases import tasteful
from tests.support.stores import made_store, write_sheet

IDS = ["007", "NA", "=1+1", "<b>", *(f"u{number}" for number in range(56))]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    values, events = tasteful(unsold=40, seasonal=True)
    images = made_store(folder / "store", values, pictures=folder / "images")
    columns = {
        "user": [IDS[user] for user in events.users] + ["007"],
        "image": [images[item] for item in events.items] + ["<i>gone.jpg"],
        "timestamp": [*events.times.astype(int), 1_600_000_000],
    }
    write_sheet(folder / "events.csv", **columns)
    (folder / "events.csv").write_text((folder / "events.csv").read_text().replace("'=", "="))
    run = fit_recommender(folder / "store", folder / "events.csv", folder / "run")
    return SimpleNamespace(folder=folder, values=values, events=events, images=images, columns=columns, run=run)


def mean_of(shop, found, attribute):
    return np.mean([shop.values[shop.images.index(choice.image), attribute] for choice in found.choices])


@pytest.mark.slow
def test_fit_compares_every_model_on_the_latest_purchases(shop):
    metrics = json.loads((shop.folder / "run" / "metrics.json").read_text())
    models = {model["name"]: model for model in metrics["models"]}
    assert set(models) == {"dcfa", "dcfa_shuffled", "dcf", "vbpr", "mf", "popular", "recent", "random"}
    assert all(0 <= model["recall@5"] <= model["recall@10"] <= model["recall@100"] <= 1 for model in models.values())
    assert (metrics["split"], metrics["test_events"], metrics["items"]) == ("time", 96, 160)
    assert models["dcfa"]["ndcg@10"] > 2 * models["popular"]["ndcg@10"]
    assert shop.run.headlines[0].startswith("DCFA beats the most popular")
    assert metrics["left_out"] == [{"reason": "rows match no image", "count": 1, "examples": ["row 962: <i>gone.jpg"]}]


def test_the_report_has_thumbnails_and_keeps_text_as_text(shop):
    page = (shop.folder / "run" / "report.html").read_text()
    assert page.count("data:image/jpeg") > 60
    assert "&lt;i&gt;gone.jpg" in page
    assert "<i>" not in page


def test_each_user_gets_images_to_their_taste_and_none_that_they_have(shop):
    found = {one.user: one for one in recommend(shop.run.path, top=5)}
    assert set(found) == set(IDS)
    for user, name in enumerate(IDS):
        owned = {shop.images[item] for item in shop.events.items[shop.events.users == user]}
        assert len({choice.image for choice in found[name].choices} - owned) == 5
        leaning = found[name].leanings[0]
        assert (leaning.attribute, np.sign(leaning.lean)) == ("x0", (-1) ** user)
    assert np.mean([mean_of(shop, found[name], 0) * (-1) ** user for user, name in enumerate(IDS)]) > 0.3
    clear = [leaning.attribute for one in found.values() for leaning in one.leanings if leaning.clear]
    assert clear.count("x0") > 50
    assert len(clear) - clear.count("x0") < 10


def test_the_season_is_found_and_used_for_a_future_date(shop):
    winter, summer = (recommend(shop.run.path, at=date) for date in ("2030-01-15", "2030-07-15"))
    assert np.mean([mean_of(shop, one, 1) for one in winter]) > 0.3
    assert np.mean([mean_of(shop, one, 1) for one in summer]) < -0.3


def test_new_items_are_ranked_from_their_images(shop):
    (likes,), (dislikes,) = (recommend(shop.run.path, user, new=True, top=5) for user in ("007", "NA"))
    assert all(choice.new for choice in likes.choices)
    assert mean_of(shop, likes, 0) > 0.5 > -0.5 > mean_of(shop, dislikes, 0)


def test_a_later_store_adds_images_and_removes_others(shop, tmp_path):
    added = np.array([[2, 0, 0, 0, 0], [-2, 0, 0, 0, 0]], np.float32)
    images = ["all/0-high.jpg", "all/0-low.jpg", *shop.images[10:]]
    made_store(tmp_path, np.vstack([added, shop.values[10:]]), images=images)
    before, after = (
        {choice.image: choice.score for choice in recommend(shop.run.path, "007", top=999, store=store)[0].choices}
        for store in (None, tmp_path)
    )
    assert after.pop(images[0]) > np.median(list(after.values())) > after.pop(images[1])
    assert after == pytest.approx({image: score for image, score in before.items() if image in images}, abs=1e-4)

    made_store(tmp_path, real={"style": np.zeros((3, 14))})
    with pytest.raises(InputError, match="the model needs family made"):
        recommend(shop.run.path, store=tmp_path)


def test_a_new_user_gets_the_popular_images(shop):
    (found,) = recommend(shop.run.path, "7", top=3)
    assert (found.known, found.leanings) == (False, [])
    assert [choice.score for choice in found.choices] == sorted(shop.events.sales())[::-1][:3]


def test_top_prints_and_writes_lists(shop, capsys, tmp_path):
    assert main(["recommend", "top", shop.run.path, "--user", "007", "--top", "2"]) == 0
    assert "more x0" in capsys.readouterr().out
    assert main(["recommend", "top", shop.run.path, "--top", "2", "--out", str(tmp_path / "a.csv"), "--json"]) == 0
    printed, written = json.loads(capsys.readouterr().out), list(csv.reader((tmp_path / "a.csv").open()))
    assert written[0] == list(printed["results"][0]) == ["user", "rank", "image", "score", "new"]
    assert [row[2] for row in written[1:]] == [row["image"] for row in printed["results"]]
    assert {"007", "NA", "'=1+1"} < {row[0] for row in written}


def test_purchases_without_times_repeat_exactly(shop, tmp_path, capsys):
    write_sheet(tmp_path / "e.csv", buyer=shop.columns["user"][:160], sku=shop.columns["image"][:160])
    made_store(tmp_path / "store", shop.values)
    places = [str(tmp_path / name) for name in ("store", "e.csv", "run")]
    assert main(["recommend", "fit", *places, "--user-column", "buyer", "--key", "sku"]) == 0
    assert "Split: random" in capsys.readouterr().out
    first, metrics = recommend(places[2], at="2024-01-01"), json.loads((tmp_path / "run/metrics.json").read_text())
    assert fit_recommender(*places, user_column="buyer", key="sku").metrics == metrics
    assert recommend(places[2]) == first


def test_users_who_never_return_give_no_verdict(shop, tmp_path):
    write_sheet(tmp_path / "e.csv", user=range(40), image=shop.images[:40])
    run = fit_recommender(shop.folder / "store", tmp_path / "e.csv", tmp_path / "run")
    assert not run.metrics["tuned"]
    assert run.headlines[0].startswith("No test user had bought before")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"user": None}, {}, "no column 'user'"),
        ({"user": [""] * 40}, {}, "40 rows name no user"),
        ({"user": ["1.23457E+15"] * 40}, {}, "row 2: .* in column 'user' was rounded"),
        ({"image": ["nowhere.jpg"] * 40}, {}, "no row of .* names one image"),
        ({"user": ["a"] * 40, "image": ["0000001"] * 40}, {}, "1 purchase is too few"),
        ({"user": [*range(8)] * 5, "image": sorted([*range(5)] * 8)}, {"split": "random"}, "every user has the same"),
        ({"timestamp": ["2024-01-01"] * 39 + ["soon"]}, {}, "row 41: 'soon'"),
        ({"timestamp": None}, {"split": "time"}, "--split time needs a `timestamp`"),
        ({"timestamp": None}, {"interval": "week"}, "--interval needs a `timestamp`"),
        ({}, {"time_column": "date"}, "no column 'date'"),
        ({}, {"split": "randon"}, "did you mean 'random'"),
        ({}, {"families": "style"}, "no attributes of family 'style'"),
        ({}, {"seed": -1}, "--seed"),
    ],
)
def test_fit_refuses_bad_input_and_writes_nothing(shop, tmp_path, change, options, message):
    columns = {name: cells[:40] for name, cells in shop.columns.items()} | change
    write_sheet(tmp_path / "e.csv", **{name: cells for name, cells in columns.items() if cells})
    with pytest.raises(InputError, match=message):
        fit_recommender(shop.folder / "store", tmp_path / "e.csv", tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"top": 0}, "--top"), ({"at": "01/02/2024"}, "could be two"), ({"user": "?", "new": True}, "--new needs a user")],
)
def test_top_refuses_bad_input(shop, options, message):
    with pytest.raises(InputError, match=message):
        recommend(shop.run.path, **options)
