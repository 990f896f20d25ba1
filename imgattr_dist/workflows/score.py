"""`score` and `explain`: using a saved run."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.attributes.family import Family
from imgattr_dist.attributes.registry import Settings, build_families, overridden
from imgattr_dist.errors import InputError
from imgattr_dist.extraction.goal import Compute
from imgattr_dist.extraction.listing import list_images
from imgattr_dist.extraction.streaming import measure_listing
from imgattr_dist.learning.data.points import Clicks, grid_size, read_clicks
from imgattr_dist.progress import Progress, no_progress
from imgattr_dist.runs.class_order import ClassOrder
from imgattr_dist.runs.folder import RunFolder
from imgattr_dist.runs.model import TrainedModel
from imgattr_dist.sheets.writer import csv_bytes
from imgattr_dist.storage.locations import writing
from imgattr_dist.storage.objects import Location
from imgattr_dist.storage.parts import OK, to_column
from imgattr_dist.storage.store import Snapshot, Store
from imgattr_dist.workflows.extract import Image, load_picture, measure_picture

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Explanation:
    """`average` is the score of an image that is average in every attribute; the `contributions` sum to the rest.

    For classes or shares, the score is the share of `predicted_class`.
    """

    score: float
    predicted_class: str
    unfamiliar: bool
    average: float
    contributions: list[dict[str, Any]]


def load_model(run: Location) -> TrainedModel:
    """The model of a run folder. Its `predict` takes rows of an attribute table."""
    return RunFolder(run).load("train", TrainedModel.restored)


def score(
    run: Location,
    images: Location,
    out: Location | None = None,
    *,
    best: str | None = None,
    points: Location | None = None,
    settings: Settings | None = None,
    engine: str | None = None,
    workers: int | None = None,
    address: str | None = None,
    progress: Progress = no_progress,
) -> pa.Table:
    """Rank the images of a folder, a prefix or a store, and write the ranking to `out` as CSV.

    The highest score comes first. Where the target is classes or shares, each class stays together, the one named
    `best` leads, and `score` is then its share.
    """
    model, compute = _usable_model(run), Compute(engine, workers, address)
    order = ClassOrder.of(model.card, best)
    names, source, tables = _rows(model, images, settings, compute, progress)
    clicks = _clicks(model, points, names, source)
    ranked = pa.concat_tables([_scored(model, rows, clicks, order) for rows in tables] or [pa.table({})])
    if not len(ranked):
        raise InputError(f"there are no images in {images}")
    ranked = order.sorted(ranked)
    if out is not None:
        with writing(out) as file:
            file.write(csv_bytes([ranked.column_names]))
            for batch in ranked.to_batches(2**16):
                file.write(csv_bytes(zip(*(column.to_pylist() for column in batch.columns), strict=True)))
    return ranked


def explain(run: Location, image: Image, *, settings: Settings | None = None) -> Explanation:
    """Which attributes raise and lower one image's score, largest first."""
    model = _usable_model(run)
    if model.takes_points:
        raise InputError("a run trained with --points has no named attributes to explain a score by")
    measured = measure_picture(load_picture(image), _families(model, settings))
    columns = [column for family in model.card.families for column in family.columns]
    (values,) = model.values_of(pa.table({c.name: to_column(np.array([measured[c.name]]), c) for c in columns}))
    predicted, outcome = model.predict_values(values[None]), model.parameters.outcome
    output = int(predicted.argmax())
    average, shares = model.contributions(values, output)
    (scaled,) = model.parameters.scaler.transform(values[None], fenced=False)
    contributions = [
        {
            "attribute": a.name,
            "label": a.label,
            "value": float(values[i]),
            "deviations": float(scaled[i]),
            "contribution": float(shares[i]),
        }
        for i, a in sorted(enumerate(model.card.attributes), key=lambda pair: -abs(shares[pair[0]]))
        if shares[i]
    ]
    name, unfamiliar = outcome.classes[outcome.class_of(predicted)[0]], bool(model.unfamiliar(values[None])[0])
    return Explanation(float(predicted[0, output]), name, unfamiliar, average, contributions)


def _usable_model(run: Location) -> TrainedModel:
    model = load_model(run)
    if model.card.verdict != "signal":
        log.warning("this run's verdict is 'no evidence': its scores may mean nothing")
    return model


def _families(model: TrainedModel, overrides: Settings | None) -> list[Family]:
    stored = {family.name: family.settings for family in model.card.families}
    families = build_families(stored, overridden(stored, overrides))
    versions = {family.name: family.version for family in families}
    model.check_versions(versions, "this installation", "extract and train again, or score a store of that version")
    return families


def _rows(
    model: TrainedModel, images: Location, settings: Settings | None, compute: Compute, progress: Progress
) -> tuple[Callable[[], pa.Table], str, Iterator[pa.Table]]:
    """A way to get the images' names, where the images lie, and their attributes in batches."""
    store = Store(images)
    if commit := store.latest():
        versions = {family.name: family.version for family in commit.families}
        model.check_versions(versions, store.url, "bring the store up to date with `imgattr extract`, or train again")
        snapshot = Snapshot(store.objects, commit)
        tables = snapshot.scan(["image", "status", "families", *model.columns])
        return lambda: snapshot.read(["image"]), commit.source, tables
    families, listing = _families(model, settings), list_images(store.objects)
    return lambda: listing.objects, store.url, measure_listing(store.url, listing, families, compute, progress)


def _clicks(model: TrainedModel, points: Location | None, names: Callable[[], pa.Table], source: str) -> Clicks | None:
    if points is None:
        if model.takes_points:
            log.warning("this run was trained with --points; without them, all cells of an image weigh the same")
        return None
    if not model.takes_points:
        raise InputError("this run was trained without --points, so it has no use for them")
    clicks = read_clicks(points, names()["image"].to_pylist(), grid_size(model.card.attributes), source)
    for item in clicks.left_out:
        log.warning("left out: %s", item)
    return clicks


def _scored(model: TrainedModel, rows: pa.Table, clicks: Clicks | None, order: ClassOrder) -> pa.Table:
    values, unusable = model.values_of(rows, clicks), ~model.can_score(rows)
    predicted, outcome = model.predict_values(values), model.parameters.outcome
    lacking = pc.and_(pc.equal(rows["status"], OK), unusable)
    columns = [
        ("image", rows["image"]),
        ("score", pa.array(order.scores(predicted), pa.float64(), mask=unusable)),
        ("class", pa.array(np.array(outcome.classes, object)[outcome.class_of(predicted)], pa.string(), mask=unusable)),
        ("unfamiliar", pa.array(model.unfamiliar(values), pa.bool_(), mask=unusable)),
        ("status", pc.if_else(lacking, "not measured", rows["status"])),
    ]
    if clicks:
        columns.append(("points", pa.array(values[:, -clicks.width :].sum(1).astype(int))))
    taken = {name for name, _ in columns}
    for position, name in enumerate([] if model.card.kind == "score" else outcome.classes):
        shares = pa.array(predicted[:, position], pa.float64(), mask=unusable)
        columns.append((f"{name}_share" if name in taken else name, shares))
    return pa.table(dict(columns))
