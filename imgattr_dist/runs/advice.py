"""What each driver says of one image: where it stands, what does best, and the gain that goes with that."""

from dataclasses import dataclass

import numpy as np

from imgattr_dist.arrays import Floats
from imgattr_dist.insights.drivers import Driver
from imgattr_dist.learning.data.target_scale import TargetTransform
from imgattr_dist.learning.drivers.effects import HIGH, LOW, PRESENT
from imgattr_dist.learning.drivers.terms import SHOWN, FittedTerm
from imgattr_dist.learning.fitting.scaling import Scaler

# The best range takes in the levels that fall short of the very best by this share of the driver's whole range.
_NEARLY_BEST = 0.1


@dataclass(frozen=True)
class Advice:
    """`contribution` is how far this driver puts the image above an average one, in the target's units.

    For a measure, the image's `value` is above that of `percentile` percent of the training images, and values from
    `best_low` to `best_high` do best; None leaves that end open. For a thing, `value` is 1 if the image shows it, and
    both ends are 1 or 0. `gain` goes with being in that range, and is 0 within it.
    """

    rank: int
    attribute: str
    label: str
    is_of_the_shot: bool
    is_thing: bool
    value: float
    percentile: int | None
    contribution: float
    best_low: float | None
    best_high: float | None
    gain: float


@dataclass(frozen=True)
class Adviser:
    """For one `output` of one image, whose prediction is `predicted` on the working scale."""

    scaler: Scaler
    transform: TargetTransform
    output: int
    average: float
    predicted: float

    def advice(self, driver: Driver, fitted: FittedTerm, level: float, values: Floats) -> Advice:
        """`level` is the image's on the driver's term, and `values` are its attributes as measured."""
        term, part = fitted.term, float(fitted.at(np.array([level]))[0, self.output])
        levels = np.array([0.0, 1.0]) if term.is_either_or else fitted.percentiles[LOW : HIGH + 1]
        heights = fitted.at(levels)[:, self.output]
        first, last = _best_stretch(heights)
        low, high = levels[first] if first else -np.inf, levels[last] if last < len(levels) - 1 else np.inf
        gain = 0.0 if low <= level <= high else max(float(heights.max()) - part, 0)

        value, percentile = level if term.form == SHOWN else float(values[term.column]), None
        if driver.shape == PRESENT:
            value, ends = level, [float(heights.argmax())] * 2
        else:
            limits = [term.knots[0] if term.is_either_or and np.isfinite(end) else end for end in (low, high)]
            ends = [self.scaler.restored(term.column, limit) for limit in limits]
            percentile = None if term.is_either_or else min(int(np.searchsorted(fitted.percentiles, level)), 100)
        best_low, best_high = (end if np.isfinite(end) else None for end in ends)
        contribution, gain = self._change(self.average, part), self._change(self.predicted, gain)
        names = (driver.rank, driver.attribute, driver.label, driver.is_of_the_shot, driver.shape == PRESENT)
        return Advice(*names, value, percentile, contribution, best_low, best_high, gain)

    def _change(self, start: float, by: float) -> float:
        before, after = self.transform.own_units(np.array([start, start + by]))
        return float(after - before if self.transform.scale else after.clip(0, 1) - before)


def _best_stretch(heights: Floats) -> tuple[int, int]:
    """The first and last of the unbroken run of nearly best heights that holds the best one."""
    poor = np.flatnonzero(heights < heights.max() - _NEARLY_BEST * np.ptp(heights))
    best = heights.argmax()
    return int(poor[poor < best].max(initial=-1)) + 1, int(poor[poor > best].min(initial=len(heights))) - 1
