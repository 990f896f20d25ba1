"""The audit's page: counts by category, and a contact sheet for each fault."""

from typing import NamedTuple

import numpy as np

from imgattr_dist.arrays import Integers, Mask, flags_of
from imgattr_dist.auditing.catalogue import Catalogue
from imgattr_dist.auditing.faults import FAULTS
from imgattr_dist.auditing.summary import AuditSummary
from imgattr_dist.report.page import render
from imgattr_dist.report.thumbnails import load_thumbnails
from imgattr_dist.storage.parts import UNREADABLE
from imgattr_dist.storage.store import Snapshot

_PICTURES_A_FAULT, _GROUPS, _COPIES_A_GROUP, _CATEGORIES = 36, 24, 6, 50
# Large enough for blur and blocks to show.
_SIDE = 320


class Card(NamedTuple):
    image: str
    words: str
    badge: str = ""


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
    pictured = [cards for fault, cards in sheets.items() if fault != UNREADABLE] + [group.cards for group in groups]
    wanted = {card.image for cards in pictured for card in cards}
    thumbnails, categories = load_thumbnails(snapshot.commit.source, wanted, _SIDE), _by_category(catalogue)
    return render(
        "audit.html",
        summary=summary,
        snapshot=snapshot,
        sheets=sheets,
        groups=groups,
        categories=categories[:_CATEGORIES],
        category_count=len(categories),
        thumbnails=thumbnails,
        unpictured=len(wanted) - len(thumbnails),
    )


def _worst(catalogue: Catalogue, fault: str, is_new: Mask) -> list[Card]:
    """One of each group of copies, so that a single placeholder does not fill the sheet."""
    severity = catalogue.inspection.severity(fault)
    rows = np.flatnonzero(severity)
    rows = rows[np.argsort(-severity[rows], kind="stable")]
    _, first, counts = np.unique(catalogue.keepers[rows], return_index=True, return_counts=True)
    cards = []
    for place in np.argsort(first)[:_PICTURES_A_FAULT]:
        row, others = rows[first[place]], counts[place] - 1
        words = catalogue.reasons(row, fault) + (f", in {others + 1:,} copies" if others else "")
        cards.append(Card(catalogue.facts["image"][row].as_py(), words, "New" if is_new[row] else ""))
    return cards


def _group(catalogue: Catalogue, number: int) -> Group:
    members: Integers = np.flatnonzero(catalogue.groups == number)
    keeper, is_placeholder = catalogue.keepers[members[0]], bool(catalogue.is_placeholder[members[0]])
    rows, cards = [keeper, *members[members != keeper][: _COPIES_A_GROUP - 1]], []
    for row, facts in zip(rows, catalogue.facts.take(rows).to_pylist(), strict=True):
        size = f"{facts['width']} \N{MULTIPLICATION SIGN} {facts['height']}, {max(1, facts['bytes'] / 1000):,.0f} kB"
        faults = [FAULTS[column] for column in np.flatnonzero(catalogue.inspection.faults[row])]
        cards.append(
            Card(facts["image"], ", ".join([size, *faults]), "Keep" if row == keeper and not is_placeholder else "")
        )
    return Group(number, len(members), is_placeholder, cards)


def _by_category(catalogue: Catalogue) -> list[CategoryRow]:
    """Those with the most faulty images first."""
    names, faults = catalogue.facts["category"].combine_chunks().dictionary_encode(), catalogue.inspection.faults
    counted = np.column_stack([np.ones(len(faults), bool), faults.any(1), faults, catalogue.is_spare])
    sums = (flags_of(names.indices.to_numpy()).T @ counted).astype(int).tolist()
    rows = [
        CategoryRow(name, images, faulty, by_fault, spare)
        for name, (images, faulty, *by_fault, spare) in zip(names.dictionary.to_pylist(), sums, strict=True)
    ]
    return sorted(rows, key=lambda row: (-row.faulty, row.name))
