"""How much the images matter, in the target's own units: unseen images ranked by the model, and cut in five."""

import numpy as np

from imgattr_dist.arrays import Floats, Integers, codes_of
from imgattr_dist.insights.verdict import controls_for
from imgattr_dist.learning.data.controls import Baseline
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.validation.held_out import HeldOut


def fifths_of(data: Dataset, held: HeldOut, weights: Floats, *, category_is_target: bool) -> dict[str, list[float]]:
    """For each stated outcome, the mean label of each fifth, from that ranked lowest to that ranked highest.

    Each fifth takes its share of every category, so that a rich one is no credit to the images. Predictions are net of
    what the verdict holds equal, and a score's labels are net of the controls.
    """
    outputs = data.target.stated_outcomes
    rows = np.flatnonzero(held.counted)
    if len(rows) < 5:
        return {}
    baseline = Baseline(controls_for(data, held, category_is_target=category_is_target), weights)
    predicted = baseline.residuals(held.by_images[:, outputs].astype(float)).round(9)
    categories = np.zeros(len(rows), int) if category_is_target else codes_of(data.category_codes[rows])
    fifths = {}
    for output, own in zip(outputs, predicted[rows].T, strict=True):
        ranked = rows[np.argsort(_standing(own, categories))]
        labels = held.levelled_observed[:, output]
        means = [float(np.average(labels[fifth], 0, weights[fifth])) for fifth in np.array_split(ranked, 5)]
        fifths[data.target.outcomes[output]] = means
    return fifths


def _standing(values: Floats, categories: Integers) -> Floats:
    """From 0 to 1 within each category. Chance settles ties, and spreads a small category over the whole range."""
    chance = np.random.default_rng(0).random(len(values))
    sizes = np.bincount(categories)
    places = np.argsort(np.lexsort((chance, values, categories))) - (np.cumsum(sizes) - sizes)[categories]
    return (places + chance) / sizes[categories]
