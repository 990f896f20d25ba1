"""The parts of the published attractiveness protocol that `train` does not run."""

from typing import NamedTuple

import numpy as np

from imgattr_dist.insights.analysis import Analysis
from imgattr_dist.learning.models.lassonet import LassoNet
from imgattr_dist.records import Record
from imgattr_dist.threads import one_thread

CONTENT = "content"
NOISE_COLUMNS = 500
_TOP = 100


class NoiseCheck(Record):
    """How many real attributes rank in LassoNet's top hundred among columns of noise, and how many would by chance."""

    real_in_top_100: int
    chance: float


class Arm(NamedTuple):
    """One half of the study."""

    name: str
    analysis: Analysis
    noise_check: NoiseCheck


def noise_check(analysis: Analysis) -> NoiseCheck:
    """Add columns of pure noise, rank all columns by LassoNet importance, and count the real ones at the top."""
    data, final, seed = analysis.data, analysis.final, analysis.options.seed
    random, real = np.random.default_rng(seed), len(data.attributes)
    noise = random.standard_normal((len(data), NOISE_COLUMNS), np.float32)
    values, target = np.hstack([final.scaler.transform(data.values), noise]), final.transform.working(data.observed)
    with one_thread():
        network = LassoNet(random_state=seed).fit(values, target, analysis.sample_weights, data.groups)
    # Shuffled first, so that ties favour neither side.
    order = random.permutation(values.shape[1])
    top = order[np.argsort(-network.feature_importances_[order], kind="stable")[:_TOP]]
    return NoiseCheck(real_in_top_100=(top < real).sum(), chance=_TOP * real / values.shape[1])
