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
    """Labels as 0, 1, 2, ..., in their sorted order."""
    if labels.dtype.kind in "iu" and len(labels) and labels.min() >= 0 and labels.max() < 4 * len(labels):
        return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]  # No sort, which a long sheet would feel.
    return np.unique(labels, return_inverse=True)[1]


def paired(first: Integers, *others: Integers) -> Integers:
    """A code for each combination of some codes that occurs."""
    codes = codes_of(first)
    for other in map(codes_of, others):
        codes = codes_of(codes * (other.max() + 1) + other)
    return codes


def flags_of(codes: Integers, values: Floats | None = None) -> Sparse:
    """A column for each code, with 1, or a row's value, in the rows that have it."""
    values = np.ones(len(codes)) if values is None else values
    return scipy.sparse.csr_array((values, codes, np.arange(len(codes) + 1)), (len(codes), codes.max() + 1))


def sums_by(codes: Integers, values: Floats) -> Floats:
    """The sum of the rows of `values` for each code."""
    return flags_of(codes).T @ values


def fences(values: Floats) -> tuple[Floats, Floats]:
    """Three quartile ranges beyond the quartiles, but never so tight as to cut off more than the last few rows."""
    ordered = np.sort(values, axis=0)
    few = min(max(1, len(values) // 100), 20, (len(values) - 1) // 2)
    lower = ordered[len(values) // 4]
    upper = ordered[3 * len(values) // 4]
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


def sample_groups(groups: Integers, most: int, seed: int) -> Integers:
    """All rows, or `most` of them that keep random groups whole, sorted."""
    if len(groups) <= most:
        return np.arange(len(groups))
    places = np.random.default_rng(seed).permutation(groups.max() + 1)[groups]
    return np.sort(np.argsort(places, kind="stable")[:most])
