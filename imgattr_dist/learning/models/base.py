"""What every estimator shares: scikit-learn's interface, and tuning on inner folds that keep groups whole."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from imgattr_dist.arrays import Floats, Integers, Mask, codes_of, sample_groups, sample_rows, sums_by
from imgattr_dist.learning.models.predictors import Linear, Predictor
from imgattr_dist.learning.validation.folds import assign_folds, splits

INNER_FOLDS = 5
# Held-out rows enough to choose a step: in all or, where `max_rows` is set, for each row that is learned from.
_TUNING_ROWS, _TUNING_ROWS_A_TRAINING_ROW = 40_000, 4
_FLOATS = [np.float64, np.float32]


@dataclass(frozen=True)
class Sample:
    """Training rows. `target` has a column an output: one for a score, or the shares of classes."""

    values: Floats
    target: Floats
    weights: Floats
    groups: Integers
    fold_count: int = INNER_FOLDS

    def __len__(self) -> int:
        return len(self.values)

    def rows(self, chosen: Mask | Integers) -> "Sample":
        return Sample(
            self.values[chosen], self.target[chosen], self.weights[chosen], self.groups[chosen], self.fold_count
        )

    def columns(self, chosen: Integers) -> "Sample":
        return replace(self, values=self.values[:, chosen])

    def folds(self, seed: int) -> Integers:
        return assign_folds(self.target, self.groups, self.fold_count, seed)

    def by_group(self, losses: Floats) -> Floats:
        """The weighted sum of the rows' losses in each group."""
        return sums_by(codes_of(self.groups), self.weights * losses)

    def squared_errors(self, outputs: Floats) -> Floats:
        """Weighted, and summed over each group."""
        return self.by_group(((self.target - outputs) ** 2).sum(1))

    def constant(self) -> Predictor:
        """The best that can be said without attributes."""
        return Linear(np.zeros((self.values.shape[1], self.target.shape[1])), np.average(self.target, 0, self.weights))


@dataclass(frozen=True)
class Step:
    """One setting along a model's path: the attributes used on all rows, and the inner folds' predictions."""

    used: Mask
    out_of_fold: Floats


@dataclass_transform(eq_default=False, field_specifiers=(field,))
@dataclass(eq=False, repr=False)
class Estimator(BaseEstimator):
    """A subclass lists its settings as fields, and writes `_path`, which gives a predictor for each step in turn.

    A `tuned` one walks that path on each inner fold and on all rows, and keeps the step whose held-out loss is
    least. It then has `path_`, `best_step_`, `folds_`, `out_of_fold_` and `fold_predictors_`. The steps
    were judged on the `tuning_rows_`, which `out_of_fold_` is of. All estimators have `predictor_`.
    """

    random_state: int = field(default=0, kw_only=True)

    tuned: ClassVar[bool] = False
    # Stop once the loss has not improved for this many steps.
    patience: ClassVar[int | None] = None
    # For methods that cannot scale: fit on a random sample of this many rows.
    max_rows: ClassVar[int | None] = None
    # Whether, for a target in shares, the outputs are shares as they stand. Others are calibrated into shares.
    gives_shares: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        dataclass(eq=False, repr=False)(cls)
        super().__init_subclass__()

    def fit_sample(self, sample: Sample) -> Self:
        """Fit to rows that are known to be sound. `fit` checks its input, then comes here."""
        self.n_features_in_ = sample.values.shape[1]
        sample = replace(sample, weights=sample.weights / sample.weights.mean())
        if self.tuned:
            self._tune(sample)
        else:
            (self.predictor_,) = next(self._walk(sample, [np.ones(len(sample), bool)]))
        return self

    def _outputs(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "predictor_")
        return self.predictor_.predict(validate_data(self, X, reset=False, dtype=_FLOATS))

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
            raise ValueError("tuning needs at least two groups of rows, and there is one sample or one group")
        most = _TUNING_ROWS_A_TRAINING_ROW * self.max_rows if self.max_rows else _TUNING_ROWS
        rows = sample_groups(codes_of(sample.groups), most, self.random_state)
        self.tuning_rows_ = rows
        held_out = _HeldOutRows(sample, self.folds_, rows)
        target, weights = sample.target[rows], sample.weights[rows]
        training = [train for train, _ in parts] + [np.ones(len(sample), bool)]
        self.path_: list[Step] = []
        least = np.inf
        for *on_folds, on_all in self._walk(sample, training):
            out_of_fold = held_out.predicted(on_folds)
            loss = float(self._loss(target, out_of_fold) @ weights)
            if loss < least or not self.path_:
                least = loss
                self.best_step_ = len(self.path_)
                self.out_of_fold_ = out_of_fold
                self.predictor_, self.fold_predictors_ = on_all, on_folds
            self.path_.append(Step(on_all.used(sample.values.shape[1]), out_of_fold))
            if self.patience and len(self.path_) - self.best_step_ > self.patience:
                break

    def out_of_fold(self, sample: Sample) -> Floats:
        """For every row of the sample that it was tuned on."""
        if len(self.tuning_rows_) == len(sample):
            return self.out_of_fold_
        outputs = np.empty(sample.target.shape, np.float32)
        for (_, test), predictor in zip(splits(self.folds_), self.fold_predictors_, strict=True):
            outputs[test] = predictor.predict(sample.values[test])
        return outputs


