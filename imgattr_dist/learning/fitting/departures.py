"""How each category, and the latest period, departs from the shared model. Departures are shrunk towards none."""

from dataclasses import replace

import numpy as np

from imgattr_dist.arrays import Floats, Integers, sums_by
from imgattr_dist.learning.data.dataset import Dataset, follows_category
from imgattr_dist.learning.fitting.saved_parts import Departure, Departures, Inputs
from imgattr_dist.learning.models.base import Sample
from imgattr_dist.learning.validation.slopes import slopes_by_level

_MOST_SLOPES = 6
# The log Bayes factor that a slope needs, once all the attributes that were tried are allowed for.
_LEAST_EVIDENCE = 2
# Prior deviations of a departure, in deviations of what the shared model leaves.
_SPREADS = np.geomspace(0.01, 3, 12)
_CHUNK_VALUES = 2_000_000


def fit_departures(data: Dataset, sample: Sample, shared: Floats) -> tuple[Departures, Inputs]:
    """From the `shared` model's out-of-fold outputs for `sample`. Also gives the rows as inputs."""
    inputs = Inputs(sample.values, None, None, data.categories, data.latest)
    departures = Departures()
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
    roots = np.sqrt(sample.weights)[:, None]
    totals = np.bincount(codes, sample.weights)[:, None]
    evidence, _, (levels,) = _shrunk(roots, left * roots, codes, sample.groups)
    if evidence[0] <= _LEAST_EVIDENCE:
        levels = np.zeros(levels.shape)
    # What shrinking leaves of a level is no slope.
    left = (left - (sums_by(codes, left * roots**2) / totals)[codes]) * roots
    # A slope may be on an attribute or on a shared output, which is scaled to a deviation of 1 like them.
    attributes = sample.values.shape[1]
    units = np.append(np.ones(attributes), shared.std(0) + 1e-9)
    values = np.empty((len(sample), len(units)), np.float32, "F")
    values[:, :attributes] = sample.values
    values[:, attributes:] = shared / units[attributes:]
    step = max(1, _CHUNK_VALUES // len(sample))
    chunks = [slice(start, start + step) for start in range(0, len(units), step)]
    centres = np.hstack([sums_by(codes, values[:, chunk] * roots**2) / totals for chunk in chunks])

    def centred(columns: slice | list[int]) -> Floats:
        return np.subtract(values[:, columns], centres[:, columns][codes], order="C") * roots

    columns, slopes = [], []
    for _ in range(_MOST_SLOPES):
        by_chunk = [_shrunk(centred(chunk), left, codes, sample.groups) for chunk in chunks]
        evidence, gains, own = map(np.concatenate, zip(*by_chunk, strict=True))
        passes = evidence > _LEAST_EVIDENCE + np.log(len(evidence))
        if not passes.any():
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
        log_factors = (slopes**2 / variances * ratios / (1 + ratios) - np.log1p(ratios)).sum((0, 2)) / 2
        # The second of two shares only mirrors the first.
        return log_factors / min(2, targets.shape[1])

    evidence = np.array([evidence_for(prior) for prior in priors])
    best = priors[evidence.argmax(0)][:, None]
    shrunk = slopes * best / (best + variances)
    return evidence.max(0), (shrunk * slopes * spreads).sum((0, 2)), shrunk.transpose(1, 0, 2)
