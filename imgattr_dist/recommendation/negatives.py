"""Items to rank below each purchase."""

import numpy as np

from imgattr_dist.arrays import Integers, Mask
from imgattr_dist.recommendation.events import Events

PER_PURCHASE = 5
_STRICT_DRAWS = 20


class Negatives:
    """Draws among the items sold in training: not the user's own and, where possible, not sold in that interval."""

    def __init__(self, events: Events, intervals: Integers | None) -> None:
        self._pool = np.unique(events.items)
        self._width = events.shape[1]
        self._owned = np.unique(events.users * self._width + events.items)
        # Whoever bought everything has nothing to rank below.
        self.usable = np.flatnonzero(np.bincount(events.users)[events.users] < len(self._pool))
        intervals = np.zeros(len(events), np.int64) if intervals is None else intervals
        self._current = np.unique(intervals * self._width + events.items)
        self._users = np.repeat(events.users[self.usable], PER_PURCHASE)
        self._intervals = np.repeat(intervals[self.usable], PER_PURCHASE)
        # Where most items sold in an interval, the rule would leave only the same few obscure ones.
        self._strict = (np.bincount(self._current // self._width) <= len(self._pool) / 2)[self._intervals]

    def draw(self, random: np.random.Generator) -> Integers:
        """A row of items for each purchase in `usable`."""
        drawn = np.empty(len(self._users), np.int64)
        wanted = np.arange(len(self._users))
        draws = 0
        while len(wanted):
            drawn[wanted] = items = self._pool[random.integers(len(self._pool), size=len(wanted))]
            rejected = _among(self._users[wanted] * self._width + items, self._owned)
            if draws < _STRICT_DRAWS:
                strict = self._strict[wanted]
                rejected[strict] |= _among(self._intervals[wanted[strict]] * self._width + items[strict], self._current)
            wanted = wanted[rejected]
            draws += 1
        return drawn.reshape(-1, PER_PURCHASE)


def _among(keys: Integers, ordered: Integers) -> Mask:
    return ordered.take(np.searchsorted(ordered, keys), mode="clip") == keys
