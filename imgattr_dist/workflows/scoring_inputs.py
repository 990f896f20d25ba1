"""What the commands that use a saved run share: its model, and the images as rows that it can score."""

import logging
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from imgattr_dist.attributes.family import Family
from imgattr_dist.attributes.quality import QUALITY
from imgattr_dist.attributes.registry import Settings, build_families, overridden
from imgattr_dist.auditing.faults import Inspector
from imgattr_dist.errors import InputError
from imgattr_dist.extraction.listing import category_of, list_images
from imgattr_dist.extraction.unstored import measure_files, measure_listing
from imgattr_dist.learning.data.attributes import check_versions
from imgattr_dist.learning.data.control_columns import Levels
from imgattr_dist.learning.data.label_columns import CATEGORY
from imgattr_dist.options import ScoringOptions
from imgattr_dist.options.types import Image
from imgattr_dist.runs.folder import RunFolder
from imgattr_dist.runs.model import Model
from imgattr_dist.sheets.keys import drawn_keys, join_keys
from imgattr_dist.sheets.reader import read_sheet
from imgattr_dist.sheets.sheet import LeftOut, warn_of
from imgattr_dist.storage.commit import StoredFamily
from imgattr_dist.storage.locations import is_object, normalise
from imgattr_dist.storage.objects import Location
from imgattr_dist.storage.parts import UNCATEGORISED
from imgattr_dist.storage.store import Snapshot, Store

log = logging.getLogger(__name__)


class Images(NamedTuple):
    """A way to get the images' `names`, the folder or prefix that they lie in, and the attributes of some or all.

    `families` are those that the attributes are of.
    """

    names: Callable[[], list[str]]
    source: str
    batches: Callable[[Collection[str] | None], Iterator[pa.Table]]
    families: Sequence[Family | StoredFamily]


class SheetFacts(NamedTuple):
    """What a sheet says of the images: their `categories`, and the (set, image) pairs of their `memberships`."""

    categories: dict[str, str]
    memberships: list[tuple[str, str]]


def load_model(run: Location) -> Model:
    """The model in the folder that `train` wrote.

    >>> load_model("run").predict(read_table("store"))
    array([4.61, 3.2 , ...])
    """
    return RunFolder(run).load("train", Model.restored)


def usable_model(run: Location) -> Model:
    model = load_model(run)
    if model.card.verdict != "signal":
        log.warning("this run's verdict is 'no evidence': its scores may mean nothing")
    elif model.card.signal_is_only_drivers:
        log.warning("this run found drivers, but its model did not predict unseen images: its scores may mean little")
    return model


def families_of(model: Model, overrides: Settings) -> list[Family]:
    """What to measure of a new image: all that the model reads, and what shows its faults."""
    stored = {family.name: family.settings for family in (*model.card.families, model.card.for_watermarks) if family}
    families = build_families([*stored, QUALITY], overridden(stored, overrides))
    check_versions(
        model.card.families, families, "this installation", "extract and train again, or score a store of that version"
    )
    return families


def matching_snapshot(model: Model, store: Store) -> Snapshot | None:
    if (commit := store.latest()) is None:
        return None
    remedy = "bring the store up to date with `imgattr extract`, or train again"
    check_versions(model.card.families, commit.families, store.url, remedy)
    snapshot = Snapshot(store.objects, commit)
    if not Inspector(commit.families, {}).sees_quality:
        log.warning("most faults cannot be seen in this store until you run `%s`", snapshot.adding(QUALITY))
    return snapshot


def find_images(model: Model, options: ScoringOptions) -> Images:
    given = options.images
    if not isinstance(given, str | os.PathLike):
        return _of_files(model, [given] if isinstance(given, bytes) else given, options.settings)
    if os.path.isfile(normalise(given)):
        return _of_files(model, [given], options.settings)
    store = Store(given)
    if snapshot := matching_snapshot(model, store):
        return _of_store(model, snapshot)
    families, listing = families_of(model, options.settings), list_images(store.objects)
    # Asked last, since a bucket's policy may allow a prefix and nothing beside it.
    if not len(listing.objects) and is_object(store.url):
        return _of_files(model, [given], options.settings)

    def batches(wanted: Collection[str] | None) -> Iterator[pa.Table]:
        return measure_listing(store.url, replace(listing, objects=_among(listing.objects, wanted)), families, options)

    return Images(listing.objects["image"].to_pylist, store.url, batches, families)


def _of_store(model: Model, snapshot: Snapshot) -> Images:
    families = snapshot.commit.families
    columns = ["image", "category", "content_hash", "families", *Inspector(families, {}).columns, *model.columns]

    def batches(wanted: Collection[str] | None) -> Iterator[pa.Table]:
        parts = snapshot.scan(list(dict.fromkeys(columns)))
        return filter(len, (_among(part, wanted) for part in parts))

    return Images(lambda: snapshot.read(["image"])["image"].to_pylist(), snapshot.commit.source, batches, families)


