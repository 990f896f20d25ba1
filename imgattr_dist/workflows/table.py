"""Reading and exporting the attribute table."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from imgattr_dist.errors import InputError
from imgattr_dist.learning.data.phrases import EMBEDDING, Phrases, read_phrases
from imgattr_dist.options import ExportOptions
from imgattr_dist.options.fields import command
from imgattr_dist.sheets.writer import table_csv_bytes
from imgattr_dist.storage.locations import normalise, writing
from imgattr_dist.storage.objects import Location
from imgattr_dist.storage.store import Snapshot, Store


def read_table(store: Location, columns: Sequence[str] | None = None, categories: Sequence[str] = ()) -> pa.Table:
    """The current snapshot, or some columns or categories of it, as an Arrow table sorted by image.

    >>> read_table("store", ["image", "light"], categories=["shoes"]).to_pandas()
    """
    snapshot = Store(store).current().of_categories(categories)
    table = snapshot.read(None if columns is None else list(dict.fromkeys(["image", *columns]))).sort_by("image")
    return table if columns is None else table.select(columns)


@command(ExportOptions)
def export(options: ExportOptions) -> int:
    """Write the table as one .parquet or .csv file, and count its rows. CSV leaves out vectors.

    >>> export("store", "table.parquet")
    637
    """
    out = options.out
    suffix = normalise(out).rpartition(".")[2].lower()
    if suffix not in ("parquet", "csv"):
        raise InputError(f"{out} must end in .parquet or .csv")
    snapshot = Store(options.store).current().of_categories(options.categories)
    if normalise(out).startswith(f"{snapshot.objects.url}/snapshots/"):
        raise InputError(f"{out} lies inside a snapshot, and those never change: export to another place")
    phrases = read_phrases(options.concepts, snapshot.commit) if options.concepts else None
    columns = None
    if suffix == "csv":
        columns = _scalar_columns(snapshot.schema)
        if phrases:
            columns.append(EMBEDDING)
    tables = _tables(snapshot, columns, phrases)
    empty = next(tables)
    with writing(out) as file:
        if suffix == "parquet":
            with pq.ParquetWriter(file.name, empty.schema, compression="zstd") as writer:
                for table in tables:
                    writer.write_table(table)
        else:
            scalars = _scalar_columns(empty.schema)
            file.write(table_csv_bytes(empty.select(scalars), header=True))
            for table in tables:
                file.write(table_csv_bytes(table.select(scalars)))
    return snapshot.commit.rows


def _scalar_columns(schema: pa.Schema) -> list[str]:
    return [field.name for field in schema if field.type != pa.binary()]


def _tables(snapshot: Snapshot, columns: list[str] | None, phrases: Phrases | None) -> Iterator[pa.Table]:
    """An empty table first, for its schema."""
    for tables in ([snapshot.read(columns, parts=())], snapshot.scan(columns)):
        for table in tables:
            if phrases:
                scores = phrases.score(table[EMBEDDING])
                for column, values in zip(phrases.columns, scores.T, strict=True):
                    table = table.append_column(column.name, pa.array(values, mask=np.isnan(values)))
            yield table
