"""One Parquet file of the table: its schema, its name and its bytes."""

import hashlib
import json
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from imgattr_dist.errors import JobError
from imgattr_dist.storage.commit import StoredColumn, StoredFamily
from imgattr_dist.storage.objects import ObjectRefused, Objects
from imgattr_dist.storage.ranged import RangedFile

UNCATEGORISED = "uncategorised"
OK = "ok"
# The status of a file that is no image. It has no row: a part's footer remembers it, so that it is not read again.
NOT_AN_IMAGE = "not an image"
# Statuses that may not be the file's fault, so that every run tries it again.
UNREADABLE, NOT_MEASURABLE = "unreadable", "not measurable"
# Never stored: what other files say of a readable image that lacks a family.
NOT_MEASURED = "not measured"
# Starts the `error` of an `ok` row whose image could not be measured again. The status and cause follow.
KEPT = "earlier values kept: "

BASE_SCHEMA = pa.schema(
    [
        ("image", pa.string()),
        ("category", pa.string()),
        ("status", pa.string()),
        ("error", pa.string()),
        ("token", pa.string()),
        ("bytes", pa.int64()),
        ("width", pa.int32()),
        ("height", pa.int32()),
        ("content_hash", pa.string()),
        ("perceptual_hash", pa.string()),
        ("families", pa.string()),
    ]
)

# No column of the table, but a list in a part's footer: when each object was last modified, in Unix milliseconds.
MODIFIED = "imgattr.modified"

_SKIPPED_KEY, _MODIFIED_KEY = b"imgattr.skipped", MODIFIED.encode()
_HIVE_ESCAPED = re.compile(r"""[\x00-\x1f\x7f"#%'*/:=?\\{\[\]^]""")
_MAX_PARTITION_BYTES = 200


class DamagedPart(JobError):
    """A Parquet file of ours is not as it was written."""


def schema_of(families: Iterable[StoredFamily]) -> pa.Schema:
    """The table's columns: `BASE_SCHEMA`, then each family's. A vector is binary, and a number float32."""
    columns = [column for family in families for column in family.columns]
    return pa.schema([*BASE_SCHEMA, *((c.name, pa.binary() if c.length else pa.float32()) for c in columns)])


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table under another schema, with nulls for the columns that it lacks."""
    present = set(table.column_names)
    columns = [table[f.name] if f.name in present else pa.nulls(len(table), f.type) for f in schema]
    return pa.table(columns, schema=schema)


def to_column(values: NDArray[np.floating], column: StoredColumn) -> pa.Array:
    """Values as they are stored: null where not finite, and a vector as little-endian half-precision bytes."""
    if column.length:
        rows = np.asarray(values, dtype="<f2").reshape(-1, column.length)
        return pa.array([row.tobytes() if np.isfinite(row).all() else None for row in rows], pa.binary())
    floats = np.asarray(values, dtype=np.float32)
    return pa.array(floats, mask=~np.isfinite(floats))


def half_vectors(stored: pa.ChunkedArray, length: int) -> NDArray[np.float16]:
    """A vector column as (rows, length), with NaN rows for nulls."""
    array = stored.combine_chunks().cast(pa.large_binary())
    if array.null_count:
        array = array.fill_null(np.full(length, np.nan, "<f2").tobytes())
    if not len(array):
        return np.empty((0, length), np.float16)
    start = np.frombuffer(array.buffers()[1], np.int64)[array.offset]
    return np.frombuffer(array.buffers()[2], "<f2", len(array) * length, start).reshape(-1, length)


def from_column(stored: pa.ChunkedArray, column: StoredColumn) -> NDArray[np.float32]:
    """The reverse of `to_column`, with NaN for null."""
    return half_vectors(stored, column.length).astype(np.float32) if column.length else stored.to_numpy()


def digest(*inputs: Any) -> str:
    """A name of 24 hex digits for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:24]


def checksum_of(data: bytes) -> str:
    """CRC-32, as 8 hex digits."""
    return f"{zlib.crc32(data):08x}"


def is_kept(table: pa.Table) -> NDArray[np.bool_]:
    """Which rows hold earlier values, because their image could not be measured again."""
    return pc.starts_with(table["error"], KEPT).fill_null(False).to_numpy().astype(bool)


def partition_of(category: str) -> str:
    """The Hive folder of a category. It starts with a letter, so that no reader takes `007` for a number."""
    escaped = _HIVE_ESCAPED.sub(lambda match: f"%{ord(match[0]):02X}", category)
    if len(escaped.encode()) > _MAX_PARTITION_BYTES:
        escaped = digest(category)
    return f"part=c-{escaped}"


