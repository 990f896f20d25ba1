"""Numbers and effects in words that need no statistics."""

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from imgattr_dist.names import counted

if TYPE_CHECKING:  # `imgattr --help` loads this module.
    from imgattr_dist.learning.data.targets import Target

# Beyond this ratio of two levels, a percentage says more about the smaller one's error than about the effect.
_MOST_RATIO = 3


class Contrast(NamedTuple):
    """Two sets of images, in words and by the target's level in each.

    `clause` follows the word "Images". `than` names the others, or is empty where that goes without saying.
    """

    clause: str
    than: str
    theirs: float
    others: float


def amount(value: float | None, sign: str = "", digits: int = 3) -> str:
    """This many significant digits, and no exponent for the sizes that targets have."""
    if value is None:
        return ""
    value = float(value)  # numpy rounds a half in another way.
    decimals = min(8, digits - 1 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{round(value, decimals) + 0.0:{sign},.{max(0, decimals)}f}".replace("-", "\N{MINUS SIGN}")


def places(value: float | None, count: int = 2, sign: str = "") -> str:
    """This many decimals, and no minus before a zero."""
    return "" if value is None else f"{round(value, count) + 0.0:{sign}.{count}f}".replace("-", "\N{MINUS SIGN}")


def exact(value: float) -> str:
    """Like `amount`, but a count or a price keeps all its digits."""
    return amount(value, digits=len(f"{abs(value):.0f}") if value == round(value) or abs(value) >= 100 else 3)


def levels(values: Sequence[float], in_shares: bool) -> list[str]:
    """Where the target stands, with as many digits as it takes to tell the lowest from the highest."""
    size = max(map(abs, values))
    gap = max(values) - min(values)
    if in_shares:
        decimals = 1 if size < 0.1 or gap < 0.02 else 0
        return [f"{value:.{decimals}%}" for value in values]
    more = int(math.log10(min(max(size / (3 * gap), 1), 1e5))) if gap else 0
    return [amount(value, digits=3 + more) for value in values]


def difference(value: float, in_shares: bool, digits: int = 2) -> str:
    """A signed change in the target. That of a share is in percentage points."""
    if in_shares:
        return f"{places(100 * value, 1, '+')} points"
    return amount(value, "+", digits)


def interval(low: float, high: float, in_shares: bool) -> str:
    """With as many digits as it takes to tell its ends apart."""
    size_in_widths = max(abs(low), abs(high)) / (high - low or math.inf)
    digits = 2 + int(math.log10(1 + min(size_in_widths, 100)))
    return f"{difference(low, in_shares, digits).removesuffix(' points')} to {difference(high, in_shares, digits)}"


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters as they are."""
    return text[:1].upper() + text[1:]


def noun_of(column: str | None) -> str:
    """What one value of a column of sets is called: `seller_id` holds sellers."""
    return re.sub(r"([ _][Ii]|(?<=[a-z])I)[Dd]$", "", column or "group").replace("_", " ")


def sentence(contrast: Contrast, target: "Target", outcome: str, *, is_amount: bool, images: int | None) -> str:
    """A driver's sentence. The size is a percentage if the target `is_amount`; `images` counts those spoken of."""
    clause, than, theirs, others = contrast
    size = amount(abs(theirs - others), digits=2)
    if is_amount and 0 < theirs < _MOST_RATIO * others:
        size = f"{abs(theirs / others - 1):.0%}"
    remark = " against ".join(levels([theirs, others], target.in_shares))
    if images is not None:
        remark += f"; {counted(images, 'image')}"
    comparison = target.comparison("higher" if theirs > others else "lower", size, outcome)
    return f"Images {clause} {comparison}{than} ({remark})."
