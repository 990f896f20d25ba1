"""The size and shape of each driver, with the others held equal. Those too unsure or too small are dropped here."""

from dataclasses import dataclass

import numpy as np

from imgattr_dist.arrays import Floats, sample_rows
from imgattr_dist.learning.data.attributes import is_technical
from imgattr_dist.learning.drivers.rows import Rows
from imgattr_dist.learning.drivers.search import Found, search
from imgattr_dist.learning.drivers.terms import CURVE, SHOWN, DriverModel, FittedTerm
from imgattr_dist.learning.validation.slopes import Slopes, group_robust_slopes

RISES, FALLS, PEAK, VALLEY, PRESENT = "rises", "falls", "peak", "valley", "present"
# The percentiles that stand for little and much of an attribute.
LOW, HIGH = 10, 90
# The search trusts a model of the errors. Each effect must also pass at this level without one.
_CONFIRMED = 0.03
# A curve turns if it comes back by this many standard errors, and by this share of its whole range.
_TURN_ERRORS, _TURN_SHARE = 2, 0.1
# The least effect, in deviations of what all the drivers predict and of the target itself.
_LEAST_OF_SIGNAL, _LEAST_OF_TARGET = 0.3, 0.05
# Bounds the search's memory, which is some five numbers for each row and measure.
_MOST_SEARCHED_VALUES = 16_000_000


@dataclass(frozen=True)
class Effect:
    """How far the `found` output moves from the level `start` to the level `end`, on the working scale.

    `p` tests its whole term, and `variance` is that of the term over the images. `is_masked` if it points the other
    way with no other driver held equal.
    """

    found: Found
    fitted: FittedTerm
    shape: str
    start: float
    end: float
    change: Slopes
    p: float
    variance: float
    is_masked: bool

    @property
    def size(self) -> float:
        return float(self.change.slope[0])


@dataclass(frozen=True)
class FittedDrivers:
    """`effects` match the model's terms. The one that accounts for most variation comes first."""

    model: DriverModel
    effects: list[Effect]


def fit_drivers(rows: Rows, seed: int) -> FittedDrivers:
    searched = sample_rows(len(rows), _MOST_SEARCHED_VALUES // max(1, int(rows.data.measures.sum())), seed)
    found = search(rows if len(searched) == len(rows) else rows.some(searched))
    effects: list[Effect] = []
    while found:
        regression = _Regression(rows, found)
        effects = [regression.effect(position) for position in range(len(found))]
        weak = [effect for effect in effects if not regression.upholds(effect)]
        if not weak:
            break
        weakest = max(weak, key=lambda effect: effect.p)
        found, effects = [effect.found for effect in effects if effect is not weakest], []
    effects.sort(key=lambda effect: -effect.variance)
    intercept = np.average(rows.target, 0, rows.weights)
    return FittedDrivers(DriverModel([effect.fitted for effect in effects], intercept), effects)


class _Regression:
    """Weighted least squares on all the terms at once, beside category and the controls."""

    def __init__(self, rows: Rows, found: list[Found]) -> None:
        self._rows, self._found = rows, found
        self._levels = [one.term.levels(rows.scaled, rows.shown) for one in found]
        self._bases = [one.term.basis(levels) for one, levels in zip(found, self._levels, strict=True)]
        self._owner = np.repeat(np.arange(len(found)), [basis.shape[1] for basis in self._bases])
        self._columns, self._target = rows.left(np.hstack(self._bases)), rows.left(rows.target)
        self._inverse = np.linalg.pinv(self._columns.T @ self._columns, hermitian=True)
        self._weights = self._inverse @ self._columns.T @ self._target
        self._residuals = self._target - self._columns @ self._weights
        self._parts = [
            rows.baseline.residuals(basis @ self._weights[self._owner == position])
            for position, basis in enumerate(self._bases)
        ]
        signal, target = np.sum(self._parts, 0), rows.baseline.residuals(rows.target)
        self._least = np.maximum(_LEAST_OF_SIGNAL * signal.std(0), _LEAST_OF_TARGET * target.std(0))

    def upholds(self, effect: Effect) -> bool:
        # A curve can do most of its work beyond the percentiles that its effect compares.
        size = max(abs(effect.size), 2 * np.sqrt(effect.variance) * (effect.found.term.form == CURVE))
        return effect.p < _CONFIRMED and not self._only_corrects(effect) and size >= self._least[effect.found.output]

    def _only_corrects(self, effect: Effect) -> bool:
        """A technical measure that points against its own trend cancels a quirk of another, and says nothing itself."""
        term = effect.found.term
        return effect.is_masked and term.form != SHOWN and is_technical(self._rows.data.attributes[term.column])

    def effect(self, position: int) -> Effect:
        found, own = self._found[position], self._owner == position
        mean = np.average(self._bases[position], 0, self._rows.weights) @ self._weights[own]
        percentiles = np.percentile(self._levels[position], np.arange(101), method="nearest")
        fitted = FittedTerm(found.term, self._weights[own], mean, percentiles)
        shape, start, end = (PRESENT, 0.0, 1.0) if found.term.is_either_or else self._shape(position, fitted)
        part = self._parts[position][:, found.output]
        is_masked = (part * self._rows.weights) @ self._rows.target[:, found.output] < 0
        columns = self._columns[:, own]
        p = float(self._slope(position, columns.T @ columns @ self._weights[own, found.output]).p[0])
        change = self._change(position, start, end)
        return Effect(found, fitted, shape, start, end, change, p, float(part.var()), bool(is_masked))

    def _shape(self, position: int, fitted: FittedTerm) -> tuple[str, float, float]:
        """The shape, and the two levels that its effect compares."""
        levels = fitted.percentiles[LOW : HIGH + 1]
        heights = fitted.at(levels)[:, self._found[position].output]
        turns = []
        for shape, sign in ((PEAK, 1), (VALLEY, -1)) if fitted.term.form == CURVE else ():
            top = int(np.argmax(sign * heights))
            far, near = (0, -1) if sign * heights[0] < sign * heights[-1] else (-1, 0)
            # Judged further out than the effect is, as a turn can lie well off the middle.
            back = self._change(position, fitted.percentiles[-3 if near else 2], levels[top])
            is_clear = sign * back.slope[0] > max(_TURN_ERRORS * back.error[0], _TURN_SHARE * np.ptp(heights))
            if is_clear and levels[0] < levels[top] < levels[-1]:
                turns.append((sign * (heights[top] - heights[near]), shape, levels[far], levels[top]))
        if turns:
            return max(turns)[1:]
        return RISES if heights[-1] > heights[0] else FALLS, levels[0], levels[-1]

    def _change(self, position: int, start: float, end: float) -> Slopes:
        return self._slope(position, np.diff(self._found[position].term.basis(np.array([start, end])), axis=0)[0])

    def _slope(self, position: int, combination: Floats) -> Slopes:
        """A combination of a term's weights, as the slope on the regressor that carries it, for its robust error."""
        found, rows = self._found[position], self._rows
        contrast = np.zeros(len(self._owner))
        contrast[self._owner == position] = combination
        influence = self._columns @ (self._inverse @ contrast)
        regressor = influence / (influence @ influence or np.inf)
        target = self._residuals[:, found.output] + regressor * (contrast @ self._weights[:, found.output])
        absorbed = rows.baseline.parameters + len(contrast) - 1
        size = np.sqrt(np.mean(regressor**2)) or 1
        slopes = group_robust_slopes(regressor[:, None] / size, target, np.ones(len(rows)), rows.groups, absorbed)
        return Slopes(slopes.slope / size, slopes.error / size, slopes.freedom)
