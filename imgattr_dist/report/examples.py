"""The images that illustrate a driver or a finding."""

from typing import NamedTuple

import numpy as np

from imgattr_dist.arrays import Floats, Integers
from imgattr_dist.insights.analysis import Analysis
from imgattr_dist.insights.drivers import Driver, attribute_of
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.drivers.effects import PEAK, PRESENT, VALLEY, Effect
from imgattr_dist.learning.drivers.terms import SHOWN

_DRIVER_EXAMPLES = 8


class Strip(NamedTuple):
    caption: str
    images: list[str]


class PicturedDriver(NamedTuple):
    """`named` are the images that its sentence is about, and `others` those that it compares them with."""

    driver: Driver
    description: str
    named: Strip
    others: Strip


def pictured_drivers(analysis: Analysis) -> list[PicturedDriver]:
    pairs = zip(analysis.drivers, analysis.final.effects, strict=True)
    return [_pictured(analysis, driver, effect) for driver, effect in pairs]


def _pictured(analysis: Analysis, driver: Driver, effect: Effect) -> PicturedDriver:
    data, term = analysis.data, effect.found.term
    attribute = attribute_of(term, data)
    amounts = data.amounts(attribute)
    if term.form == SHOWN:
        amounts = amounts * (amounts > term.knots[0])
    most, least = (lowest(data, side * amounts, _DRIVER_EXAMPLES) for side in (-1, 1))
    if driver.shape == PRESENT:
        strips = Strip("Shown, clearest first", most), Strip("Not shown", least)
    elif driver.shape in (PEAK, VALLEY):
        distances = np.abs(amounts - analysis.final.scaler.restored(term.column, effect.end))
        far_end = Strip("Least", least) if effect.start < effect.end else Strip("Most", most)
        strips = Strip("Medium", lowest(data, distances, _DRIVER_EXAMPLES)), far_end
    else:
        strips = Strip("Most", most), Strip("Least", least)
    description = "As an image-text model judges it." if term.form == SHOWN else attribute.description
    return PicturedDriver(driver, description, *strips)


def lowest(data: Dataset, values: Floats, count: int) -> list[str]:
    return list(data.images[lowest_of_distinct_groups(data, values, count)]) if count else []


def lowest_of_distinct_groups(data: Dataset, values: Floats, count: int) -> Integers:
    # Ties fall in a fixed random order, or "no faces" would always show the first folder.
    shuffled = np.random.default_rng(0).permutation(len(values))
    order = shuffled[np.argsort(values[shuffled], kind="stable")]
    order = order[values[order] < np.nanmax(values)]
    return order[np.sort(np.unique(data.groups[order], return_index=True)[1])[:count]]
