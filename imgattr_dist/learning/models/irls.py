"""Rebuilding points as sparse mixtures of their neighbours, by iteratively reweighted least squares.

For each query x this lowers ||x - X w||^2 + eta * sum((w^2 + EPSILON)^(POWER / 2)), over w >= 0 that sum to 1. On
that simplex the first term is w'Z'Zw with Z = X - x, and Z'Z follows from squared distances alone, so the cost does
not grow with the attributes.

`between` holds the squared distances among all points. The other arrays have a row for each query: `nearest` the
points that it may use, and `reach` their squared distances from it.
"""

import numpy as np

from imgattr_dist.arrays import Floats, Integers, Mask
from imgattr_dist.compiled import compiled

# Below 1: on the simplex the L1 norm is always 1, and selects nothing.
POWER = 0.5
EPSILON = 1e-8
_ROUNDS, _SETTLED = 50, 1e-6
# Under this the penalty is at its steepest, and holds a weight down. Leaving those out makes later rounds cheap.
_NEGLIGIBLE = EPSILON**0.5
_CHANCES = 3
# Only guards against cycles that rounding makes: about five are needed.
_MAX_PIVOTS = 1000


def sparse_weights(between: Floats, nearest: Integers, reach: Floats, eta: float) -> Floats:
    """Each query's weights on its `nearest` points. They sum to 1, and a larger `eta` leaves more of them at 0."""
    weights = np.full(nearest.shape, 1 / nearest.shape[1])
    moving = np.arange(len(nearest))
    for _ in range(_ROUNDS):
        before = weights[moving]
        penalties = eta * POWER / 2 * (before**2 + EPSILON) ** (POWER / 2 - 1)
        after = minimum_on_simplex(between, nearest[moving], reach[moving], penalties, before > 0)
        after[after < _NEGLIGIBLE] = 0
        weights[moving] = after / after.sum(1, keepdims=True)
        moving = moving[np.abs(weights[moving] - before).max(1) >= _SETTLED]
        if not len(moving):
            break
    return weights


def minimum_on_simplex(between: Floats, nearest: Integers, reach: Floats, penalties: Floats, allowed: Mask) -> Floats:
    """The exact minimum of w'Qw, with Q = Z'Z + diag(penalties), among the `allowed` points.

    That is a / sum(a) for the a >= 0 that minimises a'Qa / 2 - sum(a), found by block principal pivoting: solve on
    the free set, then swap in or out whatever breaks the conditions for a minimum.
    """
    count, size = nearest.shape
    free = allowed.copy()
    amounts, pulls = np.zeros((count, size)), np.zeros((count, size))
    unsolved = np.arange(count)
    # For each query: the fewest broken conditions so far, and how many more swaps may fail to lower that.
    fewest = np.full(count, size + 1)
    chances = np.full(count, _CHANCES)
    scratch = np.empty((size, size + 1)), np.empty(size, np.int64)
    for _ in range(_MAX_PIVOTS):
        _solve_on_free(between, nearest, reach, penalties, allowed, free, unsolved, amounts, pulls, *scratch)
        wrong = np.where(free[unsolved], amounts[unsolved] < 0, allowed[unsolved] & (pulls[unsolved] < 1 - 1e-9))
        unsolved, wrong = unsolved[wrong.any(1)], wrong[wrong.any(1)]
        if not len(unsolved):
            break
        chances[unsolved] = np.where(wrong.sum(1) < fewest[unsolved], _CHANCES, chances[unsolved] - 1)
        fewest[unsolved] = np.minimum(fewest[unsolved], wrong.sum(1))
        # Swapping all at once is quick but can cycle; swapping only the first cannot.
        free[unsolved] ^= wrong & ((chances[unsolved, None] >= 0) | (wrong.cumsum(1) == 1))
    return amounts / amounts.sum(1, keepdims=True)


@compiled
def _solve_on_free(
    between: Floats,
    nearest: Integers,
    reach: Floats,
    penalties: Floats,
    allowed: Mask,
    free: Mask,
    queries: Integers,
    amounts: Floats,
    pulls: Floats,
    system: Floats,
    chosen: Integers,
) -> None:
    """Set `amounts` to the a with Qa = 1 on the free points, and `pulls` to Qa on the other allowed ones."""
    for query in queries:
        points, near, amount = nearest[query], reach[query], amounts[query]
        size = 0
        for i in range(len(points)):
            amount[i] = pulls[query, i] = 0
            chosen[size] = i
            size += free[query, i]
        for i in range(size):
            for j in range(i, size):
                system[i, j] = (near[chosen[i]] + near[chosen[j]] - between[points[chosen[i]], points[chosen[j]]]) / 2
            system[i, i] += penalties[query, chosen[i]]
            system[i, size] = 1
        # Q is symmetric and positive definite: elimination needs only its upper half, and no pivoting.
        for k in range(size):
            for i in range(k + 1, size):
                row, above = system[i, i : size + 1], system[k, i : size + 1]
                factor = system[k, i] / system[k, k]
                for j in range(len(row)):
                    row[j] -= factor * above[j]
        for i in range(size - 1, -1, -1):
            for j in range(i + 1, size):
                system[i, size] -= system[i, j] * amount[chosen[j]]
            amount[chosen[i]] = system[i, size] / system[i, i]
        for i in range(len(points)):
            if allowed[query, i] and not free[query, i]:
                for j in chosen[:size]:
                    pulls[query, i] += amount[j] * (near[i] + near[j] - between[points[i], points[j]]) / 2
