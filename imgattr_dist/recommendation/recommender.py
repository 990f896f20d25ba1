"""The saved model: DCFA, with the names and purchases that turn its scores into lists."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from imgattr_dist.arrays import Floats, Integers
from imgattr_dist.learning.data.attributes import Attribute
from imgattr_dist.learning.portable import Portable
from imgattr_dist.recommendation.catalogue import measured_features, places_in
from imgattr_dist.recommendation.factors import Factors
from imgattr_dist.recommendation.features import FeatureSpace
from imgattr_dist.recommendation.ranking import best_first, blocks, unowned
from imgattr_dist.storage.store import Snapshot


@dataclass(frozen=True)
class Pick:
    """`new` says that nobody has bought the image, so that it was ranked by its looks."""

    image: str
    score: float
    new: bool


@dataclass(frozen=True)
class Recommender(Portable, tag="recommender"):
    """`buyers` and `bought` are the purchases, as places in `users` and `images`."""

    users: list[str]
    images: list[str]
    buyers: Integers
    bought: Integers
    space: FeatureSpace
    factors: Factors

    @cached_property
    def owned(self) -> sparse.csr_array:
        shape = (len(self.users), len(self.images))
        return sparse.csr_array((np.ones(len(self.buyers), np.float32), (self.buyers, self.bought)), shape)

    @cached_property
    def sales(self) -> Integers:
        return np.bincount(self.bought, minlength=len(self.images))

    def stocked_from(self, snapshot: Snapshot, attributes: Sequence[Attribute]) -> "Recommender":
        """With the images that a store holds now: added ones can be recommended, and removed ones cannot."""
        sold = {self.images[item]: int(item) for item in np.flatnonzero(self.sales)}
        images, features = measured_features(snapshot, attributes, self.space, list(sold))
        before = places_in(sold, images)
        after = np.full(len(self.images), -1)
        after[before[before >= 0]] = np.flatnonzero(before >= 0)
        kept = after[self.bought] >= 0
        factors = self.factors.for_items(before, features)
        return replace(self, images=images, buyers=self.buyers[kept], bought=after[self.bought[kept]], factors=factors)

    def lists(self, users: Integers, time: float | None, count: int, *, only_new: bool = False) -> Iterator[list[Pick]]:
        """For each user the best images that they do not have, at a time or else at that of the last purchase."""
        if time is None:
            time = self.factors.intervals.end if self.factors.intervals else 0
        for block in blocks(len(users), len(self.images)):
            scores = self.factors.scores(users[block], np.full(len(users[block]), time))
            yield from self._best(unowned(scores, self.owned[users[block]]), count, only_new)

    def popular(self, count: int) -> list[Pick]:
        """The score is the number of buyers."""
        return next(self._best(self.sales[None].astype(np.float64), count, only_new=False))

    def _best(self, scores: Floats, count: int, only_new: bool) -> Iterator[list[Pick]]:
        if only_new:
            scores[:, self.sales > 0] = -np.inf
        for row, items in zip(scores, best_first(scores, min(count, len(self.images))), strict=True):
            yield [Pick(self.images[i], float(row[i]), not self.sales[i]) for i in items if row[i] > -np.inf]