def encode_part(table: pa.Table, modified: Sequence[int | None] = ()) -> bytes:
    """Parquet bytes of a table. Its `NOT_AN_IMAGE` rows move to the footer, which also gets each row's `modified`."""
    is_image = pc.not_equal(table["status"], NOT_AN_IMAGE)
    footer: dict[bytes, list] = {_SKIPPED_KEY: table.filter(pc.invert(is_image)).select(["image", "token"]).to_pylist()}
    if any(modified):
        images_first = np.argsort(~is_image.to_numpy(), kind="stable")
        footer[_MODIFIED_KEY] = [modified[row] for row in images_first]
    floats = [field.name for field in table.schema if field.type == pa.float32()]
    # Numbers are all but random: compressing them hard saves little and slows every search.
    codecs = {pa.binary(): "none", pa.float32(): "snappy"}
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        table.schema,
        compression={field.name: codecs.get(field.type, "zstd") for field in table.schema},
        use_dictionary=["category", "status", "error", "families"],
        write_statistics=[*BASE_SCHEMA.names, *floats],
        store_schema=False,
        write_page_checksum=True,
    ) as writer:
        writer.write_table(table.filter(is_image))
        writer.add_key_value_metadata({key: json.dumps(items) for key, items in footer.items() if items})
    return sink.getvalue().to_pybytes()


def read_part(
    objects: Objects,
    key: str,
    columns: Sequence[str] | None = None,
    *,
    footer: bool = False,
    checksum: str | None = None,
    page_checksums: bool = True,
) -> pa.Table:
    """A part's rows; with `footer`, also a `NOT_AN_IMAGE` row for each file there, and the column `MODIFIED`.

    A file that is read whole is checked against `checksum`, and single columns against their pages' own checksums.
    """
    url = f"{objects.url}/{key}"
    if columns is None or (checksum and not page_checksums):
        return parse_part(verified(objects, key, checksum), url, columns, footer=footer)
    return objects.read_with(key, lambda file: parse_part(file, url, columns, footer=footer))


def verified(objects: Objects, key: str, checksum: str | None, witnesses: Sequence[str] | None = None) -> bytes:
    """With `witnesses`, as for `Objects.fetch`, a file that the storage will not give up counts as damaged."""
    try:
        data = objects.fetch(key, lambda head, size: True, witnesses).data
    except ObjectRefused as error:
        if witnesses is None:
            raise
        raise DamagedPart(str(error)) from None
    if checksum and checksum_of(data) != checksum:
        raise DamagedPart(f"{objects.url}/{key} is damaged: its checksum is wrong")
    return data


def check_shape(table: pa.Table, rows: int, schema: pa.Schema, url: str) -> None:
    """Raises `DamagedPart` unless the table has this many rows, and this schema."""
    if len(table) != rows or table.schema != schema:
        raise DamagedPart(f"{url} is damaged: it holds other rows or columns than its commit says")


def parse_part(
    source: bytes | IO[bytes], url: str, columns: Sequence[str] | None = None, *, footer: bool = False
) -> pa.Table:
    """As `read_part`, of bytes or an open file. `url` stands for it in the message of a `DamagedPart`."""
    file = pa.BufferReader(source) if isinstance(source, bytes) else source
    try:
        parquet = pq.ParquetFile(file, pre_buffer=False, page_checksum_verification=True)
        if isinstance(file, RangedFile):
            file.fetch_ahead(_byte_ranges(parquet.metadata, columns or ()))
        table = parquet.read(columns, use_threads=False).replace_schema_metadata(None)
        table.validate(full=True)
        if columns and table.column_names != list(dict.fromkeys(columns)):
            raise ValueError("a column is missing")
        return _with_footer(table, parquet.metadata.metadata or {}) if footer else table
    except (pa.ArrowException, ValueError, OSError) as error:
        # Arrow reports bad content as a bare OSError. The storage's own have a number, or a class.
        is_of_storage = isinstance(error, OSError) and (error.errno or type(error) is not OSError)
        if is_of_storage or isinstance(error, MemoryError):
            raise
        raise DamagedPart(f"{url} is damaged: it cannot be read as Parquet") from error


def _byte_ranges(metadata: pq.FileMetaData, columns: Sequence[str]) -> Iterator[tuple[int, int]]:
    places = [place for place, name in enumerate(metadata.schema.names) if name in columns]
    for group in range(metadata.num_row_groups):
        for chunk in map(metadata.row_group(group).column, places):
            start = chunk.dictionary_page_offset or chunk.data_page_offset
            yield start, start + chunk.total_compressed_size


def _with_footer(table: pa.Table, footer: Mapping[bytes, bytes]) -> pa.Table:
    if _SKIPPED_KEY in footer:
        rows = [row | {"status": NOT_AN_IMAGE} for row in json.loads(footer[_SKIPPED_KEY])]
        table = pa.concat_tables([table, pa.Table.from_pylist(rows, schema=table.schema)])
    times = json.loads(footer[_MODIFIED_KEY]) if _MODIFIED_KEY in footer else [None] * len(table)
    return table.append_column(MODIFIED, pa.array(times, pa.int64()))
