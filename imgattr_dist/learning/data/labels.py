"""From a sheet's rows to one label an image."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from imgattr_dist.arrays import Floats, Integers
from imgattr_dist.errors import InputError
from imgattr_dist.learning.data.targets import Classes, Distribution, Score, Target
from imgattr_dist.names import folded, name_list
from imgattr_dist.options import TrainOptions
from imgattr_dist.sheets.keys import join_keys
from imgattr_dist.sheets.missing import is_missing_class, is_missing_name
from imgattr_dist.sheets.numbers import is_numeric, read_numbers
from imgattr_dist.sheets.reader import read_sheet
from imgattr_dist.sheets.sheet import LeftOut, Sheet, Texts

MAX_CLASSES = 100
MAX_CONTROL_LEVELS = 200
# As a group or a control, this names the table's own column unless the sheet has one.
CATEGORY = "category"


@dataclass(frozen=True)
class Labels:
    """`images` are positions in the table. `observed` has a column for each of the target's outcomes.

    `weights` are the sums of the `--weight` column, if there is one. `links` pairs positions in `images` with codes:
    images that share a code belong to one group.
    """

    target: Target
    images: Integers
    observed: Floats
    weights: Floats | None
    controls: Floats
    links: list[tuple[Integers, Integers]]
    group_by_category: bool
    left_out: list[LeftOut]


class _Pool:
    """Averages a sheet's rows for each image, by weight. It adds them up by key first, as keys are few.

    It takes over the arrays of `keys` and `weights`, which may be hundreds of megabytes each.
    """

    def __init__(self, keys: Integers, images_of_key: list[list[int]], weights: Floats) -> None:
        # A column for each row of the sheet, which holds the row's weight at its key.
        self._by_key = sparse.csc_array((weights, keys, np.arange(len(keys) + 1, dtype=np.int32)))
        self._by_key.eliminate_zeros()  # So that a row without weight may hold NaN.
        key_weights = self._by_key.sum(1)
        pairs = [(key, image) for key in np.flatnonzero(key_weights) for image in images_of_key[key]]
        key_of_pair, images = np.array(pairs).T
        self.images, image_of_pair = np.unique(images, return_inverse=True)
        self.same_key = (image_of_pair, key_of_pair)
        self._by_image = sparse.csr_array((np.ones(len(pairs)), self.same_key), (len(self.images), len(key_weights)))
        self.weights = self._by_image @ key_weights

    def mean(self, values: Floats | sparse.sparray) -> Floats:
        """From (rows, columns) to (images, columns)."""
        sums = self._by_image @ (self._by_key @ values)
        return (sums.toarray() if sparse.issparse(sums) else sums) / self.weights[:, None]

    def links(self, flags: sparse.sparray) -> tuple[Integers, Integers]:
        """Each image, with each column that one of its rows flags."""
        return (self._by_image @ (self._by_key @ flags)).nonzero()

    def last_row(self, image: int) -> int:
        return (self._by_image[[image]] @ self._by_key).nonzero()[1].max()


def read_labels(options: TrainOptions, images: Sequence[str], source: str = "") -> Labels:
    """Read `options.labels` for the table's `images`, which lie in the folder or prefix `source`."""
    # A target with commas may be one column or several, which only the header can tell.
    required = [options.key] if "," in options.target else [options.key, options.target]
    others = [options.target, *name_list(options.target), *options.controls, options.group, options.weight]
    sheet = read_sheet(options.labels, required, list(filter(None, others)))
    targets = _target_columns(sheet, options.target)
    controls = [name for name in options.controls if sheet.has(name) or folded(name) != CATEGORY]
    group_by_category = folded(options.group or "") == CATEGORY and not sheet.has(CATEGORY)
    group = None if group_by_category else options.group
    for name in filter(None, [*targets, *controls, group, options.weight]):
        sheet.place(name)
    if both := set(map(folded, targets)) & set(map(folded, controls)):
        raise InputError(f"{both.pop()!r} cannot be both the target and a control")

    joined = join_keys(sheet, options.key, images, source, options.key_pattern)
    matched = joined.image_of_rows() >= 0
    sheet = sheet.rows(matched)
    target, values = _read_target(sheet, options.target, targets)
    weights = _counts(sheet, options.weight) if options.weight else np.ones(len(sheet))
    weights[target.is_missing(values)] = 0
    if not weights.any():
        raise InputError(f"no row of {sheet.name} that names an image has a value for {options.target!r}")
    blank = sheet.left_out("rows have no target value, no votes or a weight of 0", weights == 0)

    pool = _Pool(joined.keys.codes[matched], joined.images, weights)
    observed = target.pooled(pool.mean(values), lambda image, problem: sheet.error(pool.last_row(image), problem))
    links: list[tuple[Integers, Integers]] = [pool.same_key]
    if group:
        links.append(pool.links(_levels(sheet.texts(group), is_missing_name)[1]))
        if not len(links[-1][0]):
            raise InputError(f"the group column {group!r} of {sheet.name} is empty")
    regressors = [pool.mean(columns) for name in controls for columns in _regressors(sheet, name)]
    design = np.hstack([np.empty((len(observed), 0)), *regressors])
    summed = pool.weights if options.weight else None
    return Labels(target, pool.images, observed, summed, design, links, group_by_category, joined.left_out + blank)


