"""One image's score, told by the run's drivers."""

from dataclasses import dataclass
from itertools import compress
from typing import TypedDict

import numpy as np
import pyarrow as pa

from imgattr_dist.arrays import Floats
from imgattr_dist.auditing.faults import BLANK, FAULTS
from imgattr_dist.insights.driver_record import Driver
from imgattr_dist.learning.drivers.scopes import BETWEEN, OTHER_CATEGORIES
from imgattr_dist.learning.drivers.terms import SHOWN, FittedTerm
from imgattr_dist.names import folded
from imgattr_dist.runs.advice import Advice, Adviser
from imgattr_dist.runs.model import Model
from imgattr_dist.runs.screening import Screen
from imgattr_dist.runs.shapley import shapley_values

UNNAMED = "unnamed"


class Contribution(TypedDict):
    """`deviations` says how far the attribute's `value` lies from that of an average image."""

    attribute: str
    label: str
    value: float
    deviations: float
    contribution: float


@dataclass(frozen=True)
class Explanation:
    """`average` is the score of an average image. The `contributions` sum to the rest, largest first: one for each
    driver, and `unnamed` for all that no driver covers. `advice` has the drivers in their own order, or is
    empty for a blank image.

    For classes or shares, the score is the share of `outcome`. `better` is "higher" or "lower", or None where nobody
    has said which class is best. `is_typical` marks a long-tailed target, whose scores lie below its means.
    `has_drivers` is false for a run of format 1, whose contributions are by attribute. `category` is the one that
    the image was scored in, if the run tells it from others.
    """

    score: float
    predicted_class: str
    unfamiliar: bool
    average: float
    contributions: list[Contribution]
    outcome: str
    in_shares: bool
    better: str | None
    is_typical: bool
    has_drivers: bool
    advice: list[Advice]
    category: str | None
    faults: list[str]

    @property
    def is_blank(self) -> bool:
        return BLANK in self.faults


def explanation_of(model: Model, screen: Screen, row: pa.Table, best: str | None = None) -> Explanation:
    """For one row of an attribute table. `best` names the class or share to explain, or is "low" or "high"."""
    values = model.values_of(row)
    transform = model.pipeline.outcome
    (predicted,) = model.predict_values(values, row)
    wanted, way = model.target.aim(best)
    output, better = (int(predicted.argmax()), None) if wanted is None else (wanted, way)
    score = float(predicted[output])
    advice: list[Advice] = []
    known = model.pipeline.categories
    if model.pipeline.drivers is None:
        average, contributions = _by_attribute(model, values, output)
    else:
        inputs = model.inputs_of(values, row)
        intercept = model.pipeline.drivers.intercept
        average = float(transform.own_units(intercept)[output])
        told = _own_drivers(model, inputs.categories[0])
        sign = -1 if better == "lower" else 1
        working = transform.working(predicted)[output]
        adviser = Adviser(model.pipeline.scaler, transform, output, sign, intercept[output], working)
        advice = [
            adviser.advice(driver, fitted, float(fitted.term.levels(inputs.scaled, inputs.shown)[0]), values[0])
            for driver, fitted in told
        ]
        contributions = _by_driver(model, values, advice, [fitted for _, fitted in told], score - average)
    contributions.sort(key=lambda item: -abs(item["contribution"]))
    faults = screen.inspector.inspect(row).faults
    if faults[0, FAULTS.index(BLANK)]:  # No change to its light or colour would make it a photo.
        advice = []
    return Explanation(
        score=score,
        predicted_class=transform.classes[transform.class_of(predicted[None])[0]],
        unfamiliar=bool(model.unfamiliar(values)[0] or screen.unfamiliar(faults)[0]),
        average=average,
        contributions=contributions,
        outcome=model.card.outcomes[output],
        in_shares=model.target.in_shares,
        better=better,
        is_typical=transform.is_logged,
        has_drivers=model.pipeline.drivers is not None,
        advice=advice,
        category=known.spelled(row["category"][0].as_py()) if known and model.pipeline.uses_categories else None,
        faults=list(compress(FAULTS, faults[0])),
    )


def _own_drivers(model: Model, category: str | None) -> list[tuple[Driver, FittedTerm]]:
    """Those that hold for an image of this category. What sets groups apart says nothing of changing one photo."""
    assert model.pipeline.drivers
    listed = {folded(driver.category or "") for driver in model.card.drivers}
    own = folded(category or OTHER_CATEGORIES)
    fitting = ("", own if own in listed else OTHER_CATEGORIES)
    return [
        (driver, fitted)
        for driver, fitted in zip(model.card.drivers, model.pipeline.drivers.terms, strict=True)
        if driver.is_clear and driver.scope != BETWEEN and folded(driver.category or "") in fitting
    ]


def _by_driver(
    model: Model, values: Floats, advice: list[Advice], terms: list[FittedTerm], total: float
) -> list[Contribution]:
    (distances,) = model.pipeline.scaler.transform(values, fenced=False).tolist()
    contributions = []
    for one, fitted in zip(advice, terms, strict=True):
        value = np.nan if one.value is None else one.value
        if fitted.term.form == SHOWN:
            distance = (value - fitted.percentiles.mean()) / fitted.percentiles.std()
        else:
            distance = distances[fitted.term.column]
        contributions.append(_contribution(one.attribute, one.label, value, distance, one.contribution))
    rest = total - sum(one.contribution for one in advice)
    return [*contributions, _contribution(UNNAMED, "what no driver's name covers", 0, 0, rest)]


def _by_attribute(model: Model, values: Floats, output: int) -> tuple[float, list[Contribution]]:
    """A run of format 1 has no drivers, so its score is split among all its attributes."""
    pipeline = model.pipeline
    average, shares = shapley_values(pipeline, pipeline.scaler.transform(values)[0], output)
    (distances,) = pipeline.scaler.transform(values, fenced=False).tolist()
    parts = zip(model.card.attributes, values[0].tolist(), distances, shares.tolist(), strict=True)
    return average, [
        _contribution(attribute.name, attribute.label, value, distance, share)
        for attribute, value, distance, share in parts
        if share
    ]


def _contribution(attribute: str, label: str, value: float, deviations: float, share: float) -> Contribution:
    return Contribution(attribute=attribute, label=label, value=value, deviations=float(deviations), contribution=share)
