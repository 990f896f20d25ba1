"""What a model sees of its rows, and of the target, so that it learns to answer the question asked."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from imgattr_dist.arrays import Floats, Integers
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.data.sets import levelled, pooled

if TYPE_CHECKING:
    from imgattr_dist.learning.models.base import Sample


@dataclass(frozen=True)
class View:
    """With `sets`, every set is moved to the mean of all. With `bags`, an image stands for the mean of its bag.

    A linear model that learns from either view still applies to one image alone.
    """

    sets: Integers | None = None
    bags: Integers | None = None
    weights: Floats | None = None

    @classmethod
    def asked(cls, data: Dataset, weights: Floats | None = None) -> "View":
        """The view that the question calls for: within sets under `--within`, and else the rows as they are."""
        return cls(data.sets if data.question.is_within else None, None, weights)

    def of(self, values: Floats) -> Floats:
        values = values if self.sets is None else levelled(values, self.sets, self.weights)
        return values if self.bags is None else pooled(values, self.bags)

    def sample(self, sample: "Sample") -> "Sample":
        """A bag counts once, however many images it has."""
        weights = sample.weights if self.bags is None else sample.weights / np.bincount(self.bags)[self.bags]
        return replace(
            sample, values=self.of(sample.values), target=self.of(sample.target), weights=weights / weights.mean()
        )
