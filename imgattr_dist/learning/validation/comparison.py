"""Whether models really differ, over repeated cross-validation."""

from itertools import combinations

import numpy as np
from pydantic import Field
from scipy import stats
from statsmodels.stats.multitest import multipletests

from imgattr_dist.arrays import Floats
from imgattr_dist.learning.validation.cross_validation import FoldResult
from imgattr_dist.records import Record


class Difference(Record):
    """The mean of `first` less `second`, and its p-value after Holm's correction."""

    first: str
    second: str
    difference: float
    p: float


class Comparison(Record):
    """Kruskal-Wallis needs repeats, and takes them for independent, which they are not."""

    metric: str = Field(serialization_alias="measure")
    kruskal_wallis_p: float | None
    pairs: list[Difference]


def by_model(folds: list[list[FoldResult]], metric: str) -> dict[str, Floats]:
    """(repeats, folds) of one metric, for each model that has it."""
    names = [name for name, metrics in folds[0][0].metrics.items() if getattr(metrics, metric) is not None]
    return {name: np.array([[getattr(f.metrics[name], metric) for f in repeat] for repeat in folds]) for name in names}


def compare_models(folds: list[list[FoldResult]], metric: str) -> Comparison | None:
    """Test every pair of models. None for a single model."""
    results = by_model(folds, metric)
    if len(results) < 2:
        return None
    gaps = {(first, second): results[first] - results[second] for first, second in combinations(results, 2)}
    _, adjusted, *_ = multipletests([corrected_paired_p(gap) for gap in gaps.values()], method="holm")
    pairs = [
        Difference(first=first, second=second, difference=gap.mean(), p=p)
        for ((first, second), gap), p in zip(gaps.items(), adjusted, strict=True)
    ]
    means = [values.mean(1) for values in results.values()]
    overall = stats.kruskal(*means).pvalue if len(folds) > 1 and np.ptp(means) else None
    return Comparison(metric=metric, kruskal_wallis_p=overall, pairs=pairs)


def corrected_paired_p(differences: Floats) -> float:
    """The t-test of Nadeau and Bengio, on (repeats, folds), which allows for folds sharing their training rows."""
    variance = (1 / differences.size + 1 / (differences.shape[1] - 1)) * differences.var(ddof=1)
    if not variance:
        return float(not differences.any())
    return float(2 * stats.t.sf(abs(differences.mean()) / variance**0.5, differences.size - 1))
