"""Putting attributes on a scale where one extreme image cannot dominate. Fitted on training rows."""

from dataclasses import dataclass

import numpy as np

from imgattr_dist.arrays import Floats, Mask, fences, sample_rows
from imgattr_dist.learning.portable import Portable

_MAX_DEVIATIONS = 5


@dataclass(frozen=True)
class Scaler(Portable, tag="scaler"):
    """Fill nulls with the median, pull in outliers, standardise. A column that does not vary becomes 0."""

    fill: Floats
    low: Floats
    high: Floats
    mean: Floats
    deviation: Floats
    # The run format keeps only how many columns pass through as they are, so they must come last.
    unscaled: int = 0

    @classmethod
    def fit(cls, values: Floats, unscaled: Mask | None = None) -> "Scaler":
        """`unscaled` marks the columns to leave as they are."""
        passing = 0 if unscaled is None else int(unscaled.sum())
        assert unscaled is None or unscaled[len(unscaled) - passing :].all()
        sample = values[sample_rows(len(values), 20_000, seed=0)].astype(np.float64)
        fill = np.nanmedian(np.where(np.isnan(sample).all(0), 0, sample), axis=0)
        sample = np.where(np.isnan(sample), fill, sample)
        low, high = fences(sample)
        sample = sample.clip(low, high)
        mean, deviation = sample.mean(0), sample.std(0)
        varies = deviation > 1e-9 + 1e-6 * np.abs(mean)
        return cls(fill, low, high, mean, np.where(varies, deviation, np.inf), passing)

    def transform(self, values: Floats, *, fenced: bool = True) -> Floats:
        """Without `fenced`, values beyond the training rows' are not pulled in first."""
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

    def restored(self, column: int, scaled: float) -> float:
        """One attribute's value in its own unit, without the noise of single precision."""
        decimals = 5 - int(np.log10(self.deviation[column]))
        return round(float(scaled * self.deviation[column] + self.mean[column]), decimals) + 0.0
