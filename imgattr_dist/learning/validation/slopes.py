"""Slopes with standard errors that hold when the images of a group are alike."""

from dataclasses import dataclass

import numpy as np
import scipy

from imgattr_dist.arrays import Floats, Integers, paired, sums_by

_GROUPS_TO_FIT = 10


@dataclass(frozen=True)
class Slopes:
    """One element for each regressor. An `error` is infinite where nothing can be said."""

    slope: Floats
    error: Floats
    freedom: Floats

    @property
    def p(self) -> Floats:
        """Two-sided."""
        return 2 * scipy.stats.t.sf(np.abs(self.slope) / self.error, self.freedom)

    def margin(self, level: float) -> Floats:
        """Half the width of each confidence interval, at a `level` such as 0.95."""
        return scipy.stats.t.isf((1 - level) / 2, self.freedom) * self.error


def group_robust_slopes(
    regressors: Floats, target: Floats, weights: Floats, groups: Integers, absorbed: int, inflation: float = 1
) -> Slopes:
    """The slope of `target` on each regressor alone, after `absorbed` parameters were taken out of both.

    The error is the larger of the leave-one-group-out jackknife and the classical one. The degrees of freedom are
    those of the groups that really carry the regressor: few, for an attribute that few images show. `inflation` is the
    baseline's.
    """
    weighted = regressors * weights[:, None]
    spreads = sums_by(groups, weighted * regressors)
    products = sums_by(groups, weighted * target[:, None])
    spread, product = spreads.sum(0), products.sum(0)
    total = weights @ target**2
    freedom = max(1, len(target) - absorbed - 1)
    rest = spread - spreads
    testable = (spread > 1e-6 * len(target)) & (rest.min(0) > 1e-6 * spread) & (total > 1e-10 * len(target))
    testable &= len(target) > absorbed + 2
    spread, rest = np.where(testable, spread, 1), np.where(testable, rest, 1)
    slope = np.where(testable, product / spread, 0)
    jackknife = inflation * (((product - products) / rest - slope) ** 2).sum(0)
    classical = np.maximum(total - slope * product, 1e-12 * total) / freedom / spread
    error = np.where(testable, np.sqrt(np.maximum(jackknife, classical)), np.inf)
    carriers = 1 / np.where(testable, ((spreads / spread) ** 2).sum(0), 1)
    return Slopes(slope, error, np.clip(carriers, 1, freedom))


def slopes_by_level(
    regressors: Floats, target: Floats, levels: Integers, groups: Integers, *, wary: bool
) -> tuple[Floats, Floats, Floats]:
    """Each (levels, regressors): the slope of `target`, its variance, and the regressor's sum of squares.

    The variance is the larger of the group-robust and the classical one, and infinite where the regressor does not
    vary. It is taken as if there were no slope, which keeps a level of a few groups from seeming sure. Unless `wary`,
    a level with more groups gets the robust variance of its fitted slope.
    """
    sizes = np.bincount(levels)[:, None]
    cells = paired(levels, groups)
    level_of_cell = np.empty(cells.max() + 1, int)
    level_of_cell[cells] = levels
    cell_products = sums_by(cells, regressors * target[:, None])
    cell_spreads = sums_by(cells, regressors**2)
    spreads, products = sums_by(level_of_cell, cell_spreads), sums_by(level_of_cell, cell_products)
    classical = spreads * np.bincount(levels, target**2)[:, None] / (sizes - 1).clip(1)
    if not wary:
        is_fitted = np.bincount(level_of_cell)[:, None] >= _GROUPS_TO_FIT
        cell_products -= cell_spreads * (is_fitted * products / (spreads + 1e-300))[level_of_cell]
    noise = np.maximum(sums_by(level_of_cell, cell_products**2), classical)
    varies = (spreads > 1e-6 * sizes) & (noise > 0)
    divisors = np.where(varies, spreads, np.inf)
    return products / divisors, np.where(varies, noise / divisors**2, np.inf), spreads
