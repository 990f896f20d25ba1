"""The one reader of CSV, TSV, Excel and Parquet sheets. Every cell comes out as text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from imgattr_dist.errors import InputError
from imgattr_dist.names import choices, folded
from imgattr_dist.storage.locations import read_file
from imgattr_dist.storage.objects import Location
from imgattr_dist.text import text_of

MAX_SHEET_BYTES = 2**30
_SEPARATORS = (",", ";", "\t", "|")
_HEADER_WITHIN_ROWS = 100
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

Rows = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class Sheet:
    """`lines` are the rows' numbers as an editor shows them. `separator` is None unless the file is text."""

    name: str
    header: list[str]
    rows: list[list[str]]
    lines: list[int]
    separator: str | None

    def has(self, column: str) -> bool:
        return bool(_matches(column, self.header))

    def column(self, name: str) -> list[str]:
        found = _matches(name, self.header)
        if not found:
            raise _no_column(self.name, name, self.header)
        if len(found) > 1:
            raise InputError(f"{self.name} has {len(found)} columns called {name!r}: rename all but one")
        return [row[found[0]] for row in self.rows]

    def take(self, positions: Iterable[int]) -> "Sheet":
        kept = list(positions)
        return Sheet(
            self.name, self.header, [self.rows[i] for i in kept], [self.lines[i] for i in kept], self.separator
        )

    def error(self, position: int, problem: str) -> InputError:
        return InputError(f"{self.name}, row {self.lines[position]}: {problem}")


def read_sheet(location: Location, required: Sequence[str]) -> Sheet:
    """The table whose header names the `required` columns, whatever separator, worksheet or title it has."""
    name, nearest = str(location), (-1, 0, [""])
    for separator, rows in _readings(read_file(location, MAX_SHEET_BYTES), name):
        for _, cells in islice(rows, _HEADER_WITHIN_ROWS):
            found = sum(bool(_matches(column, cells)) for column in required)
            if found == len(required):
                return _below(cells, rows, name, separator)
            nearest = max(nearest, (found, len(cells), cells), key=lambda rank: rank[:2])
    if nearest[0] < 0:
        raise InputError(f"{name} is empty, or has a quotation mark that never closes")
    raise _no_column(name, next(column for column in required if not _matches(column, nearest[2])), nearest[2])


def _below(header: list[str], rows: Rows, name: str, separator: str | None) -> Sheet:
    sheet = Sheet(name, header, [], [], separator)
    for line, cells in rows:
        if line < 0:
            raise InputError(f"{name}, row {-line}: {cells[0]}; look for a stray quotation mark")
        if any(cells[len(header) :]):
            problem = f"{len(cells)} cells under a header of {len(header)}; quote values that hold {separator!r}"
            raise InputError(f"{name}, row {line}: {problem}")
        if cells != header:  # Joined exports repeat it.
            sheet.rows.append(cells + [""] * (len(header) - len(cells)))
            sheet.lines.append(line)
    if not sheet.rows:
        raise InputError(f"{name} has a header but no rows")
    return sheet


def _readings(data: bytes, name: str) -> Iterator[tuple[str | None, Rows]]:
    try:
        if data.startswith(b"PAR1"):
            table = pq.read_table(pa.BufferReader(data))
            body = zip(*(column.to_pylist() for column in table.columns), strict=True)
            yield None, _filled(enumerate(chain([table.column_names], body)))
        elif data.startswith(_WORKBOOK_SIGNATURES):
            workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
            for title in workbook.sheet_names:
                yield None, _filled(enumerate(_unmerged(workbook.get_sheet_by_name(title, load_merged_cells=True)), 1))
        else:
            text = text_of(data)
            if "\0" in text:
                raise InputError(f"{name} is not CSV, TSV, Excel or Parquet; save it as UTF-8 CSV")
            yield from ((separator, _filled(_text_rows(text, separator))) for separator in _SEPARATORS)
    except (CalamineError, pa.ArrowException) as error:
        raise InputError(f"{name} cannot be read: {error}") from None


def _unmerged(worksheet: Any) -> list[list[Any]]:
    """A cell merged down over several rows, such as a product's name, holds for each of them."""
    rows = worksheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in worksheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _text_rows(text: str, separator: str) -> Rows:
    """A row that cannot be parsed ends the rows, with its line number negated and the reason as its cell."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            # An unclosed quotation mark swallows whole rows into one cell.
            if reader.line_num > line and any(_swallowed_rows(cell, separator, len(cells)) for cell in cells):
                raise csv.Error("a cell runs on over other rows")
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        yield -line, [str(error)]


def _swallowed_rows(cell: str, separator: str, width: int) -> bool:
    later_lines = cell.splitlines()[1:]
    counts = {line.count(separator) for line in later_lines[:-1] or later_lines if line}
    return (len(later_lines) > 2 or cell.endswith("\n")) and len(counts) == 1 and min(counts) >= max(1, width - 1)


def _filled(rows: Iterable[tuple[int, Sequence[Any]]]) -> Rows:
    texts = ((line, [_text(cell) for cell in cells]) for line, cells in rows)
    return ((line, cells) for line, cells in texts if any(cells))


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        # A closing 0 keeps 1.234 from ever being read as a number with a thousands mark.
        return str(int(cell)) if cell.is_integer() else re.sub(r"(\.\d{3})$", r"\g<1>0", repr(cell))
    return "" if cell is None else str(cell).strip().strip("\ufeff\u200b")


def _matches(column: str, header: Sequence[str]) -> list[int]:
    def plain(name: str) -> str:
        return re.sub(r"[ _]", "", folded(name))

    exact = [position for position, name in enumerate(header) if name == column]
    return exact or [position for position, name in enumerate(header) if plain(name) == plain(column)]


def _no_column(sheet: str, column: str, header: Sequence[str]) -> InputError:
    hint = " Name the column of image names with --key." if column == "image" else ""
    return InputError(f"{sheet} has no column {column!r}; {choices(column, filter(None, header))}.{hint}")
