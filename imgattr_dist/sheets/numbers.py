"""Numbers as people write them: `4,5`, `1 200`, `12%`, `$3.10`, `(7)`."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from imgattr_dist.sheets.missing import is_missing_class, is_missing_number
from imgattr_dist.sheets.reader import Sheet

# Models work in single precision, which ends at 3e38.
LARGEST_NUMBER = 1e30
_UNIT = r"(?:[$€£¥₹]|USD|EUR|GBP|CHF)"
_NUMBER = re.compile(
    rf"'?(?P<open>\()?(?P<sign>[-+])? ?{_UNIT}? ?(?P<late_sign>-)?(?P<digits>[.,]?\d+(?:[.,]\d+|[ ']\d{{3}})*[.,]?)"
    rf"(?P<exponent>[eE][-+]?\d+)? ?(?P<percent>%)?{_UNIT}?(?P<last_sign>-)?(?(open)\))"
)
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_OTHER = {".": ",", ",": "."}
_WELL_FORMED = {
    mark: re.compile(rf"(\d*|\d{{1,3}}([{other} ']\d{{2,3}})*[{other} ']\d{{3}})(\{mark}\d*)?")
    for mark, other in _OTHER.items()
}
_SAMPLED_ROWS = 2000


def is_numeric(sheet: Sheet, column: str) -> bool:
    """Whether most cells are numbers, so that the others are mistakes rather than classes."""
    counts = Counter(sheet.column(column))
    texts = [cell for cell in counts if _parse(cell) is None]
    numbers = counts.total() - sum(counts[cell] for cell in texts)
    if not numbers:
        return all(map(is_missing_class, texts))
    return numbers >= sum(counts[cell] for cell in texts if not is_missing_number(cell))


def read_numbers(sheet: Sheet, column: str) -> NDArray[np.float64]:
    """A column's values, NaN where a cell is empty or says so. `12%` is 0.12."""
    cells = sheet.column(column)
    parsed: dict[int, re.Match[str]] = {}
    for row, cell in enumerate(cells):
        if match := _parse(cell):
            parsed[row] = match
        elif not is_missing_number(cell):
            raise sheet.error(row, f"{cell!r} in column {column!r} is not a number")
    mark = _decimal_mark(sheet, column, parsed)
    any_percent = any(match["percent"] for match in parsed.values())
    values = np.full(len(cells), np.nan)
    for row, match in parsed.items():
        if not _WELL_FORMED[mark].fullmatch(match["digits"]):
            raise sheet.error(row, f"{cells[row]!r} in column {column!r} is not a number with {mark!r} as decimal mark")
        digits = re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(mark, ".")
        value = float(f"{digits}e{int((match['exponent'] or 'e0')[1:]) - 2 * bool(match['percent'])}")
        if value > LARGEST_NUMBER:
            shown = f"{value:g}" if len(cells[row]) > 30 else cells[row]
            raise sheet.error(row, f"{shown!r} in column {column!r} is too large; the limit is {LARGEST_NUMBER:g}")
        if any_percent and value and not match["percent"]:
            raise sheet.error(row, f"{cells[row]!r} has no % sign, unlike other cells of {column!r}: write all alike")
        negative = match["open"] or "-" in (match["sign"], match["late_sign"], match["last_sign"])
        values[row] = -value if negative else value
    return values


def _parse(cell: str) -> re.Match[str] | None:
    return _NUMBER.fullmatch(unicodedata.normalize("NFKC", cell).replace("\u2212", "-").replace("\u2019", "'"))


def _marks_shown(matches: Iterable[re.Match[str]]) -> list[str]:
    """The decimal mark of each number that leaves no doubt about it."""
    shown = []
    for match in matches:
        marks = re.findall("[.,]", match["digits"])
        if marks and (match["exponent"] or not _AMBIGUOUS.fullmatch(match["digits"])):
            shown.append(_OTHER[marks[-1]] if marks.count(marks[-1]) > 1 else marks[-1])
    return shown


def _decimal_mark(sheet: Sheet, column: str, parsed: dict[int, re.Match[str]]) -> str:
    if shown := _marks_shown(parsed.values()):
        return max(".,", key=shown.count)
    doubtful = [row for row, match in parsed.items() if _AMBIGUOUS.fullmatch(match["digits"])]
    if not doubtful:
        return "."
    example = parsed[doubtful[0]]["digits"]
    by_fractions, by_thousands = _marks_of_other_columns(sheet)
    by_separator = _mark_of_separator(sheet.separator, example, whole_numbers_too=len(doubtful) < len(parsed))
    by_sizes = _mark_of_sizes([match["digits"] for match in parsed.values()], example)
    signs = [by_fractions, by_separator, by_sizes]
    if sheet.separator not in (",", ";") and not by_fractions:
        # With no convention to go by, a dot is a decimal point unless something speaks against it.
        signs = ["." if "." in example else None, by_thousands, by_sizes]
    for mark in ".,":
        unopposed = mark in signs[:2] and _OTHER[mark] not in signs
        if unopposed or signs.count(mark) > 1:
            return mark
    whole = re.sub(r"\D", "", example)
    raise sheet.error(doubtful[0], f"{example!r} in column {column!r} is ambiguous: write it as {whole} or {example}0")


def _marks_of_other_columns(sheet: Sheet) -> tuple[str | None, str | None]:
    """The decimal mark as numbers like `4,5` show it, and as those like `1.234.567` do, which may be mere codes.

    A column counts only if nearly all of it reads as quantities, which dates, versions and lists seldom do.
    """
    by_fractions: set[str] = set()
    by_thousands: set[str] = set()
    for column in zip(*sheet.rows[:_SAMPLED_ROWS], strict=False):
        cells = [cell for cell in column if not is_missing_number(cell)]
        numbers = [match for match in map(_parse, cells) if match]
        if len(numbers) < 0.9 * len(cells) or any(re.match(r"0\d", match["digits"]) for match in numbers):
            continue
        for mark in set(_marks_shown(numbers)):
            if all(_WELL_FORMED[mark].fullmatch(match["digits"]) for match in numbers):
                has_fractions = any(mark in match["digits"] for match in numbers)
                (by_fractions if has_fractions else by_thousands).add(mark)
    return _only(by_fractions), _only(by_thousands)


def _only(marks: set[str]) -> str | None:
    return next(iter(marks)) if len(marks) == 1 else None


def _mark_of_separator(separator: str | None, example: str, *, whole_numbers_too: bool) -> str | None:
    # Fixed decimals would show in every cell, and trimmed ones would somewhere have been one or two.
    if separator == "," and ("." in example or whole_numbers_too):
        return "."
    if separator == ";" and ("," in example) != whole_numbers_too:
        return ","
    return None


def _mark_of_sizes(numbers: list[str], example: str) -> str | None:
    """Beside `950`, `1.200` looks like thousands. Beside `5`, `4.125` looks like a fraction."""
    written = "." if "." in example else ","
    whole = [digits for digits in numbers if written not in digits]
    if len(whole) < len(numbers) / 10:
        return None
    # Whoever writes 5 for 5.000 also writes 1.2 for 1.200.
    zeros_kept = any(digits.endswith("0") for digits in numbers if written in digits)
    has_hundreds = any(len(digits) == 3 for digits in whole)
    if zeros_kept and has_hundreds:
        return _OTHER[written]
    return "." if written == "." and not zeros_kept and not has_hundreds else None
