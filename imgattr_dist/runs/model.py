"""The saved model: what `score` and `explain` need, and what the `model/` folder of a run holds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from pydantic import Field, TypeAdapter

from imgattr_dist.arrays import Floats, Mask
from imgattr_dist.attributes.family import Family
from imgattr_dist.attributes.neural.vocabulary import CONCEPTS
from imgattr_dist.auditing.faults import Inspector
from imgattr_dist.auditing.likeness import known_encoder
from imgattr_dist.errors import InputError
from imgattr_dist.insights.driver_record import Driver
from imgattr_dist.learning.data.attributes import (
    CUSTOM,
    POINTS,
    Attribute,
    block_of,
    embeddings_of,
    is_measured,
    matrix_of,
)
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.data.phrases import EMBEDDING, Phrases
from imgattr_dist.learning.data.points import Clicks
from imgattr_dist.learning.data.targets import TARGET_OF_KIND, Target
from imgattr_dist.learning.drivers.terms import SHOWN, DriverModel
from imgattr_dist.learning.fitting.saved_parts import Inputs
from imgattr_dist.options.thresholds import Thresholds
from imgattr_dist.records import Record
from imgattr_dist.runs.familiarity import Familiarity
from imgattr_dist.runs.known_categories import KnownCategories
from imgattr_dist.runs.pipeline import Pipeline
from imgattr_dist.runs.screening import Screen, familiar_faults
from imgattr_dist.storage.commit import StoredFamily
from imgattr_dist.storage.parts import OK
from imgattr_dist.storage.store import SNAPSHOTS, Snapshot

if TYPE_CHECKING:
    from imgattr_dist.insights.analysis import Analysis


class ModelCard(Record):
    """What a model is, in words. `families` are those that it needs, with their versions and settings.

    `signal_is_only_drivers` marks a signal that held-out predictions did not bear out, and `picks_by_chance` a model
    that did not choose well within the sets that it was tested on. `category_depth` is that of its table.

    Faults are found by the `thresholds`, and the training images had the `familiar_faults`; a run of format 1 does not
    know which. `for_watermarks` is the embedding, if the run had it to learn from, even where the model does without.
    """

    target: str
    kind: str
    outcomes: list[str]
    model: str
    verdict: str
    snapshot: str
    families: list[StoredFamily]
    attributes: list[Attribute]
    phrases: list[str]
    drivers: list[Driver] = Field(default_factory=list)
    signal_is_only_drivers: bool = False
    picks_by_chance: bool = False
    category_depth: int = 1
    thresholds: Thresholds = Field(default_factory=dict)
    familiar_faults: list[str] | None = None
    for_watermarks: StoredFamily | None = None


@dataclass(frozen=True)
class Model:
    """A run's model, as `load_model` gives it. Use `predict`."""

    card: ModelCard
    pipeline: Pipeline

    @classmethod
    def of(cls, analysis: "Analysis", snapshot: Snapshot) -> "Model":
        """The model to save: the analysis's final choice, with only the families and side models that it uses."""
        data, final, verdict = analysis.data, analysis.final, analysis.verdict
        attributes = len(data.attributes)
        things = data.shown.shape[1]
        # A model of interest points neither uses drivers nor is explained by them.
        effects = [] if data.interest_block.any() else analysis.effects
        told = DriverModel([effect.fitted for effect in effects], final.side.drivers.intercept)
        predictor = final.predictor(final.chosen)
        side = final.side.trimmed(predictor, attributes)
        within, pooled = (
            model and replace(model, side=model.side.trimmed(model.predictor, attributes))
            for model in (final.within, final.pooled)
        )
        of_sets = [model for model in (within, pooled) if model]
        # The drivers' attributes are needed to explain a score, even where the predictors do without them.
        used = told.used(attributes, things) | side.used(predictor, attributes, things)
        used[:attributes] |= final.departures.used(attributes)
        for model in of_sets:
            used |= model.used(attributes, things)
        lexicon = data.presence.lexicon if used[attributes:].any() else None
        with_embedding = bool(lexicon) or any(own.embedding for own in (side, *(model.side for model in of_sets)))
        names = _needed_families(data, used[:attributes], with_embedding=with_embedding)
        columns = np.flatnonzero(block_of(data.attributes, *names - {POINTS}))
        familiarity = Familiarity.fit(final.scaler.transform(data.values, fenced=False), columns, data.groups, seed=0)
        families = snapshot.commit.families
        for family in reversed(families):
            if family.name in names:
                names.update(family.reads)
        thresholds = analysis.options.thresholds
        sees_watermarks = data.learns_from_embeddings and known_encoder(families) is not None
        card = ModelCard(
            target=data.target.name,
            kind=data.target.kind,
            outcomes=data.target.outcomes,
            model=final.chosen,
            verdict=str(verdict),
            snapshot=snapshot.path,
            families=[family for family in families if family.name in names],
            attributes=data.attributes,
            phrases=data.phrases.texts if data.phrases else [],
            drivers=analysis.drivers if effects else [],
            signal_is_only_drivers=verdict.is_signal and not verdict.model_predicts,
            picks_by_chance=verdict.picks_by_chance,
            category_depth=snapshot.commit.category_depth,
            thresholds=thresholds,
            familiar_faults=familiar_faults(snapshot, data.images.tolist(), thresholds),
            for_watermarks=snapshot.commit.family(EMBEDDING) if sees_watermarks else None,
        )
        pipeline = Pipeline(
            scaler=final.scaler,
            outcome=final.transform,
            predictor=predictor,
            familiarity=familiarity,
            phrase_vectors=data.phrases.vectors if data.phrases else None,
            side=side,
            lexicon=lexicon,
            drivers=told,
            departures=final.departures,
            within=within,
            pooled=pooled,
            categories=KnownCategories.of(data),
        )
        return cls(card, pipeline)

    @classmethod
    def restored(cls, card: dict[str, Any], pipeline: Pipeline) -> "Model":
        """A saved model, tried on one row, so that parts which do not fit fail here and not in the middle of a job."""
        model = cls(ModelCard.model_validate(card), pipeline)
        row = pa.table({"image": [""]})
        values = model.values_of(row)
        predicted = model.predict_values(values, row)
        transform = pipeline.outcome
        model.unfamiliar(values)
        inputs = model.inputs_of(values, row)
        for other in (
            pipeline.predict_within(inputs),
            pipeline.predict_bags(pipeline.parts_of_bags(inputs), np.zeros(1, int)),
        ):
            other.reshape(predicted.shape)
        if not np.isfinite(transform.working(predicted).reshape(predicted.shape)).all():
            raise ValueError("its predictions are not numbers")
        if predicted.shape[1] != len(model.card.outcomes) or model.target.in_shares == bool(transform.scale):
            raise ValueError("its kind or outcomes do not fit its parameters")
        classes = TypeAdapter(list[str]).validate_python(transform.classes)
        if len(classes) != (predicted.shape[1] if transform.cuts is None else len(transform.cuts) + 1):
            raise ValueError("its classes do not fit its parameters")
        model._check_attributes()
        if known := pipeline.categories:
            known.of_images([f"{content:x}" for content in known.contents[:1]] or [None], [[""]], [""])
            known.spelled("")
        return model

    def _check_attributes(self) -> None:
        attributes, told = self.card.attributes, self.pipeline.drivers
        needed = list(compress(attributes, self.pipeline.predictor.used(len(attributes))))
        if told and told.intercept.shape != (len(self.card.outcomes),):
            raise ValueError("its drivers do not fit its outcomes")
        for driver, fitted in zip(self.card.drivers, told.terms if told else [], strict=True):
            fitted.at(fitted.percentiles).reshape(101, len(self.card.outcomes))
            if fitted.term.form != SHOWN:
                needed.append(attributes[fitted.term.column])
                if needed[-1].name != driver.attribute:
                    raise ValueError("its drivers do not fit its parameters")
        read = {(family.name, column.name) for family in self.card.families for column in family.columns}
        for attribute in needed:
            if attribute.family not in (CUSTOM, POINTS) and (attribute.family, attribute.name) not in read:
                raise ValueError(f"it uses {attribute.name}, which its families lack")

    @property
    def store(self) -> str:
        """The one that it learned from, which may have gone since."""
        return self.card.snapshot.rpartition(f"/{SNAPSHOTS}/")[0]

    @property
    def target(self) -> Target:
        return TARGET_OF_KIND[self.card.kind](self.card.target, self.card.outcomes)

    @property
    def columns(self) -> list[str]:
        """The table's columns that it reads."""
        columns = [c.name for family in self.card.families for c in family.columns if not c.length]
        wants_embedding = self.card.phrases or self.pipeline.reads_embeddings
        return [*columns, EMBEDDING] if wants_embedding and self._embedding_length else columns

    @property
    def _embedding_length(self) -> int:
        return sum(family.columns[0].length or 0 for family in self.card.families if family.name == EMBEDDING)

    @property
    def takes_points(self) -> bool:
        return bool(block_of(self.card.attributes, POINTS).any())

    def values_of(self, table: pa.Table, clicks: Clicks | None = None) -> Floats:
        """Rows of an attribute table as the matrix that the pipeline takes."""
        vectors = self.pipeline.phrase_vectors
        phrases = None if vectors is None else Phrases(self.card.phrases, [], vectors)
        values = matrix_of(table, self.card.attributes, phrases)
        if clicks:
            values[:, block_of(self.card.attributes, POINTS)] = clicks.of(table["image"].to_pylist())
        return values

    def embeddings_of(self, table: pa.Table) -> Floats:
        """A row for each of the table's, with no columns if the model has no use for them."""
        if not (self.pipeline.lexicon or self.pipeline.reads_embeddings):
            return np.empty((len(table), 0))
        return embeddings_of(table, self._embedding_length)

    def predict(self, rows: Any) -> Floats:
        """A score for each row, or for classes and votes a row of shares each. NaN where a row was not measured.

        `rows` is an Arrow or pandas table of attributes, what `measure` returns for an image, or a list of those.
        A `category` column, if there is one, gives each row its category's departures from the shared model.

        >>> load_model("run").predict(measure("photo.jpg"))
        array([4.61])
        """
        table = self._as_table(rows)
        known = self.pipeline.categories
        if known and "category" in table.column_names:
            names = pa.array(map(known.spelled, table["category"].cast(pa.string()).to_pylist()), pa.string())
            table = table.drop_columns("category").append_column("category", names)
        predicted = self.predict_values(self.values_of(table), table)
        if {"status", "families"} <= set(table.column_names):
            predicted[~self.can_score(table)] = np.nan
        return predicted if self.target.in_shares else predicted[:, 0]

    def _as_table(self, rows: Any) -> pa.Table:
        import pandas as pd

        rows = [rows] if isinstance(rows, Mapping | pd.Series) else rows
        if isinstance(rows, list | tuple) and all(isinstance(row, Mapping | pd.Series) for row in rows):
            for row in rows:
                self._check_columns(row.keys())
            measured = {"status": OK, "families": ",".join(family.name for family in self.card.families)}
            rows = pd.DataFrame([measured | dict(row) for row in rows])
        if not hasattr(rows, "__arrow_c_stream__"):
            raise InputError(
                f"predict takes a table of attributes or what `measure` returns, not {type(rows).__name__}"
            )
        needed = [*self.columns, "status", "families", "category"]
        try:
            table = pa.table(rows.filter(needed) if isinstance(rows, pd.DataFrame) else rows)
            self._check_columns(table.column_names)
            columns = {name: table[name] for name in set(needed) & set(table.column_names)}
            for name in self.columns:
                columns[name] = _as_bytes(table[name]) if name == EMBEDDING else table[name].cast("f4", safe=False)
        except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
            raise InputError(f"attributes must be numbers: {error}") from None
        return pa.table(columns)

    def _check_columns(self, names: Iterable[str]) -> None:
        if missing := sorted(set(self.columns) - set(names)):
            raise InputError(f"the model needs the column {missing[0]!r}")

    def can_score(self, table: pa.Table) -> Mask:
        """Which rows were measured with all of the model's families."""
        return is_measured(table, [family.name for family in self.card.families])

    def predict_values(self, values: Floats, table: pa.Table) -> Floats:
        """`values` are those of `table`."""
        return self.pipeline.predict(self.inputs_of(values, table))

    def inputs_of(self, values: Floats, table: pa.Table) -> Inputs:
        """All that the pipeline reads of a `table`, given its `values`."""
        embeddings = self.embeddings_of(table)
        pipeline = self.pipeline
        categories = np.full(len(table), None, object)
        if "category" in table.column_names:
            categories = np.array(table["category"].cast(pa.string()).to_pylist(), object)
        return Inputs(pipeline.scaler.transform(values), embeddings, pipeline.shown(embeddings), categories)

    def screen(self, families: Sequence[Family | StoredFamily], thresholds: Mapping[str, float]) -> Screen:
        """For rows that hold these families. `thresholds` are laid over the run's own."""
        return Screen(Inspector(families, {**self.card.thresholds, **thresholds}), self.card.familiar_faults)

    def unfamiliar(self, values: Floats) -> Mask:
        """Which rows of `values` are unlike the training images."""
        return self.pipeline.familiarity.unfamiliar(self.pipeline.scaler.transform(values, fenced=False))


def _needed_families(data: Dataset, used: Mask, *, with_embedding: bool) -> set[str]:
    names = {attribute.family for attribute in compress(data.attributes, used)}
    # Concepts cost nothing beside the embedding, and tell whether an image is familiar.
    if with_embedding and block_of(data.attributes, CONCEPTS).any():
        names.add(CONCEPTS)
    # A model that uses no attribute still has to tell a readable image from a broken one.
    names = names or {data.attributes[0].family}
    return names | {EMBEDDING} if with_embedding or CUSTOM in names else names


def _as_bytes(vectors: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """An embedding column as a table stores it, also where it holds lists of numbers."""
    if vectors.type == pa.binary():
        return vectors
    cells = [np.array(cell, "<f2").tobytes() if isinstance(cell, list) else cell for cell in vectors.to_pylist()]
    return pa.array(cells, pa.binary())
