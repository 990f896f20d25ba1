"""One demo run, then everything that a user does with a run."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from bs4 import BeautifulSoup

from imgattr_dist import explain, load_model, read_table, score, train
from tests.support.data import encoded
from tests.support.running import imgattr_json
from tests.support.stores import write_sheet

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    result = imgattr_json("demo", folder)
    (folder / "result.json").write_text(json.dumps(result))
    return folder


def test_the_demo_finds_what_was_planted(demo):
    result = json.loads((demo / "result.json").read_text())
    assert list(result["recovered"].values()) == [True] * 3 and result["pearson"] > 0.8
    assert [row["rank"] for row in result["cover"]] == [1, 2] and result["within"]["best_picked"] > 0.8


def test_scores_agree_from_the_model_a_store_and_raw_files(demo, cli, tmp_path):
    table = read_table(demo / "store")
    fitted = dict(zip(table["image"].to_pylist(), load_model(demo / "run").predict(table), strict=True))
    cli("score", demo / "run", demo / "images/rocket", tmp_path / "raw.csv", "--engine", "inline")
    for path, prefix, count in ((demo / "scores.csv", "", 360), (tmp_path / "raw.csv", "rocket/", 60)):
        with open(path, newline="") as file:
            rows = list(csv.DictReader(file))
        scores = [float(row["score"]) for row in rows]
        assert list(rows[0]) == ["image", "score", "class", "unfamiliar", "status", "category", "faults"]
        assert len(rows) == count
        assert (
            scores
            == sorted(scores, reverse=True)
            == pytest.approx([fitted[prefix + r["image"]] for r in rows], abs=1e-5)
        )
        assert {row["unfamiliar"] for row in rows if not row["faults"]} == {"false"}


def test_strange_images_are_marked_and_broken_ones_come_last(demo, folder):
    folder.put("noise.png", encoded(np.random.default_rng(0).integers(0, 256, (256, 320, 3), dtype=np.uint8)))
    folder.put("broken.jpg", b"")
    folder.put("notes.txt", b"hello")
    rows = score(demo / "run", folder.images, engine="inline").select(["image", "unfamiliar", "status"]).to_pylist()
    assert [list(row.values()) for row in rows] == [["noise.png", True, "ok"], ["broken.jpg", None, "empty"]]


def test_other_attribute_versions_are_refused(demo, cli, tmp_path):
    model = Path(shutil.copytree(demo / "run", tmp_path / "run"), "model/model.json")
    model.write_text(model.read_text().replace("+decode", "+older"))
    for images in ("store", "images"):
        assert "the model needs family colour" in cli(
            "score", tmp_path / "run", demo / images, tmp_path / "s.csv", code=2
        )


def test_a_model_needs_only_the_families_that_it_uses(demo, tmp_path):
    table = read_table(demo / "store")
    labels = write_sheet(tmp_path / "labels.csv", image=table["image"].to_pylist(), y=table["hue_variance"].to_pylist())
    run = train(demo / "store", labels, tmp_path / "run", target="y", models="lasso")
    assert [family.name for family in run.model.card.families] == ["colour"]


def test_an_explanation_adds_up_to_the_score(demo, cli):
    best = score(demo / "run", demo / "store").slice(0, 1).to_pylist()[0]
    result = explain(demo / "run", demo / "images" / best["image"])
    assert result.score == pytest.approx(best["score"], abs=1e-5)
    assert result.average + sum(item["contribution"] for item in result.contributions) == pytest.approx(
        result.score, abs=1e-4
    )
    assert "What a photographer can change" in cli("explain", demo / "run", demo / "images" / best["image"])


def test_the_report_says_that_it_is_made_up_and_what_to_do(demo):
    page = BeautifulSoup((demo / "run/report.html").read_text(), "html.parser")
    assert "Synthetic" in page.select_one(".note").text and "have higher score" in page.select_one(".answers").text
    assert len(page.select(".driver")[0].select(".fitting img")) == 8
    assert "cause" not in page.main.text.lower().replace("because", "")
