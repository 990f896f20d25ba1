"""The blend: the mean of the attribute models, weighed against the embedding and the drivers."""

import numpy as np
from scipy.optimize import nnls

from imgattr_dist.arrays import Floats
from imgattr_dist.learning.fitting.candidates import FittedCandidate
from imgattr_dist.learning.fitting.line_up import BLEND, BLENDED, DRIVERS, EMBEDDING, Candidate
from imgattr_dist.learning.models.base import Sample
from imgattr_dist.learning.models.predictors import Blend, OnColumns, Predictor, WeightedSum

# The prior deviation of the gap between the attributes' weight and the embedding's. The two models are so alike that
# a few hundred rows cannot say which is better, and an even mix then does best.
_WEIGHT_GAP = 0.5
_ATTRIBUTES = "attributes"


def blend(rivals: dict[str, FittedCandidate], sample: Sample, attributes: int) -> FittedCandidate | None:
    """A predictor on the widened matrix, whose first columns are the `attributes`. None with under two members."""
    of_attributes = {name: np.asarray(rivals[name].out_of_fold) for name in BLENDED if name in rivals}
    of_sides = [name for name in (EMBEDDING, DRIVERS) if name in rivals]
    if len(of_attributes) + len(of_sides) < 2:
        return None
    predictors: dict[str, Predictor] = {name: rivals[name].predictor for name in of_sides}
    outputs = {name: np.asarray(rivals[name].out_of_fold) for name in of_sides}
    if of_attributes:
        members = sound_members(of_attributes, sample)
        predictors[_ATTRIBUTES] = OnColumns(np.arange(attributes), Blend([rivals[name].predictor for name in members]))
        outputs[_ATTRIBUTES] = np.mean([of_attributes[name] for name in members], 0)
    weights = {name: weight for name, weight in _weights(outputs, sample).items() if weight > 0}
    predictor = WeightedSum([predictors[name] for name in weights], np.array(list(weights.values())))
    out_of_fold = np.sum([weight * outputs[name] for name, weight in weights.items()], 0)
    return FittedCandidate(Candidate(BLEND), predictor, out_of_fold=out_of_fold)


def _weights(outputs: dict[str, Floats], sample: Sample) -> dict[str, float]:
    """Those of least inner error that sum to 1, with none negative."""
    roots = np.sqrt(sample.weights)[:, None]
    errors = np.column_stack([(roots * (own - sample.target)).ravel() for own in outputs.values()])
    # The errors of an even mix then count as one observation a group.
    errors *= np.sqrt(len(np.unique(sample.groups))) / (np.linalg.norm(errors.mean(1)) or 1)
    gap = np.array([(name == _ATTRIBUTES) - (name == EMBEDDING) for name in outputs]) / _WEIGHT_GAP
    penalised = np.vstack([errors, gap * ({_ATTRIBUTES, EMBEDDING} <= set(outputs))])
    # The least of a quadratic form among weights that sum to 1 is this solution, rescaled.
    weights = nnls(np.vstack([penalised, np.ones(len(outputs))]), np.append(np.zeros(len(penalised)), 1))[0]
    return dict(zip(outputs, weights / weights.sum(), strict=True))


def sound_members(out_of_fold: dict[str, Floats], sample: Sample) -> list[str]:
    """The models fit to blend: all but those that clearly explain less than half of what the best one does."""
    losses = {name: sample.squared_errors(outputs) for name, outputs in out_of_fold.items()}
    best = min(losses.values(), key=np.sum)
    halfway = (best + sample.squared_errors(np.average(sample.target, 0, sample.weights))) / 2
    if not clearly_less(best, halfway):  # With nothing to explain, no model has failed.
        return list(losses)
    return [name for name, own in losses.items() if own.sum() < halfway.sum() or not clearly_less(best, own)]


def clearly_less(losses: Floats, others: Floats) -> bool:
    """By two standard errors over the groups."""
    gains = others - losses
    return bool(gains.mean() > 2 * gains.std() / np.sqrt(len(gains)))
