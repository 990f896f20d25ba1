"""Weighted least squares on some terms at once, beside category and the controls, with group-robust errors."""

from collections.abc import Sequence

import numpy as np
import scipy

from imgattr_dist.arrays import Floats
from imgattr_dist.learning.drivers.rows import Rows
from imgattr_dist.learning.drivers.scopes import BETWEEN, Scope
from imgattr_dist.learning.drivers.terms import FittedTerm, Term
from imgattr_dist.learning.validation.slopes import Slopes, group_robust_slopes


class Regression:
    """Methods take a term's `position`. Its `parts` are what it adds to each image, less category and controls.

    `residuals` are on the scale of `Rows.left`, and `absorbed` counts all the parameters that were fitted.
    """

    def __init__(self, rows: Rows, terms: Sequence[Term], scopes: Sequence[Scope]) -> None:
        self.rows, self.terms, self._scopes = rows, terms, scopes
        self.levels = [term.levels(rows.scaled, rows.shown) for term in terms]
        self._bases = [term.basis(levels) for term, levels in zip(terms, self.levels, strict=True)]
        scoped = [scope.applied(basis, rows) for scope, basis in zip(scopes, self._bases, strict=True)]
        self._owner = np.repeat(np.arange(len(terms)), [basis.shape[1] for basis in self._bases])
        self._columns = rows.left(np.hstack([rows.target[:, :0], *scoped]))
        self._target = rows.left(rows.target)
        # A curve on a few distinct values has more columns than it can use.
        lengths = np.linalg.norm(self._columns, axis=0)
        lengths[lengths < 1e-6] = np.inf
        scaled = self._columns / lengths
        self._inverse = np.linalg.pinv(scaled.T @ scaled, rtol=1e-11, hermitian=True) / np.outer(lengths, lengths)
        self._weights = self._inverse @ (self._columns.T @ self._target)
        self.residuals = self._target - self._columns @ self._weights
        self.absorbed = rows.baseline.parameters + len(self._owner)
        self.parts = [
            rows.baseline.residuals(basis @ self._weights[self._owner == position])
            for position, basis in enumerate(scoped)
        ]

    def unexplained(self, columns: Floats) -> Floats:
        """What the terms leave of other columns. Both are on the scale of `Rows.left`."""
        return columns - self._columns @ (self._inverse @ (self._columns.T @ columns))

    def fitted(self, position: int) -> FittedTerm:
        """Its mean and percentiles are those of its category, if it has one, and between sets those of the sets."""
        term, scope, levels = self.terms[position], self._scopes[position], self.levels[position]
        weights = self._weights[self._owner == position]
        own = slice(None) if scope.category is None else scope.of(self.rows)
        if scope.part == BETWEEN and not term.is_either_or:
            levels = scope.applied(levels[:, None], self.rows)[:, 0]
        mean = np.average(self._bases[position][own], 0, self.rows.weights[own]) @ weights
        return FittedTerm(term, weights, mean, np.percentile(levels[own], np.arange(101), method="nearest"))

    def left_to(self, position: int, output: int) -> Floats:
        """What the other terms leave of an output, on the scale of `Rows.left`."""
        return self.residuals[:, output] + self._own_part(position, output)

    def agrees_alone(self, position: int, output: int) -> bool:
        """Whether the term points the same way with no other term held equal."""
        return bool(self._own_part(position, output) @ self._target[:, output] > 0)

    def change(self, position: int, output: int, start: float, end: float) -> Slopes:
        """How far an output moves as the term goes from the level `start` to the level `end`."""
        at_start, at_end = self.terms[position].basis(np.array([start, end]))
        return self._slope(position, output, at_end - at_start)

    def p(self, position: int, output: int) -> float:
        """Of the whole term. It is tested along its fitted shape, and pays for each weight that went into that."""
        columns = self._columns[:, self._owner == position]
        along = self._slope(position, output, columns.T @ self._own_part(position, output))
        width = columns.shape[1]
        statistic = (along.slope / along.error) ** 2 / width
        return float(scipy.stats.f.sf(statistic, width, along.freedom)[0])

    def _own_part(self, position: int, output: int) -> Floats:
        own = self._owner == position
        return self._columns[:, own] @ self._weights[own, output]

    def _slope(self, position: int, output: int, combination: Floats) -> Slopes:
        """A combination of a term's weights, as the slope on the regressor that carries it."""
        rows = self.rows
        contrast = np.zeros(len(self._owner))
        contrast[self._owner == position] = combination
        influence = self._columns @ (self._inverse @ contrast)
        regressor = influence / (influence @ influence or np.inf)
        target = self.residuals[:, output] + regressor * (contrast @ self._weights[:, output])
        size = np.sqrt(np.mean(regressor**2)) or 1
        ones = np.ones(len(target))
        slopes = group_robust_slopes(
            regressor[:, None] / size, target, ones, rows.groups, self.absorbed - 1, rows.inflation
        )
        return Slopes(slopes.slope / size, slopes.error / size, slopes.freedom)
