"""Measured rows that wait for a commit. They outlive a killed run, and the next one takes them up."""

from collections.abc import Callable, Iterable

import pyarrow as pa

from imgattr_dist.extraction.tasks import INDEX_COLUMNS
from imgattr_dist.storage.objects import Objects
from imgattr_dist.storage.parts import BASE_SCHEMA, read_part
from imgattr_dist.storage.store import STAGING, Store, overlapped

_INDEX_SCHEMA = pa.schema([BASE_SCHEMA.field(name) for name in INDEX_COLUMNS])


def indexed(rows: pa.Table, file: pa.Scalar) -> pa.Table:
    return rows.append_column("file", pa.repeat(file, len(rows)))


def _joined(tables: Iterable[pa.Table], file_type: pa.DataType) -> pa.Table:
    return pa.concat_tables([_INDEX_SCHEMA.append(pa.field("file", file_type)).empty_table(), *tables])


def _index_reader(objects: Objects) -> Callable[[str], pa.Table]:
    return lambda key: read_part(objects, key, INDEX_COLUMNS, skipped=True)


def read_index(objects: Objects, keys: list[str]) -> pa.Table:
    """The index columns of some parts, with each row's part in `file`, as a position in `keys`."""
    tables = overlapped(_index_reader(objects), keys)
    return _joined((indexed(rows, pa.scalar(position)) for position, rows in enumerate(tables)), pa.int64())


class Staging:
    """The pieces of one recipe and source."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._folder = store, f"{STAGING}/{name}"
        self.url = f"{store.url}/{self._folder}"
        keys = [entry.key for entry in store.objects.list(self._folder) if entry.key.endswith(".parquet")]
        tables = overlapped(_index_reader(store.objects), keys)
        self._tables = [indexed(rows, pa.scalar(key)) for key, rows in zip(keys, tables, strict=True)]

    @property
    def index(self) -> pa.Table:
        """The index columns, with the key of each row's piece in `file`. Rows keep their positions as it grows."""
        return _joined(self._tables, pa.string())

    def add(self, piece: str, rows: pa.Table) -> None:
        self._tables.append(indexed(rows, pa.scalar(f"{self._folder}/{piece}")))
