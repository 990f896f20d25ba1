"""The audit of a whole table: every image's faults, and the groups of duplicates."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.arrays import Floats, Integers, Mask
from imgattr_dist.attributes.quality import MINIATURE, MINIATURE_LENGTH, QUALITY
from imgattr_dist.auditing.faults import BLANK, FAULTS, WEIGHTS, Inspection, Inspector, named
from imgattr_dist.duplicates.copies import find_copies, miniatures_of
from imgattr_dist.duplicates.neighbours import chained, components
from imgattr_dist.errors import InputError
from imgattr_dist.learning.data.attributes import is_measured
from imgattr_dist.learning.data.phrases import EMBEDDING
from imgattr_dist.progress import Progress
from imgattr_dist.storage.parts import NOT_MEASURED
from imgattr_dist.storage.store import Snapshot

MOST_IMAGES = 5_000_000
_MERITS = ["quality_detail", "quality_blocks", "quality_bars"]
_FACTS = ["image", "category", "status", "families", "width", "height", "bytes", "content_hash", *_MERITS]
_NEARLY_ALL, _MUCH_LARGER, _CLEARLY_BLOCKIER = 0.9, 1.3, 0.15


@dataclass(frozen=True)
class Catalogue:
    """A row for each image, in the table's order.

    `groups` numbers the groups of duplicates from 1, largest first, with 0 for none. `keepers` has, for each image,
    the row of its group's best copy. `unmeasured` images lack a family that the audit reads.
    """

    facts: pa.Table
    inspection: Inspection
    groups: Integers
    keepers: Integers
    unmeasured: Mask
    sees_watermarks: bool

    @cached_property
    def is_placeholder(self) -> Mask:
        """Whether even the best copy of an image is blank."""
        return self.inspection.faults[self.keepers, FAULTS.index(BLANK)]

    @cached_property
    def is_spare(self) -> Mask:
        """Whether an image has a better copy. A placeholder is not spare: it needs replacing."""
        return (self.keepers != np.arange(len(self.keepers))) & ~self.is_placeholder

    def reasons(self, row: int, fault: str | None = None) -> str:
        """Why an image has its faults, or one `fault`, in words. For an unreadable image, its status."""
        if self.inspection.unreadable[row]:
            return self.facts["status"][row].as_py()
        reasons = self.inspection.reasons(row, fault)
        return "; ".join([*reasons, NOT_MEASURED] if self.unmeasured[row] else reasons)

    def table(self, new: Mask) -> pa.Table:
        """The rows of `audit.csv`. `new` has the shape of the inspection's `faults`."""
        images, faults = self.facts["image"].combine_chunks(), self.inspection.faults
        reasons = np.full(len(images), "", object)
        for row in np.flatnonzero(faults.any(1) | self.unmeasured).tolist():
            reasons[row] = self.reasons(row)
        columns = {
            "image": images,
            "faults": named(faults),
            "duplicate_group": pa.array(self.groups, mask=self.groups == 0),
            "keep": images.take(pa.array(self.keepers, mask=(self.groups == 0) | self.is_placeholder)),
            "category": self.facts["category"],
            "reasons": pa.array(reasons, pa.string()),
            "new_faults": named(new),
        }
        return pa.table(columns).sort_by("image")


def audit_table(snapshot: Snapshot, thresholds: Mapping[str, float], progress: Progress) -> Catalogue:
    """Raises `InputError` if the table cannot be audited."""
    inspector = Inspector(snapshot.commit.families, thresholds)
    count = snapshot.commit.rows
    if not inspector.sees_quality:
        raise InputError(f"the audit needs the family quality. To measure that alone, run `{snapshot.adding(QUALITY)}`")
    if not 0 < count <= MOST_IMAGES:
        limit = f"the audit takes from 1 to {MOST_IMAGES:,}" + (": choose some with --category" if count else "")
        raise InputError(f"{snapshot.objects.url} has {count:,} images; {limit}")

    miniatures = np.empty((count, MINIATURE_LENGTH), np.uint8)
    parts, inspected = [], []
    done = 0
    for rows in snapshot.scan(list(dict.fromkeys([*_FACTS, *inspector.columns]))):
        miniatures[done : done + len(rows)] = miniatures_of(rows[MINIATURE])
        parts.append(rows.select(_FACTS))
        inspected.append(inspector.inspect(rows))
        done += len(rows)
        progress("reading", done, count)
    facts = pa.concat_tables(parts)
    inspection = Inspection.joined(inspected, facts["content_hash"])
    unreadable = inspection.unreadable

    progress("finding duplicates", 0, 1)
    readable = np.flatnonzero(~unreadable)
    contents = facts["content_hash"].take(readable).combine_chunks().dictionary_encode("encode").indices.to_numpy()
    copies = components(count, [chained(np.arange(count), find_copies(miniatures)), chained(readable, contents)])
    progress("finding duplicates", 1, 1)

    keepers = _keepers(facts, inspection, copies)
    needed = [QUALITY, EMBEDDING] if inspector.sees_watermarks else [QUALITY]
    unmeasured = ~is_measured(facts, needed) & ~unreadable
    return Catalogue(facts, inspection, _numbered(keepers), keepers, unmeasured, inspector.sees_watermarks)


def _keepers(facts: pa.Table, inspection: Inspection, copies: Integers) -> Integers:
    """The copy with the fewest faults, then the most pixels of its own, the faintest blocks and the largest file."""
    width, height, detail, blocks, bars = (
        np.nan_to_num(facts[name].to_numpy().astype(float)) for name in ("width", "height", *_MERITS)
    )
    faults = inspection.faults @ WEIGHTS
    side = np.sqrt(width * height * (1 - bars))

    def least(values: Floats, among: Mask) -> Floats:
        """For each image, the least value of those in its group that are `among` the chosen."""
        found = np.full(copies.max() + 1, np.inf)
        np.minimum.at(found, copies[among], values[among])
        return found[copies]

    def most(values: Floats, among: Mask) -> Floats:
        return -least(-values, among)

    # A copy that is much larger than another, and shows hardly more, was enlarged from it.
    is_soundest = faults == least(faults.astype(float), np.ones(len(faults), bool))
    shows_all = is_soundest & (side * detail >= _NEARLY_ALL * most(side * detail, is_soundest))
    is_own_size = is_soundest & (side <= _MUCH_LARGER * least(side, shows_all))
    is_largest = is_own_size & (side == most(side, is_own_size))
    merits = {
        "group": copies,
        "passed_over": ~is_largest | (blocks > least(blocks, is_largest) + _CLEARLY_BLOCKIER),
        "bytes": pc.negate(facts["bytes"]),
        "image": facts["image"],
    }
    order = pc.sort_indices(pa.table(merits), [(name, "ascending") for name in merits]).to_numpy().astype(int)
    _, first_of_group = np.unique(copies[order], return_index=True)
    return order[first_of_group][copies]


def _numbered(keepers: Integers) -> Integers:
    """Each image's group, counted from 1 with the largest first, or 0 if it is alone."""
    sizes = np.bincount(keepers)
    by_size = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > 1)]
    numbers = np.zeros_like(sizes)
    numbers[by_size] = 1 + np.arange(len(by_size))
    return numbers[keepers]
