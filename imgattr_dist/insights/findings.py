"""Which attributes go with the target. Every attribute is tested, so no selection comes before the p-values."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from scipy.stats import false_discovery_control

from imgattr_dist.insights.slopes import group_robust_slopes
from imgattr_dist.learning.arrays import Floats, Integers, codes_of, sample_rows
from imgattr_dist.learning.data.controls import Baseline
from imgattr_dist.learning.data.dataset import Attribute, Dataset
from imgattr_dist.learning.fitting.candidates import Fit
from imgattr_dist.learning.models.base import Sample
from imgattr_dist.learning.models.linear import Moments, largest_penalty, lasso_path

FALSE_DISCOVERY_RATE = 0.05
INTERVAL = 0.95
RESAMPLES = 40
# Attributes whose mean absolute correlation is at least this form one cluster.
TOGETHER = 0.6
_RESAMPLE_ROWS = 10_000
_BLOCK_COLUMNS = 32


@dataclass(frozen=True)
class Finding:
    """`effect`, `low` and `high` are per standard deviation of the attribute, in the target's own units.

    `column` is the attribute's position in the dataset. `outcome` names the class or share that it goes with.
    """

    attribute: Attribute
    column: int
    outcome: str
    effect: float
    low: float
    high: float
    q: float
    # The attribute's deviation once category and controls are held equal, as a share of its whole deviation.
    free_spread: float
    selected_share: float = 0
    cluster: int = 0

    @property
    def prominence(self) -> float:
        """Strong over the range that comparable images span, and not just an echo of another attribute."""
        return abs(self.effect) * self.free_spread * (1 + self.selected_share)


def find(data: Dataset, fit: Fit, weights: Floats, seed: int) -> list[Finding]:
    """Strongest first; clusters are numbered from 1 in that order."""
    baseline, groups = Baseline(data.categories, data.controls, weights), codes_of(data.groups)
    values = baseline.residuals(fit.scaler.transform(data.values)[:, : -data.unscaled or None])
    target, outcomes = baseline.residuals(fit.outcome.working(data.observed)), data.outcomes
    if len(outcomes) == 2:  # One share says it all.
        target, outcomes = target[:, 1:], outcomes[1:]
    units = fit.outcome.scale.slope(data.observed) if fit.outcome.scale else 1

    tests, spreads = [], values.std(0)
    for outcome, column_target in zip(outcomes, target.T, strict=True):
        for start in range(0, values.shape[1], _BLOCK_COLUMNS):
            block = values[:, start : start + _BLOCK_COLUMNS]
            slopes = group_robust_slopes(block, column_target, weights, groups, baseline.parameters)
            rows = zip(units * slopes.slope, units * slopes.margin(INTERVAL), slopes.p, strict=True)
            for column, (effect, margin, p) in enumerate(rows, start):
                if np.isfinite(margin):
                    tests.append(
                        Finding(
                            data.attributes[column],
                            column,
                            outcome,
                            effect,
                            effect - margin,
                            effect + margin,
                            p,
                            spreads[column],
                        )
                    )
    adjusted = false_discovery_control([test.q for test in tests]) if tests else []
    passed = [replace(test, q=float(q)) for test, q in zip(tests, adjusted, strict=True) if q <= FALSE_DISCOVERY_RATE]
    if not passed:
        return []
    passed.sort(key=lambda finding: -abs(finding.effect))
    values /= np.where(spreads > 1e-3, spreads, np.inf).astype(values.dtype)
    shares = _selected_shares(Sample(values, target, weights, groups), seed)
    columns = sorted({finding.column for finding in passed})
    cluster_of = dict(zip(columns, _clusters(values[sample_rows(len(data), 20_000, seed)][:, columns]), strict=True))
    numbers: dict[tuple[str, int], int] = {}
    return [
        replace(
            finding,
            selected_share=float(shares[finding.column, outcomes.index(finding.outcome)]),
            cluster=numbers.setdefault((finding.outcome, cluster_of[finding.column]), len(numbers) + 1),
        )
        for finding in passed
    ]


def _selected_shares(sample: Sample, seed: int) -> Floats:
    """How often the Lasso keeps each attribute on a random half of the groups, at a penalty that keeps out noise."""
    random, count = np.random.default_rng(seed), sample.groups.max() + 1
    rows = min(len(sample) / 2, _RESAMPLE_ROWS)
    # Half the size that the largest chance correlation reaches.
    penalty = float(sample.target.std(0).mean()) * np.sqrt(2 * np.log(sample.values.shape[1] + 1) / rows) / 2
    penalties = np.geomspace(max(largest_penalty(sample), penalty), penalty, 4)
    selected = np.zeros((sample.values.shape[1], sample.target.shape[1]))
    for _ in range(RESAMPLES):
        half = np.flatnonzero(random.permutation(count)[sample.groups] < max(count // 2, 1))
        half = half[sample_rows(len(half), _RESAMPLE_ROWS, int(random.integers(2**31)))]
        (last,) = islice(lasso_path(Moments.of(sample.rows(half)), penalties), len(penalties) - 1, None)
        selected += last.weights != 0
    return selected / RESAMPLES


def _clusters(values: Floats) -> Integers:
    if values.shape[1] == 1:
        return np.ones(1, int)
    with np.errstate(invalid="ignore", divide="ignore"):
        distance = 1 - np.abs(np.nan_to_num(np.corrcoef(values.T))).clip(0, 1)
    return fcluster(linkage(squareform(distance, checks=False), "average"), 1 - TOGETHER, "distance")
