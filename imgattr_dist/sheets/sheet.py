"""A sheet's columns. Whatever takes Python is done once for each distinct cell, never for each row."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.arrays import Integers, Mask
from imgattr_dist.errors import InputError
from imgattr_dist.names import choices, folded, listed

log = logging.getLogger(__name__)

MAX_SHEET_ROWS = 30_000_000
SAMPLED_ROWS = 2000
INVISIBLE = "\ufeff\u200b"


@dataclass(frozen=True)
class LeftOut:
    """Things that were not used, for one reason. `examples` name the first few."""

    reason: str
    count: int
    examples: list[str]

    @classmethod
    def of(cls, reason: str, items: Sequence | np.ndarray, name: Callable[[Any], str] = str) -> list["LeftOut"]:
        """A list of one, or an empty list if there are no `items`."""
        return [cls(reason, len(items), [name(item) for item in items[:20]])] if len(items) else []

    def __str__(self) -> str:
        return f"{self.count:,} {self.reason}, such as {'; '.join(self.examples[:3])}"


def warn_of(left_out: Iterable[LeftOut]) -> None:
    for item in left_out:
        log.warning("left out: %s", item)


@dataclass(frozen=True)
class Texts:
    """A column as its `distinct` texts, in order of first use, and each row's place among them."""

    distinct: list[str]
    codes: Integers

    @classmethod
    def of(cls, cells: pa.ChunkedArray) -> "Texts":
        values = pc.unique(cells)
        values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
        return cls(values.to_pylist(), pc.index_in(cells, values).to_numpy()).mapped(cell_text)

    def __getitem__(self, row: int) -> str:
        return self.distinct[self.codes[row]]

    def mapped(self, change: Callable[[Any], str]) -> "Texts":
        """The column with each text changed. Texts that become equal are merged."""
        code_of: dict[str, int] = {}
        codes = np.array([code_of.setdefault(change(text), len(code_of)) for text in self.distinct], np.int32)
        return Texts(list(code_of), codes[self.codes])

    def each(self, read: Callable[[str], Any], dtype: type = bool) -> np.ndarray:
        """For each row, what `read` gives for its text."""
        return np.array([read(text) for text in self.distinct], dtype)[self.codes]

    def counts(self) -> Counter[str]:
        return Counter(dict(zip(self.distinct, np.bincount(self.codes).tolist(), strict=True)))


@dataclass(frozen=True)
class Sheet:
    """`columns` are those that were asked for, by their place in `header`: text, or the types that the file stores.

    `lines` are the rows' numbers as an editor shows them, and `separator` is None unless the file is text.
    `first_rows` holds the start of every column. A column of Excel or pandas may mix types, so it comes as
    text, and `fractions` has those of its cells that are stored as numbers but are not whole. The rest are null.
    """

    name: str
    header: list[str]
    columns: dict[int, pa.ChunkedArray]
    lines: Integers
    separator: str | None = None
    first_rows: Sequence[list[Any]] = ()
    fractions: dict[int, pa.Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lines)

    def has(self, column: str) -> bool:
        return bool(places_of(column, self.header))

    def place(self, column: str) -> int:
        """Raises `InputError` unless exactly one column has this name."""
        found = places_of(column, self.header)
        if not found:
            raise no_column(self.name, column, self.header)
        if len(found) > 1:
            raise InputError(f"{self.name} has {len(found)} columns called {column!r}: rename all but one")
        return found[0]

    def cells(self, column: str) -> pa.ChunkedArray:
        return self.columns[self.place(column)]

    def texts(self, column: str) -> Texts:
        return Texts.of(self.cells(column))

    def rows(self, kept: Mask) -> "Sheet":
        if kept.all():
            return self
        columns = {place: cells.filter(kept) for place, cells in self.columns.items()}
        fractions = {place: cells.filter(kept) for place, cells in self.fractions.items()}
        first_rows = [list(compress(cells, kept)) for cells in self.first_rows]
        return replace(self, columns=columns, fractions=fractions, first_rows=first_rows, lines=self.lines[kept])

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.name}, row {self.lines[row]}: {problem}")

    def refuse(self, wrong: Mask, column: str, problem: str) -> None:
        """Raise an `InputError` that quotes the first `wrong` cell of a column, if there is one."""
        if wrong.any():
            row = int(wrong.argmax())
            cell = cell_text(self.cells(column)[row].as_py())
            quoted = cell if len(cell) <= 40 else f"{cell[:40]}..."
            raise self.error(row, f"{quoted!r} in column {column!r} {problem}")

    def left_out(self, reason: str, rows: Mask, about: Callable[[int], str] = lambda row: "") -> list[LeftOut]:
        """The account of some `rows`, each named by its line and by what `about` says of it."""
        return LeftOut.of(reason, np.flatnonzero(rows), lambda row: f"row {self.lines[row]}{about(row)}")


def check_length(rows: int, name: str) -> None:
    """Raises `InputError` if the sheet has no rows, or too many."""
    if rows < 1:
        raise InputError(f"{name} has a header but no rows")
    if rows > MAX_SHEET_ROWS:
        raise InputError(f"{name} has {rows:,} rows; the limit is {MAX_SHEET_ROWS:,}. Add up each image's rows first")


def is_stored_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_decimal(kind) or kind in (pa.float32(), pa.float64())


def is_stored_time(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_date(kind)


def fractions_of(cells: Iterable[Any]) -> pa.Array:
    """The cells that are stored as numbers but are not whole, and null for the rest."""
    numbers = (float(cell) if isinstance(cell, float | np.floating | Decimal) else 0.0 for cell in cells)
    return pa.array([None if number.is_integer() else number for number in numbers], pa.float64())


def cell_text(cell: Any) -> str:
    """A cell of any type as a name: the ID 7 is `7` even where it is stored as 7.0."""
    if isinstance(cell, float | Decimal) and float(cell).is_integer():
        return str(int(cell))
    return "" if cell is None else str(cell).strip().strip(INVISIBLE)


def places_of(column: str, header: Sequence[str]) -> list[int]:
    """Where a header has this name, or failing that, has it in another case or spacing."""

    def plain(name: str) -> str:
        return re.sub(r"[ _]", "", folded(name))

    exact = [place for place, name in enumerate(header) if name == column]
    return exact or [place for place, name in enumerate(header) if plain(name) == plain(column)]


def no_such_columns(sheet: str, one_of: Sequence[str], header: Sequence[str]) -> InputError:
    found = ", ".join(repr(name[:60]) for name in header[:30])
    return InputError(f"{sheet} needs a header with a column called {listed(one_of, 'or')}; it starts with {found}")


def no_column(sheet: str, column: str, header: Sequence[str]) -> InputError:
    hint = " Name the column of image names with --key." if column == "image" else ""
    return InputError(f"{sheet} has no column {column!r}; {choices(column, filter(None, header))}.{hint}")
