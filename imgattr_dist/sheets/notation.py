"""What counts as a written number, and whether `1.234` has a decimal point or a thousands mark."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping

from imgattr_dist.sheets.missing import is_missing_number
from imgattr_dist.sheets.sheet import Sheet, Texts, cell_text

_UNIT = r"(?:[$€£¥₹]|USD|EUR|GBP|CHF)"
NUMBER = re.compile(
    rf"'?(?P<open>\()?(?P<sign>[-+])? ?{_UNIT}? ?(?P<late_sign>-)?(?P<digits>[.,]?\d+(?:[.,]\d+|[ ']\d{{3}})*[.,]?)"
    rf"(?P<exponent>[eE][-+]?\d+)? ?(?P<percent>%)?{_UNIT}?(?P<last_sign>-)?(?(open)\))"
)
OTHER_MARK = {".": ",", ",": "."}
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
# A typeset minus and apostrophe, and the digits of other scripts.
_AS_ASCII = {0x2212: "-", 0x2019: "'"} | {c: str(int(chr(c))) for c in range(0x660, 0xAC00) if chr(c).isdecimal()}


def plain_number(cell: str) -> str:
    """The cell with ASCII digits, signs and spaces."""
    return unicodedata.normalize("NFKC", cell_text(cell)).translate(_AS_ASCII)


def is_well_formed(digits: str, mark: str) -> bool:
    """Whether the digits are rightly grouped, in threes or as in India, if `mark` is the decimal mark."""
    grouping = f"[{OTHER_MARK[mark]} ']"
    return bool(re.fullmatch(rf"(\d*|\d{{1,3}}({grouping}\d{{2,3}})*{grouping}\d{{3}})(\{mark}\d*)?", digits))


def decimal_mark(sheet: Sheet, column: str, shapes: Texts, numbers: Mapping[str, re.Match[str]]) -> str:
    """The mark that most of a column's `numbers` show, or else that other signs vote for. Refuses a tie."""
    counts = shapes.counts()
    shown = Counter[str | None]()
    digits = Counter[str]()
    for shape, number in numbers.items():
        shown[_mark_shown(number)] += counts[shape]
        digits[number["digits"]] += counts[shape]
    doubtful = [shape for shape, number in numbers.items() if _AMBIGUOUS.fullmatch(number["digits"])]
    if shown["."] or shown[","] or not doubtful:
        return "," if shown[","] > shown["."] else "."
    written = "." if "." in numbers[doubtful[0]]["digits"] else ","
    by_fractions, by_thousands = _marks_of_other_columns(sheet)
    by_separator = _mark_of_separator(sheet.separator, written, whole_numbers_too=len(doubtful) < len(numbers))
    strong_signs = [by_fractions, by_separator]
    if sheet.separator not in (",", ";") and not by_fractions:
        # With no convention to go by, a dot is a decimal point unless something speaks against it.
        strong_signs = ["." if written == "." else None, by_thousands]
    signs = [*strong_signs, _mark_of_sizes(digits, written)]
    for mark in ".,":
        unopposed = mark in strong_signs and OTHER_MARK[mark] not in signs
        if unopposed or signs.count(mark) > 1:
            return mark
    row = int(shapes.each(lambda shape: shape == doubtful[0]).argmax())
    example = re.sub(r"[^\d.,]", "", sheet.texts(column)[row])
    advice = f"write it as {example.replace(written, '')} or {example}0"
    raise sheet.error(row, f"{example!r} in column {column!r} is ambiguous: {advice}")


def _mark_shown(number: re.Match[str]) -> str | None:
    """A number's decimal mark, if it leaves no doubt about it."""
    marks = re.findall("[.,]", number["digits"])
    if not marks or (_AMBIGUOUS.fullmatch(number["digits"]) and not number["exponent"]):
        return None
    return OTHER_MARK[marks[-1]] if marks.count(marks[-1]) > 1 else marks[-1]


def _marks_of_other_columns(sheet: Sheet) -> tuple[str | None, str | None]:
    """The decimal mark as numbers like `4,5` show it, and as those like `1.234.567` do, which may be mere codes.

    A column counts only if nearly all of it reads as quantities, which dates, versions and lists seldom do.
    """
    by_fractions: set[str] = set()
    by_thousands: set[str] = set()
    for column in sheet.first_rows:
        cells = [cell for cell in map(plain_number, column) if not is_missing_number(cell)]
        numbers = list(filter(None, map(NUMBER.fullmatch, cells)))
        if len(numbers) < 0.9 * len(cells) or any(re.match(r"0\d", number["digits"]) for number in numbers):
            continue
        for mark in set(filter(None, map(_mark_shown, numbers))):
            if all(is_well_formed(number["digits"], mark) for number in numbers):
                has_fractions = any(mark in number["digits"] for number in numbers)
                (by_fractions if has_fractions else by_thousands).add(mark)
    return _only(by_fractions), _only(by_thousands)


def _only(marks: set[str]) -> str | None:
    return next(iter(marks)) if len(marks) == 1 else None


def _mark_of_separator(separator: str | None, written: str, *, whole_numbers_too: bool) -> str | None:
    # Fixed decimals would show in every cell, and trimmed ones would somewhere have been one or two.
    if separator == "," and (written == "." or whole_numbers_too):
        return "."
    if separator == ";" and (written == ",") != whole_numbers_too:
        return ","
    return None


def _mark_of_sizes(numbers: Counter[str], written: str) -> str | None:
    """Beside `950`, `1.200` looks like thousands. Beside `5`, `4.125` looks like a fraction."""
    whole = [digits for digits in numbers if written not in digits]
    if sum(numbers[digits] for digits in whole) < numbers.total() / 10:
        return None
    # Whoever writes 5 for 5.000 also writes 1.2 for 1.200.
    zeros_kept = any(digits.endswith("0") for digits in numbers if written in digits)
    has_hundreds = any(len(digits) == 3 for digits in whole)
    if zeros_kept and has_hundreds:
        return OTHER_MARK[written]
    return "." if written == "." and not zeros_kept and not has_hundreds else None
