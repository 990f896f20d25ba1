"""The drivers alone where some are split by sets, category or period, as a procedure that folds can test."""

from dataclasses import dataclass, field

import numpy as np

from imgattr_dist.arrays import Floats, Mask, sample_groups
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.data.target_scale import TargetTransform
from imgattr_dist.learning.drivers.effects import Effect, fit_drivers
from imgattr_dist.learning.drivers.rows import Rows
from imgattr_dist.learning.drivers.splits import MOST_SCANNED_ROWS, split_drivers
from imgattr_dist.learning.fitting.line_up import DRIVERS
from imgattr_dist.learning.fitting.prepared import Prepared
from imgattr_dist.learning.fitting.scaling import Scaler
from imgattr_dist.learning.fitting.views import View
from imgattr_dist.learning.validation.held_out import Outputs
from imgattr_dist.learning.validation.metrics import as_shares
from imgattr_dist.options import TrainOptions


@dataclass
class SplitAlone:
    """What cross-validation calls `Fitted`. It is never saved: an effect between sets needs the whole set."""

    scaler: Scaler
    transform: TargetTransform
    effects: list[Effect]
    average: Floats
    chosen: str = DRIVERS
    dropped: list[str] = field(default_factory=list)

    @classmethod
    def fit(cls, data: Dataset, options: TrainOptions) -> "SplitAlone":
        data = data.rows(sample_groups(data.groups, MOST_SCANNED_ROWS, options.seed))
        scaler, transform, rows, _ = Prepared.of(data, options.classes)
        whole = fit_drivers(rows, options.seed)
        split = split_drivers(rows, whole.effects, options.seed, is_logged=transform.is_logged)
        return cls(scaler, transform, split.effects, whole.model.intercept)

    def outputs(self, data: Dataset) -> Outputs:
        outputs = np.tile(self.average, (len(data), 1))
        rows = Rows(data, self.scaler.transform(data.values), outputs, np.ones(len(data)), slice(None))
        for effect in self.effects:
            levels = effect.found.term.levels(rows.scaled, rows.shown)
            outputs += effect.found.scope.applied(effect.fitted.at(levels), rows)
        outputs = View(bags=data.bags).of(outputs)
        return Outputs.plain(as_shares(outputs) if data.target.in_shares else outputs, self.average)

    def used(self, data: Dataset) -> dict[str, Mask]:
        return {}
