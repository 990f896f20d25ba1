"""`score` and `explain`: using a saved run."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa

from imgattr_dist.attributes.family import Family
from imgattr_dist.attributes.registry import Settings, build_families, overridden
from imgattr_dist.errors import InputError
from imgattr_dist.extraction.listing import list_images
from imgattr_dist.extraction.unstored import as_row, load_picture, measure_files, measure_listing, measure_picture
from imgattr_dist.learning.data.attributes import check_versions
from imgattr_dist.learning.data.points import Clicks, grid_size, read_clicks
from imgattr_dist.options import ExplainOptions, ScoreOptions
from imgattr_dist.options.fields import command
from imgattr_dist.options.types import Image
from imgattr_dist.runs.explanation import Explanation, explanation_of
from imgattr_dist.runs.folder import RunFolder
from imgattr_dist.runs.model import Model
from imgattr_dist.runs.scorer import Scorer
from imgattr_dist.search.matches import stored_row
from imgattr_dist.sheets.writer import csv_bytes
from imgattr_dist.storage.locations import is_object, normalise, writing
from imgattr_dist.storage.objects import Location
from imgattr_dist.storage.parts import OK
from imgattr_dist.storage.store import SNAPSHOTS, Snapshot, Store

log = logging.getLogger(__name__)


class _Images(NamedTuple):
    """A way to get the images' `names`, the folder or prefix that they lie in, and their attributes in batches."""

    names: Callable[[], list[str]]
    source: str
    batches: Iterator[pa.Table]


def load_model(run: Location) -> Model:
    """The model in the folder that `train` wrote.

    >>> load_model("run").predict(read_table("store"))
    array([4.61, 3.2 , ...])
    """
    return RunFolder(run).load("train", Model.restored)


@command(ScoreOptions)
def score(options: ScoreOptions) -> pa.Table:
    """Rank `images`, best first, and give the ranking as an Arrow table. With `out`, also write it there as CSV.

    `images` is a folder, a prefix, a store, one file, one file's bytes, or a list of files and bytes. Bytes are named
    by their place in the list, as `#0`. Where the target is classes or shares, each class stays together.

    >>> score("run", ["a.jpg", "b.jpg"])["image"].to_pylist()
    ['b.jpg', 'a.jpg']
    """
    model = _usable_model(options.run)
    images = _find_images(model, options)
    scorer = Scorer(model, options.best, _clicks(model, options.points, images))
    scored = pa.concat_tables([scorer.scored(rows) for rows in images.batches] or [pa.table({})])
    if not len(scored):
        raise InputError(f"there are no images in {options.images!s}")
    ranked = scorer.ranked(scored)
    if options.out is not None:
        with writing(options.out) as file:
            file.write(csv_bytes([ranked.column_names]))
            for batch in ranked.to_batches(2**16):
                file.write(csv_bytes(zip(*(column.to_pylist() for column in batch.columns), strict=True)))
    return ranked


@command(ExplainOptions)
def explain(options: ExplainOptions) -> Explanation:
    """Where one image stands on each driver, and what goes with a higher score.

    `image` is a file, its bytes, or a key of a store.

    >>> explain("run", "shoes/001.jpg").advice[0].attribute
    'light'
    """
    model, image = _usable_model(options.run), options.image
    if model.takes_points:
        raise InputError("a run trained with --points has no named attributes to explain a score by")
    if not isinstance(image, bytes) and (options.store or not _names_a_file(image)):
        return explanation_of(model, _row_of_key(model, os.fspath(image), options.store), options.best)
    values = measure_picture(load_picture(image), _families(model, options.settings))
    return explanation_of(model, pa.table(as_row(values, model.card.families)), options.best)


def _usable_model(run: Location) -> Model:
    model = load_model(run)
    if model.card.verdict != "signal":
        log.warning("this run's verdict is 'no evidence': its scores may mean nothing")
    elif model.card.signal_is_only_drivers:
        log.warning("this run found drivers, but its model did not predict unseen images: its scores may mean little")
    return model


def _families(model: Model, overrides: Settings) -> list[Family]:
    stored = {family.name: family.settings for family in model.card.families}
    families = build_families(stored, overridden(stored, overrides))
    check_versions(
        model.card.families, families, "this installation", "extract and train again, or score a store of that version"
    )
    return families


def _matching_snapshot(model: Model, store: Store) -> Snapshot | None:
    if (commit := store.latest()) is None:
        return None
    remedy = "bring the store up to date with `imgattr extract`, or train again"
    check_versions(model.card.families, commit.families, store.url, remedy)
    return Snapshot(store.objects, commit)


def _names_a_file(location: Location) -> bool:
    return "://" in (url := normalise(location)) or os.path.isfile(url)


def _row_of_key(model: Model, key: str, location: Location | None) -> pa.Table:
    store = Store(location or model.card.snapshot.rpartition(f"/{SNAPSHOTS}/")[0])
    snapshot = _matching_snapshot(model, store)
    missing = f"{key} is not" if location else f"there is no file {key}, nor is it"
    if snapshot is None:
        raise InputError(f"{missing} an image of a store: {store.url} holds no table. Name one with --store")
    if (row := stored_row(snapshot, key)) is None:
        raise InputError(
            f"{missing} an image of {store.url}; a key is a path below IMAGES, and --store names its store"
        )
    if not model.can_score(row)[0]:
        status = row["status"][0].as_py()
        raise InputError(f"{key} has no attributes in {store.url}: {'not measured' if status == OK else status}")
    return row


def _find_images(model: Model, options: ScoreOptions) -> _Images:
    given = options.images
    if not isinstance(given, str | os.PathLike):
        return _of_files(model, [given] if isinstance(given, bytes) else given, options.settings)
    if os.path.isfile(normalise(given)):
        return _of_files(model, [given], options.settings)
    store = Store(given)
    if snapshot := _matching_snapshot(model, store):
        batches = snapshot.scan(["image", "status", "families", *model.columns])
        return _Images(lambda: snapshot.read(["image"])["image"].to_pylist(), snapshot.commit.source, batches)
    families, listing = _families(model, options.settings), list_images(store.objects)
    # Asked last, since a bucket's policy may allow a prefix and nothing beside it.
    if not len(listing.objects) and is_object(store.url):
        return _of_files(model, [given], options.settings)
    return _Images(
        listing.objects["image"].to_pylist, store.url, measure_listing(store.url, listing, families, options)
    )


def _of_files(model: Model, images: Iterable[Image], settings: Settings) -> _Images:
    named = {}
    for place, image in enumerate(images):
        if not isinstance(image, str | os.PathLike | bytes):
            raise InputError(f"each image must be a path, an s3:// URL or a file's bytes, not {type(image).__name__}")
        named[f"#{place}" if isinstance(image, bytes) else os.fspath(image)] = image
    return _Images(lambda: list(named), "", measure_files(named, _families(model, settings)))


def _clicks(model: Model, points: Location | None, images: _Images) -> Clicks | None:
    if points is None:
        if model.takes_points:
            log.warning("this run was trained with --points; without them, all cells of an image weigh the same")
        return None
    if not model.takes_points:
        raise InputError("this run was trained without --points, so it has no use for them")
    clicks = read_clicks(points, images.names(), grid_size(model.card.attributes), images.source)
    for item in clicks.left_out:
        log.warning("left out: %s", item)
    return clicks
