import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from imgattr_dist.learning.models.gaussian_process import GaussianProcess
from imgattr_dist.learning.models.linear import Ridge

RANDOM = np.random.default_rng(0)
VALUES, NEW = RANDOM.normal(size=(2, 120, 103))
NOISE = RANDOM.normal(0, 0.3, 120)


def truth(values):
    return values[:, 0] + np.abs(values[:, 1])


def test_with_one_family_it_is_close_to_scikit_learns():
    values, new, scores = VALUES[:, :3], NEW[:, :3], truth(VALUES) + NOISE
    kernel = ConstantKernel() * RBF(np.sqrt(2 * values.var(0).sum()), "fixed") + WhiteKernel()
    expected = GaussianProcessRegressor(kernel, normalize_y=True).fit(values, scores).predict(new)
    assert GaussianProcess().fit(values, scores).predict(new) == pytest.approx(expected, abs=0.06)


def test_a_large_family_of_noise_does_not_drown_a_small_one():
    model = GaussianProcess()
    assert model.fit(VALUES, truth(VALUES) + NOISE).score(NEW, truth(NEW)) < 0.6
    model.set_params(attribute_families=["small"] * 3 + ["large"] * 100)
    assert model.fit(VALUES, truth(VALUES) + NOISE).score(NEW, truth(NEW)) > 0.9


def test_copies_in_one_group_do_not_pass_for_signal():
    values, scores, groups = (np.repeat(array[:40], 3, axis=0) for array in (VALUES[:, :10], NOISE, np.arange(40)))
    alone, grouped = (GaussianProcess().fit(values, scores, groups=g).predict(NEW[:, :10]) for g in (None, groups))
    assert grouped.std() < alone.std() / 2


def test_a_row_of_no_weight_has_no_say():
    scores, weights = truth(VALUES) + NOISE, np.ones(120)
    scores[0], weights[0] = 30, 0
    assert GaussianProcess().fit(VALUES[:, :3], scores, weights).score(NEW[:, :3], truth(NEW)) > 0.9


def test_flat_attributes_or_a_flat_target_give_the_mean():
    assert GaussianProcess().fit(np.ones((4, 2)), [1, 2, 3, 6]).predict([[0, 5]]) == pytest.approx([3])
    assert GaussianProcess().fit(VALUES, np.full(120, 2)).predict(NEW[:1]) == pytest.approx([2])


@pytest.mark.parametrize("own_noise", [0, 0.1])
def test_photos_that_share_a_label_are_learned_from(own_noise):
    random = np.random.default_rng(1)
    worth, houses = random.normal(size=120), np.repeat(np.arange(120), 4)
    photos = worth[houses, None] * (np.arange(20) < 5) * 0.5 + random.normal(size=(480, 20))
    prices = (worth + random.normal(0, 0.4, 120))[houses] + random.normal(0, own_noise, 480)
    fitted = [model.fit(photos[:320], prices[:320], groups=houses[:320]) for model in (GaussianProcess(), Ridge())]
    ours, ridge = (model.score(photos[320:], prices[320:]) for model in fitted)
    assert ridge > 0.3 and ours > ridge - 0.05
