"""Who bought which image, and when."""

import logging
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from imgattr_dist.errors import InputError
from imgattr_dist.learning.arrays import Floats, Integers, Mask
from imgattr_dist.names import folded
from imgattr_dist.sheets.keys import LeftOut, join_keys
from imgattr_dist.sheets.missing import is_missing_name
from imgattr_dist.sheets.reader import Sheet, read_sheet
from imgattr_dist.sheets.times import ROUNDED, read_times
from imgattr_dist.storage.objects import Location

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
        return sparse.csr_array((np.ones(len(self), np.float32), (self.users, self.items)), self.shape)

    def buyers(self) -> Mask:
        return np.bincount(self.users, minlength=self.shape[0]) > 0

    def sales(self) -> Integers:
        return np.bincount(self.items, minlength=self.shape[1])


@dataclass(frozen=True)
class EventColumns:
    user: str = "user"
    key: str = "image"
    time: str | None = None


def read_events(
    location: Location, columns: EventColumns, images: Sequence[str], source: str = ""
) -> tuple[Events, list[str], list[LeftOut]]:
    """The purchases of `images`, the users' IDs in order, and what was not used."""
    sheet = read_sheet(location, [columns.user, columns.key, *([columns.time] if columns.time else [])])
    times = _times(sheet, columns.time or TIME)
    names, joined = _user_ids(sheet, columns.user), join_keys(sheet, columns.key, images, source)
    items = np.array([found[0] if found else -1 for found in joined.images])
    kept, left_out = items >= 0, list(joined.left_out)

    def drop(reason: str, dropped: Mask) -> None:
        left_out.extend(LeftOut.of(reason, [f"row {sheet.lines[row]}" for row in np.flatnonzero(kept & dropped)]))
        kept[dropped] = False

    drop("rows name no user", names == "")
    if times is not None:
        drop("rows have no time", np.isnan(times))
    if not kept.any():
        raise InputError(f"no row of {sheet.name} can be used: {'. '.join(map(str, left_out))}")

    rows = np.flatnonzero(kept)
    rows = rows if times is None else rows[np.argsort(times[rows], kind="stable")]
    ids = sorted(set(names[rows]))
    code_of = {name: code for code, name in enumerate(ids)}
    users = np.array([code_of.get(name, -1) for name in names])
    # What a user has is never recommended, so a repeat could only leak across a split.
    first = rows[np.unique(users[rows] * len(images) + items[rows], return_index=True)[1]]
    drop("rows repeat a user's earlier purchase", ~np.isin(np.arange(len(kept)), first))
    return Events(users, items, times, (len(ids), len(images))).rows(first), ids, left_out


def user_id(text: str) -> str:
    """IDs are compared as they look: letter case counts, and the Unicode form of an accent does not."""
    return unicodedata.normalize("NFC", text.strip())


def _user_ids(sheet: Sheet, column: str) -> np.ndarray:
    names = ["" if is_missing_name(cell) else user_id(cell) for cell in sheet.column(column)]
    first_spelling: dict[str, str] = {}
    variants = []
    for name in dict.fromkeys(names):
        if ROUNDED.fullmatch(name):
            problem = f"the user {name} was rounded by a spreadsheet: format the column as text"
            raise sheet.error(names.index(name), problem)
        if (other := first_spelling.setdefault(folded(name), name)) != name:
            variants.append(f"{name!r} and {other!r}")
    for found in LeftOut.of("user IDs differ from another only in spelling, and count as other users", variants):
        log.warning("%s", found)
    return np.array(names, object)


def _times(sheet: Sheet, column: str) -> Floats | None:
    times = read_times(sheet, column) if sheet.has(column) else None
    return None if times is None or np.isnan(times).all() else times
