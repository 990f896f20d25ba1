"""The elastic net and partial least squares: linear models for many correlated attributes."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from imgattr_dist.arrays import Floats
from imgattr_dist.learning.models.base import Regressor, Sample, Selector
from imgattr_dist.learning.models.linear import Moments, largest_penalty, lasso_path
from imgattr_dist.learning.models.predictors import Linear

_L1_RATIOS = (0.1, 0.5, 0.9)
# The first is past every fold's own largest penalty, so that "no attribute" is a candidate.
_STEPS = np.append(100, np.geomspace(1, 1e-3, 40))


class ElasticNet(Selector):
    """The penalty, and the share of it that is L1, are chosen by cross-validation."""

    patience = 6 * len(_L1_RATIOS)

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Linear]:
        moments = Moments.of(sample)
        penalties = largest_penalty(whole) * _STEPS
        # The three paths advance together, so that patience ends them all before their slow, overfitted ends.
        return chain.from_iterable(zip(*(lasso_path(moments, penalties, ratio) for ratio in _L1_RATIOS), strict=True))


class PartialLeastSquares(Regressor):
    """For each output, with the number of components, up to `components`, chosen by cross-validation."""

    tuned = True

    components: int = 20

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Linear]:
        moments = Moments.of(sample)
        paths = (_pls_weights(moments.gram, cross, self.components) for cross in moments.cross.T)
        return (moments.predictor(np.column_stack(weights)) for weights in zip(*paths, strict=True))


def _pls_weights(gram: Floats, cross: Floats, components: int) -> Iterator[Floats]:
    """With 1, 2, ... components. Working from moments admits row weights, which scikit-learn's PLS does not."""
    weights, directions = np.zeros(len(cross)), np.empty((0, len(cross)))
    for _ in range(components):
        left = cross - gram @ weights
        direction = left - (directions @ (gram @ left)) @ directions
        # Once the attributes' rank is used up, what is left is rounding.
        if (variance := direction @ gram @ direction) > 1e-18 * (cross @ gram @ cross):
            directions = np.vstack([directions, direction / np.sqrt(variance)])
            weights = weights + directions[-1] * (directions[-1] @ left)
        yield weights
