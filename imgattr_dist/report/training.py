"""The report of a training run: what it shows, in which order."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from imgattr_dist.insights import findings, verdict
from imgattr_dist.insights.analysis import Analysis
from imgattr_dist.insights.findings import Finding
from imgattr_dist.insights.study import Arm
from imgattr_dist.learning.data.labels import LabelColumns
from imgattr_dist.report.distribution import distribution_examples
from imgattr_dist.report.figures import draw_figures
from imgattr_dist.report.page import amount, render
from imgattr_dist.report.thumbnails import load_thumbnails
from imgattr_dist.storage.store import Snapshot

# Beyond this many findings, thumbnails would make the page too heavy to send.
_ILLUSTRATED = 200
_LEAD_EXAMPLES, _OTHER_EXAMPLES = 4, 2
_MISSES = 8


@dataclass(frozen=True)
class Shown:
    """A finding, with images low and high on its attribute."""

    finding: Finding
    sentence: str
    low: list[str]
    high: list[str]


def sentence(finding: Finding, kind: str, target: str) -> str:
    more = finding.effect > 0
    if kind == "score":
        tail = f"{'higher' if more else 'lower'} {target}"
    else:
        tail = f"a {'higher' if more else 'lower'} {'chance' if kind == 'classes' else 'share'} of “{finding.outcome}”"
    return f"More {finding.attribute.label} goes with {tail}."


def clusters_of(found: Sequence[Finding]) -> list[list[Finding]]:
    """Each cluster's most prominent finding leads it, and ranks it among the others."""
    clusters: dict[int, list[Finding]] = {}
    for finding in sorted(found, key=lambda finding: -finding.prominence):
        clusters.setdefault(finding.cluster, []).append(finding)
    return list(clusters.values())


def training_report(
    analysis: Analysis, snapshot: Snapshot, columns: LabelColumns, note: str = "", arms: Sequence[Arm] = ()
) -> bytes:
    data, misses, examples = analysis.data, _worst_misses(analysis), distribution_examples(analysis)
    clusters = _illustrated(analysis, columns.target)
    pictured = [image for cluster in clusters for shown in cluster for image in shown.low + shown.high]
    pictured += examples.images
    constant = np.isinf(analysis.evaluation.final.scaler.deviation)
    return render(
        "training.html",
        analysis=analysis,
        metrics=analysis.metrics,
        columns=columns,
        note=note,
        snapshot=snapshot,
        clusters=clusters,
        misses=misses,
        examples=examples,
        constant=[attribute.name for attribute, flat in zip(data.attributes, constant, strict=True) if flat],
        figures=draw_figures(analysis, columns.target),
        arms=[(arm, draw_figures(arm.analysis, columns.target)) for arm in arms],
        thumbnails=load_thumbnails(snapshot.commit.source, pictured + [miss["image"] for miss in misses]),
        false_discovery_rate=findings.FALSE_DISCOVERY_RATE,
        verdict_level=verdict.LEVEL,
    )


def _illustrated(analysis: Analysis, target: str) -> list[list[Shown]]:
    clusters = clusters_of(analysis.findings)
    leads_first = [cluster[0] for cluster in clusters] + [finding for cluster in clusters for finding in cluster[1:]]
    illustrated = {id(finding) for finding in leads_first[:_ILLUSTRATED]}

    def shown(finding: Finding, count: int) -> Shown:
        values = analysis.data.values[:, finding.column]
        low, high = (_extremes(analysis, side * values, count * (id(finding) in illustrated)) for side in (1, -1))
        return Shown(finding, sentence(finding, analysis.data.kind, target), low, high)

    return [
        [shown(lead, _LEAD_EXAMPLES), *(shown(other, _OTHER_EXAMPLES) for other in rest)] for lead, *rest in clusters
    ]


def _extremes(analysis: Analysis, values: np.ndarray, count: int) -> list[str]:
    return list(analysis.data.images[_lowest_of_distinct_groups(analysis, values, count)]) if count else []


def _lowest_of_distinct_groups(analysis: Analysis, values: np.ndarray, count: int) -> np.ndarray:
    # Ties fall in a fixed random order, or "no faces" would always show the first folder.
    shuffled = np.random.default_rng(0).permutation(len(values))
    order = shuffled[np.argsort(values[shuffled], kind="stable")]
    order = order[values[order] < np.nanmax(values)]
    return order[np.sort(np.unique(analysis.data.groups[order], return_index=True)[1])[:count]]


def _worst_misses(analysis: Analysis) -> list[dict[str, Any]]:
    data, held, outcome = analysis.data, analysis.held, analysis.evaluation.final.outcome
    errors = analysis.weights * ((outcome.working(data.observed) - outcome.working(held.predicted)) ** 2).sum(1)

    def said(values: np.ndarray) -> str:
        return amount(values[0]) if data.kind == "score" else outcome.classes[values.argmax()]

    rows = _lowest_of_distinct_groups(analysis, -errors, _MISSES)
    misses = [
        {"image": data.images[r], "observed": said(data.observed[r]), "predicted": said(held.predicted[r])}
        for r in rows
    ]
    return [miss for miss in misses if miss["observed"] != miss["predicted"]]
