"""The target against a driver, with the other drivers held equal: what a driver's plot shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from imgattr_dist.arrays import Floats, Mask, codes_of
from imgattr_dist.insights.drivers import MeanTarget
from imgattr_dist.insights.findings import INTERVAL
from imgattr_dist.learning.data.sets import centred, pooled
from imgattr_dist.learning.drivers.effects import Effect, regression_on
from imgattr_dist.learning.drivers.regression import Regression
from imgattr_dist.learning.drivers.rows import Rows
from imgattr_dist.learning.drivers.scopes import BETWEEN, WITHIN
from imgattr_dist.learning.drivers.shapes import HIGHEST, LOWEST
from imgattr_dist.learning.drivers.splits import SplitDrivers
from imgattr_dist.learning.fitting.choice import ModelChoice

# A driver that differs in more categories than this has curves for those where it does most.
_CURVES_A_DRIVER = 6
_STEPS = 16
_MOST_DOTS = 8
_LEAST_ROWS_A_DOT = 15
# Where only an extreme matters, this share of the images stands for it.
EXTREME_SHARE = 0.04


class Point(NamedTuple):
    """The mean `target` at one `value` of the attribute. `low` and `high` are its 95% interval, as seen from the
    curve's `reference`, which therefore has none.
    """

    value: float
    target: float
    low: float
    high: float


class Dot(NamedTuple):
    """The mean of the labels that lie about one `value`, less what the rest of the drivers explain."""

    value: float
    target: float
    labels: int


@dataclass(frozen=True)
class Curve:
    """A driver's sentence compares the points `named` and `reference` of the `line`.

    It is of the dataset's rows that are `in_scope`. What an image either has or lacks has only those two points, at
    the values 1 and 0, and no `dots`; `has_it` then marks the rows at 1.
    """

    line: list[Point]
    dots: list[Dot]
    named: Point
    reference: Point
    in_scope: Mask
    has_it: Mask | None = None

    @property
    def named_do_better(self) -> bool:
        return self.named.target > self.reference.target


def curves_of(split: SplitDrivers, rows: Rows, final: ModelChoice) -> list[Curve | None]:
    """One for each of the drivers' effects, in their order."""
    if not split.drivers:
        return []
    regression = regression_on(rows, [effect.found for effect in split.effects])
    residuals = rows.baseline.residuals(rows.target) - np.sum(regression.parts, 0)
    positions = {id(effect): position for position, effect in enumerate(split.effects)}
    curves = []
    for effects in split.drivers:
        drawn = _most_telling(effects)
        for place, effect in enumerate(effects):
            position = positions[id(effect)]
            curves.append(_curve(effect, regression, position, residuals, final) if place in drawn else None)
    return curves


def _most_telling(effects: Sequence[Effect]) -> list[int]:
    """The two that lie furthest apart, then the clear ones that account for most."""
    places = range(len(effects))
    by_weight = sorted(places, key=lambda place: (not effects[place].is_clear, -effects[place].variance))
    by_size = sorted((place for place in places if effects[place].is_clear), key=lambda place: effects[place].size)
    return list(dict.fromkeys([*by_size[:1], *by_size[-1:], *by_weight]))[:_CURVES_A_DRIVER]


def _curve(effect: Effect, regression: Regression, position: int, residuals: Floats, final: ModelChoice) -> Curve:
    rows, term, output = regression.rows, effect.found.term, effect.found.output
    mean = MeanTarget(effect, rows, final)
    percentiles = effect.fitted.percentiles
    named, reference = effect.compared_levels
    in_scope = effect.found.scope.of(rows)

    def point(level: float) -> Point:
        margin = 0 if level == reference else regression.change(position, output, reference, level).margin(INTERVAL)[0]
        value = level if term.is_either_or else final.scaler.restored(term.column, level)
        return Point(value, *(mean.at(level, shift) for shift in (0, -margin, margin)))

    if term.is_either_or:
        line = [point(reference), point(named)]
        return Curve(line, [], line[1], line[0], in_scope, has_it=regression.levels[position] > 0)
    # Only at levels that images have: across an empty stretch, a curve is a guess.
    had = percentiles[LOWEST : HIGHEST + 1]
    steps = had[np.abs(had - np.linspace(had[0], had[-1], _STEPS)[:, None]).argmin(1)]
    points = {level: point(level) for level in sorted({*steps, reference, named})}

    levels, left = _as_compared(effect, rows, regression.levels[position], residuals[:, [output]])
    heights = left[:, 0] + effect.fitted.at(levels)[:, output]
    counted = in_scope & ~np.isnan(rows.data.values[:, term.column])
    dots = []
    for members in _bins(effect, levels, counted):
        level, height = (float(np.average(own[members], 0, rows.weights[members])) for own in (levels, heights))
        target = mean.at(level, height - effect.fitted.at(np.array([level]))[0, output])
        dots.append(Dot(final.scaler.restored(term.column, level), target, int(members.sum())))
    return Curve(list(points.values()), dots, points[named], points[reference], in_scope)


def _as_compared(effect: Effect, rows: Rows, levels: Floats, residuals: Floats) -> tuple[Floats, Floats]:
    """Between sets an image counts by its set's level, and within them only by how it differs from the others."""
    part = effect.found.scope.part
    if part == BETWEEN:
        return pooled(levels[:, None], rows.sets, rows.weights)[:, 0], residuals
    if part == WITHIN or effect.is_within:
        return levels, centred(residuals, rows.sets if part == WITHIN else rows.groups, rows.weights)
    return levels, residuals


def _bins(effect: Effect, levels: Floats, counted: Mask) -> list[Mask]:
    """Of about equal size, with equal levels kept together."""
    if not counted.any():
        return []
    count = int(np.clip(counted.sum() // _LEAST_ROWS_A_DOT, 2, _MOST_DOTS))
    extreme = effect.shape.extreme
    shares = list(np.arange(1, count) / count)
    if extreme is not None:
        shares.append(EXTREME_SHARE if extreme <= effect.shape.start else 1 - EXTREME_SHARE)
    codes = np.full(len(levels), -1)
    codes[counted] = codes_of(np.searchsorted(np.quantile(levels[counted], sorted(shares)), levels[counted]))
    return [codes == code for code in range(codes.max() + 1)]
