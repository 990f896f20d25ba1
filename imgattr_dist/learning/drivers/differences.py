"""Finding the attribute whose effect differs most: within sets from between them, by category, or by period.

Every attribute is tried, as one that helps here and hurts there is no driver of all the images together.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import softmax

from imgattr_dist.arrays import Floats, Integers, sums_by
from imgattr_dist.learning.data.presence import MIN_SHOWING
from imgattr_dist.learning.drivers.regression import Regression
from imgattr_dist.learning.drivers.rows import Rows
from imgattr_dist.learning.drivers.scopes import BETWEEN, Scope, compared_categories
from imgattr_dist.learning.drivers.search import RELATED, SUREST_FIT, TWIN, Found, credible_set, prior_odds
from imgattr_dist.learning.drivers.terms import LINE, SHOWN, Term
from imgattr_dist.learning.validation.slopes import group_robust_slopes, slopes_by_level

SETS, CATEGORIES, PERIODS = "sets", "categories", "periods"
_CHUNK_VALUES = 2_000_000


class Difference(NamedTuple):
    """`q` is the chance that any attribute would differ so clearly, if none did."""

    kind: str
    found: Found
    q: float


class Scan:
    """Tests every attribute against what a regression leaves. `is_logged` marks a target on a log scale."""

    def __init__(self, rows: Rows, *, is_logged: bool) -> None:
        self._rows, self._is_logged = rows, is_logged
        data = rows.data
        terms = [Term(column, LINE) for column in np.flatnonzero(data.measures).tolist()]
        terms += [Term(thing, SHOWN, np.zeros(1, np.float32)) for thing in data.presence.named.values()]
        levels = np.empty((len(terms), len(rows)), np.float32)
        for place, term in enumerate(terms):
            levels[place] = term.levels(rows.scaled, rows.shown)
        varies = np.count_nonzero(levels != np.median(levels[:, :2000], axis=1, keepdims=True), axis=1) >= MIN_SHOWING
        self._terms = [term for term, kept in zip(terms, varies, strict=True) if kept]
        self._levels = levels[varies].T
        self._odds = np.array([prior_odds(term, data) for term in self._terms])
        places = np.empty(data.category_codes.max() + 1, int)
        for place, codes in enumerate(compared_categories(data).values()):
            places[codes] = place
        self._categories = places[data.category_codes[rows.chosen]]

    @property
    def kinds(self) -> list[str]:
        """The kinds of difference that these rows could show."""
        data = self._rows.data
        possible = {
            SETS: data.sets is not None and not data.question.is_within,
            CATEGORIES: np.ptp(self._categories) > 0,
            PERIODS: data.latest is not None,
        }
        return [kind for kind, holds in possible.items() if holds and self._terms]

    def strongest(self, kind: str, regression: Regression, settled: Collection[int]) -> Difference:
        """`settled` are the attributes whose difference of this kind is in the regression already."""
        attributes = np.array([term.attribute for term in self._terms])
        outputs = self._rows.data.target.stated_outcomes
        targets = np.column_stack([self._unexplained(kind, regression, output) for output in outputs])
        p, gains = np.ones((2, len(self._terms), len(outputs)))
        step = max(1, _CHUNK_VALUES // len(self._rows))
        for chunk in (slice(start, start + step) for start in range(0, len(self._terms), step)):
            columns = np.ascontiguousarray(self._levels[:, chunk], float)
            if kind == CATEGORIES:
                tests = self._by_category(columns, targets, regression)
            else:
                scope = Scope(BETWEEN) if kind == SETS else Scope(is_latest=True)
                tests = self._in_scope(scope, columns, targets, regression)
            p[chunk], gains[chunk] = np.stack(tests, axis=-1)
        p[np.isin(attributes, list(settled))] = 1

        # Half of the chance of error goes to the drivers, as theirs are the likeliest effects to differ.
        is_driver = np.isin(attributes, [term.attribute for term in regression.terms])
        shares = self._odds / self._odds.sum() + is_driver / max(1, is_driver.sum())
        adjusted = p * (shares.sum() * len(outputs) / shares)[:, None]
        first, output = np.unravel_index(adjusted.argmin(), adjusted.shape)
        is_rival = (self._overlaps(first) >= RELATED) & (p[:, output] < 1)
        is_rival[first] = True
        fit = min(stats.chi2.isf(p[first, output], 1), SUREST_FIT) * gains[:, output] / (gains[first, output] or 1)
        chances = softmax(np.where(is_rival, np.log(self._odds) + fit / 2, -np.inf))
        lead, alternatives = self._lead_and_alternatives(chances)
        # A driver keeps the form that it was found in.
        known = {term.attribute: term for term in regression.terms}
        found = Found(known.get(lead.attribute, lead), outputs[output], alternatives)
        return Difference(kind, found, min(1.0, float(adjusted[first, output])))

    def _unexplained(self, kind: str, regression: Regression, output: int) -> Floats:
        """Less what a mere difference in level accounts for: where rates are twice as high, effects may be too."""
        rows, data = self._rows, self._rows.data
        residuals = regression.residuals[:, output]
        if kind == SETS or not regression.terms or not data.target.is_amount(data.observed):
            return residuals
        codes = self._categories if kind == CATEGORIES else self._latest
        totals = sums_by(codes, rows.weights * data.observed[rows.chosen, output])
        means = totals[codes] / sums_by(codes, rows.weights)[codes]
        scales = (means * (1 - means) if data.target.in_shares else means) + 1e-9 * means.max()
        scales = 1 / scales if self._is_logged else scales
        excess = np.sum(regression.parts, 0)[:, output] * (scales / np.average(scales, 0, rows.weights) - 1)
        column = regression.unexplained(rows.left(excess[:, None]))[:, 0]
        return residuals - column * np.clip(column @ residuals / (column @ column or 1), 0, 1)

    @property
    def _latest(self) -> Integers:
        assert self._rows.data.latest is not None
        return self._rows.data.latest[self._rows.chosen].astype(int)

    def _in_scope(self, scope: Scope, columns: Floats, targets: Floats, regression: Regression) -> list[Floats]:
        """For each target, each column's p and gain: of its part in one scope, beside the whole column."""
        rows = self._rows
        whole = regression.unexplained(rows.left(columns))
        part = regression.unexplained(rows.left(scope.applied(columns, rows)))
        part -= whole * ((whole * part).sum(0) / ((whole**2).sum(0) + 1e-9 * len(rows)))
        part /= columns.std(0)
        results = []
        for target in targets.T:
            slopes = group_robust_slopes(
                part, target, np.ones(len(rows)), rows.groups, regression.absorbed + 1, rows.inflation
            )
            results.append(np.array([slopes.p, slopes.slope**2 * (part**2).sum(0)]))
        return results

    def _by_category(self, columns: Floats, targets: Floats, regression: Regression) -> list[Floats]:
        """The same by Cochran's test, of whether the categories' slopes differ by more than their errors."""
        rows = self._rows
        results = []
        columns = rows.left(columns) / columns.std(0)
        lost = max(len(rows) / max(1, len(rows) - regression.absorbed), rows.inflation)
        for target in targets.T:
            slopes, variances, spreads = slopes_by_level(columns, target, self._categories, rows.groups, wary=True)
            freedom = np.isfinite(variances).sum(0) - 1
            p = np.where(freedom > 0, stats.chi2.sf(_scatter(slopes, 1 / variances) / lost, freedom.clip(1)), 1)
            results.append(np.array([p, _scatter(slopes, spreads)]))
        return results

    def _overlaps(self, place: int) -> Floats:
        own = self._levels[:, place] - self._levels[:, place].mean()
        return (own @ self._levels) ** 2 / (own @ own * len(own) * self._levels.var(0))

    def _lead_and_alternatives(self, chances: Floats) -> tuple[Term, list[Term]]:
        credible = credible_set(chances)
        twins = np.flatnonzero(self._overlaps(credible[0]) >= TWIN)
        places = dict.fromkeys([*credible.tolist(), *twins.tolist()])
        lead, *alternatives = (self._terms[place] for place in places)
        return lead, alternatives


def _scatter(slopes: Floats, weights: Floats) -> Floats:
    mean = (weights * slopes).sum(0) / (weights.sum(0) + 1e-300)
    return (weights * (slopes - mean) ** 2).sum(0)
