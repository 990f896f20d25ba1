import numpy as np
import pytest
from scipy.optimize import nnls
from scipy.special import softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from imgattr_dist.arrays import squared_distances
from imgattr_dist.errors import InputError
from imgattr_dist.learning.models import irls
from imgattr_dist.learning.models.distributions import (
    GlobalWeighting,
    MeanDistribution,
    NearestWeighting,
    SoftmaxRegression,
)
from imgattr_dist.learning.models.sparse import SharedSparse
from imgattr_dist.learning.validation.metrics import distribution_metrics, divergence

RANDOM = np.random.default_rng(0)
VALUES, NEW = RANDOM.normal(size=(2, 80, 10))
SHARES, NEW_SHARES = softmax(VALUES[:, :4], axis=1), softmax(NEW[:, :4], axis=1)
MODELS = [SharedSparse(), GlobalWeighting(), NearestWeighting(), SoftmaxRegression(), MeanDistribution()]


def problem(points, queries):
    nearest = np.tile(np.arange(len(points)), (len(queries), 1))
    return squared_distances(points, points), nearest, squared_distances(queries, points)


def by_nnls(points, query, penalties):
    stacked = np.vstack([(points - query).T, np.diag(np.sqrt(penalties)), np.ones(len(points))])
    amounts = nnls(stacked, np.eye(len(stacked))[-1])[0]
    return amounts / amounts.sum()


def objective(points, queries, weights, eta):
    return ((queries - weights @ points) ** 2).sum(1) + eta * ((weights**2 + 1e-8) ** 0.25).sum(1)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_every_prediction_is_a_distribution_even_far_away_and_with_an_outcome_that_got_no_vote(model):
    votes = np.column_stack([np.rint(14 * SHARES), np.zeros(80)])
    predicted = clone(model).fit(VALUES, votes).predict(np.vstack([NEW, 1e4 * NEW[:3]]))
    assert predicted.min() >= 0
    assert predicted.sum(1) == pytest.approx(1)


@pytest.mark.parametrize("model", MODELS[:-1], ids=repr)
def test_every_model_beats_the_mean_where_there_is_signal(model):
    found, floor = (clone(m).fit(VALUES, SHARES).predict(NEW) for m in (model, MeanDistribution()))
    assert floor == pytest.approx(np.tile(SHARES.mean(0), (80, 1)))
    assert divergence(NEW_SHARES, found).mean() < divergence(NEW_SHARES, floor).mean()


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_identical_images_give_the_mean(model):
    predicted = clone(model).fit(np.ones((20, 3)), np.tile([1, 3], (20, 1))).predict([[1, 2, 3]])
    assert predicted[0] == pytest.approx([0.25, 0.75], abs=1e-3)


@pytest.mark.parametrize(
    ("votes", "cause"), [([1, 2], "two outcomes"), ([[1, 2], [0, 0]], "some votes"), ([[1, 2], [2, -1]], "negative")]
)
def test_bad_votes_are_refused(votes, cause):
    with pytest.raises(InputError, match=cause):
        GlobalWeighting().fit([[0], [1]], votes)


def test_a_training_image_gets_nearly_its_own_distribution():
    assert SharedSparse().fit(VALUES, SHARES).predict(VALUES) == pytest.approx(SHARES, abs=0.01)


def test_a_mixture_of_two_training_images_recovers_both_weights():
    values = np.random.default_rng(1).normal(size=(300, 40))
    mixture = SharedSparse([1e-4]).fit(values[:80], SHARES).predictor_
    (nearest,), (weights,) = mixture.sources(0.7 * values[[3]] + 0.3 * values[[50]])
    assert dict(zip(nearest[weights > 0], weights[weights > 0], strict=True)) == pytest.approx(
        {3: 0.7, 50: 0.3}, abs=1e-3
    )


def test_only_the_200_nearest_are_considered():
    values = np.random.default_rng(1).normal(size=(230, 3))
    nearest, _ = SharedSparse([0.01]).fit(values, softmax(values, axis=1)).predictor_.sources(np.zeros((1, 3)))
    assert set(nearest[0]) == set(np.argsort((values**2).sum(1))[:200])


@pytest.mark.parametrize("penalty", [1e-5, 0.01, 10])
def test_each_round_equals_non_negative_least_squares(penalty):
    points, queries = np.vstack([VALUES, VALUES[:5]]), 1.5 * NEW[:10]
    penalties = penalty * np.random.default_rng(0).lognormal(0, 2, (10, 85))
    found = irls.minimum_on_simplex(*problem(points, queries), penalties, np.ones((10, 85), bool))
    expected = [by_nnls(points, query, row) for query, row in zip(queries, penalties, strict=True)]
    assert found == pytest.approx(np.array(expected), abs=1e-6)


