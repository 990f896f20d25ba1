"""Controls that vary among one image's rows, such as the day or the place on the page.

Comparing an image with itself shows what they do, so that can be taken out before the rows are averaged.
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from imgattr_dist.arrays import Floats, Integers, Sparse, flags_of
from imgattr_dist.learning.data.controls import Baseline, Controls
from imgattr_dist.learning.data.pooling import Pool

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
    sums = np.bincount(slots, weights * values)
    logs = np.zeros(len(values))
    for _ in range(_MOST_STEPS):
        factors = np.exp(logs)
        expected = factors * (sums / np.bincount(slots, weights * factors))[slots] + 1e-12 * values.max()
        step = added_effects(values / expected - 1, weights * expected, slots, columns)
        logs += step * min(1, _LONGEST_STEP / (np.abs(step).max() or 1))
        if np.average(step**2, 0, weights * expected) < 1e-6:
            break
    return np.exp(logs) / np.average(np.exp(logs), 0, weights)


def unsettled(controls: Sequence[Sparse], weights: Floats, pool: Pool) -> Controls:
    """What must still be held equal between images, of the `controls`' columns.

    If some images ran only in November and the rest only in December, no image compares the two months.
    """
    held = Controls.none(len(pool))
    for means in (pool.mean(columns) for columns in controls if columns.shape[1] > _MOST_COLUMNS):
        graph = sparse.block_array([[None, means], [means.T, None]])
        held = held.with_factor(connected_components(graph)[1][: len(pool)])
    if narrow := [columns for columns in controls if columns.shape[1] <= _MOST_COLUMNS]:
        columns = sparse.hstack(narrow, "csr")
        held = held.with_regressors(pool.mean(columns) @ _contrasts_between(columns, weights, pool.slots))
    return held


def _contrasts_between(columns: Sparse, weights: Floats, slots: Integers) -> Floats:
    """The combinations of columns that vary almost only between slots."""
    shares = weights / weights.sum()
    weighted = sparse.diags_array(shares) @ columns
    sums = flags_of(slots).T @ weighted
    means = shares @ columns
    centre = np.outer(means, means)
    between = (sums.T @ sparse.diags_array(1 / np.bincount(slots, shares)) @ sums).toarray() - centre
    total = (columns.T @ weighted).toarray() - centre
    between_shares, contrasts = linalg.eigh(between, total + 1e-10 * np.eye(len(total)))
    return contrasts[:, between_shares > 1 - _LEAST_WITHIN]
