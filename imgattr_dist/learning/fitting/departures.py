"""How each category, and the latest period, departs from the shared model. Departures are shrunk towards none."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from imgattr_dist.arrays import Floats, Integers, Mask, Sparse, sums_by
from imgattr_dist.learning.data.dataset import Dataset, follows_category
from imgattr_dist.learning.models.base import Sample
from imgattr_dist.learning.portable import Portable
from imgattr_dist.learning.validation.slopes import slopes_by_level
from imgattr_dist.storage.parts import UNCATEGORISED

_MOST_SLOPES = 6
# The log Bayes factor that a slope needs, once all the attributes that were tried are allowed for.
_LEAST_EVIDENCE = 2
# Prior deviations of a departure, in deviations of what the shared model leaves.
_SPREADS = np.geomspace(0.01, 3, 12)
_CHUNK_VALUES = 2_000_000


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
        places, count = np.array([place_of.get(name, -1) for name in names.tolist()], int), scaled.shape[1]
        added = self.levels[places] if with_level else np.zeros(outputs.shape)
        for index, column in enumerate(self.columns):
            values = scaled[:, column] if column < count else outputs[:, column - count]
            added += (values - self.centres[places, index])[:, None] * self.slopes[places, index]
        return added * (places >= 0)[:, None]


@dataclass(frozen=True)
class Departures(Portable, tag="departures"):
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


def fit_departures(data: Dataset, sample: Sample, shared: Floats) -> tuple[Departures, Inputs]:
    """From the `shared` model's out-of-fold outputs for `sample`. Also gives the rows as inputs."""
    inputs, departures = Inputs(sample.values, None, None, data.categories, data.latest), Departures()
    if data.interest_block.any():
        return departures, inputs
    # Where the folder is the label, knowing it would be no prediction.
    if np.ptp(data.category_codes) and not follows_category(data.observed, data.category_codes):
        departures = Departures(_fitted(sample, shared, sample.target - shared, data.categories))
    if data.latest is not None:
        left = sample.target - departures.applied(shared, inputs, in_shares=False)
        departures = replace(departures, by_period=_fitted(sample, shared, left, inputs.periods))
    return departures, inputs


def _fitted(sample: Sample, shared: Floats, left: Floats, names_of_rows: np.ndarray) -> Departure | None:
    """Adds one slope at a time, as long as one has enough evidence. None where nothing departs."""
    names, codes = np.unique(names_of_rows, return_inverse=True)
    if len(names) < 2:
        return None
    roots, totals = np.sqrt(sample.weights)[:, None], np.bincount(codes, sample.weights)[:, None]
    evidence, _, (levels,) = _shrunk(roots, left * roots, codes, sample.groups)
    if evidence[0] <= _LEAST_EVIDENCE:
        levels = np.zeros(levels.shape)
    # What shrinking leaves of a level is no slope.
    left = (left - (sums_by(codes, left * roots**2) / totals)[codes]) * roots
    units = np.append(np.ones(sample.values.shape[1]), shared.std(0) + 1e-9)
    values = np.empty((len(sample), len(units)), np.float32, "F")
    values[:, : -shared.shape[1]], values[:, -shared.shape[1] :] = sample.values, shared / units[-shared.shape[1] :]
    step = max(1, _CHUNK_VALUES // len(sample))
    chunks = [slice(start, start + step) for start in range(0, len(units), step)]
    centres = np.hstack([sums_by(codes, values[:, chunk] * roots**2) / totals for chunk in chunks])

    def centred(columns: slice | list[int]) -> Floats:
        return np.subtract(values[:, columns], centres[:, columns][codes], order="C") * roots

    columns, slopes = [], []
    for _ in range(_MOST_SLOPES):
        by_chunk = [_shrunk(centred(chunk), left, codes, sample.groups) for chunk in chunks]
        evidence, gains, own = map(np.concatenate, zip(*by_chunk, strict=True))
        if not (passes := evidence > _LEAST_EVIDENCE + np.log(len(evidence))).any():
            break
        column = int(np.argmax(gains * passes))
        left = left - centred([column]) * own[column][codes]
        columns.append(column)
        slopes.append(own[column] / units[column])
    if not columns and not levels.any():
        return None
    stacked = np.reshape(slopes, (len(columns), *levels.shape)).transpose(1, 0, 2)
    return Departure(names.tolist(), levels, np.array(columns, int), centres[:, columns] * units[columns], stacked)


def _shrunk(columns: Floats, targets: Floats, codes: Integers, groups: Integers) -> tuple[Floats, Floats, Floats]:
    """For each column: the evidence that its slopes vary, what they explain, and those slopes, (names, outputs).

    Each is shrunk by its own error, under the prior spread that fits all the names best.
    """
    slopes, variances, spreads = np.stack(
        [slopes_by_level(columns, one, codes, groups, wary=False) for one in targets.T], axis=-1
    )
    priors = (_SPREADS * targets.std()) ** 2 + 1e-300

    def evidence_for(prior: float) -> Floats:
        ratios = prior / variances
        # The second of two shares only mirrors the first.
        return (
            (slopes**2 / variances * ratios / (1 + ratios) - np.log1p(ratios)).sum((0, 2))
            / 2
            / min(2, targets.shape[1])
        )

    evidence = np.array([evidence_for(prior) for prior in priors])
    best = priors[evidence.argmax(0)][:, None]
    shrunk = slopes * best / (best + variances)
    return evidence.max(0), (shrunk * slopes * spreads).sum((0, 2)), shrunk.transpose(1, 0, 2)
