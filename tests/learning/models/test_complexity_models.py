import numpy as np
import pytest
from sklearn import linear_model
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR

from imgattr_dist.errors import InputError
from imgattr_dist.learning.models.linear import Lasso
from imgattr_dist.learning.models.multikernel import MultipleKernels, alignment
from imgattr_dist.learning.models.regressors import EliminationForest, RegressionForest, SupportVectorRegression
from imgattr_dist.learning.models.shrinkage import ElasticNet, PartialLeastSquares

RANDOM = np.random.default_rng(0)
VALUES, NEW = RANDOM.normal(size=(2, 150, 12))
NOISE = RANDOM.normal(0, 0.2, 150)


def bent(values):
    return values[:, 0] + np.abs(values[:, 7])


@pytest.mark.parametrize("components", [1, 3])
def test_pls_equals_scikit_learns(components):
    scores = VALUES @ np.arange(12) + NOISE
    expected = PLSRegression(components, scale=False).fit(VALUES, scores).predict(NEW)
    assert PartialLeastSquares(components).fit(VALUES, scores).predict(NEW) == pytest.approx(expected)


def test_pls_with_more_components_than_the_rank_is_least_squares():
    mixing = np.random.default_rng(1).normal(size=(3, 12))
    model = PartialLeastSquares().fit(VALUES[:, :3] @ mixing, VALUES[:, 0])
    assert model.predict(NEW[:, :3] @ mixing) == pytest.approx(NEW[:, 0], abs=1e-6)
    assert model.path_[-1].out_of_fold[:, 0] == pytest.approx(VALUES[:, 0], abs=1e-5)


def test_the_elastic_net_is_one_of_scikit_learns():
    scores = VALUES[:, 0] - VALUES[:, 1] + 3 * NOISE
    model = ElasticNet().fit(VALUES, scores)
    step, ratio = model.best_step_ // 3, (0.1, 0.5, 0.9)[model.best_step_ % 3]
    penalty = np.abs((scores - scores.mean()) @ VALUES).max() / 150 * np.geomspace(1, 1e-3, 40)[step - 1]
    expected = linear_model.ElasticNet(penalty / ratio, l1_ratio=ratio).fit(VALUES, scores)
    assert model.predictor_.weights[:, 0] == pytest.approx(expected.coef_, abs=0.01)


def test_the_elastic_net_shares_weight_between_copies_where_the_lasso_does_not():
    values, scores = np.column_stack([VALUES[:, 0], VALUES]), VALUES[:, 0] + NOISE
    assert ElasticNet().fit(values, scores).predictor_.weights[:2, 0] == pytest.approx([0.5, 0.5], abs=0.1)
    assert Lasso().fit(values, scores).predictor_.weights[:2, 0].min() < 0.1


def test_the_saved_forest_predicts_as_scikit_learns():
    values, new = VALUES.astype(np.float32), NEW.astype(np.float32)
    forest = RandomForestRegressor(10, max_features=1 / 3, min_samples_leaf=3, random_state=0)
    expected = forest.fit(values, bent(values), np.ones(150)).predict(new)
    assert RegressionForest(10).fit(values, bent(values)).predict(new) == pytest.approx(expected)


def test_elimination_drops_a_fifth_a_round_and_keeps_what_matters():
    model = EliminationForest(trees=30, search_trees=8).fit(VALUES, bent(VALUES) + NOISE)
    assert [step.used.sum() for step in model.path_] == [12, 9, 7, 5, 4, 3, 2, 1]
    assert model.get_support(indices=True).tolist() == [0, 7]
    assert len(model.predictor_.inner.roots) == 30


def test_support_vectors_follow_a_bend():
    model = SupportVectorRegression().fit(VALUES[:, :3], VALUES[:, 0] ** 2 + NOISE)
    assert model.score(NEW[:, :3], NEW[:, 0] ** 2) > 0.7


def test_alignment_worked_by_hand():
    scores = np.array([1.0, 1, 3, 3])
    assert alignment(np.outer(scores, scores), scores) == pytest.approx(1)
    # The centred identity has norm sqrt(3), and passes the centred scores unchanged.
    assert alignment(np.eye(4), scores) == pytest.approx(3**-0.5)
    assert alignment(np.ones((4, 4)), scores) == 0


def test_multiple_kernels_are_an_svr_on_the_aligned_sum_of_each_groups_best():
    scores = VALUES[:, 0] - VALUES[:, 2] + 0.5 * VALUES[:, 7] + 0.5 * VALUES[:, 9] + NOISE
    model = MultipleKernels(2, ["a"] * 6 + ["b"] * 6).fit(VALUES, scores)
    assert np.flatnonzero(model.predictor_.used(12)).tolist() == [0, 2, 7, 9]

    def kernels(rows):
        return [rbf_kernel(rows[:, c], VALUES[:, c], 1 / VALUES[:, c].var(0).sum()) for c in ([0, 2], [7, 9])]

    weights = [alignment(gram, scores) for gram in kernels(VALUES)]
    cost = (0.3, 1, 3, 10, 100)[model.best_step_]
    machine = SVR(kernel="precomputed", C=cost * scores.std(), epsilon=0.1 * scores.std())
    machine.fit(np.average(kernels(VALUES), 0, weights), scores)
    assert model.predict(NEW) == pytest.approx(machine.predict(np.average(kernels(NEW), 0, weights)), abs=0.01)


def test_multiple_kernels_need_a_label_for_every_column_or_none():
    assert MultipleKernels().fit(VALUES, VALUES[:, 0]).predictor_.used(12).sum() == 5
    with pytest.raises(InputError, match="2 labels for 12 columns"):
        MultipleKernels(attribute_groups=["a", "b"]).fit(VALUES, VALUES[:, 0])


@pytest.mark.parametrize(
    "model",
    [ElasticNet(), PartialLeastSquares(), MultipleKernels(), SupportVectorRegression(), EliminationForest(20, 2)],
)
def test_attributes_that_never_vary_give_the_mean(model):
    assert model.fit(np.zeros((40, 3)), 5 + NOISE[:40]).predict(NEW[:2, :3]) == pytest.approx([5, 5], abs=0.1)
