"""A fitted factor model, as plain arrays."""

from dataclasses import dataclass, replace

import numpy as np

from imgattr_dist.arrays import Floats, Integers, Mask
from imgattr_dist.learning.portable import Portable
from imgattr_dist.recommendation.intervals import Intervals

# Added to the fit to the time, so that the penalty pulls it towards "time does not matter" and not towards 0,
# where its noise would decide the product.
NEUTRAL = 1


@dataclass(frozen=True)
class Side(Portable, tag="factor side"):
    """How well items suit users, or intervals: `factors . item_factors + tastes . features`.

    In the paper's letters the three are U, V and M for users, and T, W and N for intervals. An item that was never
    bought has no factors of its own, and takes `usual + features @ guess`.
    """

    factors: Floats
    tastes: Floats
    item_factors: Floats
    usual: Floats
    guess: Floats

    @classmethod
    def of(cls, factors: Floats, tastes: Floats, item_factors: Floats, features: Floats, sold: Mask) -> "Side":
        known = features[sold]
        usual = item_factors[sold].mean(0)
        # Rows have a norm near 1, so this ridge shrinks a guess as if from as many blank items as there are features.
        guess = np.linalg.solve(known.T @ known + np.eye(known.shape[1]), known.T @ (item_factors[sold] - usual))
        side = cls(factors, tastes, item_factors, usual, guess.astype(np.float32))
        return side.for_items(np.where(sold, np.arange(len(sold)), -1), features)

    def for_items(self, places: Integers, features: Floats) -> "Side":
        """For another list of items, given the place of each in this one, or -1."""
        item_factors = self.item_factors[places]
        new = places < 0
        item_factors[new] = self.usual + features[new] @ self.guess
        return replace(self, item_factors=item_factors)

    def scores(self, rows: Integers, features: Floats) -> Floats:
        distinct, inverse = np.unique(rows, return_inverse=True)
        return (self.factors[distinct] @ self.item_factors.T + self.tastes[distinct] @ features.T)[inverse]

    def image_tastes(self, rows: Integers) -> Floats:
        """The weight of each feature in the score of an item known only by its image."""
        return self.tastes[rows] + self.factors[rows] @ self.guess.T


@dataclass(frozen=True)
class Factors(Portable, tag="factors"):
    """The score is the user's liking times the fit to the time. Without intervals the second is 1."""

    features: Floats
    liking: Side
    timing: Side | None = None
    intervals: Intervals | None = None

    def scores(self, users: Integers, times: Floats) -> Floats:
        """A row of every item's score for each pair of user and time."""
        liking = self.liking.scores(users, self.features)
        if self.timing is None or self.intervals is None:
            return liking
        timing = NEUTRAL + self.timing.scores(self.intervals.rows(times), self.features)
        # The product holds only above 0: an item both disliked and out of season must not come first.
        return liking.clip(0) * timing.clip(0) + liking.clip(None, 0) + timing.clip(None, 0)

    def for_items(self, places: Integers, features: Floats) -> "Factors":
        timing = self.timing and self.timing.for_items(places, features)
        return Factors(features, self.liking.for_items(places, features), timing, self.intervals)
