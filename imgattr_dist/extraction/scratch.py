"""Tables that may be larger than memory, for the length of one plan. DuckDB moves them to disk as they grow."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
import pyarrow as pa

from imgattr_dist.errors import JobError

# Each thread of a join or a sort needs its share of the memory.
_MEMORY = "1GB"
_MOST_THREADS = 4
_BATCH_ROWS = 2**17


class Rows:
    """A query's rows, handed out in order and a few at a time."""

    def __init__(self, batches: pa.RecordBatchReader) -> None:
        self._batches = batches
        self._held = batches.schema.empty_table()

    def take(self, count: int) -> pa.Table:
        """The next `count` rows: fewer at the end, and then none."""
        while len(self._held) < count and (batch := next(self._batches, None)) is not None:
            self._held = pa.concat_tables([self._held, pa.table(batch)])
        taken, self._held = self._held[:count], self._held[count:]
        return taken

    def in_lots(self, count: int = _BATCH_ROWS) -> Iterator[pa.Table]:
        while len(lot := self.take(count)):
            yield lot


class Scratch:
    """Users' text goes into a query only as one of its `values`."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, folder: str) -> None:
        self._connection, self.folder = connection, folder

    def run(self, query: str, **values: Any) -> list[tuple]:
        return self._connection.execute(query, values).fetchall()

    def column(self, query: str, **values: Any) -> list:
        return [value for (value,) in self.run(query, **values)]

    def count(self, rows: str, **values: Any) -> int:
        """`rows` is a table, perhaps with a WHERE."""
        return self.column(f"SELECT count(*) FROM {rows}", **values)[0]

    def sample(self, rows: str, count: int) -> list[str]:
        """The images of a few `rows` at random."""
        return self.column(f"SELECT image FROM {rows} ORDER BY random() LIMIT {count}")

    def stream(self, query: str) -> Rows:
        # A cursor of its own lets other queries run meanwhile.
        return Rows(self._connection.cursor().sql(query).to_arrow_reader(_BATCH_ROWS))

    def add(self, table: str, pieces: Iterable[pa.Table], query: str = "FROM batch") -> None:
        """Insert what `query` makes of the rows. Columns go by name, and those that are left out are null."""
        for batch in _gathered(pieces):
            self._connection.register("batch", batch)
            self.run(f"INSERT INTO {table} BY NAME {query}")
            self._connection.unregister("batch")

    def keep_one_row_an_image(self, table: str, order: str, reconcile: str = "") -> None:
        """The first in that order.

        `reconcile` is a statement that runs before the others go, and finds their `hash(image)` in `repeated`.
        """
        # Grouping by a hash finds the repeats in a fraction of the time of a sort.
        self.run(f"CREATE TABLE repeated AS SELECT hash(image) FROM {table} GROUP BY ALL HAVING count(*) > 1")
        if reconcile:
            self.run(reconcile)
        later = f"row_number() OVER (PARTITION BY image ORDER BY {order}) > 1"
        spare = f"SELECT rowid FROM {table} WHERE hash(image) IN (FROM repeated) QUALIFY {later}"
        self.run(f"DELETE FROM {table} WHERE rowid IN ({spare}); DROP TABLE repeated")


def _gathered(pieces: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """An insert has a fixed cost, and so has each chunk of it."""
    held: list[pa.Table] = []
    rows = 0
    for piece in pieces:
        held.append(piece)
        rows += len(piece)
        if rows >= _BATCH_ROWS or len(held) >= 1000:
            yield pa.concat_tables(held).combine_chunks()
            held, rows = [], 0
    if held:
        yield pa.concat_tables(held).combine_chunks()


@contextmanager
def open_scratch() -> Iterator[Scratch]:
    """A database in a temporary folder. Raises `JobError` if it outgrows the disk."""
    with tempfile.TemporaryDirectory(prefix="imgattr-plan-") as folder:
        settings: dict[str, Any] = {
            "memory_limit": _MEMORY,
            "threads": min(_MOST_THREADS, os.cpu_count() or 1),
            "temp_directory": os.path.join(folder, "tables"),
            "preserve_insertion_order": False,
            "autoinstall_known_extensions": False,
        }
        try:
            with duckdb.connect(config=settings) as connection:
                connection.execute("SET enable_progress_bar = false")
                yield Scratch(connection, folder)
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            cause = str(error).partition("\n")[0]
            raise JobError(f"planning ran out of room in {folder}; set TMPDIR to a larger disk ({cause})") from None
        except RuntimeError as error:
            if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):  # DuckDB wraps it.
                raise KeyboardInterrupt from None
            raise
