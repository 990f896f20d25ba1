"""The table's attributes as a matrix, whose columns fall into blocks named by family."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imgattr_dist.arrays import Floats, Mask
from imgattr_dist.attributes.family import Family
from imgattr_dist.attributes.naming import is_plain
from imgattr_dist.attributes.quality import QUALITY
from imgattr_dist.attributes.registry import BUILT_IN, build_families, expand_aliases
from imgattr_dist.errors import InputError
from imgattr_dist.learning.data.phrases import EMBEDDING, Phrases
from imgattr_dist.names import choices
from imgattr_dist.storage.commit import Commit, StoredColumn, StoredFamily
from imgattr_dist.storage.parts import OK, half_vectors

# The user's phrases and clicks are blocks too, though no table holds them.
CUSTOM, POINTS = "custom", "points"
# The family of the things that are only looked for in the embeddings.
DISCOVERED = "discovered"
GRID = "grid"


class Attribute(StoredColumn):
    """A column of the attribute matrix: its name, its words for people, and its family."""

    family: str


def is_technical(attribute: Attribute) -> bool:
    """Whether it is one of our measures that a reader cannot check by eye."""
    return attribute.family in BUILT_IN and not is_plain(attribute.name)


def block_of(attributes: Sequence[Attribute], *families: str) -> Mask:
    """Which columns belong to these families."""
    return np.array([attribute.family in families for attribute in attributes], bool)


def choose_families(commit: Commit, names: Sequence[str]) -> list[StoredFamily]:
    """The named families, or all that have attributes."""
    usable = {family.name: family for family in commit.families if any(not c.length for c in family.columns)}
    for name in expand_aliases(names):
        # Not every table with the default families has `quality`.
        if name not in usable and (name != QUALITY or QUALITY in names):
            problem = f"the table has no attributes of family {name!r} (`imgattr extract --families` adds one)"
            raise InputError(f"{problem}; {choices(name, usable)}")
    return [family for name, family in usable.items() if not names or name in expand_aliases(names)]


def attributes_of(families: Sequence[StoredFamily], phrases: Phrases | None = None) -> list[Attribute]:
    """The families' columns, less vectors, then the phrases'."""
    named = [(family.name, column) for family in families for column in _reworded(family) if not column.length]
    named += [(CUSTOM, column) for column in (phrases.columns if phrases else ())]
    return [Attribute(family=family, **column.model_dump()) for family, column in named]


def _reworded(stored: StoredFamily) -> list[StoredColumn]:
    """A table keeps the words of the release that measured it, and some of those have proved untrue."""
    today = build_families([stored.name])[-1].columns if stored.name in BUILT_IN else ()
    words = {column.name: {"label": column.label, "description": column.description} for column in today}
    return [column.model_copy(update=words.get(column.name, {})) for column in stored.columns]


def matrix_of(table: pa.Table, attributes: Sequence[Attribute], phrases: Phrases | None) -> Floats:
    """A table's values of the attributes, NaN where it has none."""
    values = np.full((len(table), len(attributes)), np.nan, np.float32)
    present = set(table.column_names)
    for position, attribute in enumerate(attributes):
        if attribute.family != CUSTOM and attribute.name in present:
            values[:, position] = table[attribute.name].to_numpy()
    if phrases and EMBEDDING in present:
        values[:, block_of(attributes, CUSTOM)] = phrases.score(table[EMBEDDING])
    return values


def embeddings_of(table: pa.Table, length: int) -> Floats:
    """A table's embeddings, 0 where it has none."""
    if EMBEDDING not in table.column_names:
        return np.zeros((len(table), length), np.float16)
    return np.nan_to_num(half_vectors(table[EMBEDDING], length))


def is_measured(table: pa.Table, families: Sequence[str]) -> Mask:
    """Which rows have values for all these families."""
    held = table["families"].to_pylist()
    complete = {names: set(families) <= set((names or "").split(",")) for names in set(held)}
    return np.array([complete[names] for names in held], bool) & pc.equal(table["status"], OK).to_numpy().astype(bool)


def check_versions(
    needed: Sequence[StoredFamily], found: Sequence[Family | StoredFamily], where: str, remedy: str
) -> None:
    """Raise `InputError` unless the families `found` somewhere have the versions that a model learned from."""
    versions = {family.name: family.version for family in found}
    for family in needed:
        if versions.get(family.name) != family.version:
            has = f"version {versions[family.name]}" if family.name in versions else "no such family"
            raise InputError(f"the model needs family {family.name} {family.version}, but {where} has {has}: {remedy}")
