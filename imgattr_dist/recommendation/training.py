"""Bayesian personalised ranking. One loop fits DCFA, DCF, VBPR and matrix factorisation."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from imgattr_dist.arrays import Floats, Integers, flags_of
from imgattr_dist.errors import JobError
from imgattr_dist.recommendation.events import Events
from imgattr_dist.recommendation.factors import NEUTRAL, Factors, Side
from imgattr_dist.recommendation.intervals import Intervals
from imgattr_dist.recommendation.negatives import PER_PURCHASE, Negatives

_USER_FACTORS = 32
_TIME_FACTORS = 16
_PROJECTED = 32
# A user's row, or a time's, is taken once for a purchase but used against each of its negatives.
_OF_USERS, _OF_TIMES = ("user_factors", "user_tastes"), ("time_factors", "time_tastes")
_OF_ITEMS = ("item_factors", "item_time_factors")
_STEP = 0.1
_SMALLEST_BATCH = 128
_LARGEST_BATCH = 1024
_BATCHES = 16


@dataclass(frozen=True)
class Hyperparameters:
    """With an `interval` the model is dynamic. `projected` learns a projection of the features, as VBPR does."""

    penalty: float
    interval: str | None = None
    coupling: float = 1.0
    projected: bool = False


def ranking_gradients(rows: dict[str, Floats], features: Floats, coupling: float) -> dict[str, Floats]:
    """The gradient of the paper's loss, less its penalty, for the rows of each table that a batch uses.

    In the paper's letters, the tables of users are U and M, those of times T and N, and those of items V and W. The
    items' rows and `features` are (purchases, 1 + negatives, columns), with the bought item first.
    """
    tastes = rows["user_tastes"] @ rows["projection"] if "projection" in rows else rows["user_tastes"]
    liking = _scores(rows["item_factors"], rows["user_factors"]) + _scores(features, tastes)
    by_liking = _misranking_slopes(liking)
    gradients = {}
    if "time_factors" in rows:
        timing = _scores(rows["item_time_factors"], rows["time_factors"]) + _scores(features, rows["time_tastes"])
        timing += NEUTRAL
        by_both = _misranking_slopes(liking * timing)
        by_liking = by_both * timing + coupling * by_liking
        by_timing = by_both * liking + coupling * _misranking_slopes(timing)
        gradients["time_factors"] = _weighted_sums(rows["item_time_factors"], by_timing)
        gradients["item_time_factors"] = by_timing[..., None] * rows["time_factors"][:, None]
        gradients["time_tastes"] = _weighted_sums(features, by_timing)
    gradients["user_factors"] = _weighted_sums(rows["item_factors"], by_liking)
    gradients["item_factors"] = by_liking[..., None] * rows["user_factors"][:, None]
    gradients["user_tastes"] = by_tastes = _weighted_sums(features, by_liking)
    if "projection" in rows:
        gradients |= {"user_tastes": by_tastes @ rows["projection"].T, "projection": rows["user_tastes"].T @ by_tastes}
    return gradients


def _scores(items: Floats, wishes: Floats) -> Floats:
    return (items @ wishes[..., None])[..., 0]


def _weighted_sums(items: Floats, weights: Floats) -> Floats:
    return (weights[:, None] @ items)[:, 0]


def _misranking_slopes(scores: Floats) -> Floats:
    """Of the sum of softplus(a negative's score - the bought item's), by each score."""
    slopes = expit(scores - scores[:, :1])
    slopes[:, 0] = -slopes[:, 1:].sum(1)
    return slopes


class Index:
    """The `rows` of a table that a batch takes; the `distinct` ones, their `uses`, and a matrix that `adds_up` each."""

    def __init__(self, rows: Integers) -> None:
        self.rows = rows
        self.distinct, places, uses = np.unique(rows.ravel(), return_inverse=True, return_counts=True)
        self.adds_up = flags_of(places).T.astype(np.float32)
        self.uses = uses[:, None].astype(np.float32)


class Table:
    """Parameters, trained by Adagrad with one step size a row. A batch costs the same however many rows there are."""

    def __init__(self, values: Floats) -> None:
        self.values = values.astype(np.float32)
        self._squares = np.full((len(values), 1), 0.1, np.float32)

    def descend(self, index: Index, gradients: Floats, penalty: float) -> None:
        """A row is penalised each time it is used, so one penalty suits histories of any length."""
        values = self.values[index.distinct]
        gradient = values * (penalty * index.uses) + index.adds_up @ gradients.reshape(index.rows.size, -1)
        self._squares[index.distinct] += np.square(gradient).mean(1, keepdims=True)
        self.values[index.distinct] = values - gradient * (_STEP / np.sqrt(self._squares[index.distinct]))


class Training:
    """A model in training. Give it `features` with no columns to leave the images out."""

    def __init__(self, events: Events, features: Floats, settings: Hyperparameters, seed: int) -> None:
        self._features = features
        self._settings = settings
        self._random = np.random.default_rng(seed)
        self._events = events
        self._intervals = None
        self._when = None
        if settings.interval and events.times is not None:
            self._intervals = Intervals.of(settings.interval, events.times)
            self._when = self._intervals.rows(events.times)
        self._negatives = Negatives(events, self._when)
        self._tables = self._start()

    def run_epoch(self) -> None:
        features, settings = self._features, self._settings
        for indexes in self._batches():
            rows = {name: table.values.take(indexes[name].rows, axis=0) for name, table in self._tables.items()}
            with np.errstate(invalid="ignore", over="ignore"):
                gradients = ranking_gradients(rows, features.take(indexes["item_factors"].rows, 0), settings.coupling)
            if not np.isfinite(gradients["user_factors"]).all():
                raise JobError("training diverged: the loss is not finite; try another --seed")
            for name, table in self._tables.items():
                if table.values.size:
                    uses = PER_PURCHASE if name in _OF_USERS + _OF_TIMES else 1
                    table.descend(indexes[name], gradients[name], settings.penalty * uses)

    def factors(self) -> Factors:
        """The model as it stands now. Further epochs do not change it."""
        arrays = {name: t.values.copy() for name, t in self._tables.items()}
        sold = self._events.sales() > 0
        tastes = arrays["user_tastes"] @ arrays["projection"] if "projection" in arrays else arrays["user_tastes"]
        liking = Side.of(arrays["user_factors"], tastes, arrays["item_factors"], self._features, sold)
        if not self._intervals:
            return Factors(self._features, liking)
        timing = Side.of(
            arrays["time_factors"], arrays["time_tastes"], arrays["item_time_factors"], self._features, sold
        )
        return Factors(self._features, liking, timing, self._intervals)

    def _start(self) -> dict[str, Table]:
        def positive(rows: int, columns: int) -> Floats:
            """Scores must start above 0: two negative ones multiply to a high one."""
            return self._random.random((rows, columns), np.float32) / columns**0.5

        users, items = self._events.shape
        width = self._features.shape[1]
        start = {"user_factors": positive(users, _USER_FACTORS), "item_factors": positive(items, _USER_FACTORS)}
        start["user_tastes"] = np.zeros((users, _PROJECTED if self._settings.projected else width))
        if self._settings.projected:
            start["projection"] = self._random.normal(0, _PROJECTED**-0.5, (_PROJECTED, width))
        if self._intervals:
            count = len(self._intervals.trained)
            start["time_factors"] = positive(count, _TIME_FACTORS)
            start["item_time_factors"] = positive(items, _TIME_FACTORS)
            start["time_tastes"] = np.zeros((count, width))
        return {name: Table(values) for name, values in start.items()}

    def _batches(self) -> Iterator[dict[str, Index]]:
        """For each batch, the rows that it takes from each table."""
        usable, events = self._negatives.usable, self._events
        when = events.users if self._when is None else self._when
        drawn = self._negatives.draw(self._random)
        samples = np.column_stack([events.users[usable], when[usable], events.items[usable], drawn])
        size = min(max(_SMALLEST_BATCH, len(samples) // _BATCHES), _LARGEST_BATCH)
        every = Index(np.arange(_PROJECTED))
        shuffled = samples[self._random.permutation(len(samples))]
        for batch in np.array_split(shuffled, math.ceil(len(samples) / size)):
            users = Index(batch[:, 0])
            times = Index(batch[:, 1])
            items = Index(batch[:, 2:])
            sides = {_OF_USERS: users, _OF_TIMES: times, _OF_ITEMS: items, ("projection",): every}
            yield {name: index for names, index in sides.items() for name in names}
