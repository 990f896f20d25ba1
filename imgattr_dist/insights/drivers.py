"""The short list: each driver's name, its effect in the target's own units, and a sentence that says it."""

import numpy as np

from imgattr_dist.attributes.naming import is_count, is_of_the_file, measure_is_of_the_shot
from imgattr_dist.insights.driver_record import Driver
from imgattr_dist.insights.findings import INTERVAL
from imgattr_dist.insights.wording import Contrast, amount, capitalised, noun_of, sentence
from imgattr_dist.learning.data.attributes import Attribute
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.drivers.effects import Effect, may_be_named
from imgattr_dist.learning.drivers.rows import Rows
from imgattr_dist.learning.drivers.scopes import ALL, BETWEEN, OTHER_CATEGORIES, WITHIN
from imgattr_dist.learning.drivers.shapes import FALLS, PEAK, PRESENT, RISES, VALLEY
from imgattr_dist.learning.drivers.terms import SHOWN, STEP, Term
from imgattr_dist.learning.fitting.choice import ModelChoice


def drivers_of(effects_by_driver: list[list[Effect]], rows: Rows, final: ModelChoice) -> list[Driver]:
    """A record for each effect, in their order. `rows` are all of the dataset's."""
    drivers = []
    for rank, effects in enumerate(effects_by_driver, 1):
        own = [_driver(rank, effect, rows, final) for effect in effects]
        if len(own) == 2 and own[1].scope == BETWEEN:
            own[0] = _saying_both(own[0], own[1], effects[1], rows.data, final)
        drivers += own
    return drivers


def attribute_of(term: Term, data: Dataset) -> Attribute:
    """The attribute behind a term. That of a thing is labelled with its phrase."""
    if term.form != SHOWN:
        return data.attributes[term.column]
    thing = data.presence.things[term.column]
    return thing.attribute.model_copy(update={"label": thing.phrase})


def alternatives_of(effect: Effect, data: Dataset) -> list[Attribute]:
    """The attributes that the data cannot tell from the effect's own, less those that may not be named."""
    return [attribute_of(other, data) for other in effect.found.alternatives if may_be_named(other, data)]


class MeanTarget:
    """Its mean in an effect's scope, in its own units, if every image there were at one level of the attribute."""

    def __init__(self, effect: Effect, rows: Rows, final: ModelChoice) -> None:
        found = effect.found
        own = found.scope.of(rows)
        part = found.scope.applied(effect.fitted.at(found.term.levels(rows.scaled, rows.shown)), rows)
        self._fitted, self._output, self._transform = effect.fitted, found.output, final.transform
        self._rest = (rows.target - part)[own, found.output]
        self._weights = rows.weights[own]
        self._observed = rows.data.observed[:, found.output]
        self.as_it_is = float(np.average(self._observed[own], 0, self._weights))

    def at(self, level: float, shift: float = 0) -> float:
        """`shift` is added on the working scale, as for the ends of an interval."""
        moved = self._transform.own_units(self._rest + self._fitted.at(np.array([level]))[0, self._output] + shift)
        # A line can leave the target's range, and a mean cannot.
        return float(np.clip(np.average(moved, 0, self._weights), self._observed.min(), self._observed.max()))


