"""Whether an image is like any that a model was trained on."""

from dataclasses import dataclass

import numpy as np

from imgattr_dist.arrays import Floats, Integers, Mask, sample_rows, squared_distances
from imgattr_dist.learning.portable import Portable

_REFERENCE_ROWS = 2000
_FAMILIAR_SHARE = 0.99


@dataclass(frozen=True)
class Familiarity(Portable, tag="familiarity"):
    """An image is unfamiliar if it lies further from the training images than 99% of them lie from other groups."""

    columns: Integers
    reference: Floats
    limit: float

    @classmethod
    def fit(cls, scaled: Floats, columns: Integers, groups: Integers, seed: int) -> "Familiarity":
        rows = sample_rows(len(scaled), _REFERENCE_ROWS, seed)
        reference = scaled[rows][:, columns]
        distances = squared_distances(reference, reference)
        distances[groups[rows, None] == groups[rows]] = np.inf
        return cls(columns, reference.astype(np.float16), float(np.quantile(distances.min(1), _FAMILIAR_SHARE)))

    def unfamiliar(self, scaled: Floats) -> Mask:
        return squared_distances(scaled[:, self.columns], self.reference).min(1) > self.limit + 1e-3
