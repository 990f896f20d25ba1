"""Controls that vary among one image's rows, such as the day or the place on the page.

Comparing an image with itself shows what they do, so that can be taken out before the rows are averaged.
"""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from imgattr_dist.arrays import Floats, Integers, Sparse, flags_of
from imgattr_dist.learning.data.controls import Baseline, Controls

# A contrast is settled if this share of its variation lies among the rows of single images.
_LEAST_WITHIN = 0.15
_MOST_COLUMNS = 1000
_MOST_STEPS, _LONGEST_STEP = 25, 1.5


def added_effects(values: Floats, weights: Floats, slots: Integers, columns: Sparse) -> Floats:
    """What the `columns` add to each row's value, beside a level for each slot. Their mean is 0."""
    effects = columns @ Baseline(Controls([slots], columns), weights).slopes(values[:, None])[:, 0]
    return effects - np.average(effects, 0, weights)


def multiplying_effects(values: Floats, weights: Floats, slots: Integers, columns: Sparse) -> Floats:
    """The same as factors with mean 1, by Poisson regression: December doubles a rate, be it high or low."""
    sums, logs = np.bincount(slots, weights * values), np.zeros(len(values))
    for _ in range(_MOST_STEPS):
        factors = np.exp(logs)
        expected = factors * (sums / np.bincount(slots, weights * factors))[slots] + 1e-12 * values.max()
        step = added_effects(values / expected - 1, weights * expected, slots, columns)
        logs += step * min(1, _LONGEST_STEP / (np.abs(step).max() or 1))
        if np.average(step**2, 0, weights * expected) < 1e-6:
            break
    return np.exp(logs) / np.average(np.exp(logs), 0, weights)


def unsettled(columns: Sparse, weights: Floats, slots: Integers, means: Sparse) -> Controls:
    """What must still be held equal between images, given their `means` of the columns.

    If some images ran only in November and the rest only in December, no image compares the two months.
    """
    if columns.shape[1] > _MOST_COLUMNS:
        graph = sparse.block_array([[None, means], [means.T, None]])
        return Controls.none(means.shape[0]).with_factor(connected_components(graph)[1][: means.shape[0]])
    shares = weights / weights.sum()
    weighted = sparse.diags_array(shares) @ columns
    sums, centre = flags_of(slots).T @ weighted, np.outer(*[shares @ columns] * 2)
    between = (sums.T @ sparse.diags_array(1 / np.bincount(slots, shares)) @ sums).toarray() - centre
    total = (columns.T @ weighted).toarray() - centre
    between_shares, contrasts = linalg.eigh(between, total + 1e-10 * np.eye(len(total)))
    return Controls.none(means.shape[0]).with_regressors(means @ contrasts[:, between_shares > 1 - _LEAST_WITHIN])
