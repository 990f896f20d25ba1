"""The verdict: do the images say anything of the target, beyond what category and the controls do?"""

from dataclasses import dataclass

import numpy as np

from imgattr_dist.arrays import Floats, codes_of
from imgattr_dist.learning.data.controls import Baseline
from imgattr_dist.learning.data.dataset import Dataset, follows_category
from imgattr_dist.learning.fitting.choice import ModelChoice
from imgattr_dist.learning.validation.cross_validation import HeldOut
from imgattr_dist.learning.validation.metrics import pearson
from imgattr_dist.learning.validation.slopes import group_robust_slopes

# Folds share training rows, which can double the variance of this statistic. A one-sided 1% test then errs 5% of
# the time.
LEVEL = 0.01


@dataclass(frozen=True)
class Verdict:
    """`category_is_target` marks labels that only restate the folders, so that category could not be set aside.

    `p` tests the held-out predictions. A driver has passed a test of its own, which sees what a few images share long
    before folds do, so it is a signal too.
    """

    p: float
    partial_correlation: float
    category_is_target: bool
    has_drivers: bool

    @property
    def model_predicts(self) -> bool:
        return self.p < LEVEL

    @property
    def is_signal(self) -> bool:
        return self.model_predicts or self.has_drivers

    def __str__(self) -> str:
        return "signal" if self.is_signal else "no evidence"


def judge(data: Dataset, held: HeldOut, final: ModelChoice, weights: Floats) -> Verdict:
    """Regress the target on the held-out predictions, with category, controls and fold held equal."""
    working, predicted = final.transform.working(data.observed), final.transform.working(held.predicted)
    category_is_target = follows_category(data.observed, data.categories)
    categories = np.zeros(len(data)) if category_is_target else data.categories
    # Each fold has its own model, whose level says nothing about images.
    baseline = Baseline(categories, np.column_stack([data.controls, np.eye(held.fold.max() + 1)[held.fold]]), weights)
    outputs = working.shape[1]
    truth, guess = (baseline.residuals(array / (array.std() or 1)).ravel() for array in (working, predicted))
    row_weights, groups = np.repeat(weights, outputs), np.repeat(codes_of(data.groups), outputs)
    slopes = group_robust_slopes(guess[:, None], truth, row_weights, groups, baseline.parameters * outputs)
    p = float(slopes.p[0] / 2 if slopes.slope[0] > 0 else 1 - slopes.p[0] / 2)
    correlation = pearson(truth, guess, row_weights) if np.isfinite(slopes.error[0]) else 0.0
    return Verdict(p, correlation, category_is_target, has_drivers=bool(final.effects))
