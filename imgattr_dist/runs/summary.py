"""What metrics.json says of a training run. Fields that are not set are not written."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from imgattr_dist.arrays import Integers, codes_of
from imgattr_dist.insights.analysis import Analysis
from imgattr_dist.insights.changes import Change
from imgattr_dist.insights.fifths import fifths_of
from imgattr_dist.insights.study import Arm, ContentGain, NoiseCheck, content_gain
from imgattr_dist.learning.data.dataset import Dataset
from imgattr_dist.learning.data.labels import Question
from imgattr_dist.learning.data.sets import MIN_SETS
from imgattr_dist.learning.fitting.line_up import DRIVERS, EMBEDDING, SELECTORS
from imgattr_dist.learning.models.cgs import GeneticSearch
from imgattr_dist.learning.validation.comparison import Comparison, compare_models
from imgattr_dist.learning.validation.held_out import BY_CATEGORY, SINGLE, WITH_IMAGES, WITHOUT_IMAGES, HeldOut
from imgattr_dist.learning.validation.metrics import Metrics, divergence, pearson, rare_metrics
from imgattr_dist.learning.validation.picks import Picks, picks_of
from imgattr_dist.names import listed
from imgattr_dist.records import FlatRecord, Record
from imgattr_dist.sheets.sheet import LeftOut

_MIN_CATEGORY_IMAGES = 10
# The most that one of two classes may have of the rows, to count as rare.
_RARE = 0.25


class Beyond(Record):
    """What the images add to category and the controls."""

    r2_without_images: float
    r2_with_images: float
    partial_correlation: float


class CategorySummary(FlatRecord):
    """A category of under ten images has no metrics."""

    category: str
    images: int
    metrics: Metrics


class ModelSummary(FlatRecord):
    """One candidate, as means and standard deviations over the folds. `attributes` counts those that it used."""

    name: str
    selector: str
    model: str
    metrics: Metrics
    deviations: Metrics
    attributes: float
    chosen_share: float
    classifies: bool = Field(exclude=True)
    subsampled_to: int | None = None
    formula: str | None = None


class Outlier(Record):
    """An image that a training fold dropped, with the share of its training folds that did."""

    image: str
    share: float
    in_saved_model: bool


class ArmSummary(FlatRecord):
    attributes: int
    metrics: Metrics
    models: list[ModelSummary]
    noise_check: NoiseCheck


class Forwards(FlatRecord):
    """Models of the earlier periods, on unseen images of the latest period, from `start`, and of the `earlier`."""

    start: str
    images: int
    metrics: Metrics
    within: Picks | None
    earlier: Metrics
    earlier_within: Picks | None


class RunSummary(FlatRecord):
    """`metrics` are those of the whole procedure, out of fold and averaged over the repeats.

    `alone` has the same of the drivers and, if the table has embeddings, of ridge on those. `baselines` has them for
    what is `held_equal`, without the images and with them. With several images to a label, `metrics` are of the
    `labels`, and `single` is of one image alone. `changed` counts the `changes`. For `fifths`, see `fifths_of`.
    """

    target: str
    snapshot: str
    images: int
    groups: int
    attributes: int
    kind: str
    verdict: str
    p: float
    metrics: Metrics
    model: str
    findings: int
    beyond: Beyond
    categories: list[CategorySummary]
    folds: int
    repeats: int
    seed: int
    models: list[ModelSummary]
    comparison: Comparison | None
    outliers: list[Outlier]
    left_out: list[LeftOut]
    drivers: int
    drivers_pearson: float | None
    alone: dict[str, Metrics]
    held_equal: list[str]
    baselines: dict[str, Metrics]
    question: Question = Field(exclude=True)
    has_answers: bool = Field(exclude=True)
    has_departures: bool = Field(exclude=True)
    rarer_class: str = Field(exclude=True)
    within: Picks | None
    fifths: dict[str, list[float]]
    labels: int | None = None
    single: Metrics | None = None
    latest: Forwards | None = None
    changed: int | None = None
    changes: list[Change] | None = None
    study: dict[str, ArmSummary] | None = None
    content_gain: ContentGain | None = None

    @property
    def named_baselines(self) -> dict[str, Metrics]:
        """By what they know."""
        known = listed(self.held_equal)
        names = {BY_CATEGORY: "category alone", WITHOUT_IMAGES: f"{known} alone", WITH_IMAGES: f"images with {known}"}
        return {names[name]: metrics for name, metrics in self.baselines.items()}

    @property
    def accounted_for(self) -> list[str]:
        """All that images must share to be compared."""
        return [*self.held_equal, *([self.question.sets] if self.question.is_within and self.question.sets else [])]

    @property
    def tells_picks(self) -> bool:
        """How often the best is picked says nothing of a few large sets."""
        return self.within is not None and self.within.sets >= MIN_SETS

    @property
    def fair_rival(self) -> tuple[str, Metrics] | None:
        """The baseline that sees no image, unless it tells nothing: guessing by it then does worse than chance."""
        first = next(iter(self.named_baselines.items()), None)
        return first if first and _gain(first[1]) > 0 else None

    @property
    def drivers_miss_most(self) -> bool:
        """Whether the drivers alone get less than half as far from chance as the images do in the whole model."""
        whole = max(0, _gain(self.metrics))
        alone = max(0, _gain(self.alone[DRIVERS]))
        of_category = max(0, _gain(self.baselines[BY_CATEGORY])) if BY_CATEGORY in self.baselines else 0
        return alone**2 < (whole**2 - of_category**2) / 4


def _gain(metrics: Metrics) -> float:
    """How far the main measure is from chance."""
    if metrics.pearson is not None:
        return metrics.pearson
    return metrics.auc - 0.5 if metrics.auc is not None else (metrics.kl_of_mean or 0) - (metrics.kl or 0)


def summarise(analysis: Analysis, snapshot: str, arms: Sequence[Arm] = ()) -> RunSummary:
    """`snapshot` is the path of the table that was learned from, and `arms` are those of a study."""
    data, options, verdict, held_out = analysis.data, analysis.options, analysis.verdict, analysis.held_out
    total, without_images, with_images = analysis.sample_weights @ held_out.errors
    beyond = Beyond(
        r2_without_images=1 - without_images / total,
        r2_with_images=1 - with_images / total,
        partial_correlation=verdict.partial_correlation,
    )
    alone = {name: _headline(analysis, name) for name in (DRIVERS, EMBEDDING) if name in analysis.final.candidates}
    summary = RunSummary(
        target=data.target.name,
        snapshot=snapshot,
        images=data.image_count,
        groups=len(np.unique(data.groups)),
        attributes=len(data.attributes),
        kind=data.target.kind,
        verdict=str(verdict),
        p=verdict.p,
        metrics=_headline(analysis),
        model=analysis.final.chosen,
        findings=len(analysis.findings),
        beyond=beyond,
        categories=_categories(analysis),
        folds=options.folds,
        repeats=options.repeats,
        seed=options.seed,
        models=_models(analysis),
        comparison=compare_models(analysis.validation.folds, data.target.main_metric),
        outliers=_outliers(analysis),
        left_out=data.left_out,
        drivers=len({driver.rank for driver in analysis.drivers}),
        drivers_pearson=alone[DRIVERS].pearson,
        alone=alone,
        held_equal=[*(["category"] if _has_categories(analysis) else []), *data.question.controls],
        question=data.question,
        has_answers=data.has_answers,
        has_departures=any(vars(analysis.final.departures).values()),
        rarer_class=_rarer_class(analysis),
        baselines={name: _headline(analysis, name) for name in _baselines(analysis)},
        within=picks_of(data, held_out, analysis.sample_weights),
        fifths=fifths_of(data, held_out, analysis.sample_weights, category_is_target=verdict.category_is_target),
    )
    extras: dict[str, Any] = {}
    if arms:
        gain = content_gain(*(arm.analysis for arm in arms))
        extras |= {"study": {arm.name: _arm(arm) for arm in arms}, "content_gain": gain}
    if data.bags is not None:
        every_image = analysis.validation.held_out(0, SINGLE)._replace(counted=np.ones(len(data), bool))
        extras |= {"labels": len(np.unique(data.bags)), "single": _metrics(data, every_image)}
    if data.latest is not None:
        extras |= {"latest": _forwards(analysis), "changed": len(analysis.changes), "changes": analysis.changes}
    return summary.model_copy(update=extras)


def _baselines(analysis: Analysis) -> list[str]:
    """A score's own figures are net of the controls. Those of classes cannot be, so they are shown with them."""
    data = analysis.data
    if data.has_answers and data.controls and not data.question.is_within:
        return [WITHOUT_IMAGES, WITH_IMAGES]
    return [BY_CATEGORY] if _has_categories(analysis) and not data.question.is_within else []


