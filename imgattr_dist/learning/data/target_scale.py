"""Between a target as observed and as models see it."""

from dataclasses import dataclass

import numpy as np

from imgattr_dist.learning.arrays import Floats, Integers
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.fitting.scaling import ScoreScale
from imgattr_dist.learning.portable import Portable


@dataclass(frozen=True)
class Outcome(Portable, tag="outcome"):
    """A score has a `scale`, and `cuts` between its classes. Otherwise the class is the largest share."""

    classes: list[str]
    scale: ScoreScale | None = None
    cuts: Floats | None = None

    @classmethod
    def fit(cls, data: Dataset, classes: int) -> "Outcome":
        if data.kind != "score":
            return cls(data.outcomes)
        scores = data.observed[:, 0]
        names = {2: ["low", "high"], 3: ["low", "middle", "high"]}.get(classes) or [f"q{i + 1}" for i in range(classes)]
        return cls(names, ScoreScale.fit(scores, weighted=data.exposure is not None), _cuts(scores, classes))

    def working(self, observed: Floats) -> Floats:
        return self.scale.forward(observed) if self.scale else observed

    def own_units(self, outputs: Floats) -> Floats:
        return self.scale.inverse(outputs.astype(float)) if self.scale else outputs

    def class_of(self, values: Floats) -> Integers:
        """Of observed or predicted values, in the target's own units."""
        return values.argmax(1) if self.cuts is None else np.searchsorted(self.cuts, values[:, 0])


def _cuts(scores: Floats, classes: int) -> Floats:
    """Midway between two values that occur, as near the quantiles as ties allow, and no two alike."""
    levels, counts = np.unique(scores, return_counts=True)
    below, gaps = np.cumsum(counts)[:-1] / len(scores), list((levels[:-1] + levels[1:]) / 2)
    cuts = []
    for share in np.arange(1, classes)[: len(gaps)] / classes:
        nearest = np.abs(below - share).argmin()
        cuts.append(gaps[nearest])
        below[nearest] = np.inf
    return np.sort(cuts)
