"""The whole procedure on one set of training rows: scale, fit every candidate, choose one on the inner folds.

Cross-validation runs it on each fold, and the saved model is one more run of it, on all rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from imgattr_dist.arrays import Floats, Integers, Mask
from imgattr_dist.learning.data.controls import Baseline, Controls
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.data.target_scale import TargetTransform
from imgattr_dist.learning.data.weights import precision_weights
from imgattr_dist.learning.drivers.effects import Effect
from imgattr_dist.learning.drivers.rows import Rows
from imgattr_dist.learning.fitting.blending import blend, clearly_less
from imgattr_dist.learning.fitting.candidates import FittedCandidate, calibrated, fit_candidate
from imgattr_dist.learning.fitting.departures import Departures, Inputs, fit_departures
from imgattr_dist.learning.fitting.line_up import BLEND, DRIVERS, EMBEDDING, Candidate
from imgattr_dist.learning.fitting.outliers import flag_outliers
from imgattr_dist.learning.fitting.scaling import Scaler
from imgattr_dist.learning.fitting.set_models import SetModel, fit_set_model
from imgattr_dist.learning.fitting.side_models import SideModels, cross_fitted, fit_side_models
from imgattr_dist.learning.fitting.views import View, less_controls
from imgattr_dist.learning.models.base import Sample
from imgattr_dist.learning.models.predictors import OnColumns, Predictor
from imgattr_dist.learning.validation.held_out import Outputs
from imgattr_dist.learning.validation.metrics import divergence
from imgattr_dist.learning.validation.yardstick import Yardstick
from imgattr_dist.options import TrainOptions


@dataclass
class ModelChoice:
    """Every candidate, fitted, and the name of the `chosen` one. It is what cross-validation calls `Fitted`.

    `effects` are those of the drivers in `side`. `inputs` are the columns that the candidates on attributes see.
    `rivals` could have been chosen. `within` chooses among a group's images, and `pooled` scores a bag.
    The two baselines are for the training rows, whose target is `working` or `classes`, and of which the model leaves
    `unexplained`.
    """

    scaler: Scaler
    transform: TargetTransform
    side: SideModels
    effects: list[Effect]
    inputs: Integers
    candidates: dict[str, FittedCandidate]
    rivals: list[str]
    chosen: str
    classes_only: set[str]
    dropped: list[str]
    departures: Departures
    within: SetModel | None
    pooled: SetModel | None
    by_category: Baseline
    baseline: Baseline
    working: Floats
    classes: Integers
    unexplained: Floats

    def predictor(self, name: str) -> Predictor:
        """A candidate's, as a function of the matrix that `side` widens."""
        own = self.candidates[name].predictor
        return own if name in (BLEND, DRIVERS, EMBEDDING) else OnColumns(self.inputs, own)

    def outputs(self, data: Dataset) -> Outputs:
        inputs = Inputs(self.scaler.transform(data.values), data.embeddings, data.shown, data.categories, data.latest)
        widened, by_bag = self.side.widened(*inputs[:3]), View(bags=data.bags if self.pooled else None)
        # The others learned from differences within sets, and mean nothing on any other input.
        seen = View.asked(data).of(widened)
        candidates = {
            name: self.predictor(name).predict(widened if name in self.rivals else seen) for name in self.candidates
        }
        shared, in_shares = candidates[self.chosen], data.target.in_shares

        def whole(*, with_level: bool) -> Floats:
            if self.pooled:
                return self.pooled.finished(by_bag.of(self.pooled.parts(inputs, shared, with_level=with_level)))
            return self.departures.applied(shared, inputs, in_shares=in_shares, with_level=with_level)

        single, outputs = self.departures.applied(shared, inputs, in_shares=in_shares), whole(with_level=True)
        if self.pooled and self.pooled.side.embedding and data.embeddings is not None and not in_shares:
            candidates[EMBEDDING] = self.pooled.side.embedding.predict(data.embeddings)
        return Outputs(
            candidates={name: by_bag.of(own) for name, own in candidates.items()},
            whole=outputs,
            single=single,
            within=self.within.finished(self.within.parts(inputs, shared)) if self.within else single,
            by_images=whole(with_level=False),
            by_category=self.by_category.predict(self.working, _category_alone(data)),
            without_images=self.baseline.predict(self.working, data.held_equal),
            with_images=self.baseline.predict(self.unexplained, data.held_equal) + outputs,
            average=self.baseline.mean(self.working),
        )

    def used(self, data: Dataset) -> dict[str, Mask]:
        """By candidate: which attributes, and after them which things, can change its predictions."""
        attributes, things = len(data.attributes), data.shown.shape[1]
        return {name: self.side.used(self.predictor(name), attributes, things) for name in self.candidates}


