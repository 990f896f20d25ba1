"""Fitting one candidate, with the predictions on inner folds that choosing and calibrating need."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.base import clone

from imgattr_dist.arrays import Floats
from imgattr_dist.learning.data.attributes import Attribute
from imgattr_dist.learning.fitting.line_up import Candidate
from imgattr_dist.learning.models.base import Estimator, Sample
from imgattr_dist.learning.models.predictors import OnColumns, Predictor, Shares
from imgattr_dist.learning.validation.folds import splits


@dataclass(frozen=True)
class FittedCandidate:
    """`estimator` is None for the blend, for the side models, and behind a selector that kept nothing."""

    candidate: Candidate
    predictor: Predictor
    estimator: Estimator | None = None
    out_of_fold: Floats | None = None


def fit_candidate(
    candidate: Candidate,
    sample: Sample,
    attributes: list[Attribute],
    selector: Estimator | None,
    seed: int,
    *,
    cross_fit: bool,
) -> FittedCandidate:
    """Fit it to `sample`, whose columns are `attributes`, behind a fitted `selector` if there is one.

    `cross_fit` asks for out-of-fold predictions too.
    """

    def fit(rows: Sample, selection: Predictor | None) -> tuple[Predictor, Estimator | None]:
        if selection is None:
            estimator = _configured(candidate, attributes, seed).fit_sample(rows)
            return estimator.predictor_, estimator
        columns = np.flatnonzero(selection.used(len(attributes)))
        if not len(columns):
            return rows.constant(), None
        estimator = _configured(candidate, [attributes[c] for c in columns], seed).fit_sample(rows.columns(columns))
        return OnColumns(columns, estimator.predictor_), estimator

    predictor, estimator = fit(sample, selector.predictor_ if selector else None)
    if not cross_fit:
        return FittedCandidate(candidate, predictor, estimator)
    if estimator and estimator.tuned and not selector:
        return FittedCandidate(candidate, predictor, estimator, estimator.out_of_fold(sample))
    # On the selector's own folds, behind what it selected there: a selection from all rows would flatter this.
    folds = selector.folds_ if selector else sample.folds(seed)
    out_of_fold = np.empty(sample.target.shape)
    for fold, (train, test) in enumerate(splits(folds)):
        on_fold, _ = fit(sample.rows(train), selector.fold_predictors_[fold] if selector else None)
        out_of_fold[test] = on_fold.predict(sample.values[test])
    return FittedCandidate(candidate, predictor, estimator, out_of_fold)


def _configured(candidate: Candidate, attributes: list[Attribute], seed: int) -> Estimator:
    estimator = clone(candidate.estimator)
    settings = {
        "random_state": seed,
        "attribute_families": [attribute.family for attribute in attributes],
        # The compression family names its columns like `JPEG(Sobel(V), High)`.
        "attribute_groups": [a.name.partition("(")[0] if "(" in a.name else a.family for a in attributes],
    }
    return estimator.set_params(**{name: value for name, value in settings.items() if name in estimator.get_params()})


def calibrated(fitted: FittedCandidate, sample: Sample) -> FittedCandidate:
    """The candidate with its outputs turned into shares, by `calibration`."""
    outputs = np.asarray(fitted.out_of_fold, float)
    predictor = calibration(fitted.predictor, outputs, sample)
    return replace(fitted, predictor=predictor, out_of_fold=predictor.shares_of(outputs))


def calibration(predictor: Predictor, outputs: Floats, sample: Sample) -> Shares:
    """The predictor under a softmax, with the gain and biases of least log loss for its out-of-fold `outputs`."""
    shares = sample.weights[:, None] / sample.weights.sum()
    # A slight pull towards 0 keeps both finite where classes separate fully or one is missing.
    pull = 0.01 / len(sample)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        logs = log_softmax(parameters[0] * outputs + parameters[1:], axis=1)
        error = (np.exp(logs) - sample.target) * shares
        gradient = np.append((error * outputs).sum(), error.sum(0)) + pull * parameters
        return -(shares * sample.target * logs).sum() + pull * parameters @ parameters / 2, gradient

    bounds = [(0, None)] + [(None, None)] * outputs.shape[1]
    gain, *bias = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    return Shares(predictor, gain, np.array(bias))
