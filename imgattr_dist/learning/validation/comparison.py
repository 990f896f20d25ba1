"""Whether models really differ, over repeated cross-validation."""

from itertools import combinations
from typing import Any

import numpy as np
from scipy import stats

from imgattr_dist.learning.arrays import Floats
from imgattr_dist.learning.validation.cross_validation import Evaluation

MEASURES = {"score": "r2", "classes": "balanced_accuracy", "distribution": "kl"}


def measures_by_model(evaluation: Evaluation, kind: str) -> dict[str, Floats]:
    """(repeats, folds) of the main measure, for each model that has it."""
    measure = MEASURES[kind]
    names = [name for name, measures in evaluation.folds[0][0].measures.items() if measure in measures]
    return {
        name: np.array([[f.measures[name][measure] for f in folds] for folds in evaluation.folds]) for name in names
    }


def compare_models(evaluation: Evaluation, kind: str) -> dict[str, Any] | None:
    """None for a single model. Kruskal-Wallis needs repeats, and takes them for independent, which they are not."""
    measures = measures_by_model(evaluation, kind)
    if len(measures) < 2:
        return None
    pairs = list(combinations(measures, 2))
    adjusted = holm([corrected_paired_p(measures[first] - measures[second]) for first, second in pairs])
    means = [values.mean(1) for values in measures.values()]
    return {
        "measure": MEASURES[kind],
        "kruskal_wallis_p": stats.kruskal(*means).pvalue if len(evaluation.folds) > 1 and np.ptp(means) else None,
        "pairs": [
            {"first": first, "second": second, "difference": (measures[first] - measures[second]).mean(), "p": p}
            for (first, second), p in zip(pairs, adjusted, strict=True)
        ],
    }


def corrected_paired_p(differences: Floats) -> float:
    """The t-test of Nadeau and Bengio, on (repeats, folds), which allows for folds sharing their training rows."""
    variance = (1 / differences.size + 1 / (differences.shape[1] - 1)) * differences.var(ddof=1)
    if not variance:
        return float(not differences.any())
    return float(2 * stats.t.sf(abs(differences.mean()) / variance**0.5, differences.size - 1))


def holm(p_values: list[float]) -> Floats:
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted
