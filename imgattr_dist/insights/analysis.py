"""Everything that `train` learns from a dataset."""

import warnings
from dataclasses import dataclass

from sklearn.exceptions import ConvergenceWarning

from imgattr_dist.arrays import Floats
from imgattr_dist.insights.drivers import Driver, drivers_of
from imgattr_dist.insights.findings import Finding, Slope, findings_of, slopes_of
from imgattr_dist.insights.verdict import Verdict, judge
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.data.weights import precision_weights
from imgattr_dist.learning.fitting.choice import ModelChoice, choose_model
from imgattr_dist.learning.fitting.line_up import line_up_for
from imgattr_dist.learning.validation.cross_validation import CrossValidation, HeldOut, cross_validate
from imgattr_dist.options import TrainOptions
from imgattr_dist.threads import one_thread


@dataclass(frozen=True)
class Analysis:
    """`held_out` is from the first repeat, and `sample_weights` say how much each image counted.

    `slopes` are of every attribute that may be named. With no signal there are no `findings`.
    """

    data: Dataset
    options: TrainOptions
    validation: CrossValidation[ModelChoice]
    held_out: HeldOut
    sample_weights: Floats
    verdict: Verdict
    drivers: list[Driver]
    slopes: list[Slope]
    findings: list[Finding]

    @property
    def final(self) -> ModelChoice:
        """The procedure fitted on all rows."""
        return self.validation.final


def analyse(data: Dataset, options: TrainOptions) -> Analysis:
    """Cross-validate the choice of model, judge whether the images predict the target and, if so, find what does."""
    candidates = line_up_for(data, options)
    # Folds run side by side, a thread each. The far end of a penalty path need not converge: it only has to lose.
    with one_thread(), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        validation = cross_validate(data, lambda rows: choose_model(rows, candidates, options), options)
        held_out, final = validation.held_out(), validation.final
        weights = precision_weights(final.transform.working(data.observed), data.weights)
        verdict = judge(data, held_out, final, weights)
        slopes = slopes_of(data, final, weights)
        drivers = drivers_of(data, final, weights)
        findings = findings_of(slopes, data, final, weights, options.seed) if verdict.is_signal else []
    return Analysis(data, options, validation, held_out, weights, verdict, drivers, slopes, findings)
