"""The short list: each driver's name, its effect in the target's own units, and a sentence that says it."""

import numpy as np

from imgattr_dist.arrays import Floats
from imgattr_dist.attributes.naming import follows_its_name, is_count, measure_is_of_the_shot
from imgattr_dist.insights.findings import INTERVAL
from imgattr_dist.insights.wording import Contrast, amount, sentence
from imgattr_dist.learning.data.attributes import Attribute
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.drivers.effects import Effect
from imgattr_dist.learning.drivers.shapes import FALLS, PEAK, PRESENT, RISES, VALLEY
from imgattr_dist.learning.drivers.terms import SHOWN, STEP, Term
from imgattr_dist.learning.fitting.choice import ModelChoice
from imgattr_dist.records import Record


class Driver(Record):
    """An attribute that adds something with the other drivers held equal.

    `effect`, `low` and `high` are in the target's units: from the attribute's 10th percentile to its 90th, from
    absent to present, or from the further end to a peak or valley. `best` is the attribute's value at a peak. `lift`
    is the effect as a share of the mean, for rates and amounts. `images` counts those that show it or, for a measure,
    have a value. `alternatives` are the attributes that the data cannot tell from it. `scope` is "within" if it holds
    only among the images of a group.
    """

    rank: int
    attribute: str
    alternatives: list[str]
    shape: str
    best: float | None
    effect: float
    low: float
    high: float
    lift: float | None
    images: int
    scope: str
    outcome: str
    sentence: str
    label: str
    alternative_labels: list[str]
    # Whether a photographer can change it and keep the subject.
    is_of_the_shot: bool


def drivers_of(data: Dataset, final: ModelChoice, weights: Floats) -> list[Driver]:
    """In the order of the model's terms: the one that accounts for most variation first."""
    scaled = final.scaler.transform(data.values)
    return [_driver(rank, effect, data, final, scaled, weights) for rank, effect in enumerate(final.effects, 1)]


def attribute_of(term: Term, data: Dataset) -> Attribute:
    if term.form != SHOWN:
        return data.attributes[term.column]
    thing = data.presence.things[term.column]
    return thing.attribute.model_copy(update={"label": thing.phrase})


def _driver(rank: int, effect: Effect, data: Dataset, final: ModelChoice, scaled: Floats, weights: Floats) -> Driver:
    term, output, fitted = effect.found.term, effect.found.output, effect.fitted
    attribute, levels, observed = attribute_of(term, data), term.levels(scaled, data.shown), data.observed[:, output]
    rest = final.transform.working(data.observed)[:, output] - fitted.at(levels)[:, output]

    def mean_target(level: float, shift: float = 0) -> float:
        """If every image were at this level. A line can leave the target's range, and a mean cannot."""
        moved = final.transform.own_units(rest + fitted.at(np.array([level]))[0, output] + shift)
        return float(np.clip(np.average(moved, 0, weights), observed.min(), observed.max()))

    margin = float(effect.change.margin(INTERVAL)[0])
    start, end = mean_target(effect.shape.start), mean_target(effect.shape.end)
    low, high = (mean_target(effect.shape.end, shift) for shift in (-margin, margin))
    shape, clause, than = _words(effect, attribute, data, final)
    contrast = Contrast(clause, than, end, start)
    if effect.shape.extreme is not None:
        contrast = Contrast(clause, than, mean_target(effect.shape.extreme), mean_target(fitted.percentiles[50]))
    images = int(levels.sum() if shape == PRESENT else np.isfinite(data.values[:, term.column]).sum())
    is_amount, outcome = data.target.is_amount(data.observed), data.target.outcomes[output]
    said = sentence(contrast, data.target, outcome, is_amount=is_amount, images=images if shape == PRESENT else None)
    thing = data.presence.things[term.column] if term.form == SHOWN else None
    others = [attribute_of(other, data) for other in effect.found.alternatives]
    others = [other for other in others if follows_its_name(other.name)]
    return Driver(
        rank=rank,
        attribute=attribute.name,
        alternatives=[other.name for other in others],
        shape=shape,
        best=final.scaler.restored(term.column, effect.shape.end) if shape == PEAK else None,
        effect=end - start,
        low=low - start,
        high=high - start,
        lift=(end - start) / float(np.average(observed, 0, weights)) if is_amount else None,
        images=images,
        scope="within" if effect.is_within else "all",
        outcome=outcome,
        sentence=_qualified(said, effect),
        label=attribute.label,
        alternative_labels=[other.label for other in others],
        is_of_the_shot=thing.is_of_the_shot if thing else measure_is_of_the_shot(attribute.name),
    )


def _qualified(said: str, effect: Effect) -> str:
    if effect.shape.extreme is not None:
        said += " Elsewhere it matters little."
    if effect.is_masked:
        return f"With the other drivers held equal, i{said[1:]}"
    return f"Within a group, i{said[1:]}" if effect.is_within else said


def _words(effect: Effect, attribute: Attribute, data: Dataset, final: ModelChoice) -> tuple[str, str, str]:
    """The shape, the clause for the images that the sentence is about, and the words for the others."""
    term, shape, label = effect.found.term, effect.shape, attribute.label
    if term.form == SHOWN:
        clause = data.presence.things[term.column].clause
        return PRESENT, clause.replace("that ", "that clearly ", 1) if term.is_only_the_clearest else clause, ""

    def value(level: float) -> str:
        return amount(final.scaler.restored(term.column, level)).removesuffix(".00")

    if term.form == STEP:
        # A step from 0 is a thing's presence. Any other parts a usual value from the rest.
        values = data.values[:, term.column]
        if not values[values <= final.scaler.restored(term.column, float(term.knots[0]))].any():
            return PRESENT, f"{'that show' if is_count(attribute.name) else 'with any'} {label}", ""
        return RISES if effect.size > 0 else FALLS, f"with {label} above {value(term.knots[0])}", ""
    if shape.extreme is not None:
        least = "fewest" if is_count(attribute.name) else "least"
        return shape.name, f"with the very {least if shape.extreme <= shape.start else 'most'} {label}", " than usual"
    if shape.name in (PEAK, VALLEY):
        medium = "a medium number of" if is_count(attribute.name) else "medium"
        return (
            shape.name,
            f"with {medium} {label}, around {value(shape.end)},",
            f" than those around {value(shape.start)}",
        )
    return shape.name, f"with more {label}", ""
