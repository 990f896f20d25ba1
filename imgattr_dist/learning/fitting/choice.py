"""The whole procedure on one set of training rows: scale, fit every candidate, choose one on the inner folds.

Cross-validation runs it on each fold, and the saved model is one more run of it, on all rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from imgattr_dist.arrays import Floats, Integers, Mask, sample_groups
from imgattr_dist.learning.data.controls import Baseline, Controls
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.data.target_scale import TargetTransform
from imgattr_dist.learning.fitting.adjusting import less_controls
from imgattr_dist.learning.fitting.contest import Contest, hold_contest
from imgattr_dist.learning.fitting.departures import fit_departures
from imgattr_dist.learning.fitting.line_up import BLEND, DRIVERS, EMBEDDING, Candidate
from imgattr_dist.learning.fitting.outliers import flag_outliers
from imgattr_dist.learning.fitting.prepared import Prepared
from imgattr_dist.learning.fitting.saved_parts import Departures, Inputs, SetModel
from imgattr_dist.learning.fitting.scaling import Scaler
from imgattr_dist.learning.fitting.set_models import fit_set_model
from imgattr_dist.learning.fitting.views import View
from imgattr_dist.learning.models.base import Sample
from imgattr_dist.learning.models.predictors import OnColumns, Predictor
from imgattr_dist.learning.validation.held_out import Outputs
from imgattr_dist.options import TrainOptions

# Classifiers that are only compared are tested on no more rows of a fold.
_CLASSIFIED_ROWS = 5000


@dataclass(frozen=True)
class ModelChoice(Contest):
    """A contest, and all that was fitted round it. It is what cross-validation calls `Fitted`.

    `inputs` are the columns that the candidates on attributes see. `within` chooses among a group's images, and
    `pooled` scores a bag. The two baselines are for the training rows, whose target is `working` or `classes`, and of
    which the model leaves `unexplained`.
    """

    scaler: Scaler
    transform: TargetTransform
    inputs: Integers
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
        """Every kind of prediction for some rows, which need not be those that it learned from."""
        inputs = Inputs(self.scaler.transform(data.values), data.embeddings, data.shown, data.categories, data.latest)
        widened = self.side.widened(inputs.scaled, inputs.embeddings, inputs.shown)
        # Within sets, a model that is not linear means nothing on any input but differences.
        seen = View.asked(data).of(widened)
        by_bag = View(bags=data.bags if self.pooled else None)
        candidates, called = {}, {}
        for name, fitted in self.candidates.items():
            if fitted.candidate.is_classes_only:
                called[name] = _classes_by(self.predictor(name), seen, data)
            else:
                candidates[name] = self.predictor(name).predict(widened if name in self.rivals else seen)
        shared = candidates[self.chosen]
        in_shares = data.target.in_shares

        def whole(*, with_level: bool) -> Floats:
            if self.pooled:
                return self.pooled.finished(by_bag.of(self.pooled.parts(inputs, shared, with_level=with_level)))
            return self.departures.applied(shared, inputs, in_shares=in_shares, with_level=with_level)

        single = self.departures.applied(shared, inputs, in_shares=in_shares)
        outputs = whole(with_level=True)
        if self.pooled and self.pooled.side.embedding and data.embeddings is not None and not in_shares:
            candidates[EMBEDDING] = self.pooled.side.embedding.predict(data.embeddings)
        return Outputs(
            candidates={name: by_bag.of(own) for name, own in candidates.items()},
            called=called,
            whole=outputs,
            single=single,
            within=self.within.finished(self.within.parts(inputs, shared)) if self.within else outputs,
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
    prepared = Prepared.of(data, options.classes)
    rows, seed = prepared.rows, options.seed
    interest = data.interest_block
    inputs = np.flatnonzero(interest) if interest.any() else np.arange(len(interest))
    plain = Sample(rows.scaled[:, inputs] if interest.any() else rows.scaled, rows.target, rows.weights, data.groups)
    adjusted = less_controls(data, plain)
    view = View.asked(data, plain.weights)
    sample = view.sample(adjusted)
    contest = hold_contest(prepared, sample, view, inputs, candidates, seed)

    single = np.asarray(contest.candidates[contest.chosen].out_of_fold)
    departures, as_inputs = fit_departures(data, sample, single)
    within, pooled = _set_models(data, plain, adjusted, single, with_embedding=EMBEDDING in contest.rivals, seed=seed)
    return ModelChoice(
        **vars(contest),
        scaler=prepared.scaler,
        transform=prepared.transform,
        inputs=inputs,
        dropped=dropped,
        departures=departures,
        within=within,
        pooled=pooled,
        by_category=Baseline(_category_alone(data), plain.weights),
        baseline=rows.baseline,
        working=rows.target,
        classes=prepared.classes,
        unexplained=rows.target - departures.applied(single, as_inputs, in_shares=data.target.in_shares),
    )


def _classes_by(classifier: Predictor, values: Floats, data: Dataset) -> Integers:
    rows = sample_groups(data.groups, _CLASSIFIED_ROWS, 0)
    by_bag = View(bags=None if data.bags is None else data.bags[rows])
    called = np.full(len(data), -1)
    called[rows] = by_bag.of(classifier.predict(values[rows])).argmax(1)
    return called


def _category_alone(data: Dataset) -> Controls:
    return Controls.none(len(data)).with_factor(data.category_codes)


def _set_models(
    data: Dataset, plain: Sample, adjusted: Sample, single: Floats, *, with_embedding: bool, seed: int
) -> tuple[SetModel | None, SetModel | None]:
    """The model for choosing within a group, and that for bags, where the labels call for them."""
    within = pooled = None
    if data.sets is not None and not data.question.is_within:
        asked = data.within_sets()
        view = View.asked(asked, plain.weights)
        left = less_controls(asked, plain)
        within = fit_set_model(asked, plain, left, view, single, with_embedding=with_embedding, seed=seed)
    if data.bags is not None:
        view = replace(View.asked(data, plain.weights), bags=data.bags)
        pooled = fit_set_model(data, plain, adjusted, view, single, with_embedding=with_embedding, seed=seed)
    return within, pooled


def _without_outliers(data: Dataset, options: TrainOptions) -> tuple[Dataset, list[str]]:
    transform = data.target.fitted_transform(data.observed, options.classes, weighted=data.weights is not None)
    view = View.asked(data)
    scaled = Scaler.fit(data.values).transform(data.values)
    flagged = flag_outliers(view.of(scaled), view.of(transform.working(data.observed))[:, 0])
    return data.rows(~flagged), list(data.images[flagged])
