"""Where the marks of a driver's plot lie. The page draws them, so that they follow its colours and its width."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from imgattr_dist.insights.curves import Curve, Point

_MARGIN = 0.06


class Tick(NamedTuple):
    at: float
    words: str


class Mark(NamedTuple):
    """`low` and `high` are the ends of its interval."""

    x: float
    y: float
    low: float
    high: float


class Plot(NamedTuple):
    """In hundredths of its size, from its top left. `compared` are the two points of the driver's sentence."""

    line: list[Mark]
    dots: list[tuple[float, float]]
    compared: list[Mark]
    x_ticks: list[Tick]
    y_ticks: list[Tick]


class Axis(NamedTuple):
    start: float
    end: float

    @classmethod
    def over(cls, values: Sequence[float], least_span: float = 0) -> "Axis":
        low, high = min(values), max(values)
        room = max(_MARGIN * (high - low), (least_span - (high - low)) / 2) or 1
        return cls(low - room, high + room)

    def at(self, value: float) -> float:
        return round(100 * (value - self.start) / (self.end - self.start), 2)

    def ticks(self, *, in_shares: bool = False) -> list[Tick]:
        from matplotlib.ticker import MaxNLocator

        low, high = sorted(self)
        values = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high).round(12) + 0.0
        return [Tick(self.at(value), _tick_words(value, in_shares)) for value in values if low <= value <= high]


def target_axis(curves: Sequence[Curve], least_span: float) -> Axis:
    """One for all of a driver's plots, and wide enough that a slight effect looks slight."""
    levels = [end for curve in curves for point in curve.line for end in (point.low, point.high)]
    low, high = Axis.over(levels + [dot.target for curve in curves for dot in curve.dots], least_span)
    # A rate has no room below 0.
    shift = max(0, -low - _MARGIN * (high - low)) if min(levels) >= 0 else 0
    return Axis(high + shift, low + shift)


def plot_of(curve: Curve, y: Axis, *, in_shares: bool, either_or: tuple[str, str] | None) -> Plot:
    """What an image has or lacks is drawn as two points, which `either_or` names."""
    values = [point.value for point in curve.line] + [dot.value for dot in curve.dots]
    x = Axis(-0.6, 1.6) if either_or else Axis.over(values)

    def mark(point: Point) -> Mark:
        return Mark(x.at(point.value), y.at(point.target), y.at(point.low), y.at(point.high))

    return Plot(
        line=[] if either_or else [mark(point) for point in curve.line],
        dots=[(x.at(dot.value), y.at(dot.target)) for dot in curve.dots],
        compared=[mark(curve.reference), mark(curve.named)],
        x_ticks=[Tick(x.at(value), words) for value, words in enumerate(either_or)] if either_or else x.ticks(),
        y_ticks=y.ticks(in_shares=in_shares),
    )


def _tick_words(value: float, in_shares: bool) -> str:
    if in_shares:
        words = f"{100 * value:.6g}%"
    elif abs(value) >= 1e4:
        power = min(int(math.log10(abs(value)) // 3), 3)
        words = f"{value / 1000**power:,.6g}{' kMB'[power]}"
    else:
        words = f"{value:,.8f}".rstrip("0").rstrip(".")
    return words.replace("-", "\N{MINUS SIGN}")
