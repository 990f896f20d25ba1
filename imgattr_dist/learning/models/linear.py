"""Linear models. They work from the attributes' moments, so their cost hardly grows with the rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import enet_path

from imgattr_dist.arrays import Floats, Mask, paired, sums_by
from imgattr_dist.learning.models.base import Regressor, Sample, Selector
from imgattr_dist.learning.models.predictors import Linear, Predictor

_LASSO_STEPS = np.geomspace(1, 1e-3, 100)
_RIDGE_PENALTIES = np.geomspace(1e3, 1e-4, 29)
_UNIT_PENALTIES = np.geomspace(1, 1e-7, 71)
_MANY_ROWS = 10_000
_CHUNK_ROWS = 8192


@dataclass(frozen=True)
class Moments:
    """Weighted means, and covariances of the attributes with each other (`gram`) and with the target (`cross`)."""

    mean: Floats
    target_mean: Floats
    gram: Floats
    cross: Floats
    target_covariance: Floats
    # The centred and weighted rows themselves, where they take no more room than `gram`.
    few_rows: tuple[Floats, Floats] | None

    @classmethod
    def of(cls, sample: Sample) -> "Moments":
        shares = sample.weights / sample.weights.sum()
        chunks = [slice(start, start + _CHUNK_ROWS) for start in range(0, len(sample), _CHUNK_ROWS)]
        mean = np.sum([shares[rows] @ sample.values[rows] for rows in chunks], 0)
        target_mean = shares @ sample.target
        target = (sample.target - target_mean) * np.sqrt(shares)[:, None]
        gram, cross = np.zeros((len(mean), len(mean))), np.zeros((len(mean), len(target_mean)))
        for rows in chunks:
            values = (sample.values[rows] - mean) * np.sqrt(shares[rows])[:, None]
            gram += values.T @ values
            cross += values.T @ target[rows]
        few_rows = (values, target) if len(sample) == len(values) <= len(mean) else None
        return cls(mean, target_mean, gram, cross, target.T @ target, few_rows)

    @classmethod
    def merged(cls, parts: Sequence["Moments"], weights: Floats) -> "Moments":
        """Of all the rows of some parts, each of which has this much of the weight."""

        def averaged(arrays: list[Floats]) -> Floats:
            return np.average(arrays, 0, weights)

        means, target_means = [part.mean for part in parts], [part.target_mean for part in parts]
        mean, target_mean = averaged(means), averaged(target_means)
        # A covariance is the mean of those within the parts, plus that of the parts' means.
        roots = np.sqrt(weights / weights.sum())[:, None]
        apart = roots * (np.array(means) - mean)
        target_apart = roots * (np.array(target_means) - target_mean)
        gram = averaged([part.gram for part in parts]) + apart.T @ apart
        cross = averaged([part.cross for part in parts]) + apart.T @ target_apart
        target_covariance = averaged([part.target_covariance for part in parts]) + target_apart.T @ target_apart
        return cls(mean, target_mean, gram, cross, target_covariance, None)

    def rows(self) -> tuple[Floats, Floats]:
        """Attributes and target of rows whose products are these moments: the real ones, or fewer that fit alike."""
        if self.few_rows:
            return self.few_rows
        joint = np.block([[self.gram, self.cross], [self.cross.T, self.target_covariance]])
        # A tiny ridge lets collinear and constant columns through.
        root = np.linalg.cholesky(joint + np.diag(1e-10 * joint.diagonal() + 1e-300)).T
        return root[:, : len(self.gram)], root[:, len(self.gram) :]

    def predictor(self, weights: Floats) -> Linear:
        """These weights, with the intercept that fits the means."""
        return Linear(weights, self.target_mean - self.mean @ weights)


def largest_penalty(sample: Sample) -> float:
    """The least L1 penalty that leaves no attribute."""
    centred = (sample.target - np.average(sample.target, 0, sample.weights)) * sample.weights[:, None]
    return float(np.abs(centred.T.astype(sample.values.dtype) @ sample.values).max() / sample.weights.sum()) or 1.0


def lasso_path(moments: Moments, penalties: Sequence[float] | Floats, l1_ratio: float = 1) -> Iterator[Linear]:
    """Each solution starts from the last. Outputs share the penalty."""
    parts = moments.rows()
    # The solver takes a mean over the rows, where ours hold their shares already, so penalties are divided by their
    # number. Rows of zeros make that a power of two: among identical attributes, even rounding changes which is kept.
    rows = 2 ** (len(parts[0]) - 1).bit_length()
    values, targets = (np.pad(part, [(0, rows - len(part)), (0, 0)]) for part in parts)
    crosses = np.ascontiguousarray(moments.cross.T)
    weights = np.zeros(crosses.shape)
    settings = {"precompute": moments.gram, "l1_ratio": l1_ratio, "tol": 1e-3, "max_iter": 2000, "check_input": False}
    for penalty in penalties:
        alphas = np.array([penalty / l1_ratio / rows])
        for target, cross, last in zip(targets.T, crosses, weights, strict=True):
            last[:] = enet_path(values, target, alphas=alphas, Xy=cross, coef_init=last, **settings)[1][:, 0]
        yield moments.predictor(weights.T.copy())


def ridge_path(moments: Moments, penalties: Sequence[float] | Floats) -> Iterator[Linear]:
    """A solution for each penalty, from one eigendecomposition: of the rows' products, if they are the fewer."""
    if moments.few_rows:
        values, target = moments.few_rows
        spread, of_rows = np.linalg.eigh(values @ values.T)
        axes, projected = values.T @ of_rows, of_rows.T @ target
    else:
        spread, axes = np.linalg.eigh(moments.gram)
        projected = axes.T @ moments.cross
    return (moments.predictor(axes @ (projected / (spread.clip(0) + penalty)[:, None])) for penalty in penalties)


