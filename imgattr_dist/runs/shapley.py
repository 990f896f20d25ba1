"""Splitting one image's score among its attributes, for runs of format 1, which have no drivers."""

import numpy as np

from imgattr_dist.arrays import Floats
from imgattr_dist.runs.pipeline import Pipeline

_ORDERINGS = 8


def shapley_values(pipeline: Pipeline, scaled: Floats, output: int) -> tuple[float, Floats]:
    """The prediction for an average image, and each attribute's part of the way from there to this image's.

    They are averaged over a few orders and their reverses: exact for a linear model, and always summing to the
    difference.
    """
    used = np.flatnonzero(pipeline.predictor.used(len(scaled)))
    random = np.random.default_rng(0)
    shares = np.zeros(len(scaled))
    orders = [random.permutation(used) for _ in range(_ORDERINGS)]
    for order in [*orders, *(order[::-1] for order in orders)]:
        steps = np.zeros((len(used) + 1, len(scaled)), np.float32)
        steps[:, order] = np.tri(len(used) + 1, len(used), -1) * scaled[order]
        path = pipeline.outcome.own_units(pipeline.predictor.predict(steps))[:, output]
        shares[order] += np.diff(path) / (2 * _ORDERINGS)
    return float(path[0]), shares
