"""The one evaluation loop: a procedure is fitted on each fold's training rows, and scored on the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from joblib import Parallel, cpu_count, delayed

from imgattr_dist.arrays import Mask
from imgattr_dist.learning.data.dataset import MIN_GROUPS, MIN_IMAGES, Dataset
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
    """What the loop needs of a procedure that has run on some rows, and chosen among candidates.

    Those in `classes_only` give no score, only its class.
    """

    transform: TargetTransform
    chosen: str
    classes_only: set[str]
    dropped: list[str]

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


class _Run(NamedTuple):
    tested: Tested
    chosen: str
    classes_only: set[str]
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
    yardstick = Yardstick(
        data, final.transform, precision_weights(final.transform.working(data.observed), data.weights)
    )
    results = [_results(data, own, yardstick) for own in runs]
    return CrossValidation(results, final, data, yardstick, [[run.tested for run in own] for own in runs])


def validate_again(
    validation: CrossValidation, fit: Callable[[Dataset], Fitted], options: TrainOptions, stage: str, *, earlier: bool
) -> HeldOut | None:
    """Another procedure, on the folds of the first repeat. With `earlier`, it learns from the earlier periods alone.

    None if that leaves a fold too little to learn from.
    """
    data, jobs = validation.data, []
    for train, test in splits(validation.held_out().fold):
        if earlier and data.latest is not None:
            train &= ~data.latest
            is_enough = train.sum() >= MIN_IMAGES and len(np.unique(data.groups[train])) >= MIN_GROUPS
            if not (is_enough and np.ptp(data.observed[train], axis=0).any()):
                return None
        jobs.append(delayed(_run_fold)(data, fit, train, test))
    return held_out_of(data, [run.tested for run in _side_by_side(jobs, options, stage)], validation.yardstick)


def _side_by_side(jobs: Sequence[Any], options: TrainOptions, stage: str) -> list[Any]:
    results = []
    options.progress(stage, 0, len(jobs))
    # Threads share the data, and the solvers release the interpreter's lock.
    for result in Parallel(min(cpu_count(), _MAX_PARALLEL_FOLDS), "threading", return_as="generator")(jobs):
        results.append(result)
        options.progress(stage, len(results), len(jobs))
    return results


def _run_fold(data: Dataset, fit: Callable[[Dataset], Fitted], train: Mask, test: Mask) -> _Run:
    fitted = fit(data.training_rows(train))
    tested = Tested(
        np.flatnonzero(test), fitted.transform, data.observed[train].mean(0), fitted.outputs(data.rows(test))
    )
    return _Run(tested, fitted.chosen, fitted.classes_only, fitted.used(data), fitted.dropped)


def _results(data: Dataset, runs: list[_Run], yardstick: Yardstick) -> list[FoldResult]:
    tested, metrics = [run.tested for run in runs], [dict[str, Metrics]() for _ in runs]
    whole = held_out_of(data, tested, yardstick)
    for name in runs[0].used:
        held = whole if name in runs[0].classes_only else held_out_of(data, tested, yardstick, name)
        for own, fold in zip(metrics, tested, strict=True):
            if name in runs[0].classes_only:
                own[name] = class_metrics(held.observed_class[fold.rows], fold.outputs.candidates[name].argmax(1))
            else:
                own[name] = held.metrics(data.target, fold.rows)
    return [FoldResult(run.chosen, own, run.used, run.dropped) for run, own in zip(runs, metrics, strict=True)]
