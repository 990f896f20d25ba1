"""From a sheet's rows to one label an image."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from imgattr_dist.errors import InputError
from imgattr_dist.learning.arrays import Floats, Integers, codes_of, sums_by
from imgattr_dist.names import folded, name_list
from imgattr_dist.sheets.keys import LeftOut, join_keys
from imgattr_dist.sheets.missing import is_missing_class, is_missing_name
from imgattr_dist.sheets.numbers import is_numeric, read_numbers
from imgattr_dist.sheets.reader import Sheet, read_sheet
from imgattr_dist.storage.objects import Location

Kind = Literal["score", "classes", "distribution"]
MAX_CLASSES = 100
MAX_CONTROL_LEVELS = 200
# As a group or a control, this names the table's own column unless the sheet has one.
CATEGORY = "category"


@dataclass(frozen=True)
class LabelColumns:
    target: str
    key: str = "image"
    key_pattern: str | None = None
    group: str | None = None
    controls: Sequence[str] = ()
    weight: str | None = None


@dataclass(frozen=True)
class Labels:
    """`images` are positions in the table. `observed` has a column for each of `outcomes`: the score, or shares.

    `links` pairs positions in `images` with codes: images that share a code belong to one group.
    """

    kind: Kind
    outcomes: list[str]
    images: Integers
    observed: Floats
    weights: Floats | None
    controls: Floats
    links: list[tuple[Integers, Integers]]
    group_by_category: bool
    left_out: list[LeftOut]


def read_labels(location: Location, columns: LabelColumns, images: Sequence[str], source: str = "") -> Labels:
    """`images` are the table's, and `source` is the folder or prefix that they lie in."""
    # A target with commas may be one column or several, which only the header can tell.
    sheet = read_sheet(location, [columns.key] if "," in columns.target else [columns.key, columns.target])
    targets = [columns.target] if sheet.has(columns.target) else name_list(columns.target) or [columns.target]
    if len(targets) > len({folded(name) for name in targets}) or (len(targets) == 1 and targets[0] != columns.target):
        raise InputError(f"--target {columns.target} must name one column, or several different ones")
    controls = [name for name in columns.controls if sheet.has(name) or folded(name) != CATEGORY]
    group_by_category = bool(columns.group and folded(columns.group) == CATEGORY and not sheet.has(CATEGORY))
    group = None if group_by_category else columns.group
    for name in filter(None, [*targets, *controls, group, columns.weight]):
        sheet.column(name)
    if both := {folded(name) for name in targets} & {folded(name) for name in controls}:
        raise InputError(f"{both.pop()!r} cannot be both the target and a control")

    joined = join_keys(sheet, columns.key, images, source, columns.key_pattern)
    matched = [row for row, found in enumerate(joined.images) if found]
    sheet = sheet.take(matched)
    kind, outcomes, values = _target(sheet, targets)
    weights = _weights(sheet, columns.weight)
    usable = ~np.isnan(values).any(1) & (weights > 0)
    if not usable.any():
        raise InputError(f"no row of {sheet.name} that names an image has a value for {columns.target!r}")
    blank = [f"row {sheet.lines[row]}" for row in np.flatnonzero(~usable)]

    rows, found = np.array([(row, i) for row in np.flatnonzero(usable) for i in joined.images[matched[row]]]).T
    labelled, image_of = np.unique(found, return_inverse=True)
    total = sums_by(image_of, weights[rows])

    def mean(per_row: Floats) -> Floats:
        return sums_by(image_of, per_row[rows] * weights[rows, None]) / total[:, None]

    observed = mean(values)
    if kind == "classes":
        observed = _majority(observed, sheet, rows, image_of, outcomes)
    elif kind == "distribution":
        observed /= observed.sum(1, keepdims=True)
    links: list[tuple[Integers, Integers]] = [(image_of, rows)]
    if group:
        names = np.array([folded(name) for name in _names(sheet, group)], object)[rows]
        if not (names != "").any():
            raise InputError(f"the group column {group!r} of {sheet.name} is empty")
        links.append((image_of[names != ""], codes_of(names[names != ""])))
    design = np.hstack([np.empty((len(sheet.rows), 0)), *(_control(sheet, name) for name in controls)])
    left_out = joined.left_out + LeftOut.of("rows have no target value, no votes or a weight of 0", blank)
    summed = total if columns.weight else None
    return Labels(kind, outcomes, labelled, observed, summed, mean(design), links, group_by_category, left_out)


