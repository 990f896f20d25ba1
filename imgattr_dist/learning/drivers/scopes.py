"""Where an effect holds: among all images, within or between sets, in one category, or in one period."""

from dataclasses import dataclass

import numpy as np

from imgattr_dist.arrays import Floats, Integers, Mask, paired
from imgattr_dist.learning.data.dataset import MIN_GROUPS, Dataset
from imgattr_dist.learning.data.sets import centred, pooled
from imgattr_dist.learning.drivers.rows import Rows

ALL, WITHIN, BETWEEN = "all", "within", "between"
OTHER_CATEGORIES = "(others)"
_MOST_CATEGORIES = 50
_LEAST_CATEGORY_ROWS = 20


@dataclass(frozen=True, eq=False)
class Scope:
    """`codes` are the categories that `category` stands for. `is_latest` is false for the earlier periods."""

    part: str = ALL
    category: str | None = None
    codes: Integers | None = None
    is_latest: bool | None = None

    def of(self, rows: Rows) -> Mask:
        """Which rows are in its category and period."""
        data = rows.data
        inside = np.ones(len(rows), bool)
        if self.codes is not None:
            inside &= np.isin(data.category_codes[rows.chosen], self.codes)
        if self.is_latest is not None and data.latest is not None:
            inside &= data.latest[rows.chosen] == self.is_latest
        return inside

    def applied(self, columns: Floats, rows: Rows) -> Floats:
        """The part of some columns that lies in this scope."""
        is_everywhere = self.codes is None and self.is_latest is None
        if self.part == BETWEEN:
            return pooled(columns, rows.sets, rows.weights)
        # A set's level is held equal over all periods, so what it does in one of them must not count as within.
        if self.part == WITHIN or (rows.data.question.is_within and not is_everywhere):
            columns = centred(columns, rows.sets, rows.weights)
        return columns if is_everywhere else columns * self.of(rows)[:, None]


EVERYWHERE = Scope()


def compared_categories(data: Dataset) -> dict[str, Integers]:
    """The largest categories that can have an effect of their own, then any others as one: their names and codes."""
    codes = data.category_codes
    present, first, sizes = np.unique(codes, return_index=True, return_counts=True)
    groups = np.bincount(codes[np.unique(paired(codes, data.groups), return_index=True)[1]])[present]
    is_large = (sizes >= _LEAST_CATEGORY_ROWS) & (groups >= MIN_GROUPS)
    own = np.sort(np.argsort(-sizes * is_large, kind="stable")[: min(_MOST_CATEGORIES, is_large.sum())])
    named = {data.categories[first[place]]: present[[place]] for place in own}
    return named | ({OTHER_CATEGORIES: np.delete(present, own)} if len(own) < len(present) else {})
