"""The Python functions, given what people have at hand: tables, single files, lists, bytes and keys."""

import io
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from imgattr_dist import InputError, explain, extract, load_model, measure, read_table, score, train
from imgattr_dist.attributes import colour, registry
from tests.support.data import blotches, encoded
from tests.support.stores import made_store

KEYS = [f"all/{number:03d}.png" for number in range(40)]
LABELS = pd.DataFrame({"image": KEYS, "rating": np.linspace(1.125, 5, 40)})
QUICK = {"target": "rating", "models": "ridge", "folds": 2}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Brighter images are rated higher."""
    folder = tmp_path_factory.mktemp("shop")
    (folder / "images/all").mkdir(parents=True)
    for number, key in enumerate(KEYS):
        (folder / "images" / key).write_bytes(encoded(np.uint8(blotches(number) * (0.2 + number / 50))))
    (folder / "images/all/broken.png").write_bytes(b"")
    extract(folder / "images", folder / "store", families="colour", engine="inline")
    LABELS.to_csv(folder / "labels.csv", index=False)
    train(folder / "store", folder / "labels.csv", folder / "run", **QUICK)
    return folder


@pytest.fixture(scope="module")
def scores(shop):
    ranked = score(shop / "run", shop / "store").to_pydict()
    return dict(zip(ranked["image"], ranked["score"], strict=True))


@pytest.mark.parametrize(
    "labels",
    [
        LABELS,
        LABELS.set_index("image"),
        LABELS.astype({"image": "category"}).assign(notes=[1, "see above"] * 20),
        pd.concat([LABELS.astype(object), pd.DataFrame({"image": KEYS[:2], "rating": ["n/a", None]})]),
        pa.table(LABELS),
        LABELS.groupby("image")["rating"].mean(),
    ],
    ids=["pandas", "keys as the index", "categories and a mixed column", "numbers beside words", "arrow", "series"],
)
def test_a_table_of_labels_gives_the_run_that_its_file_gives(shop, scores, tmp_path, labels):
    run = train(shop / "store", labels, tmp_path, **QUICK)
    assert run.model.predict(read_table(shop / "store"))[:40] == pytest.approx([scores[key] for key in KEYS])


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (LABELS.rename(columns={"rating": "ratings"}), "the given table has no column 'rating'; did you mean"),
        (LABELS.head(0), "no rows"),
        (LABELS.assign(rating=np.inf), "row 1: 'inf'.* too large"),
        ([("all/000.png", 4)], "labels must be a path.* or Arrow table, not list"),
    ],
)
def test_a_wrong_table_of_labels_is_refused_by_name(shop, tmp_path, labels, message):
    with pytest.raises(InputError, match=message):
        train(shop / "store", labels, tmp_path, **QUICK)


def test_predict_takes_pandas_and_what_measure_returns(shop, scores):
    model, frame = load_model(shop / "run"), read_table(shop / "store").to_pandas().assign(notes=[1, "a"] * 20 + [2])
    expected = [scores[key] for key in KEYS]
    assert model.predict(frame) == pytest.approx([*expected, np.nan], nan_ok=True)
    measured = [measure(shop / "images" / key, "colour") for key in KEYS[:2]]
    for one in (measured[0], frame.iloc[0]):
        assert model.predict(one) == pytest.approx(expected[:1])
    for several in (measured, pd.DataFrame(measured), [measured[0], frame.iloc[1]]):
        assert model.predict(several) == pytest.approx(expected[:2])
    for rows, message in (
        ([measured[0], {"light": 1}], "needs the column"),
        ("a.png", "not str"),
        (frame.assign(light="x"), "numbers"),
    ):
        with pytest.raises(InputError, match=message):
            model.predict(rows)


@pytest.mark.slow
def test_predict_takes_an_embedding_as_measure_returns_it(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(40, 768)).astype(np.float16) / 28
    images = made_store(tmp_path / "store", np.zeros((40, 1)), real={"embedding": vectors})
    (tmp_path / "phrases.txt").write_text("a red door")
    labels = pd.DataFrame({"image": images, "rating": range(40)})
    model = train(tmp_path / "store", labels, tmp_path / "run", concepts=tmp_path / "phrases.txt", **QUICK).model
    table = read_table(tmp_path / "store")
    expected = model.predict(table)
    assert np.ptp(expected) and model.predict(table.to_pandas()) == pytest.approx(expected)
    assert model.predict({"embedding": vectors[0].astype(np.float32)}) == pytest.approx(expected[:1])


def test_score_takes_one_file_its_bytes_or_a_list(shop, scores):
    dark, bright = shop / "images" / KEYS[0], shop / "images" / KEYS[-1]
    for image, name in ((dark, str(dark)), (dark.read_bytes(), "#0")):
        (row,) = score(shop / "run", image).to_pylist()
        assert (row["image"], row["score"]) == (name, pytest.approx(scores[KEYS[0]]))
    ranked = score(shop / "run", [b"", dark, bright.read_bytes(), "/missing.png"]).to_pydict()
    assert ranked["image"] == ["#2", str(dark), "#0", "/missing.png"]
    assert ranked["status"] == ["ok", "ok", "empty", "unreadable"]
    assert len(score(shop / "run", (shop / "images/all").glob("00[12].png"))) == 2


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ([], "no images"),
        ([np.zeros((2, 2))], "not ndarray"),
        (7, "must be a path"),
        (io.BytesIO(b"a\nb"), "not BytesIO"),
        (LABELS, "not DataFrame"),
    ],
)
def test_score_refuses_what_is_no_image(shop, images, message):
    with pytest.raises(InputError, match=message):
        score(shop / "run", images)


def test_a_model_that_cannot_be_had_is_not_blamed_on_the_files(shop, monkeypatch):
    def unavailable():
        raise InputError("the model could not be downloaded")

    monkeypatch.setattr(registry, "_factory", lambda name: lambda: replace(colour.family(), prepare=unavailable))
    with pytest.raises(InputError, match="could not be downloaded"):
        score(shop / "run", [shop / "images" / KEYS[0]])


def test_score_takes_one_object_of_a_bucket(shop, scores, bucket):
    bucket.put("a.png", (shop / "images" / KEYS[0]).read_bytes())
    assert score(shop / "run", f"{bucket.images}/a.png")["score"].to_pylist() == pytest.approx([scores[KEYS[0]]])


def test_explain_takes_a_key_of_the_run_s_store_or_of_another(shop, tmp_path):
    of_file = explain(shop / "run", shop / "images" / KEYS[3])
    assert of_file.faults == ["blurred", "dark", "small"]
    of_file = replace(of_file, faults=["small"])  # The store has no `quality`.
    assert explain(shop / "run", KEYS[3]) == of_file and of_file.contributions
    assert explain(shop / "run", KEYS[3], store=shutil.copytree(shop / "store", tmp_path / "copy")) == of_file
    for key, message in (
        ("all/nowhere.png", "no file all/nowhere.png, nor is it an image"),
        ("all/broken.png", "empty"),
    ):
        with pytest.raises(InputError, match=message):
            explain(shop / "run", key)
