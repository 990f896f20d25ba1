"""`score` and `explain`: using a saved run."""

import logging
import os
from collections.abc import Sequence

import pyarrow as pa

from imgattr_dist.attributes.family import Family
from imgattr_dist.errors import InputError
from imgattr_dist.extraction.unstored import measure_file
from imgattr_dist.learning.data.points import Clicks, grid_size, read_clicks
from imgattr_dist.options import ExplainOptions, ScoreOptions
from imgattr_dist.options.fields import command
from imgattr_dist.runs.explanation import Explanation, explanation_of
from imgattr_dist.runs.model import Model
from imgattr_dist.runs.ranking import Ranker
from imgattr_dist.search.matches import stored_row
from imgattr_dist.sheets.sheet import warn_of
from imgattr_dist.sheets.writer import csv_bytes
from imgattr_dist.storage.commit import StoredFamily
from imgattr_dist.storage.locations import normalise, writing
from imgattr_dist.storage.objects import Location
from imgattr_dist.storage.parts import NOT_MEASURED, OK
from imgattr_dist.storage.store import Store
from imgattr_dist.workflows.scoring_facts import categorised, keys_of_images, read_facts, warn_of_unknown_categories
from imgattr_dist.workflows.scoring_inputs import Images, families_of, find_images, matching_snapshot, usable_model

log = logging.getLogger(__name__)


@command(ScoreOptions)
def score(options: ScoreOptions) -> pa.Table:
    """Rank `images`, best first, and give the ranking as an Arrow table. With `out`, also write it there as CSV.

    `images` is a folder, a prefix, a store, one file, one file's bytes, or a list of files and bytes. Bytes are named
    by their place in the list, as `#0`. Where the target is classes or shares, each class stays together.

    >>> score("run", ["a.jpg", "b.jpg"])["image"].to_pylist()
    ['b.jpg', 'a.jpg']
    """
    model = usable_model(options.run)
    images = find_images(model, options)
    screen = model.screen(images.families, options.thresholds)
    ranker = Ranker(model, screen, options.best, _clicks(model, options.points, images))
    facts = read_facts(options, images)
    categories = options.category or facts.categories
    batches = (categorised(model, rows, images.source, categories) for rows in images.batches(None))
    if options.key_pattern:
        scored = ranker.scored_together(batches, keys_of_images(images.names(), options.key_pattern))
    else:
        scored = pa.concat_tables([ranker.scored(rows) for rows in batches] or [pa.table({})])
    if not len(scored):
        raise InputError(f"there are no images in {options.images!s}")
    warn_of_unknown_categories(model, scored["category"])
    ranked = ranker.ranked(scored)
    write_ranking(ranked, options.out)
    return ranked


def write_ranking(ranked: pa.Table, out: Location | None) -> None:
    """As CSV, unless `out` is None."""
    if out is not None:
        with writing(out) as file:
            file.write(csv_bytes([ranked.column_names]))
            for batch in ranked.to_batches(2**16):
                file.write(csv_bytes(zip(*(column.to_pylist() for column in batch.columns), strict=True)))


@command(ExplainOptions)
def explain(options: ExplainOptions) -> Explanation:
    """Where one image stands on each driver, and what goes with a higher score.

    `image` is a file, its bytes, or a key of a store.

    >>> explain("run", "shoes/001.jpg").advice[0].attribute
    'light'
    """
    model = usable_model(options.run)
    image = options.image
    if model.takes_points:
        raise InputError("a run trained with --points has no named attributes to explain a score by")
    if not isinstance(image, bytes) and (options.store or not _names_a_file(image)):
        row, families = _row_of_key(model, os.fspath(image), options.store)
    else:
        families = families_of(model, options.settings)
        row = measure_file(image, families)
    row = categorised(model, row, "", options.category)
    warn_of_unknown_categories(model, row["category"])
    return explanation_of(model, model.screen(families, {}), row, options.best)


def _names_a_file(location: Location) -> bool:
    return "://" in (url := normalise(location)) or os.path.isfile(url)


def _row_of_key(model: Model, key: str, location: Location | None) -> tuple[pa.Table, Sequence[Family | StoredFamily]]:
    store = Store(location or model.store)
    snapshot = matching_snapshot(model, store)
    missing = f"{key} is not" if location else f"there is no file {key}, nor is it"
    if snapshot is None:
        raise InputError(f"{missing} an image of a store: {store.url} holds no table. Name one with --store")
    if (row := stored_row(snapshot, key)) is None:
        raise InputError(
            f"{missing} an image of {store.url}; a key is a path below IMAGES, and --store names its store"
        )
    if not model.can_score(row)[0]:
        status = row["status"][0].as_py()
        raise InputError(f"{key} has no attributes in {store.url}: {NOT_MEASURED if status == OK else status}")
    return row, snapshot.commit.families


def _clicks(model: Model, points: Location | None, images: Images) -> Clicks | None:
    if points is None:
        if model.takes_points:
            log.warning("this run was trained with --points; without them, all cells of an image weigh the same")
        return None
    if not model.takes_points:
        raise InputError("this run was trained without --points, so it has no use for them")
    clicks = read_clicks(points, images.names(), grid_size(model.card.attributes), images.source)
    warn_of(clicks.left_out)
    return clicks
