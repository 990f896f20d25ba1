"""Weighted least squares on some terms at once, beside category and the controls, with group-robust errors."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from imgattr_dist.arrays import Floats
from imgattr_dist.learning.drivers.rows import Rows
from imgattr_dist.learning.drivers.terms import FittedTerm, Term
from imgattr_dist.learning.validation.slopes import Slopes, group_robust_slopes


class Regression:
    """Methods take a term's `position`. Its `parts` are what it adds to each image, less category and controls."""

    def __init__(self, rows: Rows, terms: Sequence[Term]) -> None:
        self.rows, self.terms = rows, terms
        self.levels = [term.levels(rows.scaled, rows.shown) for term in terms]
        self._bases = [term.basis(levels) for term, levels in zip(terms, self.levels, strict=True)]
        self._owner = np.repeat(np.arange(len(terms)), [basis.shape[1] for basis in self._bases])
        self._columns, self._target = rows.left(np.hstack(self._bases)), rows.left(rows.target)
        # A curve on a few distinct values has more columns than it can use.
        lengths = np.linalg.norm(self._columns, axis=0) + 1e-12
        scaled = self._columns / lengths
        self._inverse = np.linalg.pinv(scaled.T @ scaled, rtol=1e-11, hermitian=True) / np.outer(lengths, lengths)
        self._weights = self._inverse @ (self._columns.T @ self._target)
        self._residuals = self._target - self._columns @ self._weights
        self.parts = [
            rows.baseline.residuals(basis @ self._weights[self._owner == position])
            for position, basis in enumerate(self._bases)
        ]

    def fitted(self, position: int) -> FittedTerm:
        weights = self._weights[self._owner == position]
        mean = np.average(self._bases[position], 0, self.rows.weights) @ weights
        percentiles = np.percentile(self.levels[position], np.arange(101), method="nearest")
        return FittedTerm(self.terms[position], weights, mean, percentiles)

    def left_to(self, position: int, output: int) -> Floats:
        """What the other terms leave of an output, on the scale of `Rows.left`."""
        return self._residuals[:, output] + self._own_part(position, output)

    def agrees_alone(self, position: int, output: int) -> bool:
        """Whether the term points the same way with no other term held equal."""
        return bool(self._own_part(position, output) @ self._target[:, output] > 0)

    def change(self, position: int, output: int, start: float, end: float) -> Slopes:
        at_start, at_end = self.terms[position].basis(np.array([start, end]))
        return self._slope(position, output, at_end - at_start)

    def p(self, position: int, output: int) -> float:
        """Of the whole term. It is tested along its fitted shape, and pays for each weight that went into that."""
        columns = self._columns[:, self._owner == position]
        along = self._slope(position, output, columns.T @ self._own_part(position, output))
        return float(
            stats.f.sf((along.slope / along.error) ** 2 / columns.shape[1], columns.shape[1], along.freedom)[0]
        )

    def _own_part(self, position: int, output: int) -> Floats:
        own = self._owner == position
        return self._columns[:, own] @ self._weights[own, output]

    def _slope(self, position: int, output: int, combination: Floats) -> Slopes:
        """A combination of a term's weights, as the slope on the regressor that carries it."""
        contrast = np.zeros(len(self._owner))
        contrast[self._owner == position] = combination
        influence = self._columns @ (self._inverse @ contrast)
        regressor = influence / (influence @ influence or np.inf)
        target = self._residuals[:, output] + regressor * (contrast @ self._weights[:, output])
        absorbed, size = self.rows.baseline.parameters + len(contrast) - 1, np.sqrt(np.mean(regressor**2)) or 1
        slopes = group_robust_slopes(
            regressor[:, None] / size, target, np.ones(len(target)), self.rows.groups, absorbed
        )
        return Slopes(slopes.slope / size, slopes.error / size, slopes.freedom)
