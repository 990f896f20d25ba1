"""Turning objects into rows."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from imgattr_dist.attributes.family import Family, Values, need_full_size
from imgattr_dist.errors import InputError, JobError
from imgattr_dist.extraction.fetching import prefetched
from imgattr_dist.extraction.pieces import write_piece
from imgattr_dist.extraction.tasks import INDEX_COLUMNS, Failure, Measured, MeasureTask, describe
from imgattr_dist.imaging.decode import check_file
from imgattr_dist.imaging.fingerprint import perceptual_hash
from imgattr_dist.imaging.formats import HEAD_BYTES, MAX_BYTES, UnreadableImage, has_image_signature, is_meant_as_image
from imgattr_dist.imaging.picture import Picture
from imgattr_dist.imaging.sandbox import decode_safely
from imgattr_dist.storage.objects import Fetched, ObjectRefused
from imgattr_dist.storage.parts import (
    BASE_SCHEMA,
    NOT_AN_IMAGE,
    NOT_MEASURABLE,
    OK,
    UNREADABLE,
    schema_of,
    to_column,
)


@dataclass
class _Row:
    facts: dict[str, Any]
    picture: Picture | None = None
    values: dict[str, Any] = field(default_factory=dict)
    failure: Failure | None = None


def measure_images(task: MeasureTask) -> Measured:
    """Read, decode and measure a task's images. One that fails costs only its own row."""
    families = [family for family in task.versions.families() if family.name in task.families]
    batch_size = max(family.batch_size for family in families)
    rows: list[_Row] = []
    batch: list[_Row] = []
    vanished, failed = [], {}
    for image, download in prefetched(task, _is_decodable):
        try:
            row = _decoded(image, download.result(), families)
        except FileNotFoundError:
            vanished.append(image)
        except ObjectRefused as error:
            failed[image] = Failure(UNREADABLE, str(error))
        else:
            rows.append(row)
            if row.picture:
                batch.append(row)
        if len(batch) == batch_size or image == task.images[-1]:
            _measure_batch(batch, families)
            batch = []
    failed |= {row.facts["image"]: row.failure for row in rows if row.failure}
    rows = [row for row in rows if not row.failure]
    if not rows:
        return Measured(vanished=vanished, failed=failed)
    table = _table(rows, families)
    if task.staging is None:
        return Measured(table, None, vanished, failed)
    return Measured(table.select(INDEX_COLUMNS), write_piece(task.staging, table), vanished, failed)


def _is_decodable(head: bytes, size: int) -> bool:
    return size <= MAX_BYTES and has_image_signature(head)


def _decoded(image: str, fetched: Fetched, families: list[Family]) -> _Row:
    facts: dict[str, Any] = {"image": image, "token": fetched.token, "bytes": fetched.size}
    head = fetched.data[:HEAD_BYTES]
    if not is_meant_as_image(image, head):
        return _Row(facts | {"status": NOT_AN_IMAGE})
    try:
        check_file(head, fetched.size)
        facts["content_hash"] = hashlib.sha256(fetched.data).hexdigest()
        picture = decode_safely(fetched.data, at_full_size=need_full_size(families))
    except UnreadableImage as error:
        return _Row(facts | {"status": error.reason, "error": error.detail})
    facts |= {"width": picture.width, "height": picture.height, "perceptual_hash": perceptual_hash(picture)}
    return _Row(facts | {"status": OK, "error": picture.warning}, picture)


def _measure_batch(batch: list[_Row], families: list[Family]) -> None:
    for family in families:
        if live := [row for row in batch if row.picture]:
            _measure_family(live, family)
    for row in batch:
        if row.picture:
            row.facts["families"] = ",".join(sorted(family.name for family in families))
            row.picture = None  # A task may have hundreds of rows, and holds only one batch's pixels.


def _measure_family(batch: list[_Row], family: Family) -> None:
    """If the batch fails, each picture is tried alone, so that only those at fault lose their rows."""
    if _fill_in(batch, family) is None:
        return
    for row in batch:
        if problem := _fill_in([row], family):
            _check_family_works(family)
            row.picture, row.failure = None, Failure(NOT_MEASURABLE, problem)


def _fill_in(batch: list[_Row], family: Family) -> str | None:
    """Add the family's values to the rows, or say why not. The exception itself would hold on to its memory."""
    assert family.measure
    try:
        values: Values = family.measure([row.picture for row in batch if row.picture])
    except (InputError, JobError):
        raise
    except Exception as error:
        return f"{family.name}: {type(error).__name__}: {error}"
    for position, row in enumerate(batch):
        row.values |= {column.name: values[column.name][position] for column in family.columns}
    return None


def _check_family_works(family: Family) -> None:
    """A family that fails on any picture is the worker's fault, and must not be stored as the image's."""
    assert family.measure
    try:
        family.measure([Picture.of(np.random.default_rng(0).integers(0, 256, (96, 128, 3), dtype=np.uint8))])
    except Exception as error:
        raise JobError(f"family {family.name} does not work on a worker: {type(error).__name__}: {error}") from error


def _table(rows: list[_Row], families: list[Family]) -> pa.Table:
    described = [describe(family) for family in families]
    columns = pa.Table.from_pylist([row.facts for row in rows], schema=BASE_SCHEMA).columns
    for column in (column for family in described for column in family.columns):
        missing = np.full(column.length, np.nan) if column.length else np.nan
        columns.append(to_column(np.array([row.values.get(column.name, missing) for row in rows]), column))
    return pa.table(columns, schema=schema_of(described))
