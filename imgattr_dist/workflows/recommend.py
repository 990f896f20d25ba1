"""`recommend fit` and `recommend top`: from purchases to a list of images for each user."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from imgattr_dist.errors import InputError
from imgattr_dist.learning.data.attributes import GRID, Attribute, attributes_of, check_versions, choose_families
from imgattr_dist.options import FitRecommenderOptions, RecommendOptions
from imgattr_dist.options.fields import command
from imgattr_dist.recommendation.catalogue import narrowed, values_of
from imgattr_dist.recommendation.events import read_events, user_id
from imgattr_dist.recommendation.features import FeatureSpace
from imgattr_dist.recommendation.leanings import Leaning, leanings
from imgattr_dist.recommendation.recommender import Pick, Recommender
from imgattr_dist.recommendation.splits import split_events
from imgattr_dist.recommendation.summary import RecommenderSummary, summarise_recommender
from imgattr_dist.records import Record
from imgattr_dist.runs.folder import Json, RunFolder
from imgattr_dist.sheets.sheet import LeftOut, warn_of
from imgattr_dist.sheets.times import parse_time
from imgattr_dist.sheets.writer import csv_bytes
from imgattr_dist.storage.commit import Commit, StoredFamily
from imgattr_dist.storage.locations import writing
from imgattr_dist.storage.objects import Location
from imgattr_dist.storage.store import Store

log = logging.getLogger(__name__)

_PURPOSE = "recommend fit"


class _Card(Record):
    families: list[StoredFamily]


@dataclass(frozen=True)
class RecommendRun:
    """`metrics` is the content of metrics.json, `summary` the same with types, and `headlines` says it in sentences."""

    path: str
    metrics: Json
    headlines: list[str]
    summary: RecommenderSummary


class ListRow(NamedTuple):
    """A row of the CSV that `recommend top --out` writes."""

    user: str
    rank: int
    image: str
    score: float
    new: bool


@dataclass(frozen=True)
class Recommendation:
    """A user who is not `known` gets the popular images, and has no leanings."""

    user: str
    known: bool
    choices: list[Pick]
    leanings: list[Leaning]

    @property
    def rows(self) -> list[ListRow]:
        return [ListRow(self.user, rank, pick.image, pick.score, pick.new) for rank, pick in enumerate(self.choices, 1)]


@command(FitRecommenderOptions)
def fit_recommender(options: FitRecommenderOptions) -> RecommendRun:
    """Compare DCFA with simpler models on held-out purchases, then fit it to all of them and save it in `run`.

    `events` is a file, or a pandas or Arrow table, with a row for each purchase of an image of `store`.

    >>> fit_recommender("store", "purchases.csv", "run").headlines[0]
    'DCFA beats the most popular images (NDCG@10 +0.041, 95% interval +0.022 to +0.060).'
    """
    snapshot = Store(options.store).current()
    folder = RunFolder(options.run)
    used = _families(snapshot.commit, options.families)
    seed = options.seed
    progress = options.progress
    stocked = sorted(snapshot.read(["image"])["image"].to_pylist())
    purchases, users, left_out = read_events(options, stocked, snapshot.commit.source)
    warn_of(left_out)
    if purchases.times is None:
        if options.interval:
            raise InputError("--interval needs a `timestamp` column; name another with --time-column")
        log.warning("no `timestamp` column, or an empty one: time is left out (name another with --time-column)")
    purchases, images = narrowed(purchases, stocked)
    parts = split_events(purchases, options.split or ("random" if purchases.times is None else "time"), seed)
    attributes = attributes_of(used)
    sold = purchases.sales() > 0
    values = values_of(snapshot, attributes, images)
    unmeasured = [images[item] for item in np.flatnonzero(sold & np.isnan(values).all(1))]
    if len(unmeasured) == sold.sum():
        raise InputError("no bought image has all the attributes: run `imgattr extract`, or name other --families")
    left_out += LeftOut.of("bought images are not measured, so their looks are not used", unmeasured)
    folder.check_writable()

    # Only now, so that `top` never loads what only fitting needs.
    from imgattr_dist.recommendation.comparison import compare
    from imgattr_dist.report.recommendation import headlines, recommendation_report
    from imgattr_dist.threads import one_thread

    with one_thread():
        contestants, tuned = compare(parts, values, options)
        space = FeatureSpace.fit(values[sold])
        progress("fitting DCFA to all purchases", 0, 1)
        factors = tuned.fit(purchases, space.features(values), seed)
        progress("fitting DCFA to all purchases", 1, 1)
    model = Recommender(users, images, purchases.users, purchases.items, space, factors)
    model = model.stocked_from(snapshot, attributes)
    about = {"snapshot": snapshot.path, "seed": seed, "attributes": len(attributes), "left_out": left_out}
    summary = summarise_recommender(model, parts, tuned=len(tuned.qualities) > 0, models=contestants, **about)
    files = {"report.html": recommendation_report(summary, model, attributes, snapshot)}
    metrics = folder.save(_PURPOSE, _Card(families=used), model, summary, files)
    return RecommendRun(folder.url, metrics, headlines(summary), summary)


@command(RecommendOptions)
def recommend(options: RecommendOptions) -> list[Recommendation]:
    """The best images for one user or for all. With `store`, they come from the images that it holds now.

    >>> recommend("run", "007", top=1)[0].choices
    [Pick(image='shoes/014.jpg', score=2.3, new=False)]
    """
    top, new = options.top, options.new
    time = None if options.at is None else parse_time(options.at, "--at")
    model, attributes = load_recommender(options.run, options.store)
    if time is not None and model.factors.intervals is None:
        log.warning("--at changes nothing: this run's purchases have no times")
    if new and model.sales.all():
        raise InputError("--new finds nothing: every image has been bought; give --store to rank images added since")
    name = None if options.user is None else user_id(options.user)
    if name is None or name in model.users:
        users = np.arange(len(model.users)) if name is None else np.array([model.users.index(name)])
        lists = zip(users, model.lists(users, time, top, only_new=new), leanings(model, attributes, users), strict=True)
        found = [Recommendation(model.users[row], True, chosen, leans) for row, chosen, leans in lists]
    elif new:
        raise InputError(f"--new needs a user with purchases, and {name!r} has none")
    else:
        found = [Recommendation(name, False, model.popular(top), [])]
    if options.out is not None:
        with writing(options.out) as file:
            file.write(csv_bytes([ListRow._fields, *(row for one in found for row in one.rows)]))
    return found


def _families(commit: Commit, names: Sequence[str]) -> list[StoredFamily]:
    """Unless it is asked for, the grid stays out: its thousand columns would drown the rest."""
    chosen = choose_families(commit, names)
    if not chosen:
        raise InputError("the table has no named attributes: run `imgattr extract` with --families concepts or pixel")
    return [family for family in chosen if names or family.name != GRID] or chosen


def load_recommender(run: Location, store: Location | None = None) -> tuple[Recommender, list[Attribute]]:
    """A saved recommender and its attributes. With `store`, it offers the images that are there now."""
    model, families = RunFolder(run).load(_PURPOSE, _tried_out)
    attributes = attributes_of(families)
    if store is not None:
        snapshot = Store(store).current()
        check_versions(families, snapshot.commit.families, str(store), "fit again")
        model = model.stocked_from(snapshot, attributes)
        if not model.images:
            raise InputError(f"{store} holds no measured image")
    return model, attributes


def _tried_out(card: dict[str, Any], model: Recommender) -> tuple[Recommender, list[StoredFamily]]:
    """Use each part of a saved model once, so that a damaged one fails as it is loaded."""
    families = _Card.model_validate(card).families
    last_user = np.array([len(model.users) - 1])
    list(model.lists(last_user, None, 1, only_new=False))
    model.space.features(np.zeros((1, len(attributes_of(families))), np.float32))
    list(leanings(model, attributes_of(families), last_user))
    return model, families
