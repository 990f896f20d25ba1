"""What an audit found, in figures and in sentences, and what is new since the last one."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.arrays import Mask
from imgattr_dist.attributes.quality import QUALITY
from imgattr_dist.auditing.catalogue import Catalogue
from imgattr_dist.auditing.faults import FAULTS
from imgattr_dist.learning.data.phrases import EMBEDDING
from imgattr_dist.records import Record
from imgattr_dist.storage.store import Snapshot

# From how many copies a placeholder, or any other picture, gets a sentence of its own.
_MANY_PLACEHOLDERS, _MANY_COPIES = 3, 10
_MOST_SENTENCES = 3


class AuditSummary(Record):
    """`faulty` counts images, and `faults` those with each fault. `new` counts, for each fault, the images that did
    not have it in the last audit, and `new_faults` is their sum. With no last audit, `is_first`, all are new.

    `spare_copies` are those of the `duplicate_groups` that have a better copy. `unmeasured` images lack a
    family, and `unchecked` names the faults that the table cannot show; the `cautions` say both in words.
    The `sentences` tell of placeholders and pictures that are used many times.
    """

    images: int
    faulty: int
    faults: dict[str, int]
    new_faults: int
    new: dict[str, int]
    is_first: bool
    duplicate_groups: int
    spare_copies: int
    unmeasured: int
    unchecked: list[str]
    headline: str
    sentences: list[str]
    cautions: list[str]


def new_faults(catalogue: Catalogue, last: pa.Table | None) -> Mask:
    """Which of the catalogue's faults the `last` audit's table did not give the same image."""
    new = catalogue.inspection.faults.copy()
    if last is not None:
        for column, fault in enumerate(FAULTS):
            known = last["image"].filter(pc.match_substring(last["faults"], fault))
            new[:, column] &= ~pc.is_in(catalogue.facts["image"], known).to_numpy()
    return new


def summarise(catalogue: Catalogue, new: Mask, snapshot: Snapshot, *, is_first: bool) -> AuditSummary:
    """`new` is what `new_faults` gives. The `snapshot` supplies the commands that the cautions suggest."""
    faults = catalogue.inspection.faults
    groups = int(catalogue.groups.max())
    faulty, spare = int(faults.any(1).sum()), int(catalogue.is_spare.sum())
    placeholders = catalogue.is_placeholder
    return AuditSummary(
        images=len(faults),
        faulty=faulty,
        faults=dict(zip(FAULTS, faults.sum(0).tolist(), strict=True)),
        new_faults=int(new.sum()),
        new=dict(zip(FAULTS, new.sum(0).tolist(), strict=True)),
        is_first=is_first,
        duplicate_groups=groups,
        spare_copies=spare,
        unmeasured=int(catalogue.unmeasured.sum()),
        unchecked=[] if catalogue.sees_watermarks else ["watermarked"],
        headline=_headline(len(faults), faulty, spare, None if is_first else int(new.sum())),
        cautions=_cautions(catalogue, snapshot),
        sentences=[
            *_group_sentences(catalogue, placeholders, _MANY_PLACEHOLDERS, "placeholder stands in for {} images"),
            *_group_sentences(catalogue, ~placeholders, _MANY_COPIES, "picture is used {} times"),
        ],
    )


def _headline(images: int, faulty: int, spare: int, new: int | None) -> str:
    found = f"Faults were found in {faulty:,} of {images:,} images" if faulty else "No image has a fault"
    copies = {0: "There are no duplicates.", 1: "1 image is a spare copy of another."}
    copied = copies.get(spare, f"{spare:,} images are spare copies of others.")
    if new is None or not faulty:
        return f"{found}. {copied}"
    since = {0: "No fault is", 1: "1 fault is"}.get(new, f"{new:,} faults are")
    return f"{found}. {since} new since the last audit. {copied}"


def _cautions(catalogue: Catalogue, snapshot: Snapshot) -> list[str]:
    cautions = []
    if count := int(catalogue.unmeasured.sum()):
        problem = f"Not every image could be checked in full: a family has not been measured for {count:,} of them."
        wanted = f"{QUALITY},{EMBEDDING}" if catalogue.sees_watermarks else QUALITY
        cautions.append(f"{problem} Run: {snapshot.adding(wanted)}")
    if not catalogue.sees_watermarks:
        problem = "Watermarks were not looked for, nor placeholders that are neither grey nor repeated"
        remedy = "" if snapshot.commit.family(EMBEDDING) else f" Run: {snapshot.adding(EMBEDDING)}"
        cautions.append(f"{problem}, as that needs the default model's embedding.{remedy}")
    return cautions


def _group_sentences(catalogue: Catalogue, among: Mask, least: int, words: str) -> list[str]:
    sizes = np.bincount(catalogue.groups[among], minlength=1)
    large = 1 + np.flatnonzero(sizes[1:] >= least)[:_MOST_SENTENCES]
    told = [_group_in_words(catalogue, group, words) for group in large]
    return [f"{'Another' if place else 'One'} {rest}" for place, rest in enumerate(told)]


def _group_in_words(catalogue: Catalogue, group: int, words: str) -> str:
    members = np.flatnonzero(catalogue.groups == group)
    categories = len(pc.unique(catalogue.facts["category"].take(members)))
    where = f" in {categories:,} categories" if categories > 1 else ""
    example = catalogue.facts["image"][catalogue.keepers[members[0]]].as_py()
    return f"{words.format(f'{len(members):,}')}{where}, such as {example} (group {group})."
