"""What the report shows of a distribution: predicted beside voted shares, and the images behind a sparse prediction."""

from dataclasses import dataclass, field, replace

import numpy as np

from imgattr_dist.arrays import Floats, Integers, sample_rows
from imgattr_dist.insights.analysis import Analysis
from imgattr_dist.learning.data.targets import Distribution
from imgattr_dist.learning.models.sparse import Mixture
from imgattr_dist.learning.validation.metrics import divergence

_EXAMPLES, _SOURCES, _BARS = 8, 4, 10
# Of the examples, every other one is rebuilt.
_REBUILT = slice(1, None, 2)


@dataclass(frozen=True)
class Example:
    """`bars` are (outcome, voted, predicted). `sources` are (image, weight, its top outcome), of `source_count`."""

    image: str
    divergence: float
    bars: list[tuple[str, float, float]]
    sources: list[tuple[str, float, str]] = field(default_factory=list)
    source_count: int = 0


@dataclass(frozen=True)
class Examples:
    held_out: list[Example] = field(default_factory=list)
    rebuilt: list[Example] = field(default_factory=list)

    @property
    def images(self) -> list[str]:
        return [example.image for example in self.held_out] + [s[0] for e in self.rebuilt for s in e.sources]

    @property
    def largest_share(self) -> float:
        """All bars are drawn to this one scale."""
        return max(max(shares) for example in self.held_out + self.rebuilt for _, *shares in example.bars)


def distribution_examples(analysis: Analysis) -> Examples:
    """Empty for other kinds of target."""
    if not isinstance(analysis.data.target, Distribution):
        return Examples()
    rows, sparse = _from_best_to_worst(analysis), analysis.final.candidates.get("sparse")
    held_out = [_example(analysis, row, analysis.held_out.predicted[row]) for row in rows]
    if not sparse or not isinstance(sparse.predictor, Mixture):
        return Examples(held_out)
    return Examples(held_out, [_rebuilt(analysis, row, sparse.predictor) for row in rows[_REBUILT]])


def _from_best_to_worst(analysis: Analysis) -> Integers:
    """Evenly spaced in rank of error, so that they flatter nothing, and each from another group."""
    rows = np.unique(analysis.data.groups, return_index=True)[1]
    ranked = rows[
        np.argsort(divergence(analysis.data.observed[rows], analysis.held_out.predicted[rows]), kind="stable")
    ]
    return np.array([part[len(part) // 2] for part in np.array_split(ranked, min(_EXAMPLES, len(ranked)))])


def _example(analysis: Analysis, row: int, predicted: Floats) -> Example:
    data = analysis.data
    voted = data.observed[row]
    largest = np.sort(np.argsort(-np.maximum(voted, predicted), kind="stable")[:_BARS])
    bars = [(data.target.outcomes[outcome], voted[outcome], predicted[outcome]) for outcome in largest]
    return Example(data.images[row], divergence(voted[None], predicted[None])[0], bars)


def _rebuilt(analysis: Analysis, row: int, mixture: Mixture) -> Example:
    data, scaler = analysis.data, analysis.final.scaler
    # With its own group among the sources, an image would only be rebuilt from itself.
    others = np.flatnonzero(data.groups != data.groups[row])
    others = others[sample_rows(len(others), len(mixture.rows), analysis.options.seed)]
    mixture = replace(mixture, rows=scaler.transform(data.values[others]), shares=data.observed[others])
    (nearest,), (weights,) = mixture.sources(scaler.transform(data.values[[row]]))
    sources, count = others[nearest], int(np.count_nonzero(weights))
    heaviest = [
        (data.images[sources[i]], weights[i], data.target.outcomes[data.observed[sources[i]].argmax()])
        for i in np.argsort(-weights, kind="stable")[: min(_SOURCES, count)]
    ]
    return replace(_example(analysis, row, weights @ data.observed[sources]), sources=heaviest, source_count=count)
