"""The signs by which the audit knows each fault, and the thresholds that a user can change."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

from imgattr_dist.names import choices
from imgattr_dist.options.types import Check, Flag


class Sign(NamedTuple):
    """A reading shows the `fault` once it passes the `threshold` on its way to the `worst`. `words` format it."""

    fault: str
    threshold: float
    worst: float
    words: str


SIGNS = {
    "blurred": Sign("blurred", 0.43, 1, "blur {:.2f} (sharp: 0.3)"),
    "dark": Sign("dark", 0.45, 0, "nothing brighter than {:.0%}"),
    "overexposed": Sign("overexposed", 0.25, 1, "{:.0%} burnt out"),
    "washed_out": Sign("overexposed", 0.42, 1, "washed out: nothing darker than {:.0%}"),
    "small": Sign("small", 220, 0, "{:.0f} pixels on the long side"),
    "enlarged": Sign("small", 2.5, 26, "enlarged {:.1f} times"),
    "compressed": Sign("compressed", 22, 0, "JPEG quality {:.0f}"),
    "blocky": Sign("compressed", 2, 12, "visible JPEG blocks"),
    "watermarked": Sign("watermarked", 0.05, 1, "likeness to a watermark {:.3f}"),
    "blank": Sign("blank", 0.06, 0, "almost one colour"),
    "cut_off": Sign("blank", 0.1, 1, "{:.0%} is grey, as when an upload breaks off"),
    "placeholder": Sign("blank", 0.035, 1, "looks like a placeholder"),
    "repeated": Sign("blank", 9, math.inf, "a plain drawing in many places"),
}


def _by_name(value: Any) -> Any:
    """`["dark=0.3"]`, as the command line gives thresholds, to `{"dark": 0.3}`."""
    if not isinstance(value, list):
        return {} if value is None else value
    thresholds = {}
    for text in map(str, value):
        name, _, number = text.partition("=")
        try:
            thresholds[name] = float(number)
        except ValueError:
            raise ValueError(f"takes NAME=VALUE with a number, such as dark=0.3, not {text!r}") from None
    return thresholds


def _known(given: Mapping[str, float]) -> dict[str, float]:
    thresholds = {name.replace("-", "_"): value for name, value in given.items()}
    for name, value in thresholds.items():
        if name not in SIGNS:
            raise ValueError(f"has no {name!r}; {choices(name, SIGNS)}")
        is_share = SIGNS[name].threshold < 1
        if not 0 <= value <= (1 if is_share else 2**31):
            raise ValueError(f"{name} must be {'from 0 to 1' if is_share else 'a number, at least 0'}")
    return thresholds


Thresholds = Annotated[
    Mapping[str, float], Check(_by_name, "Before"), Check(_known), Flag("NAME=VALUE", "--threshold", repeated=True)
]
