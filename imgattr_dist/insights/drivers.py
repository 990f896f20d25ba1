"""The short list: each driver's name, its effect in the target's own units, and a sentence that says it."""

from dataclasses import replace

import numpy as np

from imgattr_dist.arrays import Floats
from imgattr_dist.attributes.naming import is_count, measure_is_of_the_shot
from imgattr_dist.insights.findings import INTERVAL
from imgattr_dist.insights.wording import Contrast, clause_of_measure, sentence
from imgattr_dist.learning.data.attributes import Attribute
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.drivers.effects import FALLS, PEAK, PRESENT, RISES, VALLEY, Effect
from imgattr_dist.learning.drivers.terms import SHOWN, STEP, Term
from imgattr_dist.learning.fitting.choice import ModelChoice
from imgattr_dist.records import Record


class Driver(Record):
    """An attribute that adds something with the other drivers held equal.

    `effect`, `low` and `high` are in the target's units: from the attribute's 10th percentile to its 90th, from
    absent to present, or from the further end to a peak or valley. `best` is the attribute's value at a peak. `lift`
    is the effect as a share of the mean, for rates and amounts. `images` counts those that show it or, for a measure,
    have a value. `alternatives` are the attributes that the data cannot tell from it.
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
    term, output = effect.found.term, effect.found.output
    attribute, levels = attribute_of(term, data), term.levels(scaled, data.shown)
    # The mean target if every image were at the start, and then moved by the effect and by its interval's ends.
    own_part, at_start = effect.fitted.at(levels)[:, output], effect.fitted.at(np.array([effect.start]))[0, output]
    working = final.transform.working(data.observed)[:, output] - own_part + at_start
    margin = float(effect.change.margin(INTERVAL)[0])
    shifts = (0, effect.size, effect.size - margin, effect.size + margin)
    start, end, low, high = (float(np.average(final.transform.own_units(working + s), 0, weights)) for s in shifts)

    shape, clause, than = _words(effect, attribute, data, final)
    images = int(levels.sum() if shape == PRESENT else np.isfinite(data.values[:, term.column]).sum())
    is_amount, outcome = data.target.is_amount(data.observed), data.target.outcomes[output]
    mean = float(np.average(data.observed[:, output], 0, weights))
    counted = images if shape == PRESENT else None
    said = sentence(clause, than, Contrast(end, start), data.target, outcome, is_amount=is_amount, images=counted)
    thing = data.presence.things[term.column] if term.form == SHOWN else None
    others = [attribute_of(other, data) for other in effect.found.alternatives]
    return Driver(
        rank=rank,
        attribute=attribute.name,
        alternatives=[other.name for other in others],
        shape=shape,
        best=final.scaler.restored(term.column, effect.end) if shape == PEAK else None,
        effect=end - start,
        low=low - start,
        high=high - start,
        lift=(end - start) / mean if is_amount else None,
        images=images,
        outcome=outcome,
        sentence=f"With the other drivers held equal, i{said[1:]}" if effect.is_masked else said,
        label=attribute.label,
        alternative_labels=[other.label for other in others],
        is_of_the_shot=thing.is_of_the_shot if thing else measure_is_of_the_shot(attribute.name),
    )


def _words(effect: Effect, attribute: Attribute, data: Dataset, final: ModelChoice) -> tuple[str, str, str]:
    """The shape, the clause for the images that the effect leads to, and the words for those that it starts from."""
    term = effect.found.term
    if term.form == SHOWN:
        clause = data.presence.things[term.column].clause
        return PRESENT, clause.replace("that ", "that clearly ", 1) if term.is_only_the_clearest else clause, ""
    if term.form == STEP:
        # A step from 0 is a thing's presence. Any other parts a usual value from the rest.
        threshold = final.scaler.restored(term.column, float(term.knots[0]))
        if np.nanmax(np.abs(data.values[:, term.column]) * (data.values[:, term.column] <= threshold)) == 0:
            return PRESENT, f"{'that show' if is_count(attribute.name) else 'with any'} {attribute.label}", ""
        effect = replace(effect, shape=RISES if effect.size > 0 else FALLS)
    than = f" than those with the {'least' if effect.start < effect.end else 'most'}"
    return effect.shape, clause_of_measure(attribute, effect.shape), than if effect.shape in (PEAK, VALLEY) else ""
