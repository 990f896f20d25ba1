"""The two models that do not work from the attribute matrix alone: the drivers, and ridge on the embedding.

Their outputs become further columns beside the attributes, so that a blend of all three is a plain predictor.
"""

from dataclasses import replace

import numpy as np

from imgattr_dist.arrays import Floats
from imgattr_dist.learning.drivers.effects import Effect, fit_drivers
from imgattr_dist.learning.drivers.rows import Rows
from imgattr_dist.learning.drivers.terms import DriverModel
from imgattr_dist.learning.fitting.candidates import FittedCandidate
from imgattr_dist.learning.fitting.line_up import DRIVERS, EMBEDDING, Candidate
from imgattr_dist.learning.fitting.saved_parts import SideModels
from imgattr_dist.learning.fitting.views import View
from imgattr_dist.learning.models.base import Sample
from imgattr_dist.learning.models.linear import UnitVectorRidge
from imgattr_dist.learning.models.predictors import Linear, OnColumns
from imgattr_dist.learning.validation.folds import splits

# The inner folds only weigh the drivers against other models, and need no more rows for that.
_INNER_ROWS = 8000


def fit_side_models(
    rows: Rows | None, embeddings: Floats | None, sample: Sample, view: View, seed: int
) -> tuple[SideModels, list[Effect], dict[str, FittedCandidate]]:
    """Both models, the drivers' effects, and both as candidates on the widened matrix.

    The drivers are sought in the `rows`, if there are any. The embedding learns the target of `sample`, which is in
    the `view` already.
    """
    attributes, outputs = sample.values.shape[1], sample.target.shape[1]

    def candidate(name: str, first_column: int, out_of_fold: Floats | None) -> FittedCandidate:
        predictor = OnColumns(first_column + np.arange(outputs), Linear(np.eye(outputs), np.zeros(outputs)))
        return FittedCandidate(Candidate(name), predictor, out_of_fold=out_of_fold)

    model, effects = DriverModel([], np.zeros(outputs)), []
    candidates = {}
    if rows:
        drivers = fit_drivers(rows, seed)
        model, effects = drivers.model, drivers.effects
        candidates[DRIVERS] = candidate(DRIVERS, attributes, None)
    if embeddings is None:
        return SideModels(model, None), effects, candidates
    embedded = replace(sample, values=view.of(embeddings))
    ridge = UnitVectorRidge(random_state=seed).fit_sample(embedded)
    candidates[EMBEDDING] = candidate(EMBEDDING, attributes + outputs, ridge.out_of_fold(embedded))
    return SideModels(model, ridge.predictor_), effects, candidates


def cross_fitted(drivers: FittedCandidate, rows: Rows, sample: Sample, view: View, seed: int) -> FittedCandidate:
    """The whole search is made again on each inner fold: drivers found on all rows would flatter themselves."""
    outputs = np.empty(rows.target.shape)
    for train, test in splits(sample.folds(seed)):
        model = fit_drivers(rows.some(train).sampled(_INNER_ROWS, seed), seed).model
        held_out = rows.some(test)
        outputs[test] = model.predict(held_out.scaled, held_out.shown)
    return replace(drivers, out_of_fold=view.of(outputs))
