"""The one evaluation loop: the procedure runs on each fold's training rows and is scored on the rest."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from joblib import Parallel, cpu_count, delayed

from imgattr_dist.errors import InputError
from imgattr_dist.learning.arrays import Floats, Integers, Mask
from imgattr_dist.learning.data.controls import Baseline
from imgattr_dist.learning.data.dataset import MIN_GROUPS, Dataset
from imgattr_dist.learning.fitting.candidates import Fit, Protocol, fit_procedure
from imgattr_dist.learning.fitting.scaling import precision_weights
from imgattr_dist.learning.validation.folds import assign_folds, splits
from imgattr_dist.learning.validation.metrics import all_measures, class_measures
from imgattr_dist.progress import Progress
from imgattr_dist.sheets.numbers import LARGEST_NUMBER

MIN_IMAGES = 30
MIN_CLASS_IMAGES = 5
# Each fold in progress holds a few copies of the attribute matrix.
_MAX_PARALLEL_FOLDS = 6


@dataclass(frozen=True)
class Held:
    """Predictions for rows that the procedure never saw.

    `predicted` is in the target's own units, and `mean` is the training rows' mean. The `errors` are squared and on
    the working scale, (rows, 3): of that mean, of category and controls alone, and of those with the images.
    """

    fold: Integers
    predicted: Floats
    mean: Floats
    observed_class: Integers
    predicted_class: Integers
    errors: Floats


@dataclass(frozen=True)
class FoldResult:
    """`measures` and `used` (which attributes) are by candidate."""

    rows: Integers
    held: Held
    chosen: str
    measures: dict[str, dict[str, float]]
    used: dict[str, Mask]
    dropped: list[str]


@dataclass(frozen=True)
class Evaluation:
    """`folds` holds a list for each repeat; `final` is the procedure on all rows."""

    folds: list[list[FoldResult]]
    final: Fit

    def held(self, repeat: int = 0) -> Held:
        """One repeat's predictions, in the dataset's order."""
        results = self.folds[repeat]
        order = np.argsort(np.concatenate([result.rows for result in results]))
        return Held(
            *(np.concatenate(parts)[order] for parts in zip(*(vars(r.held).values() for r in results), strict=True))
        )

    @property
    def every_fold(self) -> list[FoldResult]:
        return [result for results in self.folds for result in results]


def check_learnable(data: Dataset, protocol: Protocol, context: str = "") -> None:
    groups = len(np.unique(data.groups))
    if len(data) < MIN_IMAGES:
        raise InputError(f"too few rows: {len(data)} labelled images can be used, and {MIN_IMAGES} are needed{context}")
    if data.kind == "classes":
        counts = Counter(np.array(data.outcomes)[data.observed.argmax(1)].tolist())
        if len(counts) < 2:
            raise InputError(f"the target has only one class, {next(iter(counts))!r}: there is nothing to tell apart")
        if (rarest := counts.most_common()[-1])[1] < MIN_CLASS_IMAGES:
            problem = f"class {rarest[0]!r} has {rarest[1]} of the {MIN_CLASS_IMAGES} images that a class needs"
            raise InputError(f"{problem}: correct it, merge it with another, or leave it out")
    elif np.allclose(data.observed, data.observed[0], rtol=1e-12, atol=0):
        raise InputError("the target is constant: every image has the same value, so there is nothing to learn")
    elif np.ptp(data.observed, axis=0).max() < 1 / LARGEST_NUMBER:
        raise InputError(f"the target's values differ by less than {1 / LARGEST_NUMBER:g}: give them in a smaller unit")
    elif data.kind == "score" and protocol.classes > min(len(np.unique(data.observed)), len(data) / MIN_CLASS_IMAGES):
        raise InputError(f"the target has too few different values or images for --classes {protocol.classes}")
    if protocol.drop_outliers and data.kind != "score":
        raise InputError("--drop-outliers needs a numeric target")
    if groups < max(MIN_GROUPS, protocol.folds):
        problem = f"too few groups: --group and near-duplicates leave {groups}"
        raise InputError(f"{problem}, and {protocol.folds} folds need {max(MIN_GROUPS, protocol.folds)}")


def evaluate(data: Dataset, protocol: Protocol, progress: Progress) -> Evaluation:
    jobs: list[Callable[[], Fit | FoldResult]] = [partial(fit_procedure, data, protocol)]
    for repeat in range(protocol.repeats):
        folds = assign_folds(data.observed, data.groups, protocol.folds, protocol.seed + repeat)
        jobs += [partial(_run_fold, data, protocol, fold, test) for fold, (_, test) in enumerate(splits(folds))]
    results = []
    progress("training", 0, len(jobs))
    # Threads share the data, and the solvers release the interpreter's lock.
    parallel = Parallel(min(cpu_count(), _MAX_PARALLEL_FOLDS), "threading", return_as="generator")
    for result in parallel(delayed(job)() for job in jobs):
        results.append(result)
        progress("training", len(results), len(jobs))
    final, *rest = results
    return Evaluation([rest[start : start + protocol.folds] for start in range(0, len(rest), protocol.folds)], final)


def _run_fold(data: Dataset, protocol: Protocol, fold: int, test: Mask) -> FoldResult:
    training, held_out = data.rows(~test), data.rows(test)
    fit = fit_procedure(training, protocol)
    outcome, values = fit.outcome, fit.scaler.transform(held_out.values)
    classes = outcome.class_of(held_out.observed)
    measures, outputs = {}, {name: entry.predictor.predict(values) for name, entry in fit.entries.items()}
    for name, entry in fit.entries.items():
        if entry.classes_only:
            measures[name] = class_measures(classes, outputs[name].argmax(1))
        else:
            predicted = outcome.own_units(outputs[name])
            measures[name] = all_measures(data.kind, held_out.observed, predicted, classes, outcome.class_of(predicted))
    predicted = outcome.own_units(outputs[fit.chosen])
    mean = np.broadcast_to(training.observed.mean(0), predicted.shape)
    errors = _errors(fit, training, held_out, outputs[fit.chosen])
    held = Held(np.full(len(held_out), fold), predicted, mean, classes, outcome.class_of(predicted), errors)
    used = {name: entry.predictor.used(len(data.attributes)) for name, entry in fit.entries.items()}
    return FoldResult(np.flatnonzero(test), held, fit.chosen, measures, used, fit.dropped)


def _errors(fit: Fit, training: Dataset, held_out: Dataset, outputs: Floats) -> Floats:
    known, truth = fit.outcome.working(training.observed), fit.outcome.working(held_out.observed)
    weights = precision_weights(known, training.exposure)
    baseline = Baseline(training.categories, training.controls, weights)
    unexplained = known - fit.entries[fit.chosen].predictor.predict(fit.scaler.transform(training.values))
    guesses = (
        np.average(known, 0, weights),
        baseline.predict(known, held_out.categories, held_out.controls),
        baseline.predict(unexplained, held_out.categories, held_out.controls) + outputs,
    )
    return np.column_stack([((truth - guess) ** 2).sum(1) for guess in guesses])
