"""The target that models learn when there are controls."""

from dataclasses import replace

import numpy as np

from imgattr_dist.learning.data.controls import Baseline
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.models import Ridge
from imgattr_dist.learning.models.base import Sample


def less_controls(data: Dataset, sample: Sample) -> Sample:
    """The target less what the controls add to it, estimated beside the attributes.

    Models learn the rest, so they neither credit an image with its listing's age nor need that age to score it.
    """
    if not data.controls and data.champions is None:
        return sample
    baseline = Baseline(data.held_equal, sample.weights)
    if data.question.is_within and data.sets is not None and baseline.parameters == len(np.unique(data.sets)):
        return sample  # Each set has one value of every control, which goes with the set's mean.
    left = replace(sample, values=baseline.residuals(sample.values), target=baseline.residuals(sample.target))
    unexplained = sample.target - Ridge().fit_sample(left).predictor_.predict(sample.values)
    *of_factors, _of_category, of_regressors = baseline.parts(unexplained, data.held_equal)
    return replace(sample, target=sample.target - sum(of_factors) - of_regressors)
