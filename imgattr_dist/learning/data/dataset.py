"""The labelled rows of a table, ready to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa

from imgattr_dist.arrays import Floats, Integers, Mask, Sparse, codes_of
from imgattr_dist.attributes.neural.vocabulary import CONCEPTS
from imgattr_dist.errors import InputError
from imgattr_dist.learning.data.attributes import (
    CUSTOM,
    GRID,
    POINTS,
    Attribute,
    attributes_of,
    block_of,
    choose_families,
    is_measured,
    matrix_of,
)
from imgattr_dist.learning.data.groups import find_groups
from imgattr_dist.learning.data.labels import Labels, read_labels
from imgattr_dist.learning.data.phrases import EMBEDDING, Phrases, read_phrases
from imgattr_dist.learning.data.points import Clicks, grid_size, read_clicks
from imgattr_dist.learning.data.presence import Presence, find_presence, nothing_present
from imgattr_dist.learning.data.targets import Target
from imgattr_dist.options import TrainOptions
from imgattr_dist.sheets.sheet import LeftOut
from imgattr_dist.storage.commit import StoredFamily
from imgattr_dist.storage.parts import OK, half_vectors
from imgattr_dist.storage.store import Snapshot

MIN_IMAGES, MIN_GROUPS = 30, 8


@dataclass(frozen=True)
class Dataset:
    """Rows are sorted by image. The columns of `values` are `attributes`, and those of `observed` the outcomes.

    `weights` are those of `--weight`, and `left_out` says what could not be used. `embeddings` is None unless every
    image has one, and `learns_from_embeddings` is false where `--families` leaves them out. `shown` says which images
    show the things of `presence`.
    """

    target: Target
    attributes: list[Attribute]
    images: np.ndarray
    values: Floats
    observed: Floats
    groups: Integers
    categories: np.ndarray
    controls: Floats
    weights: Floats | None
    embeddings: Floats | None
    phrases: Phrases | None
    left_out: list[LeftOut]
    presence: Presence
    shown: Sparse
    learns_from_embeddings: bool = False

    def __len__(self) -> int:
        return len(self.images)

    def rows(self, chosen: Mask | Integers) -> "Dataset":
        taken: dict[str, Any] = {name: v[chosen] for name, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, shown=self.shown[chosen], **taken)

    def columns(self, chosen: Mask) -> "Dataset":
        return replace(self, attributes=list(compress(self.attributes, chosen)), values=self.values[:, chosen])

    @property
    def interest_block(self) -> Mask:
        """With --points, the grid and its clicks: models then see only these, unscaled, and findings only the rest."""
        return block_of(self.attributes, GRID, POINTS) & block_of(self.attributes, POINTS).any()

    @property
    def measures(self) -> Mask:
        """The attributes whose values may be spoken of. Those of concepts may not: see `presence`."""
        return ~(self.interest_block | block_of(self.attributes, CONCEPTS, CUSTOM))

    def amounts(self, attribute: Attribute) -> Floats:
        """How much each image has of a measure, or how clearly it shows a thing: 0 if it does not."""
        if (position := self.presence.named.get(attribute.name)) is not None:
            return self.shown[:, [position]].toarray()[:, 0]
        return self.values[:, self.attributes.index(attribute)]


def load_dataset(snapshot: Snapshot, options: TrainOptions) -> Dataset:
    """Join the labels to the table's rows and group them. Raises `InputError` if they cannot be learned from."""
    commit, images = snapshot.commit, sorted(snapshot.read(["image"])["image"].to_pylist())
    families = choose_families(commit, options.families)
    if options.points:  # The scaler wants the grid last.
        families = [family for family in families if family.name != GRID] + choose_families(commit, [GRID])
    labels = read_labels(options, images, commit.source)
    phrases = read_phrases(options.concepts, commit) if options.concepts else None
    data = _joined(snapshot, np.array(images, object), labels, families, phrases)
    if options.points:
        data = _with_clicks(data, read_clicks(options.points, images, grid_size(data.attributes), commit.source))
    _check_learnable(data, options)
    built_in = not options.families or any(family.name == CONCEPTS for family in families)
    if data.embeddings is None or not (built_in or phrases):
        return data
    presence, shown = find_presence(commit, data.embeddings, phrases, built_in=built_in)
    return replace(data, presence=presence, shown=shown, learns_from_embeddings=built_in)


def _joined(
    snapshot: Snapshot, images: np.ndarray, labels: Labels, families: Sequence[StoredFamily], phrases: Phrases | None
) -> Dataset:
    attributes, labelled = attributes_of(families, phrases), images[labels.images]
    if not attributes:
        raise InputError("the table has no attributes to learn from: run `imgattr extract` with other --families")
    values, embeddings, facts = _gather(snapshot, labelled, attributes, phrases)
    needed = [family.name for family in families] + ([EMBEDDING] if phrases else [])
    usable = is_measured(facts, needed)
    statuses, categories = facts["status"].to_numpy(), facts["category"].to_numpy()

    everyone = np.arange(len(labelled))
    contents = np.array([text or f"row {row}" for row, text in enumerate(facts["content_hash"].to_pylist())], object)
    links = [*labels.links, (everyone, codes_of(contents))]
    if labels.group_by_category or _categories_are_items(labels, categories):
        links.append((everyone, codes_of(categories)))
    groups = find_groups(links, facts["perceptual_hash"].to_pylist(), embeddings)

    broken = statuses != OK
    left_out = [
        *labels.left_out,
        *LeftOut.of("labelled images could not be read", labelled[broken] + " (" + statuses[broken] + ")"),
        *LeftOut.of("labelled images lack a family (run extract)", labelled[~usable & ~broken]),
        *LeftOut.of("images have no label", np.delete(images, labels.images)),
    ]
    columns = (labelled, values, labels.observed, groups, categories, labels.controls, labels.weights)
    embeddings = embeddings if is_measured(facts, [EMBEDDING])[usable].all() else None
    data = Dataset(labels.target, attributes, *columns, embeddings, phrases, left_out, *nothing_present(len(labelled)))
    return data if usable.all() else data.rows(usable)


def _with_clicks(data: Dataset, clicks: Clicks) -> Dataset:
    counts = clicks.of(data.images)
    if not counts.any():
        raise InputError("no labelled image has a point")
    unclicked = LeftOut.of("images have no point, so all their cells weigh the same", data.images[~counts.any(1)])
    attributes, values = data.attributes + clicks.attributes, np.hstack([data.values, counts])
    return replace(data, attributes=attributes, values=values, left_out=data.left_out + clicks.left_out + unclicked)


def _check_learnable(data: Dataset, options: TrainOptions) -> None:
    if len(data) < MIN_IMAGES:
        problem = f"too few rows: {len(data)} labelled images can be used, and {MIN_IMAGES} are needed"
        raise InputError(". ".join([problem, *map(str, data.left_out)]))
    data.target.check(data.observed, options)
    if options.drop_outliers and data.target.in_shares:
        raise InputError("--drop-outliers needs a numeric target")
    groups, needed = len(np.unique(data.groups)), max(MIN_GROUPS, options.folds)
    if groups < needed:
        problem = f"too few groups: --group and near-duplicates leave {groups}"
        raise InputError(f"{problem}, and {options.folds} folds need {needed}")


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
    return labels.target.can_spare_any_row(labels.observed[first])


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
