"""The saved model: what `score` and `explain` need, and what the `model/` folder of a run holds."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter

from imgattr_dist.arrays import Floats, Mask
from imgattr_dist.errors import InputError
from imgattr_dist.insights.analysis import Analysis
from imgattr_dist.learning.data.attributes import CUSTOM, POINTS, Attribute, block_of, is_measured, matrix_of
from imgattr_dist.learning.data.phrases import EMBEDDING, Phrases
from imgattr_dist.learning.data.points import Clicks
from imgattr_dist.learning.data.target_scale import TargetTransform
from imgattr_dist.learning.data.targets import TARGET_OF_KIND, Target
from imgattr_dist.learning.fitting.scaling import Scaler
from imgattr_dist.learning.models.predictors import Predictor
from imgattr_dist.learning.portable import Portable
from imgattr_dist.records import Record
from imgattr_dist.runs.familiarity import Familiarity
from imgattr_dist.storage.commit import StoredFamily
from imgattr_dist.storage.parts import OK
from imgattr_dist.storage.store import Snapshot


class ModelCard(Record):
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
class Pipeline(Portable, tag="parameters"):
    """The fitted steps from attributes to a prediction.

    `outcome` is the run format's name for the target's transform.
    """

    scaler: Scaler
    outcome: TargetTransform
    predictor: Predictor
    familiarity: Familiarity
    phrase_vectors: Floats | None

    def from_scaled(self, scaled: Floats) -> Floats:
        return self.outcome.own_units(self.predictor.predict(scaled))


@dataclass(frozen=True)
class Model:
    """A run's model, as `load_model` gives it. Use `predict`."""

    card: ModelCard
    pipeline: Pipeline

    @classmethod
    def of(cls, analysis: Analysis, snapshot: Snapshot) -> "Model":
        data, final, families = analysis.data, analysis.final, snapshot.commit.families
        # A model that uses nothing still has to tell a readable image from a broken one.
        used = list(compress(data.attributes, final.used[final.chosen])) or data.attributes[:1]
        names = {attribute.family for attribute in used}
        columns = np.flatnonzero(block_of(data.attributes, *names - {POINTS}))
        familiarity = Familiarity.fit(final.scaler.transform(data.values, fenced=False), columns, data.groups, seed=0)
        names |= {EMBEDDING} if CUSTOM in names else set()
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
        )
        predictor, vectors = final.candidates[final.chosen].predictor, data.phrases.vectors if data.phrases else None
        return cls(card, Pipeline(final.scaler, final.transform, predictor, familiarity, vectors))

    @classmethod
    def restored(cls, card: dict[str, Any], pipeline: Pipeline) -> "Model":
        """A saved model, tried on one row, so that parts which do not fit fail here and not in the middle of a job."""
        model = cls(ModelCard.model_validate(card), pipeline)
        values = model.values_of(pa.table({"image": [""]}))
        predicted, transform = model.predict_values(values), pipeline.outcome
        model.unfamiliar(values)
        if not np.isfinite(predicted).all():
            raise ValueError("its predictions are not numbers")
        if predicted.shape[1] != len(model.card.outcomes) or model.target.in_shares == bool(transform.scale):
            raise ValueError("its kind or outcomes do not fit its parameters")
        classes = TypeAdapter(list[str]).validate_python(transform.classes)
        if len(classes) != (predicted.shape[1] if transform.cuts is None else len(transform.cuts) + 1):
            raise ValueError("its classes do not fit its parameters")
        read = {(family.name, column.name) for family in model.card.families for column in family.columns}
        for attribute in compress(model.card.attributes, pipeline.predictor.used(values.shape[1])):
            if attribute.family not in (CUSTOM, POINTS) and (attribute.family, attribute.name) not in read:
                raise ValueError(f"it uses {attribute.name}, which its families lack")
        return model

    @property
    def target(self) -> Target:
        return TARGET_OF_KIND[self.card.kind](self.card.target, self.card.outcomes)

    @property
    def columns(self) -> list[str]:
        """The table's columns that it reads."""
        vectors = [EMBEDDING] if self.card.phrases and any(f.name == EMBEDDING for f in self.card.families) else []
        return [c.name for family in self.card.families for c in family.columns if not c.length] + vectors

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

    def predict(self, rows: Any) -> Floats:
        """A score for each row, or for classes and votes a row of shares each. NaN where a row was not measured.

        `rows` is an Arrow or pandas table of attributes, what `measure` returns for an image, or a list of those.

        >>> load_model("run").predict(measure("photo.jpg"))
        array([4.61])
        """
        table = self._as_table(rows)
        predicted = self.predict_values(self.values_of(table))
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

    def predict_values(self, values: Floats) -> Floats:
        return self.pipeline.from_scaled(self.pipeline.scaler.transform(values))

    def unfamiliar(self, values: Floats) -> Mask:
        return self.pipeline.familiarity.unfamiliar(self.pipeline.scaler.transform(values, fenced=False))


def _as_bytes(vectors: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """An embedding column as a table stores it, also where it holds lists of numbers."""
    if vectors.type == pa.binary():
        return vectors
    cells = [np.array(cell, "<f2").tobytes() if isinstance(cell, list) else cell for cell in vectors.to_pylist()]
    return pa.array(cells, pa.binary())
