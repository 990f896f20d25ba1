import csv

import numpy as np
import pytest
from scipy import stats

from imgattr_dist import train
from imgattr_dist.errors import InputError
from imgattr_dist.learning.fitting.outliers import flag_outliers
from tests.support.stores import made_store, write_sheet


def linear(rows=120, attributes=5, seed=0):
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, attributes))
    return values, values[:, 0] + random.uniform(-0.3, 0.3, rows)


def flagged_by_refitting(values, scores):
    """Each rule from its definition: by really leaving the row out."""
    design = np.column_stack([np.ones(len(values)), values])
    (rows, columns), fitted = design.shape, design @ np.linalg.lstsq(design, scores)[0]
    variance, rules = ((scores - fitted) ** 2).sum() / (rows - columns), []
    for row, leverage in enumerate(np.diag(design @ np.linalg.pinv(design))):
        weights, (squares,), *_ = np.linalg.lstsq(np.delete(design, row, 0), np.delete(scores, row))
        t = abs(scores[row] - design[row] @ weights) * np.sqrt((1 - leverage) * (rows - columns - 1) / squares)
        cook = ((fitted - design @ weights) ** 2).sum() / (columns * variance)
        significant = rows * 2 * stats.t.sf(t, rows - columns - 1) < 0.05
        rules.append((significant, cook > 4 / rows and leverage > 2 * columns / rows and t > 3))
    return np.array(rules).T


def test_both_outlier_rules_match_leaving_each_row_out():
    alone = np.zeros(2, int)
    for seed in range(25):
        random = np.random.default_rng(seed)
        values = random.standard_t(3, (60, 4))
        scores = values[:, 0] + random.standard_t(3, 60)
        significant, influential = flagged_by_refitting(values, scores)
        assert flag_outliers(values, scores).tolist() == (significant | influential).tolist()
        alone += (significant & ~influential).sum(), (influential & ~significant).sum()
    assert alone.all()


def test_a_wrong_label_is_flagged_among_more_attributes_than_rows():
    values, scores = linear(60, 3)
    wide = values @ np.random.default_rng(1).normal(size=(3, 200))
    assert not flag_outliers(wide, scores).any()
    scores[7] += 3
    assert np.flatnonzero(flag_outliers(wide, scores)).tolist() == [7]


@pytest.mark.filterwarnings("error")
def test_a_row_that_has_an_attribute_to_itself_is_not_flagged():
    for seed in range(20):
        values, scores = linear(60, 2, seed)
        assert not flag_outliers(np.column_stack([values, 5 * np.eye(60)[0]]), scores)[0]


def test_a_perfect_fit_and_flat_attributes_flag_nothing():
    values, scores = linear()
    assert not flag_outliers(values, values[:, 0]).any()
    assert not flag_outliers(np.zeros((120, 5)), scores).any()


@pytest.mark.slow
def test_outliers_leave_training_folds_only_and_are_listed(tmp_path):
    values, scores = linear()
    scores[7] -= 4
    images = made_store(tmp_path / "store", values)
    labels = write_sheet(tmp_path / "labels.csv", image=images, score=scores)
    options = {"target": "score", "models": "ridge,pls", "folds": 3, "repeats": 2, "drop_outliers": True}
    metrics = train(tmp_path / "store", labels, tmp_path / "run", **options).metrics
    assert metrics["outliers"] == [{"image": images[7], "share": 1, "in_saved_model": False}]
    with open(tmp_path / "run" / "predictions.csv", encoding="utf-8-sig") as file:
        assert [row["image"] for row in csv.DictReader(file)] == images
    # The miss of 4 still counts.
    assert metrics["rmse"] > 4 / 120**0.5
    assert 0 < metrics["comparison"]["kruskal_wallis_p"] <= 1
    report = (tmp_path / "run" / "report.html").read_text()
    assert f"{images[7]}, from 100%" in report
    assert 'alt="Models over the repeats"' in report


def test_outliers_need_a_score(tmp_path):
    images = made_store(tmp_path / "store", linear()[0])
    labels = write_sheet(tmp_path / "labels.csv", image=images, a=range(120), b=[5] * 120)
    with pytest.raises(InputError, match="--drop-outliers needs a numeric target"):
        train(tmp_path / "store", labels, tmp_path / "run", target="a,b", drop_outliers=True)
