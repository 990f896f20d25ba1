"""Numbers as people write them: `4,5`, `1 200`, `12%`, `$3.10`, `(7)`.

How a number is written shows in its shape: the cell with each digit but 0 changed to 1. Ten million cells have a few
thousand shapes at most, so those are parsed here, and Arrow then converts the whole column.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.arrays import Floats
from imgattr_dist.sheets.missing import is_missing_class, is_missing_number
from imgattr_dist.sheets.notation import NUMBER, OTHER_MARK, decimal_mark, is_well_formed, plain_number
from imgattr_dist.sheets.sheet import Sheet, Texts, is_stored_number

# Models work in single precision, which ends at 3e38.
LARGEST_NUMBER = 1e30
_ROWS_AT_ONCE = 2**18
_NONZERO_AS_ONE = bytes.maketrans(b"23456789", b"11111111")


def is_numeric(sheet: Sheet, column: str) -> bool:
    """Whether most cells are numbers, so that the others are mistakes rather than classes."""
    if is_stored_number(sheet.cells(column).type):
        return True
    counts = _shapes(sheet.cells(column)).counts()
    words = [shape for shape in counts if not NUMBER.fullmatch(shape)]
    numbers = counts.total() - sum(counts[word] for word in words)
    if not numbers:
        return all(map(is_missing_class, words))
    return numbers >= sum(counts[word] for word in words if not is_missing_number(word))


def read_numbers(sheet: Sheet, column: str) -> Floats:
    """A column's values, NaN where a cell is empty or says so. `12%` is 0.12. Raises `InputError` for other text."""
    cells = sheet.cells(column)
    is_typed = is_stored_number(cells.type)
    values = cells.cast(pa.float64(), safe=False).to_numpy() if is_typed else _parsed(sheet, column)
    sheet.refuse(np.abs(values) > LARGEST_NUMBER, column, f"is too large; the limit is {LARGEST_NUMBER:g}")
    return values


def _parsed(sheet: Sheet, column: str) -> Floats:
    cells = sheet.cells(column)
    stored = sheet.fractions.get(sheet.place(column))
    if stored is not None:
        cells = pc.if_else(stored.is_valid(), "", cells.cast(pa.string()))
    shapes = _shapes(cells)
    numbers = {shape: match for shape in shapes.distinct if (match := NUMBER.fullmatch(shape))}
    is_word = shapes.each(lambda shape: not (shape in numbers or is_missing_number(shape)))
    sheet.refuse(is_word, column, "is not a number")
    mark = decimal_mark(sheet, column, shapes, numbers)
    malformed = shapes.each(lambda shape: shape in numbers and not is_well_formed(numbers[shape]["digits"], mark))
    sheet.refuse(malformed, column, f"is not a number with {mark!r} as decimal mark")

    is_number = shapes.each(numbers.__contains__)
    decorated = not all(re.fullmatch(rf"-?[\d{mark}]+", shape) for shape in numbers)
    values = np.empty(len(cells))
    for start in range(0, len(cells), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        bare = pc.if_else(is_number[rows], _plain(cells[rows]), None)
        if decorated:
            bare = pc.replace_substring_regex(bare, rf"^[^\d.,]+|\D+$|[{OTHER_MARK[mark]} ']", "")
        values[rows] = pc.abs(pc.replace_substring(bare, ",", ".").cast(pa.float64()))
    values /= shapes.each(lambda shape: _divisor(numbers.get(shape)), float)
    if stored is not None:
        values = np.where(stored.is_valid(), stored, values)
    percent = shapes.each(lambda shape: shape in numbers and numbers[shape]["percent"] is not None)
    if percent.any():
        sheet.refuse(~percent & (np.abs(values) > 0), column, "has no % sign, unlike other cells: write all alike")
    return values


def _divisor(number: re.Match[str] | None) -> float:
    """What the bare digits are divided by, for their sign and any % sign."""
    if number is None:
        return 1
    negative = number["open"] or "-" in (number["sign"], number["late_sign"], number["last_sign"])
    return (-1 if negative else 1) * (100 if number["percent"] else 1)


def _plain(cells: pa.ChunkedArray) -> pa.Array:
    texts = cells.cast(pa.string()).fill_null("").combine_chunks()
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        texts = pa.array(map(plain_number, texts.to_pylist()), pa.string())
    return pc.ascii_trim_whitespace(texts)


def _shapes(cells: pa.ChunkedArray) -> Texts:
    chunks = []
    for start in range(0, len(cells), _ROWS_AT_ONCE):
        texts = _plain(cells[start : start + _ROWS_AT_ONCE])
        _, offsets, characters = texts.buffers()
        changed = pa.py_buffer(bytes(characters).translate(_NONZERO_AS_ONE))
        chunks.append(pa.StringArray.from_buffers(len(texts), offsets, changed).dictionary_encode())
    return Texts.of(pa.chunked_array(chunks))
