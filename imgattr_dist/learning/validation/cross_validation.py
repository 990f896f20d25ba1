"""The one evaluation loop: a procedure is fitted on each fold's training rows, and scored on the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from joblib import Parallel, cpu_count, delayed

from imgattr_dist.arrays import Mask, codes_of
from imgattr_dist.learning.data.dataset import MIN_GROUPS, MIN_IMAGES, Dataset
from imgattr_dist.learning.data.sets import differing
from imgattr_dist.learning.data.target_scale import TargetTransform
from imgattr_dist.learning.data.weights import precision_weights
from imgattr_dist.learning.validation.folds import assign_folds, splits
from imgattr_dist.learning.validation.held_out import HeldOut, Outputs, Tested, held_out_of
from imgattr_dist.learning.validation.metrics import Metrics, class_metrics
from imgattr_dist.learning.validation.yardstick import Yardstick
from imgattr_dist.options import TrainOptions

# Each fold in progress holds a few copies of the attribute matrix.
_MAX_PARALLEL_FOLDS = 6


class Fitted(Protocol):
    """What the loop needs of a procedure that has run on some rows, and chosen among candidates."""

    @property
    def transform(self) -> TargetTransform: ...

    @property
    def chosen(self) -> str: ...

    @property
    def dropped(self) -> list[str]: ...

    def outputs(self, data: Dataset) -> Outputs: ...

    def used(self, data: Dataset) -> dict[str, Mask]:
        """Each candidate's attributes."""


Final = TypeVar("Final", bound=Fitted)


@dataclass(frozen=True)
class FoldResult:
    """`metrics` and `used` (which attributes) are by candidate. `dropped` images were set aside."""

    chosen: str
    metrics: dict[str, Metrics]
    used: dict[str, Mask]
    dropped: list[str]


class _FoldRun(NamedTuple):
    tested: Tested
    chosen: str
    used: dict[str, Mask]
    dropped: list[str]


@dataclass(frozen=True)
class CrossValidation(Generic[Final]):
    """`folds` and `tested` hold a list for each repeat; `final` is the procedure fitted on all rows."""

    folds: list[list[FoldResult]]
    final: Final
    data: Dataset
    yardstick: Yardstick
    tested: list[list[Tested]]

    def held_out(self, repeat: int = 0, candidate: str | None = None) -> HeldOut:
        """One repeat's predictions by the whole procedure, or by one of its candidates."""
        return held_out_of(self.data, self.tested[repeat], self.yardstick, candidate)

    @property
    def every_fold(self) -> list[FoldResult]:
        return list(chain.from_iterable(self.folds))


def cross_validate(data: Dataset, fit: Callable[[Dataset], Final], options: TrainOptions) -> CrossValidation[Final]:
    """Run `fit` on all rows, and on the training rows of every fold of every repeat."""
    jobs = [delayed(fit)(data)]
    for repeat in range(options.repeats):
        folds = assign_folds(data.observed, data.groups, options.folds, options.seed + repeat)
        jobs += [delayed(_run_fold)(data, fit, train, test) for train, test in splits(folds)]
    final, *rest = _side_by_side(jobs, options, "training")
    runs = [rest[start : start + options.folds] for start in range(0, len(rest), options.folds)]
    weights = precision_weights(final.transform.working(data.observed), data.weights)
    yardstick = Yardstick(data, final.transform, weights)
    results = [_results(data, own, yardstick) for own in runs]
    return CrossValidation(results, final, data, yardstick, [[run.tested for run in own] for own in runs])


def validate_again(
    validation: CrossValidation, fit: Callable[[Dataset], Fitted], options: TrainOptions, stage: str, *, earlier: bool
) -> HeldOut | None:
    """Another procedure, on the folds of the first repeat. With `earlier`, it learns from the earlier periods alone.

    None if that leaves a fold too little to learn from.
    """
    data = validation.data
    jobs = []
    for train, test in splits(validation.held_out().fold):
        if earlier and data.latest is not None:
            train &= ~data.latest
            if not _can_teach(data, train):
                return None
        jobs.append(delayed(_run_fold)(data, fit, train, test))
    return held_out_of(data, [run.tested for run in _side_by_side(jobs, options, stage)], validation.yardstick)


def _can_teach(data: Dataset, rows: Mask) -> bool:
    if rows.sum() < MIN_IMAGES or len(np.unique(data.groups[rows])) < MIN_GROUPS:
        return False
    sets = codes_of(data.sets[rows]) if data.sets is not None and data.question.is_within else np.zeros(rows.sum(), int)
    return bool(differing(data.observed[rows], sets, np.arange(len(sets))).any())


def _side_by_side(jobs: Sequence[Any], options: TrainOptions, stage: str) -> list[Any]:
    results = []
    options.progress(stage, 0, len(jobs))
    # Threads share the data, and the solvers release the interpreter's lock.
    for result in Parallel(min(cpu_count(), _MAX_PARALLEL_FOLDS), "threading", return_as="generator")(jobs):
        results.append(result)
        options.progress(stage, len(results), len(jobs))
    return results


def _run_fold(data: Dataset, fit: Callable[[Dataset], Fitted], train: Mask, test: Mask) -> _FoldRun:
    fitted = fit(data.training_rows(train))
    outputs = fitted.outputs(data.rows(test))
    tested = Tested(np.flatnonzero(test), fitted.transform, data.observed[train].mean(0), outputs)
    return _FoldRun(tested, fitted.chosen, fitted.used(data), fitted.dropped)


def _results(data: Dataset, runs: list[_FoldRun], yardstick: Yardstick) -> list[FoldResult]:
    tested = [run.tested for run in runs]
    metrics: list[dict[str, Metrics]] = [{} for _ in runs]
    whole = held_out_of(data, tested, yardstick)
    for name in tested[0].outputs.candidates:
        held = held_out_of(data, tested, yardstick, name)
        for own, fold in zip(metrics, tested, strict=True):
            own[name] = held.metrics(data.target, fold.rows)
    for own, fold in zip(metrics, tested, strict=True):
        for name, called in fold.outputs.called.items():
            counted = (called >= 0) & np.isin(fold.rows, whole.counted_among(fold.rows[called >= 0]))
            own[name] = class_metrics(whole.observed_class[fold.rows[counted]], called[counted])
    return [FoldResult(run.chosen, own, run.used, run.dropped) for run, own in zip(runs, metrics, strict=True)]
