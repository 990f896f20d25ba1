"""Times as people save them, as Unix seconds. A time that names no zone is in UTC."""

import re
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
from dateutil import parser

from imgattr_dist.arrays import Floats
from imgattr_dist.errors import InputError
from imgattr_dist.sheets.missing import is_missing_number
from imgattr_dist.sheets.numbers import is_numeric, read_numbers
from imgattr_dist.sheets.sheet import Sheet, Texts, is_stored_time

# How a spreadsheet saves a long number that it showed in a narrow column.
ROUNDED = re.compile(r"\d([.,]\d{1,5})?E\+\d+")
_DAY = 86_400
_EXCEL_DAYS_TO_1970 = 25_569
# Each unit's seconds, and the values that it is known by: Excel's from 1927 to 2119, and the others' 1973 to 2128.
_UNITS = [(_DAY, 1e4, 8e4), *((1000.0**-power, 1e8 * 1000**power, 5e9 * 1000**power) for power in range(4))]
# Two ways to write a date that would pass for numbers.
_COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])(([01]\d|2[0-3])[0-5]\d([0-5]\d)?)?")
_DOTTED = re.compile(r"\d+\.\d\d?\.\d")
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)[./-] ?(\d\d?)[./-] ?(\d{4}|\d\d)\b")
_ZONES = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2}
_ADVICE = "write it as 2024-12-31, 2024-12-31 18:30 or Unix seconds"


def read_times(sheet: Sheet, column: str) -> Floats:
    """A column's times, NaN where a cell is empty. The whole column decides the unit, and whether days come first."""
    cells = sheet.cells(column)
    if is_stored_time(cells.type):
        return cells.cast(pa.timestamp("us"), safe=False).cast(pa.int64()).to_numpy() / 1e6
    texts = sheet.texts(column).mapped(lambda cell: "" if is_missing_number(cell) or cell == "NaT" else cell)
    dates = all(map(_COMPACT.fullmatch, filter(None, texts.distinct))) or any(map(_DOTTED.match, texts.distinct))
    if not dates and is_numeric(sheet, column):
        return _counted(sheet, column, texts)
    day_first = _is_day_first(sheet, column, texts)
    times = texts.each(lambda cell: _seconds(cell, day_first), float)
    sheet.refuse(np.isnan(times) & texts.each(bool), column, f"is not a date; {_ADVICE}")
    return times


def parse_time(text: str, option: str) -> float:
    """One time, given as the value of a command's option."""
    one_cell = Sheet(option, [option], {0: pa.chunked_array([[text]])}, np.ones(1, int), ",")
    try:
        (time,) = read_times(one_cell, option)
    except InputError:
        time = np.nan
    if np.isnan(time):
        raise InputError(f"{option} {text!r} is not a date, or could be two; {_ADVICE}")
    return float(time)


def date_of(time: float) -> str:
    """The day of a time, in UTC, as 2024-12-31."""
    return str(np.datetime64(int(time), "s").astype("datetime64[D]"))


def _counted(sheet: Sheet, column: str, texts: Texts) -> Floats:
    """Excel's day numbers, or Unix time in seconds, milliseconds, microseconds or nanoseconds."""
    values = read_numbers(sheet, column)
    seconds, low, high = max(_UNITS, key=lambda unit: np.count_nonzero((values >= unit[1]) & (values < unit[2])))
    like = "is not in the unit of the other times" if ((values >= low) & (values < high)).any() else "is not a time"
    sheet.refuse((values < low) | (values >= high), column, f"{like}; {_ADVICE}")
    if (rounded := texts.each(ROUNDED.fullmatch)).mean() > 0.5:
        sheet.refuse(rounded, column, f"was rounded by a spreadsheet; {_ADVICE}")
    epoch = _EXCEL_DAYS_TO_1970 if seconds == _DAY else 0
    return (values - epoch) * seconds


def _is_day_first(sheet: Sheet, column: str, texts: Texts) -> bool:
    first, second = texts.each(_leading_numbers, int).T
    day_first, month_first = first > 12, second > 12
    if day_first.any() and month_first.any():
        odd, usual = sorted((day_first, month_first), key=np.sum)
        example = f"{texts[int(usual.argmax())]!r} in row {sheet.lines[usual.argmax()]}"
        sheet.refuse(odd, column, f"has day and month in another order than {example}; {_ADVICE}")
    if not (day_first | month_first).any():
        problem = "could have the day or the month first, and no other row tells"
        sheet.refuse(first != second, column, f"{problem}; {_ADVICE}")
    return bool(day_first.any())


def _leading_numbers(cell: str) -> tuple[int, int]:
    """The day and the month in the order written, or zeros if the date has another form."""
    match = _DAY_AND_MONTH.search(cell)
    return (int(match[1]), int(match[2])) if match else (0, 0)


def _seconds(cell: str, day_first: bool) -> float:
    try:
        moment = _written(cell, day_first=False) if cell.isdigit() else datetime.fromisoformat(cell)
    except ValueError:
        moment = _written(cell, day_first and bool(_DAY_AND_MONTH.search(cell)))
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else np.nan


def _written(cell: str, day_first: bool) -> datetime | None:
    # dateutil reads GMT+2 as two hours behind, and fills in what is missing: with year 1 here, to show it.
    text = re.sub(r"(GMT|UTC)(?=[+-]\d)| \(.*\)$", "", cell)
    try:
        moment = parser.parse(text, default=datetime(1, 1, 1), dayfirst=day_first, tzinfos=_offset)
    except (ValueError, OverflowError):
        return None
    return moment if moment.year >= 1900 else None


def _offset(name: str | None, offset: int | None) -> int:
    """Other abbreviations count as UTC: some hours hardly matter where the finest interval is a week."""
    return offset if offset is not None else 3600 * _ZONES.get(name or "", 0)
