import numpy as np
import pytest
from sklearn import linear_model

from imgattr_dist.learning.data.controls import Baseline, Controls
from imgattr_dist.learning.data.weights import precision_weights

random = np.random.default_rng(0)
X = random.normal(size=(300, 2))
Y = 2 * X[:, 0] - X[:, 1] + random.normal(0, 0.5, 300)
WEIGHTS = random.uniform(0.5, 1.5, 300)


@pytest.mark.parametrize("most_direct", [600, 0], ids=["direct", "iterated"])
def test_the_baseline_equals_regression_on_dummies(monkeypatch, most_direct):
    monkeypatch.setattr("imgattr_dist.learning.data.controls._MOST_DIRECT", most_direct)
    sellers, zips = random.integers(40, size=300), random.integers(15, size=300)
    design = np.column_stack([np.eye(40)[sellers], np.eye(15)[zips], X])
    fitted = linear_model.LinearRegression().fit(design, Y, WEIGHTS).predict(design)
    controls = Controls.none(300).with_factor(zips).with_factor(sellers).with_factor(sellers % 4).with_regressors(X)
    baseline = Baseline(controls, WEIGHTS)
    np.testing.assert_allclose(baseline.residuals(Y[:, None])[:, 0], Y - fitted, atol=1e-5)
    np.testing.assert_allclose(baseline.predict(Y[:, None], controls[:50])[:, 0], fitted[:50], atol=1e-5)
    assert baseline.parameters == np.linalg.matrix_rank(design) + (not most_direct)


def test_weights_rise_with_impressions_only_while_sampling_noise_matters():
    views = np.repeat([10, 100_000, 10_000_000], 500)
    rates = random.binomial(views, random.uniform(0.03, 0.07, 1500)) / views
    few, many, most = precision_weights(rates[:, None], views)[::500]
    assert many / few > 15 and most / many < 1.05
