"""The parts of a saved model beside its predictor. They stand apart from their fitting, which scoring need not load."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from imgattr_dist.arrays import Floats, Integers, Mask, Sparse
from imgattr_dist.learning.drivers.terms import SHOWN, DriverModel
from imgattr_dist.learning.models.predictors import Linear, Predictor, Shares
from imgattr_dist.learning.portable import Portable
from imgattr_dist.storage.parts import UNCATEGORISED


class Inputs(NamedTuple):
    """All that a model knows of some images. Those to be scored belong to the `latest` period."""

    scaled: Floats
    embeddings: Floats | None
    shown: Sparse
    categories: np.ndarray
    latest: Mask | None = None

    @property
    def periods(self) -> np.ndarray:
        latest = np.ones(len(self.scaled), bool) if self.latest is None else self.latest
        return np.where(latest, "latest", "earlier")


@dataclass(frozen=True)
class Departure(Portable, tag="departure"):
    """For each of the `names`, a level, and slopes on some `columns` of the attributes and the shared outputs.

    `centres` is (names, columns), `slopes` is (names, columns, outputs), and `levels` is (names, outputs).
    """

    names: list[str]
    levels: Floats
    columns: Integers
    centres: Floats
    slopes: Floats

    def of(self, scaled: Floats, outputs: Floats, names: np.ndarray, *, with_level: bool) -> Floats:
        """0 for a name that training did not have, and for images that have none."""
        place_of = {name: place for place, name in enumerate(self.names) if name != UNCATEGORISED}
        places = np.array([place_of.get(name, -1) for name in names.tolist()], int)
        attributes = scaled.shape[1]
        added = self.levels[places] if with_level else np.zeros(outputs.shape)
        for index, column in enumerate(self.columns):
            values = scaled[:, column] if column < attributes else outputs[:, column - attributes]
            added += (values - self.centres[places, index])[:, None] * self.slopes[places, index]
        return added * (places >= 0)[:, None]


@dataclass(frozen=True)
class Departures(Portable, tag="departures"):
    """Each is None where nothing departs from the shared model."""

    by_category: Departure | None = None
    by_period: Departure | None = None

    def applied(self, shared: Floats, inputs: Inputs, *, in_shares: bool, with_level: bool = True) -> Floats:
        """The `shared` model's outputs, as they are for each image's category and period."""
        outputs = shared
        if self.by_category:
            outputs = outputs + self.by_category.of(inputs.scaled, shared, inputs.categories, with_level=with_level)
        if self.by_period:
            outputs = outputs + self.by_period.of(inputs.scaled, shared, inputs.periods, with_level=with_level)
        if not in_shares or outputs is shared:
            return outputs
        outputs = np.maximum(outputs, shared / 10)
        return outputs / outputs.sum(1, keepdims=True)

    def used(self, attributes: int) -> Mask:
        columns = [column for own in (self.by_category, self.by_period) if own for column in own.columns]
        return np.isin(np.arange(attributes), columns)


@dataclass(frozen=True)
class SideModels(Portable, tag="side models"):
    """The models whose outputs widen the attribute matrix. `embedding` is ridge on the image's embedding."""

    drivers: DriverModel
    embedding: Predictor | None

    def widened(self, scaled: Floats, embeddings: Floats | None, shown: Sparse) -> Floats:
        """The scaled attributes, then the drivers' outputs, then any of the embedding's."""
        outputs = [self.drivers.predict(scaled, shown)]
        if self.embedding and embeddings is not None:
            outputs.append(self.embedding.predict(embeddings))
        return np.hstack([scaled, *outputs], dtype=np.float32)

    @property
    def reads_embeddings(self) -> bool:
        """Whether scoring needs them: for the ridge, or to tell which things an image shows."""
        return bool(self.embedding) or any(fitted.term.form == SHOWN for fitted in self.drivers.terms)

    def used(self, predictor: Predictor, attributes: int, things: int) -> Mask:
        """Which attributes, and after them which things, can change a predictor on the widened matrix."""
        own = predictor.used(attributes + 1)
        return np.pad(own[:attributes], (0, things)) | (self.drivers.used(attributes, things) & own[attributes])

    def trimmed(self, predictor: Predictor, attributes: int) -> "SideModels":
        """Without what a predictor on the widened matrix makes no use of."""
        outputs = len(self.drivers.intercept)
        of_drivers, of_embedding = np.split(predictor.used(attributes + 2 * outputs)[attributes:], 2)
        drivers = self.drivers if of_drivers.any() else replace(self.drivers, terms=[])
        return SideModels(drivers, self.embedding if of_embedding.any() else None)


@dataclass(frozen=True)
class SetModel(Portable, tag="set model"):
    """`predictor` takes the matrix that `side` widens, and `mix` takes its outputs beside those of the single model.

    It gives each image a value. Within a set these are compared, and over a bag they are averaged.
    """

    side: SideModels
    predictor: Predictor
    mix: Linear
    departures: Departures
    shares: Shares | None

    def parts(self, inputs: Inputs, single: Floats, *, with_level: bool = True) -> Floats:
        """Each image's value. `single` is what the model of single images gives, before its departures."""
        own = self.predictor.predict(self.side.widened(inputs.scaled, inputs.embeddings, inputs.shown))
        mixed = self.mix.predict(np.hstack([own, single]))
        return self.departures.applied(mixed, inputs, in_shares=False, with_level=with_level)

    def finished(self, parts: Floats) -> Floats:
        """Outputs on the working scale, from the `parts` of single images or their means over bags."""
        return self.shares.predict(parts) if self.shares else parts

    def used(self, attributes: int, things: int) -> Mask:
        """Which attributes, and after them which things, can change its outputs."""
        by_departures = np.pad(self.departures.used(attributes), (0, things))
        return self.side.used(self.predictor, attributes, things) | by_departures
