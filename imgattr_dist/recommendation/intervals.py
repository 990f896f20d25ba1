"""Cutting time into the intervals that each get their own taste."""

from dataclasses import dataclass

import numpy as np

from imgattr_dist.arrays import Floats, Integers
from imgattr_dist.learning.portable import Portable

DAY = 86_400
_DAYS = {"week": 7, "month": 30, "year": 365}
# The month of the year: the one kind that knows something particular about a future date.
SEASON = "season"


@dataclass(frozen=True)
class Intervals(Portable, tag="intervals"):
    """Spans are counted back from `end`, the last purchase, so that the latest one is whole."""

    kind: str
    end: float
    trained: Integers

    def __post_init__(self) -> None:
        if not len(self.trained):  # Only a damaged run has none.
            raise ValueError("it has no trained interval")

    @classmethod
    def of(cls, kind: str, times: Floats) -> "Intervals":
        return cls(kind, float(times.max()), np.unique(_numbers(kind, times.max(), times)))

    def rows(self, times: Floats) -> Integers:
        """Each time's place in `trained`. An interval without purchases takes the one before it."""
        rows = np.searchsorted(self.trained, _numbers(self.kind, self.end, times), side="right") - 1
        return rows % len(self.trained) if self.kind == SEASON else rows.clip(0)


def kinds_for(times: Floats) -> list[str]:
    """The kinds of interval that these times are long enough to tell apart, the safest first."""
    days = np.ptp(times) / DAY
    lengths = {SEASON: _DAYS["month"]} | _DAYS
    return [kind for kind, length in lengths.items() if kind == "week" or days > 2 * length]


def _numbers(kind: str, end: float, times: Floats) -> Integers:
    if kind == SEASON:
        return times.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64) % 12
    return np.ceil((times - end) / (_DAYS[kind] * DAY)).astype(np.int64)
