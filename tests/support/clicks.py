"""Click sheets with a planted truth, on any two attributes. Each function gives a sheet's columns."""

import numpy as np
from scipy.stats import zscore

from imgattr_dist.learning.data.label_columns import read_columns
from imgattr_dist.learning.data.labels import read_labels


def clicks(random, logs, rate=0.04, **columns):
    """`logs` say how far each row's true rate lies from the usual one."""
    truth, impressions = (rate * np.exp(logs)).clip(max=0.9), random.integers(300, 3000, len(logs))
    return columns | {"impressions": impressions, "clicks": random.binomial(impressions, truth), "truth": truth}


def sets_alike_in(random, values, size):
    """Sets of this size, whose images are rather alike in one attribute."""
    return np.argsort(np.argsort(zscore(values) + random.normal(0, 0.45, len(values)))) // size


def set_means(values, sets):
    return (np.bincount(sets, values) / np.bincount(sets))[sets]


def listings(random, first, second, size=6):
    """Listings with more of `first` do better, but within one it hurts, and `second` helps."""
    sets = sets_alike_in(random, first, size)
    between = set_means(zscore(first), sets)
    own = 0.1 * zscore(second) - 0.3 * (zscore(first) - between)
    return clicks(random, 0.4 * between + own + random.normal(0, 0.15, len(sets))[sets], listing=sets)


def by_category(random, first, signs):
    """Each category has a level of its own, and its sign says what `first` does there."""
    codes = random.integers(len(signs), size=len(first))
    logs = 0.25 * np.array(signs)[codes] * zscore(first) + np.linspace(-0.4, 0.4, len(signs))[codes]
    return clicks(random, logs, category=np.array(["shoes", "bags", "toys", "lamps"])[codes])


def category_only(random, first):
    codes = (zscore(first) + random.normal(0, 0.7, len(first)) > 0).astype(int)
    return clicks(random, 0.7 * codes, category=np.array(["shoes", "bags"])[codes])


def seller_only(random, first, size=2):
    """Sellers have numbers in no order, and the better ones have more of `first`."""
    sellers = sets_alike_in(random, first, size)
    logs = 0.3 * set_means(zscore(first), sellers) + random.normal(0, 0.2, len(sellers))[sellers]
    return clicks(random, logs, seller_id=10_000 + random.permutation(len(sellers))[sellers])


def two_months(random, first, second, later=1, season=0.4):
    """Rows for all images in November, then in December, when rates rise and `first` works `later` times as much."""
    is_later, own = np.repeat([False, True], len(first)), random.normal(0, 0.1, len(first))
    logs = 0.25 * np.tile(zscore(first), 2) * np.where(is_later, later, 1) + np.tile(0.15 * zscore(second) + own, 2)
    return clicks(random, logs + season * is_later, date=np.where(is_later, "2026-12-15", "2026-11-15"))


def labels_in(options, images, source=""):
    return read_labels(*read_columns(options), options, images, source)
