"""Finding the table among a file's rows of cells, and turning it into columns."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from imgattr_dist.arrays import Integers
from imgattr_dist.errors import InputError
from imgattr_dist.sheets.sheet import (
    INVISIBLE,
    SAMPLED_ROWS,
    Sheet,
    cell_text,
    check_length,
    fractions_of,
    no_column,
    no_such_columns,
    places_of,
)

SEPARATORS = ",;\t|"
_HEADER_WITHIN_ROWS = 100
_CELLS_AT_ONCE = 2**18

# Each row's line number and cells.
Rows = Iterator[tuple[int, list[str]]]
# Some rows' line numbers, and their columns.
Batches = Iterator[tuple[Integers, list[pa.Array]]]


class Grid(NamedTuple):
    """One way to read a file: its `text` with one `separator`, or a worksheet, whose cells are `stored` with types."""

    rows: Rows
    separator: str | None = None
    text: bytes = b""
    line_count: int = 0
    stored: list[list[Any]] | None = None


def text_grid(utf8: bytes, line_count: int, separator: str, name: str) -> Grid:
    """The text as `separator` would split it. Nothing is parsed until its rows are asked for."""

    def rows() -> Rows:
        file = io.TextIOWrapper(io.BytesIO(utf8), "utf-8", newline="")
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
        line = 1
        try:
            for cells in reader:
                # An unclosed quotation mark swallows whole rows into one cell.
                if reader.line_num > line and any(_swallowed_rows(cell, separator, len(cells)) for cell in cells):
                    raise csv.Error("a cell runs on over other rows")
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{name}, row {line}: {error}; look for a stray quotation mark") from None

    return Grid(rows(), separator, utf8, line_count)


def count_lines(utf8: bytes) -> int:
    endings = utf8.count(b"\n") + utf8.count(b"\r") - utf8.count(b"\r\n")
    return endings + (not utf8.endswith((b"\n", b"\r")))


def _swallowed_rows(cell: str, separator: str, width: int) -> bool:
    """Whether a cell's later lines look like rows of the table, each with as many separators."""
    later_lines = cell.splitlines()[1:]
    counts = {line.count(separator) for line in later_lines[:-1] or later_lines if line}
    return (len(later_lines) > 2 or cell.endswith("\n")) and len(counts) == 1 and min(counts) >= max(1, width - 1)


def find_table(
    grids: Iterable[Grid], name: str, required: Sequence[str], wanted: Sequence[str], one_of: Sequence[str]
) -> Sheet:
    """The `wanted` columns below the first row that has all the `required` names, and `one_of` some others."""

    def lacking(header: list[str]) -> list[str]:
        missing = [column for column in required if not places_of(column, header)]
        return missing if any(places_of(column, header) for column in one_of) else [*missing, *one_of]

    seen = []
    for grid in grids:
        for line, header in _top_rows(grid.rows):
            if not lacking(header):
                with suppress(pa.ArrowInvalid):
                    return _sheet(_regular_batches(grid, line, len(header)), header, grid, name, wanted)
                return _sheet(_batches(grid, len(header), name), header, grid, name, wanted)
            seen.append(header)
    if not seen:
        raise InputError(f"{name} is empty, or has a quotation mark that never closes")
    likeliest = min(seen, key=lambda header: (len(lacking(header)), -len(header)))
    if one_of:
        raise no_such_columns(name, one_of, likeliest)
    raise no_column(name, lacking(likeliest)[0], likeliest)


def _top_rows(rows: Rows) -> Rows:
    trimmed = ((line, list(map(cell_text, cells))) for line, cells in rows)
    with suppress(InputError):  # With the wrong separator, quotation marks make no sense.
        yield from islice(((line, cells) for line, cells in trimmed if any(cells)), _HEADER_WITHIN_ROWS)


def _regular_batches(grid: Grid, line: int, width: int) -> Batches:
    """The rows from `line` on, several times as fast as `_batches`, if each is one line of text with `width` cells.

    Raises `ArrowInvalid` otherwise, and where a space comes before a quotation mark, which Arrow would keep as text.
    """
    if not grid.text or b' "' in grid.text:
        raise pa.ArrowInvalid("this is no text that Arrow reads as we do")
    names = list(map(str, range(width)))
    reading = arrow_csv.ReadOptions(skip_rows=line - 1, column_names=names, use_threads=False)
    parsing = arrow_csv.ParseOptions(delimiter=grid.separator, ignore_empty_lines=False)
    as_text = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    for batch in arrow_csv.open_csv(pa.BufferReader(grid.text), reading, parsing, as_text):
        yield line + np.arange(len(batch), dtype=np.int32), batch.columns
        line += len(batch)
    if line != grid.line_count + 1:
        raise pa.ArrowInvalid("a cell holds a line break")


def _batches(grid: Grid, width: int, name: str) -> Batches:
    """The rest of a grid's rows, with short ones padded."""
    while True:
        lines, cells = [], []
        for line, row in islice(grid.rows, _CELLS_AT_ONCE // width + 1):
            if len(row) > width and any(map(cell_text, row[width:])):
                problem = f"{len(row)} cells under a header of {width}; quote values that hold {grid.separator!r}"
                raise InputError(f"{name}, row {line}: {problem}")
            lines.append(line)
            cells += row[:width] + [""] * (width - len(row))
        if not lines:
            return
        yield np.array(lines, np.int32), [pa.array(cells[place::width], pa.string()) for place in range(width)]


def _sheet(batches: Batches, header: list[str], grid: Grid, name: str, wanted: Sequence[str]) -> Sheet:
    chunks: dict[int, list[pa.Array]] = {place: [] for column in wanted for place in places_of(column, header)}
    numbered = [np.empty(0, np.int32)]
    first_rows = None
    for lines, untrimmed in batches:
        columns = [pc.utf8_trim(pc.utf8_trim_whitespace(cells), INVISIBLE) for cells in untrimmed]
        is_blank = np.all([pc.equal(cells, "") for cells in columns], axis=0)
        # Joined exports repeat the header.
        is_header = np.all([pc.equal(cells, title) for cells, title in zip(columns, header, strict=True)], axis=0)
        kept = ~is_blank & ~is_header
        for place, column in chunks.items():
            column.append(columns[place].filter(kept).dictionary_encode())
        numbered.append(lines[kept])
        first_rows = first_rows or [cells.filter(kept)[:SAMPLED_ROWS].to_pylist() for cells in columns]
    every_line = np.concatenate(numbered)
    check_length(len(every_line), name)
    whole = {place: pa.chunked_array(column) for place, column in chunks.items()}
    sheet = Sheet(name, header, whole, every_line, grid.separator, first_rows or ())
    if grid.stored:
        sheet.fractions.update({p: fractions_of(grid.stored[line - 1][p] for line in every_line) for p in chunks})
    return sheet
