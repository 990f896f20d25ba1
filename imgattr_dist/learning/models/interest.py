"""Linear support-vector machines on grid cells weighted by interest (Hu, Sheng and Zhu, 2022)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.svm import SVC, SVR

from imgattr_dist.arrays import Floats, Mask
from imgattr_dist.attributes.grid import CELL_VALUES
from imgattr_dist.learning.data.points import RANK_WEIGHTS, RANKS, cell_weights
from imgattr_dist.learning.models.base import Regressor, Sample
from imgattr_dist.learning.models.predictors import Linear, Predictor, Shares

# `uniform` is IW with equal weights (IWS with those is `plain`), and `centre` is IWS on the middle of the image.
WEIGHTINGS = ("plain", "iw", "iws", "uniform", "centre")
_BY_CLICKS = ("iw", "iws")
_COSTS = (0.01, 0.1, 1, 10)
_DRAWN_RANK_WEIGHTS = 4


def interest_vectors(values: Floats, weighting: str, rank_weights: Floats) -> Floats:
    """`values` hold each cell's descriptor, then each cell's click counts by rank."""
    count = values.shape[1] // (CELL_VALUES + RANKS)
    descriptors, clicks = np.hsplit(values, [count * CELL_VALUES])
    cells = np.nan_to_num(descriptors).reshape(-1, count, CELL_VALUES)
    if weighting in _BY_CLICKS:
        weights = cell_weights(clicks.reshape(-1, count, RANKS), rank_weights)
    else:
        size = math.isqrt(count)
        along = np.abs(np.arange(size) - (size - 1) / 2) < (1 if weighting == "centre" else size)
        weights = np.outer(along, along).reshape(1, count) / along.sum() ** 2
    weighted = cells * weights[:, :, None]
    return weighted.reshape(len(values), -1) if weighting in ("iw", "uniform") else weighted.sum(1)


@dataclass(frozen=True)
class Weighted(Predictor, tag="interest"):
    """A predictor that sees the `interest_vectors` of the grid and its clicks."""

    weighting: str
    rank_weights: Floats
    inner: Predictor

    def _predict(self, values: Floats) -> Floats:
        return self.inner.predict(interest_vectors(values, self.weighting, self.rank_weights))

    def used(self, attributes: int) -> Mask:
        descriptors = attributes // (CELL_VALUES + RANKS) * CELL_VALUES
        return (np.arange(attributes) < descriptors) | (self.weighting in _BY_CLICKS)


class InterestMachine(Regressor):
    """Each class against the rest, with balanced class weights. C and the rank weights are chosen on inner folds."""

    tuned = gives_shares = True
    max_rows = 3000

    weighting: str = "iws"

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Predictor]:
        drawn = np.random.default_rng(self.random_state).dirichlet(np.ones(RANKS), _DRAWN_RANK_WEIGHTS)
        tried = [RANK_WEIGHTS, np.full(RANKS, 1 / RANKS), *drawn] if self.weighting in _BY_CLICKS else [RANK_WEIGHTS]
        for rank_weights in tried:
            vectors = interest_vectors(sample.values, self.weighting, rank_weights)
            # One scale for all columns, so that C means the same for each weighting and rare cells stay small.
            spread = float(vectors.var(0).sum()) or 1.0
            mean = vectors.mean(0)
            gram = (vectors - mean) @ (vectors - mean).T / spread
            for cost in _COSTS:
                machines = [_machine(gram, sample, cost, output) for output in sample.target.T]
                duals, intercepts = zip(*machines, strict=True)
                weights = (vectors - mean).T @ np.column_stack(duals) / spread
                linear = Linear(weights, np.array(intercepts) - mean @ weights)
                inner = linear if len(duals) == 1 else Shares(linear, 1.0, np.zeros(len(duals)))
                yield Weighted(self.weighting, rank_weights, inner)

    def _loss(self, target: Floats, outputs: Floats) -> Floats:
        errors = super()._loss(target, outputs)
        return errors if target.shape[1] == 1 else errors / (target @ target.mean(0))


def _machine(gram: Floats, sample: Sample, cost: float, target: Floats) -> tuple[Floats, float]:
    """The dual weights of all rows, and the intercept. A score is fitted by regression."""
    duals = np.zeros(len(target))
    if sample.target.shape[1] == 1:
        machine = SVR(kernel="precomputed", C=cost).fit(gram, target, sample.weights)
    elif np.ptp(target):
        machine = SVC(kernel="precomputed", C=cost, class_weight="balanced").fit(gram, target > 0, sample.weights)
    else:
        return duals, 2 * float(target[0]) - 1
    duals[machine.support_] = machine.dual_coef_[0]
    return duals, float(machine.intercept_[0])
