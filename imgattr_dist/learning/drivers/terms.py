"""The forms in which an attribute can enter, and the model that is their sum."""

from dataclasses import dataclass, field

import numpy as np

from imgattr_dist.arrays import Floats, Mask, Sparse
from imgattr_dist.learning.portable import Portable

LINE, CURVE, STEP, SHOWN = "line", "curve", "step", "shown"
# In deviations of the attribute. Knots any closer give no spline.
LEAST_KNOT_GAP = 0.005


def spline_basis(values: Floats, knots: Floats) -> Floats:
    """A natural cubic spline: the line, then a bend for each inner knot, on a new last axis.

    The last axis of `knots` lists them, and the others broadcast with `values`.
    """
    cubes = np.maximum(values[..., None] - knots, 0)
    cubes *= cubes * cubes
    slopes = (cubes[..., :-1] - cubes[..., -1:]) / (knots[..., -1:] - knots[..., :-1])
    return np.concatenate([values[..., None], slopes[..., :-1] - slopes[..., -1:]], axis=-1)


@dataclass(frozen=True)
class Term(Portable, tag="term"):
    """One attribute in one form. `column` is of the scaled attributes or, for SHOWN, of the things that are shown.

    A CURVE has `knots`. STEP and SHOWN have one, above which they are 1.
    """

    column: int
    form: str
    knots: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def attribute(self) -> int:
        """A number that the forms of one attribute share."""
        return 2 * self.column + (self.form == SHOWN)

    @property
    def is_either_or(self) -> bool:
        return self.form in (STEP, SHOWN)

    @property
    def is_only_the_clearest(self) -> bool:
        """Whether it leaves out some images that show its thing."""
        return self.form == SHOWN and self.knots[0] > 0

    def levels(self, scaled: Floats, shown: Sparse) -> Floats:
        """Each image's scaled value or, for an either-or term, its 0 or 1."""
        values = shown[:, [self.column]].toarray()[:, 0] if self.form == SHOWN else scaled[:, self.column]
        return (values > self.knots[0] if self.is_either_or else values).astype(float)

    def basis(self, levels: Floats) -> Floats:
        """(images, columns): the level itself, and for a curve also its bends."""
        return spline_basis(levels, self.knots) if self.form == CURVE else levels[:, None]


@dataclass(frozen=True)
class FittedTerm(Portable, tag="fitted term"):
    """`weights` is (basis, outputs). `percentiles` has the training images' levels, from the 0th to the 100th."""

    term: Term
    weights: Floats
    mean: Floats
    percentiles: Floats

    def at(self, levels: Floats) -> Floats:
        """What it adds to each output at these levels, beyond what it adds for the average training image."""
        return self.term.basis(levels) @ self.weights - self.mean


@dataclass(frozen=True)
class DriverModel(Portable, tag="drivers"):
    """The mean of the target, plus a term for each driver, on the working scale."""

    terms: list[FittedTerm]
    intercept: Floats

    def predict(self, scaled: Floats, shown: Sparse) -> Floats:
        parts = (fitted.at(fitted.term.levels(scaled, shown)) for fitted in self.terms)
        return sum(parts, np.tile(self.intercept, (len(scaled), 1)))

    def used(self, attributes: int, things: int) -> Mask:
        """Which attributes, and after them which things, it has a term for."""
        columns = [fitted.term.column + attributes * (fitted.term.form == SHOWN) for fitted in self.terms]
        return np.isin(np.arange(attributes + things), columns)
