"""The pictures of a training run: what is said of each, and how a few are picked from many."""

import numpy as np

from imgattr_dist.arrays import Floats, Integers, Mask
from imgattr_dist.insights.analysis import Analysis
from imgattr_dist.insights.wording import amount, exact
from imgattr_dist.learning.data.targets import Distribution
from imgattr_dist.report.page import Card
from imgattr_dist.runs.tables import ImageLabels


class Cards:
    """Makes the card of any row of a run's dataset, with the label and prediction that predictions.csv has."""

    def __init__(self, analysis: Analysis) -> None:
        self._data = analysis.data
        self.labels = ImageLabels.of(analysis)
        self._random = np.random.default_rng(0)
        self.is_listed: Mask = np.zeros(len(self._data), bool)
        self.is_listed[self.labels.first_rows] = True

    def of(self, row: int, output: int | None = None, *facts: tuple[str, str]) -> Card:
        """Where there are several outcomes, it tells of that at `output`, or else of the likeliest."""
        label = self.label(self.labels.observed[row], output)
        predicted = self._prediction(row, output)
        return Card(self._data.images[row], label, [("Label", label), ("Predicted", predicted), *facts])

    def label(self, values: Floats, output: int | None) -> str:
        target = self._data.target
        if isinstance(target, Distribution):
            return self._share(values, output)
        label = target.as_label(values)
        return label if isinstance(label, str) else exact(label)

    def highest(self, values: Floats, count: int, among: Mask | None = None) -> Integers:
        """The rows with the highest values, each from another group."""
        among = (self.is_listed if among is None else among) & ~np.isnan(values)
        # Ties fall at random, or every "not shown" would have the same few pictures.
        rows = self._random.permutation(np.flatnonzero(among))
        rows = rows[np.argsort(-values[rows], kind="stable")]
        return rows[np.sort(np.unique(self._data.groups[rows], return_index=True)[1])[:count]]

    def _prediction(self, row: int, output: int | None) -> str:
        predicted = self.labels.predicted[row]
        return self._share(predicted, output) if self._data.target.in_shares else amount(predicted[0])

    def _share(self, shares: Floats, output: int | None) -> str:
        output = int(shares.argmax()) if output is None else output
        return f"{shares[output]:.0%} {self._data.target.outcomes[output]}"
