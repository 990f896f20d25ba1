"""Measured rows that wait for a commit. They outlive a killed run, and the next one takes them up."""

import logging
from collections.abc import Iterable, Sequence

import pyarrow as pa

from imgattr_dist.extraction.tasks import INDEX_COLUMNS
from imgattr_dist.storage.locations import open_objects
from imgattr_dist.storage.objects import Objects
from imgattr_dist.storage.parts import (
    BASE_SCHEMA,
    DamagedPart,
    checksum_of,
    digest,
    encode_part,
    parse_part,
    read_part,
    verified,
)
from imgattr_dist.storage.store import STAGING, Store, overlapped

log = logging.getLogger(__name__)

_INDEX_SCHEMA = pa.schema([BASE_SCHEMA.field(name) for name in INDEX_COLUMNS])


def indexed(rows: pa.Table, file: pa.Scalar) -> pa.Table:
    return rows.append_column("file", pa.repeat(file, len(rows)))


def _joined(tables: Iterable[pa.Table], file_type: pa.DataType) -> pa.Table:
    return pa.concat_tables([_INDEX_SCHEMA.append(pa.field("file", file_type)).empty_table(), *tables])


def read_index(objects: Objects, keys: list[str]) -> pa.Table:
    """The index columns of some parts, with each row's part in `file`, as a position in `keys`."""
    tables = overlapped(lambda key: read_part(objects, key, INDEX_COLUMNS, skipped=True), keys)
    return _joined((indexed(rows, pa.scalar(position)) for position, rows in enumerate(tables)), pa.int64())


def write_piece(staging: str, rows: pa.Table) -> str:
    """Its name holds what was really read, which may be newer than what was listed, and its checksum."""
    data = encode_part(rows)
    piece = f"{digest(rows.select(INDEX_COLUMNS).to_pydict())}-{checksum_of(data)}.parquet"
    open_objects(staging).write(piece, data)
    return piece


def read_piece(objects: Objects, key: str, columns: Sequence[str] | None = None) -> pa.Table:
    checksum = key.removesuffix(".parquet").rpartition("-")[2]
    return parse_part(verified(objects, key, checksum, witnesses=()), f"{objects.url}/{key}", columns, skipped=True)


class Staging:
    """The pieces of one source and set of family versions. The images of `damaged` ones are measured again."""

    def __init__(self, store: Store, name: str) -> None:
        self._folder = f"{STAGING}/{name}"
        self.url = f"{store.url}/{self._folder}"
        self.damaged: list[str] = []

        def read(key: str) -> pa.Table | None:
            try:
                return indexed(read_piece(store.objects, key, INDEX_COLUMNS), pa.scalar(key))
            except DamagedPart as error:
                log.warning("%s; its images will be measured again", error)
                self.damaged.append(key)
                return None

        keys = [entry.key for entry in store.objects.list(self._folder) if entry.key.endswith(".parquet")]
        self._tables = [table for table in overlapped(read, keys) if table is not None]

    @property
    def index(self) -> pa.Table:
        """The index columns, with the key of each row's piece in `file`. Rows keep their positions as it grows."""
        return _joined(self._tables, pa.string())

    def add(self, piece: str, rows: pa.Table) -> None:
        self._tables.append(indexed(rows, pa.scalar(f"{self._folder}/{piece}")))
