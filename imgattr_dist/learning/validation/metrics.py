"""How good predictions are."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import stats
from sklearn.metrics import (
    accuracy_score,
    average_precision_score,
    f1_score,
    r2_score,
    recall_score,
    roc_auc_score,
    root_mean_squared_error,
)

from imgattr_dist.arrays import Floats, Integers, Mask
from imgattr_dist.learning.data.targets import Classes, Distribution, Score, Target
from imgattr_dist.records import Record

# Sparse predictions would otherwise make the divergence infinite.
SHARE_FLOOR = 1e-6
_TOP_SHARE = 0.1


class Metrics(Record):
    """Only those that suit the target are set. `chance` is the share of the largest class.

    Where one of two classes is rare, `rare_found` is the share of it in the tenth of the rows predicted likeliest.
    """

    pearson: float | None = None
    spearman: float | None = None
    kl: float | None = None
    ssd: float | None = None
    bhattacharyya: float | None = None
    r2: float | None = None
    rmse: float | None = None
    accuracy: float | None = None
    balanced_accuracy: float | None = None
    macro_f1: float | None = None
    auc: float | None = None
    chance: float | None = None
    kl_of_mean: float | None = None
    weighted_pearson: float | None = None
    rare_found: float | None = None
    average_precision: float | None = None

    def __or__(self, other: "Metrics") -> "Metrics":
        return self.model_copy(update=other.model_dump(exclude_unset=True))

    @classmethod
    def across(cls, many: Sequence["Metrics"], statistic: Callable[[list[float]], Any] = np.mean) -> "Metrics":
        """A statistic, over folds or repeats, of each metric that all of them have."""
        names = set.intersection(*(metrics.model_fields_set for metrics in many))
        return cls(**{name: statistic([getattr(metrics, name) for metrics in many]) for name in names})


def pearson(first: Floats, second: Floats, weights: Floats | None = None) -> float:
    """0 where either is constant."""
    if len(first) < 2 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    covariance = np.cov(first, second, aweights=weights)
    return float(covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]))


def spearman(first: Floats, second: Floats) -> float:
    """0 where either is constant."""
    return float(stats.spearmanr(first, second).statistic) if np.ptp(first) and np.ptp(second) else 0.0


def divergence(observed: Floats, predicted: Floats) -> Floats:
    """Kullback-Leibler, in nats, one number a row."""
    return stats.entropy(observed, np.maximum(predicted, SHARE_FLOOR), axis=1)


def as_shares(values: Floats) -> Floats:
    """Rows that sum to 1, from a linear model's guesses, which may fall below 0."""
    values = values.clip(SHARE_FLOOR)
    return values / values.sum(1, keepdims=True)


def class_metrics(observed: Integers, predicted: Integers) -> Metrics:
    """From each row's observed and predicted class."""
    return Metrics(
        accuracy=accuracy_score(observed, predicted),
        balanced_accuracy=recall_score(observed, predicted, labels=np.unique(observed), average="macro"),
        macro_f1=f1_score(observed, predicted, average="macro"),
    )


def score_metrics(observed: Floats, predicted: Floats, classes: Integers) -> Metrics:
    """Scores come as one column. With two `classes`, `auc` says how well the prediction parts them."""
    truth, guess = observed[:, 0], predicted[:, 0]
    metrics = Metrics(
        pearson=pearson(truth, guess),
        spearman=spearman(truth, guess),
        r2=r2_score(truth, guess) if np.ptp(truth) else 0,
        rmse=root_mean_squared_error(truth, guess),
    )
    if classes.max() != 1:
        return metrics
    return metrics | auc_metrics(observed, np.hstack([-predicted, predicted]), classes)


def auc_metrics(observed: Floats, predicted: Floats, classes: Integers) -> Metrics:
    """The area under the ROC curve of each class that occurs against the rest, averaged; 0.5 if only one occurs."""
    present = np.unique(classes)
    return Metrics(auc=roc_auc_score(classes[:, None] == present, predicted[:, present]) if len(present) > 1 else 0.5)


def rare_metrics(is_rare: Mask, likelihood: Floats) -> Metrics:
    """For a class so rare that always guessing the other is nearly as accurate as any model."""
    edge = np.quantile(likelihood, 1 - _TOP_SHARE, method="higher")
    above, tied = likelihood > edge, likelihood == edge
    taken = above + tied * (_TOP_SHARE * len(likelihood) - above.sum()) / tied.sum()
    return Metrics(rare_found=taken[is_rare].mean(), average_precision=average_precision_score(is_rare, likelihood))


def distribution_metrics(observed: Floats, predicted: Floats, classes: Integers) -> Metrics:
    """`r2` is the squared correlation across outcomes, and 0 for an image where either side is flat."""
    varying = observed.std(1) * predicted.std(1) * observed.shape[1] > 1e-9
    correlations = stats.pearsonr(observed[varying], predicted[varying], axis=1).statistic
    return Metrics(
        kl=divergence(observed, predicted).mean(),
        ssd=((observed - predicted) ** 2).sum(1).mean(),
        bhattacharyya=np.sqrt(observed * predicted.clip(0)).sum(1).mean(),
        r2=(correlations**2).sum() / len(observed),
    )


def all_metrics(target: Target, observed: Floats, predicted: Floats, classes: Integers, called: Integers) -> Metrics:
    """From values in the target's own units, and the observed `classes` beside those that were `called`."""
    of_kind = {Score: score_metrics, Classes: auc_metrics, Distribution: distribution_metrics}[type(target)]
    return of_kind(observed, predicted, classes) | class_metrics(classes, called)
