import numpy as np

from imgattr_dist.learning.choice import choose


def test_the_blend_gives_way_only_to_a_clearly_better_model():
    # The gains deviate by 1 over 16 groups: two standard errors are 0.5.
    blend = 5 + np.tile([1.0, -1.0], 8)
    assert choose({"lasso": np.full(16, 4.6), "blend": blend}) == "blend"
    assert choose({"lasso": np.full(16, 4.4), "blend": blend}) == "lasso"
    assert choose({"lasso": np.full(16, 4.6), "ridge": blend}) == "lasso"
