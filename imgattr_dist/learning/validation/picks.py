"""How well held-out predictions choose among the images of one set, or between the two of a vote."""

import numpy as np

from imgattr_dist.arrays import Floats, Integers, Mask, codes_of, paired
from imgattr_dist.learning.data.controls import Baseline
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.data.sets import centred, pooled
from imgattr_dist.learning.validation.held_out import HeldOut
from imgattr_dist.learning.validation.metrics import pearson
from imgattr_dist.records import Record

VOTE = "vote"


class Picks(Record):
    """In `best_picked` of the `sets` whose labels differ, the image that was predicted highest has the highest label.

    `column` names the sets, `outcome` what was picked for, and `chance` is what a random pick gets. `gain` is
    how far the picked image's label lies above a random one's, and `lift` is that as a share, for rates and amounts.
    `pearson` is within sets.
    """

    column: str
    outcome: str
    sets: int
    best_picked: float
    chance: float
    gain: float | None = None
    lift: float | None = None
    pearson: float | None = None


def picks_of(data: Dataset, held: HeldOut, weights: Floats, rows: Mask | None = None) -> Picks | None:
    """None where there is nothing to choose among. Images that share a label are one choice."""
    if data.wins is not None:
        return _of_votes(data, held)
    output = data.target.merit
    if data.sets is None or output is None:
        return None
    observed = data.observed[:, [output]]
    # An image is not the best for having had the top of the page.
    merit = Baseline(data.controls.with_factor(data.sets), weights).residuals(observed) if data.controls else observed
    columns = np.column_stack([observed, merit, held.within[:, output]])
    chosen = slice(None) if rows is None else rows
    sets = codes_of(data.sets[chosen])
    photos = paired(sets, codes_of((data.images if data.bags is None else data.bags)[chosen]))
    first = np.unique(photos, return_index=True)[1]
    sets = sets[first]
    label, merit, guess = pooled(columns[chosen], photos, weights[chosen])[first].T

    is_best, is_picked = _is_highest(merit, sets), _is_highest(guess, sets)
    sizes = np.bincount(sets)
    several = sizes > 1
    differs = np.bincount(sets, is_best) < sizes
    if not differs.any():
        return None
    merit, guess = centred(np.column_stack([merit, guess]), sets).T

    def of_pick(values: Floats | Mask) -> Floats:
        """Where predictions tie, the mean over those images."""
        return np.bincount(sets, values * is_picked) / np.bincount(sets, is_picked)

    gain = of_pick(merit)[several].mean()
    level = (np.bincount(sets, label) / sizes)[several].mean()
    return Picks(
        column=data.question.sets or "category",
        outcome=data.target.outcomes[output],
        sets=int(differs.sum()),
        best_picked=of_pick(is_best)[differs].mean(),
        chance=(np.bincount(sets, is_best) / sizes)[differs].mean(),
        gain=gain,
        lift=gain / level if level > 0 and data.target.is_amount(data.observed) else None,
        pearson=pearson(merit[several[sets]], guess[several[sets]]),
    )


def _is_highest(values: Floats, sets: Integers) -> Mask:
    highest = np.full(sets.max() + 1, -np.inf)
    np.maximum.at(highest, sets, values)
    return values >= highest[sets] - 1e-9 * np.abs(values).max()


def _of_votes(data: Dataset, held: HeldOut) -> Picks | None:
    assert data.wins is not None
    votes = data.wins.tocoo()
    unseen = held.fold[votes.row] == held.fold[votes.col]
    if not unseen.any():
        return None
    leads = (held.within[votes.row] - held.within[votes.col])[unseen, 0]
    right = np.average((np.sign(leads) + 1) / 2, weights=votes.data[unseen])
    return Picks(
        column=VOTE, outcome=data.target.name, sets=round(votes.data[unseen].sum()), best_picked=right, chance=0.5
    )
