"""What each driver says of one image: where it stands, what does best, and the gain that goes with that."""

from dataclasses import dataclass

import numpy as np

from imgattr_dist.arrays import Floats, Mask
from imgattr_dist.insights.driver_record import Driver
from imgattr_dist.learning.data.target_scale import TargetTransform
from imgattr_dist.learning.drivers.shapes import HIGH, HIGHEST, LOW, LOWEST, PRESENT
from imgattr_dist.learning.drivers.terms import SHOWN, FittedTerm
from imgattr_dist.learning.fitting.scaling import Scaler

# The best range takes in the levels that fall short of the best by this share of the driver's whole range.
_NEARLY_BEST = 0.1


@dataclass(frozen=True)
class Advice:
    """`contribution` is how far this driver puts the image above an average one, in the target's units.

    For a measure, the image's `value` is above that of `percentile` percent of the training images, and values from
    `best_low` to `best_high` do best; None leaves that end open. For a thing, `value` is 1 if the image shows it, and
    both ends are 1 or 0. `gain` goes with being in that range, and is 0 within it, or if the image has no `value`.
    """

    rank: int
    attribute: str
    label: str
    is_of_the_shot: bool
    is_thing: bool
    value: float | None
    percentile: int | None
    contribution: float
    best_low: float | None
    best_high: float | None
    gain: float


@dataclass(frozen=True)
class Adviser:
    """For one `output` of one image, whose prediction is `predicted` on the working scale.

    `sign` is 1 where more of that output is better, and -1 where less is.
    """

    scaler: Scaler
    transform: TargetTransform
    output: int
    sign: int
    average: float
    predicted: float

    def advice(self, driver: Driver, fitted: FittedTerm, level: float, values: Floats) -> Advice:
        """`level` is the image's on the driver's term, and `values` are its attributes as measured."""
        term = fitted.term
        part = float(fitted.at(np.array([level]))[0, self.output])
        measured = level if term.form == SHOWN else float(values[term.column])
        best, low, high = self._best_side(fitted) if term.is_either_or else self._best_range(fitted, level)
        gain = 0.0 if low <= level <= high or np.isnan(measured) else max(best - self.sign * part, 0)
        is_thing = driver.shape == PRESENT
        if is_thing:
            ends: list[float | None] = [float(low == 1)] * 2
        else:
            limits = (term.knots[0] if term.is_either_or and np.isfinite(end) else end for end in (low, high))
            ends = [self.scaler.restored(term.column, limit) if np.isfinite(limit) else None for limit in limits]
        value = level if is_thing else measured
        has_rank = not term.is_either_or and not np.isnan(measured)
        return Advice(
            rank=driver.rank,
            attribute=driver.attribute,
            label=driver.label,
            is_of_the_shot=driver.is_of_the_shot,
            is_thing=is_thing,
            value=None if np.isnan(measured) else value,
            percentile=min(int(np.searchsorted(fitted.percentiles, level)), 100) if has_rank else None,
            contribution=self._change(self.average, part),
            best_low=ends[0],
            best_high=ends[1],
            gain=self._change(self.predicted, self.sign * gain),
        )

    def _best_side(self, fitted: FittedTerm) -> tuple[float, float, float]:
        without, having = self.sign * fitted.at(np.array([0.0, 1.0]))[:, self.output]
        return (having, 1, np.inf) if having > without else (without, -np.inf, 0)

    def _best_range(self, fitted: FittedTerm, level: float) -> tuple[float, float, float]:
        """The best height among usual images, and the ends of a range that does about as well or better."""
        levels = fitted.percentiles
        heights = self.sign * fitted.at(levels)[:, self.output]
        best = heights[LOW : HIGH + 1].max()
        is_good = heights >= best - _NEARLY_BEST * np.ptp(heights[LOWEST : HIGHEST + 1])
        # A valley has two such ranges, and the nearer is the one to advise.
        first, last = _stretch(is_good, int(np.argmin(np.where(is_good, np.abs(levels - level), np.inf))))
        return best, levels[first] if first else -np.inf, levels[last] if last < 100 else np.inf

    def _change(self, start: float, by: float) -> float:
        before, after = self.transform.own_units(np.array([start, start + by]))
        return float(after - before if self.transform.scale else after.clip(0, 1) - before)


def _stretch(is_good: Mask, place: int) -> tuple[int, int]:
    """The first and last of the unbroken run of good places round one."""
    poor = np.flatnonzero(~is_good)
    return int(poor[poor < place].max(initial=-1)) + 1, int(poor[poor > place].min(initial=len(is_good))) - 1
