"""What is held equal, and what it explains without any image."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from imgattr_dist.arrays import Floats, Integers, Mask, Sparse, codes_of, flags_of

# Up to this many columns are solved for at once, and more by iteration.
_MOST_DIRECT = 600
_CHUNK_VALUES = 4_000_000
_TINY = 1e-9


@dataclass(frozen=True)
class Controls:
    """Each of the `factors`, such as the seller, has every row's level as a code. `regressors` lie near 0 to 1."""

    factors: list[Integers]
    regressors: Sparse

    @classmethod
    def none(cls, rows: int) -> "Controls":
        return cls([], sparse.csr_array((rows, 0)))

    def __bool__(self) -> bool:
        return bool(self.factors or self.regressors.shape[1])

    def __getitem__(self, rows: Mask | Integers | slice) -> "Controls":
        return Controls([factor[rows] for factor in self.factors], self.regressors[rows])

    def with_factor(self, codes: Integers) -> "Controls":
        return Controls([*self.factors, codes], self.regressors)

    def with_regressors(self, columns: Floats | Sparse) -> "Controls":
        return Controls(self.factors, sparse.hstack([self.regressors, sparse.csr_array(columns)], "csr"))


class Baseline:
    """Weighted least squares on the controls, with a fixed effect for each level of each factor.

    The factor with most levels is absorbed, by taking out its means. The other factors become sparse columns.
    """

    def __init__(self, controls: Controls, weights: Floats) -> None:
        factors = controls.factors or [np.zeros(len(weights), int)]
        self._controls, self._weights = controls, weights
        self._levels, self._codes = zip(*(np.unique(factor, return_inverse=True) for factor in factors), strict=True)
        self._absorbed = int(np.argmax([len(levels) for levels in self._levels]))
        self._absorbed_codes = self._codes[self._absorbed]
        self._totals = np.bincount(self._absorbed_codes, weights)
        self._averaging = flags_of(self._absorbed_codes, weights / self._totals[self._absorbed_codes]).T
        others = [flags_of(codes) for place, codes in enumerate(self._codes) if place != self._absorbed]
        self._columns = sparse.hstack([*others, controls.regressors], "csr") if others else controls.regressors
        self._weighted = (sparse.diags_array(weights) @ self._columns).T
        self._means = (self._averaging @ self._columns).tocsr()
        self._products = self._weighted @ self._columns

        # Columns are scaled to length 1 within the absorbed levels. One that those levels explain gets a scale of 0.
        squares = self._products.diagonal()
        free = squares - self._totals @ self._means.power(2)
        self._scale = np.where(free > _TINY * squares, np.abs(free) + 1e-300, np.inf)[:, None] ** -0.5
        self._inverse = None
        rank = int(np.count_nonzero(self._scale))
        if len(squares) <= _MOST_DIRECT and rank:
            gram = self._gram_times(np.eye(len(squares)))
            self._inverse = np.linalg.pinv(gram, rtol=_TINY, hermitian=True)
            rank = round(float(np.trace(self._inverse @ gram)))
        self.parameters = len(self._totals) + rank

    def residuals(self, values: Floats) -> Floats:
        """(rows, columns), in the precision that they came in."""
        left = np.empty(values.shape, values.dtype)
        step = max(1, _CHUNK_VALUES // len(values))
        for start in range(0, values.shape[1], step):
            chunk = np.ascontiguousarray(values[:, start : start + step], float)
            if self._scale.any():
                chunk = chunk - self._columns @ self.slopes(chunk)
            left[:, start : start + step] = chunk - (self._averaging @ chunk)[self._absorbed_codes]
        return left

    def slopes(self, values: Floats) -> Floats:
        """Of the factors that are not absorbed, a level at a time, and then of the regressors."""
        means = self._totals[:, None] * (self._averaging @ values)
        moments = self._scale * (self._weighted @ values - self._means.T @ means)
        return self._scale * (self._iterated(moments) if self._inverse is None else self._inverse @ moments)

    def parts(self, values: Floats, controls: Controls) -> list[Floats]:
        """What each factor, and last the regressors, add to the mean of `values` on any rows. A new level adds 0."""
        slopes = rest = self.slopes(values)
        shares = self._weights / self._weights.sum()
        parts = []
        for place, factor in enumerate(controls.factors):
            levels = self._levels[place]
            if place == self._absorbed:
                effects = self._averaging @ (values - self._columns @ slopes)
            else:
                effects, rest = np.split(rest, [len(levels)])
            effects = effects - np.bincount(self._codes[place], shares) @ effects
            found = np.searchsorted(levels, factor).clip(max=len(levels) - 1)
            parts.append(effects[found] * (levels[found] == factor)[:, None])
        return [*parts, controls.regressors @ rest - shares @ (self._controls.regressors @ rest)]

    def predict(self, values: Floats, controls: Controls) -> Floats:
        """What the controls, fitted to `values`, expect of the rows that have these `controls`."""
        return self.mean(values) + sum(self.parts(values, controls))

    def mean(self, values: Floats) -> Floats:
        return np.average(values, 0, self._weights)

    @property
    def is_alone(self) -> Mask:
        """The rows that have a level to themselves, so that nothing of them is left."""
        return np.logical_or.reduce([np.bincount(codes)[codes] == 1 for codes in self._codes])

    def inflation(self, groups: Integers) -> float:
        """By what factor the variance between groups shrinks as levels that span groups are held equal.

        Of a seller's two listings, the seller's mean takes up half of how they vary.
        """
        shared = np.bincount(self._absorbed_codes)[self._absorbed_codes] > 1
        levels = codes_of(self._absorbed_codes[shared])
        group_count = groups.max() + 1
        pairs = np.unique(levels * group_count + groups[shared])
        spanned = np.bincount(pairs // group_count)  # How many groups each level has.
        lost = np.count_nonzero(spanned > 1)
        return float(spanned.sum() / (spanned.sum() - lost)) if lost else 1.0

    def _gram_times(self, vectors: Floats) -> Floats:
        scaled = self._scale * vectors
        of_means = self._means.T @ (self._totals[:, None] * (self._means @ scaled))
        return self._scale * (self._products @ scaled - of_means)

    def _iterated(self, moments: Floats) -> Floats:
        """Conjugate gradients, for all columns at once."""
        solution, left, direction = np.zeros(moments.shape), moments.copy(), moments.copy()
        squares = (left**2).sum(0)
        enough = np.maximum(1e-14 * squares, 1e-18 * self._weights.sum())
        for _ in range(len(moments)):
            if not (active := squares > enough).any():
                break
            pushed = self._gram_times(direction)
            step = active * squares / np.where(active, (direction * pushed).sum(0), 1)
            solution += step * direction
            left -= step * pushed
            earlier, squares = squares, (left**2).sum(0)
            direction = left + direction * (squares / np.where(active, earlier, np.inf))
        return solution