class _HeldOutRows:
    """Some rows of a sample, laid out by the fold that holds them out."""

    def __init__(self, sample: Sample, folds: Integers, rows: Integers) -> None:
        self._places = [np.flatnonzero(folds[rows] == fold) for fold in range(folds.max() + 1)]
        self._values = [sample.values[rows[places]] for places in self._places]
        self._shape = (len(rows), sample.target.shape[1])

    def predicted(self, by_fold: Sequence[Predictor]) -> Floats:
        outputs = np.empty(self._shape, np.float32)
        for places, values, predictor in zip(self._places, self._values, by_fold, strict=True):
            if len(places):
                outputs[places] = predictor.predict(values)
        return outputs


class Regressor(RegressorMixin, Estimator):
    """`cv` gives the inner folds, where there are any: their number, or a scikit-learn splitter or its splits.

    A splitter must hold out each row once. Rows are then sorted and merged, and `out_of_fold_` follows that order.
    """

    cv: Any = field(default=INNER_FOLDS, kw_only=True)

    multi_output: ClassVar[bool] = True

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: Any = None, groups: Any = None) -> Self:
        """`y` is a score for each row, or several. Rows that share a value in `groups` stay in one inner fold."""
        values, target = validate_data(self, X, y, multi_output=self.multi_output, y_numeric=True, dtype=_FLOATS)
        weights = np.ones(len(values)) if sample_weight is None else check_array(sample_weight, ensure_2d=False)
        if weights.shape != (len(values),) or weights.min() < 0 or not weights.any():
            raise ValueError("sample_weight needs one weight for each row, with none negative and not all zero")
        self.flat_ = target.ndim == 1
        target = self._checked(target.reshape(len(values), -1).astype(float))
        if isinstance(self.cv, int | np.integer) and self.cv > 1:
            groups = np.arange(len(values)) if groups is None else codes_of(groups)
            return self.fit_sample(Sample(values, target, weights, groups, int(self.cv)))
        tests = [test for _, test in check_cv(self.cv).split(values, y, groups)]
        return self.fit_sample(_on_given_folds(values, target, weights, tests))

    def predict(self, X: ArrayLike) -> Floats:
        outputs = self._outputs(X)
        return outputs[:, 0] if self.flat_ else outputs

    def _checked(self, target: Floats) -> Floats:
        return target

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.multi_output
        return tags


def _on_given_folds(values: Floats, target: Floats, weights: Floats, tests: list[Integers]) -> Sample:
    """Each fold becomes a group. Copies of a row within one merge, so that two copies and a weight of 2 fit alike."""
    if sorted(np.concatenate(tests)) != list(range(len(values))):
        raise ValueError("cv must hold out every row exactly once")
    folds = np.empty(len(values), int)
    for fold, test in enumerate(tests):
        folds[test] = fold
    rows = np.flatnonzero(weights)
    whole_rows = np.column_stack([folds, values, target])[rows]
    _, first, copy_of = np.unique(whole_rows, return_index=True, return_inverse=True, axis=0)
    kept = rows[first]
    return Sample(values[kept], target[kept], sums_by(copy_of, weights[rows]), folds[kept], len(tests))


class Selector(SelectorMixin, Regressor):
    """A regressor whose unused attributes can be dropped: `transform` keeps the others."""

    tuned = True

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self, "predictor_")
        return self.predictor_.used(self.n_features_in_)


class Classifier(ClassifierMixin, Estimator):
    """Its `_path` sees a target with a column of 0 or 1 for each class."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """`y` is the class of each row: numbers or names."""
        values, labels = validate_data(self, X, y, dtype=_FLOATS)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        target = np.eye(len(self.classes_))[codes]
        return self.fit_sample(Sample(values, target, np.ones(len(values)), np.arange(len(values))))

    def predict(self, X: ArrayLike) -> np.ndarray:
        best = self._outputs(X).argmax(1)
        return self.classes_[best]


class ProbabilisticClassifier(Classifier):
    """A classifier whose predictor gives probabilities, and not margins."""

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probability of each of `classes_`."""
        return self._outputs(X)
