"""Predictions for rows that the procedure never saw, gathered from the folds."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from imgattr_dist.arrays import Floats, Integers, Mask
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.data.target_scale import TargetTransform
from imgattr_dist.learning.data.targets import Target
from imgattr_dist.learning.validation.metrics import Metrics, all_metrics, as_shares
from imgattr_dist.learning.validation.yardstick import Yardstick

# What can stand in place of a candidate's name.
SINGLE, BY_CATEGORY, WITHOUT_IMAGES, WITH_IMAGES = "single", "by_category", "without_images", "with_images"


class Outputs(NamedTuple):
    """A procedure's predictions, on the working scale. Where images share a label, each has that of its bag.

    `whole` is the answer to the question asked, `single` is for one image alone, and `within` for choosing in a set.
    `by_images` is the whole less its category's level. `by_category` is from category alone, `without_images` from that
    and the controls, and `with_images` from all of them together. `average` is one row, from none of them.
    `called` has the classes that the classifiers give, or -1 for rows that they were spared.
    """

    candidates: dict[str, Floats]
    called: dict[str, Integers]
    whole: Floats
    single: Floats
    within: Floats
    by_images: Floats
    by_category: Floats
    without_images: Floats
    with_images: Floats
    average: Floats

    @classmethod
    def plain(cls, outputs: Floats, average: Floats) -> "Outputs":
        """Of a procedure that has one answer for every purpose."""
        purposes = ("whole", "single", "within", "by_images", "by_category", "without_images", "with_images")
        return cls(candidates={}, called={}, average=average, **dict.fromkeys(purposes, outputs))


class Tested(NamedTuple):
    """The held-out `rows` of one fold. `mean` is that of its training rows' labels."""

    rows: Integers
    transform: TargetTransform
    mean: Floats
    outputs: Outputs


class HeldOut(NamedTuple):
    """In the dataset's order, and in the target's own units but for `by_images`. See `Outputs`.

    The figures are of the `counted` rows, and of both sides as the `Yardstick` levels them. Errors are squared, and on
    the working scale: of the training rows' mean, of category and controls alone, and of those with the images.
    """

    fold: Integers
    predicted: Floats
    within: Floats
    by_images: Floats
    mean: Floats
    counted: Mask
    levelled_observed: Floats
    levelled_predicted: Floats
    observed_class: Integers
    predicted_class: Integers
    errors: Floats

    def counted_among(self, rows: Integers) -> Integers:
        """All of them, if none counts."""
        return rows[self.counted[rows]] if self.counted[rows].any() else rows

    def metrics(self, target: Target, rows: Integers) -> Metrics:
        rows = self.counted_among(rows)
        observed, predicted = self.levelled_observed[rows], self.levelled_predicted[rows]
        return all_metrics(target, observed, predicted, self.observed_class[rows], self.predicted_class[rows])


def held_out_of(data: Dataset, folds: Sequence[Tested], yardstick: Yardstick, candidate: str | None = None) -> HeldOut:
    """Of the whole procedure, or else of a `candidate` or another of the outputs."""
    order = np.argsort(np.concatenate([fold.rows for fold in folds]))

    def gathered(of_fold: Callable[[Tested], np.ndarray]) -> np.ndarray:
        return np.concatenate([of_fold(fold) for fold in folds])[order]

    def asked(fold: Tested) -> Floats:
        outputs = (fold.outputs._asdict() | fold.outputs.candidates)[candidate or "whole"]
        if candidate in (BY_CATEGORY, WITHOUT_IMAGES, WITH_IMAGES) and data.target.in_shares:
            outputs = as_shares(outputs)
        return fold.transform.own_units(outputs)

    def classes(levelled: Floats) -> Integers:
        return gathered(lambda fold: fold.transform.class_of(levelled[fold.rows]))

    def errors(fold: Tested) -> Floats:
        truth = fold.transform.working(data.observed[fold.rows])
        guesses = (fold.outputs.average, fold.outputs.without_images, fold.outputs.with_images)
        return np.column_stack([((truth - guess) ** 2).sum(1) for guess in guesses])

    predicted = gathered(asked)
    levelled = yardstick.levelled(predicted)
    return HeldOut(
        fold=np.repeat(np.arange(len(folds)), [len(fold.rows) for fold in folds])[order],
        predicted=predicted,
        within=predicted if candidate else gathered(lambda fold: fold.transform.own_units(fold.outputs.within)),
        by_images=gathered(lambda fold: fold.outputs.by_images),
        mean=gathered(lambda fold: np.tile(fold.mean, (len(fold.rows), 1))),
        counted=yardstick.counted,
        levelled_observed=yardstick.observed,
        levelled_predicted=levelled,
        observed_class=classes(yardstick.observed),
        predicted_class=classes(levelled),
        errors=gathered(errors),
    )
