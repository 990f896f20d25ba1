"""How high a model ranks purchases that it has not seen: recall and NDCG, with intervals."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from imgattr_dist.arrays import Floats, Integers, Mask
from imgattr_dist.recommendation.intervals import DAY
from imgattr_dist.recommendation.splits import Trial
from imgattr_dist.records import Record

CUTOFFS = (5, 10, 20, 50, 100)
_SCORES_AT_ONCE = 2**21
_RESAMPLES = 1000

# (users, times) -> a new array with a row of every item's score for each pair.
ItemScores = Callable[[Integers, Floats], Floats]


class Lead(Record):
    """How far one model is ahead of another, with a 95% interval."""

    difference: float
    low: float
    high: float


def blocks(rows: int, items: int) -> Iterator[slice]:
    """Slices of the rows to score at once, so that memory is never users times items."""
    size = max(8, _SCORES_AT_ONCE // items)
    return (slice(start, start + size) for start in range(0, rows, size))


def unowned(scores: Floats, owned: sparse.csr_array) -> Floats:
    """Changes `scores` in place, so that what a user already has comes last."""
    scores[owned.nonzero()] = -np.inf
    return scores


@dataclass(frozen=True)
class Ranked:
    """For each held-out purchase: its rank from 1, how many share its list, and that list's share of its user."""

    users: Integers
    items: Integers
    ranks: Integers
    sought: Integers
    shares: Floats

    def of_users(self, chosen: Mask) -> "Ranked":
        return Ranked(*(array[chosen[self.users]] for array in vars(self).values()))

    def gains(self, cutoff: int) -> Floats:
        """What each purchase adds to its user's NDCG."""
        ideal = np.cumsum(1 / np.log2(np.arange(2, cutoff + 2)))[np.minimum(self.sought, cutoff) - 1]
        return self.shares * (self.ranks <= cutoff) / np.log2(self.ranks + 1) / ideal

    def ndcg(self, cutoff: int = 10) -> float:
        return float(self.gains(cutoff).sum() / len(np.unique(self.users)))

    def recall(self, cutoff: int = 10) -> float:
        return float((self.shares * (self.ranks <= cutoff) / self.sought).sum() / len(np.unique(self.users)))

    def metrics(self) -> dict[str, float]:
        return {f"{metric.__name__}@{k}": metric(k) for metric in (self.recall, self.ndcg) for k in CUTOFFS}


def rank(scorer: ItemScores, trial: Trial) -> Ranked:
    """One list for each user and week, without the items that the user is known to have."""
    held = trial.held
    owned = trial.known.by_user()
    times = np.zeros(len(held)) if held.times is None else held.times
    pairs, lists, sought = np.unique(
        np.column_stack([held.users, times // (7 * DAY)]), axis=0, return_inverse=True, return_counts=True
    )
    users = pairs[:, 0].astype(np.int64)
    when = np.bincount(lists, times) / sought
    # Ties fall in a fixed random order: file names often tell an item's age.
    order = np.random.default_rng(0).permutation(trial.candidates)
    places = np.argsort(order)[np.searchsorted(trial.candidates, held.items)]
    ranks = np.full(len(held), max(CUTOFFS) + 1)
    deepest = min(max(CUTOFFS), len(order))
    by_list = np.argsort(lists, kind="stable")
    starts = np.append(0, np.cumsum(sought))
    for block in blocks(len(users), held.shape[1]):
        scores = unowned(scorer(users[block], when[block]), owned[users[block]])[:, order]
        events = by_list[starts[block.start] : starts[min(block.stop, len(users))]]
        found = best_first(scores, deepest)[lists[events] - block.start] == places[events, None]
        ranks[events[found.any(1)]] = found.nonzero()[1] + 1
    return Ranked(held.users, held.items, ranks, sought[lists], 1 / np.bincount(users)[held.users])


def best_first(scores: Floats, count: int) -> Integers:
    """The columns of each row's highest scores. Of equal scores, the earlier column comes first."""
    rows, columns = (scores >= np.partition(scores, -count, axis=1)[:, [-count]]).nonzero()
    order = np.lexsort((-scores[rows, columns], rows))
    return columns[order][np.searchsorted(rows, np.arange(len(scores)))[:, None] + np.arange(count)]


def lead(first: Ranked, second: Ranked, *, new_items: bool) -> Lead:
    """The difference in NDCG@10, with a 95% bootstrap interval over users and, if they are a sample too, items."""
    random = np.random.default_rng(0)
    differences = first.gains(10) - second.gains(10)
    resampled = [first.users, first.items] if new_items else [first.users]
    sampled = [np.unique(codes, return_inverse=True)[1] for codes in resampled]
    estimates = []
    for _ in range(_RESAMPLES):
        weights = np.prod([random.exponential(size=codes.max() + 1)[codes] for codes in sampled], axis=0)
        estimates.append(weights @ differences / (weights @ (first.shares / first.sought)))
    low, high = np.quantile(estimates, [0.025, 0.975])
    return Lead(difference=first.ndcg() - second.ndcg(), low=low, high=high)
