"""The whole procedure on one set of training rows: scale, fit every candidate, choose one on the inner folds.

Cross-validation runs it on each fold, and the saved model is one more run of it, on all rows.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from imgattr_dist.arrays import Floats, Mask
from imgattr_dist.learning.data.controls import Baseline
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.data.target_scale import TargetTransform
from imgattr_dist.learning.data.weights import precision_weights
from imgattr_dist.learning.fitting.candidates import FittedCandidate, calibrated, fit_candidate
from imgattr_dist.learning.fitting.line_up import BLEND, BLENDED, Candidate
from imgattr_dist.learning.fitting.outliers import flag_outliers
from imgattr_dist.learning.fitting.scaling import Scaler
from imgattr_dist.learning.models import Ridge
from imgattr_dist.learning.models.base import Sample
from imgattr_dist.learning.models.predictors import Blend, OnColumns
from imgattr_dist.learning.validation.metrics import divergence
from imgattr_dist.options import TrainOptions


@dataclass
class ModelChoice:
    """Every candidate, fitted, and the name of the `chosen` one. It is what cross-validation calls `Fitted`."""

    scaler: Scaler
    transform: TargetTransform
    candidates: dict[str, FittedCandidate]
    chosen: str
    used: dict[str, Mask]
    classes_only: set[str]
    dropped: list[str]

    def outputs(self, values: Floats, names: Iterable[str]) -> dict[str, Floats]:
        scaled = self.scaler.transform(values)
        return {name: self.candidates[name].predictor.predict(scaled) for name in names}


def choose_model(data: Dataset, candidates: Sequence[Candidate], options: TrainOptions) -> ModelChoice:
    """Everything is fitted to `data` alone, so that any other rows can test the result."""
    data, dropped = _without_outliers(data, options) if options.drop_outliers else (data, [])
    target, interest = data.target, data.interest_block
    scaler = Scaler.fit(data.values, unscaled=interest)
    transform = target.fitted_transform(data.observed, options.classes, weighted=data.weights is not None)
    working = transform.working(data.observed)
    plain = Sample(scaler.transform(data.values), working, precision_weights(working, data.weights), data.groups)
    attributes = list(compress(data.attributes, interest)) or data.attributes
    if interest.any():
        plain = plain.columns(np.flatnonzero(interest))
    adjusted = replace(plain, target=working - _effect_of_controls(data, plain))
    as_classes = replace(plain, target=np.eye(len(transform.classes))[transform.class_of(data.observed)])

    classes_only = {candidate.name for candidate in candidates if candidate.classifies and not target.in_shares}
    ready_shares = {c.name for c in candidates if c.estimator and c.estimator.gives_shares}
    to_calibrate = {BLEND, *(c.name for c in candidates)} - ready_shares if target.in_shares else set()
    is_contest = len(candidates) - len(classes_only) > 1
    fitted: dict[str, FittedCandidate] = {}
    for candidate in candidates:
        name, selector = candidate.name, fitted[candidate.selector].estimator if candidate.selector else None
        # Shares that are used as they stand must still sum to 1, so the controls' effect stays in their target.
        sample = plain if target.in_shares and name not in to_calibrate else adjusted
        is_rival = is_contest and name not in classes_only
        cross_fit = is_rival or name in to_calibrate
        rows = as_classes if candidate.classifies else sample
        fitted[name] = fit_candidate(candidate, rows, attributes, selector, options.seed, cross_fit)
    fitted |= _blend(fitted, adjusted)
    fitted |= {name: calibrated(one, plain) for name, one in fitted.items() if name in to_calibrate}
    if interest.any():
        columns = np.flatnonzero(interest)
        fitted = {name: replace(one, predictor=OnColumns(columns, one.predictor)) for name, one in fitted.items()}

    def loss(name: str) -> Floats:
        outputs = np.asarray(fitted[name].out_of_fold)
        if target.in_shares and not data.controls.shape[1]:
            return plain.by_group(divergence(working, outputs))
        # The adjusted target judges, so that no model wins by crediting images with the effect of a control.
        return adjusted.squared_errors(outputs)

    rivals = [name for name in fitted if name not in classes_only]
    chosen = choose({name: loss(name) for name in rivals}) if is_contest else rivals[0]
    used = {name: one.predictor.used(len(data.attributes)) for name, one in fitted.items()}
    return ModelChoice(scaler, transform, fitted, chosen, used, classes_only, dropped)


def _without_outliers(data: Dataset, options: TrainOptions) -> tuple[Dataset, list[str]]:
    transform = data.target.fitted_transform(data.observed, options.classes, weighted=data.weights is not None)
    flagged = flag_outliers(Scaler.fit(data.values).transform(data.values), transform.working(data.observed)[:, 0])
    return data.rows(~flagged), list(data.images[flagged])


def _effect_of_controls(data: Dataset, sample: Sample) -> Floats | float:
    """What the controls add to each row's target, estimated beside the attributes.

    Models learn the rest, so they neither credit an image with its listing's age nor need that age to score it.
    """
    if not data.controls.shape[1]:
        return 0.0
    baseline = Baseline(data.categories, data.controls, sample.weights)
    left = replace(sample, values=baseline.residuals(sample.values), target=baseline.residuals(sample.target))
    slopes = baseline.slopes(sample.target - Ridge().fit_sample(left).predictor_.predict(sample.values))
    return (data.controls - np.average(data.controls, 0, sample.weights)) @ slopes


def _blend(fitted: dict[str, FittedCandidate], sample: Sample) -> dict[str, FittedCandidate]:
    outputs = {name: np.asarray(fitted[name].out_of_fold) for name in BLENDED if name in fitted}
    if len(outputs) < 2:
        return {}
    members = sound_members(outputs, sample)
    predictor, mean = Blend([fitted[name].predictor for name in members]), np.mean([outputs[n] for n in members], 0)
    return {BLEND: FittedCandidate(Candidate(BLEND), predictor, out_of_fold=mean)}


def choose(losses: dict[str, Floats]) -> str:
    """From each model's inner loss on each group: the least, if it beats the blend by two standard errors.

    Among near equals the winner is mostly luck, and their mean does better on new rows.
    """
    best = min(losses, key=lambda name: losses[name].sum())
    if BLEND not in losses:
        return best
    return best if _clearly_less(losses[best], losses[BLEND]) else BLEND


def sound_members(out_of_fold: dict[str, Floats], sample: Sample) -> list[str]:
    """The models fit to blend: all but those that clearly explain less than half of what the best one does."""
    losses = {name: sample.squared_errors(outputs) for name, outputs in out_of_fold.items()}
    best = min(losses.values(), key=np.sum)
    halfway = (best + sample.squared_errors(np.average(sample.target, 0, sample.weights))) / 2
    if not _clearly_less(best, halfway):  # With nothing to explain, no model has failed.
        return list(losses)
    return [name for name, own in losses.items() if own.sum() < halfway.sum() or not _clearly_less(best, own)]


def _clearly_less(losses: Floats, others: Floats) -> bool:
    """By two standard errors over the groups."""
    gains = others - losses
    return bool(gains.mean() > 2 * gains.std() / np.sqrt(len(gains)))
