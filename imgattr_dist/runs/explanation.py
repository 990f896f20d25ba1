"""One image's score, told by the run's drivers."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import pyarrow as pa

from imgattr_dist.arrays import Floats
from imgattr_dist.errors import InputError
from imgattr_dist.learning.data.targets import Target
from imgattr_dist.learning.drivers.terms import SHOWN
from imgattr_dist.names import folded
from imgattr_dist.runs.advice import Advice, Adviser
from imgattr_dist.runs.model import Model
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
    driver, and `unnamed` for all that no driver covers. `advice` has the drivers in their own order.

    For classes or shares, the score is the share of `outcome`. `better` is "higher" or "lower", or None where nobody
    has said which class is best. `is_typical` marks a long-tailed target, whose scores lie below its means.
    `has_drivers` is false for a run of format 1, whose contributions are by attribute.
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


def explanation_of(model: Model, row: pa.Table, best: str | None = None) -> Explanation:
    """For one row of an attribute table. `best` names the class or share to explain, or is "low" or "high"."""
    values, transform = model.values_of(row), model.pipeline.outcome
    (predicted,) = model.predict_values(values, row)
    output, better = _aim(model.target, best, predicted)
    score = float(predicted[output])
    advice: list[Advice] = []
    if model.pipeline.side is None:
        average, contributions = _by_attribute(model, values, output)
    else:
        average, advice = _advice(model, row, values, predicted, output, -1 if better == "lower" else 1)
        contributions = _by_driver(model, values, advice, score - average)
    contributions.sort(key=lambda item: -abs(item["contribution"]))
    return Explanation(
        score=score,
        predicted_class=transform.classes[transform.class_of(predicted[None])[0]],
        unfamiliar=bool(model.unfamiliar(values)[0]),
        average=average,
        contributions=contributions,
        outcome=model.card.outcomes[output],
        in_shares=model.target.in_shares,
        better=better,
        is_typical=bool(transform.scale and transform.scale.offset is not None),
        has_drivers=model.pipeline.side is not None,
        advice=advice,
    )


def _aim(target: Target, best: str | None, predicted: Floats) -> tuple[int, str | None]:
    """The output to explain, and which way is better."""
    if not target.in_shares:
        if best not in (None, "low", "high"):
            raise InputError(f"{target.name} is a number, so --best is low or high")
        return 0, "lower" if best == "low" else "higher"
    wanted = target.best_outcome(best)
    # "Yes" is as often the answer to "returned" as to "sold".
    if wanted is None or (best is None and folded(target.outcomes[wanted]) in ("yes", "true")):
        return int(predicted.argmax()), None
    return wanted, "higher"


def _advice(
    model: Model, row: pa.Table, values: Floats, predicted: Floats, output: int, sign: int
) -> tuple[float, list[Advice]]:
    """With the score of an average image."""
    pipeline, transform = model.pipeline, model.pipeline.outcome
    assert pipeline.side
    drivers, scaled = pipeline.side.drivers, pipeline.scaler.transform(values)
    shown = pipeline.shown(model.embeddings_of(row))
    average, working = drivers.intercept[output], transform.working(predicted)[output]
    adviser = Adviser(pipeline.scaler, transform, output, sign, average, working)
    advice = [
        adviser.advice(driver, fitted, float(fitted.term.levels(scaled, shown)[0]), values[0])
        for driver, fitted in zip(model.card.drivers, drivers.terms, strict=True)
    ]
    return float(transform.own_units(drivers.intercept)[output]), advice


def _by_driver(model: Model, values: Floats, advice: list[Advice], total: float) -> list[Contribution]:
    assert model.pipeline.side
    (distances,), contributions = model.pipeline.scaler.transform(values, fenced=False).tolist(), []
    for one, fitted in zip(advice, model.pipeline.side.drivers.terms, strict=True):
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
    return average, [_contribution(a.name, a.label, *figures) for a, *figures in parts if figures[-1]]


def _contribution(attribute: str, label: str, value: float, deviations: float, share: float) -> Contribution:
    return Contribution(attribute=attribute, label=label, value=value, deviations=float(deviations), contribution=share)
