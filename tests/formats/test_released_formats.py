"""Each numbered folder here was written by a release, and is never written again. All must open, whole."""

import csv
import shutil
from pathlib import Path

import pytest

from imgattr_dist import load_model, read_table, recommend, score
from imgattr_dist.workflows.operate import errors, gc, rollback
from tests.support.data import blotches, encoded

FORMATS = sorted(Path(__file__).parent.glob("[0-9]*"))
pytestmark = pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)


def rows_of(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def test_the_table_opens_and_can_be_looked_after(folder, tmp_path):
    table = read_table(folder / "store")
    assert (len(table), table["light"].null_count) == (41, 1)
    assert [row["status"] for row in errors(folder / "store")] == ["empty"]
    copy = shutil.copytree(folder / "store", tmp_path / "store")
    rollback(copy)
    gc(copy, keep=1)
    assert read_table(copy).to_pylist() == [row for row in table.to_pylist() if row["status"] == "ok"]


def test_the_model_gives_the_scores_that_it_gave_then(folder):
    assert load_model(folder / "run").card.target == "score"
    then = [float(row["score"] or "nan") for row in rows_of(folder / "scores.csv")]
    now = score(folder / "run", folder / "store")
    assert now["score"].to_numpy() == pytest.approx(then, rel=1e-4, nan_ok=True)
    assert not any(now["unfamiliar"].to_pylist())


def test_the_model_scores_new_images_as_it_did_then(folder, tmp_path):
    for number in range(6):
        (tmp_path / f"{number}.png").write_bytes(encoded(blotches(200 + number)))
    then = {row["image"]: float(row["score"]) for row in rows_of(folder / "new-scores.csv")}
    now = score(folder / "run", tmp_path, engine="inline").to_pydict()
    assert dict(zip(now["image"], now["score"], strict=True)) == pytest.approx(then, abs=1e-3)


def test_the_recommender_gives_the_lists_that_it_gave_then(folder):
    now = [choice.image for one in recommend(folder / "recommender", top=2) for choice in one.choices]
    assert now == [row["image"] for row in rows_of(folder / "lists.csv")]
