"""Choosing a model's settings and its number of epochs, on validation purchases only."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from imgattr_dist.learning.arrays import Floats, sample_rows
from imgattr_dist.learning.recommendation.events import Events
from imgattr_dist.learning.recommendation.factors import Factors
from imgattr_dist.learning.recommendation.ranking import CUTOFFS, rank
from imgattr_dist.learning.recommendation.splits import Trial
from imgattr_dist.learning.recommendation.training import Recipe, Training

_EPOCHS_A_CHECK, _MOST_EPOCHS, _UNTUNED_EPOCHS = 2, 100, 20
_PATIENCE_EPOCHS = 6
# A smaller gain is noise, and no reason to train on or to leave a default.
_GAIN = 1.01
_MOST_USERS = 2000


@dataclass(frozen=True)
class Tuned:
    """`quality` is the validation NDCG, averaged over the cut-offs; NaN if there was nothing to validate on."""

    recipe: Recipe
    epochs: int
    quality: float

    def fit(self, events: Events, features: Floats, seed: int) -> Factors:
        training = Training(events, features, self.recipe, seed)
        for _ in range(self.epochs):
            training.run_epoch()
        return training.factors()


def tune(trial: Trial, features: Floats, start: Recipe, choices: dict[str, Sequence[Any]], seed: int) -> Tuned:
    """Try the `choices` for one setting at a time, keeping the best so far."""
    # New users get the same list whatever the settings.
    returning = np.unique(trial.held.users[trial.known.buyers()[trial.held.users]])
    if not len(returning):
        return Tuned(start, _UNTUNED_EPOCHS, np.nan)
    sample = returning[sample_rows(len(returning), _MOST_USERS, seed)]
    trial = replace(trial, held=trial.held.rows(np.isin(trial.held.users, sample)))
    tried = cache(lambda recipe: _stopped_early(trial, features, recipe, seed))
    best = tried(start)
    for setting, values in choices.items():
        for value in values:
            rival = tried(replace(best.recipe, **{setting: value}))
            best = rival if rival.quality > best.quality * _GAIN else best
    return best


def _stopped_early(trial: Trial, features: Floats, recipe: Recipe, seed: int) -> Tuned:
    training, best, last_gain = Training(trial.known, features, recipe, seed), Tuned(recipe, 0, 0), 0
    for epoch in range(1, _MOST_EPOCHS + 1):
        training.run_epoch()
        if epoch % _EPOCHS_A_CHECK == 0:
            ranked = rank(training.factors().scores, trial)
            quality = float(np.mean([ranked.ndcg(cutoff) for cutoff in CUTOFFS]))
            last_gain = epoch if quality > best.quality * _GAIN else last_gain
            best = Tuned(recipe, epoch, quality) if quality >= best.quality else best
            if epoch - last_gain >= _PATIENCE_EPOCHS:
                break
    return best
