"""Joining a sheet's labels to a table's rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from imgattr_dist.arrays import Floats, codes_of
from imgattr_dist.attributes.neural.vocabulary import CONCEPTS
from imgattr_dist.attributes.quality import MINIATURE, MINIATURE_LENGTH
from imgattr_dist.duplicates.copies import miniatures_of
from imgattr_dist.errors import InputError
from imgattr_dist.learning.data.attributes import (
    CUSTOM,
    GRID,
    Attribute,
    attributes_of,
    choose_families,
    is_measured,
    matrix_of,
)
from imgattr_dist.learning.data.dataset import MIN_GROUPS, MIN_IMAGES, Dataset, content_numbers
from imgattr_dist.learning.data.grouping import group_labels, with_sets_and_bags
from imgattr_dist.learning.data.groups import find_groups
from imgattr_dist.learning.data.label_columns import read_columns
from imgattr_dist.learning.data.labels import Labels, read_labels
from imgattr_dist.learning.data.pairs import read_pairs
from imgattr_dist.learning.data.phrases import EMBEDDING, Phrases, read_phrases
from imgattr_dist.learning.data.points import Clicks, grid_size, read_clicks
from imgattr_dist.learning.data.presence import find_presence, nothing_present
from imgattr_dist.options import TrainOptions
from imgattr_dist.sheets.sheet import LeftOut
from imgattr_dist.sheets.shortlist import shortlist
from imgattr_dist.storage.commit import StoredFamily
from imgattr_dist.storage.parts import OK, half_vectors
from imgattr_dist.storage.store import Snapshot


def load_dataset(snapshot: Snapshot, options: TrainOptions) -> tuple[Snapshot, Dataset]:
    """The parts that hold labelled images, and their rows, joined to the labels and grouped.

    Raises `InputError` if they cannot be learned from.
    """
    commit = snapshot.commit
    families = choose_families(commit, options.families)
    if options.points:  # The scaler wants the grid last.
        families = [family for family in families if family.name != GRID] + choose_families(commit, [GRID])
    labels, images, snapshot = _labelled(snapshot, options)
    phrases = read_phrases(options.concepts, commit) if options.concepts else None
    data = _joined(snapshot, np.array(images, object), labels, families, phrases, commit.rows)
    if options.points:
        data = _with_clicks(data, read_clicks(options.points, images, grid_size(data.attributes), commit.source))
    _check_learnable(data, options)
    data = with_sets_and_bags(data)
    built_in = not options.families or any(family.name == CONCEPTS for family in families)
    if data.embeddings is None or not (built_in or phrases):
        return snapshot, data
    presence, shown = find_presence(commit, data.embeddings, phrases, built_in=built_in)
    return snapshot, replace(data, presence=presence, shown=shown, learns_from_embeddings=built_in)


def _labelled(snapshot: Snapshot, options: TrainOptions) -> tuple[Labels, list[str], Snapshot]:
    """The labels, the images that their positions refer to, and the parts that hold the labelled ones."""
    sheet, columns = read_columns(options)
    if options.points:  # Another sheet, which may name any image.
        part_of = dict(sorted((image, part) for part, names in snapshot.names() for image in names))
    else:
        key_columns = columns.targets if options.pairs else [options.key]
        keys = (key for column in key_columns for key in sheet.texts(column).distinct)
        part_of = shortlist(snapshot, keys, options.key_pattern)
    images = list(part_of)
    read = read_pairs if options.pairs else read_labels
    labels = read(sheet, columns, options, images, snapshot.commit.source)
    files = {part_of[images[position]].file for position in np.unique(labels.images).tolist()}
    return labels, images, snapshot.narrowed(part for part in snapshot.commit.parts if part.file in files)


def _joined(
    snapshot: Snapshot,
    images: np.ndarray,
    labels: Labels,
    families: Sequence[StoredFamily],
    phrases: Phrases | None,
    table_rows: int,
) -> Dataset:
    attributes = attributes_of(families, phrases)
    if not attributes:
        raise InputError("the table has no attributes to learn from: run `imgattr extract` with other --families")
    distinct, image_of = np.unique(labels.images, return_inverse=True)
    labelled = images[distinct]
    values, embeddings, miniatures, facts = _gather(snapshot, labelled, attributes, phrases)
    needed = [family.name for family in families] + ([EMBEDDING] if phrases else [])
    usable = is_measured(facts, needed)
    categories = facts["category"].to_numpy()[image_of] if labels.categories is None else labels.categories
    contents = content_numbers(facts["content_hash"].to_pylist())
    hashes = facts["perceptual_hash"].to_pylist()
    same_bytes = (np.flatnonzero(contents), codes_of(contents[contents > 0]))
    grouping = group_labels(
        labels, image_of, categories, lambda links: find_groups([*links, same_bytes], hashes, embeddings, miniatures)
    )
    embeddings = embeddings if is_measured(facts, [EMBEDDING])[usable].all() else None

    statuses = facts["status"].to_numpy()
    broken = statuses != OK
    unlabelled = LeftOut.of("images have no label", np.delete(images, distinct))
    left_out = [
        *labels.left_out,
        *LeftOut.of("labelled images could not be read", labelled[broken] + " (" + statuses[broken] + ")"),
        *LeftOut.of("labelled images lack a family (run extract)", labelled[~usable & ~broken]),
        *(replace(item, count=table_rows - len(distinct)) for item in unlabelled),
    ]
    # With one label an image, a slice spares a copy of the matrix.
    each = image_of if len(image_of) > len(distinct) else slice(None)
    presence, shown = nothing_present(len(image_of))
    data = Dataset(
        target=labels.target,
        question=labels.question,
        attributes=attributes,
        images=labelled[each],
        contents=contents[each],
        values=values[each],
        observed=labels.observed,
        groups=grouping.groups,
        group_names=grouping.names,
        categories=categories,
        category_codes=codes_of(categories),
        controls=labels.controls,
        weights=labels.weights,
        embeddings=None if embeddings is None else embeddings[each],
        phrases=phrases,
        left_out=left_out,
        presence=presence,
        shown=shown,
        sets=grouping.sets,
        champions=grouping.champions,
        bags=labels.sources,
        latest=labels.latest,
        wins=labels.wins,
    )
    return data if usable.all() else data.training_rows(usable[image_of])


def _with_clicks(data: Dataset, clicks: Clicks) -> Dataset:
    counts = clicks.of(data.images)
    if not counts.any():
        raise InputError("no labelled image has a point")
    unclicked = LeftOut.of("images have no point, so all their cells weigh the same", data.images[~counts.any(1)])
    return replace(
        data,
        attributes=data.attributes + clicks.attributes,
        values=np.hstack([data.values, counts]),
        left_out=data.left_out + clicks.left_out + unclicked,
    )


def _check_learnable(data: Dataset, options: TrainOptions) -> None:
    if data.image_count < MIN_IMAGES:
        problem = f"too few rows: {data.image_count} labelled images can be used, and {MIN_IMAGES} are needed"
        raise InputError(". ".join([problem, *map(str, data.left_out)]))
    data.target.check(data.observed, options)
    if options.drop_outliers and data.target.in_shares:
        raise InputError("--drop-outliers needs a numeric target")
    groups = len(np.unique(data.groups))
    needed = max(MIN_GROUPS, options.folds)
    if groups < needed:
        problem = f"too few groups: --group and near-duplicates leave {groups}"
        raise InputError(f"{problem}, and {options.folds} folds need {needed}")


def _gather(
    snapshot: Snapshot, images: np.ndarray, attributes: list[Attribute], phrases: Phrases | None
) -> tuple[Floats, Floats | None, np.ndarray | None, pa.Table]:
    """The values, embeddings, miniatures and facts of some images, read a part at a time."""
    facts = ["category", "status", "families", "content_hash", "perceptual_hash"]
    embedding = snapshot.commit.family(EMBEDDING)
    length = embedding.columns[0].length if embedding else None
    values = np.empty((len(images), len(attributes)), np.float32)
    embeddings = np.empty((len(images), length), np.float16) if length else None
    miniatures = np.empty((len(images), MINIATURE_LENGTH), np.uint8) if MINIATURE in snapshot.schema.names else None
    row_of = {image: row for row, image in enumerate(images)}
    columns = ["image", *facts, *(attribute.name for attribute in attributes if attribute.family != CUSTOM)]
    if embeddings is not None:
        columns.append(EMBEDDING)
    if miniatures is not None:
        columns.append(MINIATURE)
    found = []
    for table in snapshot.scan(columns):
        rows = np.array([row_of.get(image, -1) for image in table["image"].to_pylist()])
        table, rows = table.filter(rows >= 0), rows[rows >= 0]
        values[rows] = matrix_of(table, attributes, phrases)
        if embeddings is not None and length:
            embeddings[rows] = half_vectors(table[EMBEDDING], length)
        if miniatures is not None:
            miniatures[rows] = miniatures_of(table[MINIATURE])
        found.append(table.select(facts).append_column("row", pa.array(rows)))
    return values, embeddings, miniatures, pa.concat_tables(found).sort_by("row")
