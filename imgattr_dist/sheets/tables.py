"""Sheets from what has typed columns already: Parquet files, and pandas or Arrow tables."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import types

from imgattr_dist.sheets.sheet import (
    SAMPLED_ROWS,
    Sheet,
    cell_text,
    check_length,
    fractions_of,
    is_stored_number,
    is_stored_time,
    places_of,
)


def sheet_of_parquet(data: bytes, name: str, required: Sequence[str], wanted: Sequence[str]) -> Sheet:
    """Only the `wanted` columns are read in full."""
    schema = pq.read_schema(pa.BufferReader(data))
    # As a dictionary, a key that stands on a million rows is held once.
    file = pq.ParquetFile(pa.BufferReader(data), read_dictionary=[f.name for f in schema if _is_text(f.type)])
    start = pa.Table.from_batches(islice(file.iter_batches(SAMPLED_ROWS), 1), file.schema_arrow)
    sheet = _without_columns(name, schema.names, file.metadata.num_rows, start.columns, required)
    return _with_columns(sheet, wanted, lambda place: file.read([schema.names[place]])[0])


def sheet_of_table(table: Any, name: str, required: Sequence[str], wanted: Sequence[str]) -> Sheet:
    """A pandas index counts as a column if it has a name of its own."""
    if hasattr(table, "iloc"):
        table = table.to_frame() if table.ndim == 1 else table
        table = table.reset_index(drop=set(table.index.names) <= {None, *table.columns}, allow_duplicates=True)
        names, columns = table.columns, [cells for _, cells in table.items()]
    else:
        table = pa.table(table)
        names, columns = table.column_names, table.columns
    sheet = _without_columns(name, names, len(table), columns, required)
    return _with_columns(sheet, wanted, columns.__getitem__)


def _without_columns(name: str, names: Iterable[Any], rows: int, starts: list[Any], required: Sequence[str]) -> Sheet:
    check_length(rows, name)
    first_rows = [_in_python(cells[:SAMPLED_ROWS]) for cells in starts]
    sheet = Sheet(name, list(map(cell_text, names)), {}, np.arange(1, rows + 1), None, first_rows)
    for column in required:
        sheet.place(column)  # Raises if it is missing.
    return sheet


def _with_columns(sheet: Sheet, wanted: Sequence[str], read: Callable[[int], Any]) -> Sheet:
    for place in {place for column in wanted for place in places_of(column, sheet.header)}:
        cells = read(place)
        if (typed := _as_plain_arrow(cells)) is not None:
            sheet.columns[place] = typed
        else:
            values = _in_python(cells)
            sheet.columns[place] = pa.chunked_array([list(map(cell_text, values))], pa.string())
            sheet.fractions[place] = fractions_of(values)
    return sheet


def _as_plain_arrow(cells: Any) -> pa.ChunkedArray | None:
    """None unless the cells are all text, all numbers or all times."""
    with suppress(pa.ArrowException, TypeError, ValueError, OverflowError):
        typed = pa.table({"cells": cells})[0]
        if _is_text(typed.type.value_type if types.is_dictionary(typed.type) else typed.type):
            return typed
        return typed if is_stored_number(typed.type) or is_stored_time(typed.type) else None
    return None


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string())


def _in_python(cells: Any) -> list[Any]:
    return cells.astype(object).where(cells.notna(), None).tolist() if hasattr(cells, "iloc") else cells.to_pylist()
