"""Everything that `train` learns from a dataset."""

import warnings
from dataclasses import dataclass
from functools import partial

from sklearn.exceptions import ConvergenceWarning

from imgattr_dist.arrays import Floats
from imgattr_dist.insights.changes import Change, change_of
from imgattr_dist.insights.curves import Curve, curves_of
from imgattr_dist.insights.driver_record import Driver
from imgattr_dist.insights.drivers import drivers_of
from imgattr_dist.insights.findings import Finding, Slope, findings_of, slopes_of
from imgattr_dist.insights.verdict import Verdict, judge
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.drivers.effects import Effect
from imgattr_dist.learning.drivers.scopes import BETWEEN
from imgattr_dist.learning.drivers.splits import split_drivers
from imgattr_dist.learning.fitting.choice import ModelChoice, choose_model
from imgattr_dist.learning.fitting.line_up import SELECTORS, Candidate, line_up_for
from imgattr_dist.learning.fitting.prepared import Prepared
from imgattr_dist.learning.fitting.split_alone import SplitAlone
from imgattr_dist.learning.validation.cross_validation import CrossValidation, cross_validate, validate_again
from imgattr_dist.learning.validation.held_out import HeldOut
from imgattr_dist.options import TrainOptions
from imgattr_dist.threads import one_thread


@dataclass(frozen=True)
class Analysis:
    """`held_out` is from the first repeat, and `sample_weights` say how much each image counted.

    `forwards` is from models of the earlier periods alone. `split_alone` is from the drivers alone, where some
    differ by sets, category or period. Each of the `drivers` tells of one of the `effects`, and has its place in
    `curves`. `slopes` are of every attribute that may be named. With no signal there are no `findings`.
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
    curves: list[Curve | None]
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
        held_out = validation.held_out()
        final = validation.final
        rows = Prepared.of(data, options.classes).rows
        split = split_drivers(rows, final.effects, options.seed, is_logged=final.transform.is_logged)
        drivers = drivers_of(split.drivers, rows, final)
        weights = rows.weights
        curves = curves_of(split, rows, final)
        changes = [change_of(one, rows, final) for one in split.changes]
        verdict = judge(data, held_out, rows.target, weights, has_drivers=bool(drivers or changes))
        # Where groups and their images disagree, a slope over both would be true of neither.
        compared = data.within_sets() if any(driver.scope == BETWEEN for driver in drivers) else data
        slopes = slopes_of(compared, final, weights)
        findings = findings_of(slopes, compared, final, weights, options.seed) if verdict.is_signal else []
        del rows  # It holds a copy of all the attributes.
        return Analysis(
            data=data,
            options=options,
            validation=validation,
            held_out=held_out,
            forwards=None if data.latest is None else _forwards(validation, candidates, options),
            split_alone=_split_alone(validation, options) if split.is_split else None,
            sample_weights=weights,
            verdict=verdict,
            effects=[effect for own in split.drivers for effect in own],
            drivers=drivers,
            curves=curves,
            changes=changes,
            slopes=slopes,
            findings=findings,
        )


def _forwards(validation: CrossValidation, candidates: list[Candidate], options: TrainOptions) -> HeldOut | None:
    needed = [candidate for candidate in candidates if candidate.is_rival or candidate.name in SELECTORS]
    fit = partial(choose_model, candidates=needed, options=options)
    return validate_again(validation, fit, options, "testing on the latest period", earlier=True)


def _split_alone(validation: CrossValidation, options: TrainOptions) -> HeldOut | None:
    fit = partial(SplitAlone.fit, options=options)
    return validate_again(validation, fit, options, "testing the drivers", earlier=False)
