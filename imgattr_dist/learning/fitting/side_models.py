"""The two models that do not work from the attribute matrix alone: the drivers, and ridge on the embedding.

Their outputs become further columns beside the attributes, so that a blend of all three is a plain predictor.
"""

from dataclasses import dataclass, replace

import numpy as np

from imgattr_dist.arrays import Floats, Sparse, sample_rows
from imgattr_dist.learning.drivers.effects import FittedDrivers, fit_drivers
from imgattr_dist.learning.drivers.rows import Rows
from imgattr_dist.learning.drivers.terms import DriverModel
from imgattr_dist.learning.fitting.candidates import FittedCandidate
from imgattr_dist.learning.fitting.line_up import DRIVERS, EMBEDDING, Candidate
from imgattr_dist.learning.models.base import Sample
from imgattr_dist.learning.models.linear import UnitVectorRidge
from imgattr_dist.learning.models.predictors import Linear, OnColumns, Predictor
from imgattr_dist.learning.portable import Portable
from imgattr_dist.learning.validation.folds import splits

# The inner folds only weigh the drivers against other models, and need no more rows for that.
_INNER_ROWS = 15_000


@dataclass(frozen=True)
class SideModels(Portable, tag="side models"):
    drivers: DriverModel
    embedding: Predictor | None

    def widened(self, scaled: Floats, embeddings: Floats | None, shown: Sparse) -> Floats:
        """The scaled attributes, then the drivers' outputs, then any of the embedding's."""
        outputs = [self.drivers.predict(scaled, shown)]
        if self.embedding and embeddings is not None:
            outputs.append(self.embedding.predict(embeddings))
        return np.hstack([scaled, *outputs], dtype=np.float32)


def fit_side_models(
    rows: Rows, sample: Sample, seed: int, *, cross_fit: bool
) -> tuple[SideModels, FittedDrivers, dict[str, FittedCandidate]]:
    """Both models, the drivers' effects, and both as candidates on the widened matrix.

    The embedding learns the target of `sample`. `cross_fit` asks for the drivers' out-of-fold predictions.
    """
    drivers, outputs = fit_drivers(rows, seed), rows.target.shape[1]

    def candidate(name: str, first_column: int, out_of_fold: Floats | None) -> FittedCandidate:
        predictor = OnColumns(first_column + np.arange(outputs), Linear(np.eye(outputs), np.zeros(outputs)))
        return FittedCandidate(Candidate(name), predictor, out_of_fold=out_of_fold)

    attributes, embeddings = rows.scaled.shape[1], rows.data.embeddings
    candidates = {DRIVERS: candidate(DRIVERS, attributes, _out_of_fold(rows, sample, seed) if cross_fit else None)}
    if embeddings is None:
        return SideModels(drivers.model, None), drivers, candidates
    ridge = UnitVectorRidge(random_state=seed).fit_sample(replace(sample, values=embeddings))
    candidates[EMBEDDING] = candidate(EMBEDDING, attributes + outputs, ridge.out_of_fold_)
    return SideModels(drivers.model, ridge.predictor_), drivers, candidates


def _out_of_fold(rows: Rows, sample: Sample, seed: int) -> Floats:
    """The whole search is made again on each inner fold: drivers found on all rows would flatter themselves."""
    outputs = np.empty(rows.target.shape)
    for train, test in splits(sample.folds(seed)):
        training, held_out = np.flatnonzero(train), rows.some(test)
        model = fit_drivers(rows.some(training[sample_rows(len(training), _INNER_ROWS, seed)]), seed).model
        outputs[test] = model.predict(held_out.scaled, held_out.shown)
    return outputs
