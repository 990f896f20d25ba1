"""Training rows on the scales that models and drivers work on."""

from typing import NamedTuple

from imgattr_dist.arrays import Integers
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.data.target_scale import TargetTransform
from imgattr_dist.learning.data.weights import precision_weights
from imgattr_dist.learning.drivers.rows import Rows
from imgattr_dist.learning.fitting.scaling import Scaler
from imgattr_dist.learning.validation.yardstick import Yardstick


class Prepared(NamedTuple):
    """The fitted scales, all the `rows` on them, and each row's class."""

    scaler: Scaler
    transform: TargetTransform
    rows: Rows
    classes: Integers

    @classmethod
    def of(cls, data: Dataset, class_count: int) -> "Prepared":
        scaler = Scaler.fit(data.values, unscaled=data.interest_block)
        transform = data.target.fitted_transform(data.observed, class_count, weighted=data.weights is not None)
        working = transform.working(data.observed)
        weights = precision_weights(working, data.weights)
        transform, classes = Yardstick(data, transform, weights).fitted_classes(class_count)
        rows = Rows(data, scaler.transform(data.values), working, weights, slice(None))
        return cls(scaler, transform, rows, classes)
