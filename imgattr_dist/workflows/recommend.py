"""`recommend fit` and `recommend top`: from purchases to a list of images for each user."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from imgattr_dist.errors import InputError
from imgattr_dist.learning.data.dataset import Attribute, attributes_of, choose_families
from imgattr_dist.learning.data.points import GRID
from imgattr_dist.names import choices, name_list
from imgattr_dist.progress import Progress, no_progress
from imgattr_dist.recommendation.catalogue import narrowed, values_of
from imgattr_dist.recommendation.events import EventColumns, read_events, user_id
from imgattr_dist.recommendation.features import FeatureSpace
from imgattr_dist.recommendation.intervals import INTERVALS
from imgattr_dist.recommendation.leanings import Leaning, leanings
from imgattr_dist.recommendation.recommender import Choice, Recommender
from imgattr_dist.recommendation.splits import SPLITS, split_events
from imgattr_dist.runs.folder import FORMAT, RunFolder, json_bytes
from imgattr_dist.sheets.keys import LeftOut
from imgattr_dist.sheets.times import parse_time
from imgattr_dist.sheets.writer import csv_bytes
from imgattr_dist.storage.commit import Commit, StoredFamily
from imgattr_dist.storage.locations import writing
from imgattr_dist.storage.objects import Location
from imgattr_dist.storage.store import Snapshot, Store

log = logging.getLogger(__name__)

_PURPOSE = "recommend fit"


@dataclass(frozen=True)
class RecommendRun:
    """`metrics` is the content of metrics.json, and `headlines` says it in sentences."""

    path: str
    metrics: dict[str, Any]
    headlines: list[str]


@dataclass(frozen=True)
class Recommendation:
    """A user who is not `known` gets the popular images, and has no leanings."""

    user: str
    known: bool
    choices: list[Choice]
    leanings: list[Leaning]


def fit_recommender(
    store: Location,
    events: Location,
    run: Location,
    *,
    split: str | None = None,
    interval: str | None = None,
    families: str | Sequence[str] | None = None,
    user_column: str = "user",
    key: str = "image",
    time_column: str | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
) -> RecommendRun:
    """Compare DCFA with simpler models on held-out purchases, then fit it to all of them and save it."""
    _check_options(split, interval, seed)
    snapshot, folder = Store(store).current(), RunFolder(run)
    used = _families(snapshot.commit, name_list(families))
    stocked = sorted(snapshot.read(["image"])["image"].to_pylist())
    columns = EventColumns(user_column, key, time_column)
    purchases, users, left_out = read_events(events, columns, stocked, snapshot.commit.source)
    for item in left_out:
        log.warning("left out: %s", item)
    if purchases.times is None:
        if interval:
            raise InputError("--interval needs a `timestamp` column; name another with --time-column")
        log.warning("no `timestamp` column, or an empty one: time is left out (name another with --time-column)")
    purchases, images = narrowed(purchases, stocked)
    parts = split_events(purchases, split or ("random" if purchases.times is None else "time"), seed)
    attributes, sold = attributes_of(used), purchases.sales() > 0
    values = values_of(snapshot, attributes, images)
    blank = [images[item] for item in np.flatnonzero(sold & np.isnan(values).all(1))]
    if len(blank) == sold.sum():
        raise InputError("no bought image has all the attributes: run `imgattr extract`, or name other --families")
    left_out += LeftOut.of("bought images are not measured, so their looks are not used", blank)
    folder.check_writable()

    # Only now, so that bad input is refused before torch loads, and `top` never loads it.
    from imgattr_dist.recommendation.comparison import compare
    from imgattr_dist.recommendation.summary import summary
    from imgattr_dist.report.recommendation import headlines, recommendation_report
    from imgattr_dist.threads import one_thread

    with one_thread():
        comparison, space = compare(parts, values, interval, seed, progress), FeatureSpace.fit(values[sold])
        progress("fitting DCFA to all purchases", 0, 1)
        factors = comparison.tuned.fit(purchases, space.features(values), seed)
        progress("fitting DCFA to all purchases", 1, 1)
    model = Recommender(users, images, purchases.users, purchases.items, space, factors)
    model = model.stocked_from(snapshot, attributes)
    about = {"format": FORMAT, "snapshot": snapshot.path, "seed": seed, "attributes": len(attributes)}
    metrics = json.loads(json_bytes(about | summary(model, parts, comparison, left_out)))
    files = {"report.html": recommendation_report(metrics, model, attributes, snapshot)}
    metrics = folder.save(_PURPOSE, {"families": [family.model_dump() for family in used]}, model, metrics, files)
    return RecommendRun(folder.url, metrics, headlines(metrics))


def recommend(
    run: Location,
    user: str | None = None,
    *,
    at: str | None = None,
    top: int = 10,
    new: bool = False,
    store: Location | None = None,
    out: Location | None = None,
) -> list[Recommendation]:
    """The best images for one user or for all. With `store`, they come from the images that it holds now."""
    if top < 1:
        raise InputError("--top must be at least 1")
    time = None if at is None else parse_time(str(at), "--at")
    model, attributes = load_recommender(run, store)
    if time is not None and model.factors.intervals is None:
        log.warning("--at changes nothing: this run's purchases have no times")
    if new and model.sales.all():
        raise InputError("--new finds nothing: every image has been bought; give --store to rank images added since")
    name = None if user is None else user_id(str(user))
    if name is None or name in model.users:
        users = np.arange(len(model.users)) if name is None else np.array([model.users.index(name)])
        lists = zip(users, model.lists(users, time, top, only_new=new), leanings(model, attributes, users), strict=True)
        found = [Recommendation(model.users[row], True, chosen, leans) for row, chosen, leans in lists]
    elif new:
        raise InputError(f"--new needs a user with purchases, and {name!r} has none")
    else:
        found = [Recommendation(name, False, model.popular(top), [])]
    if out is not None:
        with writing(out) as file:
            file.write(csv_bytes([LIST_COLUMNS, *list_rows(found)]))
    return found


LIST_COLUMNS = ("user", "rank", "image", "score", "new")


def list_rows(found: Sequence[Recommendation]) -> list[tuple[str, int, str, float, bool]]:
    return [(one.user, rank, c.image, c.score, c.new) for one in found for rank, c in enumerate(one.choices, 1)]


def _check_options(split: str | None, interval: str | None, seed: int) -> None:
    for option, value, known in (("split", split, SPLITS), ("interval", interval, INTERVALS)):
        if value is not None and value not in known:
            raise InputError(f"there is no --{option} {value!r}; {choices(value, known)}")
    if seed < 0:
        raise InputError("--seed must be at least 0")


def _families(commit: Commit, names: list[str]) -> list[StoredFamily]:
    """Unless it is asked for, the grid stays out: its thousand columns would drown the rest."""
    chosen = choose_families(commit, names)
    if not chosen:
        raise InputError("the table has no named attributes: run `imgattr extract` with --families concepts or pixel")
    return [family for family in chosen if names or family.name != GRID] or chosen


def load_recommender(run: Location, store: Location | None = None) -> tuple[Recommender, list[Attribute]]:
    model, families = RunFolder(run).load(_PURPOSE, _tried_out)
    attributes = attributes_of(families)
    if store is not None:
        model = model.stocked_from(_matching(store, families), attributes)
        if not model.images:
            raise InputError(f"{store} holds no measured image")
    return model, attributes


def _tried_out(card: dict[str, Any], model: Recommender) -> tuple[Recommender, list[StoredFamily]]:
    families = [StoredFamily.model_validate(family) for family in card["families"]]
    last_user = np.array([len(model.users) - 1])
    list(model.lists(last_user, None, 1, only_new=False))
    model.space.features(np.zeros((1, len(attributes_of(families))), np.float32))
    list(leanings(model, attributes_of(families), last_user))
    return model, families


def _matching(store: Location, families: Sequence[StoredFamily]) -> Snapshot:
    snapshot = Store(store).current()
    for family in families:
        held = snapshot.commit.family(family.name)
        if held is None or held.version != family.version:
            has = f"has {held.version}" if held else "lacks it"
            raise InputError(f"the run needs family {family.name} {family.version}, and {store} {has}: fit again")
    return snapshot
