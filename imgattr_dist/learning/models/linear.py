"""Linear models. They work from the attributes' moments, so their cost hardly grows with the rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import enet_path

from imgattr_dist.arrays import Floats
from imgattr_dist.learning.models.base import Regressor, Sample, Selector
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
    target_covariance: Floats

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
        return cls(mean, target_mean, gram, cross, target.T @ target)

    def compressed_rows(self) -> tuple[Floats, Floats]:
        """Attributes and target of a few rows with these covariances, on which least squares gives the same fit."""
        joint = np.block([[self.gram, self.cross], [self.cross.T, self.target_covariance]])
        # A tiny ridge lets collinear and constant columns through.
        root = np.linalg.cholesky(joint + np.diag(1e-10 * joint.diagonal() + 1e-300)).T
        # A power of two, so that going from means to sums rounds nothing.
        rows = 2 ** len(root).bit_length()
        padded = np.pad(root * np.sqrt(rows), [(0, rows - len(root)), (0, 0)])
        return padded[:, : len(self.gram)], padded[:, len(self.gram) :]

    def predictor(self, weights: Floats) -> Linear:
        return Linear(weights, self.target_mean - self.mean @ weights)


def largest_penalty(sample: Sample) -> float:
    """The least L1 penalty that leaves no attribute."""
    centred = (sample.target - np.average(sample.target, 0, sample.weights)) * sample.weights[:, None]
    return float(np.abs(centred.T.astype(sample.values.dtype) @ sample.values).max() / sample.weights.sum()) or 1.0


def lasso_path(moments: Moments, penalties: Sequence[float] | Floats, l1_ratio: float = 1) -> Iterator[Linear]:
    """Each solution starts from the last. Outputs share the penalty."""
    values, targets = moments.compressed_rows()
    gram, crosses = len(values) * moments.gram, np.ascontiguousarray(len(values) * moments.cross.T)
    weights = np.zeros(crosses.shape)
    for penalty in penalties:
        settings = {"alphas": np.array([penalty / l1_ratio]), "l1_ratio": l1_ratio, "tol": 1e-3, "max_iter": 2000}
        for target, cross, last in zip(targets.T, crosses, weights, strict=True):
            path = enet_path(values, target, precompute=gram, Xy=cross, coef_init=last, check_input=False, **settings)
            last[:] = path[1][:, 0]
        yield moments.predictor(weights.T.copy())


def ridge_path(moments: Moments, penalties: Sequence[float] | Floats) -> Iterator[Linear]:
    spread, axes = np.linalg.eigh(moments.gram)
    projected = axes.T @ moments.cross
    return (moments.predictor(axes @ (projected / (spread.clip(0) + penalty)[:, None])) for penalty in penalties)


@dataclass(eq=False, repr=False)
class Lasso(Selector):
    """The Lasso, or with `l1_ratio` below 1 the elastic net, with its penalty chosen by cross-validation."""

    patience = 15

    l1_ratio: float = 1.0

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Linear]:
        # The first step is past every fold's own largest penalty, so that "no attribute" is a candidate.
        penalties = largest_penalty(whole) * np.append(100, _LASSO_STEPS)
        return lasso_path(Moments.of(sample), penalties, self.l1_ratio)


class Ridge(Regressor):
    tuned = True

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Linear]:
        return ridge_path(Moments.of(sample), _RIDGE_PENALTIES)


class LeastSquares(Regressor):
    """Ordinary least squares; among exactly collinear attributes, the solution of least norm."""

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Linear]:
        moments = Moments.of(sample)
        yield moments.predictor(np.linalg.pinv(moments.gram, rtol=1e-6, hermitian=True) @ moments.cross)
