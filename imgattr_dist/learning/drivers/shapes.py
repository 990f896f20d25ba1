"""Where a curve bends, and what its shape is called."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from imgattr_dist.arrays import Floats
from imgattr_dist.learning.drivers.regression import Regression
from imgattr_dist.learning.drivers.terms import CURVE, LEAST_KNOT_GAP, FittedTerm, Term

RISES, FALLS, PEAK, VALLEY, PRESENT = "rises", "falls", "peak", "valley", "present"
# The percentiles that stand for little and much of an attribute, and for its extremes.
LOW, HIGH, LOWEST, HIGHEST = 10, 90, 2, 98
# A curve turns if it comes back by this many standard errors, and by this share of its whole range.
_TURN_ERRORS, _TURN_SHARE = 2, 0.1
# In deviations of the attribute. A turn any nearer its end, as at a mere trace of red, is not "medium".
_LEAST_WIDTH = 0.25
# A curve works at its extremes if it moves this many times as far there as it does between LOW and HIGH.
_EXTREME_RATIO = 3
# A curve turns back if less than this share of that change is left between its extremes.
_LEAST_KEPT = 0.5
# Percentiles. A spline on four neighbouring ones is two lines that meet at a knee.
_KNEE_KNOTS = (1, 3, 6, 10, 15, 22, 30, 40, 50, 60, 70, 78, 85, 90, 94, 97, 99)
# What other knots must gain, in error variances, for having been picked among many.
_PRICE_OF_KNOTS = 4


class Shape(NamedTuple):
    """Its effect is the change from the level `start` to the level `end`.

    `extreme` is a level beyond both, if that is where nearly all of the change lies. It `is_local` if the curve turns
    back beyond them, so that "more" would be untrue of the images that have the most.
    """

    name: str
    start: float
    end: float
    extreme: float | None = None
    is_local: bool = False


def with_best_knots(regression: Regression, position: int, output: int) -> Term:
    """The search's even knots suit a gentle curve. At a knee they overshoot, which would pass for a turn."""
    term, levels, rows = regression.terms[position], regression.levels[position], regression.rows
    if term.form != CURVE:
        return term
    target = regression.left_to(position, output)
    places = np.percentile(levels, _KNEE_KNOTS)
    knees = [places[start : start + 4] for start in range(len(places) - 3)]
    rivals = [replace(term, knots=knots) for knots in [*knees, places[::2]] if np.diff(knots).min() > LEAST_KNOT_GAP]

    def misfit(rival: Term) -> float:
        columns = rows.left(rival.basis(levels))
        errors = target - columns @ np.linalg.lstsq(columns, target)[0]
        price = 2 * len(rival.knots) + _PRICE_OF_KNOTS * (rival is not term)
        return len(rows) * np.log(errors @ errors + 1e-300) + price

    return min([term, *rivals], key=misfit)


def shape_of(regression: Regression, position: int, output: int, fitted: FittedTerm) -> Shape:
    """Whether a term's effect on an output rises, falls, turns or is a step, and the levels that best show it."""
    if fitted.term.is_either_or:
        return Shape(PRESENT, 0.0, 1.0)
    levels = fitted.percentiles
    heights = fitted.at(levels)[:, output]
    if fitted.term.form == CURVE and (turn := _clearest_turn(regression, position, output, levels, heights)):
        return turn
    change = heights[HIGH] - heights[LOW]
    end = max(LOWEST, HIGHEST, key=lambda end: abs(heights[end] - heights[50]))
    if abs(heights[end] - heights[50]) > _EXTREME_RATIO * abs(change):
        rises = (heights[end] > heights[50]) == (end == HIGHEST)
        return Shape(RISES if rises else FALLS, levels[LOW], levels[HIGH], levels[end])
    end_to_end = heights[HIGHEST] - heights[LOWEST]
    is_local = bool(end_to_end * change < _LEAST_KEPT * change**2)
    return Shape(RISES if change > 0 else FALLS, levels[LOW], levels[HIGH], is_local=is_local)


def _clearest_turn(regression: Regression, position: int, output: int, levels: Floats, heights: Floats) -> Shape | None:
    """A peak or a valley, if the curve has one. `levels` and `heights` are by percentile."""
    least = _TURN_SHARE * np.ptp(heights[LOWEST : HIGHEST + 1])
    turns = []
    for name, sign in ((PEAK, 1), (VALLEY, -1)):
        top = LOW + int(np.argmax(sign * heights[LOW : HIGH + 1]))
        far = min(LOW, HIGH, key=lambda end: sign * heights[end])
        # Judged further out than the effect is, as a turn can lie well off the middle.
        sides = [regression.change(position, output, levels[end], levels[top]) for end in (LOWEST, HIGHEST)]
        is_clear = all(sign * side.slope[0] > max(_TURN_ERRORS * side.error[0], least) for side in sides)
        if is_clear and abs(levels[top] - levels[far]) >= _LEAST_WIDTH:
            depth = min(sign * side.slope[0] for side in sides)
            turns.append((depth, Shape(name, levels[far], levels[top])))
    return max(turns)[1] if turns else None
