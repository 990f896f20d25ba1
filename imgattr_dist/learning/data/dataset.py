"""The labelled rows of a table, ready to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.attributes.registry import expand_aliases
from imgattr_dist.errors import InputError
from imgattr_dist.learning.arrays import Floats, Integers, Mask, codes_of
from imgattr_dist.learning.data.groups import find_groups
from imgattr_dist.learning.data.labels import Kind, Labels
from imgattr_dist.learning.data.phrases import CUSTOM, EMBEDDING, Phrases
from imgattr_dist.names import choices
from imgattr_dist.sheets.keys import LeftOut
from imgattr_dist.storage.commit import Commit, StoredColumn, StoredFamily
from imgattr_dist.storage.parts import OK, half_vectors
from imgattr_dist.storage.store import Snapshot

MIN_GROUPS = 8


class Attribute(StoredColumn):
    family: str


@dataclass(frozen=True)
class Dataset:
    """Rows are sorted by image. The columns of `values` are `attributes`, and those of `observed` `outcomes`."""

    kind: Kind
    outcomes: list[str]
    attributes: list[Attribute]
    images: np.ndarray
    values: Floats
    observed: Floats
    groups: Integers
    categories: np.ndarray
    controls: Floats
    exposure: Floats | None = None
    # With interest points, models see only this many last columns, as they are; findings only the others.
    unscaled: int = 0

    def __len__(self) -> int:
        return len(self.images)

    def rows(self, chosen: Mask | Integers) -> "Dataset":
        taken: dict[str, Any] = {name: v[chosen] for name, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **taken)

    def columns(self, chosen: Sequence[bool] | Mask) -> "Dataset":
        attributes = [attribute for attribute, keep in zip(self.attributes, chosen, strict=True) if keep]
        return replace(self, attributes=attributes, values=self.values[:, np.asarray(chosen)])


def choose_families(commit: Commit, names: Sequence[str]) -> list[StoredFamily]:
    """The named families, or all that have attributes."""
    usable = {family.name: family for family in commit.families if any(not c.length for c in family.columns)}
    for name in expand_aliases(names):
        if name not in usable:
            problem = f"the table has no attributes of family {name!r} (`imgattr extract --families` adds one)"
            raise InputError(f"{problem}; {choices(name, usable)}")
    return [family for name, family in usable.items() if not names or name in expand_aliases(names)]


def attributes_of(families: Sequence[StoredFamily], phrases: Phrases | None = None) -> list[Attribute]:
    named = [(family.name, column) for family in families for column in family.columns if not column.length]
    named += [(CUSTOM, column) for column in (phrases.columns if phrases else ())]
    return [Attribute(family=family, **column.model_dump()) for family, column in named]


def matrix_of(table: pa.Table, attributes: Sequence[Attribute], phrases: Phrases | None) -> Floats:
    """A table's values of the attributes, NaN where it has none."""
    values = np.full((len(table), len(attributes)), np.nan, np.float32)
    present = set(table.column_names)
    for position, attribute in enumerate(attributes):
        if attribute.family != CUSTOM and attribute.name in present:
            values[:, position] = table[attribute.name].to_numpy()
    if phrases and EMBEDDING in present:
        values[:, -len(phrases.texts) :] = phrases.score(half_vectors(table[EMBEDDING], phrases.vectors.shape[1]))
    return values


def is_measured(table: pa.Table, families: Sequence[str]) -> Mask:
    """Which rows have values for all these families."""
    held = table["families"].to_pylist()
    complete = {names: set(families) <= set((names or "").split(",")) for names in set(held)}
    return np.array([complete[names] for names in held], bool) & pc.equal(table["status"], OK).to_numpy().astype(bool)


def load_dataset(
    snapshot: Snapshot, images: Sequence[str], labels: Labels, families: Sequence[StoredFamily], phrases: Phrases | None
) -> tuple[Dataset, list[LeftOut]]:
    """`images` are all the table's, sorted, as `labels` knows them."""
    attributes = attributes_of(families, phrases)
    if not attributes:
        raise InputError("the table has no attributes to learn from: run `imgattr extract` with other --families")
    labelled = np.array([images[position] for position in labels.images], object)
    values, embeddings, facts = _gather(snapshot, labelled, attributes, phrases)
    needed = [family.name for family in families] + ([EMBEDDING] if phrases else [])
    usable, statuses = is_measured(facts, needed), np.array(facts["status"].to_pylist(), object)
    categories = np.array(facts["category"].to_pylist(), object)

    everyone = np.arange(len(labelled))
    contents = np.array([text or f"row {row}" for row, text in enumerate(facts["content_hash"].to_pylist())], object)
    links = [*labels.links, (everyone, codes_of(contents))]
    if labels.group_by_category or _categories_are_items(labels, categories):
        links.append((everyone, codes_of(categories)))
    groups = find_groups(links, facts["perceptual_hash"].to_pylist(), embeddings)
    dataset = Dataset(
        labels.kind, labels.outcomes, attributes, labelled, values, labels.observed, groups, categories, labels.controls
    )
    dataset = replace(dataset, exposure=labels.weights)

    broken = statuses != OK
    unlabelled = [images[position] for position in np.setdiff1d(np.arange(len(images)), labels.images)]
    left_out = [
        *labels.left_out,
        *LeftOut.of("labelled images could not be read", list(labelled[broken] + " (" + statuses[broken] + ")")),
        *LeftOut.of("labelled images lack a family (run extract)", list(labelled[~usable & ~broken])),
        *LeftOut.of("images have no label", unlabelled),
    ]
    return dataset if usable.all() else dataset.rows(usable), left_out


def follows_category(observed: Floats, categories: np.ndarray) -> bool:
    """Whether all images of a category have one label, be it a word, a number or votes."""
    _, first, category = np.unique(categories, return_index=True, return_inverse=True)
    return np.allclose(observed, observed[first][category], rtol=1e-12, atol=0)


def _categories_are_items(labels: Labels, categories: np.ndarray) -> bool:
    """Many folders with a label each are products or houses. Telling them apart would say nothing of a new one."""
    _, first = np.unique(categories, return_index=True)
    if len(first) < MIN_GROUPS or not follows_category(labels.observed, categories):
        return False
    # A class that only one folder has could not be learned with that folder held out.
    return labels.kind != "classes" or bool(labels.observed[first].sum(0).min() > 1)


def _gather(
    snapshot: Snapshot, images: np.ndarray, attributes: list[Attribute], phrases: Phrases | None
) -> tuple[Floats, Floats | None, pa.Table]:
    """The values, embeddings and facts of some images, read a part at a time."""
    facts = ["category", "status", "families", "content_hash", "perceptual_hash"]
    embedding = snapshot.commit.family(EMBEDDING)
    length = embedding.columns[0].length if embedding else None
    values = np.empty((len(images), len(attributes)), np.float32)
    embeddings = np.empty((len(images), length), np.float16) if length else None
    row_of = {image: row for row, image in enumerate(images)}
    columns = ["image", *facts, *(a.name for a in attributes if a.family != CUSTOM), *([EMBEDDING] if length else [])]
    found = []
    for table in snapshot.scan(columns):
        rows = np.array([row_of.get(image, -1) for image in table["image"].to_pylist()])
        table, rows = table.filter(rows >= 0), rows[rows >= 0]
        values[rows] = matrix_of(table, attributes, phrases)
        if embeddings is not None and length:
            embeddings[rows] = half_vectors(table[EMBEDDING], length)
        found.append(table.select(facts).append_column("row", pa.array(rows)))
    return values, embeddings, pa.concat_tables(found).sort_by("row")
