"""A sheet's columns as names and as controls: whether a number is a quantity or an identifier, and how each enters."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy
from scipy import sparse

from imgattr_dist.arrays import Floats, Integers, Sparse, codes_of, flags_of, paired
from imgattr_dist.errors import InputError
from imgattr_dist.learning.data.controls import Baseline, Controls
from imgattr_dist.names import folded
from imgattr_dist.sheets.missing import is_missing_name
from imgattr_dist.sheets.numbers import is_numeric, read_numbers
from imgattr_dist.sheets.sheet import Sheet, Texts

_THINGS = "seller|vendor|merchant|shop|store|brand|listing|product|item|user|customer|rater|campaign|test|region"
# Matched with the end of a column's name, as words.
_NAMES_AN_IDENTIFIER = re.compile(
    rf"\b(id|code|zip|zipcode|postcode|plz|sku|ean|upc|gtin|({_THINGS}) ?(id|key|no|nr|num|number)?)$"
)
_NAMES_A_COUNT = re.compile(r"\b(per|n|num|of|in|count)\b ")
_NAMES_A_QUANTITY = re.compile(r"\b(age|days|price|cost|area|size|amount|count)$")
_LEAST_CODE_DIGITS = 5
# Numbers with more distinct values than this for each label hardly recur, and as levels would leave little to compare.
_MOST_DISTINCT = 0.6
_LEVELS_FIT_BETTER = 0.01


class Levels(NamedTuple):
    """A column's `names`, each in its commonest spelling, and each row's place among them: -1 where it has none."""

    names: list[str]
    codes: Integers

    @classmethod
    def of(cls, texts: Texts, is_missing: Callable[[str], bool] = is_missing_name) -> "Levels":
        """Cells that differ only in case or spacing are one level."""
        spelling = {folded(cell): cell for cell, _ in reversed(texts.counts().most_common()) if not is_missing(cell)}
        code_of = {name: code for code, name in enumerate(sorted(spelling))}
        codes = texts.each(lambda cell: -1 if is_missing(cell) else code_of[folded(cell)], np.int32)
        return cls([spelling[name] for name in code_of], codes)

    def at(self, rows: Integers, missing: str = "") -> np.ndarray:
        """The name that each of these rows has, or `missing`."""
        return np.array([*self.names, missing], object)[self.codes[rows]]


class Control(NamedTuple):
    """`columns` has a few weights for each row, which sum to 1. An identifier also has `codes`, from 0."""

    name: str
    columns: Sparse
    codes: Integers | None = None

    @classmethod
    def of_levels(cls, name: str, codes: Integers) -> "Control":
        codes = codes_of(codes)
        return cls(name, flags_of(codes), codes)


def read_control(sheet: Sheet, name: str, target: Floats, units: Integers) -> Control:
    """A column as levels if it holds names or identifiers, and as a bent line if it holds a quantity.

    `target` has a number for each row, and rows that share a code in `units` are one piece of evidence.
    """
    is_named = _names_an_identifier(name)
    if not is_numeric(sheet, name) or (is_named and not _has_fractions(sheet.texts(name))):
        levels = Levels.of(sheet.texts(name).mapped(lambda cell: re.sub(r"^(\d+)\.0$", r"\1", cell)))
        if levels.names:
            return Control.of_levels(name, levels.codes)
    values = read_numbers(sheet, name)
    known = values[~np.isnan(values)]
    if not len(known):
        raise InputError(f"the control {name!r} has no values")
    line = _bent_line(values)
    if (known == known.round()).all() and not _NAMES_A_QUANTITY.search(_words(name)):
        codes = codes_of(values)
        recur = codes.max() < _MOST_DISTINCT * paired(units, codes).max()
        if recur and (_are_codes(known) or _levels_fit_better(codes, line, target, units)):
            return Control.of_levels(name, codes)
    return Control(name, line)


def _names_an_identifier(name: str) -> bool:
    return bool(_NAMES_AN_IDENTIFIER.search(_words(name))) and not _NAMES_A_COUNT.search(_words(name))


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


def _has_fractions(texts: Texts) -> bool:
    return any(re.fullmatch(r"-?\d+\.\d*[1-9]\d*", cell) for cell in texts.distinct)


def _are_codes(known: Floats) -> bool:
    """Long numbers of one length, which are not round as prices are."""
    shortest, longest = (len(f"{end:.0f}") for end in (known.min(), known.max()))
    return bool(known.min() >= 0 and _LEAST_CODE_DIGITS <= shortest == longest and np.mean(known % 5 == 0) <= 0.5)


def _levels_fit_better(codes: Integers, line: Sparse, target: Floats, units: Integers) -> bool:
    """An F-test of a mean for each value against the bent line: a quantity's neighbouring values do alike."""
    cells = paired(units, codes)
    first = np.unique(cells, return_index=True)[1]
    ones = np.ones(len(first))
    ranks = scipy.stats.rankdata(np.bincount(cells, target) / np.bincount(cells))[:, None]
    as_line = Baseline(Controls([], line[first]), ones)
    as_levels = Baseline(Controls.none(len(first)).with_factor(codes[first]), ones)
    added = as_levels.parameters - as_line.parameters
    freedom = len(first) - as_levels.parameters
    if added < 1 or freedom < 5:
        return False
    left_by_line = (as_line.residuals(ranks) ** 2).sum()
    left_by_levels = (as_levels.residuals(ranks) ** 2).sum()
    statistic = (left_by_line - left_by_levels) / added / (left_by_levels / freedom + 1e-9)
    return bool(scipy.stats.f.sf(statistic, added, freedom) < _LEVELS_FIT_BETTER)


def _bent_line(values: Floats) -> Sparse:
    """Age and price seldom act linearly. Each row is shared between the two bends round it; the last column is for
    those with no value.
    """
    missing = np.isnan(values)
    bends = np.unique(np.quantile(values[~missing], np.linspace(0, 1, 2 + min(5, len(values) // 50))))
    places = np.where(missing, len(bends), np.interp(values, bends, np.arange(len(bends))))
    below = places.astype(np.int32)
    shares = np.column_stack([1 - (places - below), places - below]).ravel()
    columns = np.column_stack([below, np.minimum(below + 1, len(bends))]).ravel()
    line = sparse.csr_array((shares, columns, np.arange(0, len(shares) + 1, 2)), (len(values), len(bends) + 1))
    line.eliminate_zeros()
    return line
