"""Sets, whose images are compared with each other, and bags, whose images share one label."""

import numpy as np

from imgattr_dist.arrays import Floats, Integers, Mask, codes_of, flags_of, paired

MIN_SETS, MIN_BAGS = 8, 30
# With under this share of the sets differing, and of the variation within them, a difference is a slip of the pen.
_SLIGHT = 0.05
_CHUNK_COLUMNS = 64


def pooled(values: Floats, codes: Integers, weights: Floats | None = None) -> Floats:
    """Each row replaced by the mean of the rows that share its code."""
    codes = codes_of(codes)
    return _means(values, codes, weights).astype(values.dtype)[codes]


def centred(values: Floats, codes: Integers, weights: Floats | None = None) -> Floats:
    """Each row less the mean of the rows that share its code."""
    return values - pooled(values, codes, weights)


def levelled(values: Floats, codes: Integers, weights: Floats | None = None) -> Floats:
    """Like `centred`, but round the mean of all rows."""
    codes = codes_of(codes)
    means = _means(values, codes, weights)
    shifts = (np.average(means, 0, np.bincount(codes, weights)) - means).astype(values.dtype)[codes]
    return np.add(shifts, values, out=shifts)


def _means(values: Floats, codes: Integers, weights: Floats | None) -> Floats:
    weights = np.ones(len(codes)) if weights is None else weights
    averaging = flags_of(codes, weights / np.bincount(codes, weights)[codes]).T
    chunks = range(0, values.shape[1], _CHUNK_COLUMNS)
    return np.hstack([averaging @ values[:, start : start + _CHUNK_COLUMNS].astype(float) for start in chunks])


def codes_of_names(names: np.ndarray) -> Integers:
    """A row with no name is a set of its own."""
    return paired(codes_of(names), np.where(names == "", np.arange(len(names)), 0))


def differing(observed: Floats, sets: Integers, images: Integers) -> Mask:
    """For each set, whether two of its images have different labels."""
    labels = pooled(observed, paired(sets, images))
    return np.bincount(sets, np.abs(centred(labels, sets)).max(1) > 1e-9 * np.abs(labels).max()) > 0


def share_their_labels(observed: Floats, sets: Integers, images: Integers) -> bool:
    """Whether the sets are things that have one label each, as houses have one price."""
    sizes = np.bincount(sets[np.unique(paired(sets, images), return_index=True)[1]])
    if differing(observed, sets, images).sum() >= _SLIGHT * np.count_nonzero(sizes > 1):
        return False
    labels = pooled(observed, paired(sets, images))
    return bool(centred(labels, sets).var(0).sum() <= _SLIGHT * labels.var(0).sum())


def worth_pooling(bags: Integers) -> bool:
    """Whether enough bags hold several images for a model of bags to be learned."""
    return bool(np.count_nonzero(np.bincount(bags) > 1) >= MIN_BAGS)
