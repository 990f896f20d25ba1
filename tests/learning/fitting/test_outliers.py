import csv
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from imgattr_dist import train
from imgattr_dist.errors import InputError
from imgattr_dist.learning.fitting.outliers import flag_outliers
from imgattr_dist.learning.validation.comparison import compare_models, corrected_paired_p, holm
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


def test_a_perfect_fit_and_flat_attributes_flag_nothing():
    values, scores = linear()
    assert not flag_outliers(values, values[:, 0]).any()
    assert not flag_outliers(np.zeros((120, 5)), scores).any()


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


def test_the_corrected_paired_test_worked_by_hand():
    # One repeat of 3 folds: mean 2, variance 1, and a test set half the training set. t^2 = 4 / (1/3 + 1/2) = 4.8.
    # With 2 degrees of freedom, p = 1 - t / sqrt(2 + t^2).
    assert corrected_paired_p(np.array([[1.0, 2, 3]])) == pytest.approx(1 - (4.8 / 6.8) ** 0.5)
    # Two repeats of 2 folds: mean 2, variance 4/3. t^2 = 4 / ((1/4 + 1) * 4/3) = 2.4.
    assert corrected_paired_p(np.array([[1.0, 3], [3, 1]])) == pytest.approx(2 * stats.t.sf(2.4**0.5, 3))
    assert corrected_paired_p(np.zeros((2, 3))) == 1


def test_holm_worked_by_hand():
    # In order: 4 x .01, 3 x .03, then 2 x .04 raised to the one before, and .6.
    assert holm([0.04, 0.01, 0.6, 0.03]) == pytest.approx([0.09, 0.04, 0.6, 0.09])
    assert holm([0.6, 0.7]).tolist() == [1, 1]


def evaluation_of(**r2):
    repeats, folds = np.shape(next(iter(r2.values())))
    return SimpleNamespace(
        folds=[
            [SimpleNamespace(measures={name: {"r2": v[r][f]} for name, v in r2.items()}) for f in range(folds)]
            for r in range(repeats)
        ]
    )


def test_kruskal_wallis_over_the_repeats_worked_by_hand():
    base = np.array([[0.1, 0.2], [0.12, 0.22]])
    found = compare_models(evaluation_of(a=base, b=base * 2, c=base * 3), "score")
    # Rank sums 3, 7 and 11: H = 12 / 42 * (9 + 49 + 121) / 2 - 21 = 32/7, and with 2 degrees p = exp(-H / 2).
    assert found["kruskal_wallis_p"] == pytest.approx(np.exp(-16 / 7))
    assert [(pair["first"], pair["second"]) for pair in found["pairs"]] == [("a", "b"), ("a", "c"), ("b", "c")]
    assert [pair["difference"] for pair in found["pairs"]] == pytest.approx([-0.16, -0.32, -0.16])
    assert found["pairs"][0]["p"] == pytest.approx(3 * corrected_paired_p(base))


def test_one_repeat_has_no_kruskal_wallis_and_one_model_no_comparison():
    assert compare_models(evaluation_of(a=[[0.1, 0.2]], b=[[0.3, 0.5]]), "score")["kruskal_wallis_p"] is None
    assert compare_models(evaluation_of(a=[[0.1, 0.2]]), "score") is None
