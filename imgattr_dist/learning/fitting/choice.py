"""What the inner folds' predictions decide: how outputs become shares, and which model is used."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from imgattr_dist.learning.arrays import Floats
from imgattr_dist.learning.fitting.line_up import BLEND
from imgattr_dist.learning.models.base import Sample
from imgattr_dist.learning.models.predictors import Predictor, Shares


def calibrate(predictor: Predictor, out_of_fold: Floats, sample: Sample) -> Shares:
    """The predictor under a softmax, with the gain and biases of least log loss."""
    outputs, shares = out_of_fold.astype(float), sample.weights[:, None] / sample.weights.sum()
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

    def loss(outputs: Floats) -> Floats:
        return sample.by_group(((sample.target - outputs) ** 2).sum(1))

    losses = {name: loss(outputs) for name, outputs in out_of_fold.items()}
    best = min(losses.values(), key=np.sum)
    halfway = (best + loss(np.average(sample.target, 0, sample.weights))) / 2
    if not _clearly_less(best, halfway):  # With nothing to explain, no model has failed.
        return list(losses)
    return [name for name, own in losses.items() if own.sum() < halfway.sum() or not _clearly_less(best, own)]


def _clearly_less(losses: Floats, others: Floats) -> bool:
    """By two standard errors over the groups."""
    gains = others - losses
    return bool(gains.mean() > 2 * gains.std() / np.sqrt(len(gains)))
