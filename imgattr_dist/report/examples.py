"""The images that illustrate a driver or a finding."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from imgattr_dist.arrays import Floats, Integers
from imgattr_dist.insights.analysis import Analysis
from imgattr_dist.insights.drivers import Driver, attribute_of
from imgattr_dist.insights.wording import amount
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.drivers.effects import Effect
from imgattr_dist.learning.drivers.shapes import PEAK, PRESENT, VALLEY
from imgattr_dist.learning.drivers.terms import SHOWN

_DRIVER_EXAMPLES = 8


class Strip(NamedTuple):
    caption: str
    images: list[str]


class PicturedDriver(NamedTuple):
    """One driver's `records`. `named` are the images that they are about, and `others` those compared with them."""

    records: list[Driver]
    description: str
    named: Strip
    others: Strip


def pictured_drivers(analysis: Analysis) -> list[PicturedDriver]:
    pairs = zip(analysis.drivers, analysis.effects, strict=True)
    by_rank = [list(own) for _, own in groupby(pairs, lambda pair: pair[0].rank)]
    return [
        _pictured(analysis, *max(own, key=lambda pair: pair[1].variance), [driver for driver, _ in own])
        for own in by_rank
    ]


def _pictured(analysis: Analysis, driver: Driver, effect: Effect, records: list[Driver]) -> PicturedDriver:
    data, term = analysis.data, effect.found.term
    attribute = attribute_of(term, data)
    # The largest box of a kind is easier to see than the greatest number of them.
    area = [one for one in data.attributes if one.name == attribute.name.replace("_count", "_area")]
    amounts = data.amounts(area[0] if area and driver.shape == PRESENT else attribute)
    if term.form == SHOWN:
        amounts = amounts * (amounts > term.knots[0])

    def around(level: float) -> Strip:
        value = analysis.final.scaler.restored(term.column, level)
        return Strip(f"Around {amount(value)}", lowest(data, np.abs(amounts - value), _DRIVER_EXAMPLES))

    most, least = (lowest(data, side * amounts, _DRIVER_EXAMPLES) for side in (-1, 1))
    if driver.shape == PRESENT:
        strips = Strip("Shown, clearest first", most), Strip("Not shown", least)
    elif driver.shape in (PEAK, VALLEY):
        strips = around(effect.shape.end), around(effect.shape.start)
    elif (extreme := effect.shape.extreme) is not None:
        strips = (
            Strip("Least", least) if extreme <= effect.shape.start else Strip("Most", most),
            around(effect.fitted.percentiles[50]),
        )
    else:
        strips = Strip("Most", most), Strip("Least", least)
    description = "As an image-text model judges it." if term.form == SHOWN else attribute.description
    return PicturedDriver(records, description, *strips)


def lowest(data: Dataset, values: Floats, count: int) -> list[str]:
    return list(data.images[lowest_of_distinct_groups(data, values, count)]) if count else []


def lowest_of_distinct_groups(data: Dataset, values: Floats, count: int) -> Integers:
    # Ties fall in a fixed random order, or "no faces" would always show the first folder.
    shuffled = np.random.default_rng(0).permutation(len(values))
    order = shuffled[np.argsort(values[shuffled], kind="stable")]
    order = order[values[order] < np.nanmax(values)]
    return order[np.sort(np.unique(data.groups[order], return_index=True)[1])[:count]]
