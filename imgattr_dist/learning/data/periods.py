"""Cutting a sheet's times into periods, the latest of which is compared with the rest."""

import re
from typing import NamedTuple

import numpy as np

from imgattr_dist.arrays import Floats, Integers
from imgattr_dist.errors import InputError
from imgattr_dist.sheets.missing import is_missing_number
from imgattr_dist.sheets.numbers import read_numbers
from imgattr_dist.sheets.sheet import Sheet
from imgattr_dist.sheets.times import date_of, read_times

_DAY = 86_400
# Whole weeks, so that every period has each weekday as often. The longest of which the sheet spans two is used.
_PERIOD_DAYS = (28, 7)
# Smaller numbers count weeks or years. Larger ones are Excel's days or Unix time.
_LEAST_TIME = 10_000
_COUNT = re.compile(r"\d{1,4}(\.0)?")
_DATE = re.compile(r"\d{4}-\d\d\b|\d\d?[./-]\d\d?[./-]\d\d")


class Periods(NamedTuple):
    """`ages` counts each row's period back from the latest, which is 0, and began with `start`."""

    ages: Integers
    start: str


def times_of(sheet: Sheet, column: str) -> Floats:
    """Unix seconds, or the sheet's own numbers if they only count periods. NaN where a cell is empty."""
    if all(_COUNT.fullmatch(cell) or is_missing_number(cell) for cell in sheet.texts(column).distinct):
        return read_numbers(sheet, column)
    return read_times(sheet, column)


def periods_of(times: Floats, column: str) -> Periods:
    """Periods of four weeks, a week or a day, or each counted value as one. Raises `InputError` if there is but one."""
    if times.max() < _LEAST_TIME:
        periods = Periods(np.unique(-times, return_inverse=True)[1], f"{column} {times.max():g}")
    else:
        days = times // _DAY
        length = next((length for length in _PERIOD_DAYS if np.ptp(days) + 1 >= 2 * length), 1)
        ages = ((days.max() - days) // length).astype(int)
        periods = Periods(ages, date_of(times[ages == 0].min()))
    if not periods.ages.any():
        raise InputError(f"--time needs two periods to compare, but all of {column!r} is {periods.start}")
    return periods


def holds_dates(sheet: Sheet, column: str) -> bool:
    """Whether every cell is written as a date, and they span two days or more."""
    if not all(map(_DATE.match, sheet.texts(column).distinct)):
        return False
    try:
        return bool(np.ptp(read_times(sheet, column) // _DAY))
    except InputError:
        return False
