"""Labels and predictions on equal terms, so that a model is judged on the question that was asked."""

from dataclasses import replace

import numpy as np

from imgattr_dist.arrays import Floats, Integers, Mask, codes_of
from imgattr_dist.learning.data.controls import Baseline
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.data.sets import centred, differing
from imgattr_dist.learning.data.target_scale import TargetTransform, class_cuts
from imgattr_dist.learning.validation.metrics import as_shares


class Yardstick:
    """Takes what the controls and sets explain out of both a score and its predictions.

    Answers such as yes and no stay as they are. Within sets, only the sets whose answers differ count, and each one's
    predictions are moved to the same mean. `counted` marks the rows that figures are of, with one for each bag.
    """

    def __init__(self, data: Dataset, transform: TargetTransform, weights: Floats) -> None:
        self._data, self._transform, self._weights = data, transform, weights
        self._baseline = Baseline(data.compared, weights) if data.compared and not data.has_answers else None
        self._sets = codes_of(data.sets) if data.sets is not None and data.question.is_within else None
        self.observed = self.levelled(data.observed) if self._baseline else data.observed
        self.counted: Mask = np.ones(len(data), bool)
        if data.bags is not None:
            self.counted = np.isin(np.arange(len(data)), np.unique(data.bags, return_index=True)[1])
        comparable = self.counted
        if self._baseline:
            comparable = self.counted & ~self._baseline.is_alone
        elif self._sets is not None:
            comparable = self.counted & differing(data.observed, self._sets, np.arange(len(data)))[self._sets]
        self.counted = comparable if comparable.any() else self.counted

    def levelled(self, predicted: Floats) -> Floats:
        """From and to the target's own units. Rounded, or a constant guess would correlate by its last digits."""
        if self._baseline:
            working = self._transform.working(predicted)
            left = self._baseline.residuals(working).round(9)
            return self._transform.own_units(left + np.average(working, 0, self._weights))
        if self._sets is None:
            return predicted
        moved = centred(predicted.astype(float), self._sets).round(9) + self.observed[self.counted].mean(0)
        return as_shares(moved) if self._data.target.in_shares else moved

    def fitted_classes(self, count: int) -> tuple[TargetTransform, Integers]:
        """The transform with cuts that suit the levelled labels, and each row's class."""
        transform = self._transform
        if self._baseline and len(cuts := class_cuts(self.observed[:, 0], count)) == count - 1:
            transform = replace(transform, cuts=cuts)
        return transform, transform.class_of(self.observed)
