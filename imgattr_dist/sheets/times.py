"""Times as people save them, as Unix seconds. A time that names no zone is in UTC."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache

import numpy as np
from dateutil import parser
from numpy.typing import NDArray

from imgattr_dist.errors import InputError
from imgattr_dist.sheets.missing import is_missing_number
from imgattr_dist.sheets.numbers import is_numeric, read_numbers
from imgattr_dist.sheets.reader import Sheet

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


def read_times(sheet: Sheet, column: str) -> NDArray[np.float64]:
    """A column's times, NaN where a cell is empty. The whole column decides the unit, and whether days come first."""
    cells = ["" if is_missing_number(cell) or cell == "NaT" else cell for cell in sheet.column(column)]
    dates = all(_COMPACT.fullmatch(cell) for cell in cells if cell) or any(map(_DOTTED.match, cells))
    if not dates and is_numeric(sheet, column):
        return _counted(sheet, column)
    parse: Callable[[str], float | None] = cache(lambda cell: _seconds(cell, day_first) if cell else np.nan)
    day_first = _is_day_first(sheet, column, cells)
    times = [parse(cell) for cell in cells]
    if None in times:
        row = times.index(None)
        raise sheet.error(row, f"{cells[row]!r} in column {column!r} is not a date; {_ADVICE}")
    return np.array(times, np.float64)


def parse_time(text: str, option: str) -> float:
    """One time, given as the value of a command's option."""
    try:
        (time,) = read_times(Sheet(option, [option], [[text.strip()]], [1], ","), option)
    except InputError:
        time = np.nan
    if np.isnan(time):
        raise InputError(f"{option} {text!r} is not a date, or could be two; {_ADVICE}")
    return float(time)


def date_of(time: float) -> str:
    return str(np.datetime64(int(time), "s").astype("datetime64[D]"))


def _counted(sheet: Sheet, column: str) -> NDArray[np.float64]:
    """Excel's day numbers, or Unix time in seconds, milliseconds, microseconds or nanoseconds."""
    values, cells = read_numbers(sheet, column), sheet.column(column)
    seconds, low, high = max(_UNITS, key=lambda unit: np.count_nonzero((values >= unit[1]) & (values < unit[2])))
    for row in np.flatnonzero((values < low) | (values >= high))[:1]:
        like = "is not in the unit of the other times" if ((values >= low) & (values < high)).any() else "is not a time"
        raise sheet.error(row, f"{cells[row]!r} in column {column!r} {like}; {_ADVICE}")
    rounded = [row for row, cell in enumerate(cells) if ROUNDED.fullmatch(cell)]
    if len(rounded) > len(cells) / 2:
        raise sheet.error(rounded[0], f"the time {cells[rounded[0]]} was rounded by a spreadsheet; {_ADVICE}")
    return (values - _EXCEL_DAYS_TO_1970 * (seconds == _DAY)) * seconds


def _is_day_first(sheet: Sheet, column: str, cells: list[str]) -> bool:
    matches = enumerate(map(_DAY_AND_MONTH.search, cells))
    pairs = {row: (int(match[1]), int(match[2])) for row, match in matches if match}
    days, months = ([row for row, pair in pairs.items() if pair[side] > 12] for side in (0, 1))
    if days and months:
        odd, usual = sorted((days, months), key=len)
        problem = f"has day and month in another order than {cells[usual[0]]!r} in row {sheet.lines[usual[0]]}"
        raise sheet.error(odd[0], f"{cells[odd[0]]!r} in column {column!r} {problem}; {_ADVICE}")
    if not days and not months and (doubtful := [row for row, pair in pairs.items() if pair[0] != pair[1]]):
        problem = "could have the day or the month first, and no other row tells"
        raise sheet.error(doubtful[0], f"{cells[doubtful[0]]!r} in column {column!r} {problem}; {_ADVICE}")
    return bool(days)


def _seconds(cell: str, day_first: bool) -> float | None:
    try:
        moment = datetime.fromisoformat(cell) if not cell.isdigit() else _written(cell, False)
    except ValueError:
        moment = _written(cell, day_first and bool(_DAY_AND_MONTH.search(cell)))
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else None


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
