"""Cross-validation folds that keep groups whole and spread the target evenly."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import rankdata

from imgattr_dist.arrays import Floats, Integers, Mask, codes_of, sums_by

_SCORE_STRATA = 5


def assign_folds(target: Floats, groups: Integers | None, count: int, seed: int) -> Integers:
    """A fold for each row. `target` has one column, a score, or one a class.

    Largest first, each group joins the fold that has the fewest rows of its stratum.
    """
    group_of = np.arange(len(target)) if groups is None else codes_of(groups)
    sizes = np.bincount(group_of)
    means = sums_by(group_of, target) / sizes[:, None]
    quantiles = (rankdata(means[:, 0], "min") - 1) * _SCORE_STRATA // len(sizes)
    strata = means.argmax(1) if means.shape[1] > 1 else quantiles
    folds = range(min(count, len(sizes)))
    filled = {stratum: [0] * len(folds) for stratum in strata.tolist()}
    totals = [0] * len(folds)
    fold_of = np.empty(len(sizes), int)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    order = shuffled[np.argsort(-sizes[shuffled], kind="stable")]
    for group, size, stratum in zip(order.tolist(), sizes[order].tolist(), strata[order].tolist(), strict=True):
        _, _, fold = min(zip(filled[stratum], totals, folds, strict=True))
        fold_of[group] = fold
        filled[stratum][fold] += size
        totals[fold] += size
    return fold_of[group_of]


def splits(folds: Integers) -> Iterator[tuple[Mask, Mask]]:
    """The training rows and the held-out rows of each fold."""
    return ((folds != fold, folds == fold) for fold in range(folds.max() + 1))
