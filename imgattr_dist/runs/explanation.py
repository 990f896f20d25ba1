"""Splitting one image's score among its attributes."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import pyarrow as pa

from imgattr_dist.arrays import Floats
from imgattr_dist.runs.model import Model, Pipeline

_ORDERINGS = 8


class Contribution(TypedDict):
    """`deviations` says how far the attribute's `value` lies from that of an average image."""

    attribute: str
    label: str
    value: float
    deviations: float
    contribution: float


@dataclass(frozen=True)
class Explanation:
    """`average` is the score of an image that is average in every attribute; the `contributions` sum to the rest.

    For classes or shares, the score is the share of `predicted_class`.
    """

    score: float
    predicted_class: str
    unfamiliar: bool
    average: float
    contributions: list[Contribution]


def explanation_of(model: Model, row: pa.Table) -> Explanation:
    """For one row of an attribute table, with the largest contribution first."""
    values, pipeline = model.values_of(row), model.pipeline
    predicted, (deviations,) = model.predict_values(values), pipeline.scaler.transform(values, fenced=False).tolist()
    output = int(predicted.argmax())
    average, shares = _shapley_values(pipeline, pipeline.scaler.transform(values)[0], output)
    parts = zip(model.card.attributes, values[0].tolist(), deviations, shares.tolist(), strict=True)
    contributions = [
        Contribution(attribute=a.name, label=a.label, value=value, deviations=distance, contribution=share)
        for a, value, distance, share in parts
        if share
    ]
    contributions.sort(key=lambda item: -abs(item["contribution"]))
    name = pipeline.outcome.classes[pipeline.outcome.class_of(predicted)[0]]
    return Explanation(float(predicted[0, output]), name, bool(model.unfamiliar(values)[0]), average, contributions)


def _shapley_values(pipeline: Pipeline, scaled: Floats, output: int) -> tuple[float, Floats]:
    """The prediction for an average image, and each attribute's part of the way from there to this image's.

    They are averaged over a few orders and their reverses: exact for a linear model, and always summing to the
    difference.
    """
    used = np.flatnonzero(pipeline.predictor.used(len(scaled)))
    random, shares = np.random.default_rng(0), np.zeros(len(scaled))
    orders = [random.permutation(used) for _ in range(_ORDERINGS)]
    for order in [*orders, *(order[::-1] for order in orders)]:
        steps = np.zeros((len(used) + 1, len(scaled)), np.float32)
        steps[:, order] = np.tri(len(used) + 1, len(used), -1) * scaled[order]
        path = pipeline.from_scaled(steps)[:, output]
        shares[order] += np.diff(path) / (2 * _ORDERINGS)
    return float(path[0]), shares