def _target_columns(sheet: Sheet, target: str) -> list[str]:
    columns = [target] if sheet.has(target) else name_list(target) or [target]
    if len(set(map(folded, columns))) < len(columns) or (len(columns) == 1 and columns != [target]):
        raise InputError(f"--target {target} must name one column, or several different ones")
    return columns


def _read_target(sheet: Sheet, name: str, columns: list[str]) -> tuple[Target, Floats | sparse.sparray]:
    """The kind of target that the columns hold, and each row's value for each outcome."""
    if len(columns) > 1:
        return Distribution(name, columns), np.column_stack([_counts(sheet, c) for c in columns])
    if is_numeric(sheet, name):
        return Score(name, columns), read_numbers(sheet, name)[:, None]
    texts = sheet.texts(name)
    signs = {"-", "\u2013"} if "+" in texts.distinct else set()
    classes, flags = _levels(texts, lambda cell: is_missing_class(cell) and cell not in signs)
    _check_levels(name, classes, MAX_CLASSES)
    return Classes(name, classes), flags


def _counts(sheet: Sheet, column: str) -> Floats:
    """Empty cells count as 0: people leave the cell of an emotion that got no vote empty."""
    values = read_numbers(sheet, column)
    sheet.refuse(values < 0, column, "is negative, which weights, votes and shares cannot be")
    return np.fmax(values, 0)


def _levels(texts: Texts, is_missing: Callable[[str], bool]) -> tuple[list[str], sparse.sparray]:
    """A text column's values, each in its commonest spelling, and a column of flags for each."""
    spelling = {folded(cell): cell for cell, _ in reversed(texts.counts().most_common()) if not is_missing(cell)}
    code_of = {name: code for code, name in enumerate(sorted(spelling))}
    codes = texts.each(lambda cell: -1 if is_missing(cell) else code_of[folded(cell)], np.int32)
    rows = np.flatnonzero(codes >= 0)
    flags = sparse.csc_array((np.ones(len(rows), np.int8), (rows, codes[rows])), (len(codes), len(code_of)))
    return [spelling[name] for name in code_of], flags


def _check_levels(column: str, levels: list[str], most: int) -> None:
    if len(levels) > most:
        raise InputError(f"column {column!r} holds {len(levels):,} different texts; give numbers, or at most {most}")


def _regressors(sheet: Sheet, control: str) -> Iterator[Floats | sparse.sparray]:
    """A control's columns: a flag for each text, or a bent line, since age and price seldom act linearly."""
    if not is_numeric(sheet, control):
        levels, flags = _levels(sheet.texts(control), is_missing_name)
        _check_levels(control, levels, MAX_CONTROL_LEVELS)
        yield flags
        return
    values = read_numbers(sheet, control)[:, None]
    missing = np.isnan(values)
    if missing.all():
        raise InputError(f"the control {control!r} has no values")
    values = np.where(missing, np.median(values[~missing]), values)
    for bend in np.unique(np.quantile(values, np.linspace(0, 1, 2 + min(5, len(values) // 50))[:-1])):
        yield np.maximum(values - bend, 0)
    yield missing