def _of_files(model: Model, images: Iterable[Image], settings: Settings) -> Images:
    named = {}
    for place, image in enumerate(images):
        if not isinstance(image, str | os.PathLike | bytes):
            raise InputError(f"each image must be a path, an s3:// URL or a file's bytes, not {type(image).__name__}")
        named[f"#{place}" if isinstance(image, bytes) else os.fspath(image)] = image
    families = families_of(model, settings)

    def batches(wanted: Collection[str] | None) -> Iterator[pa.Table]:
        return measure_files({name: one for name, one in named.items() if wanted is None or name in wanted}, families)

    return Images(lambda: list(named), "", batches, families)


def _among(rows: pa.Table, wanted: Collection[str] | None) -> pa.Table:
    if wanted is None:
        return rows
    return rows.filter(np.array([image in wanted for image in rows["image"].to_pylist()], bool))


def read_facts(options: ScoringOptions, images: Images, sets: str | None = None) -> SheetFacts:
    """From `--sheet`, if there is one. `sets` names its column of those; without that, it must have categories."""
    if options.sheet is None:
        return SheetFacts({}, [])
    if (
        options.out is not None
        and isinstance(options.sheet, str | os.PathLike)
        and normalise(options.sheet) == normalise(options.out)
    ):
        raise InputError(f"OUT would replace the sheet {options.sheet}: give it another name")
    column, names = options.category_column or CATEGORY, images.names()
    needed = [*([sets] if sets else []), *([column] if options.category_column or not sets else [])]
    sheet = read_sheet(options.sheet, [options.key, *needed], [column])
    joined = join_keys(sheet, options.key, names, images.source)
    rows, left_out = joined.image_of_rows(), list(joined.left_out)

    def pairs(of: str) -> list[tuple[str, str]]:
        levels = Levels.of(sheet.texts(of))
        known = (rows >= 0) & (levels.codes >= 0)
        left_out.extend(sheet.left_out(f"rows have no {of}", (rows >= 0) & ~known) if of == sets else [])
        distinct = dict.fromkeys(zip(levels.codes[known].tolist(), rows[known].tolist(), strict=True))
        return [(levels.names[code], names[image]) for code, image in distinct]

    facts = SheetFacts(
        {image: name for name, image in pairs(column)} if sheet.has(column) else {}, pairs(sets) if sets else []
    )
    warn_of(left_out)
    return facts


def keys_of_images(images: list[str], pattern: str) -> dict[str, str]:
    """What `--key-pattern` draws from each image that it matches."""
    keys = {images[position]: key for position, key in drawn_keys(images, pattern) if key}
    if images and not keys:
        raise InputError(f"--key-pattern matches no image; they are named like {images[:2]}")
    for item in LeftOut.of("files do not match --key-pattern", [image for image in images if image not in keys]):
        log.warning("%s", item)
    return keys


def categorised(model: Model, rows: pa.Table, source: str, given: Mapping[str, str] | str | None = None) -> pa.Table:
    """The rows with the `category` that the model should take each for. `given` is by image, or one for all."""
    images, known, absent = rows["image"].to_pylist(), model.pipeline.categories, [None] * len(rows)
    stored, hashes = (
        rows[name].to_pylist() if name in rows.column_names else absent for name in ("category", "content_hash")
    )
    # A file that was named on its own has no IMAGES for its folders to lie below.
    names = [
        own or (category_of(image, model.card.category_depth) if source else UNCATEGORISED)
        for own, image in zip(stored, images, strict=True)
    ]
    if known:
        # What lies above IMAGES, such as /home, says nothing of an image.
        folders = (
            [source.rpartition("/")[2], *image.split("/")[:-1]] if source else image.split("/")[-2:-1]
            for image in images
        )
        names = known.of_images(hashes, folders, names)
    said = [given] * len(rows) if not isinstance(given, Mapping) else [given.get(image) for image in images]
    names = [(known and known.spelled(own)) or own or name for own, name in zip(said, names, strict=True)]
    rest = rows.drop_columns(["category"] if "category" in rows.column_names else [])
    return rest.append_column("category", pa.array(names, pa.string()))


def warn_of_unknown_categories(model: Model, categories: pa.ChunkedArray) -> None:
    known = model.pipeline.categories
    if not known:
        return
    counts = {one["values"]: one["counts"] for one in categories.value_counts().to_pylist()}
    unknown = sum(count for name, count in counts.items() if not known.spelled(name))
    # A category's level matters only beside images that have another.
    is_mixed = unknown < len(categories) and model.pipeline.uses_categories
    if unknown and (is_mixed or model.pipeline.ranks_by_category):
        names = ", ".join(known.names[:5]) + (", ..." if known.names[5:] else "")
        count = "an image is" if unknown == 1 else f"{unknown:,} images are"
        problem = f"{count} in none of this run's categories ({names})"
        log.warning("%s, so the model that all categories share is used; --category names one", problem)
