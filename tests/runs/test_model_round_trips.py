"""Every complexity and distribution model through `train`, the run folder, `score` and `explain`."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.special import softmax

import imgattr_dist
from imgattr_dist import explain, load_model, measure, read_table, score, train
from imgattr_dist.learning.data.targets import Distribution, Score
from imgattr_dist.learning.fitting.line_up import line_up
from tests.support.pictures import photo
from tests.support.stores import made_store, write_sheet

pytestmark = pytest.mark.slow

PACKAGE = Path(imgattr_dist.__file__).parent
EMOTIONS = ["joy", "awe", "fear"]
SCORE_MODELS = ["cgs", "elastic-net", "pls", "forest", "forest-rfe", "svr", "fsmkl"]
DISTRIBUTION_MODELS = ["sparse", "global", "nearest", "softmax", "mean"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A store of made colour values, whose first row holds those of a real picture."""
    folder, random = tmp_path_factory.mktemp("round-trips"), np.random.default_rng(0)
    Image.fromarray(photo()).save(folder / "first.png")
    first = np.array(list(measure(folder / "first.png", "colour").values()))
    causes = random.normal(size=(80, 3))
    offsets = causes[:, np.arange(len(first)) % 3] + random.normal(0, 0.3, (80, len(first)))
    images = made_store(folder / "store", real={"colour": first + (offsets - offsets[0]) * (0.1 + np.abs(first))})
    votes = np.array([random.multinomial(30, shares) for shares in softmax(causes, axis=1)])
    scores = 50 + 10 * causes[:, 0] + random.normal(0, 1, 80)
    write_sheet(folder / "labels.csv", image=images, complexity=scores, **dict(zip(EMOTIONS, votes.T, strict=True)))
    return folder


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    forest, elimination, *_ = (c.estimator for c in line_up(Score("y", ["y"]), ["forest", "forest-rfe"]))
    for estimator, setting, value in (
        (forest, "trees", 20),
        (elimination, "trees", 20),
        (elimination, "search_trees", 3),
    ):
        monkeypatch.setattr(estimator, setting, value)


def round_trip(folder, name, target):
    """The metrics and the ranking, once the saved model has agreed with the fitted one in every use."""
    run = train(folder / "store", folder / "labels.csv", folder / name, target=target, models=name, folds=2)
    table = read_table(folder / "store").sort_by("image")
    fitted = run.model.predict(table).reshape(80, -1)
    assert run.metrics["model"] == name
    assert (load_model(folder / name).predict(table).reshape(80, -1) == fitted).all()
    ranked = score(folder / name, folder / "store").sort_by("image")
    assert ranked["score"].to_numpy() == pytest.approx(fitted.max(1))
    explained = explain(folder / name, folder / "first.png")
    assert explained.score == pytest.approx(fitted[0].max(), rel=1e-3)
    parts = sum(part["contribution"] for part in explained.contributions)
    assert explained.average + parts == pytest.approx(explained.score, rel=1e-4)
    return run.metrics, ranked


@pytest.mark.parametrize("name", [*SCORE_MODELS, "gp"])
def test_a_score_model(folder, name):
    metrics, _ = round_trip(folder, name, "complexity")
    assert metrics["spearman"] > 0.85
    formula = metrics["models"][0].get("formula")
    assert bool(formula) == (name == "cgs")
    assert not formula or formula in (folder / name / "report.html").read_text()


@pytest.mark.parametrize("name", [*DISTRIBUTION_MODELS, "gp"])
def test_a_distribution_model(folder, name, caplog):
    metrics, ranked = round_trip(folder, name, ",".join(EMOTIONS))
    assert sum(ranked[emotion].to_numpy() for emotion in EMOTIONS) == pytest.approx(1)
    assert {"ssd", "bhattacharyya", "r2"} <= set(metrics)
    if name == "mean":
        assert metrics["kl"] == pytest.approx(metrics["kl_of_mean"]) and metrics["p"] > 0.01
        assert "from the drivers only" in (folder / name / "report.html").read_text()
        assert "did not predict unseen images" in caplog.text
    else:
        assert metrics["kl"] < metrics["kl_of_mean"]


def test_a_process_that_only_scores_can_open_every_kind_of_predictor():
    sources = "".join(path.read_text() for part in ("learning", "runs") for path in (PACKAGE / part).rglob("*.py"))
    tags = re.findall(r'class .*tag="(.+)"', sources)
    assert len(tags) > 20
    code = f"from imgattr_dist import load_model, learning; list(map(learning.portable._class_of, {tags}))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_distribution_models_are_defaults_and_complexity_models_but_svr_are_not():
    assert set(DISTRIBUTION_MODELS) <= {candidate.name for candidate in line_up(Distribution("a,b", ["a", "b"]))}
    assert set(SCORE_MODELS) & {candidate.name for candidate in line_up(Score("y", ["y"]))} == {"svr"}
