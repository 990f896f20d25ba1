"""The drivers once more, with each effect split where it differs: by sets, category or period."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse

from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.drivers.differences import CATEGORIES, PERIODS, SETS, Difference, Scan
from imgattr_dist.learning.drivers.effects import Effect, effect_of, may_be_named, regression_on, upheld
from imgattr_dist.learning.drivers.rows import Rows
from imgattr_dist.learning.drivers.scopes import ALL, BETWEEN, WITHIN, Scope, compared_categories
from imgattr_dist.learning.drivers.search import MOST_DRIVERS, Found, search
from imgattr_dist.learning.drivers.shapes import HIGH, LOW
from imgattr_dist.learning.drivers.terms import CURVE, LEAST_KNOT_GAP, LINE, Term

# The most that `q` may be. A difference makes a signal too, so these add to the errors of the verdict.
LEVELS = {SETS: 0.01, CATEGORIES: 0.02, PERIODS: 0.01}
_MOST_DIFFERENCES = 6
MOST_SCANNED_ROWS = 50_000
# With many rows everything differs. To count, effects must lie this share of the largest apart, and this share of the
# target's deviation.
_LEAST_OF_LARGEST = {SETS: 1 / 2, CATEGORIES: 1 / 3, PERIODS: 1 / 4}
_LEAST_OF_TARGET = 0.1
# The percentiles at which a curve bends.
_KNOTS = (2, 50, 98)
# What each of a curve's weights must gain, in error variances.
_PRICE_OF_A_WEIGHT = 3


class ChangedEffect(NamedTuple):
    """An attribute's effect in the earlier periods and in the latest."""

    before: Effect
    after: Effect
    q: float


@dataclass(frozen=True)
class SplitDrivers:
    """Each of the `drivers` has one effect, or one for each scope. First is the one that accounts for most.

    `effects` are those, and also those of earlier periods. `is_split` is false where no difference was found.
    """

    drivers: list[list[Effect]]
    effects: list[Effect]
    is_split: bool
    changes: list[ChangedEffect]


def split_drivers(rows: Rows, effects: list[Effect], seed: int, *, is_logged: bool) -> SplitDrivers:
    """`effects` are those of the drivers with nothing split, which stand if no difference is found."""
    scanned = rows.sampled(MOST_SCANNED_ROWS, seed)
    differences, found = _differences(Scan(scanned, is_logged=is_logged), scanned, [one.found for one in effects])
    contrasts = [(one, _contrast(rows, one, differences, found)) for one in differences]
    large = [(one, pieces) for one, pieces in contrasts if _is_large(one, pieces, rows)]
    if not large:
        return SplitDrivers([[effect] for effect in effects], effects, False, [])

    kept = [difference for difference, _ in large]
    found = found if len(kept) == len(differences) else _found_beside(scanned, kept)
    by_attribute: dict[int, list[Effect]] = {}
    effects = [one for one in upheld(rows, found, _pieces(rows.data, kept)) if may_be_named(one.found.term, rows.data)]
    for effect in effects:
        if effect.found.scope.is_latest is not False:
            by_attribute.setdefault(effect.found.term.attribute, []).append(effect)
    # An effect that has gone is a change, and no longer a driver.
    drivers = [own for own in by_attribute.values() if len(own) > 1 or own[0].is_clear]
    drivers.sort(key=lambda own: -sum(effect.variance for effect in own))
    changes = []
    for difference, contrast in large:
        if difference.kind == PERIODS and may_be_named(difference.found.term, rows.data):
            before, after = contrast
            changes.append(ChangedEffect(before, after, difference.q))
    return SplitDrivers(drivers[:MOST_DRIVERS], effects, True, changes)


def _differences(scan: Scan, rows: Rows, found: list[Found]) -> tuple[list[Difference], list[Found]]:
    """Add the clearest difference, and search for the other drivers again, until none is left."""
    differences: list[Difference] = []

    def strongest(kind: str, others: list[Found]) -> Difference:
        settled = [one.found.term.attribute for one in differences if one.kind == kind]
        return scan.strongest(kind, regression_on(rows, [*others, *_pieces(rows.data, differences)]), settled)

    kinds = scan.kinds
    while kinds and len(differences) < _MOST_DIFFERENCES:
        new = min((strongest(kind, found) for kind in kinds), key=lambda one: one.q / LEVELS[one.kind])
        if new.q > LEVELS[new.kind]:
            break
        # Some drivers may only have made up for this difference, and blurred whose it is. So it is sought again.
        beside = _found_beside(rows, [*differences, _bent_if_better(rows, new, _without(found, new), differences)])
        is_split = any(one.found.term.attribute == new.found.term.attribute for one in differences)
        again = strongest(new.kind, beside if is_split else [*beside, new.found])
        if again.q > LEVELS[new.kind]:
            kinds.remove(new.kind)
            continue
        is_same = again.found.term.attribute == new.found.term.attribute
        differences.append(_bent_if_better(rows, again, _without(beside, again), differences))
        found = beside if is_same else _found_beside(rows, differences)
    return differences, found


