import numpy as np
import pytest
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from imgattr_dist.learning import models
from imgattr_dist.learning.models import classifiers
from imgattr_dist.learning.models.base import Sample
from imgattr_dist.learning.models.lassonet import LassoNet, hierarchical_prox
from imgattr_dist.learning.models.linear import Lasso, LeastSquares, Moments, lasso_path, ridge_path
from imgattr_dist.learning.portable import pack, unpack
from imgattr_dist.threads import one_thread
from tests.support.running import ROOT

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
    saved = unpack(*pack(ours.fit(X, labels).predictor_))
    assert np.mean(saved.predict(NEW).argmax(1) == reference.fit(X, labels, *weights).predict(NEW)) >= 0.97


def test_naive_bayes_worked_by_hand():
    # Means 0 and 4, variances 1 (plus the floor of .01): at 3 the log odds are (9 - 1) / 2.02.
    model = classifiers.NaiveBayes().fit([[-1], [1], [3], [5]], ["low", "low", "high", "high"])
    high, low = model.predict_proba([[3]])[0]
    assert np.log(high / low) == pytest.approx(8 / 2.02) and model.predict([[3]]) == ["high"]


@pytest.mark.parametrize("selector", [Lasso(), LassoNet(hidden=8)], ids=repr)
def test_a_selector_works_in_a_pipeline_and_keeps_the_planted_columns(selector):
    with one_thread():
        pipeline = make_pipeline(clone(selector), linear_model.LinearRegression()).fit(X, Y)
    assert pipeline[0].get_params() == selector.get_params()
    assert pipeline[0].get_support()[:2].all() and pipeline.score(NEW, 2 * NEW[:, 0] - NEW[:, 1]) > 0.98


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("threshold", [0, 0.5, 20, 200])
def test_the_proximal_step_is_that_of_the_lassonet_package(outputs, threshold):
    import torch
    from lassonet import prox

    random = np.random.default_rng(0)
    skip, first = (random.normal(size=(1, units, 200)) * random.lognormal(0, 2, 200) for units in (outputs, 12))
    expected = prox(torch.tensor(skip[0]), torch.tensor(first[0]), lambda_=threshold, lambda_bar=0, M=10)
    hierarchical_prox(skip, first, threshold, hierarchy=10)
    np.testing.assert_allclose(np.vstack([skip[0], first[0]]), np.vstack(expected), atol=1e-9)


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


@pytest.mark.parametrize(
    "estimator",
    [
        *(
            models.Lasso(),
            models.ElasticNet(),
            models.Ridge(),
            models.LassoNet(epochs=5),
            models.GeneticSearch(generations=10),
        ),
        *(models.NaiveBayes(), models.NearestNeighbours(), models.DecisionTree(), models.RandomForest(20)),
        models.SupportVectors(),
    ],
    ids=repr,
)
@pytest.mark.slow
def test_the_estimators_that_the_docs_name_pass_scikit_learn_s_checks(estimator):
    assert f"`{type(estimator).__name__}`" in (ROOT / "docs/commands.md").read_text()
    with one_thread():
        results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_a_forest_predicts_the_classes_that_it_was_given():
    labels = (Y > 0).astype(int)
    assert np.mean(models.RandomForest(20).fit(X, labels).predict(X) == labels) > 0.98


def test_a_class_that_a_fold_lacks_gets_no_share():
    sample = Sample(np.array([[-1.0], [1], [3], [5]]), np.eye(3)[[0, 0, 2, 2]], np.ones(4), np.arange(4))
    assert models.NaiveBayes().fit_sample(sample).predictor_.predict(np.array([[3.0]]))[0, 1] == pytest.approx(0)


def test_inner_folds_may_come_from_a_splitter_that_holds_out_each_row_once():
    model = Lasso(cv=GroupKFold(3)).fit(X, Y, groups=np.arange(300) // 100)
    assert np.bincount(model.folds_).tolist() == [100] * 3 and model.score(X, Y) > 0.9
    with pytest.raises(ValueError, match="every row exactly once"):
        Lasso(cv=ShuffleSplit()).fit(X, Y)
