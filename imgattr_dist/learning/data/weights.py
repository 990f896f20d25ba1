"""How much each image counts, given how many observations lie behind its label."""

import numpy as np

from imgattr_dist.arrays import Floats


def precision_weights(target: Floats, weights: Floats | None) -> Floats:
    """Sample weights with mean 1, from the `--weight` column's impressions.

    A rate from n impressions has variance a + b/n, so its weight is n / (n + b/a): rising with n while sampling
    noise dominates, then level, so that a few much-seen images do not decide everything.
    """
    if weights is None:
        return np.ones(len(target))
    squares = ((target - np.average(target, 0, weights)) ** 2).sum(1)
    # The likeliest b/a is sought on a grid.
    ratios = np.geomspace(weights.min() / 100, weights.max() * 10, 60)
    variances = 1 + ratios[:, None] / weights
    misfit = np.log((squares / variances).mean(1) + 1e-300) + np.log(variances).mean(1)
    precisions = 1 / variances[misfit.argmin()]
    return precisions / precisions.mean()
