"""The long list: each attribute on its own. All are tested, so no selection comes before the p-values."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from scipy.stats import false_discovery_control

from imgattr_dist.arrays import Floats, Integers, codes_of, sample_rows
from imgattr_dist.attributes.naming import follows_its_name, is_count
from imgattr_dist.learning.data.attributes import Attribute
from imgattr_dist.learning.data.controls import Baseline
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.data.presence import MIN_SHOWING
from imgattr_dist.learning.fitting.choice import ModelChoice
from imgattr_dist.learning.models.base import Sample
from imgattr_dist.learning.models.linear import Moments, largest_penalty, lasso_path
from imgattr_dist.learning.validation.slopes import group_robust_slopes

FALSE_DISCOVERY_RATE = 0.05
INTERVAL = 0.95
RESAMPLES = 40
# Attributes whose mean absolute correlation is at least this form one cluster.
TOGETHER = 0.6
_RESAMPLE_ROWS = 10_000
_BLOCK_COLUMNS = 32
# An attribute that fewer groups really carry could not pass, however large its effect.
_LEAST_GROUPS = 2


@dataclass(frozen=True)
class Slope:
    """`effect`, `low` and `high` are per standard deviation of the attribute, in the target's own units.

    For a concept they are from not showing it to showing it. `column` is the attribute's position in the dataset.
    `outcome` names the class or share that it goes with.
    """

    attribute: Attribute
    column: int
    outcome: str
    effect: float
    low: float
    high: float
    q: float


@dataclass(frozen=True)
class Finding(Slope):
    """A slope that has passed its test. The steepest of a `cluster` leads it, and `with_lead` is its correlation."""

    selected_share: float
    cluster: int
    with_lead: float
    sentence: str
    is_thing: bool


def unusual_images(values: Floats) -> int:
    """How many images differ from a measure's middle value: for buses, those that have one."""
    known = values[~np.isnan(values)]
    return int(np.count_nonzero(known != np.median(known))) if len(known) else 0


def slopes_of(data: Dataset, final: ModelChoice, weights: Floats) -> list[Slope]:
    """Of every attribute that may be named and can be tested, with Benjamini and Hochberg's `q` over them all."""
    named = data.presence.named
    measures = data.measures & [follows_its_name(a.name) for a in data.attributes]
    columns = [
        column
        for column, attribute in enumerate(data.attributes)
        if attribute.name in named or (measures[column] and unusual_images(data.values[:, column]) >= MIN_SHOWING)
    ]
    baseline = Baseline(data.held_equal, weights)
    units = final.transform.scale.slope(data.observed) if final.transform.scale else 1
    tests = list(_tests(_sample(data, final, baseline, weights, columns), data, baseline))
    q_values = false_discovery_control([p for *_, p in tests]) if tests else []
    slopes = []
    for (index, outcome, figures, _), q in zip(tests, q_values, strict=True):
        column = columns[index]
        effect, low, high = (units * figures).tolist()
        slopes.append(Slope(data.attributes[column], column, outcome, effect, low, high, float(q)))
    return slopes


def findings_of(slopes: list[Slope], data: Dataset, final: ModelChoice, weights: Floats, seed: int) -> list[Finding]:
    """The slopes that pass their test, steepest first. Clusters are numbered from 1 in that order."""
    passed = sorted((slope for slope in slopes if slope.q <= FALSE_DISCOVERY_RATE), key=lambda s: -abs(s.effect))
    if not passed:
        return []
    columns = sorted({slope.column for slope in slopes})
    sample = _sample(data, final, Baseline(data.held_equal, weights), weights, columns)
    values = sample.values
    spreads = values.std(0)
    values /= np.where(spreads > 1e-3, spreads, np.inf).astype(values.dtype)
    shares = _selected_shares(sample, seed)
    found = sorted({columns.index(slope.column) for slope in passed})
    with np.errstate(invalid="ignore", divide="ignore"):
        sampled = values[sample_rows(len(data), 20_000, seed)][:, found]
        correlations = np.atleast_2d(np.nan_to_num(np.corrcoef(sampled.T)))
    clusters = _clusters(correlations)
    outcomes = [data.target.outcomes[one] for one in data.target.stated_outcomes]
    leads: dict[tuple[int, int], tuple[int, int]] = {}
    findings = []
    for slope in passed:
        index, output = columns.index(slope.column), outcomes.index(slope.outcome)
        place = found.index(index)
        cluster, lead = leads.setdefault((output, clusters[place]), (len(leads) + 1, place))
        is_thing = slope.attribute.name in data.presence.named
        figures = {"selected_share": shares[index, output], "cluster": cluster, "with_lead": correlations[place, lead]}
        findings.append(Finding(**vars(slope), **figures, sentence=_sentence(slope, data), is_thing=is_thing))
    return findings


def _sentence(slope: Slope, data: Dataset) -> str:
    change = data.target.change("higher" if slope.effect > 0 else "lower", slope.outcome)
    if (position := data.presence.named.get(slope.attribute.name)) is not None:
        return f"Images {data.presence.things[position].clause} have {change}."
    return f"More {slope.attribute.label} {'go' if is_count(slope.attribute.name) else 'goes'} with {change}."


def _sample(data: Dataset, final: ModelChoice, baseline: Baseline, weights: Floats, columns: list[int]) -> Sample:
    """Some attributes, standardised or as 0 and 1, and the stated outcomes, less category and the controls."""
    values = final.scaler.transform(data.values).take(columns, axis=1)
    named = data.presence.named
    shown = data.shown.tocsc()
    for index, column in enumerate(columns):
        if (position := named.get(data.attributes[column].name)) is not None:
            values[:, index] = shown[:, [position]].toarray()[:, 0] > 0
    target = final.transform.working(data.observed)[:, data.target.stated_outcomes]
    return Sample(baseline.residuals(values), baseline.residuals(target), weights, codes_of(data.groups))


def _tests(sample: Sample, data: Dataset, baseline: Baseline) -> Iterator[tuple[int, str, Floats, float]]:
    """Regress each outcome on each attribute alone: its position, the outcome, slope and interval, and p."""
    inflation = baseline.inflation(sample.groups)
    for output, target in zip(data.target.stated_outcomes, sample.target.T, strict=True):
        for start in range(0, sample.values.shape[1], _BLOCK_COLUMNS):
            block = sample.values[:, start : start + _BLOCK_COLUMNS]
            slopes = group_robust_slopes(block, target, sample.weights, sample.groups, baseline.parameters, inflation)
            margins = slopes.margin(INTERVAL)
            p_values = slopes.p
            for i in np.flatnonzero(np.isfinite(margins) & (slopes.freedom >= _LEAST_GROUPS)).tolist():
                figures = slopes.slope[i] + margins[i] * np.array([0, -1, 1])
                yield start + i, data.target.outcomes[output], figures, p_values[i]


def _selected_shares(sample: Sample, seed: int) -> Floats:
    """How often the Lasso keeps each attribute on a random half of the groups, at a penalty that keeps out noise."""
    random = np.random.default_rng(seed)
    count = sample.groups.max() + 1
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


def _clusters(correlations: Floats) -> Integers:
    if len(correlations) == 1:
        return np.ones(1, int)
    distance = 1 - np.abs(correlations).clip(0, 1)
    return fcluster(linkage(squareform(distance, checks=False), "average"), 1 - TOGETHER, "distance")
