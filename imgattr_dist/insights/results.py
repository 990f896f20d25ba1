"""What became of every attribute: its result, or the reason that it has none."""

from dataclasses import dataclass

from imgattr_dist.attributes.naming import follows_its_name
from imgattr_dist.insights.analysis import Analysis
from imgattr_dist.insights.driver_record import Driver
from imgattr_dist.insights.findings import Slope, unusual_images
from imgattr_dist.learning.data.attributes import DISCOVERED, Attribute
from imgattr_dist.learning.data.presence import MIN_SHOWING, TOO_FEW, UNTRUE, Thing
from imgattr_dist.learning.drivers.scopes import BETWEEN

DRIVER, ALTERNATIVE, FINDING = "driver", "alternative to a driver", "finding"
NO_EVIDENCE, SEARCHED = "tested, no evidence", "searched, not a driver"
CONSTANT, UNTESTABLE = "the same in all images", "cannot be told from category, the controls or one group"
NOT_CHECKED, ONLY_FOR_POINTS = "its name could not be checked", "used only with the points"


@dataclass(frozen=True)
class Result:
    """`images` counts those that show a concept, `driver` is the rank of the driver that it is or could be, and
    `figures` are a driver's own, or else those of its test alone, for the outcome with most evidence.
    """

    attribute: Attribute
    result: str
    images: int | None
    driver: int | None
    figures: Driver | Slope | None


def results_of(analysis: Analysis) -> list[Result]:
    """The table's attributes in their order, then a user's phrases, then the things of discovery."""
    data = analysis.data
    things = {thing.attribute.name: thing for thing in data.presence.things.values()}
    ranks = {name: driver.rank for driver in reversed(analysis.drivers) for name in driver.alternatives}
    leads = {driver.attribute: driver for driver in reversed(analysis.drivers)}
    slopes = {slope.attribute.name: slope for slope in sorted(analysis.slopes, key=lambda slope: -slope.q)}
    stated = dict.fromkeys(slopes, NO_EVIDENCE) | {finding.attribute.name: FINDING for finding in analysis.findings}
    stated |= dict.fromkeys(ranks, ALTERNATIVE) | dict.fromkeys(leads, DRIVER)
    discovered = [thing.attribute for thing in things.values() if thing.attribute.family == DISCOVERED]
    between = {driver.rank for driver in analysis.drivers if driver.scope == BETWEEN}
    results = []
    for column, attribute in enumerate([*data.attributes, *discovered]):
        name = attribute.name
        thing = things.get(attribute.name)
        result = stated.get(name) or (_of_thing(thing) if thing else _of_column(analysis, column))
        # Without a signal, one attribute's small q would only mislead.
        slope = slopes.get(name) if analysis.verdict.is_signal else None
        rank = leads[name].rank if name in leads else ranks.get(name)
        # One that differs by category, or within sets and between them, has no figures for all.
        is_split = name in leads and (leads[name].category or leads[name].rank in between)
        figures = None if is_split else leads.get(name, slope)
        results.append(Result(attribute, result, thing.images if thing else None, rank, figures))
    return results


def sentences_of(result: Result, analysis: Analysis) -> list[str]:
    """Whoever asks about an attribute wants to hear of it also when it is no finding."""
    name = result.attribute.name
    said = [driver.sentence for driver in analysis.drivers if driver.attribute == name]
    said = said or [finding.sentence for finding in analysis.findings if finding.attribute.name == name]
    return said or [f"No finding for {result.attribute.label}: {result.result}."]


def _of_thing(thing: Thing) -> str:
    return thing.unnamed or (SEARCHED if thing.attribute.family == DISCOVERED else UNTESTABLE)


def _of_column(analysis: Analysis, column: int) -> str:
    data = analysis.data
    if not data.measures[column]:
        return ONLY_FOR_POINTS if data.interest_block[column] else NOT_CHECKED
    if not follows_its_name(data.attributes[column].name):
        return UNTRUE
    values = data.values[:, column]
    unusual = unusual_images(values)
    if unusual >= MIN_SHOWING and analysis.final.scaler.deviation[column] < float("inf"):
        return UNTESTABLE
    return TOO_FEW if unusual or not values.any() else CONSTANT
