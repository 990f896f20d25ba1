"""From a sheet's rows to labels: one for each image, or for each set, category and period that it has rows in."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from imgattr_dist.arrays import Floats, Integers, Mask, Sparse, paired
from imgattr_dist.errors import InputError
from imgattr_dist.learning.data.control_columns import Control, Levels, read_control
from imgattr_dist.learning.data.controls import Controls
from imgattr_dist.learning.data.label_columns import Columns, read_target
from imgattr_dist.learning.data.periods import holds_dates, periods_of, times_of
from imgattr_dist.learning.data.pooling import Pool
from imgattr_dist.learning.data.row_effects import added_effects, multiplying_effects, unsettled
from imgattr_dist.learning.data.targets import Target
from imgattr_dist.options import TrainOptions
from imgattr_dist.sheets.keys import join_keys
from imgattr_dist.sheets.sheet import LeftOut, Sheet
from imgattr_dist.storage.parts import UNCATEGORISED

log = logging.getLogger(__name__)

# Each label holds a copy of its image's attributes.
MAX_REPEATS = 1_000_000
# An identifier that adds no more labels than this to one an image is the image's own, such as its seller.
_FEW_MORE = 1.25


@dataclass(frozen=True)
class Question:
    """How a run was asked, in the sheet's own words.

    `sets` is the column whose images are compared with each other, and with `is_within` only with each other.
    `latest_start` says when the latest of the `periods` of the column `time` began. `has_own_categories` is false where
    they are the table's.
    """

    sets: str | None = None
    is_within: bool = False
    controls: list[str] = field(default_factory=list)
    weight: str | None = None
    time: str | None = None
    latest_start: str | None = None
    periods: int = 0
    has_own_categories: bool = False


@dataclass(frozen=True)
class Labels:
    """`images` are positions in the table. `observed` has a column for each of the target's outcomes.

    `weights` are the sums of the `--weight` column, if there is one. `links` pairs labels with codes: those that share
    a code belong to one group. Images that share a code in `sources` got their label from the same rows. `sets` and
    `categories` are names, `latest` marks the latest period, and `wins` counts votes as (winners, losers).
    """

    target: Target
    question: Question
    images: Integers
    observed: Floats
    weights: Floats | None
    controls: Controls
    sources: Integers
    links: list[tuple[Integers, Integers]]
    group_by_category: bool
    left_out: list[LeftOut]
    sets: np.ndarray | None = None
    categories: np.ndarray | None = None
    latest: Mask | None = None
    wins: Sparse | None = None


def read_labels(
    sheet: Sheet, columns: Columns, options: TrainOptions, images: Sequence[str], source: str = ""
) -> Labels:
    """The labels of the table's `images`, which lie in the folder or prefix `source`."""
    joined = join_keys(sheet, options.key, images, source, options.key_pattern)
    matched = joined.image_of_rows() >= 0
    sheet = sheet.rows(matched)
    keys = joined.keys.codes[matched]
    target, values, weights = read_target(sheet, columns)
    time = options.time or _repeated_date(sheet, columns.controls, keys)
    usable, blank = _usable_rows(sheet, weights, options, time)
    if not usable.all():
        sheet, keys, values, weights = sheet.rows(usable), keys[usable], values[usable], weights[usable]

    sets, categories, groups = (_levels(sheet, name) for name in (columns.sets, columns.category, columns.group))
    contexts = [levels.codes for levels in (sets, categories) if levels]
    periods = periods_of(times_of(sheet, time), time) if time else None
    # A row without a group is one piece of evidence with the other rows of its key.
    units = keys if groups is None else np.where(groups.codes < 0, -1 - keys, groups.codes)
    # One number a row, be the target a score or shares. Only controls need it.
    scores = values @ np.arange(1, values.shape[1] + 1) if columns.controls else weights
    controls = [read_control(sheet, name, scores, units) for name in columns.controls]
    if time and periods:
        contexts.append((periods.ages == 0).astype(int))
        controls.append(Control.of_levels(time, periods.ages))
    factors, varying = _own_and_varying(controls, paired(keys, *contexts)) if controls else ([], [])
    pool = Pool(keys, joined.images, [*contexts, *factors], weights)
    _check_pool(pool, controls, columns)

    means, held = _averaged(pool, target, values, weights, varying)
    first = pool.first_rows
    links = [pool.key_links, *([pool.links(groups.codes)] if groups else [])]
    question = Question(
        sets=columns.sets,
        is_within=bool(options.within),
        controls=list(dict.fromkeys(control.name for control in controls)),
        weight=columns.weight,
        time=time,
        latest_start=periods.start if periods else None,
        periods=len(np.unique(periods.ages)) if periods else 0,
        has_own_categories=categories is not None,
    )
    return Labels(
        target=target,
        question=question,
        images=pool.images,
        observed=target.pooled(means, lambda label, problem: sheet.error(first[label], problem)),
        weights=pool.weights if columns.weight else None,
        controls=Controls([*held.factors, *(codes[first] for codes in factors)], held.regressors),
        sources=pool.slots[first],
        links=links,
        group_by_category=columns.group_by_category,
        left_out=joined.left_out + blank,
        sets=sets.at(first) if sets else None,
        categories=categories.at(first, UNCATEGORISED) if categories else None,
        latest=periods.ages[first] == 0 if periods else None,
    )


