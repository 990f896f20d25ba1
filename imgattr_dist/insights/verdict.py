"""The verdict: do the images say anything of the target, beyond what category and the controls do?"""

from dataclasses import dataclass

import numpy as np

from imgattr_dist.arrays import Floats, codes_of
from imgattr_dist.learning.data.controls import Baseline, Controls
from imgattr_dist.learning.data.dataset import Dataset, follows_category
from imgattr_dist.learning.validation.held_out import HeldOut
from imgattr_dist.learning.validation.metrics import pearson
from imgattr_dist.learning.validation.slopes import group_robust_slopes

# Folds share training rows, which can double the variance of this statistic. A one-sided 1% test then errs 5% of
# the time.
LEVEL = 0.01


@dataclass(frozen=True)
class Verdict:
    """`category_is_target` marks labels that only restate the folders, so that category could not be set aside.

    `p` tests the held-out predictions. A driver has passed a test of its own, which sees what a few images share long
    before folds do, so it is a signal too. Where there are sets, `p_within` tests the choice within them alone.
    """

    p: float
    p_within: float | None
    partial_correlation: float
    category_is_target: bool
    has_drivers: bool

    @property
    def model_predicts(self) -> bool:
        return self.p < LEVEL

    @property
    def picks_by_chance(self) -> bool:
        """Whether there are sets, and no evidence that the model can choose within one."""
        return self.p_within is not None and self.p_within >= LEVEL

    @property
    def is_signal(self) -> bool:
        return self.model_predicts or self.has_drivers

    def __str__(self) -> str:
        return "signal" if self.is_signal else "no evidence"


def judge(data: Dataset, held: HeldOut, working: Floats, weights: Floats, *, has_drivers: bool) -> Verdict:
    """Regress the `working` target on the held-out predictions, with category, controls and fold held equal."""
    category_is_target = follows_category(data.observed, data.category_codes)
    controls = controls_for(data, held, category_is_target=category_is_target)
    p, correlation = _test(working, held.by_images, controls, weights, data)
    if data.sets is None or data.question.is_within:
        return Verdict(p, None if data.sets is None else p, correlation, category_is_target, has_drivers)
    p_within, _ = _test(working, held.within, controls.with_factor(data.sets), weights, data)
    # Either of two tests may pass, so each is held to half the level.
    return Verdict(min(1, 2 * p, 2 * p_within), p_within, correlation, category_is_target, has_drivers)


def controls_for(data: Dataset, held: HeldOut, *, category_is_target: bool) -> Controls:
    """What the images get no credit for. The fold is among it, as the level of its model says nothing about images."""
    controls = data.compared if category_is_target else data.held_equal
    return controls.with_factor(held.fold)


def _test(
    working: Floats, predicted: Floats, controls: Controls, weights: Floats, data: Dataset
) -> tuple[float, float]:
    """The one-sided p, and the partial correlation."""
    baseline = Baseline(controls, weights)
    outputs = working.shape[1]
    groups = codes_of(data.groups)
    truth, guess = (baseline.residuals(array / (array.std() or 1)).ravel() for array in (working, predicted))
    row_weights = np.repeat(weights, outputs)
    absorbed = baseline.parameters * outputs
    slopes = group_robust_slopes(
        guess[:, None], truth, row_weights, np.repeat(groups, outputs), absorbed, baseline.inflation(groups)
    )
    p = float(slopes.p[0] / 2 if slopes.slope[0] > 0 else 1 - slopes.p[0] / 2)
    return p, pearson(truth, guess, row_weights) if np.isfinite(slopes.error[0]) else 0.0