def _rarer_class(analysis: Analysis) -> str:
    """In words for a sentence."""
    data = analysis.data
    rarer = np.bincount(analysis.held_out.observed_class).argmin()
    if data.target.in_shares:
        return f"“{data.target.outcomes[rarer]}”"
    return f"{'high' if rarer else 'low'} {data.target.name}"


def _has_categories(analysis: Analysis) -> bool:
    return bool(np.ptp(analysis.data.category_codes)) and not analysis.verdict.category_is_target


def _forwards(analysis: Analysis) -> Forwards | None:
    data, held, weights = analysis.data, analysis.forwards, analysis.sample_weights
    if held is None or data.latest is None:
        return None
    return Forwards(
        start=data.question.latest_start or "",
        images=len(set(data.images[data.latest])),
        metrics=_metrics(data, held, np.flatnonzero(data.latest)),
        within=picks_of(data, held, weights, data.latest),
        earlier=_metrics(data, held, np.flatnonzero(~data.latest)),
        earlier_within=picks_of(data, held, weights, ~data.latest),
    )


def _headline(analysis: Analysis, candidate: str | None = None) -> Metrics:
    held_out = [analysis.validation.held_out(repeat, candidate) for repeat in range(analysis.options.repeats)]
    if candidate == DRIVERS and analysis.split_alone:
        held_out = [analysis.split_alone]
    repeats = [_metrics(analysis.data, one) for one in held_out]
    # These two are written for every kind of target, as null if need be.
    return Metrics(pearson=None, spearman=None) | Metrics.across(repeats)