class _OnMoments(Regressor):
    """A subclass writes `_along`. With many rows, each is read once, and not for every fold that trains on it."""

    def _along(self, moments: Moments, whole: Sample) -> Iterator[Linear]:
        raise NotImplementedError

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Linear]:
        return self._along(Moments.of(sample), whole)

    def _walk(self, sample: Sample, training: Sequence[Mask]) -> Iterator[Sequence[Predictor]]:
        if len(sample) < _MANY_ROWS:
            return super()._walk(sample, training)
        codes = paired(*(mask.astype(int) for mask in training))
        weights = sums_by(codes, sample.weights)
        first = np.unique(codes, return_index=True)[1]
        parts = [Moments.of(sample.rows(codes == code)) for code in range(len(first))]
        merged = (Moments.merged(parts, weights * mask[first]) for mask in training)
        return zip(*(self._along(moments, sample) for moments in merged), strict=False)


class Lasso(Selector, _OnMoments):
    """The Lasso, or with `l1_ratio` below 1 the elastic net, with its penalty chosen by cross-validation."""

    patience = 15

    l1_ratio: float = 1.0

    def _along(self, moments: Moments, whole: Sample) -> Iterator[Linear]:
        # The first step is past every fold's own largest penalty, so that "no attribute" is a candidate.
        penalties = largest_penalty(whole) * np.append(100, _LASSO_STEPS)
        return lasso_path(moments, penalties, self.l1_ratio)


class Ridge(_OnMoments):
    """Ridge regression, with its penalty chosen by cross-validation."""

    tuned = True

    def _along(self, moments: Moments, whole: Sample) -> Iterator[Linear]:
        return ridge_path(moments, _RIDGE_PENALTIES)


class UnitVectorRidge(Ridge):
    """For rows of length 1, whose numbers are far smaller than standardised attributes."""

    patience = 15

    def _along(self, moments: Moments, whole: Sample) -> Iterator[Linear]:
        return ridge_path(moments, _UNIT_PENALTIES)


class LeastSquares(Regressor):
    """Ordinary least squares; among exactly collinear attributes, the solution of least norm."""

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Linear]:
        moments = Moments.of(sample)
        yield moments.predictor(np.linalg.pinv(moments.gram, rtol=1e-6, hermitian=True) @ moments.cross)
