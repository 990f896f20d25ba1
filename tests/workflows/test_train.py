import csv
import json
from itertools import groupby

import numpy as np
import pytest

from imgattr_dist import InputError, load_model, read_table, score, train
from imgattr_dist.learning.validation.metrics import pearson, spearman
from tests.support.stores import made_store, write_sheet

ROWS = 240


@pytest.fixture
def random():
    return np.random.default_rng(1)


@pytest.fixture
def learn(tmp_path):
    def learn(values, categories=None, options=(), **columns):
        images = made_store(tmp_path / "store", values, categories=categories)
        write_sheet(tmp_path / "labels.csv", image=images, **columns)
        return train(
            tmp_path / "store",
            tmp_path / "labels.csv",
            tmp_path / "run",
            **{"target": "y", "models": "lasso"} | dict(options),
        )

    return learn


def rows_of(run, name):
    with open(f"{run.path}/{name}.csv", newline="") as file:
        return list(csv.DictReader(file))


def effects(run):
    return {row["attribute"]: float(row["effect"]) for row in rows_of(run, "findings")}


@pytest.mark.slow
def test_the_default_run_compares_every_selector_with_every_classifier(learn, random, tmp_path):
    x = random.normal(size=(120, 6))
    run = learn(
        x,
        y=10 + 3 * x[:, 0] + random.normal(size=120),
        g=np.arange(120) // 3,
        options={"models": None, "group": "g", "folds": 3},
    )
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    pairs = {(model["selector"], model["model"]) for model in metrics["models"] if model["accuracy"] > 0.65}
    assert pairs >= {(s, m) for s in ("none", "lasso", "lassonet") for m in ("bayes", "knn", "tree", "forest", "svm")}
    assert (metrics["images"], metrics["groups"], metrics["verdict"]) == (120, 40, "signal")

    predictions = rows_of(run, "predictions")
    classes, of_groups = ["observed_class", "predicted_class"], ["group", "predicted_within"]
    assert list(predictions[0]) == ["image", "fold", "observed", "predicted", *classes, *of_groups]
    observed, predicted, folds = np.array(
        [[row[n] for n in ("observed", "predicted", "fold")] for row in predictions], float
    ).T
    assert metrics["pearson"] == pytest.approx(pearson(observed, predicted)) and metrics["pearson"] > 0.9
    assert metrics["accuracy"] == pytest.approx(
        np.mean([row["observed_class"] == row["predicted_class"] for row in predictions])
    )
    assert (folds.reshape(40, 3).std(1) == 0).all()
    assert float(rows_of(run, "coefficients")[0]["ols"]) == pytest.approx(3 * x[:, 0].std(), rel=0.1)


def test_findings_have_the_planted_size_and_twins_share_a_cluster(learn, random):
    x = random.normal(size=(ROWS, 30))
    x[:, 2] = x[:, 0] + random.normal(0, 0.1, ROWS)
    found = {
        row["attribute"]: row
        for row in rows_of(learn(x * 50, y=30 * x[:, 0] - 20 * x[:, 1] + random.normal(0, 9, ROWS)), "findings")
    }
    assert list(found["x0"]) == ["attribute", "family", "cluster", "effect", "low", "high", "q", "selected_share"]
    assert (
        set(found) == {"x0", "x1", "x2"} and found["x0"]["cluster"] == found["x2"]["cluster"] != found["x1"]["cluster"]
    )
    assert float(found["x0"]["low"]) < 30 * x[:, 0].std() < float(found["x0"]["high"])
    assert float(found["x1"]["high"]) < 0 and float(found["x1"]["selected_share"]) == 1


def test_no_prediction_depends_on_its_own_label(learn, random, monkeypatch):
    from imgattr_dist.learning.validation import cross_validation

    monkeypatch.setattr(cross_validation, "assign_folds", lambda target, groups, count, seed: np.arange(ROWS) % count)
    x, held = random.normal(size=(ROWS, 8)), np.arange(ROWS) % 5 == 0
    y = x[:, 0] + random.normal(size=ROWS)
    runs = [
        rows_of(learn(x, y=labels, options={"models": "lasso,ridge"}), "predictions")
        for labels in (y, y + 9 * held * x[:, 1])
    ]
    unchanged = [before["predicted"] == after["predicted"] for before, after in zip(*runs, strict=True)]
    assert unchanged == held.tolist()


