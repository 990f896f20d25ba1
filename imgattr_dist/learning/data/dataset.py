"""The labelled rows of a table, ready to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from imgattr_dist.arrays import Floats, Integers, Mask, Sparse
from imgattr_dist.attributes.neural.vocabulary import CONCEPTS
from imgattr_dist.errors import InputError
from imgattr_dist.learning.data.attributes import CUSTOM, GRID, POINTS, Attribute, block_of
from imgattr_dist.learning.data.controls import Controls
from imgattr_dist.learning.data.labels import Question
from imgattr_dist.learning.data.phrases import Phrases
from imgattr_dist.learning.data.presence import Presence
from imgattr_dist.learning.data.sets import centred
from imgattr_dist.learning.data.targets import Target
from imgattr_dist.learning.data.votes import votes_of, win_chances
from imgattr_dist.sheets.sheet import LeftOut

MIN_IMAGES, MIN_GROUPS = 30, 8
# The share of the variation that wrongly filed images may account for.
_SLIPS = 0.1


@dataclass(frozen=True)
class Dataset:
    """A row is a label, and rows are sorted by image. The columns of `values` are `attributes`, and those of `observed`
    the outcomes. `contents` stand for the files' bytes.

    `weights` are those of `--weight`, and `left_out` says what could not be used. `embeddings` is None unless every
    image has one, and `learns_from_embeddings` is false where `--families` leaves them out. `shown` says which images
    show the things of `presence`.

    There are `sets` where labels differ within them, and `bags` where several images share one label. `champions`
    numbers the images that are in very many sets, and is -1 for the others. `group_names` are for people. `latest`
    and `wins` are as in `Labels`.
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
    champions: Integers | None = None
    bags: Integers | None = None
    latest: Mask | None = None
    wins: Sparse | None = None

    def __len__(self) -> int:
        return len(self.images)

    def rows(self, chosen: Mask | Integers) -> "Dataset":
        # Not `vars`, to which another fold's thread may be adding a cached property.
        own = {field.name: getattr(self, field.name) for field in fields(self)}
        taken: dict[str, Any] = {name: value[chosen] for name, value in own.items() if isinstance(value, np.ndarray)}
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
        controls = self.controls.with_factor(self.sets)
        # A champion's own quirks would else count once for each of its sets.
        return controls if self.champions is None else controls.with_factor(self.champions)

    @property
    def held_equal(self) -> Controls:
        """All of `compared`, and as the last factor the category."""
        return self.compared.with_factor(self.category_codes)

    @cached_property
    def has_answers(self) -> bool:
        """Whether labels are classes, shares, or a number with two values, which is a yes or no."""
        return self.target.in_shares or len(np.unique(self.observed)) == 2

    @property
    def image_count(self) -> int:
        """Fewer than the rows where an image has labels in several sets, categories or periods."""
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


def content_numbers(hashes: Sequence[str | None]) -> Integers:
    """The last 64 bits of each file's hash, or 0 where it has none."""
    return np.array([int(text[-16:], 16) if text else 0 for text in hashes], np.uint64)


def follows_category(observed: Floats, categories: Integers) -> bool:
    """Whether all images of a category have one label, be it a word, a number or votes. A few words may be slips."""
    left = centred(observed, categories)
    if np.isin(observed, (0, 1)).all():
        return bool(left.var(0).sum() <= _SLIPS * observed.var(0).sum())
    return bool(np.abs(left).max() <= 1e-9 * np.abs(observed).max())
