"""The one reader of CSV, TSV, Excel and Parquet files, and of tables in memory."""

import io
import os
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from imgattr_dist.errors import InputError
from imgattr_dist.sheets.grids import SEPARATORS, Grid, count_lines, find_table, text_grid
from imgattr_dist.sheets.sheet import Sheet, cell_text, check_length
from imgattr_dist.sheets.tables import sheet_of_parquet, sheet_of_table
from imgattr_dist.storage.locations import read_file
from imgattr_dist.text import text_of

MAX_SHEET_BYTES = 2**30
_PARQUET, _WORKBOOKS = b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_sheet(
    source: Any, required: Sequence[str], optional: Sequence[str] = (), *, name: str = "", one_of: Sequence[str] = ()
) -> Sheet:
    """The named columns of a file, of a file's bytes with its `name`, or of a pandas or Arrow table.

    In a file, the header is the row that has the `required` names and `one_of` some others, whatever separator,
    worksheet or title there is.

    >>> read_numbers(read_sheet("ratings.xlsx", ["image", "rating"]), "rating")
    array([4.5, 3. , nan])
    """
    is_file = isinstance(source, str | os.PathLike | bytes)
    name = name or (str(source) if is_file else "the given table")
    wanted = [*required, *optional]
    try:
        if not is_file:
            return sheet_of_table(source, name, required, wanted)
        data = source if isinstance(source, bytes) else read_file(source, MAX_SHEET_BYTES)
        if data.startswith(_PARQUET):
            return sheet_of_parquet(data, name, required, wanted)
        if data.startswith(_WORKBOOKS):
            return find_table(_worksheets(data), name, required, wanted, one_of)
        text = text_of(data)
        del data  # Each of these may be a gigabyte.
        data = text.encode()
        del text
        if b"\0" in data:
            raise InputError(f"{name} is not CSV, TSV, Excel or Parquet; save it as UTF-8 CSV")
        line_count = count_lines(data)
        check_length(max(1, line_count - 1), name)
        grids = (text_grid(data, line_count, separator, name) for separator in SEPARATORS)
        return find_table(grids, name, required, wanted, one_of)
    except MemoryError:
        raise
    except (CalamineError, pa.ArrowException) as error:
        raise InputError(f"{name} cannot be read: {error}") from None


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
