"""Every term that could be a driver, and how much each would add to some that are already in.

It works from products of columns. Those of a term with all the others cost one pass over the rows, and are kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from imgattr_dist.arrays import Floats, Integers, sums_by
from imgattr_dist.learning.data.presence import MIN_SHOWING
from imgattr_dist.learning.drivers.rows import Rows
from imgattr_dist.learning.drivers.terms import CURVE, LEAST_KNOT_GAP, LINE, SHOWN, STEP, Term, spline_basis

# Quantiles of the distinct values. Many rows would take a stiff curve's misfit for another driver.
_KNOTS = (0, 0.25, 0.5, 0.75, 1)
_KNOTS_OF_MANY_ROWS = (0, 0.15, 0.38, 0.62, 0.85, 1)
_MANY_ROWS = 5000
# Where this share of the images has an attribute's lowest value, such as no face, it may also enter as a step.
_AT_THE_FLOOR = 0.25
_CHUNK_VALUES = 200_000


class Additions(NamedTuple):
    """What each term would add to those that are in.

    `gains` is (terms, outputs), as a share of what is left of each output. `free` is the share of a term's own
    variation that those in leave. `rows` is how many independent rows its test is worth, given the groups.
    """

    gains: Floats
    free: Floats
    rows: Floats


@dataclass(frozen=True)
class _Entered:
    """A term's products with every column, and its sums over each group."""

    products: Floats
    group_sums: Floats


