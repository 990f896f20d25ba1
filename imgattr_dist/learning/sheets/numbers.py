"""Numbers as people write them: `4,5`, `1 200`, `12%`, `$3.10`, `(7)`."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from imgattr_dist.learning.sheets.reader import Sheet

_MISSING = re.compile(r"|n/?a|n\.a\.|nan|null|none|<na>|\\n|[-\u2013\u2014.?]|#[a-z/0]+[!?]?", re.IGNORECASE)
_UNIT = r"(?:[$€£¥₹]|USD|EUR|GBP|CHF)"
_NUMBER = re.compile(
    rf"'?(?P<open>\()?(?P<sign>[-+])? ?{_UNIT}? ?(?P<late_sign>-)?(?P<digits>[.,]?\d+(?:[.,]\d+|[ ']\d{{3}})*[.,]?)"
    rf"(?P<exponent>[eE][-+]?\d+)? ?(?P<percent>%)?{_UNIT}?(?P<last_sign>-)?(?(open)\))"
)
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_OTHER = {".": ",", ",": "."}


def is_missing(cell: str) -> bool:
    return _MISSING.fullmatch(cell) is not None


def is_numeric(sheet: Sheet, column: str) -> bool:
    """Whether most cells are numbers, so that the others are mistakes rather than classes."""
    cells = [cell for cell in sheet.column(column) if not is_missing(cell)]
    return 2 * sum(_parse(cell) is not None for cell in cells) >= len(cells)


def read_numbers(sheet: Sheet, column: str) -> NDArray[np.float64]:
    """A column's values, NaN where a cell is empty or says so. `12%` is 0.12."""
    cells = sheet.column(column)
    parsed: dict[int, re.Match[str]] = {}
    for row, cell in enumerate(cells):
        if match := _parse(cell):
            parsed[row] = match
        elif not is_missing(cell):
            raise sheet.error(row, f"{cell!r} in column {column!r} is not a number")
    mark = _decimal_mark(sheet, column, parsed)
    well_formed = re.compile(rf"(\d*|\d{{1,3}}([{_OTHER[mark]} ']\d{{2,3}})*[{_OTHER[mark]} ']\d{{3}})(\{mark}\d*)?")
    any_percent = any(match["percent"] for match in parsed.values())
    values = np.full(len(cells), np.nan)
    for row, match in parsed.items():
        if not well_formed.fullmatch(match["digits"]):
            raise sheet.error(row, f"{cells[row]!r} in column {column!r} is not a number with {mark!r} as decimal mark")
        digits = re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(mark, ".")
        value = float(f"{digits}e{int((match['exponent'] or 'e0')[1:]) - 2 * bool(match['percent'])}")
        if not np.isfinite(value):
            raise sheet.error(row, f"{cells[row]!r} in column {column!r} is too large")
        if any_percent and value and not match["percent"]:
            raise sheet.error(row, f"{cells[row]!r} has no % sign, unlike other cells of {column!r}: write all alike")
        negative = match["open"] or "-" in (match["sign"], match["late_sign"], match["last_sign"])
        values[row] = -value if negative else value
    return values


def _parse(cell: str) -> re.Match[str] | None:
    return _NUMBER.fullmatch(unicodedata.normalize("NFKC", cell).replace("\u2212", "-").replace("\u2019", "'"))


def _marks_shown(matches: Iterable[re.Match[str] | None]) -> list[str]:
    """The decimal mark of each number that leaves no doubt about it."""
    shown = []
    for match in matches:
        marks = re.findall("[.,]", match["digits"]) if match else []
        if match and marks and (match["exponent"] or not _AMBIGUOUS.fullmatch(match["digits"])):
            shown.append(_OTHER[marks[-1]] if marks.count(marks[-1]) > 1 else marks[-1])
    return shown


def _decimal_mark(sheet: Sheet, column: str, parsed: dict[int, re.Match[str]]) -> str:
    if shown := _marks_shown(parsed.values()):
        return max(".,", key=shown.count)
    doubtful = [row for row, match in parsed.items() if _AMBIGUOUS.fullmatch(match["digits"])]
    if not doubtful:
        return "."
    elsewhere = set(_marks_shown(_parse(cell) for row in islice(sheet.rows, 2000) for cell in row))
    if len(elsewhere) == 1:
        return elsewhere.pop()
    example = parsed[doubtful[0]]["digits"]
    # Fixed decimals would show in every cell, and trimmed ones would somewhere have been one or two.
    whole_numbers_too = len(doubtful) < len(parsed)
    if ("." in example and sheet.separator != ";") or (sheet.separator == "," and whole_numbers_too):
        return "."
    if sheet.separator == ";" and ("," in example) != whole_numbers_too:
        return ","
    whole = re.sub(r"\D", "", example)
    raise sheet.error(doubtful[0], f"{example!r} in column {column!r} is ambiguous: write it as {whole} or {example}0")
