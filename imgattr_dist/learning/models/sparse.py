"""Shared sparse learning (Zhao, Yao, Jiang and Sun, 2015)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from imgattr_dist.arrays import Floats, Integers, Mask, squared_distances
from imgattr_dist.errors import InputError
from imgattr_dist.learning.models.base import Sample
from imgattr_dist.learning.models.distributions import DistributionRegressor
from imgattr_dist.learning.models.irls import sparse_weights
from imgattr_dist.learning.models.predictors import Predictor

_NEIGHBOURS = 200


@dataclass(frozen=True)
class Mixture(Predictor, tag="mixture"):
    """Rebuilds an image's attributes from a few training `rows`, and mixes their `shares` with the same weights."""

    scale: Floats
    rows: Floats
    shares: Floats
    eta: float

    def sources(self, values: Floats) -> tuple[Integers, Floats]:
        """For each image, its nearest training rows and their weights, most of which are 0."""
        rows = self.rows * self.scale
        reach = squared_distances(values * self.scale, rows)
        nearest = np.argpartition(reach, min(_NEIGHBOURS, len(rows)) - 1, axis=1)[:, :_NEIGHBOURS]
        between = squared_distances(rows, rows)
        return nearest, sparse_weights(between, nearest, np.take_along_axis(reach, nearest, axis=1), self.eta)

    def _predict(self, values: Floats) -> Floats:
        nearest, weights = self.sources(values)
        return np.einsum("ij,ijk->ik", weights, self.shares[nearest])

    def used(self, attributes: int) -> Mask:
        return self.scale > 0


class SharedSparse(DistributionRegressor):
    """A larger eta uses fewer images. It is chosen among `etas` by cross-validation. Row weights only steer that."""

    tuned = True
    patience = 2
    max_rows = 2000

    etas: Sequence[float] = (1e-4, 1e-3, 0.01, 0.1, 1)

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Predictor]:
        if min(self.etas, default=0) <= 0:
            raise InputError("etas must hold numbers above 0")
        scale = self._family_scale(sample)
        return (Mixture(scale, sample.values, sample.target, eta) for eta in self.etas)