def _repeated_date(sheet: Sheet, controls: list[str], keys: Integers) -> str | None:
    """Where images have rows on several dates, averaging over a date control could hide an effect that turned round."""
    for name in controls:
        if holds_dates(sheet, name) and paired(keys, sheet.texts(name).codes).max() > 1.5 * len(np.unique(keys)):
            log.info("images have rows on several dates, so the control %r also serves as --time", name)
            return name
    return None


def _usable_rows(sheet: Sheet, weights: Floats, options: TrainOptions, time: str | None) -> tuple[Mask, list[LeftOut]]:
    usable = weights > 0
    if not usable.any():
        raise InputError(f"no row of {sheet.name} that names an image has a value for {options.target!r}")
    left_out = sheet.left_out("rows have no target value, no votes or a weight of 0", ~usable)
    blanks = {}
    if options.within and sheet.has(options.within):
        blanks[options.within] = Levels.of(sheet.texts(options.within)).codes < 0
    if time:
        blanks[time] = np.isnan(times_of(sheet, time))
    for name, blank in blanks.items():
        left_out += sheet.left_out(f"rows have no {name}", usable & blank)
        usable &= ~blank
        if not usable.any():
            raise InputError(f"no row of {sheet.name} that has a target value has one in {name!r}")
    return usable, left_out


def _levels(sheet: Sheet, column: str | None) -> Levels | None:
    return Levels.of(sheet.texts(column)) if column and sheet.has(column) else None


def _own_and_varying(controls: list[Control], slots: Integers) -> tuple[list[Integers], list[Sparse]]:
    """The identifiers that an image keeps over its rows, and the columns of all the other controls."""
    own, varying = [], []
    for control in controls:
        if control.codes is not None and paired(slots, control.codes).max() + 1 <= _FEW_MORE * (slots.max() + 1):
            own.append(control.codes)
        else:
            varying.append(control.columns)
    return own, varying


def _check_pool(pool: Pool, controls: list[Control], columns: Columns) -> None:
    images, labels = len(np.unique(pool.images)), pool.slots.max() + 1
    if len(pool) > images + MAX_REPEATS:
        problem = f"{images:,} images have {len(pool):,} labels, one for each {columns.sets or 'category or period'}"
        raise InputError(f"{problem} that they are in; the limit is {MAX_REPEATS:,} more labels than images")
    for control in controls:
        if control.codes is None:
            continue
        levels = control.columns.shape[1]
        if levels > 0.9 * max(labels, 30) and paired(pool.slots, control.codes).max() < labels:
            problem = f"the control {control.name!r} has {levels:,} values for {labels:,} labels"
            raise InputError(f"{problem}, so hardly any two images could be compared: give it coarser values")
        log.info("%r is held equal as %s levels", control.name, f"{levels:,}")


def _averaged(
    pool: Pool, target: Target, values: Floats | Sparse, weights: Floats, controls: list[Sparse]
) -> tuple[Floats, Controls]:
    """Each label's mean, and what remains to be held equal of the `controls`' columns."""
    means = pool.mean(values)
    means = means if isinstance(means, np.ndarray) else means.toarray()
    held = Controls.none(len(pool))
    if not controls:
        return means, held
    columns = sparse.hstack(controls, "csr")
    if target.in_shares or pool.slots.max() + 1 == len(weights):
        return means, held.with_regressors(pool.mean(columns))
    if target.is_amount(means) and values.min() >= 0 and values.any():
        means = means / pool.mean(multiplying_effects(values[:, 0], weights, pool.slots, columns)[:, None])
    else:
        means = means - pool.mean(added_effects(values[:, 0], weights, pool.slots, columns)[:, None])
    return means, unsettled(controls, weights, pool)
