import numpy as np
import pytest

from imgattr_dist import InputError, extract, score, train
from imgattr_dist.learning.data.points import RANK_WEIGHTS, RANKS, cell_of, cell_weights, read_clicks
from imgattr_dist.learning.models.interest import interest_vectors
from tests.support.scenes import write_scenes
from tests.support.stores import write_sheet

random = np.random.default_rng(0)
CELLS, COUNTS = random.random((4, 9, 131)), random.integers(0, 4, (4, 9, RANKS))


def vectors(weighting, cells=CELLS, counts=COUNTS, rank_weights=RANK_WEIGHTS):
    return interest_vectors(np.hstack([cells.reshape(4, -1), counts.reshape(4, -1)]), weighting, rank_weights)


def test_weights_sum_to_one_whatever_the_scale_and_are_equal_without_clicks():
    np.testing.assert_allclose(cell_weights(COUNTS, RANK_WEIGHTS).sum(1), 1)
    np.testing.assert_allclose(vectors("iws", rank_weights=7 * RANK_WEIGHTS), vectors("iws"))
    np.testing.assert_allclose(vectors("iws", counts=0 * COUNTS), vectors("plain"))


def test_clicks_in_one_cell_give_its_descriptor():
    in_the_middle = COUNTS * (np.arange(9) == 4)[:, None]
    np.testing.assert_allclose(vectors("iws", counts=in_the_middle), CELLS[:, 4])
    np.testing.assert_allclose(vectors("centre"), CELLS[:, 4])


def test_the_blocks_of_iw_add_up_to_iws_and_one_cell_makes_all_alike():
    np.testing.assert_allclose(vectors("iw").reshape(4, 9, 131).sum(1), vectors("iws"))
    for weighting in ("plain", "iw", "iws"):
        np.testing.assert_allclose(vectors(weighting, CELLS[:, :1], COUNTS[:, :1]), CELLS[:, 0])


def test_points_are_counted_by_cell_and_rank(tmp_path):
    assert cell_of(np.array([0, 1, 0.5]), np.array([0, 1, 0.1]), 3).tolist() == [0, 8, 1]
    points = {"image": ["a"] * 4, "order": [1, 2, 6, 1], "x": [0.9, 0.9, 0.9, 1.2], "y": [0.1] * 4}
    clicks = read_clicks(write_sheet(tmp_path / "p.csv", **points), ["a.jpg", "b.jpg"], 3)
    assert np.argwhere(clicks.of(["b.jpg", "a.jpg"]).reshape(2, 9, RANKS)).tolist() == [[1, 2, 0], [1, 2, 1]]
    assert clicks.left_out[0].examples == ["row 5"]
    with pytest.raises(InputError, match="not pixels"):
        read_clicks(write_sheet(tmp_path / "p.csv", **points | {"x": [300] * 4}), ["a.jpg"], 3)


@pytest.mark.slow
def test_clicks_on_the_deciding_object_help_training_and_scoring(tmp_path):
    truth = write_scenes(tmp_path, 60)
    store, points = tmp_path / "store", tmp_path / "points.csv"
    extract(tmp_path / "images", store, families="grid", engine="inline")
    run = train(store, tmp_path / "labels.csv", tmp_path / "run", target="object", points=points, folds=3)
    balanced = {model["name"]: model["balanced_accuracy"] for model in run.metrics["models"]}
    assert (
        list(balanced) == ["plain", "iw", "iws", "uniform", "centre", "drivers"]
        and balanced["iws"] > balanced["plain"] + 0.1
    )

    ranked = score(run.path, tmp_path / "images", points=points, engine="inline").sort_by("image")
    assert np.mean(np.array(ranked["class"]) == truth) > 0.9 and set(ranked["points"].to_pylist()) == {15}
    assert score(run.path, store, points=points).sort_by("image")["class"] == ranked["class"]
