"""What every model shares: scikit-learn's interface, and tuning on inner folds that keep groups whole."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from imgattr_dist.learning.arrays import Floats, Integers, Mask, codes_of, sample_rows, sums_by
from imgattr_dist.learning.models.predictors import Linear, Predictor
from imgattr_dist.learning.validation.folds import assign_folds, splits

INNER_FOLDS = 5


@dataclass(frozen=True)
class Sample:
    """Training rows. `target` has a column an output: one for a score, or the shares of classes."""

    values: Floats
    target: Floats
    weights: Floats
    groups: Integers

    def __len__(self) -> int:
        return len(self.values)

    def rows(self, chosen: Mask | Integers) -> "Sample":
        return Sample(*(array[chosen] for array in vars(self).values()))

    def columns(self, chosen: Integers) -> "Sample":
        return Sample(self.values[:, chosen], self.target, self.weights, self.groups)

    def folds(self, seed: int) -> Integers:
        return assign_folds(self.target, self.groups, INNER_FOLDS, seed)

    def by_group(self, losses: Floats) -> Floats:
        """The weighted sum of the rows' losses in each group."""
        return sums_by(codes_of(self.groups), self.weights * losses)

    def constant(self) -> Predictor:
        """The best that can be said without attributes."""
        return Linear(np.zeros((self.values.shape[1], self.target.shape[1])), np.average(self.target, 0, self.weights))


@dataclass(frozen=True)
class Step:
    """One setting along a model's path: the attributes used on all rows, and the inner folds' predictions."""

    used: Mask
    out_of_fold: Floats


class Model(RegressorMixin, BaseEstimator):
    """A subclass writes `_path`, which gives a predictor for each of its settings in turn.

    A `tuned` model walks that path on each inner fold and on all rows, and keeps the step whose held-out loss is
    least. It then has `path_`, `best_step_`, `folds_`, `out_of_fold_` and `fold_predictors_`. All have `predictor_`.
    """

    tuned: ClassVar[bool] = False
    # Stop once the loss has not improved for this many steps.
    patience: ClassVar[int | None] = None
    # For methods that cannot scale: fit on a random sample of this many rows.
    max_rows: ClassVar[int | None] = None
    random_state: int = 0
    # For methods that treat columns in sets, a label for each column. The procedure sets them before `fit`.
    attribute_groups: Sequence[str] | None = None
    attribute_families: Sequence[str] | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        values, target = validate_data(self, X, y, multi_output=True, y_numeric=True, dtype=[np.float32, np.float64])
        self.flat_ = target.ndim == 1
        weights = np.ones(len(values)) if sample_weight is None else np.asarray(sample_weight, float)
        groups = np.arange(len(values)) if groups is None else np.asarray(groups)
        sample = Sample(values, target.reshape(len(values), -1).astype(float), weights / weights.mean(), groups)
        if self.tuned:
            self._tune(sample)
        else:
            (self.predictor_,) = next(self._walk(sample, [np.ones(len(sample), bool)]))
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        outputs = self.predictor_.predict(validate_data(self, X, reset=False, dtype=[np.float32, np.float64]))
        return outputs[:, 0] if self.flat_ else outputs

    def _path(self, sample: Sample, whole: Sample) -> Iterator[Predictor]:
        """`whole` is what `sample` was drawn from, for settings that all folds must share."""
        raise NotImplementedError

    def _loss(self, target: Floats, outputs: Floats) -> Floats:
        """One number a row."""
        return ((target - outputs) ** 2).sum(1)

    def _walk(self, sample: Sample, training: Sequence[Mask]) -> Iterator[Sequence[Predictor]]:
        """At each step, a predictor for each set of training rows."""

        def path(mask: Mask) -> Iterator[Predictor]:
            rows = np.flatnonzero(mask)
            rows = rows[sample_rows(len(rows), self.max_rows or len(rows), self.random_state)]
            return self._path(sample if len(rows) == len(sample) else sample.rows(rows), sample)

        return zip(*map(path, training), strict=False)

    def _tune(self, sample: Sample) -> None:
        self.folds_ = sample.folds(self.random_state)
        parts = list(splits(self.folds_))
        if len(parts) < 2:
            raise ValueError("tuning needs at least two groups of rows")
        held_out = [sample.values[test] for _, test in parts]
        self.path_: list[Step] = []
        least = np.inf
        for *on_folds, on_all in self._walk(sample, [*(train for train, _ in parts), np.ones(len(sample), bool)]):
            out_of_fold = np.empty(sample.target.shape, np.float32)
            for (_, test), values, predictor in zip(parts, held_out, on_folds, strict=True):
                out_of_fold[test] = predictor.predict(values)
            loss = float(self._loss(sample.target, out_of_fold) @ sample.weights)
            if loss < least or not self.path_:
                least, self.best_step_, self.out_of_fold_ = loss, len(self.path_), out_of_fold
                self.predictor_, self.fold_predictors_ = on_all, on_folds
            self.path_.append(Step(on_all.used(sample.values.shape[1]), out_of_fold))
            if self.patience and len(self.path_) - self.best_step_ > self.patience:
                break


class Selector(SelectorMixin, Model):
    """A model whose unused attributes can be dropped: `transform` keeps the others."""

    tuned = True

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return self.predictor_.used(self.n_features_in_)