def choose_model(data: Dataset, candidates: Sequence[Candidate], options: TrainOptions) -> ModelChoice:
    """Everything is fitted to `data` alone, so that any other rows can test the result."""
    data, dropped = _without_outliers(data, options) if options.drop_outliers else (data, [])
    target, interest, seed = data.target, data.interest_block, options.seed
    scaler = Scaler.fit(data.values, unscaled=interest)
    transform = target.fitted_transform(data.observed, options.classes, weighted=data.weights is not None)
    scaled, working = scaler.transform(data.values), transform.working(data.observed)
    plain = Sample(scaled, working, precision_weights(working, data.weights), data.groups)
    transform, classes = Yardstick(data, transform, plain.weights).fitted_classes(options.classes)
    inputs = np.flatnonzero(interest) if interest.any() else np.arange(len(interest))
    if interest.any():
        plain = plain.columns(inputs)
    view, adjusted = View.asked(data, plain.weights), less_controls(data, plain)
    sample = view.sample(adjusted)

    classes_only = {candidate.name for candidate in candidates if candidate.classifies and not target.in_shares}
    # Only a linear model that learned from differences applies to one image alone.
    rivals = [c.name for c in candidates if c.name not in classes_only and (view.sets is None or c.is_linear)]
    ready_shares = {c.name for c in candidates if c.estimator and c.estimator.gives_shares}
    everyone = {BLEND, DRIVERS, EMBEDDING, *(candidate.name for candidate in candidates)}
    to_calibrate = everyone - ready_shares if target.in_shares else set()
    to_cross_fit = to_calibrate | set(rivals)
    attributes = [data.attributes[column] for column in inputs]
    # Shares that are used as they stand must still sum to 1, so the controls' effect stays in their target.
    as_shares, as_classes = (
        replace(sample, target=working),
        replace(sample, target=np.eye(len(transform.classes))[classes]),
    )
    fitted: dict[str, FittedCandidate] = {}
    for candidate in (candidate for candidate in candidates if candidate.estimator):
        name, selector = candidate.name, fitted[candidate.selector].estimator if candidate.selector else None
        own = as_classes if candidate.classifies else as_shares if name in ready_shares else sample
        fitted[name] = fit_candidate(candidate, own, attributes, selector, seed, name in to_cross_fit)
    rows = Rows(data, scaled, working, plain.weights, slice(None))
    side, effects, on_the_side = fit_side_models(rows, data.embeddings, sample, view, seed)
    fitted |= on_the_side
    if DRIVERS in to_cross_fit:
        fitted[DRIVERS] = cross_fitted(fitted[DRIVERS], rows, sample, view, seed)
    if blended := blend({name: fitted[name] for name in rivals}, sample, len(attributes)):
        fitted[BLEND], rivals = blended, [*rivals, BLEND]
    fitted |= {name: calibrated(one, as_shares) for name, one in fitted.items() if name in to_calibrate}

    def loss(name: str) -> Floats:
        outputs = np.asarray(fitted[name].out_of_fold)
        if target.in_shares and not data.compared:
            return plain.by_group(divergence(working, outputs))
        # The adjusted target judges, so that no model wins by crediting images with the effect of a control.
        return sample.squared_errors(outputs)

    chosen = choose({name: loss(name) for name in rivals})
    single = np.asarray(fitted[chosen].out_of_fold)
    departures, as_inputs = fit_departures(data, sample, single)
    unexplained = working - departures.applied(single, as_inputs, in_shares=target.in_shares)
    within, pooled = _set_models(data, plain, adjusted, single, with_embedding=EMBEDDING in rivals, seed=seed)
    return ModelChoice(
        scaler=scaler,
        transform=transform,
        side=side,
        effects=effects,
        inputs=inputs,
        candidates=fitted,
        rivals=rivals,
        chosen=chosen,
        classes_only=classes_only,
        dropped=dropped,
        departures=departures,
        within=within,
        pooled=pooled,
        by_category=Baseline(_category_alone(data), plain.weights),
        baseline=Baseline(data.held_equal, plain.weights),
        working=working,
        classes=classes,
        unexplained=unexplained,
    )


def _category_alone(data: Dataset) -> Controls:
    return Controls.none(len(data)).with_factor(data.category_codes)


def _set_models(
    data: Dataset, plain: Sample, adjusted: Sample, single: Floats, *, with_embedding: bool, seed: int
) -> tuple[SetModel | None, SetModel | None]:
    """The model for choosing within a group, and that for bags, where the labels call for them."""
    within = pooled = None
    if data.sets is not None and not data.question.is_within:
        asked = data.within_sets()
        view, left = View.asked(asked, plain.weights), less_controls(asked, plain)
        within = fit_set_model(asked, plain, left, view, single, with_embedding=with_embedding, seed=seed)
    if data.bags is not None:
        view = replace(View.asked(data, plain.weights), bags=data.bags)
        pooled = fit_set_model(data, plain, adjusted, view, single, with_embedding=with_embedding, seed=seed)
    return within, pooled


def _without_outliers(data: Dataset, options: TrainOptions) -> tuple[Dataset, list[str]]:
    transform = data.target.fitted_transform(data.observed, options.classes, weighted=data.weights is not None)
    view, scaled = View.asked(data), Scaler.fit(data.values).transform(data.values)
    flagged = flag_outliers(view.of(scaled), view.of(transform.working(data.observed))[:, 0])
    return data.rows(~flagged), list(data.images[flagged])


def choose(losses: dict[str, Floats]) -> str:
    """From each model's inner loss on each group: the least, if it beats the blend by two standard errors.

    Among near equals the winner is mostly luck, and their mean does better on new rows.
    """
    best = min(losses, key=lambda name: losses[name].sum())
    if BLEND not in losses:
        return best
    return best if clearly_less(losses[best], losses[BLEND]) else BLEND
