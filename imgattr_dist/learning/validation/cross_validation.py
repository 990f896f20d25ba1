"""The one evaluation loop: a procedure is fitted on each fold's training rows, and scored on the rest."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from joblib import Parallel, cpu_count, delayed

from imgattr_dist.arrays import Floats, Integers, Mask
from imgattr_dist.learning.data.controls import Baseline
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.data.target_scale import TargetTransform
from imgattr_dist.learning.data.weights import precision_weights
from imgattr_dist.learning.validation.folds import assign_folds, splits
from imgattr_dist.learning.validation.metrics import Metrics, all_metrics, class_metrics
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

    def outputs(self, data: Dataset, names: Iterable[str]) -> dict[str, Floats]:
        """The named candidates' predictions, on the working scale."""

    def used(self, data: Dataset) -> dict[str, Mask]:
        """Each candidate's attributes."""


Final = TypeVar("Final", bound=Fitted)


class HeldOut(NamedTuple):
    """Predictions for rows that the procedure never saw.

    `predicted` is in the target's own units, and `mean` is the training rows' mean. Errors are squared, and on the
    working scale: of that mean, of category and controls alone, and of those with the images.
    """

    fold: Integers
    predicted: Floats
    mean: Floats
    observed_class: Integers
    predicted_class: Integers
    error_of_mean: Floats
    error_without_images: Floats
    error_with_images: Floats


@dataclass(frozen=True)
class FoldResult:
    """`predicted`, `metrics` and `used` (which attributes) are by candidate. `dropped` images were set aside."""

    rows: Integers
    held_out: HeldOut
    chosen: str
    predicted: dict[str, tuple[Floats, Integers]]
    metrics: dict[str, Metrics]
    used: dict[str, Mask]
    dropped: list[str]


@dataclass(frozen=True)
class CrossValidation(Generic[Final]):
    """`folds` holds a list for each repeat; `final` is the procedure fitted on all rows."""

    folds: list[list[FoldResult]]
    final: Final

    def held_out(self, repeat: int = 0, candidate: str | None = None) -> HeldOut:
        """One repeat's predictions, in the dataset's order. The errors stay those of the chosen candidates."""
        parts = []
        for fold in self.folds[repeat]:
            values, classes = fold.predicted[candidate or fold.chosen]
            parts.append(fold.held_out._replace(predicted=values, predicted_class=classes))
        order = np.argsort(np.concatenate([fold.rows for fold in self.folds[repeat]]))
        return HeldOut(*(np.concatenate(column)[order] for column in zip(*parts, strict=True)))

    @property
    def every_fold(self) -> list[FoldResult]:
        return list(chain.from_iterable(self.folds))


def cross_validate(data: Dataset, fit: Callable[[Dataset], Final], options: TrainOptions) -> CrossValidation[Final]:
    """Run `fit` on all rows, and on the training rows of every fold of every repeat."""
    jobs = [delayed(fit)(data)]
    for repeat in range(options.repeats):
        folds = assign_folds(data.observed, data.groups, options.folds, options.seed + repeat)
        jobs += [delayed(_run_fold)(data, fit, fold, test) for fold, (_, test) in enumerate(splits(folds))]
    results = []
    options.progress("training", 0, len(jobs))
    # Threads share the data, and the solvers release the interpreter's lock.
    for result in Parallel(min(cpu_count(), _MAX_PARALLEL_FOLDS), "threading", return_as="generator")(jobs):
        results.append(result)
        options.progress("training", len(results), len(jobs))
    final, *rest = results
    return CrossValidation([rest[start : start + options.folds] for start in range(0, len(rest), options.folds)], final)


def _run_fold(data: Dataset, fit: Callable[[Dataset], Fitted], fold: int, is_held_out: Mask) -> FoldResult:
    training, test = data.rows(~is_held_out), data.rows(is_held_out)
    fitted = fit(training)
    transform, used = fitted.transform, fitted.used(data)
    classes, metrics, by_candidate = transform.class_of(test.observed), {}, {}
    outputs = fitted.outputs(test, used)
    for name, output in outputs.items():
        if name in fitted.classes_only:
            metrics[name] = class_metrics(classes, output.argmax(1))
        else:
            predicted = transform.own_units(output)
            by_candidate[name] = predicted, transform.class_of(predicted)
            metrics[name] = all_metrics(data.target, test.observed, predicted, classes, by_candidate[name][1])
    predicted, called = by_candidate[fitted.chosen]
    mean = np.broadcast_to(training.observed.mean(0), predicted.shape)
    errors = _errors(fitted, training, test, outputs[fitted.chosen])
    held_out = HeldOut(np.full(len(test), fold), predicted, mean, classes, called, *errors)
    return FoldResult(np.flatnonzero(is_held_out), held_out, fitted.chosen, by_candidate, metrics, used, fitted.dropped)


def _errors(fitted: Fitted, training: Dataset, test: Dataset, outputs: Floats) -> list[Floats]:
    known, truth = fitted.transform.working(training.observed), fitted.transform.working(test.observed)
    weights = precision_weights(known, training.weights)
    baseline = Baseline(training.categories, training.controls, weights)
    unexplained = known - fitted.outputs(training, [fitted.chosen])[fitted.chosen]
    guesses = (
        np.average(known, 0, weights),
        baseline.predict(known, test.categories, test.controls),
        baseline.predict(unexplained, test.categories, test.controls) + outputs,
    )
    return [((truth - guess) ** 2).sum(1) for guess in guesses]
