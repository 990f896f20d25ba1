"""How much the images matter, in the target's own units: unseen images ranked by the model, and cut in five."""

import numpy as np

from imgattr_dist.arrays import Floats
from imgattr_dist.insights.verdict import controls_for
from imgattr_dist.learning.data.controls import Baseline
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.validation.held_out import HeldOut


def fifths_of(data: Dataset, held: HeldOut, weights: Floats) -> dict[str, list[float]]:
    """For each stated outcome, the mean label of each fifth, from that ranked lowest to that ranked highest.

    Both ranks and labels are net of what the verdict holds equal, so that a rich category is no credit to the images.
    """
    outputs, rows = data.target.stated_outcomes, np.flatnonzero(held.counted)
    if len(rows) < 5:
        return {}
    baseline, observed = Baseline(controls_for(data, held), weights), data.observed[:, outputs]
    ranks = baseline.residuals(held.by_images[:, outputs].astype(float)).round(9)
    labels = baseline.residuals(observed) + baseline.mean(observed)
    # Rows are sorted by name, which must not settle ties.
    rows = np.random.default_rng(0).permutation(rows)
    fifths = {}
    for column, output in enumerate(outputs):
        ranked = rows[np.argsort(ranks[rows, column], kind="stable")]
        means = [np.average(labels[fifth, column], 0, weights[fifth]) for fifth in np.array_split(ranked, 5)]
        fifths[data.target.outcomes[output]] = np.clip(means, *np.percentile(observed[:, column], [0, 100])).tolist()
    return fifths
