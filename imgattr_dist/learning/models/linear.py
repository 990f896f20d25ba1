"""Linear models. They work from the attributes' moments, so their cost hardly grows with the rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import enet_path

from imgattr_dist.learning.arrays import Floats
from imgattr_dist.learning.models.base import Model, Sample, Selector
from imgattr_dist.learning.models.predictors import Linear

_LASSO_STEPS = np.geomspace(1, 1e-3, 100)
_RIDGE_PENALTIES = np.geomspace(1e3, 1e-4, 29)


@dataclass(frozen=True)
class Moments:
    """Weighted means, and covariances of the attributes with each other (`gram`) and with the target (`cross`)."""

    mean: Floats
    target_mean: Floats
    gram: Floats
    cross: Floats
    target_variance: Floats

    @classmethod
    def of(cls, sample: Sample) -> "Moments":
        shares = sample.weights / sample.weights.sum()
        chunks = [slice(start, start + 8192) for start in range(0, len(sample), 8192)]
        mean, target_mean = np.sum([shares[rows] @ sample.values[rows] for rows in chunks], 0), shares @ sample.target
        target = (sample.target - target_mean) * np.sqrt(shares)[:, None]
        gram, cross = np.zeros((len(mean), len(mean))), np.zeros((len(mean), len(target_mean)))
        for rows in chunks:
            values = (sample.values[rows] - mean) * np.sqrt(shares[rows])[:, None]
            gram += values.T @ values
            cross += values.T @ target[rows]
        return cls(mean, target_mean, gram, cross, (target**2).sum(0))

    def predictor(self, weights: Floats) -> Linear:
        return Linear(weights, self.target_mean - self.mean @ weights)


def largest_penalty(sample: Sample) -> float:
    """The least L1 penalty that leaves no attribute."""
    centred = (sample.target - np.average(sample.target, 0, sample.weights)) * sample.weights[:, None]
    return float(np.abs(centred.T.astype(sample.values.dtype) @ sample.values).max() / sample.weights.sum()) or 1.0


def lasso_path(moments: Moments, penalties: Sequence[float] | Floats, l1_ratio: float = 1) -> Iterator[Linear]:
    """Each solution starts from the last. Outputs share the penalty."""
    weights = np.zeros_like(moments.cross)
    # Given the Gram matrix, the solver takes only a row count of 1 and the target's norm from its X and y.
    row = np.zeros((1, len(weights)))
    for penalty in penalties:
        for output, variance in enumerate(moments.target_variance):
            cross = np.ascontiguousarray(moments.cross[:, output])
            weights[:, output] = enet_path(
                row,
                np.sqrt([variance]),
                alphas=np.array([penalty / l1_ratio]),
                l1_ratio=l1_ratio,
                precompute=moments.gram,
                Xy=cross,
                coef_init=weights[:, output].copy(),
                check_input=False,
                tol=1e-3,
                max_iter=2000,
            )[1][:, 0]
        yield moments.predictor(weights.copy())


def ridge_path(moments: Moments, penalties: Sequence[float] | Floats) -> Iterator[Linear]:
    spread, axes = np.linalg.eigh(moments.gram)
    projected = axes.T @ moments.cross
    return (moments.predictor(axes @ (projected / (spread.clip(0) + penalty)[:, None])) for penalty in penalties)


class Lasso(Selector):
    """The Lasso, or with `l1_ratio` below 1 the elastic net, with its penalty chosen by cross-validation."""

    patience = 15

    def __init__(self, l1_ratio: float = 1.0, random_state: int = 0) -> None:
        self.l1_ratio, self.random_state = l1_ratio, random_state

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Linear]:
        # The first step is past every fold's own largest penalty, so that "no attribute" is a candidate.
        penalties = largest_penalty(whole) * np.append(100, _LASSO_STEPS)
        return lasso_path(Moments.of(sample), penalties, self.l1_ratio)


class Ridge(Model):
    tuned = True

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Linear]:
        return ridge_path(Moments.of(sample), _RIDGE_PENALTIES)


class LeastSquares(Model):
    """Ordinary least squares; among exactly collinear attributes, the solution of least norm."""

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Linear]:
        moments = Moments.of(sample)
        yield moments.predictor(np.linalg.pinv(moments.gram, rtol=1e-6, hermitian=True) @ moments.cross)
