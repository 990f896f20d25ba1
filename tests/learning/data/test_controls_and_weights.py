import numpy as np
from sklearn import linear_model

from imgattr_dist.learning.data.controls import Baseline
from imgattr_dist.learning.data.weights import precision_weights

random = np.random.default_rng(0)
X = random.normal(size=(300, 2))
Y = 2 * X[:, 0] - X[:, 1] + random.normal(0, 0.5, 300)
WEIGHTS = random.uniform(0.5, 1.5, 300)


def test_the_baseline_equals_regression_on_dummies():
    categories = np.arange(300) % 4
    design = np.column_stack([np.eye(4)[categories], X[:, :2]])
    fitted = linear_model.LinearRegression().fit(design, Y, WEIGHTS).predict(design)
    baseline = Baseline(categories, X[:, :2].astype(float), WEIGHTS)
    np.testing.assert_allclose(baseline.residuals(Y[:, None])[:, 0], Y - fitted, atol=1e-8)
    np.testing.assert_allclose(baseline.predict(Y[:, None], categories, X[:, :2])[:, 0], fitted, atol=1e-8)


def test_weights_rise_with_impressions_only_while_sampling_noise_matters():
    views = np.repeat([10, 100_000, 10_000_000], 500)
    rates = random.binomial(views, random.uniform(0.03, 0.07, 1500)) / views
    few, many, most = precision_weights(rates[:, None], views)[::500]
    assert many / few > 15 and most / many < 1.05
