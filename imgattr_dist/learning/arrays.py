"""Array types, and the few reductions that several statistics share."""

import numpy as np
import scipy
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]
Mask = NDArray[np.bool_]


def codes_of(labels: NDArray) -> Integers:
    """Labels as 0, 1, 2, ..."""
    return np.unique(labels, return_inverse=True)[1]


def sums_by(codes: Integers, values: Floats, size: int = 0) -> Floats:
    """The sum of the rows of `values` for each code."""
    rows = np.arange(len(codes))
    return (
        scipy.sparse.csr_array((np.ones(len(codes)), (codes, rows)), (max(size, codes.max() + 1), len(codes))) @ values
    )


def pearson(first: Floats, second: Floats, weights: Floats | None = None) -> float:
    """0 where either is constant."""
    if len(first) < 2 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    covariance = np.cov(first, second, aweights=weights)
    return float(covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]))


def spearman(first: Floats, second: Floats) -> float:
    return pearson(scipy.stats.rankdata(first), scipy.stats.rankdata(second))


def squared_distances(first: Floats, second: Floats) -> Floats:
    first, second = np.asarray(first, np.float64), np.asarray(second, np.float64)
    return np.maximum((first**2).sum(1)[:, None] + (second**2).sum(1) - 2 * first @ second.T, 0)


def sample_rows(count: int, most: int, seed: int) -> Integers:
    """All rows, or a sorted random `most` of them."""
    return (
        np.arange(count) if count <= most else np.sort(np.random.default_rng(seed).choice(count, most, replace=False))
    )
