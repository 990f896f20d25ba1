import numpy as np
import pytest

from imgattr_dist.learning.validation.slopes import group_robust_slopes

random = np.random.default_rng(0)
Y = random.normal(size=300)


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
