"""Labels and predictions on equal terms, so that a model is judged on the question that was asked."""

from dataclasses import replace

import numpy as np

from imgattr_dist.arrays import Floats, Integers, Mask
from imgattr_dist.learning.data.controls import Baseline
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.data.target_scale import TargetTransform, class_cuts


class Yardstick:
    """Where controls or sets are held equal, it takes what they explain out of a score. Classes stay as they are."""

    def __init__(self, data: Dataset, transform: TargetTransform, weights: Floats) -> None:
        self._data, self._transform, self._weights = data, transform, weights
        self._baseline = Baseline(data.compared, weights) if data.compared and transform.scale else None
        # A number with two values is a yes or no, and those remain its classes.
        self._levels_classes = self._baseline is not None and len(np.unique(data.observed)) > 2
        self.observed = self.levelled(data.observed)

    def levelled(self, values: Floats) -> Floats:
        """From and to the target's own units."""
        if self._baseline is None:
            return values
        working = self._transform.working(values)
        left = self._baseline.residuals(working).round(9)  # Or a constant guess would correlate by its rounding.
        return self._transform.own_units(left + np.average(working, 0, self._weights))

    def for_classes(self, values: Floats) -> Floats:
        return self.levelled(values) if self._levels_classes else values

    def fitted_classes(self, count: int) -> tuple[TargetTransform, Integers]:
        """The transform with cuts that suit the levelled labels, and each row's class."""
        observed, transform = self.observed if self._levels_classes else self._data.observed, self._transform
        if self._levels_classes and len(cuts := class_cuts(observed[:, 0], count)) == count - 1:
            transform = replace(transform, cuts=cuts)
        return transform, transform.class_of(observed)

    @property
    def counted(self) -> Mask:
        """The rows that figures are of: one for each bag, and none that has no other to be compared with."""
        counted = np.ones(len(self._data), bool)
        if self._data.bags is not None:
            counted = np.isin(np.arange(len(counted)), np.unique(self._data.bags, return_index=True)[1])
        if self._baseline is not None and (comparable := counted & ~self._baseline.is_alone).any():
            return comparable
        return counted
