"""The one reader of CSV, TSV, Excel and Parquet files, and of tables in memory."""

import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from imgattr_dist.errors import InputError
from imgattr_dist.sheets.grids import Grid, count_lines, find_table, text_grid
from imgattr_dist.sheets.sheet import SAMPLED_ROWS, Sheet, cell_text, places_of
from imgattr_dist.storage.locations import read_file
from imgattr_dist.text import text_of

MAX_SHEET_BYTES, MAX_SHEET_ROWS = 2**30, 30_000_000
_PARQUET, _WORKBOOKS = b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_sheet(source: Any, required: Sequence[str], optional: Sequence[str] = ()) -> Sheet:
    """The named columns of a file, or of a pandas or Arrow table.

    In a file, the header is the row that has the `required` names, whatever separator, worksheet or title there is.

    >>> read_numbers(read_sheet("ratings.xlsx", ["image", "rating"]), "rating")
    array([4.5, 3. , nan])
    """
    is_file = isinstance(source, str | os.PathLike)
    name, wanted = str(source) if is_file else "the given table", [*required, *optional]
    try:
        if not is_file:
            return _of_table(_as_arrow(source), name, required, wanted)
        data = read_file(source, MAX_SHEET_BYTES)
        if data.startswith(_PARQUET):
            return _of_parquet(data, name, required, wanted)
        if data.startswith(_WORKBOOKS):
            return find_table(_worksheets(data), name, required, wanted)
        text = text_of(data)
        del data  # Each of these may be a gigabyte.
        data = text.encode()
        del text
        if b"\0" in data:
            raise InputError(f"{name} is not CSV, TSV, Excel or Parquet; save it as UTF-8 CSV")
        _check_length(count_lines(data) - 1, name)
        return find_table((text_grid(data, separator, name) for separator in ",;\t|"), name, required, wanted)
    except MemoryError:
        raise
    except (CalamineError, pa.ArrowException) as error:
        raise InputError(f"{name} cannot be read: {error}") from None


def _check_length(rows: int, name: str) -> None:
    if rows > MAX_SHEET_ROWS:
        raise InputError(f"{name} has {rows:,} rows; the limit is {MAX_SHEET_ROWS:,}. Add up each image's rows first")


def _as_arrow(table: Any) -> pa.Table:
    if not hasattr(table, "select_dtypes"):
        return pa.table(table)
    # In pandas, a column of objects may mix numbers and words, which no Arrow column can.
    mixed = [name for name, dtype in table.dtypes.items() if str(dtype) == "object"]
    return pa.Table.from_pandas(table.astype(dict.fromkeys(mixed, "string")), preserve_index=any(table.index.names))


def _of_parquet(data: bytes, name: str, required: Sequence[str], wanted: Sequence[str]) -> Sheet:
    file = pq.ParquetFile(pa.BufferReader(data))
    _check_length(file.metadata.num_rows, name)
    start = pa.Table.from_batches(islice(file.iter_batches(SAMPLED_ROWS), 1), file.schema_arrow)
    sheet = _of_table(start, name, required, wanted)
    names = [start.column_names[place] for place in sheet.columns]
    # As dictionaries, a key that stands on a million rows is held once.
    table = pq.ParquetFile(pa.BufferReader(data), read_dictionary=names).read(names)
    columns = dict(zip(sheet.columns, table.columns, strict=False))
    return replace(sheet, columns=columns, lines=np.arange(1, len(table) + 1))


def _of_table(table: pa.Table, name: str, required: Sequence[str], wanted: Sequence[str]) -> Sheet:
    _check_length(len(table), name)
    header = [cell_text(cell) for cell in table.column_names]
    columns = {place: table[place] for column in wanted for place in places_of(column, header)}
    sheet = Sheet(name, header, columns, np.arange(1, len(table) + 1), None, table[:SAMPLED_ROWS].columns)
    for column in required:
        sheet.place(column)
    for place, cells in columns.items():
        if pa.types.is_nested(cells.type):
            raise InputError(f"column {header[place]!r} of {name} holds several values in each cell")
    if not len(table):
        raise InputError(f"{name} has a header but no rows")
    return sheet


def _worksheets(data: bytes) -> Iterator[Grid]:
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    for title in workbook.sheet_names:
        worksheet = workbook.get_sheet_by_name(title, load_merged_cells=True)
        stored = worksheet.to_python(skip_empty_area=False)
        # A cell merged down over several rows, such as a product's name, holds for each of them.
        for (top, left), (bottom, _) in worksheet.merged_cell_ranges or ():
            for row in stored[top + 1 : bottom + 1]:
                row[left : left + 1] = stored[top][left : left + 1]
        yield Grid(enumerate((list(map(cell_text, row)) for row in stored), 1), stored=stored)
