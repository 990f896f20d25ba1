"""How good predictions are."""

import numpy as np
from scipy.special import xlogy
from scipy.stats import rankdata

from imgattr_dist.learning.arrays import Floats, Integers, pearson, spearman

# Sparse predictions would otherwise make the divergence infinite.
SHARE_FLOOR = 1e-6


def score_measures(observed: Floats, predicted: Floats) -> dict[str, float]:
    error = float(np.mean((observed - predicted) ** 2))
    return {
        "pearson": pearson(observed, predicted),
        "spearman": spearman(observed, predicted),
        "r2": 1 - error / observed.var() if observed.var() else 0.0,
        "rmse": error**0.5,
    }


def class_measures(observed: Integers, predicted: Integers) -> dict[str, float]:
    size = max(observed.max(), predicted.max()) + 1
    hits, truths, claims = (
        np.bincount(c, minlength=size) for c in (observed[observed == predicted], observed, predicted)
    )
    return {
        "accuracy": float(hits.sum() / len(observed)),
        "balanced_accuracy": float(np.mean(hits[truths > 0] / truths[truths > 0])),
        "macro_f1": float(np.mean(2 * hits[truths + claims > 0] / (truths + claims)[truths + claims > 0])),
    }


def mean_auc(observed: Integers, shares: Floats) -> float:
    """The area under the ROC curve of each class against the rest, averaged."""
    areas = []
    for code in np.unique(observed):
        members = observed == code
        if others := int((~members).sum()):
            areas.append((rankdata(shares[:, code])[members].mean() - (members.sum() + 1) / 2) / others)
    return float(np.mean(areas)) if areas else 0.5


def divergence(observed: Floats, predicted: Floats) -> Floats:
    """Kullback-Leibler, in nats, one number a row."""
    floored = np.maximum(predicted, SHARE_FLOOR)
    return (xlogy(observed, observed) - observed * np.log(floored / floored.sum(1, keepdims=True))).sum(1)


def distribution_measures(observed: Floats, predicted: Floats) -> dict[str, float]:
    """`r2` is the squared correlation across outcomes, and 0 for an image where either side is flat."""
    left, right = (shares - shares.mean(1, keepdims=True) for shares in (observed, predicted))
    spread = (left**2).sum(1) * (right**2).sum(1)
    return {
        "kl": float(divergence(observed, predicted).mean()),
        "ssd": float(((observed - predicted) ** 2).sum(1).mean()),
        "bhattacharyya": float(np.sqrt(observed * predicted.clip(0)).sum(1).mean()),
        "r2": float(((left * right).sum(1) ** 2 / np.where(spread > 1e-18, spread, np.inf)).mean()),
    }


def all_measures(
    kind: str, observed: Floats, predicted: Floats, classes: Integers, called: Integers
) -> dict[str, float]:
    measures = class_measures(classes, called)
    if kind == "score":
        if classes.max() == 1:
            measures["auc"] = mean_auc(classes, np.hstack([-predicted, predicted]))
        return score_measures(observed[:, 0], predicted[:, 0]) | measures
    if kind == "distribution":
        return distribution_measures(observed, predicted) | measures
    return measures | {"auc": mean_auc(classes, predicted)}
