"""The parts of the published attractiveness protocol that `train` does not run."""

from typing import NamedTuple

import numpy as np

from imgattr_dist.insights.analysis import Analysis
from imgattr_dist.learning.models.lassonet import LassoNet
from imgattr_dist.learning.validation.comparison import corrected_paired_p
from imgattr_dist.records import Record
from imgattr_dist.threads import one_thread

CONTENT = "content"
NOISE_COLUMNS = 500
_TOP = 100


class NoiseCheck(Record):
    """How many real attributes rank in LassoNet's top hundred among columns of noise, and how many would by chance."""

    real_in_top_100: int
    chance: float


class ContentGain(Record):
    """How far content raises the whole procedure's accuracy, and the corrected paired test of that over the folds."""

    accuracy: float
    p: float


class Arm(NamedTuple):
    """One half of the study."""

    name: str
    analysis: Analysis
    noise_check: NoiseCheck


def content_gain(without: Analysis, with_content: Analysis) -> ContentGain:
    """Compare the two halves of a study, which share their folds."""
    gains, overall = [], []
    for repeat in range(without.options.repeats):
        before, after = (analysis.validation.held_out(repeat) for analysis in (without, with_content))
        gain = (after.predicted_class == after.observed_class) * 1.0 - (before.predicted_class == before.observed_class)
        folds = (np.flatnonzero(after.fold == fold) for fold in range(without.options.folds))
        gains.append([gain[after.counted_among(rows)].mean() for rows in folds])
        overall.append(gain[after.counted].mean())
    return ContentGain(accuracy=np.mean(overall), p=corrected_paired_p(np.array(gains)))


def noise_check(analysis: Analysis) -> NoiseCheck:
    """Add columns of pure noise, rank all columns by LassoNet importance, and count the real ones at the top."""
    data, final, seed = analysis.data, analysis.final, analysis.options.seed
    random = np.random.default_rng(seed)
    real = len(data.attributes)
    noise = random.standard_normal((len(data), NOISE_COLUMNS), np.float32)
    values = np.hstack([final.scaler.transform(data.values), noise])
    target = final.transform.working(data.observed)
    with one_thread():
        network = LassoNet(random_state=seed).fit(values, target, analysis.sample_weights, data.groups)
    # Shuffled first, so that ties favour neither side.
    order = random.permutation(values.shape[1])
    top = order[np.argsort(-network.feature_importances_[order], kind="stable")[:_TOP]]
    return NoiseCheck(real_in_top_100=(top < real).sum(), chance=_TOP * real / values.shape[1])
