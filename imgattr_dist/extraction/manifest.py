"""A manifest: the images as a warehouse lists them, in place of a listing."""

import logging
import os
import re
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote_plus

import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.errors import InputError
from imgattr_dist.extraction.listing import CREATE_LISTED, leave_out_store
from imgattr_dist.extraction.manifest_files import Inventory, ManifestFile, files_of
from imgattr_dist.extraction.scratch import Scratch
from imgattr_dist.options import SourceOptions
from imgattr_dist.sheets.batches import read_batches
from imgattr_dist.storage.locations import download, normalise, open_objects
from imgattr_dist.storage.objects import USUAL, Access, Location, ObjectRefused, Objects
from imgattr_dist.storage.store import overlapped

log = logging.getLogger(__name__)

# Names match whatever their letter case, spaces and underscores.
_COLUMNS = {
    "image": ("image", "key", "path", "url", "uri"),
    "category": ("category",),
    "etag": ("etag",),
    "size": ("size", "bytes", "size_bytes", "content_length"),
    "time": ("last_modified", "last_modified_date", "modified", "mtime", "updated_at", "time"),
    "is_latest": ("is_latest",),
    "is_delete_marker": ("is_delete_marker",),
}
_OUTSIDE = r"^(/|[a-zA-Z][a-zA-Z0-9+.-]*://|[a-zA-Z]:[/\\])|(^|/)\.\.(/|$)|\x00"
_FILES_AHEAD = 3
_SAMPLED_KEYS = 20

# A time is only ever compared with an earlier one, so one that cannot be read costs a request and no more.
_CREATE = """
CREATE MACRO milliseconds(number) AS try_cast(floor(
    CASE WHEN number < 1e11 THEN number * 1e3 WHEN number < 1e14 THEN number
         WHEN number < 1e17 THEN number / 1e3 ELSE number / 1e6 END) AS BIGINT);
SET TimeZone = 'UTC'
"""
_INSERT = """
SELECT image, trim(etag, '"') AS token, try_cast(size AS BIGINT) AS bytes,
       -- How warehouses write nothing, and how pandas writes a whole number beside it.
       if(category IN ('\\N', 'NULL', 'null'), NULL, regexp_replace(category, '^(\\d+)\\.0$', '\\1')) AS category,
       coalesce(milliseconds(try_cast(time AS DOUBLE)), epoch_ms(try_cast(time AS TIMESTAMPTZ))) AS modified
FROM batch
WHERE NOT ends_with(image, '/')
  AND try_cast(is_latest AS BOOL) IS NOT FALSE AND try_cast(is_delete_marker AS BOOL) IS NOT TRUE
"""
# Rows of one key that describe two versions of it vouch for neither.
_DOUBT = """
UPDATE listed SET token = NULL, modified = NULL WHERE hash(image) IN (
    SELECT hash(image) FROM listed WHERE hash(image) IN (FROM repeated) GROUP BY ALL
    HAVING min(hash(token, bytes, modified)) <> max(hash(token, bytes, modified))
)
"""


@dataclass
class _Tally:
    """`names` are the columns that were used, by role."""

    names: dict[str, str] = field(default_factory=dict)
    keyless: int = 0


def read_manifest(
    scratch: Scratch, options: SourceOptions, images: Location, access: Access, store_url: str = ""
) -> None:
    """Fill `listed` with a row for each key. A manifest in the bucket of `images` is reached as they are."""
    assert options.manifest
    url = normalise(options.manifest)
    images_url = normalise(images)
    tally = _Tally()
    in_same_bucket = url.split("/")[:3] == images_url.split("/")[:3]
    access = access if in_same_bucket else USUAL
    files = files_of(url, access)
    scratch.run(CREATE_LISTED)
    scratch.run(_CREATE)
    batches = (
        rows
        for file, path in _on_disk(files, access, scratch.folder)
        for rows in _rows_of(file, path, options.manifest_columns, images, tally)
    )
    scratch.add("listed", batches, _INSERT)
    leave_out_store(scratch, images_url, store_url)
    rows = scratch.count("listed")
    scratch.keep_one_row_an_image("listed", "category NULLS LAST", reconcile=_DOUBT)

    keys = scratch.count("listed")
    where = files[0].url if len(files) == 1 else f"{len(files):,} files of {url}"
    columns = ", ".join(f"{role}={name}" for role, name in tally.names.items())
    log.info("manifest: %s keys in %s rows of %s; columns: %s", f"{keys:,}", f"{rows:,}", where, columns)
    if tally.keyless:
        log.warning("left out: rows of the manifest that have no key: %d", tally.keyless)


