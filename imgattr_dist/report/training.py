"""The report of a training run: what it is made from."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from imgattr_dist.insights import findings, verdict
from imgattr_dist.insights.analysis import Analysis
from imgattr_dist.insights.drivers import category_in_words
from imgattr_dist.insights.findings import Slope
from imgattr_dist.insights.results import ALTERNATIVE, DRIVER, FINDING, Result, results_of
from imgattr_dist.insights.study import Arm
from imgattr_dist.learning.data.targets import Classes
from imgattr_dist.report import answers, examples
from imgattr_dist.report.cards import Cards
from imgattr_dist.report.distribution import distribution_examples
from imgattr_dist.report.drivers import shown_drivers
from imgattr_dist.report.figures import draw_figures
from imgattr_dist.report.page import render
from imgattr_dist.runs.remarks import headline_remarks
from imgattr_dist.runs.summary import RunSummary
from imgattr_dist.storage.store import Snapshot


class ClassRow(NamedTuple):
    """The share of a class's labels that were `found`, and the class that most of the rest were taken for."""

    name: str
    labels: int
    found: float
    taken_for: str


def training_files(
    analysis: Analysis, summary: RunSummary, snapshot: Snapshot, arms: Sequence[Arm]
) -> dict[str, bytes]:
    """report.html and, for a study, the figures of its `arms`, by their names in the run folder."""
    data = analysis.data
    cards = Cards(analysis)
    results = results_of(analysis)
    arm_figures = {arm.name: draw_figures(arm.analysis) for arm in arms}
    page = render(
        "training.html",
        snapshot,
        analysis=analysis,
        summary=summary,
        target=data.target,
        category_in_words=category_in_words,
        scale=answers.scale_of(analysis),
        answers=answers.answers_of(analysis, summary),
        fifths=answers.shown_fifths(analysis, summary),
        leading_outcome=data.target.outcomes[answers.leading_outcome(analysis)],
        why_no_driver="" if analysis.drivers else answers.why_no_driver(analysis),
        remarks=headline_remarks(summary, data.target, analysis.drivers),
        drivers=shown_drivers(analysis, cards),
        results=sorted(results, key=_most_telling_first),
        phrases=examples.phrases_of(analysis, results, cards),
        clusters=examples.clusters_of(analysis, cards),
        ranked=examples.ranked_ends(analysis, cards),
        misses=examples.worst_misses(analysis, cards),
        shares=distribution_examples(analysis, cards),
        classes=_by_class(analysis) if isinstance(data.target, Classes) else [],
        constant=[attribute.name for attribute in compress(data.attributes, np.isinf(analysis.final.scaler.deviation))],
        figures=arm_figures[arms[-1].name] if arms else draw_figures(analysis),
        arm_figures=arm_figures,
        false_discovery_rate=findings.FALSE_DISCOVERY_RATE,
        verdict_level=verdict.LEVEL,
    )
    files = {f"figures/{arm}-{name}.svg": f.svg for arm, figures in arm_figures.items() for name, f in figures.items()}
    return files | {"report.html": page}


def _most_telling_first(result: Result) -> tuple[int, int, float]:
    kinds = [DRIVER, ALTERNATIVE, FINDING]
    kind = kinds.index(result.result) if result.result in kinds else len(kinds)
    return kind, result.driver or 0, result.figures.q if isinstance(result.figures, Slope) else 2


def _by_class(analysis: Analysis) -> list[ClassRow]:
    """The largest first."""
    held = analysis.held_out
    names = analysis.data.target.outcomes
    rows = []
    for place, count in Counter(held.observed_class[held.counted].tolist()).most_common():
        called = held.predicted_class[held.counted & (held.observed_class == place)]
        wrong = called[called != place]
        taken_for = names[np.bincount(wrong).argmax()] if len(wrong) else ""
        rows.append(ClassRow(names[place], count, 1 - len(wrong) / count, taken_for))
    return rows
