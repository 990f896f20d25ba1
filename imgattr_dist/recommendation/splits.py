"""Dividing purchases into those that train, those that tune and those that test."""

from dataclasses import dataclass

import numpy as np

from imgattr_dist.arrays import Integers
from imgattr_dist.errors import InputError
from imgattr_dist.names import counted
from imgattr_dist.recommendation.events import Events

_FEWEST_EVENTS = 30
_CUTS = (0.8, 0.9)
# Items differ far more than purchases do, so a test of new ones needs a larger share.
_ITEM_CUTS = (0.65, 0.75)


@dataclass(frozen=True)
class Trial:
    """Learn from `known`, then look for `held` among the `candidates`, a sorted list of items."""

    known: Events
    held: Events
    candidates: Integers


@dataclass(frozen=True)
class Split:
    """The test learns from everything in the validation trial."""

    kind: str
    validation: Trial
    test: Trial


def split_events(events: Events, kind: str, seed: int) -> Split:
    """`kind` is time, random or items. Raises `InputError` if a part would be useless."""
    if len(events) < _FEWEST_EVENTS:
        problem = f"{counted(len(events), 'purchase is', 'purchases are')} too few to learn from and test on"
        raise InputError(f"{problem}; {_FEWEST_EVENTS} is the least")
    parts = _parts(events, kind, np.random.default_rng(seed))

    def trial(part: int) -> Trial:
        known = events.rows(parts < part)
        held = events.rows(parts == part)
        if not len(known) or not len(held):
            what = "times" if kind == "time" else "images"
            raise InputError(f"the purchases have too few distinct {what} for --split {kind}: use --split random")
        return Trial(known, held, np.unique(held.items) if kind == "items" else np.arange(events.shape[1]))

    split = Split(kind, trial(1), trial(2))
    for known in (events, split.test.known, split.validation.known):
        if len(known) == np.count_nonzero(known.buyers()) * np.count_nonzero(known.sales()):
            advice = "if the rows are ratings, keep only the high ones"
            raise InputError(f"every user has the same images, so there is no preference to learn; {advice}")
    return split


def _parts(events: Events, kind: str, random: np.random.Generator) -> Integers:
    """0 to train, 1 to tune and 2 to test."""
    if kind == "items":
        sold, places = np.unique(events.items, return_inverse=True)
        return np.digitize(random.permutation(len(sold)) / len(sold), _ITEM_CUTS)[places]
    if kind == "random":
        return np.digitize(random.permutation(len(events)) / len(events), _CUTS)
    if events.times is None:
        raise InputError("--split time needs a `timestamp` column; name another with --time-column")
    # Purchases of one moment stay together, and with few moments each part still gets one.
    moments, places, counts = np.unique(events.times, return_inverse=True, return_counts=True)
    tune, test = np.searchsorted(np.cumsum(counts) - counts, np.multiply(_CUTS, len(events)))
    test = min(test, len(moments) - 1)
    return np.digitize(places, [min(tune, test - 1), test])
