"""What metrics.json says of a recommender."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from imgattr_dist.recommendation.comparison import Comparison
from imgattr_dist.recommendation.recommender import Recommender
from imgattr_dist.recommendation.splits import Split
from imgattr_dist.sheets.keys import LeftOut
from imgattr_dist.sheets.times import date_of


def summary(model: Recommender, split: Split, comparison: Comparison, left_out: Sequence[LeftOut]) -> dict[str, Any]:
    test, users = split.test.held, split.test.held.buyers()
    return {
        "split": split.kind,
        "events": len(model.bought),
        "users": len(model.users),
        "items": len(model.images),
        "new_items": np.count_nonzero(model.sales == 0),
        "training_events": len(split.validation.known),
        "validation_events": len(split.validation.held),
        "test_events": len(test),
        "test_users": users.sum(),
        "returning_test_users": (users & split.test.known.buyers()).sum(),
        "test_candidates": len(split.test.candidates),
        "test_from": date_of(test.times.min()) if split.kind == "time" and test.times is not None else None,
        "tuned": len(comparison.tuned.qualities) > 0,
        "models": comparison.models,
        "left_out": [asdict(item) for item in left_out],
    }
