"""Measuring images for the caller alone, with nothing stored: a listing on an engine, or files in this process."""

import hashlib
import logging
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.attributes.family import Family, need_full_size
from imgattr_dist.errors import InputError
from imgattr_dist.extraction.assembling import with_derived
from imgattr_dist.extraction.batching import measure_tasks
from imgattr_dist.extraction.compute import Compute
from imgattr_dist.extraction.scratch import Rows
from imgattr_dist.extraction.tasks import WITNESSES, MeasureTask, describe, failures_of
from imgattr_dist.imaging.formats import MAX_BYTES, UnreadableImage
from imgattr_dist.imaging.picture import Picture
from imgattr_dist.imaging.sandbox import decode_safely
from imgattr_dist.options import ScoringOptions
from imgattr_dist.options.types import Image
from imgattr_dist.storage.locations import read_file
from imgattr_dist.storage.objects import USUAL, Access, Source
from imgattr_dist.storage.parts import NOT_AN_IMAGE, OK, UNREADABLE, conform, schema_of, to_column
from imgattr_dist.threads import one_thread

log = logging.getLogger(__name__)


def measure_listing(
    source: Source, listing: pa.Table, families: list[Family], options: ScoringOptions, shelf: str | None
) -> Iterator[pa.Table]:
    """Rows as a store would hold them, in no order. `listing` has `image`, `bytes` and `problem`."""
    if not len(listing):
        raise InputError(f"there are no files in {options.manifest or source.url}")
    stored = [describe(family) for family in families]
    schema = schema_of(stored)
    measured = [family for family in families if family.measure]

    blocked = listing.filter(listing["problem"].is_valid())
    objects = listing.filter(listing["problem"].is_null())
    if len(blocked):
        facts = {"image": blocked["image"], "status": pa.repeat(UNREADABLE, len(blocked)), "error": blocked["problem"]}
        yield conform(pa.table(facts), schema)
    done, total = 0, len(objects)
    witnesses = [objects["image"][row].as_py() for row in random.sample(range(total), min(WITNESSES, total))]
    with Compute(options, families, shelf) as compute:
        blank = MeasureTask(compute.prepared_to_measure(families), source, None, witnesses)
        results = compute.run(measure_tasks(blank, measured, Rows(objects.to_reader()), total, compute.slots))
        options.progress("measuring", done, total)
        for result in results:
            if result.rows:
                rows = conform(result.rows.filter(pc.not_equal(result.rows["status"], NOT_AN_IMAGE)), schema)
                yield with_derived(rows, families, stored)
            if failures := failures_of(result, by_manifest=bool(options.manifest)):
                yield pa.Table.from_pylist(failures, schema=schema)
            done += len(result)
            options.progress("measuring", done, total)


def values_of_file(image: Image, families: Sequence[Family], access: Access = USUAL) -> dict[str, Any]:
    """`measure_picture`, of a file or its bytes. Raises `InputError` if that cannot be read."""
    with _refusing_unreadable(image):
        picture = decode_safely(_bytes_of(image, access), at_full_size=need_full_size(families))
        return measure_picture(picture, families)


def measure_picture(picture: Picture, families: Sequence[Family]) -> dict[str, Any]:
    """Each column's value as a store would hold it: a number, NaN for null, or a vector."""
    values: dict[str, np.ndarray] = {}
    for family in families:
        if family.prepare:
            family.prepare()
        with one_thread():
            if family.measure:
                found = family.measure([picture])
            elif family.derive:
                found = family.derive(values)
            else:
                found = {}
        for column in family.columns:
            as_stored = np.asarray(found[column.name], np.float16 if column.length else np.float32)
            values[column.name] = as_stored.astype(np.float32)
    return {name: value[0] if value.ndim > 1 else float(value[0]) for name, value in values.items()}


def measure_files(
    images: Mapping[str, Image], families: Sequence[Family], access: Access = USUAL
) -> Iterator[pa.Table]:
    """A row for each named image, as a store would hold it. One that cannot be read has only its `status`."""
    schema = schema_of(map(describe, families))
    for name, image in images.items():
        try:
            data = _bytes_of(image, access)
        except InputError as error:
            log.warning("%s", error)
            row: dict[str, Any] = {"status": [UNREADABLE]}
        else:
            try:
                row = _row_of(data, families)
            except UnreadableImage as error:
                row = {"status": [error.reason]}
        yield conform(pa.table({"image": [name]} | row), schema)


def measure_file(image: Image, families: Sequence[Family]) -> pa.Table:
    """One row, as from `measure_files`. Raises `InputError` if the file cannot be read."""
    name = "" if isinstance(image, bytes) else str(image)
    with _refusing_unreadable(image):
        return pa.table({"image": [name]} | _row_of(_bytes_of(image), families))


def _row_of(data: bytes, families: Sequence[Family]) -> dict[str, Any]:
    picture = decode_safely(data, at_full_size=need_full_size(families))
    values = measure_picture(picture, families)
    facts: dict[str, Any] = {"status": OK, "families": ",".join(family.name for family in families)}
    facts |= {"content_hash": hashlib.sha256(data).hexdigest(), "width": picture.width, "height": picture.height}
    columns = [column for family in families for column in describe(family).columns]
    measured = {column.name: to_column(np.array([values[column.name]]), column) for column in columns}
    return {name: [fact] for name, fact in facts.items()} | measured


@contextmanager
def _refusing_unreadable(image: Image) -> Iterator[None]:
    try:
        yield
    except UnreadableImage as error:
        raise InputError(f"cannot read {'the image' if isinstance(image, bytes) else image}: {error}") from None


def _bytes_of(image: Image, access: Access = USUAL) -> bytes:
    return image if isinstance(image, bytes) else read_file(image, MAX_BYTES, access)
