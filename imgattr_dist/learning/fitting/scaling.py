"""Putting attributes and targets on scales where one extreme image cannot dominate. Fitted on training rows."""

from dataclasses import dataclass

import numpy as np
import scipy

from imgattr_dist.learning.arrays import Floats, sample_rows
from imgattr_dist.learning.portable import Portable

_MAX_DEVIATIONS = 5
_LONG_TAIL_SKEW = 1.5


def _fences(values: Floats) -> tuple[Floats, Floats]:
    """Three quartile ranges beyond the quartiles, but never so tight as to cut off more than the last few rows."""
    ordered = np.sort(values, axis=0)
    few = min(max(1, len(values) // 100), 20, (len(values) - 1) // 2)
    lower, upper = ordered[len(values) // 4], ordered[3 * len(values) // 4]
    reach = 3 * (upper - lower)
    return np.minimum(ordered[few], lower - reach), np.maximum(ordered[-1 - few], upper + reach)


def _skew(values: Floats) -> float:
    fenced = values.clip(*_fences(values))
    return float(scipy.stats.skew(fenced)) if np.ptp(fenced) else 0.0


@dataclass(frozen=True)
class Scaler(Portable, tag="scaler"):
    """Fill nulls with the median, pull in outliers, standardise. A column that does not vary becomes 0."""

    fill: Floats
    low: Floats
    high: Floats
    mean: Floats
    deviation: Floats
    # This many last columns pass through as they are.
    unscaled: int = 0

    @classmethod
    def fit(cls, values: Floats, unscaled: int = 0) -> "Scaler":
        sample = values[sample_rows(len(values), 20_000, seed=0)].astype(np.float64)
        fill = np.nanmedian(np.where(np.isnan(sample).all(0), 0, sample), axis=0)
        sample = np.where(np.isnan(sample), fill, sample)
        low, high = _fences(sample)
        sample = sample.clip(low, high)
        mean, deviation = sample.mean(0), sample.std(0)
        return cls(fill, low, high, mean, np.where(deviation > 1e-9 + 1e-6 * np.abs(mean), deviation, np.inf), unscaled)

    def transform(self, values: Floats, *, fenced: bool = True) -> Floats:
        arrays = (self.fill, self.low, self.high, self.mean, self.deviation)
        fill, low, high, mean, deviation = (array.astype(np.float32) for array in arrays)
        scaled = np.where(np.isnan(values), fill, values)
        if fenced:
            scaled.clip(low, high, out=scaled)
        scaled -= mean
        scaled /= deviation
        # Rare attributes, such as buses, stay within the fences yet lie many deviations out.
        scaled.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS, out=scaled)
        if self.unscaled:
            scaled[:, -self.unscaled :] = np.nan_to_num(values[:, -self.unscaled :])
        return scaled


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
        offset = None
        # The log of a rate from few impressions is biased downwards, which would tie the target to exposure.
        if not weighted and scores.min() >= 0 and len(np.unique(scores)) > 5:
            candidate = 0.0 if scores.min() > 0 else float(np.quantile(scores[scores > 0], 0.05))
            tail = _skew(scores)
            if tail > _LONG_TAIL_SKEW and abs(_skew(np.log(scores + candidate))) < tail:
                offset = candidate
        working = scores if offset is None else np.log(scores + offset)
        low, high = _fences(working)
        if low == high or weighted:
            low, high = working.min(), working.max()
        working = working.clip(low, high)
        return cls(offset, float(low), float(high), float(working.mean()), float(working.std()) or 1.0)

    def forward(self, scores: Floats) -> Floats:
        working = scores if self.offset is None else np.log(np.maximum(scores + self.offset, 1e-300))
        return (working.clip(self.low, self.high) - self.mean) / self.deviation

    def inverse(self, working: Floats) -> Floats:
        scores = working * self.deviation + self.mean
        return scores if self.offset is None else np.exp(np.minimum(scores, self.high + self.deviation)) - self.offset

    def slope(self, scores: Floats) -> float:
        """The target's own units for one working unit, at the mean of the fenced scores."""
        if self.offset is None:
            return self.deviation
        return self.deviation * (float(self.inverse(self.forward(scores)).mean()) + self.offset)


def precision_weights(target: Floats, exposure: Floats | None) -> Floats:
    """Row weights with mean 1, from impressions.

    A rate from n impressions has variance a + b/n, so its weight is n / (n + b/a): rising with n while sampling
    noise dominates, then level, so that a few much-seen images do not decide everything.
    """
    if exposure is None:
        return np.ones(len(target))
    squares = ((target - np.average(target, 0, exposure)) ** 2).sum(1)
    halves = np.geomspace(exposure.min() / 100, exposure.max() * 10, 60)
    variances = 1 + halves[:, None] / exposure
    misfit = np.log((squares / variances).mean(1) + 1e-300) + np.log(variances).mean(1)
    weights = 1 / variances[misfit.argmin()]
    return weights / weights.mean()
