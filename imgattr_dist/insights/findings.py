"""Which attributes go with the target. Every attribute is tested, so no selection comes before the p-values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from scipy.stats import false_discovery_control

from imgattr_dist.arrays import Floats, Integers, codes_of, sample_rows
from imgattr_dist.insights.slopes import group_robust_slopes
from imgattr_dist.learning.data.attributes import Attribute
from imgattr_dist.learning.data.controls import Baseline
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.data.targets import Target
from imgattr_dist.learning.fitting.choice import ModelChoice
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
    selected_share: float
    cluster: int

    @property
    def prominence(self) -> float:
        """Strong over the range that comparable images span, and not just an echo of another attribute."""
        return abs(self.effect) * self.free_spread * (1 + self.selected_share)

    def sentence(self, target: Target) -> str:
        change = target.change("higher" if self.effect > 0 else "lower", self.outcome)
        return f"More {self.attribute.label} goes with {change}."


class _Test(NamedTuple):
    column: int
    output: int
    slope: float
    margin: float
    p: float
    q: float = 1


def find(data: Dataset, final: ModelChoice, weights: Floats, seed: int) -> list[Finding]:
    """The attributes that pass their test, strongest first. Clusters are numbered from 1 in that order."""
    baseline, groups = Baseline(data.categories, data.controls, weights), codes_of(data.groups)
    tested = np.flatnonzero(~data.interest_block)
    values = baseline.residuals(final.scaler.transform(data.values).take(tested, axis=1))
    target, outcomes = baseline.residuals(final.transform.working(data.observed)), data.target.outcomes
    if len(outcomes) == 2:  # One share says it all.
        target, outcomes = target[:, 1:], outcomes[1:]
    sample, spreads = Sample(values, target, weights, groups), values.std(0)
    tests = _passed(list(_test_each_attribute(sample, baseline.parameters)))
    if not tests:
        return []

    values /= np.where(spreads > 1e-3, spreads, np.inf).astype(values.dtype)
    shares, columns = _selected_shares(sample, seed), sorted({test.column for test in tests})
    cluster_of = dict(zip(columns, _clusters(values[sample_rows(len(data), 20_000, seed)][:, columns]), strict=True))
    units = final.transform.scale.slope(data.observed) if final.transform.scale else 1
    numbers: dict[tuple[int, int], int] = {}
    findings = []
    for column, output, slope, margin, _, q in tests:
        effect, low, high = units * slope, units * (slope - margin), units * (slope + margin)
        cluster = numbers.setdefault((output, cluster_of[column]), len(numbers) + 1)
        figures = (effect, low, high, q, spreads[column], shares[column, output], cluster)
        findings.append(Finding(data.attributes[tested[column]], tested[column], outcomes[output], *figures))
    return findings


def clusters_of(found: Sequence[Finding]) -> list[list[Finding]]:
    """Each cluster's most prominent finding leads it, and ranks it among the others."""
    clusters: dict[int, list[Finding]] = {}
    for finding in sorted(found, key=lambda finding: -finding.prominence):
        clusters.setdefault(finding.cluster, []).append(finding)
    return list(clusters.values())


def _test_each_attribute(sample: Sample, absorbed: int) -> Iterator[_Test]:
    """Regress each output on each attribute alone. `absorbed` parameters were taken out of both."""
    for output, target in enumerate(sample.target.T):
        for start in range(0, sample.values.shape[1], _BLOCK_COLUMNS):
            block = sample.values[:, start : start + _BLOCK_COLUMNS]
            slopes = group_robust_slopes(block, target, sample.weights, sample.groups, absorbed)
            margins, p_values = slopes.margin(INTERVAL), slopes.p
            for i in np.flatnonzero(np.isfinite(margins)).tolist():
                yield _Test(start + i, output, slopes.slope[i], margins[i], p_values[i])


def _passed(tests: list[_Test]) -> list[_Test]:
    """Those that Benjamini and Hochberg's correction leaves, with their `q`, steepest first."""
    q_values = false_discovery_control([test.p for test in tests]) if tests else []
    passed = [test._replace(q=q) for test, q in zip(tests, q_values, strict=True) if q <= FALSE_DISCOVERY_RATE]
    return sorted(passed, key=lambda test: -abs(test.slope))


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
        *_, last = lasso_path(Moments.of(sample.rows(half)), penalties)
        selected += last.weights != 0
    return selected / RESAMPLES


def _clusters(values: Floats) -> Integers:
    if values.shape[1] == 1:
        return np.ones(1, int)
    with np.errstate(invalid="ignore", divide="ignore"):
        distance = 1 - np.abs(np.nan_to_num(np.corrcoef(values.T))).clip(0, 1)
    return fcluster(linkage(squareform(distance, checks=False), "average"), 1 - TOGETHER, "distance")
