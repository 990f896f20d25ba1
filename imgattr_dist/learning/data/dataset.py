"""The labelled rows of a table, ready to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa

from imgattr_dist.arrays import Floats, Integers, Mask, Sparse, codes_of, paired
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
from imgattr_dist.learning.data.controls import Controls
from imgattr_dist.learning.data.groups import find_groups, small_sets
from imgattr_dist.learning.data.labels import Labels, Question, read_labels
from imgattr_dist.learning.data.pairs import read_pairs
from imgattr_dist.learning.data.phrases import EMBEDDING, Phrases, read_phrases
from imgattr_dist.learning.data.points import Clicks, grid_size, read_clicks
from imgattr_dist.learning.data.presence import Presence, find_presence, nothing_present
from imgattr_dist.learning.data.sets import MIN_SETS, codes_of_names, differing, share_their_labels, worth_pooling
from imgattr_dist.learning.data.targets import Target
from imgattr_dist.learning.data.votes import votes_of, win_chances
from imgattr_dist.options import TrainOptions
from imgattr_dist.sheets.sheet import LeftOut
from imgattr_dist.storage.commit import StoredFamily
from imgattr_dist.storage.parts import OK, half_vectors
from imgattr_dist.storage.store import Snapshot

MIN_IMAGES, MIN_GROUPS = 30, 8


@dataclass(frozen=True)
class Dataset:
    """A row is a label, and rows are sorted by image. The columns of `values` are `attributes`, and those of `observed`
    the outcomes. `contents` stand for the files' bytes.

    `weights` are those of `--weight`, and `left_out` says what could not be used. `embeddings` is None unless every
    image has one, and `learns_from_embeddings` is false where `--families` leaves them out. `shown` says which images
    show the things of `presence`.

    There are `sets` where labels differ within them, and `bags` where several images share one label. `group_names`
    are for people. `latest` and `wins` are as in `Labels`.
    """

    target: Target
    question: Question
    attributes: list[Attribute]
    images: np.ndarray
    contents: Integers
    values: Floats
    observed: Floats
    groups: Integers
    group_names: np.ndarray
    categories: np.ndarray
    category_codes: Integers
    controls: Controls
    weights: Floats | None
    embeddings: Floats | None
    phrases: Phrases | None
    left_out: list[LeftOut]
    presence: Presence
    shown: Sparse
    learns_from_embeddings: bool = False
    sets: Integers | None = None
    bags: Integers | None = None
    latest: Mask | None = None
    wins: Sparse | None = None

    def __len__(self) -> int:
        return len(self.images)

    def rows(self, chosen: Mask | Integers) -> "Dataset":
        taken: dict[str, Any] = {name: v[chosen] for name, v in vars(self).items() if isinstance(v, np.ndarray)}
        wins = None if self.wins is None else self.wins[chosen][:, chosen]
        return replace(self, shown=self.shown[chosen], controls=self.controls[chosen], wins=wins, **taken)

    def training_rows(self, chosen: Mask) -> "Dataset":
        """Like `rows`, but a vote against an image that is left out no longer counts towards a label."""
        if self.wins is None:
            return self.rows(chosen)
        data = self.rows(chosen & (votes_of(self.wins * chosen * chosen[:, None]) > 0))
        if len(np.unique(data.groups)) < MIN_GROUPS // 2:
            raise InputError("too few votes are left between the images of a training fold: give more votes an image")
        return replace(data, observed=win_chances(data.wins), weights=votes_of(data.wins))

    def within_sets(self) -> "Dataset":
        """The same rows, with images compared only within their sets."""
        return replace(self, question=replace(self.question, is_within=True))

    @cached_property
    def compared(self) -> Controls:
        """What images must share to be compared: the controls and, for a question within sets, the set."""
        if self.sets is None or not self.question.is_within:
            return self.controls
        return self.controls.with_factor(self.sets)

    @property
    def held_equal(self) -> Controls:
        """All of `compared`, and as the last factor the category."""
        return self.compared.with_factor(self.category_codes)

    @property
    def image_count(self) -> int:
        return len(set(self.images))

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
    labels = (read_pairs if options.pairs else read_labels)(options, images, commit.source)
    phrases = read_phrases(options.concepts, commit) if options.concepts else None
    data = _joined(snapshot, np.array(images, object), labels, families, phrases)
    if options.points:
        data = _with_clicks(data, read_clicks(options.points, images, grid_size(data.attributes), commit.source))
    _check_learnable(data, options)
    data = _with_sets_and_bags(data)
    built_in = not options.families or any(family.name == CONCEPTS for family in families)
    if data.embeddings is None or not (built_in or phrases):
        return data
    presence, shown = find_presence(commit, data.embeddings, phrases, built_in=built_in)
    return replace(data, presence=presence, shown=shown, learns_from_embeddings=built_in)


def _joined(
    snapshot: Snapshot, images: np.ndarray, labels: Labels, families: Sequence[StoredFamily], phrases: Phrases | None
) -> Dataset:
    attributes, (distinct, image_of) = attributes_of(families, phrases), np.unique(labels.images, return_inverse=True)
    if not attributes:
        raise InputError("the table has no attributes to learn from: run `imgattr extract` with other --families")
    labelled = images[distinct]
    values, embeddings, facts = _gather(snapshot, labelled, attributes, phrases)
    needed = [family.name for family in families] + ([EMBEDDING] if phrases else [])
    usable, statuses = is_measured(facts, needed), facts["status"].to_numpy()
    categories = facts["category"].to_numpy()[image_of] if labels.categories is None else labels.categories
    everyone, category_codes = np.arange(len(image_of)), codes_of(categories)

    links, set_names = list(labels.links), labels.sets
    if set_names is None and labels.question.is_within:
        set_names = categories
    if not labels.question.is_within and _categories_are_items(labels, category_codes):
        links.append((everyone, category_codes))
        set_names = categories if set_names is None else set_names
    if labels.group_by_category:
        links.append((everyone, category_codes))
    sets = None if set_names is None else codes_of_names(set_names)
    links = [(image_of[rows], codes) for rows, codes in links]
    if sets is not None and labels.question.is_within:
        links.append(small_sets(image_of, sets, 1 / MIN_GROUPS))
    contents = content_numbers(facts["content_hash"].to_pylist())
    links.append((np.flatnonzero(contents), codes_of(contents[contents > 0])))
    groups = find_groups(links, facts["perceptual_hash"].to_pylist(), embeddings)[image_of]
    numbers = np.char.add("#", (groups + 1).astype(str)).astype(object)

    broken = statuses != OK
    left_out = [
        *labels.left_out,
        *LeftOut.of("labelled images could not be read", labelled[broken] + " (" + statuses[broken] + ")"),
        *LeftOut.of("labelled images lack a family (run extract)", labelled[~usable & ~broken]),
        *LeftOut.of("images have no label", np.delete(images, distinct)),
    ]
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
        groups=groups,
        group_names=numbers if set_names is None else np.where(set_names == "", numbers, set_names),
        categories=categories,
        category_codes=category_codes,
        controls=labels.controls,
        weights=labels.weights,
        embeddings=embeddings[each]
        if embeddings is not None and is_measured(facts, [EMBEDDING])[usable].all()
        else None,
        phrases=phrases,
        left_out=left_out,
        presence=presence,
        shown=shown,
        sets=sets,
        bags=labels.sources,
        latest=labels.latest,
        wins=labels.wins,
    )
    return data if usable.all() else data.training_rows(usable[image_of])


def _with_sets_and_bags(data: Dataset) -> Dataset:
    """Keeps the sets if labels differ within them, and the bags if they hold several images. A set may be a bag."""
    if data.interest_block.any():
        return replace(data, sets=None, bags=None)
    sets, bags, images = data.sets, data.bags, codes_of(data.images)
    if sets is not None:
        # Each period is looked at alone, as a house may have one price in each.
        sets = codes_of(sets)
        at_one_time = sets if data.latest is None else paired(sets, data.latest.astype(int))
        found = int(differing(data.observed, sets, images).sum())
        if data.question.is_within and found < MIN_SETS and not (found and len(data) >= MIN_IMAGES * found):
            problem = f"the target differs between the images of only {found} values of {data.question.sets!r}"
            raise InputError(
                f"{problem}, and --within needs {MIN_SETS}: leave it out, or name a column that they share"
            )
        if not data.question.is_within and share_their_labels(data.observed, at_one_time, images):
            sets, bags = None, at_one_time
        elif not data.question.is_within and found < MIN_SETS:
            sets = None
    return replace(data, sets=sets, bags=bags if bags is not None and worth_pooling(bags) else None)


def _with_clicks(data: Dataset, clicks: Clicks) -> Dataset:
    counts = clicks.of(data.images)
    if not counts.any():
        raise InputError("no labelled image has a point")
    unclicked = LeftOut.of("images have no point, so all their cells weigh the same", data.images[~counts.any(1)])
    attributes, values = data.attributes + clicks.attributes, np.hstack([data.values, counts])
    return replace(data, attributes=attributes, values=values, left_out=data.left_out + clicks.left_out + unclicked)


def _check_learnable(data: Dataset, options: TrainOptions) -> None:
    if data.image_count < MIN_IMAGES:
        problem = f"too few rows: {data.image_count} labelled images can be used, and {MIN_IMAGES} are needed"
        raise InputError(". ".join([problem, *map(str, data.left_out)]))
    data.target.check(data.observed, options)
    if options.drop_outliers and data.target.in_shares:
        raise InputError("--drop-outliers needs a numeric target")
    groups, needed = len(np.unique(data.groups)), max(MIN_GROUPS, options.folds)
    if groups < needed:
        problem = f"too few groups: --group and near-duplicates leave {groups}"
        raise InputError(f"{problem}, and {options.folds} folds need {needed}")


def content_numbers(hashes: Sequence[str | None]) -> Integers:
    """The last 64 bits of each file's hash, or 0 where it has none."""
    return np.array([int(text[-16:], 16) if text else 0 for text in hashes], np.uint64)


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