def test_leaving_out_negligible_weights_ends_where_the_full_iteration_does():
    points, queries = VALUES / 10**0.5, NEW[:6] / 10**0.5
    full = np.full((6, 80), 1 / 80)
    for _ in range(50):
        penalties = 0.1 * 0.25 * (full**2 + 1e-8) ** -0.75
        full = np.array([by_nnls(points, query, row) for query, row in zip(queries, penalties, strict=True)])
    assert irls.sparse_weights(*problem(points, queries), 0.1) == pytest.approx(full, abs=1e-3)


def test_the_objective_never_rises(monkeypatch):
    losses = []
    for rounds in range(12):
        monkeypatch.setattr(irls, "_ROUNDS", rounds)
        losses.append(objective(VALUES, NEW[:10], irls.sparse_weights(*problem(VALUES, NEW[:10]), 0.5), 0.5))
    assert (np.diff(losses, axis=0) < 1e-6).all()
    assert (losses[-1] < losses[1]).all()


def test_a_larger_eta_uses_fewer_images():
    counts = [np.count_nonzero(irls.sparse_weights(*problem(VALUES, NEW[:10]), eta)) for eta in (0.001, 1, 10)]
    assert counts[0] > counts[1] > counts[2]


def test_global_weighting_worked_by_hand():
    # The pairs lie 1, 2 and 3 apart, so the width is 2; the query lies 0, 1 and 3 from the rows.
    strengths = np.exp([0, -0.5, -1.5])
    predicted = GlobalWeighting().fit([[0], [1], [3]], np.eye(3)).predict([[0]])
    assert predicted[0] == pytest.approx(strengths / strengths.sum())


def test_nearest_weighting_with_all_rows_is_global_weighting_and_with_one_is_the_nearest_row():
    expected = GlobalWeighting().fit(VALUES, SHARES).predict(NEW)
    assert NearestWeighting([80]).fit(VALUES, SHARES).predict(NEW) == pytest.approx(expected)
    nearest = squared_distances(NEW, VALUES).argmin(1)
    assert NearestWeighting([1]).fit(VALUES, SHARES).predict(NEW) == pytest.approx(SHARES[nearest])


@pytest.mark.parametrize("model", [SharedSparse([0.01]), GlobalWeighting(), SoftmaxRegression()], ids=repr)
def test_a_family_gains_no_say_by_its_size_or_by_constant_columns(model):
    def predicted(copies, constants):
        fitted = clone(model).set_params(attribute_families=["a"] * 2 + ["b"] * (8 * copies) + ["a"] * constants)
        old, new = (np.hstack([v[:, :2], np.tile(v[:, 2:], copies), np.ones((80, constants))]) for v in (VALUES, NEW))
        return fitted.fit(old, SHARES).predict(new)

    assert predicted(4, 3) == pytest.approx(predicted(1, 0), abs=1e-3)


def test_softmax_regression_equals_logistic_regression_on_the_votes():
    votes = np.array([np.random.default_rng(row).multinomial(5, shares) for row, shares in enumerate(SHARES)])
    model = SoftmaxRegression().fit(VALUES, votes)
    penalty = np.geomspace(10, 1e-4, 16)[model.best_step_]
    reference = LogisticRegression(C=1 / (2 * 80 * penalty), tol=1e-8)
    reference.fit(np.repeat(VALUES, 4, axis=0) / 10**0.5, np.tile(range(4), 80), votes.ravel() / 5)
    assert model.predict(NEW) == pytest.approx(reference.predict_proba(NEW / 10**0.5), abs=3e-3)


def test_distribution_metrics_worked_by_hand():
    found = distribution_metrics(np.array([[0.5, 0.5, 0]]), np.array([[0.5, 0.25, 0.25]]), None).model_dump(
        exclude_unset=True
    )
    # Centred, they are (1, 1, -2) / 6 and (2, -1, -1) / 12, with a correlation of 3 / 6.
    assert found == pytest.approx({"kl": np.log(2) / 2, "ssd": 1 / 8, "bhattacharyya": 0.5 + 8**-0.5, "r2": 0.25})


def test_a_missed_outcome_costs_the_floor_and_a_flat_prediction_has_no_r2():
    assert divergence(np.array([[1.0, 0]]), np.array([[0, 1.0]]))[0] == pytest.approx(np.log(1e6 + 1))
    assert distribution_metrics(np.array([[0.7, 0.2, 0.1]]), np.full((1, 3), 1 / 3), None).r2 == 0
