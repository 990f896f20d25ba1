from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from imgattr_dist.learning.validation.comparison import compare_models, corrected_paired_p
from imgattr_dist.learning.validation.metrics import Metrics


def test_the_corrected_paired_test_worked_by_hand():
    # One repeat of 3 folds: mean 2, variance 1, and a test set half the training set. t^2 = 4 / (1/3 + 1/2) = 4.8.
    # With 2 degrees of freedom, p = 1 - t / sqrt(2 + t^2).
    assert corrected_paired_p(np.array([[1.0, 2, 3]])) == pytest.approx(1 - (4.8 / 6.8) ** 0.5)
    # Two repeats of 2 folds: mean 2, variance 4/3. t^2 = 4 / ((1/4 + 1) * 4/3) = 2.4.
    assert corrected_paired_p(np.array([[1.0, 3], [3, 1]])) == pytest.approx(2 * stats.t.sf(2.4**0.5, 3))
    assert corrected_paired_p(np.zeros((2, 3))) == 1


def compared(**r2):
    def fold(repeat, number):
        return SimpleNamespace(metrics={name: Metrics(r2=values[repeat][number]) for name, values in r2.items()})

    repeats, folds = np.shape(r2["a"])
    return compare_models([[fold(repeat, number) for number in range(folds)] for repeat in range(repeats)], "r2")


def test_kruskal_wallis_over_the_repeats_worked_by_hand():
    base = np.array([[0.1, 0.2], [0.12, 0.22]])
    found = compared(a=base, b=base * 2, c=base * 3)
    # Rank sums 3, 7 and 11: H = 12 / 42 * (9 + 49 + 121) / 2 - 21 = 32/7, and with 2 degrees p = exp(-H / 2).
    assert found.kruskal_wallis_p == pytest.approx(np.exp(-16 / 7))
    assert [(pair.first, pair.second) for pair in found.pairs] == [("a", "b"), ("a", "c"), ("b", "c")]
    assert [pair.difference for pair in found.pairs] == pytest.approx([-0.16, -0.32, -0.16])
    assert found.pairs[0].p == pytest.approx(3 * corrected_paired_p(base))


def test_one_repeat_has_no_kruskal_wallis_and_one_model_no_comparison():
    assert compared(a=[[0.1, 0.2]], b=[[0.3, 0.5]]).kruskal_wallis_p is None
    assert compared(a=[[0.1, 0.2]]) is None
