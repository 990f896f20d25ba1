"""Turning objects into rows."""

import hashlib
import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from imgattr_dist.attributes.family import Family, Values
from imgattr_dist.errors import InputError, JobError
from imgattr_dist.extraction.tasks import INDEX_COLUMNS, Measured, MeasureTask, describe
from imgattr_dist.imaging.decode import UnreadableImage, check_file
from imgattr_dist.imaging.fingerprint import perceptual_hash
from imgattr_dist.imaging.formats import HEAD_BYTES, MAX_BYTES, has_image_signature, is_meant_as_image
from imgattr_dist.imaging.picture import Picture
from imgattr_dist.imaging.sandbox import decode_safely
from imgattr_dist.storage.objects import Fetched, ObjectRefused, Objects, open_objects
from imgattr_dist.storage.parts import BASE_SCHEMA, NOT_AN_IMAGE, OK, digest, encode_part, schema_of, to_column

_AHEAD_OBJECTS = 16
_AHEAD_BYTES = 128 * 2**20


@dataclass
class _Row:
    facts: dict[str, Any]
    picture: Picture | None = None
    values: dict[str, Any] = field(default_factory=dict)


def measure_images(task: MeasureTask) -> Measured:
    families = [family for family in task.recipe.families() if family.name in task.families]
    source = open_objects(task.source)
    if "://" not in source.url and not os.path.isdir(source.url):
        raise JobError(f"a worker cannot see {source.url}: use a shared folder or an s3:// URL")
    batch_size = max(family.batch_size for family in families)
    rows: list[_Row] = []
    batch: list[_Row] = []
    vanished, refused = [], {}
    for image, download in _prefetched(source, task.images, task.sizes):
        try:
            rows.append(_decoded(image, download.result()))
        except FileNotFoundError:
            vanished.append(image)
        except ObjectRefused as error:
            refused[image] = str(error)
        else:
            batch += [rows[-1]] if rows[-1].picture else []
        if len(batch) == batch_size or image == task.images[-1]:
            _measure(batch, families)
            batch = []
    table = _table(rows, families)
    if task.staging is None:
        return Measured(table, None, vanished, refused)
    index = table.select(INDEX_COLUMNS)
    # Named by what was really read, so that equal names mean equal rows even if an object changed meanwhile.
    piece = f"{digest(index.to_pydict())}.parquet"
    if rows:
        open_objects(task.staging).write(piece, encode_part(table))
    return Measured(index, piece if rows else None, vanished, refused)


def _prefetched(source: Objects, images: Sequence[str], sizes: Sequence[int]) -> Iterator[tuple[str, Future[Fetched]]]:
    """Downloads in order, running ahead of the computing by a bounded count and size."""
    pool = ThreadPoolExecutor(_AHEAD_OBJECTS)
    ahead: deque[tuple[str, Future[Fetched], int]] = deque()
    try:
        for image, size in zip(images, sizes, strict=True):
            while ahead and (len(ahead) == _AHEAD_OBJECTS or size + sum(item[2] for item in ahead) > _AHEAD_BYTES):
                yield ahead.popleft()[:2]
            ahead.append((image, pool.submit(source.fetch, image, _is_decodable), size))
        while ahead:
            yield ahead.popleft()[:2]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _is_decodable(head: bytes, size: int) -> bool:
    return size <= MAX_BYTES and has_image_signature(head)


def _decoded(image: str, fetched: Fetched) -> _Row:
    facts: dict[str, Any] = {"image": image, "token": fetched.token, "bytes": fetched.size}
    head = fetched.data[:HEAD_BYTES]
    if not is_meant_as_image(image, head):
        return _Row(facts | {"status": NOT_AN_IMAGE})
    try:
        check_file(head, fetched.size)
        facts["content_hash"] = hashlib.sha256(fetched.data).hexdigest()
        picture = decode_safely(fetched.data)
    except UnreadableImage as error:
        return _Row(facts | {"status": error.reason, "error": error.detail})
    facts |= {"width": picture.width, "height": picture.height, "perceptual_hash": perceptual_hash(picture)}
    return _Row(facts | {"status": OK, "error": picture.warning}, picture)


def _measure(batch: list[_Row], families: list[Family]) -> None:
    for family in families:
        if live := [row for row in batch if row.picture]:
            _measure_family(live, family)
    for row in batch:
        if row.picture:
            row.picture, row.facts["families"] = None, ",".join(sorted(family.name for family in families))


def _measure_family(batch: list[_Row], family: Family) -> None:
    assert family.measure
    try:
        values: Values = family.measure([row.picture for row in batch if row.picture])
    except (InputError, JobError, MemoryError):
        raise
    except Exception as error:
        _check_family_works(family)
        if len(batch) > 1:
            for row in batch:
                _measure_family([row], family)
        else:
            batch[0].facts |= {"status": "not measurable", "error": f"{family.name}: {type(error).__name__}: {error}"}
            batch[0].picture, batch[0].values = None, {}
        return
    for position, row in enumerate(batch):
        row.values |= {column.name: values[column.name][position] for column in family.columns}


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