class Design:
    """The columns are each measure's line and bends, made orthonormal, and then the either-or terms, of length 1."""

    def __init__(self, rows: Rows, outputs: Sequence[int]) -> None:
        self._rows = rows
        self._entered: dict[int, _Entered] = {}
        knots = _KNOTS if len(rows) < _MANY_ROWS else _KNOTS_OF_MANY_ROWS
        self._width = len(knots) - 1
        self._chunk = max(1, _CHUNK_VALUES // len(rows))
        self.terms: list[Term] = []
        self._columns: list[Integers] = []
        # By column: how far it varies between groups. That is 1 if it ignores them, and their size if it follows them.
        self._crowding_of_columns: list[float] = []
        steps = self._add_lines_and_curves(np.flatnonzero(rows.data.measures), knots)
        self._add_either_or(steps)
        self._first = np.array([columns[0] for columns in self._columns], int)
        self.sizes = np.array([len(columns) for columns in self._columns], int)
        self._curves = np.flatnonzero(self.sizes > 1)
        self._curve_columns = self._first[self._curves, None] + np.arange(self._width)

        target = rows.left(rows.target[:, outputs])
        self._target = self._enter(target)
        self.total = (target**2).sum(0)
        crowding = np.array(self._crowding_of_columns)
        self._crowding = np.array([crowding[columns].mean() for columns in self._columns])

    def _add_lines_and_curves(self, measures: Integers, quantiles: Sequence[float]) -> list[Term]:
        """Gives the steps that some measures should enter as."""
        rows = self._rows
        steps = []
        places = (len(rows) * np.array([0, _AT_THE_FLOOR, 0.1, 0.9])).astype(int)
        dense = np.zeros((len(measures), self._width, len(rows)), np.float32)
        for start in range(0, len(measures), self._chunk):
            columns = measures[start : start + self._chunk]
            values = rows.scaled[:, columns].astype(float)
            ordered = np.sort(values.T)
            floor, quarter, low, high = ordered[:, places].T
            knots = np.array([_knots(own, quantiles) for own in ordered])
            bends = np.diff(knots).min(1) > LEAST_KNOT_GAP
            basis = spline_basis(values, np.where(bends[:, None], knots, quantiles))
            orthonormal, is_free = _orthonormal(rows.left(basis.reshape(len(rows), -1)).T, self._width)
            dense[start : start + len(columns)] = orthonormal
            self._crowding_of_columns.extend((sums_by(rows.groups, orthonormal.reshape(-1, len(rows)).T) ** 2).sum(0))
            for index, column in enumerate(columns.tolist()):
                own = (start + index) * self._width + np.arange(self._width)
                if low[index] < high[index] and is_free[index, 0]:
                    self._add(Term(column, LINE), own[:1])
                    if bends[index] and is_free[index, 1:].any():
                        self._add(Term(column, CURVE, knots[index]), own)
                if low[index] == high[index] or floor[index] == quarter[index]:
                    steps.append(_step(column, values[:, index], quarter[index]))
        self._dense = dense.reshape(-1, len(rows))
        return steps

    def _add_either_or(self, steps: list[Term]) -> None:
        rows = self._rows
        terms = list(steps)
        showing = [np.flatnonzero(step.levels(rows.scaled, rows.shown)) for step in steps]
        for thing in rows.data.presence.named.values():
            own = slice(*rows.shown.indptr[thing : thing + 2])
            images, strengths = rows.shown.indices[own], rows.shown.data[own]
            # A broad word such as "fire" also takes in sunsets, so its clearer half or quarter may enter alone.
            cuts = [np.quantile(strengths, 1 - part) for part in (0.5, 0.25) if part * len(images) >= MIN_SHOWING]
            for least in (0, *cuts):
                terms.append(Term(thing, SHOWN, np.array([least], np.float32)))
                showing.append(images[strengths > least])
        ones = np.concatenate([np.empty(0, int), *showing])
        ends = np.cumsum([0, *map(len, showing)])
        flags = sparse.csc_array((np.ones(len(ones)), ones, ends), (len(rows), len(terms)))
        counts = flags.sum(0)
        squares, of_groups = np.zeros((2, flags.shape[1]))
        for start in range(0, flags.shape[1], self._chunk):
            chunk = slice(start, start + self._chunk)
            left = rows.left(flags[:, chunk].toarray(order="C"))
            squares[chunk] = (left**2).sum(0)
            of_groups[chunk] = (sums_by(rows.groups, left) ** 2).sum(0)
        kept = np.flatnonzero((np.minimum(counts, len(rows) - counts) >= MIN_SHOWING) & (squares > 1e-6 * len(rows)))
        for place, index in enumerate(kept):
            self._add(terms[index], np.array([len(self._dense) + place]))
        self._flags = flags[:, kept] @ sparse.diags_array(squares[kept] ** -0.5)
        self._crowding_of_columns.extend(of_groups[kept] / squares[kept])

    def _add(self, term: Term, columns: Integers) -> None:
        self.terms.append(term)
        self._columns.append(columns)

    def _enter(self, columns: Floats) -> _Entered:
        of_flags = self._flags.T @ self._rows.as_weights(columns)
        products = np.vstack([self._dense @ columns.astype(np.float32), of_flags])
        return _Entered(products, sums_by(self._rows.groups, columns))

    def _as_entered(self, term: int) -> _Entered:
        if term not in self._entered:
            flag = self._first[term] - len(self._dense)
            if flag < 0:
                values = self._dense[self._columns[term]].T
            else:
                values = self._rows.left(self._flags[:, [flag]].toarray())
            self._entered[term] = self._enter(values)
        return self._entered[term]

    def _stacked(self, terms: Sequence[int]) -> tuple[Integers, Floats, Floats]:
        """Some terms' own columns, their products with all columns, and their sums over the groups."""
        columns = np.concatenate([np.empty(0, int), *(self._columns[term] for term in terms)])
        products = np.hstack([self._target.products[:, :0], *(self._as_entered(term).products for term in terms)])
        sums = np.hstack([self._target.group_sums[:, :0], *(self._as_entered(term).group_sums for term in terms)])
        return columns, products, sums

    def additions(self, entered: Sequence[int]) -> Additions:
        """`entered` are positions in `terms`."""
        columns, products, sums = self._stacked(entered)
        inverse = np.linalg.pinv(products[columns], rtol=1e-5, hermitian=True)
        own = self._target.products[columns]
        weights = inverse @ own
        left = np.maximum(self.total - (own * weights).sum(0), 1e-5 * self.total) + 1e-300
        gains, free = self._explained(self._target.products - products @ weights, products, inverse)
        freedom = len(self._rows) - self._rows.baseline.parameters - len(columns)
        alike = self._rows.likeness(self._target.group_sums - sums @ weights, left.sum())
        rows = max(freedom - 1, 0) / np.maximum(1 + alike * (self._crowding * self._rows.inflation - 1), 1)
        return Additions((gains / left).clip(0, 1 - 1e-6), free, rows)

    def overlaps(self, term: int, output: int) -> Floats:
        """The share of one term's fitted effect that each term could stand in for."""
        fitted = self._target.products[self._columns[term], output]
        products = self._as_entered(term).products @ fitted[:, None] / (np.linalg.norm(fitted) or 1)
        gains, _ = self._explained(products, products[:, :0], np.empty((0, 0)))
        return gains[:, 0]

    def _explained(self, with_target: Floats, with_entered: Floats, inverse: Floats) -> tuple[Floats, Floats]:
        """Each term's sum of squares for each output, and its share that is free of the entered terms."""
        projected = with_entered @ inverse
        free = np.maximum(1 - (projected * with_entered).sum(1)[self._first], 1e-4)
        gains = with_target[self._first] ** 2 / free[:, None]
        columns = self._curve_columns
        grams = 1.001 * np.eye(self._width) - projected[columns] @ with_entered[columns].transpose(0, 2, 1)
        gains[self._curves] = (with_target[columns] * np.linalg.solve(grams, with_target[columns])).sum(1)
        return gains, free


def _knots(ordered: Floats, quantiles: Sequence[float]) -> Floats:
    """Evenly spaced where there are fewer values than knots."""
    distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])]
    if len(distinct) < 2 * len(quantiles):
        return np.linspace(distinct[0], distinct[-1], len(quantiles))
    return distinct[np.multiply(quantiles, len(distinct) - 1).astype(int)]


def _orthonormal(columns: Floats, width: int) -> tuple[Floats, Floats]:
    """(measures x width, rows) as (measures, width, rows), by Gram and Schmidt; and which columns had anything left."""
    blocks = np.ascontiguousarray(columns).reshape(-1, width, columns.shape[1])
    is_free = np.zeros(blocks.shape[:2], bool)
    for index in range(width):
        earlier, column = blocks[:, :index], blocks[:, index]
        column -= ((earlier @ column[:, :, None]).transpose(0, 2, 1) @ earlier)[:, 0]
        squares = np.einsum("ij,ij->i", column, column)
        is_free[:, index] = squares > 1e-8 * columns.shape[1]
        column /= np.sqrt(np.where(is_free[:, index], squares, np.inf))[:, None]
    return blocks, is_free


def _step(column: int, values: Floats, usual: float) -> Term:
    """Parts the usual value from those above it or, if more lie below it, from those."""
    below, above = values[values < usual], values[values > usual]
    nearest = below.max() if len(below) > len(above) else above.min(initial=np.inf)
    threshold = (usual + nearest) / 2
    return Term(column, STEP, np.array([threshold]))
