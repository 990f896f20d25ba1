from dataclasses import replace

import numpy as np
import pytest

from imgattr_dist.learning.fitting.blending import blend, sound_members
from imgattr_dist.learning.fitting.candidates import FittedCandidate
from imgattr_dist.learning.fitting.contest import choose
from imgattr_dist.learning.fitting.line_up import Candidate
from imgattr_dist.learning.models.base import Sample


def test_the_blend_gives_way_only_to_a_clearly_better_model():
    # The gains deviate by 1 over 16 groups: two standard errors are 0.5.
    blend = 5 + np.tile([1.0, -1.0], 8)
    assert choose({"lasso": np.full(16, 4.6), "blend": blend}) == "blend"
    assert choose({"lasso": np.full(16, 4.4), "blend": blend}) == "lasso"
    assert choose({"lasso": np.full(16, 4.6), "ridge": blend}) == "lasso"


def test_a_model_that_has_failed_leaves_the_blend_and_a_weaker_one_stays():
    random = np.random.default_rng(0)
    signal, noise = random.normal(size=(2, 400, 1))
    sample = Sample(signal, signal + noise, np.ones(400), np.arange(400) // 4)
    assert sound_members({"good": signal, "weaker": 0.6 * signal, "failed": 0.05 * signal}, sample) == [
        "good",
        "weaker",
    ]
    assert len(sound_members({"one": 0.01 * signal, "other": -0.01 * signal}, replace(sample, target=noise))) == 2


def test_the_blend_leans_on_whichever_side_predicts():
    random = np.random.default_rng(0)
    signal, noise, other = random.normal(size=(3, 2000, 1))
    sample = Sample(signal, signal + noise, np.ones(2000), np.arange(2000))

    def weights(**outputs):
        rivals = {name: FittedCandidate(Candidate(name), sample.constant(), None, own) for name, own in outputs.items()}
        return blend(rivals, sample, 1).predictor.weights

    assert weights(embedding=signal, ridge=signal) == pytest.approx([0.5, 0.5])
    assert weights(embedding=signal, ridge=0.1 * other)[0] > 0.9
