"""Correlation by Genetic Search (Carballal et al., 2020). The paper gives no operators or settings: these are ours."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy.stats import kendalltau
from sklearn.utils.validation import check_is_fitted

from imgattr_dist.arrays import Floats, Integers
from imgattr_dist.errors import InputError
from imgattr_dist.learning.models.base import Sample, Selector
from imgattr_dist.learning.models.formulas import TRANSFORMS, Formula, to_unit
from imgattr_dist.learning.models.genetic import OFF, Search
from imgattr_dist.learning.validation.metrics import pearson, spearman

_RIDGE = 1e-6
_MAX_TERMS, _ROWS_A_TERM = 40, 10
# Of observed and predicted scores and the rows' weights, which the rank correlations ignore.
_Correlation = Callable[[Floats, Floats, Floats], float]
_CORRELATIONS: dict[str, _Correlation] = {
    "pearson": pearson,
    "spearman": lambda observed, predicted, _: spearman(observed, predicted),
    "kendall": lambda observed, predicted, _: float(np.nan_to_num(kendalltau(observed, predicted).statistic)),
}


class GeneticSearch(Selector):
    """Evolves the attributes and transformations of a linear regression.

    Fitness is the `correlation` of the target with predictions on inner folds, less `term_cost` for each term.
    `history_` holds the best fitness of each generation, and `formula()` gives the result as text.
    """

    tuned = multi_output = False
    max_rows = 3000

    correlation: str = "pearson"
    population: int = 50
    generations: int = 200
    term_cost: float = 0.001

    def formula(self, names: Sequence[str] | None = None) -> str:
        """Without `names`, those of the columns that it was fitted on, or x0, x1, ..."""
        check_is_fitted(self)
        assert isinstance(self.predictor_, Formula)
        fitted_names = getattr(self, "feature_names_in_", [f"x{column}" for column in range(self.n_features_in_)])
        return self.predictor_.text(fitted_names if names is None else names)

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Formula]:
        if self.correlation not in _CORRELATIONS:
            raise InputError(f"correlation must be one of {', '.join(_CORRELATIONS)}, not {self.correlation!r}")
        if self.population < 3:
            raise InputError("the population must be at least 3")
        terms = _Terms(sample, sample.folds(self.random_state), _CORRELATIONS[self.correlation], self.term_cost)
        if not len(terms.columns) or not np.ptp(sample.target):
            self.history_: Floats = np.empty(0)
            yield terms.formula(np.full(len(terms.columns), OFF))
            return
        most = min(_MAX_TERMS, max(1, len(sample) // _ROWS_A_TERM))
        search = Search(len(terms.columns), len(TRANSFORMS), most, np.random.default_rng(self.random_state))
        best, self.history_ = search.run(terms.fitness, self.population, self.generations)
        yield terms.formula(best)


class _Terms:
    """Every transformation of every varying attribute, standardised, and the regressions that genomes make of them."""

    def __init__(self, sample: Sample, folds: Integers, correlation: _Correlation, term_cost: float) -> None:
        if not folds.any():
            raise InputError(
                "the genetic search needs at least two groups of rows, and there is one sample or one group"
            )
        self.columns = np.flatnonzero(np.ptp(sample.values, axis=0))
        # In order of fold, so that each fold is a slice.
        sample = sample.rows(np.argsort(folds, kind="stable")).columns(self.columns)
        self._folds = [slice(*ends) for ends in pairwise([0, *np.cumsum(np.bincount(folds))])]
        self._target = sample.target[:, 0]
        self._shares = sample.weights / sample.weights.sum()
        self._correlation, self._term_cost = correlation, term_cost
        self._known: dict[bytes, float] = {}
        self._low, self._high = sample.values.min(0).astype(float), sample.values.max(0).astype(float)
        units = to_unit(sample.values, self._low, self._high).T
        self._table = np.empty((len(TRANSFORMS), *units.shape), np.float32)
        self._mean, self._spread = np.empty((2, len(TRANSFORMS), len(units)))
        for form, function in enumerate(TRANSFORMS.values()):
            values = function(units)
            self._mean[form] = values.mean(1)
            # sin(pi z) of a 0-or-1 attribute is flat but for rounding, which must not be blown up.
            self._spread[form] = np.where(values.std(1) > 1e-9, values.std(1), np.inf)
            self._table[form] = (values - self._mean[form, :, None]) / self._spread[form, :, None]

    def fitness(self, genome: Integers) -> float:
        active = np.flatnonzero(genome != OFF)
        key = active.tobytes() + genome[active].tobytes()
        if key not in self._known:
            predicted = self._out_of_fold(self._design(genome, active)) if len(active) else np.zeros(1)
            self._known[key] = (
                self._correlation(self._target, predicted, self._shares) - self._term_cost * len(active)
                if np.ptp(predicted)
                else -1.0
            )
        return self._known[key]

    def formula(self, genome: Integers) -> Formula:
        """Refitted on all rows, with the largest term first."""
        active = np.flatnonzero(genome != OFF)
        design = self._design(genome, active)
        solution = _solve((design * self._shares) @ design.T)
        order = np.argsort(-np.abs(solution[1:]), kind="stable")
        active, forms = active[order], genome[active[order]]
        weights = solution[1:][order] / self._spread[forms, active]
        intercept = float(solution[0] - weights @ self._mean[forms, active])
        return Formula(self.columns[active], self._low[active], self._high[active], forms, weights, intercept)

    def _design(self, genome: Integers, active: Integers) -> Floats:
        """A row of ones, a row for each term, then the target."""
        return np.vstack([np.ones(len(self._target)), self._table[genome[active], active], self._target])

    def _out_of_fold(self, design: Floats) -> Floats:
        # One pass over the rows serves all folds: a fold trains on the total of the products, less its own.
        weighted = design * self._shares
        products = np.array([weighted[:, fold] @ design[:, fold].T for fold in self._folds])
        solutions = _solve(products.sum(0) - products)
        return np.concatenate(
            [weights @ design[:-1, fold] for weights, fold in zip(solutions, self._folds, strict=True)]
        )


def _solve(products: Floats) -> Floats:
    """Intercept and weights, from the products of a design's rows with each other. Takes a stack of them too."""
    ridge = np.diag([1e-300, *[_RIDGE] * (products.shape[-1] - 2)])
    return np.linalg.solve(products[..., :-1, :-1] + ridge, products[..., :-1, -1:])[..., 0]
