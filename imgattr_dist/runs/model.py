"""The saved model: what `score` and `explain` need, and what the `model/` folder of a run holds."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import Field, TypeAdapter
from scipy import sparse

from imgattr_dist.arrays import Floats, Mask, Sparse
from imgattr_dist.attributes.neural.vocabulary import CONCEPTS
from imgattr_dist.errors import InputError
from imgattr_dist.insights.analysis import Analysis
from imgattr_dist.insights.drivers import Driver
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
from imgattr_dist.learning.data.lexicon import Lexicon
from imgattr_dist.learning.data.phrases import EMBEDDING, Phrases
from imgattr_dist.learning.data.points import Clicks
from imgattr_dist.learning.data.target_scale import TargetTransform
from imgattr_dist.learning.data.targets import TARGET_OF_KIND, Target
from imgattr_dist.learning.drivers.terms import SHOWN
from imgattr_dist.learning.fitting.scaling import Scaler
from imgattr_dist.learning.fitting.side_models import SideModels
from imgattr_dist.learning.models.predictors import Predictor
from imgattr_dist.learning.portable import Portable
from imgattr_dist.records import Record
from imgattr_dist.runs.familiarity import Familiarity
from imgattr_dist.storage.commit import StoredFamily
from imgattr_dist.storage.parts import OK
from imgattr_dist.storage.store import Snapshot


class ModelCard(Record):
    """What a model is, in words. `families` are those that it needs, with their versions and settings.

    `signal_is_only_drivers` marks a signal that held-out predictions did not bear out.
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


@dataclass(frozen=True)
class Pipeline(Portable, tag="parameters"):
    """The fitted steps from attributes to a prediction.

    `outcome` is the run format's name for the target's transform. `side` widens the matrix that the `predictor` takes;
    a run of format 1 has none. `lexicon` is there if a driver is a thing that images show.
    """

    scaler: Scaler
    outcome: TargetTransform
    predictor: Predictor
    familiarity: Familiarity
    phrase_vectors: Floats | None
    side: SideModels | None = None
    lexicon: Lexicon | None = None

    @property
    def reads_embeddings(self) -> bool:
        """Whether a prediction depends on them. An explanation also does wherever there is a `lexicon`."""
        if self.side and self.side.embedding:
            return True
        return bool(self.lexicon and self.predictor.used(len(self.scaler.mean) + 1)[-1])

    def shown(self, embeddings: Floats) -> Sparse:
        return self.lexicon.shown(embeddings) if self.lexicon else sparse.csr_array((len(embeddings), 0))

    def predict(self, values: Floats, embeddings: Floats) -> Floats:
        scaled = self.scaler.transform(values)
        inputs = self.side.widened(scaled, embeddings, self.shown(embeddings)) if self.side else scaled
        return self.outcome.own_units(self.predictor.predict(inputs))


@dataclass(frozen=True)
class Model:
    """A run's model, as `load_model` gives it. Use `predict`."""

    card: ModelCard
    pipeline: Pipeline

    @classmethod
    def of(cls, analysis: Analysis, snapshot: Snapshot) -> "Model":
        data, final = analysis.data, analysis.final
        predictor, attributes, outputs = final.predictor(final.chosen), len(data.attributes), len(data.target.outcomes)
        inputs = predictor.used(attributes + 2 * outputs)
        side = final.side if inputs[-outputs:].any() else replace(final.side, embedding=None)
        if data.interest_block.any():  # Such a model neither uses drivers nor is explained by them.
            side = replace(side, drivers=replace(side.drivers, terms=[]))
        # The drivers' attributes are needed to explain a score, even where the predictor does without them.
        of_drivers = side.drivers.used(attributes, data.shown.shape[1])
        lexicon = data.presence.lexicon if of_drivers[attributes:].any() else None
        used = inputs[:attributes] | of_drivers[:attributes]
        names = _needed_families(data, used, with_embedding=bool(side.embedding or lexicon))
        columns = np.flatnonzero(block_of(data.attributes, *names - {POINTS}))
        familiarity = Familiarity.fit(final.scaler.transform(data.values, fenced=False), columns, data.groups, seed=0)
        families = snapshot.commit.families
        for family in reversed(families):
            names |= set(family.reads) if family.name in names else set()
        card = ModelCard(
            target=data.target.name,
            kind=data.target.kind,
            outcomes=data.target.outcomes,
            model=final.chosen,
            verdict=str(analysis.verdict),
            snapshot=snapshot.path,
            families=[family for family in families if family.name in names],
            attributes=data.attributes,
            phrases=data.phrases.texts if data.phrases else [],
            drivers=analysis.drivers if side.drivers.terms else [],
            signal_is_only_drivers=analysis.verdict.is_signal and not analysis.verdict.model_predicts,
        )
        vectors = data.phrases.vectors if data.phrases else None
        return cls(card, Pipeline(final.scaler, final.transform, predictor, familiarity, vectors, side, lexicon))

    @classmethod
    def restored(cls, card: dict[str, Any], pipeline: Pipeline) -> "Model":
        """A saved model, tried on one row, so that parts which do not fit fail here and not in the middle of a job."""
        model = cls(ModelCard.model_validate(card), pipeline)
        row = pa.table({"image": [""]})
        values = model.values_of(row)
        predicted, transform = model.predict_values(values, row), pipeline.outcome
        model.unfamiliar(values)
        if not np.isfinite(transform.working(predicted).reshape(predicted.shape)).all():
            raise ValueError("its predictions are not numbers")
        if predicted.shape[1] != len(model.card.outcomes) or model.target.in_shares == bool(transform.scale):
            raise ValueError("its kind or outcomes do not fit its parameters")
        classes = TypeAdapter(list[str]).validate_python(transform.classes)
        if len(classes) != (predicted.shape[1] if transform.cuts is None else len(transform.cuts) + 1):
            raise ValueError("its classes do not fit its parameters")
        model._check_attributes()
        return model

    def _check_attributes(self) -> None:
        attributes, side = self.card.attributes, self.pipeline.side
        terms = side.drivers.terms if side else []
        needed = list(compress(attributes, self.pipeline.predictor.used(len(attributes))))
        if side and side.drivers.intercept.shape != (len(self.card.outcomes),):
            raise ValueError("its drivers do not fit its outcomes")
        for driver, fitted in zip(self.card.drivers, terms, strict=True):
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
        if not (self.pipeline.lexicon or self.pipeline.reads_embeddings):
            return np.empty((len(table), 0))
        return embeddings_of(table, self._embedding_length)

    def predict(self, rows: Any) -> Floats:
        """A score for each row, or for classes and votes a row of shares each. NaN where a row was not measured.

        `rows` is an Arrow or pandas table of attributes, what `measure` returns for an image, or a list of those.

        >>> load_model("run").predict(measure("photo.jpg"))
        array([4.61])
        """
        table = self._as_table(rows)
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
        needed = [*self.columns, "status", "families"]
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
        return is_measured(table, [family.name for family in self.card.families])

    def predict_values(self, values: Floats, table: pa.Table) -> Floats:
        """`values` are those of `table`."""
        return self.pipeline.predict(values, self.embeddings_of(table))

    def unfamiliar(self, values: Floats) -> Mask:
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
