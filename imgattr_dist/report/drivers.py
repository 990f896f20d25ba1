"""What the report shows of each driver: its sentences, a plot for each, and pictures."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from imgattr_dist.insights.analysis import Analysis
from imgattr_dist.insights.driver_record import Driver
from imgattr_dist.insights.drivers import attribute_of
from imgattr_dist.learning.drivers.shapes import PRESENT
from imgattr_dist.learning.drivers.terms import SHOWN
from imgattr_dist.report.cards import Cards
from imgattr_dist.report.evidence import Evidence, Witnesses
from imgattr_dist.report.plots import Axis, Plot, plot_of, target_axis

# In deviations of the target.
_LEAST_SPAN = 0.5
_JUDGED = "An image model judged which pictures show it."
# Beyond this many records, pictures would have to be too small to judge.
_MOST_PICTURED = 20


class Gap(NamedTuple):
    """The difference that a sentence tells of, and its 95% interval."""

    size: float
    low: float
    high: float


class Told(NamedTuple):
    """One record of a driver. Of many categories, only some have a `plot`."""

    driver: Driver
    gap: Gap | None
    plot: Plot | None


class ShownDriver(NamedTuple):
    """All the `records` of one rank. `lead` is the first of them."""

    lead: Driver
    description: str
    records: list[Told]
    evidence: list[Evidence]


def shown_drivers(analysis: Analysis, cards: Cards) -> list[ShownDriver]:
    """In the order of their ranks."""
    shown: list[ShownDriver] = []
    for _, places in groupby(range(len(analysis.drivers)), lambda place: analysis.drivers[place].rank):
        has_room = sum(len(one.evidence) for one in shown) < _MOST_PICTURED
        shown.append(_shown(analysis, list(places), cards, is_pictured=has_room))
    return shown


def _shown(analysis: Analysis, places: list[int], cards: Cards, *, is_pictured: bool) -> ShownDriver:
    data = analysis.data
    found = analysis.effects[places[0]].found
    labels = data.observed[:, found.output]
    # A long tail would flatten every plot.
    spread = labels.std() if data.has_answers else labels.clip(*np.percentile(labels, [5, 95])).std()
    axis = target_axis([curve for place in places if (curve := analysis.curves[place])], _LEAST_SPAN * spread)
    is_judged = found.term.form == SHOWN
    description = _JUDGED if is_judged else attribute_of(found.term, data).description
    pictured = _most_telling(analysis, places) if is_pictured else []
    return ShownDriver(
        lead=analysis.drivers[places[0]],
        description=description,
        records=[_told(analysis, place, axis) for place in places],
        evidence=[Witnesses(analysis, place, cards).evidence() for place in pictured],
    )


def _told(analysis: Analysis, place: int, axis: Axis) -> Told:
    driver = analysis.drivers[place]
    effect = analysis.effects[place]
    curve = analysis.curves[place]
    gap: Gap | None = Gap(driver.effect, driver.low, driver.high)
    if effect.shape.extreme is not None:
        # Its sentence is of the very end, which the driver's own figures stop short of.
        gap = Gap(*(level - curve.reference.target for level in curve.named[1:])) if curve else None
    if curve is None:
        return Told(driver, gap, None)
    words = ("without", "with") if driver.shape == PRESENT else ("not above", "above")
    either_or = words if effect.found.term.is_either_or else None
    return Told(driver, gap, plot_of(curve, axis, in_shares=analysis.data.target.in_shares, either_or=either_or))


def _most_telling(analysis: Analysis, places: list[int]) -> list[int]:
    """Of the clear records, the strongest that rises and the strongest that falls."""
    strongest = {}
    for place in sorted(places, key=lambda place: analysis.effects[place].variance):
        if (curve := analysis.curves[place]) and analysis.drivers[place].is_clear:
            strongest[curve.named_do_better] = place
    return sorted(strongest.values())
