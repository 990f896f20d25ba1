"""The whole procedure on one set of training rows: scale, fit every candidate, choose one.

Evaluation runs it on each fold, and the saved model is one more run of it, on all rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from imgattr_dist.learning.arrays import Floats, Integers
from imgattr_dist.learning.data.controls import Baseline
from imgattr_dist.learning.data.dataset import Attribute, Dataset
from imgattr_dist.learning.data.target_scale import Outcome
from imgattr_dist.learning.fitting.choice import calibrate, choose, sound_members
from imgattr_dist.learning.fitting.line_up import BLEND, BLENDED, Candidate
from imgattr_dist.learning.fitting.outliers import flag_outliers
from imgattr_dist.learning.fitting.scaling import Scaler, precision_weights
from imgattr_dist.learning.models.base import Model, Sample
from imgattr_dist.learning.models.linear import Ridge
from imgattr_dist.learning.models.predictors import Blend, OnColumns, Predictor
from imgattr_dist.learning.validation.folds import splits
from imgattr_dist.learning.validation.metrics import divergence


@dataclass(frozen=True)
class Protocol:
    candidates: Sequence[Candidate]
    classes: int = 2
    folds: int = 5
    repeats: int = 1
    seed: int = 0
    drop_outliers: bool = False


@dataclass(frozen=True)
class Entry:
    """A fitted candidate. `out_of_fold` is there if a choice or a calibration needs it."""

    predictor: Predictor
    model: Model | None = None
    out_of_fold: Floats | None = None
    classes_only: bool = False


@dataclass(frozen=True)
class Fit:
    scaler: Scaler
    outcome: Outcome
    entries: dict[str, Entry]
    chosen: str
    dropped: list[str]


def fit_procedure(data: Dataset, protocol: Protocol) -> Fit:
    dropped: list[str] = []
    if protocol.drop_outliers:
        scores = Outcome.fit(data, protocol.classes).working(data.observed)[:, 0]
        flagged = flag_outliers(Scaler.fit(data.values).transform(data.values), scores)
        data, dropped = data.rows(~flagged), list(data.images[flagged])
    scaler, outcome = Scaler.fit(data.values, data.unscaled), Outcome.fit(data, protocol.classes)
    working = outcome.working(data.observed)
    seen = slice(-data.unscaled or None, None)
    plain = Sample(
        scaler.transform(data.values)[:, seen], working, precision_weights(working, data.exposure), data.groups
    )
    adjusted = replace(plain, target=working - _effect_of_controls(data, plain))
    as_classes = replace(plain, target=np.eye(len(outcome.classes))[outcome.class_of(data.observed)])

    rivals = [candidate.name for candidate in protocol.candidates if candidate.can_be_chosen(data.kind)]
    entries: dict[str, Entry] = {}
    for candidate in protocol.candidates:
        method = candidate.method
        sample = as_classes if method.classifies else plain if method.gives_shares else adjusted
        calibrated = data.kind != "score" and not method.gives_shares
        cross_fit = calibrated or (candidate.name in rivals and len(rivals) > 1)
        selector = entries[candidate.selector].model if candidate.selector else None
        entry = _fit_candidate(candidate, sample, data.attributes[seen], selector, protocol.seed, cross_fit)
        entries[candidate.name] = replace(entry, classes_only=candidate.name not in rivals)
    if len(blended := {name: np.asarray(entries[name].out_of_fold) for name in BLENDED if name in entries}) > 1:
        members = sound_members(blended, adjusted)
        mean = np.mean([blended[name] for name in members], axis=0)
        entries[BLEND] = Entry(Blend([entries[name].predictor for name in members]), out_of_fold=mean)
        rivals.append(BLEND)
    if data.kind != "score":
        ready = {candidate.name for candidate in protocol.candidates if candidate.method.gives_shares}
        entries = {name: entry if name in ready else _calibrated(entry, plain) for name, entry in entries.items()}
    if data.unscaled:
        last = np.arange(len(data.attributes))[seen]
        entries = {name: replace(entry, predictor=OnColumns(last, entry.predictor)) for name, entry in entries.items()}

    def loss(name: str) -> Floats:
        outputs = entries[name].out_of_fold
        assert outputs is not None
        # With controls the adjusted target judges, so that no model wins by crediting images with their effect.
        squared = data.kind == "score" or data.controls.shape[1] > 0
        by_row = ((adjusted.target - outputs) ** 2).sum(1) if squared else divergence(working, outputs)
        return plain.by_group(by_row)

    chosen = choose({name: loss(name) for name in rivals}) if len(rivals) > 1 else rivals[0]
    return Fit(scaler, outcome, entries, chosen, dropped)


def _fit_candidate(
    candidate: Candidate,
    sample: Sample,
    attributes: list[Attribute],
    selector: Model | None,
    seed: int,
    cross_fit: bool,
) -> Entry:
    def fit(rows: Sample, selection: Predictor | None) -> tuple[Predictor, Model | None]:
        columns: Integers | None = np.flatnonzero(selection.used(rows.values.shape[1])) if selection else None
        if columns is not None and not len(columns):
            return rows.constant(), None
        model = candidate.method.build()
        model.random_state = seed
        kept = attributes if columns is None else [attributes[column] for column in columns]
        model.attribute_families = [attribute.family for attribute in kept]
        model.attribute_groups = [a.name.partition("(")[0] if "(" in a.name else a.family for a in kept]
        seen = rows if columns is None else rows.columns(columns)
        model.fit(seen.values, seen.target, seen.weights, seen.groups)
        return model.predictor_ if columns is None else OnColumns(columns, model.predictor_), model

    predictor, model = fit(sample, selector.predictor_ if selector else None)
    if model and model.tuned and not selector:
        return Entry(predictor, model, model.out_of_fold_)
    if not cross_fit:
        return Entry(predictor, model)
    # On the selector's own folds, behind what it selected there: a selection from all rows would flatter this.
    folds = selector.folds_ if selector else sample.folds(seed)
    out_of_fold = np.empty(sample.target.shape)
    for fold, (train, test) in enumerate(splits(folds)):
        on_fold, _ = fit(sample.rows(train), selector.fold_predictors_[fold] if selector else None)
        out_of_fold[test] = on_fold.predict(sample.values[test])
    return Entry(predictor, model, out_of_fold)


def _effect_of_controls(data: Dataset, sample: Sample) -> Floats | float:
    """What the controls add to each row's target, estimated beside the attributes.

    Models learn the rest, so they neither credit an image with its listing's age nor need that age to score it.
    """
    if not data.controls.shape[1]:
        return 0.0
    baseline = Baseline(data.categories, data.controls, sample.weights)
    left = replace(sample, values=baseline.residuals(sample.values), target=baseline.residuals(sample.target))
    images = Ridge().fit(left.values, left.target, left.weights, left.groups).predictor_
    slopes = baseline.slopes(sample.target - images.predict(sample.values))
    return (data.controls - np.average(data.controls, 0, sample.weights)) @ slopes


def _calibrated(entry: Entry, sample: Sample) -> Entry:
    assert entry.out_of_fold is not None
    predictor = calibrate(entry.predictor, entry.out_of_fold, sample)
    return replace(entry, predictor=predictor, out_of_fold=predictor.shares_of(entry.out_of_fold))
