import numpy as np
import pytest
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from imgattr_dist.insights.slopes import group_robust_slopes
from imgattr_dist.learning.data.controls import Baseline
from imgattr_dist.learning.fitting.scaling import precision_weights
from imgattr_dist.learning.models import classifiers
from imgattr_dist.learning.models.base import Sample
from imgattr_dist.learning.models.lassonet import LassoNet
from imgattr_dist.learning.models.linear import Lasso, LeastSquares, Moments, lasso_path, ridge_path
from imgattr_dist.learning.portable import pack, unpack
from imgattr_dist.threads import one_thread

random = np.random.default_rng(0)
X, NEW = random.normal(size=(2, 300, 12)).astype(np.float32)
Y = 2 * X[:, 0] - X[:, 1] + random.normal(0, 0.5, 300)
WEIGHTS = random.uniform(0.5, 1.5, 300)


def test_linear_models_equal_scikit_learn_s():
    moments = Moments.of(Sample(X, Y[:, None], WEIGHTS, np.arange(300)))
    references = (linear_model.Lasso(0.1), linear_model.Ridge(0.1 * WEIGHTS.sum()), linear_model.LinearRegression())
    ours = (
        next(lasso_path(moments, [0.1])),
        next(ridge_path(moments, [0.1])),
        LeastSquares().fit(X, Y, WEIGHTS).predictor_,
    )
    for predictor, reference in zip(ours, references, strict=True):
        np.testing.assert_allclose(predictor.predict(NEW)[:, 0], reference.fit(X, Y, WEIGHTS).predict(NEW), atol=0.01)


@pytest.mark.parametrize(
    ("ours", "reference"),
    [
        (classifiers.DecisionTree(), tree.DecisionTreeClassifier(min_samples_leaf=5, random_state=0)),
        (classifiers.RandomForest(20), ensemble.RandomForestClassifier(20, random_state=0)),
        (classifiers.NearestNeighbours(), neighbors.KNeighborsClassifier()),
        (classifiers.SupportVectors(), svm.SVC()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_saved_classifier_decides_as_scikit_learn_s_does(ours, reference):
    labels = (Y > 0).astype(int)
    weights = [np.ones(300)] if isinstance(ours, classifiers.RandomForest) else []  # They change how it draws rows.
    saved = unpack(*pack(ours.fit(X, np.eye(2)[labels]).predictor_))
    assert np.mean(saved.predict(NEW).argmax(1) == reference.fit(X, labels, *weights).predict(NEW)) >= 0.97


def test_naive_bayes_worked_by_hand():
    # Means 0 and 4, variances 1 (plus the floor of .01): at 3 the log odds are (9 - 1) / 2.02.
    model = classifiers.NaiveBayes().fit([[-1], [1], [3], [5]], np.eye(3)[[0, 0, 2, 2]])
    low, absent, high = model.predict([[3]])[0]
    assert np.log(high / low) == pytest.approx(8 / 2.02) and absent == pytest.approx(0)


@pytest.mark.parametrize("selector", [Lasso(), LassoNet(hidden=8)], ids=repr)
def test_a_selector_works_in_a_pipeline_and_keeps_the_planted_columns(selector):
    with one_thread():
        pipeline = make_pipeline(clone(selector), linear_model.LinearRegression()).fit(X, Y)
    assert pipeline[0].get_params() == selector.get_params()
    assert pipeline[0].get_support()[:2].all() and pipeline.score(NEW, 2 * NEW[:, 0] - NEW[:, 1]) > 0.98


def test_lassonet_finds_what_is_not_linear_and_keeps_the_hierarchy():
    def bent(values):
        return np.abs(values[:, 3]) + 0.3 * values[:, 0]

    with one_thread():
        model = LassoNet().fit(X, bent(X))
    assert model.score(NEW, bent(NEW)) > 0.8 > 0.4 > Lasso().fit(X, bent(X)).score(NEW, bent(NEW))
    assert set(np.argsort(-model.feature_importances_)[:2]) == {0, 3}
    network, scale = model.predictor_, bent(X).std()
    assert (np.abs(network.first).max(1) <= 10 * np.abs(network.skip[:, 0]) / scale + 1e-5).all()
    assert not model.path_[-1].used.any()


def test_the_jackknife_equals_refitting_without_each_group():
    groups = np.arange(300) // 10
    x, y = (np.repeat(random.normal(size=30), 10) + random.normal(0, 0.1, 300) for _ in range(2))
    slopes = group_robust_slopes(x[:, None], y, np.ones(300), groups, absorbed=0)
    without = np.array([x[groups != g] @ y[groups != g] / (x[groups != g] @ x[groups != g]) for g in range(30)])
    assert slopes.error[0] == pytest.approx(np.sqrt(((without - slopes.slope[0]) ** 2).sum()))
    assert slopes.freedom[0] < 30


def test_an_attribute_that_one_group_carries_is_not_tested():
    x = (np.arange(300) < 10).astype(float)
    assert group_robust_slopes(x[:, None], 5 * x + Y, np.ones(300), np.arange(300) // 10, 0).p[0] == 1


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
