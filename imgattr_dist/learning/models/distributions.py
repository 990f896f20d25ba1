"""Models whose output is a distribution: the baselines of Zhao et al. (2015), and the mean."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from imgattr_dist.arrays import Floats, Mask, codes_of, sample_rows, squared_distances
from imgattr_dist.errors import InputError
from imgattr_dist.learning.models.base import Regressor, Sample
from imgattr_dist.learning.models.predictors import Linear, Predictor, Shares
from imgattr_dist.learning.validation.metrics import SHARE_FLOOR, divergence

_SOFTMAX_PENALTIES = np.geomspace(10, 1e-4, 16)
_WIDTH_ROWS = 1000


class DistributionRegressor(Regressor):
    """Takes votes or shares, a column an outcome. Tuning goes by KL divergence.

    `attribute_families` has a label for each column; None makes them all one family.
    """

    attribute_families: Sequence[str] | None = field(default=None, kw_only=True)

    gives_shares = True

    def _checked(self, target: Floats) -> Floats:
        if target.shape[1] < 2:
            raise InputError("a distribution needs a column for each of at least two outcomes")
        if (target < 0).any() or not (target.sum(1) > 0).all():
            raise InputError("every row needs some votes, and none may be negative")
        return target / target.sum(1, keepdims=True)

    def _loss(self, target: Floats, outputs: Floats) -> Floats:
        return divergence(target, outputs)

    def _family_scale(self, sample: Sample) -> Floats:
        """A factor for each attribute that gives every family an equal say, whatever its size; 0 for a constant."""
        varies = np.ptp(sample.values, axis=0) > 0
        names = self.attribute_families
        families = np.zeros(len(varies), int) if names is None else codes_of(np.array(names))
        return varies / np.sqrt(np.bincount(families, varies).clip(1))[families]


class MeanDistribution(DistributionRegressor):
    """The floor: the same answer for every image."""

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Predictor]:
        yield sample.constant()


@dataclass(frozen=True)
class Vote(Predictor, tag="vote"):
    """The `count` nearest training rows vote with their `shares`, each as strongly as exp(-distance / width)."""

    scale: Floats
    rows: Floats
    shares: Floats
    weights: Floats
    width: float
    count: int

    def _predict(self, values: Floats) -> Floats:
        distances = np.sqrt(squared_distances(values * self.scale, self.rows * self.scale))
        # Counted from the nearest, so that a far-off image does not underflow to 0 / 0.
        strengths = np.exp((distances.min(1, keepdims=True) - distances) / self.width) * self.weights
        if self.count < len(self.rows):
            np.put_along_axis(strengths, np.argpartition(distances, self.count, axis=1)[:, self.count :], 0, axis=1)
        return strengths @ self.shares / strengths.sum(1, keepdims=True)

    def used(self, attributes: int) -> Mask:
        return self.scale > 0


class GlobalWeighting(DistributionRegressor):
    """All training rows vote. The width is the mean distance between them."""

    max_rows = 4000

    def _counts(self, sample: Sample) -> Sequence[int]:
        return [len(sample)]

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Predictor]:
        scale = self._family_scale(sample)
        some = sample.values[sample_rows(len(sample), _WIDTH_ROWS, self.random_state)] * scale
        width = float(np.sqrt(squared_distances(some, some)).sum() / max(1, len(some) * (len(some) - 1))) or 1.0
        # A row of weight 0 still has to be able to carry a vote alone.
        weights = np.maximum(sample.weights, 1e-12)
        return (Vote(scale, sample.values, sample.target, weights, width, count) for count in self._counts(sample))


class NearestWeighting(GlobalWeighting):
    """Only the nearest rows vote. How many, among `counts`, is chosen by cross-validation."""

    tuned = True

    counts: Sequence[int] = (5, 10, 20, 50, 100)

    def _counts(self, sample: Sample) -> Sequence[int]:
        if min(self.counts, default=0) < 1:
            raise InputError("counts must hold numbers of at least 1")
        return self.counts


class SoftmaxRegression(DistributionRegressor):
    """Minimises the cross-entropy plus a ridge penalty, which is chosen by cross-validation."""

    tuned = True
    patience = 3

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Predictor]:
        scale = self._family_scale(sample)[:, None]
        shares = (sample.weights / sample.weights.sum())[:, None]
        values, outputs = sample.values, sample.target.shape[1]

        def loss(flat: Floats, penalty: float) -> tuple[float, Floats]:
            weights, bias = flat[:-outputs].reshape(-1, outputs), flat[-outputs:]
            # In the attributes' own type, or every step would copy them into a wider one.
            logs = log_softmax(values @ (scale * weights).astype(values.dtype) + bias, axis=1)
            error = (np.exp(logs) - sample.target) * shares
            slope = scale * (values.T @ error.astype(values.dtype)) + 2 * penalty * weights
            return penalty * (weights**2).sum() - (shares * sample.target * logs).sum(), np.append(slope, error.sum(0))

        flat = np.append(np.zeros(len(scale) * outputs), np.log((shares * sample.target).sum(0) + SHARE_FLOOR))
        for penalty in _SOFTMAX_PENALTIES:
            flat = minimize(loss, flat, (penalty,), "L-BFGS-B", jac=True, options={"ftol": 1e-7, "maxiter": 200}).x
            linear = Linear(scale * flat[:-outputs].reshape(-1, outputs), flat[-outputs:])
            yield Shares(linear, 1.0, np.zeros(outputs))
