"""A trained model: what `score` and `explain` need, and the `model/` folder of a run."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter

from imgattr_dist.errors import InputError
from imgattr_dist.learning.arrays import Floats, Mask
from imgattr_dist.learning.data.dataset import Attribute, Dataset, is_measured, matrix_of
from imgattr_dist.learning.data.phrases import CUSTOM, EMBEDDING, Phrases
from imgattr_dist.learning.data.points import POINTS, Clicks
from imgattr_dist.learning.data.target_scale import Outcome
from imgattr_dist.learning.fitting.candidates import Fit
from imgattr_dist.learning.fitting.scaling import Scaler
from imgattr_dist.learning.models import interest  # noqa: F401  Makes every kind of predictor known by its tag.
from imgattr_dist.learning.models.predictors import Predictor
from imgattr_dist.learning.portable import Portable
from imgattr_dist.runs.familiarity import Familiarity
from imgattr_dist.storage.commit import Commit, Record, StoredFamily

_ORDERINGS = 8


class Card(Record):
    """What a model is, in words. `families` are those that it needs, with their versions and settings."""

    target: str
    kind: str
    outcomes: list[str]
    model: str
    verdict: str
    snapshot: str
    families: list[StoredFamily]
    attributes: list[Attribute]
    phrases: list[str]


@dataclass(frozen=True)
class Parameters(Portable, tag="parameters"):
    scaler: Scaler
    outcome: Outcome
    predictor: Predictor
    familiarity: Familiarity
    phrase_vectors: Floats | None


@dataclass(frozen=True)
class TrainedModel:
    card: Card
    parameters: Parameters

    @classmethod
    def of(cls, data: Dataset, fit: Fit, commit: Commit, phrases: Phrases | None, **card: Any) -> "TrainedModel":
        predictor = fit.entries[fit.chosen].predictor
        used = predictor.used(len(data.attributes))
        # A model that uses nothing still has to tell a readable image from a broken one.
        names = {a.family for a, is_used in zip(data.attributes, used, strict=True) if is_used} or {
            data.attributes[0].family
        }
        columns = np.flatnonzero([attribute.family in names - {POINTS} for attribute in data.attributes])
        familiarity = Familiarity.fit(fit.scaler.transform(data.values, fenced=False), columns, data.groups, seed=0)
        names |= {EMBEDDING} if CUSTOM in names else set()
        for family in reversed(commit.families):
            names |= set(family.reads) if family.name in names else set()
        return cls(
            Card(
                kind=data.kind,
                outcomes=data.outcomes,
                model=fit.chosen,
                families=[family for family in commit.families if family.name in names],
                attributes=data.attributes,
                phrases=phrases.texts if phrases else [],
                **card,
            ),
            Parameters(fit.scaler, fit.outcome, predictor, familiarity, phrases.vectors if phrases else None),
        )

    @classmethod
    def restored(cls, card: dict[str, Any], parameters: Parameters) -> "TrainedModel":
        """A saved model, tried on one row, so that parts which do not fit fail here and not in the middle of a job."""
        model = cls(Card.model_validate(card), parameters)
        values = model.values_of(pa.table({"image": [""]}))
        predicted, outcome = model.predict_values(values), parameters.outcome
        model.unfamiliar(values)
        if not np.isfinite(predicted).all():
            raise ValueError("its predictions are not numbers")
        if predicted.shape[1] != len(model.card.outcomes) or (model.card.kind == "score") != bool(outcome.scale):
            raise ValueError("its kind or outcomes do not fit its parameters")
        classes = TypeAdapter(list[str]).validate_python(outcome.classes)
        if len(classes) != (predicted.shape[1] if outcome.cuts is None else len(outcome.cuts) + 1):
            raise ValueError("its classes do not fit its parameters")
        read = {(family.name, column.name) for family in model.card.families for column in family.columns}
        for attribute in compress(model.card.attributes, parameters.predictor.used(values.shape[1])):
            if attribute.family not in (CUSTOM, POINTS) and (attribute.family, attribute.name) not in read:
                raise ValueError(f"it uses {attribute.name}, which its families lack")
        return model

    @property
    def columns(self) -> list[str]:
        """The table's columns that it reads."""
        vectors = [EMBEDDING] if self.card.phrases and any(f.name == EMBEDDING for f in self.card.families) else []
        return [c.name for family in self.card.families for c in family.columns if not c.length] + vectors

    def check_versions(self, versions: dict[str, str], where: str, remedy: str) -> None:
        for family in self.card.families:
            if (found := versions.get(family.name)) != family.version:
                has = f"version {found}" if found else "no such family"
                raise InputError(
                    f"the model needs family {family.name} {family.version}, but {where} has {has}: {remedy}"
                )

    @property
    def takes_points(self) -> bool:
        return self.card.attributes[-1].family == POINTS

    def values_of(self, table: pa.Table, clicks: Clicks | None = None) -> Floats:
        vectors = self.parameters.phrase_vectors
        phrases = None if vectors is None else Phrases(self.card.phrases, [], vectors)
        values = matrix_of(table, self.card.attributes, phrases)
        if clicks:
            values[:, -clicks.width :] = clicks.of(table["image"].to_pylist())
        return values

    def predict(self, table: pa.Table) -> Floats:
        """For rows of an attribute table: a score each, or a row of shares each. NaN where a row was not measured."""
        if missing := sorted(set(self.columns) - set(table.column_names)):
            raise InputError(f"the model needs the column {missing[0]!r}")
        predicted = self.predict_values(self.values_of(table))
        if {"status", "families"} <= set(table.column_names):
            predicted[~self.can_score(table)] = np.nan
        return predicted[:, 0] if self.card.kind == "score" else predicted

    def can_score(self, table: pa.Table) -> Mask:
        return is_measured(table, [family.name for family in self.card.families])

    def predict_values(self, values: Floats) -> Floats:
        return self._from_scaled(self.parameters.scaler.transform(values))

    def unfamiliar(self, values: Floats) -> Mask:
        return self.parameters.familiarity.unfamiliar(self.parameters.scaler.transform(values, fenced=False))

    def contributions(self, values: Floats, output: int) -> tuple[float, Floats]:
        """The prediction for an average image, and each attribute's part of the way from there to this image's.

        These are Shapley values, averaged over a few orders and their reverses: exact for a linear model, and
        always summing to the difference.
        """
        (scaled,) = self.parameters.scaler.transform(values[None])
        used = np.flatnonzero(self.parameters.predictor.used(len(scaled)))
        random, shares = np.random.default_rng(0), np.zeros(len(scaled))
        orders = [random.permutation(used) for _ in range(_ORDERINGS)]
        for order in [*orders, *(order[::-1] for order in orders)]:
            steps = np.zeros((len(used) + 1, len(scaled)), np.float32)
            steps[:, order] = np.tri(len(used) + 1, len(used), -1) * scaled[order]
            path = self._from_scaled(steps)[:, output]
            shares[order] += np.diff(path) / (2 * _ORDERINGS)
        return float(path[0]), shares

    def _from_scaled(self, scaled: Floats) -> Floats:
        return self.parameters.outcome.own_units(self.parameters.predictor.predict(scaled))
