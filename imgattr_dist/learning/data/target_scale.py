"""Between a target as observed and as models see it, on the working scale. Fitted on training rows."""

from dataclasses import dataclass

import numpy as np
import scipy

from imgattr_dist.arrays import Floats, Integers, fences
from imgattr_dist.learning.portable import Portable

_LONG_TAIL_SKEW = 1.5


@dataclass(frozen=True)
class ScoreScale(Portable, tag="score scale"):
    """A score as models see it: standardised, fenced and, if it has a long tail, as log(score + offset)."""

    offset: float | None
    low: float
    high: float
    mean: float
    deviation: float

    @classmethod
    def fit(cls, scores: Floats, *, weighted: bool) -> "ScoreScale":
        """`weighted` scores, such as rates, are neither logged nor fenced."""
        offset = None
        # The log of a rate from few impressions is biased downwards, which would tie the target to its weight.
        if not weighted and scores.min() >= 0 and len(np.unique(scores)) > 5:
            candidate = 0.0 if scores.min() > 0 else float(np.quantile(scores[scores > 0], 0.05))
            tail = _skew(scores)
            if tail > _LONG_TAIL_SKEW and abs(_skew(np.log(scores + candidate))) < tail:
                offset = candidate
        working = scores if offset is None else np.log(scores + offset)
        low, high = fences(working)
        if low == high or weighted:
            low, high = working.min(), working.max()
        working = working.clip(low, high)
        return cls(offset, float(low), float(high), float(working.mean()), float(working.std()) or 1.0)

    def forward(self, scores: Floats) -> Floats:
        working = scores if self.offset is None else np.log(np.maximum(scores + self.offset, 1e-300))
        return (working.clip(self.low, self.high) - self.mean) / self.deviation

    def inverse(self, working: Floats) -> Floats:
        """Back to the target's units. A logged score stops one deviation above its fence, lest it explode."""
        scores = working * self.deviation + self.mean
        return scores if self.offset is None else np.exp(np.minimum(scores, self.high + self.deviation)) - self.offset

    def slope(self, scores: Floats) -> float:
        """The target's own units for one working unit, at the mean of the fenced scores."""
        if self.offset is None:
            return self.deviation
        return self.deviation * (float(self.inverse(self.forward(scores)).mean()) + self.offset)


def _skew(values: Floats) -> float:
    fenced = values.clip(*fences(values))
    return float(scipy.stats.skew(fenced)) if np.ptp(fenced) else 0.0


@dataclass(frozen=True)
class TargetTransform(Portable, tag="outcome"):
    """A score has a `scale`, and `cuts` between its classes. Otherwise the class is the largest share."""

    classes: list[str]
    scale: ScoreScale | None = None
    cuts: Floats | None = None

    @property
    def is_logged(self) -> bool:
        return self.scale is not None and self.scale.offset is not None

    def working(self, observed: Floats) -> Floats:
        """Observed values on the working scale. Shares stay as they are."""
        return self.scale.forward(observed) if self.scale else observed

    def own_units(self, outputs: Floats) -> Floats:
        return self.scale.inverse(outputs.astype(float)) if self.scale else outputs

    def class_of(self, values: Floats) -> Integers:
        """Of observed or predicted values, in the target's own units."""
        return values.argmax(1) if self.cuts is None else np.searchsorted(self.cuts, values[:, 0])


def class_cuts(scores: Floats, classes: int) -> Floats:
    """Midway between two values that occur, as near the quantiles as ties allow, and no two alike."""
    levels, counts = np.unique(scores, return_counts=True)
    below = np.cumsum(counts)[:-1] / len(scores)
    midpoints = (levels[:-1] + levels[1:]) / 2
    cuts = []
    for share in np.arange(1, classes)[: len(midpoints)] / classes:
        nearest = np.abs(below - share).argmin()
        cuts.append(midpoints[nearest])
        below[nearest] = np.inf
    return np.sort(cuts)
