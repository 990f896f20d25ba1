"""The report of a training run: what it shows, in which order."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from imgattr_dist.insights import findings, verdict
from imgattr_dist.insights.analysis import Analysis
from imgattr_dist.insights.findings import Finding, clusters_of
from imgattr_dist.insights.study import Arm
from imgattr_dist.insights.wording import amount
from imgattr_dist.report.distribution import distribution_examples
from imgattr_dist.report.examples import lowest, lowest_of_distinct_groups, pictured_drivers
from imgattr_dist.report.figures import draw_figures
from imgattr_dist.report.page import render
from imgattr_dist.report.thumbnails import load_thumbnails
from imgattr_dist.runs.remarks import headline_remarks
from imgattr_dist.runs.summary import RunSummary
from imgattr_dist.storage.store import Snapshot

# Beyond this many findings, thumbnails would make the page too heavy to send.
_ILLUSTRATED = 100
_LEAD_EXAMPLES, _OTHER_EXAMPLES = 4, 2
_MISSES = 8


@dataclass(frozen=True)
class Shown:
    """A finding, with images low and high on its attribute."""

    finding: Finding
    low: list[str]
    high: list[str]


class Miss(NamedTuple):
    image: str
    observed: str
    predicted: str


def training_files(
    analysis: Analysis, summary: RunSummary, snapshot: Snapshot, arms: Sequence[Arm]
) -> dict[str, bytes]:
    """report.html and, for a study, the figures of its `arms`, by their names in the run folder."""
    data, drivers, clusters = analysis.data, pictured_drivers(analysis), _illustrated(analysis)
    misses, examples = _worst_misses(analysis), distribution_examples(analysis)
    pictured = [image for cluster in clusters for shown in cluster for image in shown.low + shown.high]
    pictured += [image for driver in drivers for image in driver.named.images + driver.others.images]
    pictured += examples.images + [miss.image for miss in misses]
    arm_figures = {arm.name: draw_figures(arm.analysis) for arm in arms}
    page = render(
        "training.html",
        analysis=analysis,
        summary=summary,
        remarks=headline_remarks(summary, data.target, analysis.drivers),
        snapshot=snapshot,
        pictured_drivers=drivers,
        clusters=clusters,
        misses=misses,
        examples=examples,
        constant=[attribute.name for attribute in compress(data.attributes, np.isinf(analysis.final.scaler.deviation))],
        figures=draw_figures(analysis),
        arm_figures=arm_figures,
        thumbnails=load_thumbnails(snapshot.commit.source, pictured),
        false_discovery_rate=findings.FALSE_DISCOVERY_RATE,
        verdict_level=verdict.LEVEL,
    )
    files = {f"figures/{arm}-{name}.svg": f.svg for arm, figures in arm_figures.items() for name, f in figures.items()}
    return files | {"report.html": page}


def _illustrated(analysis: Analysis) -> list[list[Shown]]:
    clusters = clusters_of(analysis.findings)
    leads_first = [cluster[0] for cluster in clusters] + [finding for cluster in clusters for finding in cluster[1:]]
    illustrated = {id(finding) for finding in leads_first[:_ILLUSTRATED]}

    def shown(finding: Finding, count: int) -> Shown:
        amounts = analysis.data.amounts(finding.attribute)
        low, high = (lowest(analysis.data, side * amounts, count * (id(finding) in illustrated)) for side in (1, -1))
        return Shown(finding, low, high)

    return [
        [shown(lead, _LEAD_EXAMPLES), *(shown(other, _OTHER_EXAMPLES) for other in rest)] for lead, *rest in clusters
    ]


def _worst_misses(analysis: Analysis) -> list[Miss]:
    data, transform = analysis.data, analysis.final.transform
    observed, predicted = analysis.held_out.levelled_observed, analysis.held_out.levelled_predicted
    errors = analysis.sample_weights * ((transform.working(observed) - transform.working(predicted)) ** 2).sum(1)

    def said(values: np.ndarray) -> str:
        label = data.target.as_label(values)
        return label if isinstance(label, str) else amount(label)

    rows = lowest_of_distinct_groups(data, -errors, _MISSES)
    misses = [Miss(data.images[row], said(observed[row]), said(predicted[row])) for row in rows]
    return [miss for miss in misses if miss.observed != miss.predicted]