def _metrics(data: Dataset, held_out: HeldOut, rows: Integers | None = None) -> Metrics:
    rows = held_out.counted_among(np.arange(len(data)) if rows is None else rows)
    observed, predicted = held_out.levelled_observed[rows], held_out.levelled_predicted[rows]
    classes = held_out.observed_class[rows]
    shares = np.bincount(classes) / len(classes)
    metrics = held_out.metrics(data.target, rows) | Metrics(chance=shares.max())
    if metrics.kl is not None:
        metrics |= Metrics(kl_of_mean=divergence(observed, held_out.mean[rows]).mean())
    if metrics.pearson is not None and data.weights is not None:
        metrics |= Metrics(weighted_pearson=pearson(observed[:, 0], predicted[:, 0], data.weights[rows]))
    has_rare_class = held_out.observed_class.max() == 1 and len(shares) == 2 and 0 < shares.min() <= _RARE
    if has_rare_class and (data.has_answers or not data.compared):
        rare = shares.argmin()
        metrics |= rare_metrics(classes == rare, predicted[:, -1] * (1 if rare else -1))
    return metrics


def _categories(analysis: Analysis) -> list[CategorySummary]:
    data = analysis.data
    codes = codes_of(analysis.data.categories)
    summaries = []
    rows_by_category = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    for rows in filter(len, rows_by_category):
        images = len(set(data.images[rows]))
        metrics = _metrics(data, analysis.held_out, rows) if images >= _MIN_CATEGORY_IMAGES else Metrics()
        summaries.append(CategorySummary(category=data.categories[rows[0]], images=images, metrics=metrics))
    return summaries


def _models(analysis: Analysis) -> list[ModelSummary]:
    folds = analysis.validation.every_fold
    summaries = []
    for name, fitted in analysis.final.candidates.items():
        by_fold = [fold.metrics[name] for fold in folds]
        estimator = fitted.estimator
        remarks: dict[str, Any] = {}
        if estimator and estimator.max_rows and estimator.max_rows < len(analysis.data):
            remarks["subsampled_to"] = estimator.max_rows
        if isinstance(estimator, GeneticSearch):
            remarks["formula"] = estimator.formula([attribute.name for attribute in analysis.data.attributes])
        summary = ModelSummary(
            name=name,
            selector=fitted.candidate.selector or (name if name in SELECTORS else "none"),
            model=fitted.candidate.model,
            metrics=Metrics.across(by_fold),
            deviations=Metrics.across(by_fold, partial(np.std, ddof=1)),
            attributes=np.mean([fold.used[name].sum() for fold in folds]),
            chosen_share=sum(fold.chosen == name for fold in folds) / len(folds),
            classifies=fitted.candidate.classifies,
            **remarks,
        )
        summaries.append(summary)
    return summaries


def _outliers(analysis: Analysis) -> list[Outlier]:
    counts = Counter(image for fold in analysis.validation.every_fold for image in fold.dropped)
    final = analysis.final.dropped
    folds = analysis.options.repeats * (analysis.options.folds - 1)
    images = sorted({*counts, *final}, key=lambda image: (-counts[image], image))
    return [Outlier(image=image, share=counts[image] / folds, in_saved_model=image not in final) for image in images]


def _arm(arm: Arm) -> ArmSummary:
    whole = _headline(arm.analysis)
    attributes = len(arm.analysis.data.attributes)
    metrics = Metrics(pearson=whole.pearson, spearman=whole.spearman, accuracy=whole.accuracy, chance=whole.chance)
    return ArmSummary(attributes=attributes, metrics=metrics, models=_models(arm.analysis), noise_check=arm.noise_check)
