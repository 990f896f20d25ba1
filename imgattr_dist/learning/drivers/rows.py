"""The rows in which drivers are looked for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from imgattr_dist.arrays import Floats, Integers, Mask, Sparse, codes_of, flags_of, paired, sample_groups, sums_by
from imgattr_dist.learning.data.controls import Baseline, Controls
from imgattr_dist.learning.data.dataset import Dataset

# With this share of a group's images repeating another's label, the label is the group's and not the image's.
_SHARED_LABELS = 0.25
_MOST_LIKENESS = 0.9
# A factor with fewer levels than this can become dense columns.
_MOST_LEVELS = 60
# A factor varies within groups if it cuts them into this many times as many pieces.
_FEW_MORE = 1.1


@dataclass(frozen=True)
class Rows:
    """The `chosen` rows of a dataset. `all_scaled`, `all_targets` and `all_weights` are of the whole of it."""

    data: Dataset
    all_scaled: Floats
    all_targets: Floats
    all_weights: Floats
    chosen: Integers | slice

    def __len__(self) -> int:
        return len(self.weights)

    def some(self, rows: Mask | Integers) -> "Rows":
        """`rows` count among the chosen ones, and not among the dataset's."""
        chosen = np.arange(len(self.data))[self.chosen][rows]
        return Rows(self.data, self.all_scaled, self.all_targets, self.all_weights, chosen)

    def sampled(self, most: int, seed: int) -> "Rows":
        """At most this many, in whole groups."""
        return self if len(self) <= most else self.some(sample_groups(self.groups, most, seed))

    @cached_property
    def scaled(self) -> Floats:
        return self.all_scaled[self.chosen]

    @cached_property
    def shown(self) -> Sparse:
        return self.data.shown[self.chosen].tocsc()

    @cached_property
    def target(self) -> Floats:
        return self.all_targets[self.chosen]

    @cached_property
    def weights(self) -> Floats:
        return self.all_weights[self.chosen] / self.all_weights[self.chosen].mean()

    @cached_property
    def groups(self) -> Integers:
        return codes_of(self.data.groups[self.chosen])

    @cached_property
    def baseline(self) -> Baseline:
        """Category and the controls, fitted to these rows."""
        return Baseline(self.data.held_equal[self.chosen], self.weights)

    @cached_property
    def inflation(self) -> float:
        return self.baseline.inflation(self.groups)

    @cached_property
    def sets(self) -> Integers:
        assert self.data.sets is not None
        return codes_of(self.data.sets[self.chosen])

    def left(self, values: Floats) -> Floats:
        """What category and the controls leave of some columns, on the scale where rows count as independent."""
        left = self._less_group_means(self._weighted_residuals(values))
        axes = self._controls_within_groups
        return left if axes is None else left - axes @ (axes.T @ left)

    def as_weights(self, left: Floats) -> Floats:
        """Columns whose product with any values is that of the `left` ones with what is left of those values."""
        roots = np.sqrt(self.weights)[:, None]
        return self.baseline.residuals(self._less_group_means(left) / roots) * self.weights[:, None]

    def likeness(self, group_sums: Floats, squares: float) -> float:
        """The correlation between two residuals of one group, from their sums by group and their sum of squares."""
        pairs = (self._sizes * (self._sizes - 1)).sum()
        # Levels that span groups took some of the groups' variation with them.
        between = (group_sums**2).sum(1)
        squares += (self.inflation - 1) * float(between @ (1 / self._sizes))
        products = self.inflation * between.sum() - squares
        return float(np.clip(products / pairs / (squares / len(self)), 0, 1)) if pairs and squares else 0.0

    def _weighted_residuals(self, values: Floats) -> Floats:
        return self.baseline.residuals(values) * np.sqrt(self.weights)[:, None]

    def _less_group_means(self, values: Floats) -> Floats:
        if not self._shares_taken.any():
            return values
        return values - (sums_by(self.groups, values) * (self._shares_taken / self._sizes)[:, None])[self.groups]

    @cached_property
    def _controls_within_groups(self) -> Floats | None:
        """Orthonormal axes of the controls that vary within groups, on the scale of `left`.

        The baseline fits them to rows whose groups differ widely. Its errors would swamp what differs within a group.
        """
        if not self._shares_taken.any():
            return None
        controls = self.data.held_equal[self.chosen]
        others = Controls.none(len(self))
        columns = []
        for codes in map(codes_of, controls.factors):
            if codes.max() < _MOST_LEVELS and paired(self.groups, codes).max() > self.groups.max():
                columns.append(flags_of(codes))
            else:
                others = others.with_factor(codes)
        values = sparse.hstack([*columns, controls.regressors], "csr").toarray()
        if not values.shape[1]:
            return None
        residuals = Baseline(others, self.weights).residuals(values)
        values = self._less_group_means(residuals * np.sqrt(self.weights)[:, None])
        spreads, axes = np.linalg.eigh(values.T @ values)
        kept = spreads > 1e-9 * len(self)
        return values @ (axes[:, kept] / np.sqrt(spreads[kept]))

    @cached_property
    def _sizes(self) -> Floats:
        return np.bincount(self.groups).astype(float)

    @cached_property
    def _shares_taken(self) -> Floats:
        """How much of each group's mean to take out, as a model of random group effects does.

        None where a group's images share their label: that they do not differ then says nothing of their attributes.
        None, too, where a control with too many levels for `_controls_within_groups` varies within groups.
        """
        for codes in map(codes_of, self.data.held_equal[self.chosen].factors):
            if codes.max() >= _MOST_LEVELS and paired(self.groups, codes).max() > _FEW_MORE * len(self._sizes):
                return np.zeros(len(self._sizes))
        repeats = len(self) - len(np.unique(np.column_stack([self.groups, self.target]), axis=0))
        if repeats >= _SHARED_LABELS * (len(self) - len(self._sizes)):
            return np.zeros(len(self._sizes))
        residuals = self._weighted_residuals(self.target)
        likeness = min(self.likeness(sums_by(self.groups, residuals), (residuals**2).sum()), _MOST_LIKENESS)
        return 1 - np.sqrt((1 - likeness) / (1 + (self._sizes - 1) * likeness))