def _without(found: list[Found], difference: Difference) -> list[Found]:
    return [one for one in found if one.term.attribute != difference.found.term.attribute]


def _found_beside(rows: Rows, differences: Sequence[Difference]) -> list[Found]:
    """The drivers among the other attributes, with the pieces of these differences held equal."""
    data = rows.data
    pieces = _pieces(data, differences)
    whole = replace(rows, chosen=slice(None))
    bases = (one.scope.applied(one.term.basis(one.term.levels(whole.scaled, whole.shown)), whole) for one in pieces)
    controls = data.controls.with_regressors(sparse.hstack([sparse.csr_array(basis) for basis in bases]))
    taken = {one.term.attribute for one in pieces}
    controlled = replace(rows, data=replace(data, controls=controls))
    found = [one for one in search(controlled) if one.term.attribute not in taken]
    return [effect.found for effect in upheld(rows, found, pieces)[: -len(pieces)]]


def _pieces(data: Dataset, differences: Sequence[Difference]) -> list[Found]:
    """Each attribute that differs, once for every scope. Its effect between sets comes last."""
    pieces = []
    for attribute in dict.fromkeys(one.found.term.attribute for one in differences):
        own = [one for one in differences if one.found.term.attribute == attribute]
        kinds = {one.kind for one in own}
        categories = list(compared_categories(data).items()) if CATEGORIES in kinds else [(None, None)]
        periods = (False, True) if PERIODS in kinds else (None,)
        part = WITHIN if SETS in kinds else ALL
        scopes = [Scope(part, *category, is_latest) for category, is_latest in product(categories, periods)]
        whole = Rows(data, data.values, data.observed, np.ones(len(data)), slice(None))
        scopes = [scope for scope in scopes if scope.of(whole).any()]
        if SETS in kinds:
            scopes.append(Scope(BETWEEN))
        pieces += [replace(own[-1].found, scope=scope) for scope in scopes]
    return pieces


def _bent_if_better(rows: Rows, new: Difference, others: list[Found], earlier: list[Difference]) -> Difference:
    """A curve in place of a line, if that fits clearly better. Or some echo would enter to supply the bend."""
    term = new.found.term
    knots = np.percentile(term.levels(rows.scaled, rows.shown), _KNOTS)
    if term.form != LINE or np.diff(knots).min() <= LEAST_KNOT_GAP:
        return new

    def misfit(rival: Difference) -> float:
        regression = regression_on(rows, [*others, *_pieces(rows.data, [*earlier, rival])])
        errors = regression.residuals[:, new.found.output]
        return len(rows) * np.log(errors @ errors + 1e-300) + _PRICE_OF_A_WEIGHT * regression.absorbed

    bent = replace(new.found, term=Term(term.column, CURVE, knots))
    return min(new, new._replace(found=bent), key=misfit)


def _contrast(rows: Rows, difference: Difference, differences: list[Difference], found: list[Found]) -> list[Effect]:
    """The effects that a difference is between, with its attribute split in no other way but by sets."""
    attribute = difference.found.term.attribute
    own = [difference, *(one for one in differences if one.found.term.attribute == attribute and one.kind == SETS)]
    others = [one for one in differences if one.found.term.attribute != attribute]
    pieces = _pieces(rows.data, own)
    regression = regression_on(rows, [*pieces, *found, *_pieces(rows.data, others)])
    effects = [effect_of(regression, position, piece) for position, piece in enumerate(pieces)]
    return [effect for effect in effects if difference.kind == SETS or effect.found.scope.part != BETWEEN]


def _is_large(difference: Difference, effects: list[Effect], rows: Rows) -> bool:
    term, output = difference.found.term, difference.found.output
    usual = np.percentile(term.levels(rows.scaled, rows.shown), np.arange(LOW, HIGH + 1))
    levels = np.array([0.0, 1.0]) if term.is_either_or or not np.ptp(usual) else usual
    known = [effect for effect in effects if np.isfinite(effect.change.error[0])]
    if len(known) < 2:
        return False
    heights = np.array([effect.fitted.at(levels)[:, output] for effect in known])
    apart = np.ptp(heights[:, None] - heights, axis=2).max()
    of_target = _LEAST_OF_TARGET * rows.baseline.residuals(rows.target[:, [output]]).std()
    return bool(apart >= max(_LEAST_OF_LARGEST[difference.kind] * np.ptp(heights, axis=1).max(), of_target))
