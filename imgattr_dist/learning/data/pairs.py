"""From a sheet of votes between two images to one label an image."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from imgattr_dist.arrays import Integers
from imgattr_dist.errors import InputError
from imgattr_dist.learning.data.control_columns import Levels
from imgattr_dist.learning.data.controls import Controls
from imgattr_dist.learning.data.label_columns import Columns, counts
from imgattr_dist.learning.data.labels import Labels, Question
from imgattr_dist.learning.data.targets import Score
from imgattr_dist.learning.data.votes import WIN_RATE, votes_of, win_chances
from imgattr_dist.options import TrainOptions
from imgattr_dist.sheets.keys import Joined, join_keys
from imgattr_dist.sheets.sheet import Sheet
from imgattr_dist.storage.parts import UNCATEGORISED

# With this share of the images joined by chains of votes, all are on one scale.
_ONE_CONTEST = 0.9


def read_pairs(
    sheet: Sheet, columns: Columns, options: TrainOptions, images: Sequence[str], source: str = ""
) -> Labels:
    """Like `read_labels`. Images that no chain of votes joins cannot be compared, so each such contest is a set."""
    sides = [join_keys(sheet, column, images, source, options.key_pattern) for column in columns.targets]
    winners, losers = map(_one_image_each, sides)
    weights = counts(sheet, columns.weight) if columns.weight else np.ones(len(sheet))
    matched = (winners >= 0) & (losers >= 0)
    void = matched & ((winners == losers) | (weights == 0))
    left_out = [item for side in sides for item in side.left_out]
    left_out += sheet.left_out("rows name the same image twice, or have a weight of 0", void)
    rows = np.flatnonzero(matched & ~void)
    if not len(rows):
        raise InputError(f"no row of {sheet.name} is a vote between two different images of the table")

    both_sides = np.append(winners[rows], losers[rows])
    voted, first, places = np.unique(both_sides, return_index=True, return_inverse=True)
    wins = sparse.csr_array((weights[rows], np.split(places, 2)), (len(voted), len(voted)))
    _, contests = connected_components(wins, directed=False)
    rows_twice = np.tile(rows, 2)
    links: list[tuple[Integers, Integers]] = []
    if columns.group and not columns.group_by_category:
        groups = Levels.of(sheet.texts(columns.group)).codes[rows_twice]
        links.append((places[groups >= 0], groups[groups >= 0]))
    categories = Levels.of(sheet.texts(columns.category)) if columns.category else None
    is_within = bool(np.bincount(contests).max() < _ONE_CONTEST * len(voted))
    return Labels(
        target=Score(WIN_RATE, [WIN_RATE]),
        question=Question(
            sets="contest" if is_within else None,
            is_within=is_within,
            weight="their number of votes",
            has_own_categories=categories is not None,
        ),
        images=voted,
        observed=win_chances(wins),
        weights=votes_of(wins),
        controls=Controls.none(len(voted)),
        sources=np.arange(len(voted)),
        links=links,
        group_by_category=columns.group_by_category,
        left_out=left_out,
        sets=(contests + 1).astype(str).astype(object) if is_within else None,
        categories=categories.at(rows_twice[first], UNCATEGORISED) if categories else None,
        wins=wins,
    )


def _one_image_each(side: Joined) -> Integers:
    for key, found in zip(side.keys.distinct, side.images, strict=True):
        if len(found) > 1:
            raise InputError(f"a vote is for one image, but with this --key-pattern {key!r} names {len(found)}")
    return side.image_of_rows()