def _driver(rank: int, effect: Effect, rows: Rows, final: ModelChoice) -> Driver:
    data = rows.data
    term = effect.found.term
    scope = effect.found.scope
    mean = MeanTarget(effect, rows, final)
    attribute = attribute_of(term, data)
    margin = float(effect.change.margin(INTERVAL)[0])
    start, end = mean.at(effect.shape.start), mean.at(effect.shape.end)
    low, high = (mean.at(effect.shape.end, shift) for shift in (-margin, margin))
    shape, clause, than = words_of(effect, data, final)
    contrast = Contrast(clause, than, *map(mean.at, effect.compared_levels))
    counted = term.levels(rows.scaled, rows.shown) > 0 if shape == PRESENT else np.isfinite(data.values[:, term.column])
    images = len(set(data.images[scope.of(rows) & counted]))
    is_amount = data.target.is_amount(data.observed)
    outcome = data.target.outcomes[effect.found.output]
    said = sentence(contrast, data.target, outcome, is_amount=is_amount, images=images if shape == PRESENT else None)
    thing = data.presence.things[term.column] if term.form == SHOWN else None
    others = alternatives_of(effect, data)
    is_within = scope.part == ALL and (effect.is_within or data.question.is_within)
    return Driver(
        rank=rank,
        attribute=attribute.name,
        alternatives=[other.name for other in others],
        shape=shape,
        best=final.scaler.restored(term.column, effect.shape.end) if shape == PEAK else None,
        effect=end - start,
        low=low - start,
        high=high - start,
        lift=(end - start) / mean.as_it_is if is_amount and mean.as_it_is else None,
        images=images,
        category=scope.category,
        scope=WITHIN if is_within else scope.part,
        outcome=outcome,
        sentence=_qualified(said, attribute, effect, data),
        label=attribute.label,
        alternative_labels=[other.label for other in others],
        is_of_the_shot=thing.is_of_the_shot if thing else measure_is_of_the_shot(attribute.name),
        is_clear=effect.is_clear,
    )


def _qualified(said: str, attribute: Attribute, effect: Effect, data: Dataset) -> str:
    """The sentence, after the words for where it holds."""
    scope = effect.found.scope
    question = data.question
    noun = noun_of(question.sets)
    if not effect.is_clear:
        said = f"No clear difference goes with {attribute.label}."
    elif effect.shape.extreme is not None:
        said += " Elsewhere it matters little."
    if effect.is_clear and is_of_the_file(attribute.name):
        said += " This may only mark the camera or the source."
    openings = [f"since {question.latest_start}"] if scope.is_latest else []
    if scope.category is not None:
        openings.append(f"in {category_in_words(scope.category)}")
    if scope.part == BETWEEN:
        openings.append(f"from one {noun} to another")
    elif scope.part == WITHIN or effect.is_within or (question.is_within and data.wins is None):
        openings.append(f"within one {noun}")
    if effect.is_masked:
        openings.append("with the other drivers held equal")
    return capitalised(", ".join([*openings, _after_a_comma(said)]))


def category_in_words(category: str) -> str:
    """Follows the word "in"."""
    if category == OTHER_CATEGORIES:
        return "the other categories"
    return f"category {category}" if category.isdigit() else category


def _saying_both(within: Driver, between: Driver, of_between: Effect, data: Dataset, final: ModelChoice) -> Driver:
    """The sentence on one group's images opens with what the groups do, as that is what a reader would have guessed."""
    opening = between.sentence.removesuffix(".")
    if between.is_clear:
        change = data.target.change("higher" if between.effect > 0 else "lower", between.outcome)
        clause = words_of(of_between, data, final)[1]
        opening = f"From one {noun_of(data.question.sets)} to another, images {clause} have {change}"
    agree = within.is_clear and between.is_clear and within.effect * between.effect > 0
    both = f"{opening}, {'and' if agree else 'but'} {_after_a_comma(within.sentence)}"
    return within.model_copy(update={"sentence": both})


def _after_a_comma(said: str) -> str:
    return said[0].lower() + said[1:]


def words_of(effect: Effect, data: Dataset, final: ModelChoice) -> tuple[str, str, str]:
    """The shape, the clause for the images that the sentence is about, and the words for the others."""
    term = effect.found.term
    shape = effect.shape
    attribute = attribute_of(term, data)
    label = attribute.label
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
    than = f" than those around {value(shape.start)}"
    if shape.name in (PEAK, VALLEY):
        medium = "a medium number of" if is_count(attribute.name) else "medium"
        return shape.name, f"with {medium} {label}, around {value(shape.end)},", than
    if shape.is_local:
        return shape.name, f"with {label} around {value(shape.end)}", than
    return shape.name, f"with more {label}", ""
