"""The fitted steps from attributes to a prediction: the part of a saved model that is numbers."""

from dataclasses import dataclass, field

from scipy import sparse

from imgattr_dist.arrays import Floats, Integers, Sparse
from imgattr_dist.learning.data.lexicon import Lexicon
from imgattr_dist.learning.data.target_scale import TargetTransform
from imgattr_dist.learning.drivers.terms import DriverModel
from imgattr_dist.learning.fitting.saved_parts import Departure, Departures, Inputs, SetModel, SideModels
from imgattr_dist.learning.fitting.scaling import Scaler
from imgattr_dist.learning.fitting.views import View
from imgattr_dist.learning.models.predictors import Predictor
from imgattr_dist.learning.portable import Portable
from imgattr_dist.runs.familiarity import Familiarity
from imgattr_dist.runs.known_categories import KnownCategories


@dataclass(frozen=True)
class Pipeline(Portable, tag="parameters"):
    """`outcome` is the run format's name for the target's transform. A run of format 1 has nothing from `side` on.

    `side` widens the matrix that the `predictor` takes. `drivers` has a term for each of the card's drivers, and
    `lexicon` is there if any term is a thing that images show. `within` and `pooled` are as in `ModelChoice`.
    """

    scaler: Scaler
    outcome: TargetTransform
    predictor: Predictor
    familiarity: Familiarity
    phrase_vectors: Floats | None
    side: SideModels | None = None
    lexicon: Lexicon | None = None
    drivers: DriverModel | None = None
    departures: Departures = field(default_factory=Departures)
    within: SetModel | None = None
    pooled: SetModel | None = None
    categories: KnownCategories | None = None

    @property
    def reads_embeddings(self) -> bool:
        """Whether a prediction depends on them. An explanation also does wherever there is a `lexicon`."""
        sides = [self.side, *(model.side for model in (self.within, self.pooled) if model)]
        return any(side.reads_embeddings for side in sides if side)

    @property
    def uses_categories(self) -> bool:
        return bool(self._by_category)

    @property
    def ranks_by_category(self) -> bool:
        """Whether categories differ by more than their level, so that an image's category changes its rank."""
        return any((own.columns < len(self.scaler.mean)).any() for own in self._by_category)

    @property
    def _by_category(self) -> list[Departure]:
        departures = [self.departures, *(model.departures for model in (self.within, self.pooled) if model)]
        return [own.by_category for own in departures if own.by_category]

    def shown(self, embeddings: Floats) -> Sparse:
        """The things of the lexicon that each image shows."""
        return self.lexicon.shown(embeddings) if self.lexicon else sparse.csr_array((len(embeddings), 0))

    def predict(self, inputs: Inputs) -> Floats:
        """For each image alone, in the target's own units."""
        return self.outcome.own_units(self._single(inputs))

    def predict_within(self, inputs: Inputs) -> Floats:
        """For choosing among the images of one set. Values from different sets cannot be compared."""
        if self.within is None:
            return self.predict(inputs)
        return self.outcome.own_units(self.within.finished(self.within.parts(inputs, self._shared(inputs))))

    def parts_of_bags(self, inputs: Inputs) -> Floats:
        """What each image brings to the score of its bag: see `predict_bags`."""
        return self.pooled.parts(inputs, self._shared(inputs)) if self.pooled else self._single(inputs)

    def predict_bags(self, parts: Floats, bags: Integers) -> Floats:
        """Each image gets the prediction for all that share its code in `bags`."""
        means = View(bags=bags).of(parts)
        return self.outcome.own_units(self.pooled.finished(means) if self.pooled else means)

    def _shared(self, inputs: Inputs) -> Floats:
        values = self.side.widened(inputs.scaled, inputs.embeddings, inputs.shown) if self.side else inputs.scaled
        return self.predictor.predict(values)

    def _single(self, inputs: Inputs) -> Floats:
        return self.departures.applied(self._shared(inputs), inputs, in_shares=self.outcome.scale is None)
