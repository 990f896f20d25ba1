"""The whole procedure on one set of training rows: scale, fit every candidate, choose one on the inner folds.

Cross-validation runs it on each fold, and the saved model is one more run of it, on all rows.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from imgattr_dist.arrays import Floats, Integers, Mask
from imgattr_dist.learning.data.controls import Baseline
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.data.target_scale import TargetTransform
from imgattr_dist.learning.data.weights import precision_weights
from imgattr_dist.learning.drivers.effects import Effect
from imgattr_dist.learning.drivers.rows import Rows
from imgattr_dist.learning.fitting.blending import blend, clearly_less
from imgattr_dist.learning.fitting.candidates import FittedCandidate, calibrated, fit_candidate
from imgattr_dist.learning.fitting.line_up import BLEND, DRIVERS, EMBEDDING, Candidate
from imgattr_dist.learning.fitting.outliers import flag_outliers
from imgattr_dist.learning.fitting.scaling import Scaler
from imgattr_dist.learning.fitting.side_models import SideModels, fit_side_models
from imgattr_dist.learning.models import Ridge
from imgattr_dist.learning.models.base import Sample
from imgattr_dist.learning.models.predictors import OnColumns, Predictor
from imgattr_dist.learning.validation.metrics import divergence
from imgattr_dist.options import TrainOptions


@dataclass
class ModelChoice:
    """Every candidate, fitted, and the name of the `chosen` one. It is what cross-validation calls `Fitted`.

    `effects` are those of the drivers in `side`. `inputs` are the columns that the candidates on attributes see.
    """

    scaler: Scaler
    transform: TargetTransform
    side: SideModels
    effects: list[Effect]
    inputs: Integers
    candidates: dict[str, FittedCandidate]
    chosen: str
    classes_only: set[str]
    dropped: list[str]

    def predictor(self, name: str) -> Predictor:
        """A candidate's, as a function of the matrix that `side` widens."""
        own = self.candidates[name].predictor
        return own if name in (BLEND, DRIVERS, EMBEDDING) else OnColumns(self.inputs, own)

    def outputs(self, data: Dataset, names: Iterable[str]) -> dict[str, Floats]:
        widened = self.side.widened(self.scaler.transform(data.values), data.embeddings, data.shown)
        return {name: self.predictor(name).predict(widened) for name in names}

    def used(self, data: Dataset) -> dict[str, Mask]:
        """By candidate: which attributes, and after them which things, can change its predictions."""
        attributes, things, used = len(data.attributes), data.shown.shape[1], {}
        of_drivers = self.side.drivers.used(attributes, things)
        for name in self.candidates:
            own = self.predictor(name).used(attributes + 1)
            used[name] = np.pad(own[:attributes], (0, things)) | (of_drivers & own[attributes])
        return used


def choose_model(data: Dataset, candidates: Sequence[Candidate], options: TrainOptions) -> ModelChoice:
    """Everything is fitted to `data` alone, so that any other rows can test the result."""
    data, dropped = _without_outliers(data, options) if options.drop_outliers else (data, [])
    target, interest = data.target, data.interest_block
    scaler = Scaler.fit(data.values, unscaled=interest)
    transform = target.fitted_transform(data.observed, options.classes, weighted=data.weights is not None)
    scaled, working = scaler.transform(data.values), transform.working(data.observed)
    plain = Sample(scaled, working, precision_weights(working, data.weights), data.groups)
    inputs = np.flatnonzero(interest) if interest.any() else np.arange(len(interest))
    attributes = [data.attributes[column] for column in inputs]
    if interest.any():
        plain = plain.columns(inputs)
    adjusted = replace(plain, target=working - _effect_of_controls(data, plain))
    as_classes = replace(plain, target=np.eye(len(transform.classes))[transform.class_of(data.observed)])

    classes_only = {candidate.name for candidate in candidates if candidate.classifies and not target.in_shares}
    rivals = [candidate.name for candidate in candidates if candidate.name not in classes_only]
    ready_shares = {c.name for c in candidates if c.estimator and c.estimator.gives_shares}
    to_calibrate = {BLEND, DRIVERS, EMBEDDING, *rivals} - ready_shares if target.in_shares else set()
    to_cross_fit = to_calibrate | set(rivals if len(rivals) > 1 else ())
    fitted: dict[str, FittedCandidate] = {}
    for candidate in (candidate for candidate in candidates if candidate.estimator):
        name, selector = candidate.name, fitted[candidate.selector].estimator if candidate.selector else None
        # Shares that are used as they stand must still sum to 1, so the controls' effect stays in their target.
        sample = as_classes if candidate.classifies else plain if name in ready_shares else adjusted
        fitted[name] = fit_candidate(candidate, sample, attributes, selector, options.seed, name in to_cross_fit)
    rows = Rows(data, scaled, working, plain.weights, slice(None))
    side, drivers, on_the_side = fit_side_models(rows, adjusted, options.seed, cross_fit=DRIVERS in to_cross_fit)
    fitted |= on_the_side
    if blended := blend({name: fitted[name] for name in rivals}, adjusted, len(attributes)):
        fitted[BLEND], rivals = blended, [*rivals, BLEND]
    fitted |= {name: calibrated(one, plain) for name, one in fitted.items() if name in to_calibrate}

    def loss(name: str) -> Floats:
        outputs = np.asarray(fitted[name].out_of_fold)
        if target.in_shares and not data.controls.shape[1]:
            return plain.by_group(divergence(working, outputs))
        # The adjusted target judges, so that no model wins by crediting images with the effect of a control.
        return adjusted.squared_errors(outputs)

    chosen = choose({name: loss(name) for name in rivals}) if len(rivals) > 1 else rivals[0]
    return ModelChoice(scaler, transform, side, drivers.effects, inputs, fitted, chosen, classes_only, dropped)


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


def choose(losses: dict[str, Floats]) -> str:
    """From each model's inner loss on each group: the least, if it beats the blend by two standard errors.

    Among near equals the winner is mostly luck, and their mean does better on new rows.
    """
    best = min(losses, key=lambda name: losses[name].sum())
    if BLEND not in losses:
        return best
    return best if clearly_less(losses[best], losses[BLEND]) else BLEND
