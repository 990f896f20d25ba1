"""The parts of the published attractiveness protocol that `train` does not run."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from imgattr_dist.insights.analysis import Analysis
from imgattr_dist.learning.models.lassonet import LassoNet
from imgattr_dist.threads import one_thread

CONTENT = "content"
NOISE_COLUMNS = 500
_TOP = 100


@dataclass(frozen=True)
class Arm:
    """One half of the study."""

    name: str
    analysis: Analysis
    noise_check: dict[str, float]

    @property
    def metrics(self) -> dict[str, Any]:
        kept = ("attributes", "pearson", "spearman", "accuracy", "chance", "models")
        return {name: self.analysis.metrics[name] for name in kept} | {"noise_check": self.noise_check}


def noise_check(analysis: Analysis) -> dict[str, float]:
    """Add columns of pure noise, rank all by LassoNet importance, and count the real ones in the top hundred."""
    data, fit, seed = analysis.data, analysis.evaluation.final, analysis.protocol.seed
    random = np.random.default_rng(seed)
    real = len(data.attributes)
    values = np.hstack(
        [fit.scaler.transform(data.values), random.standard_normal((len(data), NOISE_COLUMNS), np.float32)]
    )
    with one_thread():
        model = LassoNet(random_state=seed).fit(
            values, fit.outcome.working(data.observed), analysis.weights, data.groups
        )
    # Shuffled first, so that ties favour neither side.
    order = random.permutation(values.shape[1])
    top = order[np.argsort(-model.feature_importances_[order], kind="stable")[:_TOP]]
    return {"real_in_top_100": int((top < real).sum()), "chance": _TOP * real / values.shape[1]}