def check_some_exist(scratch: Scratch, table: str, images: Objects, manifest: Location) -> None:
    """Keys that start at the wrong folder would otherwise cost a request each before the run gave up."""
    keys = scratch.sample(table, _SAMPLED_KEYS)
    problem = "does not exist"
    for key in keys:
        images.check(key)
        try:
            images.fetch(key, lambda head, size: False, keys)
            return
        except ObjectRefused as error:
            problem = f"cannot be read ({error})"
        except FileNotFoundError:
            problem = "does not exist"
    if keys:
        example = f"{images.url}/{keys[-1]} {problem}"
        raise InputError(f"none of {len(keys)} keys drawn from {manifest} can be read below IMAGES: {example}")


def _on_disk(files: list[ManifestFile], access: Access, folder: str) -> Iterator[tuple[ManifestFile, str]]:
    """Each file with a local path, which holds until the next is asked for."""

    def fetched(file: ManifestFile) -> str:
        if not file.url.startswith("s3://"):
            return file.url
        above, _, name = file.url.rpartition("/")
        path = os.path.join(folder, uuid.uuid4().hex)
        try:
            download(open_objects(above, access), name, path)
        except FileNotFoundError:
            raise InputError(f"{file.url}, a part of the manifest, is missing") from None
        return path

    for file, path in zip(files, overlapped(fetched, files, _FILES_AHEAD), strict=True):
        yield file, path
        if path != file.url:
            os.remove(path)


def _rows_of(
    file: ManifestFile, path: str, named: Mapping[str, str], images: Location, tally: _Tally
) -> Iterator[pa.Table]:
    wanted = {role: (named[role],) if role in named else names for role, names in _COLUMNS.items()}
    for rows, names in read_batches(path, file.url, wanted, file.inventory.csv_header if file.inventory else None):
        if lacking := sorted(named.keys() - names.keys()):
            raise InputError(f"{file.url} has no column {named[lacking[0]]!r}")
        tally.names |= names
        tally.keyless += rows["image"].null_count
        rows = rows.filter(rows["image"].is_valid())
        if file.inventory:
            keys = _inventory_keys(rows["image"], file.inventory, images)
        else:
            keys = _keys_below(rows, images, file)
        category = rows["category"].fill_null(pa.scalar(file.category, pa.string()))
        yield rows.set_column(0, "image", keys).set_column(1, "category", category)


def _keys_below(rows: pa.Table, images: Location, file: ManifestFile) -> pa.ChunkedArray:
    """Each key as a path below IMAGES. Raises `InputError` if one leads elsewhere."""
    url = normalise(images)
    if url.startswith("s3://"):
        root = f"s3[an]?://{re.escape(url.removeprefix('s3://'))}/"
        keys = pc.replace_substring_regex(rows["image"], rf"^({root}|\./)", "", max_replacements=1)
    else:
        spellings = "|".join(re.escape(path.rstrip("/")) for path in (url, os.path.abspath(os.path.expanduser(images))))
        keys = pc.replace_substring_regex(rows["image"], rf"^((file:(//)?)?({spellings})|\.)(/\.?)*/", "")
    if (row := pc.index(pc.match_substring_regex(keys, _OUTSIDE), True).as_py()) >= 0:
        rule = "A key is a path below IMAGES, or a full URL that starts with it"
        raise InputError(f"{file.url} has the key {rows['image'][row].as_py()[:300]!r}, which is outside {url}. {rule}")
    if not url.startswith("s3://"):  # On a disk, a//1.jpg is a/1.jpg.
        keys = pc.replace_substring_regex(keys, r"(/\.?)+/", "/")
    return pc.if_else(pc.equal(keys, ""), None, keys)


def _inventory_keys(keys: pa.ChunkedArray, inventory: Inventory, images: Location) -> pa.ChunkedArray:
    """An inventory covers its whole bucket, so the keys outside IMAGES become null."""
    bucket, _, folder = normalise(images).removeprefix("s3://").partition("/")
    if bucket != inventory.bucket:
        raise InputError(f"this is an inventory of s3://{inventory.bucket}, which does not hold {images}")
    if inventory.csv_header:
        keys = pa.chunked_array([list(map(unquote_plus, keys.to_pylist()))], pa.string())
    prefix = f"{folder}/" if folder else ""
    is_below = pc.and_(pc.starts_with(keys, prefix), pc.not_equal(keys, prefix))
    return pc.if_else(is_below, pc.utf8_slice_codeunits(keys, len(prefix)), None)
