"""Choosing a model's settings and its number of epochs, on validation purchases only."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from imgattr_dist.arrays import Floats, codes_of, sample_rows, sums_by
from imgattr_dist.recommendation.events import Events
from imgattr_dist.recommendation.factors import Factors
from imgattr_dist.recommendation.ranking import CUTOFFS, rank
from imgattr_dist.recommendation.splits import Trial
from imgattr_dist.recommendation.training import Hyperparameters, Training

_EPOCHS_A_CHECK = 2
_MOST_EPOCHS = 100
_UNTUNED_EPOCHS = 20
_PATIENCE_EPOCHS = 6
# Smaller gains are noise: no reason to train on, or to leave a setting.
_GAIN, _STANDARD_ERRORS = 1.01, 2
_MOST_USERS = 2000


@dataclass(frozen=True)
class Tuned:
    """`qualities` are the validation users' NDCG, averaged over the cut-offs. Without such users there are none."""

    settings: Hyperparameters
    epochs: int
    qualities: Floats = field(default_factory=lambda: np.empty(0))

    def fit(self, events: Events, features: Floats, seed: int) -> Factors:
        training = Training(events, features, self.settings, seed)
        for _ in range(self.epochs):
            training.run_epoch()
        return training.factors()


def tune(trial: Trial, features: Floats, start: Hyperparameters, choices: dict[str, Sequence[Any]], seed: int) -> Tuned:
    """Try the `choices` for one setting at a time, and take one only if it is clearly better."""
    # New users get the same list whatever the settings.
    returning = np.unique(trial.held.users[trial.known.buyers()[trial.held.users]])
    if not len(returning):
        return Tuned(start, _UNTUNED_EPOCHS)
    sample = returning[sample_rows(len(returning), _MOST_USERS, seed)]
    trial = replace(trial, held=trial.held.rows(np.isin(trial.held.users, sample)))
    tried = cache(lambda settings: _stopped_early(trial, features, settings, seed))
    best = tried(start)
    for setting, values in choices.items():
        for value in values:
            rival = tried(replace(best.settings, **{setting: value}))
            if _is_clear(rival.qualities - best.qualities):
                best = rival
    return best


def _is_clear(gains: Floats) -> bool:
    return len(gains) > 1 and gains.mean() > _STANDARD_ERRORS * gains.std(ddof=1) / len(gains) ** 0.5


def _stopped_early(trial: Trial, features: Floats, settings: Hyperparameters, seed: int) -> Tuned:
    training = Training(trial.known, features, settings, seed)
    users = codes_of(trial.held.users)
    best = Tuned(settings, 0)
    highest = 0.0
    last_gain = 0
    for epoch in range(1, _MOST_EPOCHS + 1):
        training.run_epoch()
        if epoch % _EPOCHS_A_CHECK == 0:
            ranked = rank(training.factors().scores, trial)
            qualities = sums_by(users, np.mean([ranked.gains(cutoff) for cutoff in CUTOFFS], axis=0))
            if qualities.mean() > highest * _GAIN:
                last_gain = epoch
            if qualities.mean() >= highest:
                best = Tuned(settings, epoch, qualities)
                highest = qualities.mean()
            if epoch - last_gain >= _PATIENCE_EPOCHS:
                break
    return best
