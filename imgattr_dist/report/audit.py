"""The audit's page: counts by category, and a contact sheet for each fault."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from imgattr_dist.arrays import Integers, Mask, flags_of
from imgattr_dist.auditing.catalogue import Catalogue
from imgattr_dist.auditing.faults import FAULTS
from imgattr_dist.auditing.summary import AuditSummary
from imgattr_dist.names import counted
from imgattr_dist.report.page import Answer, Card, render
from imgattr_dist.storage.store import Snapshot

_PICTURES_A_FAULT = 24
_GROUPS = 16
_COPIES_A_GROUP = 6
_CATEGORIES = 50


class Group(NamedTuple):
    number: int
    size: int
    is_placeholder: bool
    cards: list[Card]


class CategoryRow(NamedTuple):
    name: str
    images: int
    faulty: int
    by_fault: list[int]
    spare_copies: int


def audit_page(catalogue: Catalogue, summary: AuditSummary, new: Mask, snapshot: Snapshot) -> bytes:
    """One file that needs no network. `new` has the shape of the inspection's `faults`."""
    marked = new & (not summary.is_first)
    sheets = {
        fault: _worst(catalogue, fault, own)
        for fault, own in zip(FAULTS, marked.T, strict=True)
        if summary.faults[fault]
    }
    groups = [_group(catalogue, number + 1) for number in range(min(_GROUPS, summary.duplicate_groups))]
    categories = _by_category(catalogue)
    return render(
        "audit.html",
        snapshot,
        summary=summary,
        answers=_answers(summary),
        sheets=sheets,
        groups=groups,
        categories=categories[:_CATEGORIES],
        category_count=len(categories),
    )


def _answers(summary: AuditSummary) -> list[Answer]:
    steps = []
    if summary.faulty:
        commonest = max(summary.faults, key=summary.faults.__getitem__)
        steps.append("Look through the pictures below, and replace those that you agree are faulty.")
        steps.append(f"The commonest fault is “{commonest}”, in {counted(summary.faults[commonest], 'image')}.")
    if summary.spare_copies:
        steps.append("Of the copies of one picture, keep that which is marked “Keep”.")
    state = Answer("Are the images in good order?", summary.headline, summary.sentences)
    return [state, Answer("What to do?", "", steps)] if steps else [state]


def _worst(catalogue: Catalogue, fault: str, is_new: Mask) -> list[Card]:
    """One of each group of copies, so that a single placeholder does not fill the sheet."""
    severity = catalogue.inspection.severity(fault)
    rows = np.flatnonzero(severity)
    rows = rows[np.argsort(-severity[rows], kind="stable")]
    _, first, counts = np.unique(catalogue.keepers[rows], return_index=True, return_counts=True)
    cards = []
    for place in np.argsort(first)[:_PICTURES_A_FAULT]:
        row = rows[first[place]]
        others = counts[place] - 1
        words = catalogue.reasons(row, fault) + (f", in {others + 1:,} copies" if others else "")
        cards.append(_card(catalogue, row, words, "New" if is_new[row] else ""))
    return cards


def _group(catalogue: Catalogue, number: int) -> Group:
    members: Integers = np.flatnonzero(catalogue.groups == number)
    keeper = catalogue.keepers[members[0]]
    is_placeholder = bool(catalogue.is_placeholder[members[0]])
    cards = []
    for row in [keeper, *members[members != keeper][: _COPIES_A_GROUP - 1]]:
        words = ", ".join([_size(catalogue, row), *_faults(catalogue, row)])
        cards.append(_card(catalogue, row, words, "Keep" if row == keeper and not is_placeholder else ""))
    return Group(number, len(members), is_placeholder, cards)


def _card(catalogue: Catalogue, row: int, caption: str, badge: str) -> Card:
    image, category = (catalogue.facts[name][row].as_py() for name in ("image", "category"))
    faults = "; ".join(f"{fault} ({catalogue.reasons(row, fault)})" for fault in _faults(catalogue, row))
    facts = [("Faults", faults or "none"), ("Size", _size(catalogue, row)), ("Category", category)]
    return Card(image, caption, facts, badge)


def _faults(catalogue: Catalogue, row: int) -> list[str]:
    return list(compress(FAULTS, catalogue.inspection.faults[row]))


def _size(catalogue: Catalogue, row: int) -> str:
    width, height, size = (catalogue.facts[name][row].as_py() or 0 for name in ("width", "height", "bytes"))
    return f"{width} \N{MULTIPLICATION SIGN} {height}, {max(1, size / 1000):,.0f} kB"


def _by_category(catalogue: Catalogue) -> list[CategoryRow]:
    """Those with the most faulty images first."""
    names = catalogue.facts["category"].combine_chunks().dictionary_encode()
    faults = catalogue.inspection.faults
    marks = np.column_stack([np.ones(len(faults), bool), faults.any(1), faults, catalogue.is_spare])
    sums = (flags_of(names.indices.to_numpy()).T @ marks).astype(int).tolist()
    rows = [
        CategoryRow(name, images, faulty, by_fault, spare)
        for name, (images, faulty, *by_fault, spare) in zip(names.dictionary.to_pylist(), sums, strict=True)
    ]
    return sorted(rows, key=lambda row: (-row.faulty, row.name))
