"""Models of several images at once: for choosing within a set, and for a bag that shares one label.

Each is a blend of linear models that learned from its own view of the rows, mixed with the model of single images.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from imgattr_dist.arrays import Floats
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.drivers.rows import Rows
from imgattr_dist.learning.fitting.blending import blend
from imgattr_dist.learning.fitting.candidates import calibration, fit_candidate
from imgattr_dist.learning.fitting.departures import fit_departures
from imgattr_dist.learning.fitting.line_up import DRIVERS, LINEAR
from imgattr_dist.learning.fitting.saved_parts import SetModel
from imgattr_dist.learning.fitting.side_models import cross_fitted, fit_side_models
from imgattr_dist.learning.fitting.views import View
from imgattr_dist.learning.models.base import Sample
from imgattr_dist.learning.models.predictors import Linear

# The prior mean and deviation of each weight in the mix. A few sets cannot say which model is better.
_EVEN, _WEIGHT_SPREAD = 0.5, 0.25


def fit_set_model(
    data: Dataset, plain: Sample, adjusted: Sample, view: View, single: Floats, *, with_embedding: bool, seed: int
) -> SetModel:
    """`single` has the out-of-fold outputs of the model of single images, and `adjusted` the target less controls."""
    sample = view.sample(adjusted)
    fitted = {one.name: fit_candidate(one, sample, data.attributes, None, seed, cross_fit=True) for one in LINEAR}
    # A bag's drivers are those of its images, which the single model has.
    rows = Rows(data, plain.values, plain.target, plain.weights, slice(None)) if view.bags is None else None
    side, _, on_the_side = fit_side_models(rows, data.embeddings if with_embedding else None, sample, view, seed)
    if rows:
        on_the_side[DRIVERS] = cross_fitted(on_the_side[DRIVERS], rows, sample, view, seed)
    own = blend(fitted | on_the_side, sample, len(data.attributes))
    assert own and own.out_of_fold is not None

    members = [own.out_of_fold, view.of(single)]
    mix = _mix(members, sample)
    mixed = mix.predict(np.hstack(members))
    departures, inputs = fit_departures(data, sample, mixed)
    if not data.target.in_shares:
        return SetModel(side, own.predictor, mix, departures, None)
    identity = Linear(np.eye(mixed.shape[1]), np.zeros(mixed.shape[1]))
    outputs = departures.applied(mixed, inputs, in_shares=False)
    shares = calibration(identity, outputs, replace(sample, target=plain.target))
    return SetModel(side, own.predictor, mix, departures, shares)


def _mix(members: list[Floats], sample: Sample) -> Linear:
    """The weights of least inner error, with none negative. They need not sum to 1, as a mean of images varies less."""
    roots = np.sqrt(sample.weights)[:, None]
    *means, target_mean = (np.average(values, 0, sample.weights) for values in (*members, sample.target))
    columns = np.column_stack([(roots * (own - mean)).ravel() for own, mean in zip(members, means, strict=True)])
    target = (roots * (sample.target - target_mean)).ravel()
    # Each group counts as one observation.
    pull = nnls(columns, target)[1] / np.sqrt(len(np.unique(sample.groups))) / _WEIGHT_SPREAD
    weights = nnls(np.vstack([columns, pull * np.eye(2)]), np.append(target, [pull * _EVEN] * 2))[0]
    return Linear(np.kron(weights[:, None], np.eye(len(target_mean))), target_mean - weights @ means)
