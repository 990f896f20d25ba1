"""A piece: the rows that one task measured, as a file that checks itself."""

from collections.abc import Sequence

import pyarrow as pa

from imgattr_dist.extraction.tasks import INDEX_COLUMNS
from imgattr_dist.storage.locations import open_objects
from imgattr_dist.storage.objects import Objects
from imgattr_dist.storage.parts import DamagedPart, checksum_of, digest, encode_part, parse_part, verified
from imgattr_dist.storage.store import overlapped, remove_all


def write_piece(staging: str, rows: pa.Table) -> str:
    """Its name holds what was really read, which may be newer than what was listed, and its checksum."""
    data = encode_part(rows)
    piece = f"{digest(rows.select(INDEX_COLUMNS).to_pydict())}-{checksum_of(data)}.parquet"
    open_objects(staging).write(piece, data)
    return piece


def read_piece(objects: Objects, key: str, columns: Sequence[str] | None = None) -> pa.Table:
    """Raises `DamagedPart` unless its bytes have the checksum in its name."""
    checksum = key.removesuffix(".parquet").rpartition("-")[2]
    return parse_part(verified(objects, key, checksum, witnesses=()), f"{objects.url}/{key}", columns, footer=True)


def index_pieces(store: str, pieces: Sequence[tuple[str, float]]) -> list[tuple[str, float, pa.Table | str]]:
    """Each (key, time) with the piece's index columns, or with a sentence on its damage."""
    objects = open_objects(store)

    def read(piece: tuple[str, float]) -> tuple[str, float, pa.Table | str]:
        try:
            return *piece, read_piece(objects, piece[0], INDEX_COLUMNS)
        except DamagedPart as error:
            return *piece, str(error)

    return list(overlapped(read, pieces))


def remove_pieces(store: str, keys: Sequence[str]) -> None:
    """A chore for a worker, which has only the store's URL."""
    remove_all(open_objects(store), keys)
