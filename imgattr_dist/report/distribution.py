"""What the report shows of a distribution: predicted beside voted shares, and the images behind a sparse prediction."""

from dataclasses import dataclass, field, replace

import numpy as np

from imgattr_dist.arrays import Floats, Integers, sample_rows
from imgattr_dist.insights.analysis import Analysis
from imgattr_dist.insights.wording import places
from imgattr_dist.learning.data.targets import Distribution
from imgattr_dist.learning.models.sparse import Mixture
from imgattr_dist.learning.validation.metrics import divergence
from imgattr_dist.report.cards import Cards
from imgattr_dist.report.page import Card

_EXAMPLES = 8
_SOURCES = 4
_BARS = 10
# Of the examples, every other one is rebuilt.
_REBUILT = slice(1, None, 2)


@dataclass(frozen=True)
class Example:
    """`bars` are (outcome, voted, predicted). `sources` are the heaviest of the images that it was rebuilt from."""

    card: Card
    bars: list[tuple[str, float, float]]
    sources: list[Card] = field(default_factory=list)
    other_sources: int = 0
    other_weight: float = 0


@dataclass(frozen=True)
class Examples:
    held_out: list[Example] = field(default_factory=list)
    rebuilt: list[Example] = field(default_factory=list)

    @property
    def largest_share(self) -> float:
        """All bars are drawn to this one scale."""
        return max(max(shares) for example in self.held_out + self.rebuilt for _, *shares in example.bars)


def distribution_examples(analysis: Analysis, cards: Cards) -> Examples:
    """Empty for other kinds of target."""
    if not isinstance(analysis.data.target, Distribution):
        return Examples()
    rows = _from_best_to_worst(analysis, cards)
    sparse = analysis.final.candidates.get("sparse")
    held_out = [_example(analysis, cards, row, cards.labels.predicted[row]) for row in rows]
    if not sparse or not isinstance(sparse.predictor, Mixture):
        return Examples(held_out)
    return Examples(held_out, [_rebuilt(analysis, cards, row, sparse.predictor) for row in rows[_REBUILT]])


def _from_best_to_worst(analysis: Analysis, cards: Cards) -> Integers:
    """Evenly spaced in rank of error, so that they flatter nothing, and each from another group."""
    rows = np.unique(analysis.data.groups, return_index=True)[1]
    labels = cards.labels
    ranked = rows[np.argsort(divergence(labels.observed[rows], labels.predicted[rows]), kind="stable")]
    return np.array([part[len(part) // 2] for part in np.array_split(ranked, min(_EXAMPLES, len(ranked)))])


def _example(analysis: Analysis, cards: Cards, row: int, predicted: Floats) -> Example:
    voted = cards.labels.observed[row]
    outcomes = analysis.data.target.outcomes
    largest = np.sort(np.argsort(-np.maximum(voted, predicted), kind="stable")[:_BARS])
    card = cards.of(row)._replace(caption=f"Divergence {places(divergence(voted[None], predicted[None])[0])}")
    return Example(card, [(outcomes[outcome], voted[outcome], predicted[outcome]) for outcome in largest])


def _rebuilt(analysis: Analysis, cards: Cards, row: int, mixture: Mixture) -> Example:
    data, scaler = analysis.data, analysis.final.scaler
    # With its own group among the sources, an image would only be rebuilt from itself.
    others = np.flatnonzero(data.groups != data.groups[row])
    others = others[sample_rows(len(others), len(mixture.rows), analysis.options.seed)]
    mixture = replace(mixture, rows=scaler.transform(data.values[others]), shares=data.observed[others])
    (nearest,), (weights,) = mixture.sources(scaler.transform(data.values[[row]]))
    sources = others[nearest]
    count = int(np.count_nonzero(weights))
    heaviest = np.argsort(-weights, kind="stable")[: min(_SOURCES, count)]
    return replace(
        _example(analysis, cards, row, weights @ data.observed[sources]),
        sources=[cards.of(sources[place])._replace(badge=f"Weight {weights[place]:.0%}") for place in heaviest],
        other_sources=count - len(heaviest),
        other_weight=1 - weights[heaviest].sum(),
    )
