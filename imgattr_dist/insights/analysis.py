"""Everything that `train` learns from a dataset."""

import warnings
from dataclasses import dataclass
from functools import partial

from sklearn.exceptions import ConvergenceWarning

from imgattr_dist.arrays import Floats
from imgattr_dist.insights.changes import Change, change_of
from imgattr_dist.insights.drivers import Driver, drivers_of
from imgattr_dist.insights.findings import Finding, Slope, findings_of, slopes_of
from imgattr_dist.insights.verdict import Verdict, judge
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.data.weights import precision_weights
from imgattr_dist.learning.drivers.effects import Effect
from imgattr_dist.learning.drivers.rows import Rows
from imgattr_dist.learning.drivers.scopes import BETWEEN
from imgattr_dist.learning.drivers.splits import split_drivers
from imgattr_dist.learning.fitting.choice import ModelChoice, choose_model
from imgattr_dist.learning.fitting.line_up import SELECTORS, line_up_for
from imgattr_dist.learning.fitting.split_alone import SplitAlone
from imgattr_dist.learning.validation.cross_validation import CrossValidation, cross_validate, validate_again
from imgattr_dist.learning.validation.held_out import HeldOut
from imgattr_dist.options import TrainOptions
from imgattr_dist.threads import one_thread


@dataclass(frozen=True)
class Analysis:
    """`held_out` is from the first repeat, and `sample_weights` say how much each image counted.

    `forwards` is from models of the earlier periods alone. `split_alone` is from the drivers alone, where some
    differ by sets, category or period. Each of the `drivers` tells of one of the `effects`.
    `slopes` are of every attribute that may be named. With no signal there are no `findings`.
    """

    data: Dataset
    options: TrainOptions
    validation: CrossValidation[ModelChoice]
    held_out: HeldOut
    forwards: HeldOut | None
    split_alone: HeldOut | None
    sample_weights: Floats
    verdict: Verdict
    effects: list[Effect]
    drivers: list[Driver]
    changes: list[Change]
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
        validation = cross_validate(data, partial(choose_model, candidates=candidates, options=options), options)
        held_out, final, forwards = validation.held_out(), validation.final, None
        if data.latest is not None:
            rivals = [one for one in candidates if one.name in final.rivals or one.name in SELECTORS]
            fit = partial(choose_model, candidates=rivals, options=options)
            forwards = validate_again(validation, fit, options, "testing on the latest period", earlier=True)
        working, split_alone = final.transform.working(data.observed), None
        weights = precision_weights(working, data.weights)
        rows = Rows(data, final.scaler.transform(data.values), working, weights, slice(None))
        split = split_drivers(rows, final.effects, options.seed, is_logged=final.transform.is_logged)
        if split.is_split:
            split_alone = validate_again(
                validation, partial(SplitAlone.fit, options=options), options, "testing the drivers", earlier=False
            )
        drivers, changes = (
            drivers_of(split.drivers, rows, final),
            [change_of(one, rows, final) for one in split.changes],
        )
        verdict = judge(data, held_out, working, weights, has_drivers=bool(drivers or changes))
        # Where groups and their images disagree, a slope over both would be true of neither.
        compared = data.within_sets() if any(driver.scope == BETWEEN for driver in drivers) else data
        slopes = slopes_of(compared, final, weights)
        findings = findings_of(slopes, compared, final, weights, options.seed) if verdict.is_signal else []
    effects = [effect for own in split.drivers for effect in own]
    return Analysis(
        data,
        options,
        validation,
        held_out,
        forwards,
        split_alone,
        weights,
        verdict,
        effects,
        drivers,
        changes,
        slopes,
        findings,
    )
