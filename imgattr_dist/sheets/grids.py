"""Finding the table among a file's rows of cells, and turning it into columns."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.arrays import Integers
from imgattr_dist.errors import InputError
from imgattr_dist.sheets.sheet import INVISIBLE, Sheet, cell_text, no_column, places_of

_HEADER_WITHIN_ROWS = 100
_CELLS_AT_ONCE = 2**16

# Each row's line number and cells.
Rows = Iterator[tuple[int, list[str]]]


class Grid(NamedTuple):
    """One way to read a file: a text with one `separator`, or a worksheet, whose cells are `stored` with types."""

    rows: Rows
    separator: str | None = None
    stored: list[list[Any]] | None = None


def text_grid(utf8: bytes, separator: str, name: str) -> Grid:
    def rows() -> Rows:
        file = io.TextIOWrapper(io.BytesIO(utf8), "utf-8", newline="")
        reader, line = csv.reader(file, delimiter=separator, skipinitialspace=True), 1
        try:
            for cells in reader:
                # An unclosed quotation mark swallows whole rows into one cell.
                if reader.line_num > line and any(_swallowed_rows(cell, separator, len(cells)) for cell in cells):
                    raise csv.Error("a cell runs on over other rows")
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{name}, row {line}: {error}; look for a stray quotation mark") from None

    return Grid(rows(), separator)


def _swallowed_rows(cell: str, separator: str, width: int) -> bool:
    later_lines = cell.splitlines()[1:]
    counts = {line.count(separator) for line in later_lines[:-1] or later_lines if line}
    return (len(later_lines) > 2 or cell.endswith("\n")) and len(counts) == 1 and min(counts) >= max(1, width - 1)


def find_table(grids: Iterable[Grid], name: str, required: Sequence[str], wanted: Sequence[str]) -> Sheet:
    """The `wanted` columns below the first row that has all the `required` names."""

    def lacking(header: list[str]) -> list[str]:
        return [column for column in required if not places_of(column, header)]

    seen = []
    for grid in grids:
        for header in _top_rows(grid.rows):
            if not lacking(header):
                return _below(header, grid, name, wanted)
            seen.append(header)
    if not seen:
        raise InputError(f"{name} is empty, or has a quotation mark that never closes")
    likeliest = min(seen, key=lambda header: (len(lacking(header)), -len(header)))
    raise no_column(name, lacking(likeliest)[0], likeliest)


def _top_rows(rows: Rows) -> Iterator[list[str]]:
    with suppress(InputError):  # With the wrong separator, quotation marks make no sense.
        yield from islice(filter(any, (list(map(cell_text, cells)) for _, cells in rows)), _HEADER_WITHIN_ROWS)


def _below(header: list[str], grid: Grid, name: str, wanted: Sequence[str]) -> Sheet:
    chunks: dict[int, list[pa.Array]] = {place: [] for column in wanted for place in places_of(column, header)}
    numbered, first_rows = [np.empty(0, np.int32)], None
    while batch := list(islice(grid.rows, _CELLS_AT_ONCE // len(header) + 1)):
        lines, rows = zip(*batch, strict=True)
        # With the header on top, so that short rows are padded to its width.
        columns = [_trimmed(cells) for cells in zip_longest(header, *rows, fillvalue="")]
        filled = np.array([pc.not_equal(cells[1:], "") for cells in columns])
        for row in np.flatnonzero(filled[len(header) :].any(0))[:1]:
            problem = f"{len(rows[row])} cells under a header of {len(header)}; quote values that hold"
            raise InputError(f"{name}, row {lines[row]}: {problem} {grid.separator!r}")
        # Joined exports repeat the header.
        kept = filled.any(0) & np.any([pc.not_equal(cells[1:], cells[0]) for cells in columns], axis=0)
        for place, column in chunks.items():
            column.append(columns[place][1:].filter(kept))
        numbered.append(np.array(lines, np.int32)[kept])
        first_rows = first_rows or [cells[1:].filter(kept) for cells in columns]
    every_line = np.concatenate(numbered)
    if not len(every_line):
        raise InputError(f"{name} has a header but no rows")
    whole = {place: pa.chunked_array(column) for place, column in chunks.items()}
    fractions = {place: _fractions(grid.stored, every_line, place) for place in chunks} if grid.stored else {}
    return Sheet(name, header, whole, every_line, grid.separator, first_rows or (), fractions)


def _trimmed(cells: Sequence[str]) -> pa.Array:
    return pc.utf8_trim(pc.utf8_trim_whitespace(pa.array(cells, pa.string())), INVISIBLE)


def _fractions(stored: list[list[Any]], lines: Integers, place: int) -> pa.Array:
    cells = (stored[line - 1][place] for line in lines)
    return pa.array(
        [cell if isinstance(cell, float) and not cell.is_integer() else None for cell in cells], pa.float64()
    )
