"""What the commands that use a saved run share: its model, and the images as rows that it can score."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from imgattr_dist.attributes.family import Family
from imgattr_dist.attributes.quality import QUALITY
from imgattr_dist.attributes.registry import Settings, build_families, overridden
from imgattr_dist.auditing.faults import Inspector
from imgattr_dist.errors import InputError
from imgattr_dist.extraction.compute import is_on_a_cluster
from imgattr_dist.extraction.listing import list_images, listed_rows
from imgattr_dist.extraction.manifest import check_some_exist, read_manifest
from imgattr_dist.extraction.scratch import open_scratch
from imgattr_dist.extraction.unstored import measure_files, measure_listing
from imgattr_dist.learning.data.attributes import check_versions
from imgattr_dist.options import ScoringOptions
from imgattr_dist.options.types import Image
from imgattr_dist.runs.folder import RunFolder
from imgattr_dist.runs.model import Model
from imgattr_dist.storage.commit import StoredFamily
from imgattr_dist.storage.locations import is_file, normalise, open_objects
from imgattr_dist.storage.objects import Location, Source
from imgattr_dist.storage.parts import OK, conform
from imgattr_dist.storage.store import Snapshot, Store

log = logging.getLogger(__name__)


class Images(NamedTuple):
    """A way to get the images' `names`, the folder or prefix that they lie in, and the attributes of some or all.

    `families` are those that the attributes are of, and `categories` are a manifest's. `snapshot` is set if the images
    are all those of a store, whose names may be too many to hold.
    """

    names: Callable[[], list[str]]
    source: str
    batches: Callable[[Set[str] | None], Iterator[pa.Table]]
    families: Sequence[Family | StoredFamily]
    categories: Mapping[str, str] = {}
    snapshot: Snapshot | None = None


def load_model(run: Location) -> Model:
    """The model in the folder that `train` wrote.

    >>> load_model("run").predict(read_table("store"))
    array([4.61, 3.2 , ...])
    """
    return RunFolder(run).load("train", Model.restored)


def usable_model(run: Location) -> Model:
    """`load_model`, with a warning if the run's scores may mean little."""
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
    """The store's current snapshot, or None if it has no table. Its families' versions must be the model's."""
    if (commit := store.latest()) is None:
        return None
    remedy = "bring the store up to date with `imgattr extract`, or train again"
    check_versions(model.card.families, commit.families, store.url, remedy)
    snapshot = Snapshot(store.objects, commit)
    if not Inspector(commit.families, {}).sees_quality:
        log.warning("most faults cannot be seen in this store until you run `%s`", snapshot.adding(QUALITY))
    return snapshot


def find_images(model: Model, options: ScoringOptions) -> Images:
    """The images to score, whether IMAGES is a store, a folder or prefix, a file or a list of files."""
    given = options.images
    for read in (options.sheet, options.manifest):
        if options.out and isinstance(read, str | os.PathLike) and normalise(read) == normalise(options.out):
            raise InputError(f"OUT would replace the sheet {read}: give it another name")
    if options.manifest:
        return _of_manifest(model, options, options.manifest)
    if not isinstance(given, str | os.PathLike):
        return _of_files(model, [given] if isinstance(given, bytes) else given, options)
    if is_file(given, options.access):
        return _of_files(model, [given], options)
    store = Store(given, options.access)
    if snapshot := matching_snapshot(model, store):
        return _of_store(model, snapshot)
    with open_scratch() as scratch:
        list_images(scratch, store.objects)
        return _of_listing(model, store.url, listed_rows(scratch), options)


def _of_manifest(model: Model, options: ScoringOptions, manifest: Location) -> Images:
    given = options.images
    if not isinstance(given, str | os.PathLike) or os.path.isfile(given):
        raise InputError("with --manifest, IMAGES is the folder or prefix that its keys lie below, or a store")
    try:
        store = Store(given, options.access)
    except InputError:  # Images that may not be listed can still be read.
        store = None
    snapshot = matching_snapshot(model, store) if store else None
    with open_scratch() as scratch:
        if snapshot:
            read_manifest(scratch, options, *snapshot.commit.images)
        else:
            read_manifest(scratch, options, given, options.access)
            check_some_exist(scratch, "listed", open_objects(given, options.access), manifest)
        listing = listed_rows(scratch)
    images = _of_store(model, snapshot, listing) if snapshot else _of_listing(model, normalise(given), listing, options)
    named = listing.filter(listing["category"].is_valid())
    return images._replace(categories=dict(zip(named["image"].to_pylist(), named["category"].to_pylist(), strict=True)))


def _of_listing(model: Model, url: str, listing: pa.Table, options: ScoringOptions) -> Images:
    families, source = families_of(model, options.settings), Source(url, options.access)
    shelf = _shelf_of(model) if is_on_a_cluster(options) else None

    def batches(wanted: Set[str] | None) -> Iterator[pa.Table]:
        return measure_listing(source, _among(listing, wanted), families, options, shelf)

    return Images(listing["image"].to_pylist, url, batches, families)


def _shelf_of(model: Model) -> str | None:
    """The run's store, if it is still there. A cluster's workers may not see one on a disk."""
    with suppress(InputError):
        return model.store if model.store.startswith("s3://") and Store(model.store).numbers() else None
    return None


def _of_store(model: Model, snapshot: Snapshot, listing: pa.Table | None = None) -> Images:
    """All its images, or those of a manifest's `listing`."""
    families, source = snapshot.commit.families, snapshot.commit.source
    needed = ["image", "category", "content_hash", "families", *Inspector(families, {}).columns, *model.columns]
    columns = list(dict.fromkeys(needed))

    def batches(wanted: Set[str] | None) -> Iterator[pa.Table]:
        return snapshot.scan(columns) if wanted is None else snapshot.rows_of(wanted, columns)

    if listing is None:
        return Images(lambda: snapshot.read(["image"])["image"].to_pylist(), source, batches, families, {}, snapshot)

    def listed_batches(wanted: Set[str] | None) -> Iterator[pa.Table]:
        named = frozenset(_among(listing, wanted)["image"].to_pylist())
        lacking = set(named)
        for rows in batches(named):
            lacking.difference_update(rows["image"].to_pylist())
            yield rows
        if named and lacking == named:
            raise InputError(f"{snapshot.objects.url} has none of the manifest's images, such as {min(named)!r}")
        if lacking:  # With no families, they count as not measured.
            facts = pa.table({"image": sorted(lacking), "status": [OK] * len(lacking)})
            yield conform(facts, snapshot.read(columns, parts=()).schema)

    return Images(listing["image"].to_pylist, source, listed_batches, families)


def _of_files(model: Model, images: Iterable[Image], options: ScoringOptions) -> Images:
    named = {}
    for place, image in enumerate(images):
        if not isinstance(image, str | os.PathLike | bytes):
            raise InputError(f"each image must be a path, an s3:// URL or a file's bytes, not {type(image).__name__}")
        named[f"#{place}" if isinstance(image, bytes) else os.fspath(image)] = image
    families = families_of(model, options.settings)

    def batches(wanted: Set[str] | None) -> Iterator[pa.Table]:
        chosen = {name: one for name, one in named.items() if wanted is None or name in wanted}
        return measure_files(chosen, families, options.access)

    return Images(lambda: list(named), "", batches, families)


def _among(rows: pa.Table, wanted: Set[str] | None) -> pa.Table:
    if wanted is None:
        return rows
    return rows.filter(np.array([image in wanted for image in rows["image"].to_pylist()], bool))
