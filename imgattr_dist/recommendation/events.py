"""Who bought which image, and when."""

import logging
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from imgattr_dist.arrays import Floats, Integers, Mask
from imgattr_dist.errors import InputError
from imgattr_dist.names import folded
from imgattr_dist.options import FitRecommenderOptions
from imgattr_dist.sheets.keys import join_keys
from imgattr_dist.sheets.missing import is_missing_name
from imgattr_dist.sheets.reader import read_sheet
from imgattr_dist.sheets.sheet import LeftOut, Sheet, Texts
from imgattr_dist.sheets.times import ROUNDED, read_times

log = logging.getLogger(__name__)

TIME = "timestamp"


@dataclass(frozen=True)
class Events:
    """Purchases, sorted by user, one for each user and item. `times` are Unix seconds; `shape` is (users, items)."""

    users: Integers
    items: Integers
    times: Floats | None
    shape: tuple[int, int]

    def __len__(self) -> int:
        return len(self.users)

    def rows(self, chosen: Mask | Integers) -> "Events":
        times = None if self.times is None else self.times[chosen]
        return replace(self, users=self.users[chosen], items=self.items[chosen], times=times)

    def by_user(self) -> sparse.csr_array:
        """A matrix of users by items, with 1 for each purchase."""
        return sparse.csr_array((np.ones(len(self), np.float32), (self.users, self.items)), self.shape)

    def buyers(self) -> Mask:
        """Which users have a purchase here."""
        return np.bincount(self.users, minlength=self.shape[0]) > 0

    def sales(self) -> Integers:
        """How many users bought each item."""
        return np.bincount(self.items, minlength=self.shape[1])


def read_events(
    options: FitRecommenderOptions, images: Sequence[str], source: str = ""
) -> tuple[Events, list[str], list[LeftOut]]:
    """The purchases of the table's `images`, which lie in `source`; the users' IDs in order; and what was not used."""
    required = [options.user_column, options.key, *filter(None, [options.time_column])]
    sheet = read_sheet(options.events, required, [TIME])
    times = _times(sheet, options.time_column or TIME)
    names = _user_ids(sheet, options.user_column)
    joined = join_keys(sheet, options.key, images, source)
    items = joined.image_of_rows()
    kept = items >= 0
    left_out = list(joined.left_out)

    def drop(reason: str, dropped: Mask) -> None:
        left_out.extend(sheet.left_out(reason, kept & dropped))
        kept[dropped] = False

    drop("rows name no user", ~names.each(bool))
    if times is not None:
        drop("rows have no time", np.isnan(times))
    if not kept.any():
        raise InputError(f"no row of {sheet.name} can be used: {'. '.join(map(str, left_out))}")

    rows = np.flatnonzero(kept)
    rows = rows if times is None else rows[np.argsort(times[rows], kind="stable")]
    ids = sorted(names.distinct[code] for code in np.unique(names.codes[rows]))
    code_of = {name: code for code, name in enumerate(ids)}
    users = names.each(lambda name: code_of.get(name, -1), int)
    # What a user has is never recommended, so a repeat could only leak across a split.
    first = rows[np.unique(users[rows] * len(images) + items[rows], return_index=True)[1]]
    drop("rows repeat a user's earlier purchase", ~np.isin(np.arange(len(kept)), first))
    return Events(users, items, times, (len(ids), len(images))).rows(first), ids, left_out


def user_id(text: str) -> str:
    """IDs are compared as they look: letter case counts, and the Unicode form of an accent does not."""
    return unicodedata.normalize("NFC", text.strip())


def _user_ids(sheet: Sheet, column: str) -> Texts:
    names = sheet.texts(column).mapped(lambda cell: "" if is_missing_name(cell) else user_id(cell))
    sheet.refuse(names.each(ROUNDED.fullmatch), column, "was rounded by a spreadsheet: format the column as text")
    first_spelling: dict[str, str] = {}
    variants = []
    for name in names.distinct:
        if (other := first_spelling.setdefault(folded(name), name)) != name:
            variants.append(f"{name!r} and {other!r}")
    reason = "user IDs differ from another only in spelling, and count as other users"
    if len(variants) == 1:
        reason = "user ID differs from another only in spelling, and counts as another user"
    for found in LeftOut.of(reason, variants):
        log.warning("%s", found)
    return names


def _times(sheet: Sheet, column: str) -> Floats | None:
    times = read_times(sheet, column) if sheet.has(column) else None
    return None if times is None or np.isnan(times).all() else times
