"""Numbers and effects in words that need no statistics."""

import math
from typing import NamedTuple

from imgattr_dist.attributes.naming import is_count
from imgattr_dist.learning.data.attributes import Attribute
from imgattr_dist.learning.data.targets import Target
from imgattr_dist.learning.drivers.effects import PEAK, VALLEY


class Contrast(NamedTuple):
    """The target's level for the images that a sentence is about, and for those that they are compared with."""

    theirs: float
    others: float


def amount(value: float | None, sign: str = "", digits: int = 3) -> str:
    """This many significant digits, and no exponent for the sizes that targets have."""
    if value is None:
        return ""
    decimals = min(8, digits - 1 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{round(value, decimals):{sign},.{max(0, decimals)}f}".replace("-", "\N{MINUS SIGN}")


def difference(value: float, in_shares: bool, digits: int = 2) -> str:
    """A signed change in the target. That of a share is in percentage points."""
    return f"{100 * value:+.1f} points".replace("-", "\N{MINUS SIGN}") if in_shares else amount(value, "+", digits)


def interval(low: float, high: float, in_shares: bool) -> str:
    """With as many digits as it takes to tell its ends apart."""
    digits = 2 + int(math.log10(1 + min(max(abs(low), abs(high)) / (high - low or math.inf), 100)))
    return f"{difference(low, in_shares, digits)} to {difference(high, in_shares, digits)}"


def clause_of_measure(attribute: Attribute, shape: str) -> str:
    """Follows the word "Images"."""
    if shape not in (PEAK, VALLEY):
        return f"with more {attribute.label}"
    return f"with {'a medium number of' if is_count(attribute.name) else 'medium'} {attribute.label}"


def sentence(
    clause: str, than: str, contrast: Contrast, target: Target, outcome: str, *, is_amount: bool, images: int | None
) -> str:
    """`than` names the other images, or is empty where that goes without saying. `images` counts those spoken of."""
    theirs, others = contrast
    size, remarks = amount(abs(theirs - others), digits=2), []
    if target.in_shares:
        # A straight line can leave the range of a share.
        fits = 0 <= min(contrast) <= max(contrast) <= 1
        remarks.append(f"{theirs:.0%} against {others:.0%}" if fits else difference(theirs - others, in_shares=True))
    elif min(contrast) > 0 or not is_amount:
        size = f"{abs(theirs / others - 1):.0%}" if is_amount else size
        remarks.append(f"{amount(theirs)} against {amount(others)}")
    if images is not None:
        remarks.append(f"{images:,} images")
    comparison = target.comparison("higher" if theirs > others else "lower", size, outcome)
    return f"Images {clause} {comparison}{than}" + (f" ({'; '.join(remarks)})." if remarks else ".")
