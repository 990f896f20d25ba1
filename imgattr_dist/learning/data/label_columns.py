"""Which columns of a sheet the options mean, and the target that they hold."""

import logging
from typing import NamedTuple

import numpy as np

from imgattr_dist.arrays import Floats, Sparse, flags_of
from imgattr_dist.errors import InputError
from imgattr_dist.learning.data.control_columns import Levels
from imgattr_dist.learning.data.targets import Classes, Distribution, Score, Target
from imgattr_dist.names import folded, name_list
from imgattr_dist.options import TrainOptions
from imgattr_dist.sheets.missing import is_missing_class, is_missing_name
from imgattr_dist.sheets.numbers import is_numeric, read_numbers
from imgattr_dist.sheets.reader import read_sheet
from imgattr_dist.sheets.sheet import Sheet, places_of

log = logging.getLogger(__name__)

MAX_CLASSES = 100
# As a group, a set or a control, this names the table's own column unless the sheet has one.
CATEGORY = "category"


class Columns(NamedTuple):
    """`targets` hold the target that the user calls `name`. If it `is_rate`, they count events among `weight` tries."""

    name: str
    targets: list[str]
    is_rate: bool
    weight: str | None
    controls: list[str]
    group: str | None
    sets: str | None
    category: str | None
    group_by_category: bool


def read_columns(options: TrainOptions) -> tuple[Sheet, Columns]:
    """The sheet, and the part that each column plays. Raises `InputError` if one is missing or has two parts."""
    name = options.target or ""
    # A target with commas or a slash may be one column or several, which only the header can tell.
    may_be_several = "," in name or "/" in name
    required = list(options.pairs) or ([options.key] if may_be_several else [options.key, name])
    others = [name, *name_list(name), *_ratio_parts(name), *options.controls, options.group, options.weight]
    others += [options.within, options.time, options.category_column or CATEGORY]
    sheet = read_sheet(options.labels, required, list(filter(None, others)))

    targets, denominator = (list(options.pairs), None) if options.pairs else _target_columns(sheet, name)
    if denominator and options.weight and sheet.place(options.weight) != sheet.place(denominator):
        raise InputError(f"{name} is weighted by {denominator!r}: leave out --weight")
    category = options.category_column or _own_category(sheet, targets)
    # Where no column has that name, the word stands for whatever the category is.
    asked = filter(None, [*options.controls, options.group, options.within])
    aliases = [one for one in asked if places_of(one, [CATEGORY]) and not sheet.has(one)]
    controls = [one for one in options.controls if one not in aliases and not places_of(one, [category or ""])]

    for column in filter(None, [*targets, options.weight]):
        sheet.place(column)
    for column in filter(None, [*controls, options.within, options.time, category]):
        if column not in aliases and sheet.place(column) in map(sheet.place, targets):
            part = "a control" if column in controls else "held equal"
            raise InputError(f"{column!r} cannot be both the target and {part}")
    if options.group and options.group not in aliases and _is_empty(sheet, options.group):
        raise InputError(f"the group column {options.group!r} of {sheet.name} is empty")
    return sheet, Columns(
        name=name,
        targets=targets,
        is_rate=denominator is not None,
        weight=denominator or options.weight,
        controls=controls,
        group=options.group,
        sets=options.within or options.group,
        category=category,
        group_by_category=options.group in aliases,
    )


def read_target(sheet: Sheet, columns: Columns) -> tuple[Target, Floats | Sparse, Floats]:
    """The kind of target, each row's value for each outcome, and its weight: 0 where it has no value."""
    weights = counts(sheet, columns.weight) if columns.weight else np.ones(len(sheet))
    target, values = _rate(sheet, columns, weights) if columns.is_rate else _values(sheet, columns)
    weights[target.is_missing(values)] = 0
    return target, values, weights


def counts(sheet: Sheet, column: str) -> Floats:
    """Empty cells count as 0: people leave the cell of an emotion that got no vote empty."""
    values = read_numbers(sheet, column)
    sheet.refuse(values < 0, column, "is negative, which weights, votes and shares cannot be")
    return np.fmax(values, 0)


def _ratio_parts(name: str) -> list[str]:
    return [part.strip() for part in name.split("/")]


def _target_columns(sheet: Sheet, target: str) -> tuple[list[str], str | None]:
    """With the denominator, if it is a rate."""
    if sheet.has(target):
        return [target], None
    if len(parts := _ratio_parts(target)) == 2 and "," not in target:
        if sheet.place(parts[0]) == sheet.place(parts[1]):
            raise InputError(f"--target {target} must name two different columns")
        return parts[:1], parts[1]
    columns = name_list(target) or [target]
    if len(set(map(folded, columns))) < len(columns) or (len(columns) == 1 and columns != [target]):
        raise InputError(f"--target {target} must name one column, or several different ones")
    return columns, None


def _own_category(sheet: Sheet, targets: list[str]) -> str | None:
    is_usable = sheet.has(CATEGORY) and not places_of(CATEGORY, targets) and not _is_empty(sheet, CATEGORY)
    return CATEGORY if is_usable else None


def _is_empty(sheet: Sheet, column: str) -> bool:
    return all(map(is_missing_name, sheet.texts(column).distinct))


def _rate(sheet: Sheet, columns: Columns, tries: Floats) -> tuple[Target, Floats]:
    events = read_numbers(sheet, columns.targets[0])
    # A join or a pivot table leaves a blank where nothing happened, and then the column has no 0.
    blank = np.isnan(events)
    if 0 < blank.sum() < len(blank) and events[~blank].min() > 0:
        log.info("%r is never 0, so its empty cells count as 0", columns.targets[0])
        events = np.nan_to_num(events)
    return Score(columns.name, [columns.name]), (events / np.where(tries > 0, tries, np.nan))[:, None]


def _values(sheet: Sheet, columns: Columns) -> tuple[Target, Floats | Sparse]:
    name = columns.name
    if len(columns.targets) > 1:
        return Distribution(name, columns.targets), np.column_stack([counts(sheet, c) for c in columns.targets])
    if is_numeric(sheet, name):
        return Score(name, columns.targets), read_numbers(sheet, name)[:, None]
    texts = sheet.texts(name)
    # A dash is an empty cell, unless it is the opposite of a plus.
    signs = {"-", "\u2013"} if "+" in texts.distinct else set()
    classes, codes = Levels.of(texts, lambda cell: is_missing_class(cell) and cell not in signs)
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"column {name!r} holds {len(classes):,} different texts; give numbers, or at most {MAX_CLASSES}"
        )
    return Classes(name, classes), flags_of(codes + 1)[:, 1:]
