"""Which named attributes a user leans to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from imgattr_dist.arrays import Integers, sample_rows
from imgattr_dist.learning.data.attributes import Attribute
from imgattr_dist.recommendation.recommender import Recommender

_NAMED = 5
_LEVEL = 0.05


@dataclass(frozen=True)
class Leaning:
    """`lean` is the correlation, over sold images, of the attribute with the user's liking for an image's looks.

    It is `clear` if the user's own purchases differ that way from the sold images by more than chance would give.
    """

    attribute: str
    label: str
    lean: float
    clear: bool

    def __str__(self) -> str:
        return f"{'more' if self.lean > 0 else 'less'} {self.label}"


def leanings(model: Recommender, attributes: Sequence[Attribute], users: Integers) -> Iterator[list[Leaning]]:
    """Each user's strongest, the clear ones first.

    The model's own weights would mislead: attributes that go together split a weight, or take opposite ones.
    """
    features = model.factors.features
    sold = np.flatnonzero(model.sales)
    if len(sold) < 2:
        yield from ([] for _ in users)
        return
    sample = features[sold[sample_rows(len(sold), 20_000, seed=0)]]
    centre = sample.mean(0)
    covariance = np.atleast_2d(np.cov(sample.T))
    with_attributes = model.space.attributes(covariance)
    deviations = np.sqrt(model.space.attributes(with_attributes.T).diagonal().clip(0))
    deviations[deviations < 1e-3] = np.inf
    bar = -ndtri(_LEVEL / 2 / len(attributes))
    for user in users:
        (taste,) = model.factors.liking.image_tastes(user[None])
        own = features[model.owned[[user]].indices]
        leans = taste @ with_attributes / deviations / (np.sqrt(max(taste @ covariance @ taste, 0)) or np.inf)
        evidence = model.space.attributes((own - centre).sum(0)) / deviations / np.sqrt(len(own) or 1)
        clear = evidence * np.sign(leans) > bar
        strongest = [i for i in np.lexsort((-np.abs(leans), ~clear))[:_NAMED] if leans[i]]
        yield [Leaning(attributes[i].name, attributes[i].label, float(leans[i]), bool(clear[i])) for i in strongest]
