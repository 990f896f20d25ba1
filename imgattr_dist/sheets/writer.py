"""The one writer of CSV files, which keeps users' text from becoming a spreadsheet formula."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow.csv import WriteOptions, write_csv

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def csv_bytes(rows: Iterable[Sequence[Any]]) -> bytes:
    """Rows of cells as a CSV file. Null and NaN become empty cells."""
    text = io.StringIO()
    csv.writer(text).writerows([_cell(value) for value in row] for row in rows)
    return text.getvalue().encode()


def table_csv_bytes(table: pa.Table, *, header: bool = False) -> bytes:
    """As `csv_bytes`, of an Arrow table, and many times faster."""
    columns = [_column_as_text(column) if column.type == pa.string() else column for column in table.columns]
    names = [_as_text(name) for name in table.column_names]
    file = io.BytesIO()
    write_csv(pa.table(columns, names), file, WriteOptions(include_header=header))
    return file.getvalue()


def _column_as_text(column: pa.ChunkedArray) -> pa.Array:
    return pa.array([cell and _as_text(cell) for cell in column.to_pylist()], pa.string())


def _as_text(cell: str) -> str:
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return _as_text(value)
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else f"{value:.9g}"
    return value
