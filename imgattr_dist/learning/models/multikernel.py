"""Feature selection with multiple kernel learning, approximated by alignment instead of a joint optimisation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from sklearn.svm import SVR

from imgattr_dist.arrays import Floats, Integers, codes_of
from imgattr_dist.errors import InputError
from imgattr_dist.learning.models.base import Regressor, Sample
from imgattr_dist.learning.models.classifiers import export_machines, gaussian_gram
from imgattr_dist.learning.models.predictors import Blend, OnColumns, Predictor

_COSTS = (0.3, 1, 3, 10, 100)


class MultipleKernels(Regressor):
    """A radial kernel on the `per_group` attributes of each group that correlate most with the score.

    The kernels are summed, each weighted by its alignment with the score, for a support-vector regression whose C is
    chosen by cross-validation. `attribute_groups` has a label for each column; None makes them all one group.
    """

    tuned = True
    multi_output = False
    patience = 2
    max_rows = 2000

    per_group: int = 5
    attribute_groups: Sequence[str] | None = None

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Predictor]:
        scores = sample.target[:, 0]
        kernels = []
        total = np.zeros((len(sample), len(sample)))
        for columns in self._selections(sample):
            gamma, gram = gaussian_gram(sample.values[:, columns])
            if (weight := alignment(gram, scores)) > 0:
                kernels.append((columns, gamma, weight))
                total += weight * gram
        if not kernels:
            yield from [sample.constant()] * len(_COSTS)
            return
        weights = [weight for *_, weight in kernels]
        spread = scores.std()
        total /= sum(weights)
        for cost in _COSTS:
            machine = SVR(kernel="precomputed", C=cost * spread, epsilon=0.1 * spread)
            machine.fit(total, scores, sample.weights)
            members: list[Predictor] = []
            for columns, gamma, weight in kernels:
                part = export_machines([machine], sample.values[:, columns], gamma)
                # A blend takes its members' mean.
                members.append(OnColumns(columns, replace(part, weights=part.weights * weight / np.mean(weights))))
            yield Blend(members)

    def _selections(self, sample: Sample) -> Iterator[Integers]:
        count = sample.values.shape[1]
        groups = np.zeros(count, int) if self.attribute_groups is None else codes_of(np.array(self.attribute_groups))
        if len(groups) != count:
            raise InputError(f"attribute_groups has {len(groups)} labels for {count} columns")
        varying = np.flatnonzero(np.ptp(sample.values, axis=0))
        values, scores = sample.values[:, varying], sample.target[:, 0]
        covariance = ((scores - np.average(scores, weights=sample.weights)) * sample.weights) @ values
        ranked = varying[np.argsort(-np.abs(covariance) / values.std(0), kind="stable")]
        return (ranked[groups[ranked] == group][: self.per_group] for group in np.unique(groups[ranked]))


def alignment(gram: Floats, scores: Floats) -> float:
    """The cosine between the centred kernel and the outer product of the centred scores; 0 if either is flat."""
    centred = gram - gram.mean(0) - gram.mean(1)[:, None] + gram.mean()
    scores = scores - scores.mean()
    size = np.linalg.norm(centred) * (scores @ scores)
    return float(scores @ centred @ scores / size) if size else 0.0
