"""DCFA against its rivals: each is tuned on validation purchases, refitted with them, and tested once."""

from typing import Any

import numpy as np

from imgattr_dist.arrays import Floats, Integers
from imgattr_dist.options import FitRecommenderOptions
from imgattr_dist.recommendation.events import Events
from imgattr_dist.recommendation.factors import Factors
from imgattr_dist.recommendation.features import FeatureSpace
from imgattr_dist.recommendation.intervals import kinds_for
from imgattr_dist.recommendation.ranking import ItemScores, Ranked, lead, rank
from imgattr_dist.recommendation.splits import Split, Trial
from imgattr_dist.recommendation.summary import Contestant
from imgattr_dist.recommendation.training import Hyperparameters
from imgattr_dist.recommendation.tuning import Tuned, tune

DCFA, SHUFFLED, POPULAR = "dcfa", "dcfa_shuffled", "popular"
_PENALTIES = (0.02, 0.005, 0.06)
_COUPLINGS = (1.0, 0.1)
_RECENT_SHARE = 0.1


def compare(split: Split, values: Floats, options: FitRecommenderOptions) -> tuple[list[Contestant], Tuned]:
    """Every model's results, best first, and DCFA's settings. `values` are the items' attributes."""
    interval, seed, progress = options.interval, options.seed, options.progress
    ranked: dict[str, Ranked] = {}
    tuned: dict[str, Tuned] = {}
    tuning, testing = (_features(trial, values) for trial in (split.validation, split.test))
    shuffled = testing[np.random.default_rng(seed).permutation(len(testing))]
    inputs = {"mf": testing[:, :0], "vbpr": testing, "dcf": testing[:, :0], DCFA: testing, SHUFFLED: shuffled}
    progress("training models", 0, len(inputs))
    for done, (name, features) in enumerate(inputs.items(), 1):
        if name == SHUFFLED:
            tuned[name] = tuned[DCFA]
        else:
            start, choices = _search(name, split.validation.known, interval, tuned)
            tuned[name] = tune(split.validation, tuning if features.size else features, start, choices, seed)
        factors = tuned[name].fit(split.test.known, features, seed)
        ranked[name] = rank(_as_served(factors, split.test.known), split.test)
        progress("training models", done, len(inputs))
    ranked |= {name: rank(scorer, split.test) for name, scorer in _untrained(split, seed).items()}
    models = [_contestant(name, ranked, split, tuned.get(name)) for name in ranked]
    return sorted(models, key=lambda model: -model.metrics["ndcg@10"]), tuned[DCFA]


def _features(trial: Trial, values: Floats) -> Floats:
    return FeatureSpace.fit(values[trial.known.sales() > 0]).features(values)


def _search(
    name: str, known: Events, interval: str | None, tuned: dict[str, Tuned]
) -> tuple[Hyperparameters, dict[str, Any]]:
    """Where a model's search starts, and what it varies. DCFA takes interval and coupling from the cheaper DCF."""
    penalties = {"penalty": _PENALTIES}
    if name == DCFA:
        return tuned["dcf"].settings, penalties
    if name != "dcf" or known.times is None:
        return Hyperparameters(_PENALTIES[0], projected=name == "vbpr"), penalties
    kinds = [interval] if interval else kinds_for(known.times)
    start = Hyperparameters(_PENALTIES[0], kinds[0], _COUPLINGS[0])
    return start, {"interval": kinds, "coupling": _COUPLINGS} | penalties


def _as_served(factors: Factors, known: Events) -> ItemScores:
    """New users get the popular items."""
    sales = known.sales().astype(np.float32)
    buyers = known.buyers()
    return lambda users, times: np.where(buyers[users, None], factors.scores(users, times), sales)


def _untrained(split: Split, seed: int) -> dict[str, ItemScores]:
    def same_for_all(sales: Integers) -> ItemScores:
        return lambda users, times: np.tile(sales.astype(np.float32), (len(users), 1))

    known = split.test.known
    random = np.random.default_rng(seed)
    scorers = {
        POPULAR: same_for_all(known.sales()),
        "random": lambda users, times: random.random((len(users), known.shape[1]), np.float32),
    }
    if split.kind == "time" and known.times is not None:
        scorers["recent"] = same_for_all(known.rows(known.times >= np.quantile(known.times, 1 - _RECENT_SHARE)).sales())
    return scorers


def _contestant(name: str, ranked: dict[str, Ranked], split: Split, tuned: Tuned | None) -> Contestant:
    returning = ranked[name].of_users(split.test.known.buyers())
    returning_ndcg = returning.ndcg() if len(returning.users) else None
    behind = None if name == DCFA else lead(ranked[DCFA], ranked[name], new_items=split.kind == "items")
    result = Contestant(name=name, metrics=ranked[name].metrics(), returning_ndcg=returning_ndcg, dcfa_lead=behind)
    if tuned is None:
        return result
    shown = ("penalty", "interval", "coupling") if tuned.settings.interval else ("penalty",)
    return result.model_copy(update={key: getattr(tuned.settings, key) for key in shown} | {"epochs": tuned.epochs})
