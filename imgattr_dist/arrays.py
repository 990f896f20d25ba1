"""Array types, and the few reductions that several statistics share."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]
Mask = NDArray[np.bool_]
# One of scipy's sparse arrays, which have no types.
Sparse = Any


def codes_of(labels: NDArray) -> Integers:
    """Labels as 0, 1, 2, ..."""
    return np.unique(labels, return_inverse=True)[1]


def sums_by(codes: Integers, values: Floats) -> Floats:
    """The sum of the rows of `values` for each code."""
    return scipy.sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes))))) @ values


def fences(values: Floats) -> tuple[Floats, Floats]:
    """Three quartile ranges beyond the quartiles, but never so tight as to cut off more than the last few rows."""
    ordered = np.sort(values, axis=0)
    few = min(max(1, len(values) // 100), 20, (len(values) - 1) // 2)
    lower, upper = ordered[len(values) // 4], ordered[3 * len(values) // 4]
    reach = 3 * (upper - lower)
    return np.minimum(ordered[few], lower - reach), np.maximum(ordered[-1 - few], upper + reach)


def squared_distances(first: Floats, second: Floats) -> Floats:
    """From each row of `first` to each row of `second`."""
    first, second = np.asarray(first, np.float64), np.asarray(second, np.float64)
    return np.maximum((first**2).sum(1)[:, None] + (second**2).sum(1) - 2 * first @ second.T, 0)


def sample_rows(count: int, most: int, seed: int) -> Integers:
    """All rows, or a sorted random `most` of them."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, most, replace=False))
