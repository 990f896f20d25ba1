"""Each driver's effect, with the others held equal. Those too unsure or too small are dropped here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from imgattr_dist.arrays import Floats
from imgattr_dist.attributes.naming import follows_its_name
from imgattr_dist.learning.data.attributes import is_technical
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.drivers.regression import Regression
from imgattr_dist.learning.drivers.rows import Rows
from imgattr_dist.learning.drivers.scopes import BETWEEN, EVERYWHERE
from imgattr_dist.learning.drivers.search import Found, search
from imgattr_dist.learning.drivers.shapes import Shape, shape_of, with_best_knots
from imgattr_dist.learning.drivers.terms import CURVE, SHOWN, DriverModel, FittedTerm, Term
from imgattr_dist.learning.validation.slopes import Slopes

# The search trusts a model of the errors. Each effect must also pass without one, at this level over all outputs.
_CONFIRMED = 0.03
# The least effect, in deviations of what all the drivers predict and of the target itself.
_LEAST_OF_SIGNAL, _LEAST_OF_TARGET = 0.3, 0.05
# Bounds the search's memory, which is some five numbers for each row and measure.
_MOST_SEARCHED_VALUES = 8_000_000
_ROWS_FOR_KNOTS = 30_000


@dataclass(frozen=True)
class Effect:
    """`change` is how far the `found` output moves between the two levels of the `shape`, on the working scale.

    `p` tests its whole term, and `variance` is that of the term over the images. `is_masked` if it points the other
    way with no other driver held equal, and `is_within` if it does so only once groups are mixed.
    """

    found: Found
    fitted: FittedTerm
    shape: Shape
    change: Slopes
    p: float
    variance: float
    is_masked: bool
    is_within: bool

    @property
    def size(self) -> float:
        return float(self.change.slope[0])

    @property
    def compared_levels(self) -> tuple[float, float]:
        """The level that its sentence is about, and that which it is compared with."""
        shape = self.shape
        return (shape.end, shape.start) if shape.extreme is None else (shape.extreme, self.fitted.percentiles[50])

    @property
    def is_clear(self) -> bool:
        """A driver's one effect always is, but one of several scopes may have none."""
        return self.p < 0.05


@dataclass(frozen=True)
class FittedDrivers:
    """`effects` match the model's terms. The one that accounts for most variation comes first."""

    model: DriverModel
    effects: list[Effect]


def fit_drivers(rows: Rows, seed: int) -> FittedDrivers:
    """Search a sample of the rows, then keep the effects that all the rows uphold."""
    most_rows = _MOST_SEARCHED_VALUES // max(1, int(rows.data.measures.sum()))
    effects = upheld(rows, search(rows.sampled(most_rows, seed)))
    effects.sort(key=lambda effect: -effect.variance)
    intercept = np.average(rows.target, 0, rows.weights)
    return FittedDrivers(DriverModel([effect.fitted for effect in effects], intercept), effects)


def upheld(rows: Rows, found: list[Found], pieces: Sequence[Found] = ()) -> list[Effect]:
    """Drop the least sure of those that fail, and refit, until none does. The `pieces` all stay, and come last."""
    if any(one.term.form == CURVE for one in found):
        first = regression_on(rows.sampled(_ROWS_FOR_KNOTS, 0), [*found, *pieces])
        found = [replace(one, term=with_best_knots(first, place, one.output)) for place, one in enumerate(found)]
    target_deviations = rows.baseline.residuals(rows.target).std(0)
    while found or pieces:
        regression = regression_on(rows, [*found, *pieces])
        effects = [effect_of(regression, position, one) for position, one in enumerate(found)]
        # What sets the sets apart can dwarf all that matters within one.
        parts = [
            part for part, one in zip(regression.parts, [*found, *pieces], strict=True) if one.scope.part != BETWEEN
        ]
        least = np.maximum(_LEAST_OF_SIGNAL * np.sum(parts, 0).std(0), _LEAST_OF_TARGET * target_deviations)
        weak = [effect for effect in effects if not _passes(effect, rows, least)]
        if not weak:
            return effects + [effect_of(regression, position, one) for position, one in enumerate(pieces, len(found))]
        weakest = max(weak, key=lambda effect: effect.p)
        found = [effect.found for effect in effects if effect is not weakest]
    return []


def regression_on(rows: Rows, found: Sequence[Found]) -> Regression:
    return Regression(rows, [one.term for one in found], [one.scope for one in found])


def may_be_named(term: Term, data: Dataset) -> bool:
    """One that may not is searched all the same, so that none of its echoes takes its place."""
    return term.form == SHOWN or follows_its_name(data.attributes[term.column].name)


def effect_of(regression: Regression, position: int, found: Found) -> Effect:
    """Of the term that is at this `position` in the regression."""
    rows, output = regression.rows, found.output
    fitted = regression.fitted(position)
    shape = shape_of(regression, position, output, fitted)
    part = regression.parts[position][:, output]
    is_whole = found.scope is EVERYWHERE
    agrees = regression.agrees_alone(position, output)
    return Effect(
        found=found,
        fitted=fitted,
        shape=shape,
        change=regression.change(position, output, shape.start, shape.end),
        p=regression.p(position, output),
        variance=float(part.var()),
        is_masked=is_whole and not agrees,
        is_within=is_whole and agrees and bool((part * rows.weights) @ rows.target[:, output] < 0),
    )


def _passes(effect: Effect, rows: Rows, least_sizes: Floats) -> bool:
    term, data = effect.found.term, rows.data
    if not may_be_named(term, data):
        return False
    # A technical measure that points against its own trend only cancels a quirk of another driver.
    if effect.is_masked and term.form != SHOWN and is_technical(data.attributes[term.column]):
        return False
    # A curve can do most of its work beyond the percentiles that its effect compares.
    size = max(abs(effect.size), 2 * np.sqrt(effect.variance) * (term.form == CURVE))
    return effect.p < _CONFIRMED / len(data.target.stated_outcomes) and size >= least_sizes[effect.found.output]
