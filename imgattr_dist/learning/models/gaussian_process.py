"""A Gaussian process that learns how much to trust each family of attributes."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize

from imgattr_dist.arrays import Floats, sample_rows
from imgattr_dist.learning.models.base import Regressor, Sample
from imgattr_dist.learning.models.classifiers import gaussian_gram
from imgattr_dist.learning.models.predictors import Blend, Kernel, OnColumns, Predictor

# Twice the mean squared distance between rows: nearly linear, with room to bend.
_WIDTH = 4
# A weak prior on the log variances keeps a small sample from switching families off by chance.
_PRIOR_SPREAD = 2
_PRIOR_SIGNAL, _PRIOR_GROUP, _PRIOR_NOISE = 1.4, 0.05, 0.25
# The handful of variances needs few rows, and each step towards them costs the cube of their number.
_VARIANCE_ROWS = 500
# With more groups than this for each row, it hardly matters how they are treated.
_MOSTLY_ALONE = 0.95


class GaussianProcess(Regressor):
    """A sum of radial kernels, one a family, whose variances maximise the marginal likelihood.

    `attribute_families` has a label for each column; None makes them all one family. Other models treat all
    attributes alike, so a large family of weak ones drowns a small family of strong ones.

    Groups are treated in two ways, and the inner folds choose. In the first, a group's rows share a random effect,
    so the process learns mostly from how they differ. That fails where they share their label, as the photos of one
    house do: there the second way holds, in which a group is one observation, spread over its rows.
    """

    tuned = True
    max_rows = 2000

    attribute_families: Sequence[str] | None = None

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Predictor]:
        yield self._fitted(sample, one_observation_a_group=False)
        if len(np.unique(whole.groups)) < _MOSTLY_ALONE * len(whole):
            yield self._fitted(sample, one_observation_a_group=True)

    def _fitted(self, sample: Sample, *, one_observation_a_group: bool) -> Predictor:
        varies = np.ptp(sample.values, axis=0) > 0
        if not varies.any() or not np.ptp(sample.target, axis=0).any():
            return sample.constant()
        names = np.zeros(len(varies)) if self.attribute_families is None else np.array(self.attribute_families)
        families = [np.flatnonzero(varies & (names == name)) for name in np.unique(names[varies])]
        mean = np.average(sample.target, 0, sample.weights)
        some = _one_of_each_group(sample, self.random_state) if one_observation_a_group else sample
        some = some.rows(sample_rows(len(some), _VARIANCE_ROWS, self.random_state))
        grams = [gaussian_gram(some.values[:, columns], _WIDTH)[1] for columns in families]
        standardised = (some.target - mean) / np.sqrt(sample.target.var(0).mean())
        *signals, group, noise = _variances(np.array([*grams, *_nuisances(some)]), standardised)

        same_group, own = _nuisances(sample)
        if one_observation_a_group:
            covariance = (group * np.eye(len(sample)) + noise * own) * same_group.sum(1)
        else:
            covariance = group * same_group + noise * own
        gammas = []
        for columns, signal in zip(families, signals, strict=True):
            gamma, gram = gaussian_gram(sample.values[:, columns], _WIDTH)
            covariance += signal * gram
            gammas.append(gamma)
        # A blend takes its members' mean.
        weights = len(families) * cho_solve(cho_factor(covariance), sample.target - mean)
        return Blend(
            [
                OnColumns(columns, Kernel(sample.values[:, columns], gamma, signal * weights, mean))
                for columns, gamma, signal in zip(families, gammas, signals, strict=True)
            ]
        )


def _one_of_each_group(sample: Sample, seed: int) -> Sample:
    shuffled = np.random.default_rng(seed).permutation(len(sample))
    return sample.rows(shuffled[np.unique(sample.groups[shuffled], return_index=True)[1]])


def _nuisances(sample: Sample) -> tuple[Floats, Floats]:
    """The shapes of the covariance within groups, and of each row's own noise."""
    return np.equal.outer(sample.groups, sample.groups), np.diag(1 / np.maximum(sample.weights, 1e-6))


def _variances(parts: Floats, target: Floats) -> Floats:
    """The most probable factor for each part of the covariance: the families', the groups' and the noise."""
    families, outputs = len(parts) - 2, target.shape[1]
    prior = np.log([*[_PRIOR_SIGNAL / families] * families, _PRIOR_GROUP, _PRIOR_NOISE])

    def loss(logs: Floats) -> tuple[float, Floats]:
        factor = cho_factor(np.tensordot(np.exp(logs), parts, 1))
        inverse = cho_solve(factor, np.eye(len(target)))
        drift = (logs - prior) / _PRIOR_SPREAD
        weights = inverse @ target
        misfit = (weights * target).sum() / 2 + outputs * np.log(np.diag(factor[0])).sum()
        slopes = np.exp(logs) * np.tensordot(parts, outputs * inverse - weights @ weights.T, 2) / 2
        return misfit + drift @ drift / 2, slopes + drift / _PRIOR_SPREAD

    # The bounds keep the covariance invertible where the target has no noise.
    bounds = [(centre - 8, centre + 8) for centre in prior]
    return np.exp(minimize(loss, prior, jac=True, bounds=bounds, options={"ftol": 1e-4}).x)