@pytest.mark.slow
@pytest.mark.parametrize("depends_on", ["nothing", "group", "category", "control"])
def test_a_target_that_images_add_nothing_to_gives_no_evidence(learn, random, depends_on):
    group, category, age = np.arange(ROWS) // 6, np.arange(ROWS) // 60, random.uniform(0, 3, ROWS)
    x = random.normal(size=(ROWS // 6, 20))[group] + random.normal(0, 0.3, (ROWS, 20))
    x[:, 0], x[:, 1] = x[:, 0] + 2 * category, x[:, 1] + age**2
    cause = {"nothing": 0, "group": random.normal(size=ROWS)[group], "category": category, "control": age**2}[
        depends_on
    ]
    run = learn(
        x,
        category,
        y=cause + random.normal(0, 0.2, ROWS),
        g=group,
        age=age,
        options={"group": "g", "controls": ["age"]},
    )
    assert (run.metrics["verdict"], effects(run)) == ("no evidence", {})
    if depends_on == "nothing":
        assert abs(run.metrics["pearson"]) < 0.2 and run.metrics["accuracy"] < 0.6
    if depends_on in ("category", "control"):
        assert run.metrics["beyond"]["r2_without_images"] > 0.9


@pytest.mark.slow
def test_the_model_gives_no_credit_for_what_a_control_explains(learn, random, tmp_path):
    x, age = random.normal(size=(ROWS, 5)), random.normal(size=ROWS)
    x[:, 1] += age
    run = learn(x, y=x[:, 0] + 3 * age + random.normal(0, 0.3, ROWS), age=age, options={"controls": "age"})
    scores = load_model(run.path).predict(read_table(tmp_path / "store"))
    assert pearson(scores, x[:, 0]) > 0.98 and set(effects(run)) == {"x0"}


@pytest.mark.slow
def test_a_long_tail_and_extreme_rows_do_not_wreck_the_model(learn, random):
    x = random.normal(size=(ROWS, 8))
    sales = random.poisson(np.exp(2 + x[:, 0] + random.normal(0, 0.4, ROWS)))
    x[0, 0], sales[1] = 1e6, 10**7
    run = learn(x, y=sales)
    assert run.model.pipeline.outcome.scale.offset is not None
    assert run.metrics["spearman"] > spearman(x[:, 0], sales) - 0.02 and list(effects(run)) == ["x0"]
    assert 5 < effects(run)["x0"] < 30


@pytest.mark.slow
def test_rates_from_few_impressions_count_for_little(learn, random):
    x, views = random.normal(size=(ROWS, 8)), random.choice([3, 50_000], ROWS)
    run = learn(x, y=random.binomial(views, 0.05 + 0.005 * x[:, 0]) / views, views=views, options={"weight": "views"})
    assert effects(run) == {"x0": pytest.approx(0.005, rel=0.2)} and run.metrics["weighted_pearson"] > 0.9


@pytest.mark.slow
def test_text_gives_classes_and_a_column_for_each(learn, random, tmp_path):
    x = random.normal(size=(ROWS, 6))
    names = np.array(["cold", "score", "warm"])[np.digitize(x[:, 0], [-0.5, 0.5])]
    run = learn(x, y=names, options={"models": "lasso,svm,tree"})
    assert run.metrics["accuracy"] > 0.9 and run.metrics["pearson"] is None
    assert {
        (row["outcome"], float(row["effect"]) > 0) for row in rows_of(run, "findings") if row["attribute"] == "x0"
    } >= {("cold", False), ("warm", True)}
    ranked = score(run.path, tmp_path / "store").sort_by("image")
    assert ranked.column_names[5:] == ["cold", "score_share", "warm", "category", "faults"]
    assert np.mean(ranked["class"].to_pylist() == names) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("classes", "best", "order"),
    [
        (["bad", "good"], None, ["good", "bad"]),
        (["bad", "good"], "BAD", ["bad", "good"]),
        (["cat", "dog"], None, ["cat", "dog"]),
        (["cold", "mild", "warm"], None, ["cold", "mild", "warm"]),
        (["cold", "mild", "warm"], "warm", ["warm", "mild", "cold"]),
    ],
)
def test_scores_keep_classes_together_with_the_best_first(learn, random, tmp_path, classes, best, order):
    x = random.normal(size=(ROWS, 3))
    run = learn(
        x, y=np.array(classes)[(x[:, 0] + random.normal(0, 0.5, ROWS)).argsort().argsort() * len(classes) // ROWS]
    )
    ranked = score(run.path, tmp_path / "store", **{"best": best} if best else {}).to_pydict()
    assert [name for name, _ in groupby(ranked["class"])] == order
    if len(classes) == 2:
        assert ranked[order[0]] == sorted(ranked[order[0]], reverse=True)
    assert ranked["score"] == (ranked[order[0]] if best else np.max([ranked[name] for name in classes], 0).tolist())
    with pytest.raises(InputError, match="no class 'fine'"):
        score(run.path, tmp_path / "store", best="fine")


@pytest.mark.slow
@pytest.mark.parametrize("labels", [("good", "bad"), (1, 0), (4.5, 0.1)])
def test_labels_that_are_the_folders_are_judged_against_chance(learn, random, labels):
    folder = np.repeat(["good", "bad"], 40)
    run = learn(random.normal(size=(80, 4)) + 2 * (folder == "good")[:, None], folder, y=np.repeat(labels, 40))
    assert (run.metrics["verdict"], effects(run)) == ("signal", {})


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["prices", "words"])
def test_telling_labelled_product_folders_apart_is_no_signal(learn, random, kind):
    product = np.arange(120) // 10
    labels = random.normal(size=12) if kind == "prices" else np.array(["good", "bad"] * 6)
    run = learn(random.normal(size=(12, 20))[product] + random.normal(0, 0.3, (120, 20)), product, y=labels[product])
    assert (run.metrics["verdict"], run.metrics["groups"]) == ("no evidence", 12)


@pytest.mark.slow
def test_tied_scores_are_cut_between_their_values(learn, random):
    x = random.normal(size=(ROWS, 3))
    run = learn(x, y=(x[:, 0] > 1).astype(int))
    assert {(row["observed"], row["observed_class"]) for row in rows_of(run, "predictions")} == {
        ("0", "low"),
        ("1", "high"),
    }


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"y": [1, 2] * 5 + [""] * 50}, {}, "too few rows: 10"),
        ({"y": ["good"] * 60}, {}, "only one class"),
        ({"y": ["good"] * 59 + ["god"]}, {}, "class 'god' has 1"),
        ({"y": [3] * 60}, {}, "constant"),
        ({"y": np.arange(60) * 1e200}, {}, "too large"),
        ({"y": np.arange(60) * 1e-200}, {}, "smaller unit"),
        ({"z": range(60)}, {}, "no column 'y'"),
        ({"y": range(60)}, {"group": "g"}, "no column 'g'"),
        ({"y": range(60), "g": [1, 2] * 30}, {"group": "g"}, "too few groups"),
        ({"y": [0, 1] * 30}, {"classes": 3}, "--classes 3"),
        ({"y": range(60)}, {"models": "laso"}, "did you mean 'lasso'"),
        ({"y": range(60)}, {"families": "content"}, "no attributes of family 'content'"),
        ({"y": range(60)}, {"folds": 1}, "--folds"),
    ],
)
def test_what_cannot_be_learned_is_refused_before_any_work(learn, random, tmp_path, columns, options, message):
    with pytest.raises(InputError, match=message):
        learn(random.normal(size=(60, 3)), options=options, **columns)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_a_run_folder_holds_no_pickle_and_replaces_only_its_own_files(learn, random, tmp_path):
    x = random.normal(size=(60, 3))
    learn(x, y=x[:, 0])
    (tmp_path / "run/notes.txt").write_text("mine")
    run = learn(x, y=x[:, 1], options={"models": "ridge"})
    (arrays,) = (tmp_path / "run/model").glob("*.npz")
    assert all(array.dtype != object for array in np.load(arrays, allow_pickle=False).values())
    assert (tmp_path / "run/notes.txt").exists() and not (tmp_path / "run/coefficients.csv").exists()

    arrays.write_bytes(b"PK cut")
    with pytest.raises(InputError, match="damaged"):
        load_model(run.path)
    (tmp_path / "run/model/model.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="upgrade imgattr"):
        load_model(run.path)