def _target(sheet: Sheet, targets: list[str]) -> tuple[Kind, list[str], Floats]:
    if len(targets) > 1:
        votes = np.column_stack([read_numbers(sheet, name) for name in targets])
        if (votes < 0).any():
            raise sheet.error(int(np.argmax((votes < 0).any(1))), "votes or shares cannot be negative")
        votes = np.nan_to_num(votes)  # People leave the cell of an emotion that got no vote empty.
        return "distribution", targets, np.where(votes.sum(1, keepdims=True) > 0, votes, np.nan)
    if is_numeric(sheet, targets[0]):
        return "score", targets, read_numbers(sheet, targets[0])[:, None]
    names, codes = _levels(_classes(sheet, targets[0]), targets[0], MAX_CLASSES)
    return "classes", names, np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(len(names)))


def _names(sheet: Sheet, column: str) -> list[str]:
    return ["" if is_missing_name(cell) else cell for cell in sheet.column(column)]


def _classes(sheet: Sheet, column: str) -> list[str]:
    cells = sheet.column(column)
    signs = {"-", "\u2013"} if "+" in cells else set()
    return ["" if is_missing_class(cell) and cell not in signs else cell for cell in cells]


def _levels(cells: list[str], column: str, most: int) -> tuple[list[str], Integers]:
    """A text column's values, each in its commonest spelling, and each row's among them (-1 if empty)."""
    spelling = {folded(cell): cell for cell, _ in reversed(Counter(filter(None, cells)).most_common())}
    if len(spelling) > most:
        raise InputError(f"column {column!r} holds {len(spelling):,} different texts; give numbers, or at most {most}")
    code = {name: position for position, name in enumerate(sorted(spelling))}
    return [spelling[name] for name in code], np.array([code.get(folded(cell), -1) for cell in cells])


def _majority(shares: Floats, sheet: Sheet, rows: Integers, image_of: Integers, names: list[str]) -> Floats:
    top = np.isclose(shares, shares.max(1, keepdims=True))
    for image in np.flatnonzero(top.sum(1) > 1)[:1]:
        tied = " and ".join(repr(names[code]) for code in np.flatnonzero(top[image]))
        raise sheet.error(rows[image_of == image][-1], f"this image is labelled {tied} equally often: settle on one")
    return top.astype(float)


def _weights(sheet: Sheet, column: str | None) -> Floats:
    if column is None:
        return np.ones(len(sheet.rows))
    weights = read_numbers(sheet, column)
    if (weights < 0).any():
        raise sheet.error(int(np.argmax(weights < 0)), f"the weight in {column!r} is negative")
    return np.nan_to_num(weights)


def _control(sheet: Sheet, column: str) -> Floats:
    """A control as regressors: a flag for each text, or a bent line, since age and price seldom act linearly."""
    if not is_numeric(sheet, column):
        names, codes = _levels(_names(sheet, column), column, MAX_CONTROL_LEVELS)
        return (codes[:, None] == np.arange(len(names))).astype(float)
    values = read_numbers(sheet, column)
    missing = np.isnan(values)
    if missing.all():
        raise InputError(f"the control {column!r} has no values")
    values[missing] = np.median(values[~missing])
    bends = np.unique(np.quantile(values, np.linspace(0, 1, 2 + min(5, len(values) // 50))[:-1]))
    return np.column_stack([np.maximum(values[:, None] - bends, 0), missing])
